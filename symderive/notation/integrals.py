"""Integrals, wherever their differentials stand."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import reductions, scripts, tree
from symderive.notation.tokens import Space, is_differential
from symderive.notation.tree import Chain, Node, Range

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader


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


def _integrand(reader: Reader, differential: int) -> tuple[Node, Node | None]:
    """The body and the variable, given the position of the differential."""
    if not reader.position <= differential < reader.end:
        return _numerator_differential(reader.signed_term())
    if differential > reader.position:
        has_dot = reader.tokens[differential - 1].kind == "*"
        with reader.up_to(differential - has_dot):
            body = reader.sum()
        reader.position = differential
        return body, _differential(reader)
    variable = _differential(reader)
    has_body = reader.at_factor() and not is_differential(reader.tokens, reader.position)
    return reader.product() if has_body else tree.one(variable.span), variable


def integral(reader: Reader) -> Node:
    start, sign = reader.position, reader.take()
    lower, upper = scripts.limits(reader)
    body, variable = _integrand(reader, sign.partner)
    divisor = reader.factor() if variable and reader.accept("/") else None
    if divisor and variable and reductions.mentions(divisor, variable):
        body, divisor = tree.Quotient(body, divisor, span=tree.covering(body, divisor)), None
    span = reader.span_from(start)
    if written := lower and tree.keyword(lower):
        variable, lower = variable or written[0], written[1]
    if written := upper and tree.keyword(upper):
        upper = written[1]
    if upper is not None:
        over = Range(variable, lower, upper, span=span)
    elif isinstance(lower, Chain):
        over = replace(reductions.range_of(lower, None), variable=variable)
    else:
        over = Range(variable, domain=None if lower == variable else lower, span=span)
    node = tree.Integral(body, over, span=span)
    while reader.peek().text == "d" and is_differential(reader.tokens, reader.position):
        reader.deeper((reader.position - sign.partner) // 2)
        further = _differential(reader)
        if further == variable:
            raise reader.error("This variable is integrated twice.", further.span)
        span = reader.span_from(start)
        node = tree.Integral(node, replace(over, variable=further), span=span)
    return tree.Quotient(node, divisor, span=span) if divisor else node
