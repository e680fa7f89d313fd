"""Reading a user's text file, and writing one so that a failure loses nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import webencodings

from symderive.core.errors import InputError, LimitError
from symderive.core.limits import DOCUMENT_BYTES


@contextmanager
def accessing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.strerror}.", "Check the path.", path=str(path)) from None


def read_text(path: Path) -> str:
    """UTF-8, or what a byte-order mark says, with plain newlines. A bad byte becomes U+FFFD."""
    with accessing(path), path.open("rb") as file:
        content = file.read(DOCUMENT_BYTES + 1)
    if len(content) > DOCUMENT_BYTES:
        raise LimitError(f"This is over {DOCUMENT_BYTES:,} bytes.", "Split it.", path=str(path))
    text = webencodings.decode(content, "utf-8")[0]
    if "\0" in text:
        raise InputError("This is not a text file.", "Save it as UTF-8.", path=str(path))
    return re.sub(r"\r\n?", "\n", text)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is written whole."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        with accessing(path):
            yield path
        return
    scratch = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        with accessing(path):
            yield scratch
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
