"""A document as a list of statements, each with the words around it and its place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from symderive.core.errors import InputError, Span
from symderive.documents import phrases
from symderive.documents.calls import Usage
from symderive.documents.formats.blocks import Block, Math
from symderive.documents.phrases import Cue
from symderive.notation import statements, tree
from symderive.notation.parser import parse
from symderive.notation.tree import Node

_OPENS_THEOREM = re.compile(r"\W*(?:theorem|lemma|proposition|corollary|claim)\b[^a-z]{2}", re.I)
_OPENS_PROOF = re.compile(r"\W*(?:proof|derivation)\b", re.I)
_OPENS_PROBLEM = re.compile(r"\W*(?:example|exercise|problem|question)\b[^a-z]{2}", re.I)


@dataclass(frozen=True, eq=False)
class Side:
    """What stands between two signs: its readings, likeliest first, or the `problem` with it."""

    readings: tuple[Node, ...]
    span: Span
    math: Math
    problem: str = ""

    @property
    def tree(self) -> Node | None:
        return self.readings[0] if self.readings else None


@dataclass(frozen=True)
class Place:
    """Where a block stands: its number, that of its section, and whether it states a theorem."""

    number: int
    section: int
    in_theorem: bool


@dataclass(frozen=True, eq=False)
class Passage:
    """One chain of sides.

    `lead` joins it to the statement before it in the same formula. `before` is the sentence that
    leads up to the formula, and `after` the words that follow the statement.
    """

    number: int
    sides: tuple[Side, ...]
    signs: tuple[tree.Sign, ...]
    math: Math
    block: Block
    place: Place
    lead: str
    before: str
    after: str
    cue: Cue
    labels: tuple[str, ...]
    is_skipped: bool

    @property
    def is_directive(self) -> bool:
        return self.block.kind == "directive"

    @property
    def continues(self) -> bool:
        return len(self.signs) == len(self.sides)

    @property
    def is_inline(self) -> bool:
        return self.block.kind != "display"

    @property
    def is_implied(self) -> bool:
        return self.lead.startswith(("⇒", "⇔"))

    @property
    def line(self) -> int:
        return self.math.line_at(self.sides[0].span.start)

    @property
    def tree(self) -> Node | None:
        """The whole statement, if it stands alone and all of it was read."""
        sides = [side.tree for side in self.sides if side.tree is not None]
        if self.continues or len(sides) < len(self.sides):
            return None
        return tree.Chain(tuple(sides), self.signs) if self.signs else sides[0]


@dataclass(frozen=True)
class Paragraph:
    """Prose in which ``⟦k⟧`` stands for the inline formula whose statements are `formulas[k]`."""

    words: str
    formulas: tuple[tuple[Passage, ...], ...]
    place: Place


@dataclass(frozen=True)
class Page:
    passages: tuple[Passage, ...]
    paragraphs: tuple[Paragraph, ...]


def _words(block: Block) -> str:
    """The prose of `block`, with a numbered mark for each formula."""
    if block.kind == "display":
        return ""
    marks = (f"⟦{k}⟧" for k in range(len(block.parts)))
    parts = [
        phrases.plain(part).replace("⟦", "") if isinstance(part, str) else next(marks)
        for part in block.parts
    ]
    return " ".join("".join(parts).split())


def _places(blocks: Sequence[Block], words: Sequence[str]) -> Iterator[Place]:
    section, in_theorem = 0, False
    for number, (block, text) in enumerate(zip(blocks, words, strict=True)):
        opening = f"{text}. "
        if _OPENS_PROOF.match(opening):
            in_theorem = False
        elif _OPENS_THEOREM.match(opening):
            section, in_theorem = section + 1, True
        elif block.kind == "heading" or _OPENS_PROBLEM.match(opening):
            section, in_theorem = section + 1, False
        yield Place(number, section, in_theorem)


def _statements(math: Math) -> tuple[statements.Statement, ...]:
    display = statements.read_display(math.text)
    shared = [label for label in display.labels if len(display.labels) == 1]
    return tuple(
        replace(
            one,
            labels=(*one.labels, *shared),
            sides=(*(_undangled(side, math) for side in one.sides[:-1]), one.sides[-1]),
        )
        for one in display.statements
    )


def _undangled(side: statements.Side, math: Math) -> statements.Side:
    """A side that ends in a plus just before the next sign is read as far as it goes."""
    start, end = side.span
    if side.tree is None and math.text[start:end].endswith(("+", "-")):
        with suppress(InputError):
            return replace(side, tree=parse(math.text, "latex", Span(start, end - 1)), problem="")
    return side


def _side(side: statements.Side, math: Math, usage: Usage) -> Side:
    trees = [] if side.tree is None or math.problem else [side.tree, *side.others]
    readings = dict.fromkeys(reading for one in trees for reading in usage.readings(one))
    return Side(tuple(readings), side.span, math, math.problem or side.problem)


def _surroundings(words: Sequence[str], blocks: Sequence[Block], at: int) -> list[tuple[str, str]]:
    """The words before and after each formula of a block."""
    if blocks[at].kind == "display":
        behind = [k for k in range(max(0, at - 4), at) if blocks[k].kind != "directive"]
        before, after = words[behind[-1]] if behind else "", "".join(words[at + 1 : at + 2])
        return [(phrases.last_sentence(before), phrases.continuation(after))]
    text = words[at]
    return [
        (
            phrases.last_sentence(text[max(0, mark.start() - phrases.REACH) : mark.end()]),
            phrases.continuation(text[mark.end() : mark.end() + phrases.REACH]),
        )
        for mark in re.finditer(r"⟦\d+⟧", text)
    ]


def read_page(blocks: Sequence[Block]) -> Page:
    """Parse every formula, then settle calls and products from the page as a whole."""
    words = [_words(block) for block in blocks]
    places = list(_places(blocks, words))
    parsed = [
        [(part, _statements(part)) for part in block.parts if isinstance(part, Math)]
        for block in blocks
    ]
    usage = Usage(
        side.tree
        for formulas in parsed
        for _, found in formulas
        for statement in found
        for side in statement.sides
        if side.tree is not None
    )
    passages: list[Passage] = []
    paragraphs = []
    skipping = False
    for block, place, formulas in zip(blocks, places, parsed, strict=True):
        groups = []
        around = _surroundings(words, blocks, place.number)
        for (math, found), (before, after) in zip(formulas, around, strict=True):
            first = len(passages)
            cue = phrases.cues(before) | phrases.cues(after) & phrases.TRAILING
            for statement in found:
                sides = tuple(_side(side, math, usage) for side in statement.sides)
                passages.append(
                    Passage(
                        len(passages), sides, statement.signs, math, block, place, statement.lead,
                        before, after, cue | phrases.cues(statement.lead), statement.labels,
                        skipping and block.kind != "directive",
                    )
                )  # fmt: skip
            groups.append(tuple(passages[first:]))
        if block.kind == "directive":
            skipping |= not block.parts
        elif any(passage.signs for group in groups for passage in group):
            skipping = False
        if words[place.number]:
            paragraphs.append(Paragraph(words[place.number], tuple(groups), place))
    return Page(tuple(passages), tuple(paragraphs))
