"""What every file format is reduced to: blocks of prose and mathematics that know their place."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from symderive.core.errors import Span


class Expansion(NamedTuple):
    """A use of a macro: where its result lies in the text, and where the use lies in the source."""

    text: Span
    source: Span


@dataclass(frozen=True)
class Math:
    """One formula. Parse `text`, which has its macros expanded; show `source`, the author's own.

    `line` is the line on which `source` starts, counted from 1 in the file or the notebook cell.
    `problem` says why the macros could not be expanded, if they could not.
    """

    text: str
    source: str
    line: int
    expansions: tuple[Expansion, ...] = ()
    problem: str = ""

    def _source_offset(self, offset: int, is_end: bool) -> int:
        before = bisect_right(self.expansions, offset - is_end, key=lambda use: use.text.start)
        if not before:
            return offset
        use = self.expansions[before - 1]
        if offset - is_end < use.text.end:
            return use.source.end if is_end else use.source.start
        return use.source.end + offset - use.text.end

    def source_span(self, span: Span) -> Span:
        """Where a span of `text` was written, widened to whole uses of macros."""
        return Span(self._source_offset(span.start, False), self._source_offset(span.end, True))

    def written(self, span: Span) -> str:
        """The author's own LaTeX for a span of `text`."""
        return self.source[slice(*self.source_span(span))]

    @cached_property
    def _line_ends(self) -> list[int]:
        return [offset + 1 for offset, letter in enumerate(self.source) if letter == "\n"]

    def line_at(self, offset: int) -> int:
        """The line that holds the character at `offset` of `text`."""
        return self.line + bisect_right(self._line_ends, self._source_offset(offset, False))


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph, a displayed formula, or an author's `symderive:` comment.

    `parts` holds words and inline formulas in order. A display has one Math, with any environment
    such as `align` inside it. A directive has one string: what follows "symderive:". `level` is a
    heading's depth from 1, and `cell` counts a notebook's cells from 1.
    """

    kind: Literal["heading", "prose", "display", "directive"]
    parts: tuple[str | Math, ...]
    path: str
    line: int
    cell: int | None = None
    level: int = 0


@dataclass(frozen=True)
class Document:
    """The blocks of a file and of those it inputs. `notes` tell of what had to be left out."""

    blocks: tuple[Block, ...]
    notes: tuple[str, ...] = ()
