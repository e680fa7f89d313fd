"""Many documents at once: files and folders, here or on an executor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from symderive.core.errors import InputError
from symderive.core.executors import run_each

if TYPE_CHECKING:
    from symderive.documents.report import Report

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "_build", "_site")


def find_documents(paths: Paths) -> list[Path]:
    """The files named, and the documents under the folders named, each once."""
    from symderive.documents.formats.reader import SUFFIXES

    found: list[Path] = []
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
        found += inside or [path]
    return list(dict.fromkeys(found))


def check_or_refuse(path: Path, root: str | PathLike[str] | None) -> Report | InputError:
    """A refusal is a value here, so that one bad file does not stop the others."""
    from symderive.api.documents import check_document

    try:
        return check_document(path, root)
    except InputError as error:
        return error


def check_each(
    files: list[Path],
    root: str | PathLike[str] | None,
    executor: Executor | None,
    advance: Callable[[], None] = lambda: None,
) -> list[Report | InputError]:
    outcomes = {}
    for position, outcome in run_each(partial(check_or_refuse, root=root), files, executor):
        outcomes[position] = outcome
        advance()
    return [outcomes[position] for position in range(len(files))]


def check_documents(
    paths: Paths, root: str | PathLike[str] | None = None, executor: Executor | None = None
) -> list[Report]:
    """A report for each file, and for each document under each folder, in order.

    Parameters
    ----------
    paths
        Files and folders.
    root
        The folder within which ``\\input`` may reach. By default the enclosing repository.
    executor
        Any ``concurrent.futures`` executor whose workers see the same files.
    """
    outcomes = check_each(find_documents(paths), root, executor)
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
    return outcomes  # type: ignore[return-value]
