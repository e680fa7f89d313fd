"""Operators that bind a variable, and how far each one reaches: sums, extrema, limits, integrals."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.core.errors import Span
from symderive.notation import scripts, tree
from symderive.notation.tokens import Space, is_differential
from symderive.notation.tree import Chain, Node, Range, Sign

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader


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


def _range(item: Node, upper: Node | None) -> Range:
    span = item.span
    match item:
        case Chain((variable, lower), (Sign("=" | "≥"),)):
            return Range(variable, lower, upper, span=span)
        case Chain((variable, domain), (Sign("∈"),)):
            return Range(variable, None, upper, domain, span=span)
        case Chain((lower, variable, last), (Sign("≤"), Sign("≤"))):
            return Range(variable, lower, last, span=span)
        case Chain(sides):
            variable = next(filter(tree.stem, sides[len(sides) > 2 :]), None)
            return Range(variable, None, upper, condition=item, span=span)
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
        case (Chain((variable, first), (Sign("="),)), *_, tree.Dots(), last):
            if len(items) == 3 or all(isinstance(item, tree.Number) for item in items[1:-2]):
                steps = [
                    item.value for item in (first, *items[1:-2]) if isinstance(item, tree.Number)
                ]
                if all(b - a == 1 for a, b in zip(steps, steps[1:], strict=False)):
                    return [Range(variable, first, last, span=lower.span)]
    ranges: list[Range] = []
    for item in items:
        over = _range(item, upper)
        if ranges and (over.variable is None or over.variable == ranges[-1].variable):
            earlier = ranges[-1].condition
            both = tree.Logic("and", (earlier, item), span=lower.span) if earlier else item
            ranges[-1] = replace(ranges[-1], condition=both)
            continue
        if over.lower or over.domain:
            shared = {"lower": over.lower, "domain": over.domain}
            ranges = [
                r if r.lower or r.domain or r.condition else replace(r, **shared) for r in ranges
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
        body, rest = reader.signed(), None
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
    if not any(uses) or uses[-1]:
        return body, None
    cut = len(uses) - uses[::-1].index(True)
    is_apart = body.operators[cut - 1] or isinstance(body.factors[cut], tree.Reduction | tree.Apply)
    if not reader.prefers("constant", bool(is_apart)):
        return body, None
    span = Span(body.span.start, body.factors[cut - 1].span.end)
    kept = tree.product_of(body.factors[:cut], span, body.operators[: cut - 1])
    return kept, tree.Product(body.factors[cut:], body.operators[cut - 1 :])


def _trailing_variable(reader: Reader, term: Node) -> Node | None:
    """The variable of the operator that `term` ends with, unless brackets close it off."""
    while term.span not in reader.enclosed:
        if not isinstance(term, tree.Negate | tree.Product):
            return None if isinstance(term, tree.Integral) else _bound(term)
        term = term.body if isinstance(term, tree.Negate) else term.factors[-1]
    return None


def _extended(term: Node, extra: list[Node]) -> Node:
    span = Span(term.span.start, extra[-1].span.end)
    if isinstance(term, tree.Product):
        return replace(
            term, factors=(*term.factors[:-1], _extended(term.factors[-1], extra)), span=span
        )
    assert isinstance(term, tree.Negate | tree.Reduction | tree.Limit)
    if isinstance(term, tree.Negate) or isinstance(term.body, tree.Reduction):
        return replace(term, body=_extended(term.body, extra), span=span)
    body = tree.Sum((term.body, *extra), span=Span(term.body.span.start, span.end))
    return replace(term, body=body, span=span)


def absorb_terms(reader: Reader, terms: list[Node]) -> list[Node]:
    """Take into `\\sum_i a_i` the terms after it that would leave its index unbound."""
    if not reader.is_latex:
        return terms
    result, position = [], 0
    while position < len(terms):
        term, end = terms[position], position + 1
        if variable := _trailing_variable(reader, term):
            while end < len(terms) and mentions(terms[end], variable):
                end += 1
            if end > position + 1 and reader.prefers("terms", True):
                term = _extended(term, terms[position + 1 : end])
            else:
                end = position + 1
        result.append(term)
        position = end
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
    if isinstance(target, tree.Superscript) and target.indices[0] in (
        tree.Name("+"),
        tree.Name("-"),
    ):
        side, target = str(tree.flat_name(target.indices[0])), target.base
    written = reader.source[arrow.start : arrow.end]
    side = side or {r"\downarrow": "+", r"\searrow": "+", r"\uparrow": "-", r"\nearrow": "-"}.get(
        written, ""
    )
    return tree.Limit(reader.signed(), variable, target, side, span=reader.span_from(start))


def _differential(reader: Reader) -> Node:
    reader.take()
    if reader.accept("^"):
        scripts.script(reader)
    name, opening = reader.peek(), reader.peek(1)
    is_measure = name.text[:1].isupper() or name.text in ("mu", "nu")
    is_measure &= opening.kind == "_" or opening.space == Space.NONE
    return reader.factor(may_apply=is_measure)


def _numerator_differential(body: Node) -> tuple[Node, Node | None]:
    """The integrand and variable of `\\int \\frac{x \\, dx}{1 + x}`."""
    if isinstance(body, tree.Quotient):
        top = body.numerator
        factors = top.factors if isinstance(top, tree.Product) else (top,)
        if isinstance(last := factors[-1], tree.Differential):
            variable, factors = last.body, factors[:-1]
        elif len(factors) > 1 and factors[-2] == tree.Name("d"):
            variable, factors = last, factors[:-2]
        else:
            return body, None
        numerator = tree.product_of(factors, top.span) if factors else tree.one(top.span)
        return replace(body, numerator=numerator), variable
    if isinstance(body, tree.Product):
        for position, factor in enumerate(body.factors):
            factor, found = _numerator_differential(factor)
            if found:
                factors = (*body.factors[:position], factor, *body.factors[position + 1 :])
                return replace(body, factors=factors), found
    return body, None


def integral(reader: Reader) -> Node:
    start, sign = reader.position, reader.take()
    lower, upper = scripts.limits(reader)
    variable: Node | None
    if not reader.position <= sign.partner < reader.end:
        body, variable = _numerator_differential(reader.signed())
    elif sign.partner == reader.position:
        variable = _differential(reader)
        has_body = reader.at_factor() and not is_differential(reader.tokens, reader.position)
        body = reader.product() if has_body else tree.one(variable.span)
    else:
        has_dot = reader.tokens[sign.partner - 1].kind == "*"
        with reader.up_to(sign.partner - has_dot):
            body = reader.sum()
        reader.position = sign.partner
        variable = _differential(reader)
    span = reader.span_from(start)
    if written := lower and tree.keyword(lower):
        variable, lower = variable or written[0], written[1]
    if written := upper and tree.keyword(upper):
        upper = written[1]
    if upper is not None:
        over = Range(variable, lower, upper, span=span)
    elif isinstance(lower, Chain):
        over = replace(_range(lower, None), variable=variable)
    else:
        over = Range(variable, domain=None if lower == variable else lower, span=span)
    node = tree.Integral(body, over, span=span)
    while reader.peek().text == "d" and is_differential(reader.tokens, reader.position):
        reader.deeper(reader.position - sign.partner >> 1)
        further = _differential(reader)
        if further == variable:
            raise reader.error("This variable is integrated twice.", further.span)
        span = reader.span_from(start)
        node = tree.Integral(node, replace(over, variable=further), span=span)
    return node
