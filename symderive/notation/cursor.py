"""A place in a list of tokens, with the errors and doubts met on the way there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from symderive.core.errors import InputError, Span
from symderive.notation.spellings import CLOSER
from symderive.notation.tokens import Token

_HINTS = {
    "%": "For a remainder, write mod(a, b).",
    ".": "A decimal point needs a digit beside it, and a transpose is written .T.",
    "$": 'Leave out the dollar signs, or pass syntax="latex".',
    "if": "Write Piecewise((a, condition), (b, True)).",
    "for": "Write sum_i(...), or Sum(..., (k, 0, n)).",
    "over": r"Put braces around the fraction, as in {a \over b}.",
}


class Cursor:
    """Reads `tokens` from `position` up to `end`.

    Where notation can be read two ways, `prefers` gives the likelier, or the other if that kind
    of doubt is in `flipped`.
    """

    def __init__(
        self, source: str, tokens: list[Token], is_latex: bool, flipped: frozenset[str]
    ) -> None:
        self.source, self.tokens, self.is_latex, self.flipped = source, tokens, is_latex, flipped
        self.position, self.end = 0, len(tokens)
        self.doubts: dict[str, Span] = {}
        self.open_bars = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.at(self.position + ahead)

    def at(self, position: int) -> Token:
        return self.tokens[position] if 0 <= position < self.end else _END

    def take(self) -> Token:
        token = self.peek()
        self.position += 1
        return token

    def accept(self, *kinds: str) -> bool:
        found = self.peek().kind in kinds
        self.position += found
        return found

    def span_from(self, start: int) -> Span:
        return Span(self.tokens[start].start, self.tokens[self.position - 1].end)

    def prefers(self, doubt: str, likelier: bool) -> bool:
        self.doubts.setdefault(doubt, self.tokens[min(self.position, self.end - 1)].span)
        return likelier != (doubt in self.flipped)

    def error(self, cause: str, span: Span, hint: str = "") -> InputError:
        return InputError(cause, hint, span, self.source)

    def written(self, token: Token) -> str:
        return f"`{self.source[token.start : token.end][:40] or token.text}`"

    def unexpected(self) -> InputError:
        """The error for the token here, or for the lack of one."""
        token = self.peek()
        if token is _END or (token.kind == "close" and self.position):
            last = self.tokens[max(0, min(self.position, self.end) - 1)]
            if token is _END or last.kind not in ("name", "number", "close"):
                return self.error(f"Something is missing after {self.written(last)}.", last.span)
        if token.kind == "close":
            return self.error(f"{self.written(token)} closes no bracket.", token.span)
        if token.kind == "unknown" and token.text.startswith("\\"):
            hint = r"Check its spelling, or write a name as \mathrm{name}."
            return self.error(f"The command {token.text} is not known.", token.span, hint)
        hint = _HINTS.get(token.text, "")
        return self.error(f"{self.written(token)} was not expected here.", token.span, hint)

    @contextmanager
    def up_to(self, end: int) -> Iterator[None]:
        """Within the block the tokens stop at `end`, and all of them must be read."""
        outer = self.end, self.open_bars
        self.end, self.open_bars = end, 0
        try:
            yield
            if self.position < end:
                raise self.unexpected()
        finally:
            self.end, self.open_bars = outer

    @contextmanager
    def bracketed(self, any_closer: bool = False) -> Iterator[None]:
        """Step into the bracket that opens here, and out of it after the block."""
        opening = self.peek()
        if opening.kind != "open":
            raise self.unexpected()
        if not opening.partner or opening.partner >= self.end:
            hint = f"Close it with {CLOSER.get(opening.text, 'its partner')}."
            raise self.error(f"{self.written(opening)} is never closed.", opening.span, hint)
        closing = self.tokens[opening.partner]
        if not any_closer and CLOSER.get(opening.text, closing.text) != closing.text:
            cause = f"{self.written(opening)} is closed by {self.written(closing)}."
            raise self.error(cause, closing.span)
        self.position += 1
        with self.up_to(opening.partner):
            yield
        self.position += 1


_END = Token("end", "", 0, 0)
