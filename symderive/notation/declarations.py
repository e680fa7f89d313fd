"""Declarations as written, such as "0 < x < y, b[k], S[n,n] positive definite"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from symderive.core.errors import InputError, Span
from symderive.core.scope import Structure
from symderive.notation import tree
from symderive.notation.parser import parse, syntax_of

_FORMS = "Declare as in: y, x > 0, 0 < x < y, k in 0..n, b[k], p[k] in simplex, S[n,n] symmetric."
_KINDS = re.compile(
    r"\s+(?:is\s+|in\s+|∈\s*)?(?:the\s+)?"
    r"(simplex|symmetric|positive[ _-]definite|random|integer|real|positive|(?:non)?negative)\s*$"
)
_ZERO = tree.Number(Fraction(0))
_BY_KIND: dict[str, dict[str, object]] = {
    "simplex": {"structure": "simplex"},
    "symmetric": {"structure": "symmetric"},
    "random": {"random": True},
    "integer": {"integer": True},
    "real": {},
    "positive": {"lower": _ZERO},
    "negative": {"upper": _ZERO},
    "nonnegative": {"lower": _ZERO, "includes_lower": True},
}


@dataclass(frozen=True)
class WrittenAxis:
    """`k`, or `k in 0..4` with its inclusive `last`. A bare number, `b[3]`, is a `length`."""

    name: str | None
    last: tree.Node | None = None
    length: tree.Node | None = None


@dataclass(frozen=True)
class Written:
    """One declaration, with its bounds still trees. `name` is None for a plain `condition`."""

    name: str | None
    span: Span
    source: str
    axes: tuple[WrittenAxis, ...] = ()
    lower: tree.Node | None = None
    upper: tree.Node | None = None
    includes_lower: bool = False
    includes_upper: bool = False
    integer: bool = False
    structure: Structure | None = None
    random: bool = False
    condition: tree.Node | None = None


def parse_declarations(source: str, span: Span | None = None) -> list[Written]:
    """The declarations in ``source[span]``. Their spans point into the whole source."""
    return [_declaration(source, part) for part in comma_separated(source, span)]


def comma_separated(source: str, span: Span | None = None) -> Iterator[Span]:
    """The stretches between commas that no bracket encloses, without their outer spaces."""
    start, end = span or (0, len(source))
    depth = 0
    for at in range(start, end + 1):
        character = source[at] if at < end else ""
        depth += (character in ("(", "[", "{")) - (character in (")", "]", "}"))
        if at == end or (character in (",", ";") and not depth and source[at - 1] != "\\"):
            if part := source[start:at].strip():
                first = source.index(part, start)
                yield Span(first, first + len(part))
            start = at + 1


def _declaration(source: str, span: Span) -> Written:
    text = source[span.start : span.end]
    if kind := _KINDS.search(text):
        inner = _declaration(source, Span(span.start, span.start + kind.start()))
        changes = _BY_KIND.get(kind[1], {"structure": "positive definite"})
        return replace(inner, span=span, **changes)  # type: ignore[arg-type]
    node = parse(source, "text" if " in {" in text else syntax_of(text), span)
    blank = Written(None, span, source)
    if not isinstance(node, tree.Chain):
        if named := _named(node, blank):
            return named
        raise InputError(f"{text} declares no name.", _FORMS, span, source)
    return _bounded(node, blank) or replace(blank, condition=node)


def _named(node: tree.Node, blank: Written) -> Written | None:
    if isinstance(node, tree.Index):
        name, axes = tree.flat_name(node.base), [_axis(each, blank) for each in node.indices]
        return replace(blank, name=name, axes=(*axes,)) if name and all(axes) else None  # type: ignore[arg-type]
    name = tree.flat_name(node)
    return replace(blank, name=name) if name else None


def _axis(node: tree.Node, blank: Written) -> WrittenAxis | None:
    match node:
        case tree.Name(name):
            return WrittenAxis(name)
        case tree.Number():
            return WrittenAxis(None, length=node)
        case tree.Chain((tree.Name(name), tree.Listing("..", (first, last))), (tree.Sign("∈"),)):
            if first != _ZERO:
                hint = f"Write {name} in 0..n - 1."
                raise InputError("An axis counts from 0.", hint, first.span, blank.source)
            return WrittenAxis(name, last)
    return None


def _bounded(chain: tree.Chain, blank: Written) -> Written | None:
    sides, signs = chain.sides, [sign.relation for sign in chain.signs]
    if signs == ["∈"]:
        named = _named(sides[0], blank)
        return named and _within(named, sides[1])
    rising, falling = set(signs) <= {"<", "≤"}, set(signs) <= {">", "≥"}
    if len(signs) > 2 or not (rising or falling):
        return None
    at = 1 if len(signs) == 2 or not _named(sides[0], blank) else 0
    if at and len(signs) == 1 and any(isinstance(n, tree.Name) for n in tree.walk(sides[0])):
        return None
    if (named := _named(sides[at], blank)) is None:
        return None
    for other, sign in ((at - 1, at - 1), (at + 1, at)):
        if 0 <= other < len(sides):
            end = "lower" if (other < at) == rising else "upper"
            bound = {end: sides[other], f"includes_{end}": signs[sign] in "≤≥"}
            named = replace(named, **bound)  # type: ignore[arg-type]
    return named


def _within(named: Written, domain: tree.Node) -> Written:
    match domain:
        case tree.Listing(".." | "()" | "[]" | "(]" | "[)" as brackets, (lower, upper)):
            return replace(
                named,
                lower=lower,
                upper=upper,
                includes_lower=brackets[0] != "(",
                includes_upper=brackets[1] != ")",
                integer=brackets == "..",
            )
        case tree.Listing("{}", (tree.Number(low), tree.Number(high)) as ends) if high == low + 1:
            return _within(named, tree.Listing("..", ends))
        case tree.Name("R"):
            return named
        case tree.Name("Z"):
            return replace(named, integer=True)
    raise InputError("This is not a range that can be declared.", _FORMS, domain.span, named.source)
