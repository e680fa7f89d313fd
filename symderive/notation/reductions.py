"""Operators that bind a variable, and how far each one reaches: sums, extrema and limits."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from symderive.core.errors import Span
from symderive.notation import scripts, tree
from symderive.notation.tokens import Space
from symderive.notation.tree import Chain, Node, Range, Sign

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_ONE_SIDED = {r"\downarrow": "+", r"\searrow": "+", r"\uparrow": "-", r"\nearrow": "-"}


def mentions(node: Node, variable: Node) -> bool:
    """Whether `variable` occurs in `node` outside any operator that binds it again."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node == variable:
            return True
        if _bound(node) != variable:
            pending += tree.children(node)
    return False


def _bound(node: Node) -> Node | None:
    if isinstance(node, tree.Reduction | tree.Integral):
        return node.over.variable
    return node.variable if isinstance(node, tree.Limit) else None


def range_of(item: Node, upper: Node | None) -> Range:
    span = item.span
    match item:
        case Chain((variable, lower), (Sign("="),)):
            return Range(variable, lower, upper, span=span)
        case Chain((variable, lower), (Sign("≥"),)):
            return Range(variable, lower, upper or tree.Name("oo", span=span), span=span)
        case Chain((variable, domain), (Sign("∈"),)):
            return Range(variable, None, upper, domain, span=span)
        case Chain((lower, variable, last), (Sign("≤"), Sign("≤"))):
            return Range(variable, lower, last, span=span)
        case Chain(sides):
            named = next(filter(tree.stem, sides[len(sides) > 2 :]), None)
            return Range(named, None, upper, condition=item, span=span)
        case tree.Listing(":", (variable, condition)):
            return Range(variable, None, upper, condition=condition, span=span)
    if tree.stem(item) or (isinstance(item, tree.Power) and tree.stem(item.base)):
        return Range(item, None, upper, span=span)
    return Range(None, item, upper, span=span) if upper else Range(domain=item, span=span)


def _ranges(lower: Node | None, upper: Node | None, span: Span) -> list[Range]:
    """One range for each variable under the operator, as in `i, j = 1` or `j = 1, j \\neq i`."""
    if lower is None:
        return [Range(upper=upper, span=span)]
    items: tuple[Node, ...] = (lower,)
    if isinstance(lower, tree.Listing) and not lower.brackets:
        items = lower.items
    elif isinstance(lower, tree.Product) and all(map(tree.stem, lower.factors)):
        items = lower.factors
    match items:
        case (Chain((variable, first), (Sign("="),)), *middle, tree.Dots(), last):
            steps = [item.value for item in (first, *middle) if isinstance(item, tree.Number)]
            if not middle or [b - a for a, b in pairwise(steps)] == [1] * len(middle):
                return [Range(variable, first, last, span=lower.span)]
    ranges: list[Range] = []
    for item in items:
        over = range_of(item, upper)
        if ranges and (over.variable is None or over.variable == ranges[-1].variable):
            earlier = ranges[-1].condition
            both = tree.Logic("and", (earlier, item), span=lower.span) if earlier else item
            ranges[-1] = replace(ranges[-1], condition=both)
            continue
        if over.lower or over.domain:
            ranges = [
                r if r.lower or r.domain or r.condition else replace(over, variable=r.variable)
                for r in ranges
            ]
        ranges.append(over)
    return ranges


def reduction(reader: Reader) -> Node:
    start, kind = reader.position, reader.take().text
    lower, upper = scripts.limits(reader)
    reader.deeper(len(tree.children(lower)) if lower else 0)
    ranges = _ranges(lower, upper, reader.span_from(start))
    outer = reader.indices
    reader.indices = outer | {r.variable.text for r in ranges if isinstance(r.variable, tree.Name)}
    if not reader.is_latex and reader.peek().opens("(") and reader.peek().space == Space.NONE:
        with reader.bracketed():
            body, rest = reader.expression(), None
    else:
        body, rest = reader.signed_term(), None
        if kind != "sum" and reader.is_latex:
            body, rest = _without_constants(reader, body, ranges)
    reader.indices = outer
    span = reader.span_from(start)
    inner = Span(span.start, body.span.end) if rest else span
    for over in reversed(ranges):
        body = tree.Reduction(kind, body, over, span=inner)
    return replace(rest, factors=(body, *rest.factors), span=span) if rest else body


def _without_constants(
    reader: Reader, body: Node, ranges: list[Range]
) -> tuple[Node, tree.Product | None]:
    """Part `\\prod_i p(x_i) \\, p(\\theta)` after the last factor that uses the index."""
    variables = [over.variable for over in ranges if over.variable]
    if not isinstance(body, tree.Product) or body.span in reader.enclosed:
        return body, None
    uses = [any(mentions(factor, variable) for variable in variables) for factor in body.factors]
    first_free = len(uses) - uses[::-1].index(True) if any(uses) else 1
    if first_free == len(uses):
        return body, None

    def is_apart(position: int) -> bool:
        is_new = isinstance(body.factors[position], tree.Reduction | tree.Apply | tree.Product)
        return is_new or bool(body.operators[position - 1])

    is_closed = body.factors[first_free - 1].span in reader.enclosed and first_free == 1
    cut = next(filter(is_apart, range(first_free, len(uses))), 0)
    if not reader.prefers("constant", is_closed or bool(cut)):
        return body, None
    cut = first_free if is_closed or not cut else cut
    span = Span(body.span.start, body.factors[cut - 1].span.end)
    kept = tree.product_of(body.factors[:cut], span, body.operators[: cut - 1])
    return kept, tree.Product(body.factors[cut:], body.operators[cut - 1 :])


def _open_variables(reader: Reader, term: Node) -> list[Node]:
    """The variables of the operators that `term` ends with, unless brackets close them off."""
    variables = []
    while term.span not in reader.enclosed:
        if isinstance(term, tree.Product):
            term = term.factors[-1]
        elif isinstance(term, tree.Negate | tree.Reduction | tree.Limit):
            variables.append(_bound(term))
            term = term.body
        else:
            break
    return [variable for variable in variables if variable]


def _extended(reader: Reader, term: Node, extra: list[Node]) -> Node:
    span = Span(term.span.start, extra[-1].span.end)
    if isinstance(term, tree.Product):
        last = _extended(reader, term.factors[-1], extra)
        return replace(term, factors=(*term.factors[:-1], last), span=span)
    assert isinstance(term, tree.Negate | tree.Reduction | tree.Limit)
    if isinstance(term, tree.Negate):
        return replace(term, body=_extended(reader, term.body, extra), span=span)
    first, *others = absorb_terms(reader, [term.body, *extra])
    body = tree.Sum((first, *others), span=Span(first.span.start, span.end)) if others else first
    return replace(term, body=body, span=span)


def absorb_terms(reader: Reader, terms: list[Node]) -> list[Node]:
    """Take into `\\sum_i a_i` the terms after it that would leave its index unbound."""
    result, position = [], 0
    while position < len(terms):
        term, end = terms[position], position + 1
        variables = _open_variables(reader, term)
        while end < len(terms) and any(mentions(terms[end], variable) for variable in variables):
            end += 1
        if end > position + 1 and reader.prefers("terms", True):
            term, position = _extended(reader, term, terms[position + 1 : end]), end - 1
        result.append(term)
        position += 1
    return result


def limit(reader: Reader) -> Node:
    start = reader.position
    reader.position += 2
    with reader.bracketed():
        variable, arrow = reader.sum(), reader.take()
        side = reader.tokens[reader.end - 1].kind
        side = side if side in ("+", "-") else ""
        with reader.up_to(reader.end - bool(side)):
            target = reader.sum()
        reader.position = reader.end
    if arrow.text != "→":
        raise reader.error("A limit needs an arrow.", reader.span_from(start), r"Write x \to a.")
    match target:
        case tree.Superscript(base, (tree.Name("+" | "-" as mark),)):
            side, target = mark, base
    side = side or _ONE_SIDED.get(reader.source[arrow.start : arrow.end], "")
    return tree.Limit(reader.signed_term(), variable, target, side, span=reader.span_from(start))
