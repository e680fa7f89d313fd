"""Settle whether each `name(...)` is a call or a product."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from symderive.core.errors import InputError, Span
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Apply, Node


def resolve(node: Node, is_function: Callable[[Apply], bool]) -> Node:
    """`node`, with each Apply that could be a product and that `is_function` rejects made one.

    A power or transpose on the head, as in `f^2(x)`, is taken off before asking; `f^{-1}` stays.

    >>> from symderive.notation.parser import parse
    >>> to_text(resolve(parse("x(x + 1)^2 + f(x)^2"), lambda call: call.head == tree.Name("f")))
    'x (x + 1)^2 + f(x)^2'
    """

    def whole(node: Node) -> Node:
        if isinstance(node, tree.Name | tree.Number):
            return node
        if isinstance(node, Apply | tree.Unsettled):
            return tree.product_of(pieces(node), node.span)
        if isinstance(node, tree.Chain):
            relations = ["", *(sign.relation for sign in node.signs)]
            return replace(node, sides=tuple(map(side, relations, node.sides)))
        if not isinstance(node, tree.Product):
            return tree.rebuild(node, whole)
        factors: list[Node] = []
        operators: list[str] = []
        for operator, factor in zip(("", *node.operators), node.factors, strict=True):
            parts = pieces(factor) if operator in ("", "*") else [whole(factor)]
            factors += parts
            operators += [operator, *[""] * (len(parts) - 1)]
        return tree.product_of(factors, node.span, operators[1:])

    def side(relation: str, node: Node) -> Node:
        is_distribution = relation == "∼" and isinstance(node, Apply)
        return tree.rebuild(node, whole) if is_distribution else whole(node)

    def pieces(node: Node) -> list[Node]:
        if isinstance(node, Apply):
            return application(node)
        return regrouped(node) if isinstance(node, tree.Unsettled) else [whole(node)]

    def application(written: Apply) -> list[Node]:
        head = written.head
        is_inverse = isinstance(head, tree.Power) and head.exponent == tree.MINUS_ONE
        raised = head if isinstance(head, tree.Power | tree.Transpose) and not is_inverse else None
        call = replace(written, head=raised.base) if raised else written
        is_event = isinstance(call.arguments[0], tree.Chain | tree.Logic)
        if len(call.arguments) == 1 and not is_event and not is_function(call):
            return [whole(head), whole(call.arguments[0])]
        resolved = tree.rebuild(call, whole)
        return [replace(raised, base=resolved, span=written.span) if raised else resolved]

    def regrouped(node: tree.Unsettled) -> list[Node]:
        inner = tree.children(node.body)
        parts = [[whole(child)] for child in inner[node.left : len(inner) - node.right]]
        before = pieces(inner[0]) if node.left else []
        after = pieces(inner[-1]) if node.right else []
        kept = iter([*before[-1:], *(part for (part,) in parts), *after[:1]])
        body = tree.rebuild(node.body, lambda _: next(kept))
        start = before[-2].span.end if len(before) > 1 else body.span.start
        body = replace(body, span=Span(start, after[0].span.end if after[1:] else body.span.end))
        if node.strict and after[1:]:
            narrow = tree.product_of([body, *after[1:]], node.span)
            wide = tree.Quotient(parts[0][0], tree.product_of(after, node.span))
            cause = f"This could mean {to_text(wide)} or {to_text(narrow)}."
            raise InputError(cause, "Add brackets to say which.", node.span)
        return [*before[:-1], body, *after[1:]]

    return whole(node)
