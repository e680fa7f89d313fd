"""The errors that symderive raises on purpose."""

from __future__ import annotations

from typing import NamedTuple


class Span(NamedTuple):
    """Offsets into a source text, as in ``text[start:end]``."""

    start: int
    end: int


_EXCERPT_WIDTH = 100


def excerpt(source: str, span: Span) -> str:
    """The line of `source` on which `span` starts, with carets under the span."""
    line_start = source.rfind("\n", 0, span.start) + 1
    line = source[line_start:].partition("\n")[0].rstrip("\r").replace("\t", " ")
    column = span.start - line_start
    skipped = max(0, column - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    line, column = line[skipped : skipped + _EXCERPT_WIDTH], column - skipped
    width = max(1, min(span.end - span.start, len(line) - column))
    return f"    {line}\n    {' ' * column}{'^' * width}"


class SymderiveError(Exception):
    """The base of every error that symderive raises on purpose."""


class InputError(SymderiveError, ValueError):
    """Bad input: the cause, the place where one is known, and the next move."""

    def __init__(
        self,
        cause: str,
        hint: str = "",
        span: Span | None = None,
        source: str | None = None,
        path: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause, self.hint, self.span, self.source, self.path = cause, hint, span, source, path

    def __str__(self) -> str:
        place, lines = self.path or "", [self.cause]
        if self.source is not None and self.span is not None:
            line = self.source.count("\n", 0, self.span.start) + 1
            if self.path:
                place = f"{self.path}:{line}"
            elif "\n" in self.source.strip():
                place = f"line {line}"
            lines.append(excerpt(self.source, self.span))
        return (f"{place}: " if place else "") + "\n".join([*lines, self.hint]).rstrip()


class LimitError(InputError):
    """The input is past a stated limit of size, nesting or magnitude."""


class Unsupported(SymderiveError):
    """The input is fine, but this operation cannot be done on it. The message says why."""


class Divergent(SymderiveError):
    """An integral or a sum has no finite value. `boundary` says where it fails."""

    def __init__(self, message: str, boundary: str = "") -> None:
        super().__init__(message)
        self.boundary = boundary
