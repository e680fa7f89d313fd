"""What Markdown and LaTeX share: paragraphs of prose, with mathematics in and between them."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import replace
from typing import Literal

from symderive.core.errors import Span
from symderive.documents.formats.blocks import Block, Expansion, Math
from symderive.documents.formats.macros import DEFINITION, Macros

MATH_ENVIRONMENT = re.compile(
    r"\\begin\s*\{((?:equation|align|alignat|flalign|eqnarray|gather|multline|displaymath|aligned"
    r"|split|dmath)\*?)\}"
)
PARAGRAPH_END = r"\n[ \t]*(?=\n)"
_DIRECTIVE = re.compile(r"(?<!\\)%+[ \t]*symderive:([^\n]*)")
_INLINE_MARKS = re.compile(rf"\\.|[{{}}$]|{PARAGRAPH_END}", re.DOTALL)
_LONGEST_INLINE = 5_000


class Scanner:
    """Collects the blocks of `text`. A format says what to do at each of its own marks."""

    def __init__(self, text: str, path: str, macros: Macros, cell: int | None = None) -> None:
        self.text, self.path, self.macros, self.cell = text, path, macros, cell
        self.blocks: list[Block] = []
        self.notes: list[str] = []
        self._line_ends = [found.end() for found in re.finditer("\n", text)]
        self._parts: list[str | Math] = []
        self._words: list[str] = []
        self._paragraph_start: int | None = None
        self._missing: set[str] = set()

    def line(self, offset: int) -> int:
        return bisect_right(self._line_ends, offset) + 1

    def line_start(self, line: int) -> int:
        if line > len(self._line_ends) + 1:
            return len(self.text)
        return self._line_ends[line - 2] if line > 1 else 0

    def note(self, offset: int, message: str) -> None:
        cell = f" cell {self.cell}" if self.cell else ""
        self.notes.append(f"{self.path}{cell}:{self.line(offset)}: {message}")

    def words(self, words: str, offset: int) -> None:
        if self._paragraph_start is None and words.strip():
            self._paragraph_start = offset + len(words) - len(words.lstrip())
        self._words.append(words)

    def _close_words(self) -> None:
        if words := "".join(self._words):
            self._parts.append(words)
        self._words.clear()

    def end_paragraph(self, kind: Literal["prose", "heading"] = "prose", level: int = 0) -> None:
        self._close_words()
        if self._paragraph_start is not None:
            line = self.line(self._paragraph_start)
            self.blocks.append(Block(kind, tuple(self._parts), self.path, line, self.cell, level))
        self._parts, self._paragraph_start = [], None

    def directive(self, words: str, offset: int) -> None:
        self.end_paragraph()
        self.blocks.append(
            Block("directive", (words.strip(),), self.path, self.line(offset), self.cell)
        )

    def comments(self, start: int, end: int) -> None:
        """Take any `% symderive:` directives from this part of the text."""
        for found in _DIRECTIVE.finditer(self.text, start, end):
            self.directive(found[1], found.start())

    def inline(self, start: int, end: int) -> None:
        math = self.macros.expand(self.text[start:end], self.line(start))
        if math.text.strip():
            self._close_words()
            self._parts.append(math)
            if self._paragraph_start is None:
                self._paragraph_start = start

    def display(self, start: int, source: str, label: str = "") -> None:
        self.end_paragraph()
        self.comments(start, start + len(source))
        math = self.macros.expand(source, self.line(start))
        if not math.text.strip():
            return
        if label:
            text = f"{math.text}\n\\label{{{label}}}"
            added = Expansion(Span(len(math.text), len(text)), Span(len(source), len(source)))
            math = replace(math, text=text, expansions=(*math.expansions, added))
        self.blocks.append(Block("display", (math,), self.path, math.line, self.cell))

    def find(self, closer: str, start: int, skipped: str = r"\\.") -> re.Match[str] | None:
        """The next match of `closer` that is no part of something `skipped`."""
        if closer not in self._missing:
            for found in re.compile(f"(?P<closer>{closer})|{skipped}").finditer(self.text, start):
                if found["closer"] is not None:
                    return found
            self._missing.add(closer)
        return None

    def closing_dollar(self, start: int) -> int | None:
        """Where the inline formula from `start` ends, past any dollars inside its braces."""
        depth, first = 0, None
        for mark in _INLINE_MARKS.finditer(self.text, start, start + _LONGEST_INLINE):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if mark[0] == "$" and depth <= 0:
                return mark.start()
            if mark[0] == "$":
                first = first or mark.start()
            elif mark[0][0] == "\n":
                break
        return first

    def environment(self, start: int, skipped: str = r"\\.") -> int | None:
        """Read the definition or displayed environment at `start`, and return where it ends."""
        if DEFINITION.match(self.text, start):
            end = self.macros.define(self.text, start)
            if end == len(self.text) and not self.text.endswith("}"):
                self.note(start, "This definition's brace is never closed, so the rest is unread.")
            return end
        opening = MATH_ENVIRONMENT.match(self.text, start)
        if not opening:
            return None
        closing = self.find(rf"\\end\s*\{{{re.escape(opening[1])}\}}", opening.end(), skipped)
        if not closing:
            self.note(start, f"{opening[0]} is never closed.")
            return opening.end()
        self.display(start, self.text[start : closing.end()])
        return closing.end()
