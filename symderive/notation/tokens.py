"""Tokens, which both lexers produce, and the links between them that the parser looks along."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from symderive.core.errors import LimitError, Span
from symderive.core.limits import NESTING_DEPTH


class Space(IntEnum):
    """What stands before a token."""

    NONE = 0
    BLANK = 1
    THIN = 2
    WIDE = 3
    GAP = 4
    ROW = 5


@dataclass(slots=True)
class Token:
    """For a mark such as `+`, `kind` is the mark. `style` is a name's font or a sign's note.

    `partner` is the position of an opening bracket's closing one, or of an integral's
    differential. `bars` counts the like bars from this one to the end of its expression.
    """

    kind: str
    text: str
    start: int
    end: int
    space: Space = Space.NONE
    style: str = ""
    after_ampersand: bool = False
    partner: int = 0
    bars: int = 0

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    def opens(self, *brackets: str) -> bool:
        return self.kind == "open" and self.text in brackets


def too_deep(source: str | None, span: Span) -> LimitError:
    return LimitError(
        f"The formula is nested more than {NESTING_DEPTH} deep.",
        "Give names to its inner parts.",
        span,
        source,
    )


def outermost(tokens: list[Token], start: int, end: int) -> Iterator[int]:
    """The positions from `start` to `end` that lie inside no further brackets."""
    while start < end:
        yield start
        token = tokens[start]
        start = token.partner + 1 if token.kind == "open" and token.partner else start + 1


def is_differential(tokens: list[Token], position: int) -> bool:
    """Whether a `d` or `∂` stands here with something to apply to."""
    marker = tokens[position]
    if marker.kind != "∂" and (marker.kind, marker.text) != ("name", "d"):
        return False
    following = tokens[position + 1 : position + 6]
    if len(following) == 5 and following[0].kind == "^" and following[3].text == "}":
        following = following[4:]
    return marker.style in ("", "rm") and any(
        token.kind in ("name", "accent") or token.opens("(", "[", "{") for token in following[:1]
    )


def _ends_integral(tokens: list[Token], position: int) -> bool:
    """Whether the `d` here starts a differential that is no part of `dy/dx`."""
    following = [token.text for token in tokens[position + 2 : position + 4]]
    is_ratio = tokens[position - 1].kind == "/" or following == ["/", "d"]
    return is_differential(tokens, position) and not is_ratio


@dataclass
class _Level:
    opening: Token | None
    bars: list[Token] = field(default_factory=list)
    integrals: list[Token] = field(default_factory=list)

    def end_expression(self) -> None:
        counts = {"|": 0, "‖": 0}
        for bar in reversed(self.bars):
            counts[bar.kind] += 1
            bar.bars = counts[bar.kind]
        self.bars.clear()
        self.integrals.clear()


def link(tokens: list[Token]) -> list[Token]:
    """Pair up brackets, and integrals with differentials. What has no partner is left alone."""
    levels = [_Level(None)]
    open_braces = 0
    for position, token in enumerate(tokens):
        level = levels[-1]
        if token.kind == "open":
            levels.append(_Level(token))
            open_braces += token.text == "{"
        elif token.kind == "close":
            if token.text == "}" and open_braces:
                open_braces -= 1
                while (opening := levels[-1].opening) and opening.text != "{":
                    levels.pop()
            elif level.opening is None or level.opening.text == "{":
                continue
            level = levels.pop()
            level.end_expression()
            if level.opening:
                level.opening.partner = position
        elif token.kind in ("|", "‖"):
            level.bars.append(token)
        elif token.kind in ("sign", ",", "&", "row"):
            level.end_expression()
        elif token.kind == "integral":
            level.integrals.append(token)
        elif level.integrals and token.text == "d" and _ends_integral(tokens, position):
            level.integrals.pop().partner = position
    for level in levels:
        level.end_expression()
    return tokens
