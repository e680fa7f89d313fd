"""A file to its blocks, by the format that its suffix names."""

from __future__ import annotations

import json
from os import PathLike
from os.path import normpath
from pathlib import Path

from symderive.core.errors import InputError
from symderive.core.files import read_text
from symderive.core.limits import DOCUMENT_BYTES, INPUT_FILE_DEPTH
from symderive.documents.formats.blocks import Document
from symderive.documents.formats.macros import Macros
from symderive.documents.formats.markdown import MarkdownScanner
from symderive.documents.formats.scanner import Scanner
from symderive.documents.formats.tex import TexScanner

SUFFIXES = (".md", ".markdown", ".qmd", ".rmd", ".tex", ".ipynb")
_COST_OF_A_FILE = 2_000


def read_document(path: str | PathLike[str], root: str | PathLike[str] | None = None) -> Document:
    """The blocks of a Markdown file, a LaTeX file or a notebook.

    `\\input` reads only `.tex` files under `root`, which by default is the enclosing Git
    repository, or else the file's own folder.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        hint = f"Give a file ending in {', '.join(SUFFIXES)}."
        raise InputError("This kind of file is not read.", hint, path=str(path))
    text = read_text(path)
    if suffix == ".tex":
        reach = Path(root) if root else enclosing_repository(path) or path.resolve().parent
        return _TexProject(path, reach).read(text, (path,))
    if suffix == ".ipynb":
        return _markdown(_cells(text, path), path)
    return _markdown([(None, text)], path)


def _collected(scanners: list[Scanner]) -> Document:
    blocks = tuple(block for scanner in scanners for block in scanner.blocks)
    return Document(blocks, tuple(note for scanner in scanners for note in scanner.notes))


def _markdown(cells: list[tuple[int | None, str]], path: Path) -> Document:
    macros = Macros()
    scanners = [MarkdownScanner(text, str(path), macros, cell) for cell, text in cells]
    for scanner in scanners:
        scanner.scan()
    return _collected([*scanners])


def _cells(text: str, path: Path) -> list[tuple[int | None, str]]:
    try:
        return [
            (number, "\n".join("".join(cell["source"]).splitlines()))
            for number, cell in enumerate(json.loads(text)["cells"], 1)
            if cell["cell_type"] == "markdown"
        ]
    except json.JSONDecodeError as error:
        cause = f"The notebook is not valid JSON: {error.msg}, on line {error.lineno}."
    except (KeyError, TypeError, ValueError, RecursionError):
        cause = "This is not a notebook in format 4, with a list of cells."
    raise InputError(cause, "Open it in Jupyter and save it again.", path=str(path))


def enclosing_repository(path: Path) -> Path | None:
    return next((each for each in path.resolve().parents if (each / ".git").exists()), None)


class _TexProject:
    """A LaTeX file and the files that it inputs, which share their macros and one size limit."""

    def __init__(self, main: Path, root: Path) -> None:
        self.main, self.root = main, root.resolve()
        self.macros, self.remaining = Macros(), DOCUMENT_BYTES

    def read(self, text: str, chain: tuple[Path, ...]) -> Document:
        self.remaining -= len(text) + _COST_OF_A_FILE
        scanner = TexScanner(
            text, str(chain[-1]), self.macros, lambda name: self.input(name, chain)
        )
        scanner.scan()
        return _collected([scanner])

    def input(self, name: str, chain: tuple[Path, ...]) -> Document | str:
        file = name if name.endswith(".tex") else f"{name}.tex"
        places = [Path(normpath(source.parent / file)) for source in (self.main, chain[-1])]
        try:
            allowed = [place for place in places if self.is_allowed(place.resolve())]
            path = next((place for place in allowed if place.is_file()), None)
            if not allowed:
                return f"{file} lies outside {self.root}, so it was not read. Give a wider root."
            if path is None:
                return f"{file} was not found, so its macros and formulas are missing."
            if any(path.samefile(outer) for outer in chain):
                return f"{file} inputs itself, so it was read only once."
            if len(chain) > INPUT_FILE_DEPTH or self.remaining < 0:
                return f"{file} was not read: the inputs are too deeply nested or too large."
            text = read_text(path)
        except (InputError, OSError, RuntimeError) as error:
            return f"{file} was not read. {getattr(error, 'cause', error)}"
        return self.read(text, (*chain, path))

    def is_allowed(self, path: Path) -> bool:
        return path.suffix == ".tex" and path.is_relative_to(self.root)
