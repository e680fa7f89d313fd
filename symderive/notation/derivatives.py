"""Derivatives in Leibniz's notation, as operators, and with nabla."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING

from symderive.notation import scripts, tree
from symderive.notation.functions import starts_operator
from symderive.notation.tokens import Space, Token, is_differential, outermost
from symderive.notation.tree import Node

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_WITHIN_NUMERATOR = frozenset(("name", "open", "accent", "^", "_", "'", "number"))


def _is_marker(token: Token) -> bool:
    return token.kind == "∂" or (token.kind, token.text) == ("name", "d")


def _at_differential(reader: Reader, position: int) -> bool:
    return position + 1 < reader.end and is_differential(reader.tokens, position)


def from_fraction(reader: Reader) -> Node | None:
    """`\\frac{\\partial^2 f}{\\partial x \\partial y}`, or `\\frac{d}{dx}` and its operand."""
    start, below = reader.position, reader.peek(1).partner + 1
    if below == 1 or not _at_differential(reader, below + 1):
        return None
    if not _is_marker(reader.peek(2)) or reader.peek(3).kind == "_":
        above = outermost(reader.tokens, start + 2, below - 1)
        if any(_at_differential(reader, position) for position in above):
            hint = "Put any factor or sign before the fraction."
            raise reader.error(
                "This derivative's numerator starts with no d.", reader.peek().span, hint
            )
        return None
    reader.take()
    with reader.bracketed():
        order, body = _numerator(reader)
    with reader.bracketed():
        variables = _denominator(reader, may_apply=True)
    return _derivative(reader, start, reader.tokens[start + 2], order, body, variables)


def from_marker(reader: Reader) -> Node | None:
    """What the `d` or `∂` here starts: `dy/dx`, `d/dx`, `\\partial_x` or a differential."""
    start, marker = reader.position, reader.peek()
    if not _is_marker(marker):
        return None
    if slash := _slash(reader):
        with reader.up_to(slash):
            order, body = _numerator(reader)
        reader.take()
        if reader.peek().kind == "open":
            with reader.bracketed():
                variables = _denominator(reader, may_apply=True)
        else:
            variables = _denominator(reader, may_apply=False)
        return _derivative(reader, start, marker, order, body, variables)
    if marker.kind == "∂":
        return _subscripted(reader)
    if marker.style == "rm" and _at_differential(reader, start) and reader.peek(1).kind != "^":
        reader.take()
        return tree.Differential(reader.factor(), span=reader.span_from(start))
    return None


def _slash(reader: Reader) -> int | None:
    if reader.peek(1).kind == "_":
        return None
    for position in islice(outermost(reader.tokens, reader.position + 1, reader.end), 12):
        kind = reader.tokens[position].kind
        if kind == "/":
            below = position + 1 + reader.at(position + 1).opens("(", "{")
            is_tight = reader.is_latex or reader.at(below + 1).space == Space.NONE
            return position if _at_differential(reader, below) and is_tight else None
        if kind not in _WITHIN_NUMERATOR:
            break
    return None


def _numerator(reader: Reader) -> tuple[Node, Node | None]:
    marker = reader.take()
    order = scripts.script(reader) if reader.accept("^") else tree.one(marker.span)
    return order, reader.sum() if reader.position < reader.end else None


def _denominator(reader: Reader, may_apply: bool) -> list[Node]:
    variables: list[Node] = []
    while _at_differential(reader, reader.position):
        if not may_apply and variables and _slash(reader):
            break
        reader.take()
        order = scripts.script(reader) if reader.accept("^") else None
        if may_apply or reader.peek().kind != "name":
            variable = reader.factor(may_apply)
        else:
            variable = _plain_variable(reader)
        variables.append(tree.Power(variable, order, span=variable.span) if order else variable)
    return variables


def _plain_variable(reader: Reader) -> Node:
    """The variable after a slash, which a bracket ends: `d/dx[f]`, `d^2/dx^2(f)`."""
    start, token = reader.position, reader.take()
    node: Node = tree.Name(token.text, token.style, span=token.span)
    if reader.is_latex:
        return scripts.postfixed(reader, node, start, may_apply=False)
    if reader.peek().opens("[") and reader.peek().partner == reader.position + 2:
        with reader.bracketed():
            index = reader.sum()
        node = tree.Index(node, (index,), span=reader.span_from(start))
    if reader.accept("^"):
        node = tree.Power(node, scripts.script(reader), span=reader.span_from(start))
    return node


def _orders(total: Node, written: list[Node]) -> list[tuple[Node, Node]] | None:
    """Each variable with its order. Only the total tells `\\partial x^2` from `\\partial σ^2`."""
    once = [(variable, tree.one(variable.span)) for variable in written]
    if total == tree.Number(Fraction(len(written))):
        return list(once)
    raised = [(v.base, v.exponent) if isinstance(v, tree.Power) else (v, n) for v, n in once]
    orders = [order for _, order in raised]
    counts = [order.value for order in orders if isinstance(order, tree.Number)]
    if len(counts) < len(orders):
        return raised if total in (orders[0], tree.Sum(tuple(orders))) else None
    return raised if total == tree.Number(sum(counts, Fraction())) else None


def _derivative(
    reader: Reader, start: int, marker: Token, total: Node, body: Node | None, written: list[Node]
) -> Node:
    pairs = _orders(total, written)
    if not pairs:
        cause = "The orders above and below this derivative's line differ."
        raise reader.error(cause, reader.span_from(start))
    variables, orders = zip(*pairs, strict=True)
    body = body or _operand(reader, is_greedy=True)
    is_partial = marker.kind == "∂"
    return tree.Derivative(body, variables, orders, is_partial, span=reader.span_from(start))


def _at_derivative(reader: Reader, position: int) -> bool:
    token = reader.at(position)
    return token.kind in ("∂", "∇") or (
        token.kind == "frac" and _is_marker(reader.at(position + 2))
    )


def _operand(reader: Reader, is_greedy: bool) -> Node:
    """What a derivative operator acts on: the rest of the term, or just the next factor."""
    start, opening = reader.position, reader.peek()
    if opening.kind in ("+", "-"):
        return reader.signed_term()
    first = reader.factor()
    has_dot = reader.peek().kind in ("*", "×", "@")
    if not (has_dot or reader.at_factor() or reader.peek().kind == "/"):
        return first
    is_closed = opening.kind == "open" and opening.partner == reader.position - 1
    may_be_whole = isinstance(first, tree.Apply | tree.Unsettled | tree.Call)
    if _at_derivative(reader, reader.position + has_dot) or (
        is_closed and (has_dot or opening.text != "(" or starts_operator(reader))
    ):
        is_greedy = False
    elif not is_closed and not (reader.is_latex and (may_be_whole or not is_greedy)):
        return reader.product(first, start, is_body=True)
    elif not is_greedy:
        is_greedy = not (may_be_whole or tree.stem(first))
    if reader.prefers("operand", is_greedy):
        return reader.product(first, start, is_body=True)
    return first


def _subscripted(reader: Reader) -> Node:
    """`\\partial_y^2 f` or `\\partial_{xy} f`."""
    start = reader.position
    reader.take()
    lower, upper = scripts.limits(reader)
    if lower is None:
        hint = r"Write \partial_x f or \frac{\partial f}{\partial x}."
        raise reader.error("This ∂ has no variable.", reader.span_from(start), hint)
    is_several = isinstance(lower, tree.Product | tree.Listing)
    variables = tuple(tree.children(lower)) if is_several else (lower,)
    orders = tuple(upper if upper and not is_several else tree.one(v.span) for v in variables)
    body = _operand(reader, is_greedy=False)
    return tree.Derivative(body, variables, orders, span=reader.span_from(start))


def nabla(reader: Reader) -> Node:
    start = reader.position
    reader.take()
    if reader.peek().kind == "∇" and scripts.is_transposition(reader.tokens, start + 2):
        reader.position += 5
        return tree.Nabla(_operand(reader, is_greedy=False), None, 2, span=reader.span_from(start))
    variable, upper = scripts.limits(reader)
    if upper not in (None, tree.Number(Fraction(2))):
        raise reader.error("Only ∇ and ∇² are known.", reader.span_from(start))
    body, order = _operand(reader, is_greedy=False), 2 if upper else 1
    span = reader.span_from(start)
    match body:
        case tree.Nabla(inner, other, 1) if other == variable and order == 1:
            return tree.Nabla(inner, variable, 2, span=span)
        case tree.Unsettled(tree.Transpose(tree.Apply() as inner) as outer):
            return replace(outer, base=tree.Nabla(inner, variable, order, span=span), span=span)
        case tree.Unsettled(tree.Power(tree.Apply() as inner, power) as raised) if (
            power == tree.MINUS_ONE
        ):
            return replace(raised, base=tree.Nabla(inner, variable, order, span=span), span=span)
        case tree.Transpose(inner) if variable is None and tree.stem(inner):
            return tree.Transpose(tree.Nabla(inner, None, order, span=span), span=span)
    return tree.Nabla(body, variable, order, span=span)
