"""What ∇ is taken by, when a page leaves that to the definition of the function."""

from __future__ import annotations

from dataclasses import replace

from symderive.documents.facts import Facts
from symderive.documents.quantities import is_name, parts, replaced, stem
from symderive.notation import tree
from symderive.notation.tree import Node


def _call(function: Node, facts: Facts, position: int) -> tree.Apply | None:
    """`function` with its arguments: those written, or those of its nearest definition."""
    if is_name(function):
        nearest = [value.target for value in facts.definitions.before(stem(function), position)[:1]]
        calls = (one for one in nearest if isinstance(one, tree.Apply) and one.head == function)
        return next(calls, None)
    is_formal = isinstance(function, tree.Apply) and all(map(is_name, function.arguments))
    return function if isinstance(function, tree.Apply) and is_formal else None


def _entries(order: int, call: tree.Apply, like: Node) -> Node | None:
    """The gradient or the Hessian of `call`, laid out as `like` is."""

    def partial(*by: Node) -> Node:
        return tree.Derivative(call.head, by, (tree.one(),) * len(by))

    names = call.arguments
    match like, order:
        case tree.Matrix(), 2:
            return tree.Matrix(tuple(tuple(partial(a, b) for b in names) for a in names))
        case tree.Matrix((_,)), 1:
            return tree.Matrix((tuple(map(partial, names)),))
        case tree.Matrix(), 1:
            return tree.Matrix(tuple((partial(name),) for name in names))
        case tree.Listing(), 1:
            return replace(like, items=tuple(map(partial, names)), span=tree.NOWHERE)
        case tree.Transpose(base), 1 if inner := _entries(1, call, base):
            return tree.Transpose(inner)
    return None


def spelled_out(side: Node, other: Node, facts: Facts, position: int) -> Node:
    """`side` with ``∇J`` as ``∇J(w)``, or as its entries if `other` is written entry by entry."""
    table: dict[Node, Node] = {}
    for part in parts(side):
        if isinstance(part, tree.Nabla) and (call := _call(part.body, facts, position)):
            is_joint = part.variable is None and len(call.arguments) > 1
            entries = _entries(part.order, call, other) if is_joint else None
            table[part] = entries or replace(part, body=call)
    table = {part: new for part, new in table.items() if new != part}
    return replaced(side, table) if table else side
