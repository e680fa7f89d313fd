"""Many documents at once: files and folders, here or on an executor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from symderive.core.errors import InputError
from symderive.core.executors import run_each

if TYPE_CHECKING:
    from symderive.documents.report import Report

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Root = str | PathLike[str] | None
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "_build", "_site")


def find_documents(paths: Paths, root: Root) -> dict[Path, Root]:
    """The files named and the documents under the folders named, with how far each may reach."""
    from symderive.documents.formats.reader import SUFFIXES, enclosing_repository

    found: dict[Path, Root] = {}
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        inside = [
            each
            for each in sorted(path.rglob("*"))
            if each.suffix.lower() in SUFFIXES
            and each.is_file()
            and not any(p[0] == "." or p in _SKIPPED_FOLDERS for p in each.relative_to(path).parts)
        ]
        if path.is_dir() and not inside:
            hint = f"Documents end in {', '.join(sorted(SUFFIXES))}."
            raise InputError("This folder holds no document.", hint, path=str(path))
        for each in inside or [path]:
            found[each] = root or enclosing_repository(each) or (path if inside else None)
    return found


def check_or_refuse(job: tuple[Path, Root]) -> Report | InputError:
    """A refusal is a value here, so that one bad file does not stop the others."""
    from symderive.api.documents import check_document

    try:
        return check_document(*job)
    except InputError as error:
        return error


def check_each(
    files: dict[Path, Root],
    executor: Executor | None,
    advance: Callable[[], None] = lambda: None,
) -> list[Report | InputError]:
    outcomes = {}
    for position, outcome in run_each(check_or_refuse, list(files.items()), executor):
        outcomes[position] = outcome
        advance()
    return [outcomes[position] for position in range(len(files))]


def check_documents(
    paths: Paths, root: Root = None, executor: Executor | None = None
) -> list[Report]:
    """A report for each file, and for each document under each folder, in order.

    Parameters
    ----------
    paths
        Files and folders.
    root
        The folder within which ``\\input`` may reach. By default the enclosing repository,
        or else the folder that was named.
    executor
        Any ``concurrent.futures`` executor whose workers see the same files.
    """
    outcomes = check_each(find_documents(paths, root), executor)
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
    return outcomes  # type: ignore[return-value]
