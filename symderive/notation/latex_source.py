"""Arguments in LaTeX source, read as text."""

from __future__ import annotations

import re

BLANKS = re.compile(r"(?:\s|%[^\n]*+)*+")
_SINGLE = re.compile(r"\\[A-Za-z]+|\\?[^}]", re.DOTALL)
_BRACE = re.compile(r"\\.|%[^\n]*|[{}]", re.DOTALL)


def argument_at(source: str, position: int, end: int | None = None) -> tuple[str | None, int]:
    """The group or single token after `position`, without its braces, and where it ends.

    The text is None if there is no argument, or if its brace is never closed.
    """
    end = len(source) if end is None else end
    blanks = BLANKS.match(source, position, end)
    start = blanks.end() if blanks else position
    if not source.startswith("{", start, end):
        single = _SINGLE.match(source, start, end)
        return (single[0], single.end()) if single else (None, start)
    depth = 0
    for brace in _BRACE.finditer(source, start, end):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return source[start + 1 : brace.start()], brace.end()
    return None, end
