"""Plain text or LaTeX to a syntax tree. Nothing in the text is ever executed."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from symderive.core.errors import InputError, LimitError, Span
from symderive.core.limits import FORMULA_CHARACTERS
from symderive.notation.grammar import Reader
from symderive.notation.latex_lexer import lex_latex
from symderive.notation.printer import to_text
from symderive.notation.text_lexer import lex_text
from symderive.notation.tokens import Token, too_deep
from symderive.notation.tree import Node


def syntax_of(text: str) -> str:
    """Which syntax `text` is in: a backslash or a brace means LaTeX."""
    return "latex" if any(mark in text for mark in "\\{}") else "text"


def parse(source: str, syntax: str | None = None, span: Span | None = None) -> Node:
    """The likeliest reading of one formula or chain of relations.

    With `span`, only that part of `source` is read, and spans still count from its start.

    >>> to_text(parse(r"\\frac{x^2 y}{2\\sigma}"))
    'x^2 y/(2 sigma)'
    """
    return readings(source, syntax, span)[0]


def readings(source: str, syntax: str | None = None, span: Span | None = None) -> tuple[Node, ...]:
    """Every plausible reading, likeliest first. In plain text, more than one is an error."""
    span = span or Span(0, len(source))
    if syntax not in (None, "text", "latex"):
        raise InputError(f"The syntax {syntax!r} is not known.", 'Use "text" or "latex".')
    refuse_long(span)
    is_latex = (syntax or syntax_of(source[span.start : span.end])) == "latex"
    tokens = lex_latex(source, span)[0] if is_latex else lex_text(source, span)
    while is_latex and tokens and tokens[-1].kind in (".", ",", ";"):
        tokens.pop()
    if not tokens:
        raise InputError("The formula is empty.", "", span, source)
    has_bare_t = uses_bare_t(tokens)
    start = partial(Reader, source, tokens, is_latex, has_bare_t=has_bare_t, joins_gaps=False)
    found, doubt = read_all_ways(start, 0, len(tokens))
    if len(found) > 1 and not is_latex:
        shown = [text if len(text := to_text(node)) < 200 else f"{text[:200]}..." for node in found]
        cause = f"This could mean {shown[0]} or {shown[1]}."
        raise InputError(cause, "Add brackets to say which.", doubt, source)
    return found


def refuse_long(span: Span) -> None:
    if span.end - span.start > FORMULA_CHARACTERS:
        cause = f"The formula has more than {FORMULA_CHARACTERS:,} characters."
        raise LimitError(cause, "Use indices and sums for its repeated parts.")


def uses_bare_t(tokens: list[Token]) -> bool:
    """Whether T occurs other than as `^T`, so that `x^T` may be a power."""
    for position, token in enumerate(tokens):
        if (token.kind, token.text, token.style) == ("name", "T", ""):
            near = "".join(other.text for other in tokens[max(0, position - 5) : position + 2])
            if not re.search(r"(?<!=.\})\^\{-?T\}$", near):
                return True
    return False


def read_all_ways(
    new_reader: Callable[[frozenset[str]], Reader], start: int, end: int
) -> tuple[tuple[Node, ...], Span | None]:
    """The distinct readings of the tokens from `start` to `end`, and where doubt first arose."""

    def read(flipped: frozenset[str]) -> tuple[Node, dict[str, Span]]:
        reader = new_reader(flipped)
        reader.position = start
        try:
            with reader.up_to(end):
                return reader.listing(), reader.doubts
        except RecursionError:
            raise too_deep(reader.source, reader.tokens[start].span) from None

    likeliest, doubts = read(frozenset())
    found = [likeliest]
    for flipped in [*([doubt] for doubt in doubts), *([list(doubts)] * (len(doubts) > 1))]:
        try:
            other = read(frozenset(flipped))[0]
        except InputError:
            continue
        if other not in found:
            found.append(other)
    return tuple(found), next(iter(doubts.values()), None)
