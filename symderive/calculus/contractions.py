"""Sums of products, arranged as products of two arrays so that a matrix multiply can do them."""

from __future__ import annotations

from functools import reduce
from operator import mul

from symderive.calculus.arithmetic import terms_of
from symderive.calculus.graph import Axis, Node, axes_of
from symderive.calculus.rewriting import rebuilt

_MOST_FACTORS = 12


def pairwise(old: Node, args: list[Node]) -> Node:
    """The rule that spares a sum from building its whole body, where the body has several axes."""
    if old.op == "sum" and len(args[0].axes) > 1:
        return _contracted(args[0], old.attr)
    return rebuilt(old, args)


def _contracted(body: Node, axis: Axis) -> Node:
    graph, rank = body.graph, len(body.axes)
    if axis not in body.axes or rank < 2:
        return graph.sum(body, axis)
    if body.op in ("add", "sub", "neg") and rank > 2:
        terms = list(terms_of(body))
        if len(terms) > 1:
            return graph.total([_contracted(term, axis) for term in terms])
    if body.op == "neg":
        return -_contracted(body.args[0], axis)
    factors = _factors(body)
    outside = reduce(mul, (each for each in factors if axis not in each.axes), graph.one)
    inside = [each for each in factors if axis in each.axes]
    wide = [each for each in inside if each.axes == body.axes and each.op in ("add", "sub")]
    if len(wide) == 1 and rank > 2:
        others = reduce(mul, (each for each in inside if each is not wide[0]), graph.one)
        return outside * graph.total([_contracted(others * t, axis) for t in terms_of(wide[0])])

    def rest(at: int) -> list[Node]:
        return sorted(inside[:at] + inside[at + 1 :], key=lambda factor: len(factor.axes))

    apart = min(range(len(inside)), key=lambda at: len(axes_of(rest(at))))
    return outside * graph.sum(reduce(mul, rest(apart), graph.one) * inside[apart], axis)


def _factors(body: Node) -> list[Node]:
    """A product's factors, opening only those that are as wide as the whole."""
    found: list[Node] = []
    stack = [body]
    while stack:
        node = stack.pop()
        opened = node.axes == body.axes and len(found) + len(stack) < _MOST_FACTORS
        if opened and node.op == "mul":
            stack += node.args
        elif opened and node.op == "div" and node.args[1].axes != body.axes:
            stack += [node.args[0], 1 / node.args[1]]
        else:
            found.append(node)
    return found
