"""Arguments in LaTeX source, read as text."""

from __future__ import annotations

import re

from symderive.core.errors import Span

BLANKS = re.compile(r"(?:\s|%[^\n]*+)*+")
_SINGLE = re.compile(r"\\[A-Za-z]+|\\?[^}]", re.DOTALL)
_BRACE = re.compile(r"\\.|%[^\n]*|[{}]", re.DOTALL)
_OPENER = re.compile(r"(?:\\textcolor\{\w*\}|\\[A-Za-z]+\*?)?\{\s*(?:\\color\{\w*\}\s*)?\Z")
_CLOSER = re.compile(r"\s*\}([_^])?")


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


def balanced(source: str, span: Span) -> Span:
    """`span`, widened over the rest of any wrapper, such as `\\underbrace{...}`, that it cuts."""
    start, end = span
    depth = lowest = 0
    for brace in _BRACE.finditer(source, start, end):
        depth += (brace[0] == "{") - (brace[0] == "}")
        lowest = min(lowest, depth)
    for _ in range(-lowest):
        if opener := _OPENER.search(source, max(0, start - 60), start):
            start = opener.start()
    for _ in range(depth - lowest):
        if closer := _CLOSER.match(source, end):
            end = argument_at(source, closer.end())[1] if closer[1] else closer.end()
    return Span(start, end)
