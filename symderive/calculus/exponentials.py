"""Sums of exponentials on the graph, measured from the largest term so that none overflows.

The largest exponent is differentiated like any other, and its own term is exactly 1. A softmax
weight near 1 then never meets its own square, and the Hessian keeps its small entries.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from symderive.calculus.graph import Axis, Node
from symderive.core.recipes import gap

# A term of weight 0 may lie far above the pivot, and must stay finite.
_LARGEST_EXCESS = 300.0


def of_exponentials(kind: str, terms: Sequence[Sequence[Node]], axis: Axis | None) -> Node:
    """An `Exponentials` node of some (weight, exponent) terms, or of one along an axis."""
    weights, exponents = zip(*terms, strict=True)
    graph = weights[0].graph
    if kind == "log" and len(terms) == 2:
        a, b = sorted(exponents, key=lambda node: node.op != "const")
        return graph.softplus(b) if a.equals(0) else graph.logaddexp(a, b)
    if kind == "log" and axis is None:
        return graph.logsumexp(*exponents)

    heights = [graph.select(graph.eq(weight, 0), -math.inf, exponent) for weight, exponent in terms]
    if axis is None:
        chosen, total = _largest(heights), graph.total
    else:
        chosen = [graph.eq(graph.index(axis), graph.make("argmax", heights, axis))]
        total = partial(_along, axis)
    pivot = total([graph.select(*pair, 0) for pair in zip(chosen, exponents, strict=True)])
    if kind == "pivot":
        return pivot

    excesses = [
        graph.select(is_pivot, 0, gap(graph, exponent, pivot))
        for is_pivot, exponent in zip(chosen, exponents, strict=True)
    ]
    if kind == "log":
        others = zip(chosen, map(graph.exp, excesses), strict=True)
        return pivot + graph.log1p(total([graph.select(at, 0, term) for at, term in others]))
    capped = list(map(_capped, weights, excesses))
    balanced = all(w.op == "const" for w in weights) and not sum(w.attr for w in weights)
    grow = graph.expm1 if balanced else graph.exp
    scaled = total([w * grow(excess) for w, excess in zip(weights, capped, strict=True)])
    if kind == "scaled":
        return scaled
    if not any(weight.equals(1) and exponent.equals(0) for weight, exponent in terms):
        return graph.log(scaled)
    shares = zip(chosen, weights, map(graph.exp, capped), strict=True)
    beyond_one = total([graph.select(at, w - 1, w * share) for at, w, share in shares])
    near_one = graph.lt(graph.abs(beyond_one), 0.5)
    return graph.branch(near_one, graph.log1p(beyond_one), graph.log(scaled))


def _along(axis: Axis, terms: Sequence[Node]) -> Node:
    return terms[0].graph.sum(terms[0], axis)


def _capped(weight: Node, excess: Node) -> Node:
    if weight.op == "const":
        return excess
    return excess.graph.select(excess.graph.lt(_LARGEST_EXCESS, excess), _LARGEST_EXCESS, excess)


def _largest(heights: Sequence[Node]) -> list[Node]:
    """For each height, whether it is the first of the largest."""
    graph = heights[0].graph
    best, where = heights[0], graph.zero
    for at, height in enumerate(heights[1:], 1):
        higher = graph.lt(best, height)
        best, where = graph.select(higher, height, best), graph.select(higher, at, where)
    return [graph.eq(where, at) for at in range(len(heights))]
