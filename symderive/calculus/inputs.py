"""The arrays that a formula reads, and loads from them that cannot leave their bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from sympy import Add, Basic, Expr

from symderive.calculus.graph import Array, Graph, Node
from symderive.core.arrays import Element, Reduction, parts
from symderive.core.scope import Scope


class IndexCheck(NamedTuple):
    """An index that depends on the data alone, to be checked once they are known."""

    position: Node
    length: Node
    element: Element


class Inputs:
    def __init__(self, graph: Graph, expr: Basic, scope: Scope, whole: Callable[[Expr], Node]):
        self.graph, self._whole = graph, whole
        self._declared = {each.name: each for each in scope}
        self._variables = set(scope.names)
        self._used_as_index = _names_used_as_indices(expr)
        self.arrays: dict[str, Array] = {}
        self.checks: dict[tuple[Node, Node], IndexCheck] = {}

    def array(self, name: str, rank: int = 0) -> Array:
        if name not in self.arrays:
            if declared := self._declared.get(name):
                shape = tuple(self._whole(axis.size) for axis in declared.axes)
            else:
                shape = tuple(self.graph.size(f"{name}_{at}") for at in range(rank))
            if name in self._variables:
                self.arrays[name] = Array(name, shape, "variable")
            else:
                kind = "int" if name in self._used_as_index else "real"
                self.arrays[name] = Array(name, shape, "data", kind)  # type: ignore[arg-type]
        return self.arrays[name]

    def load(self, element: Element, indices: Sequence[Node], mask: Node) -> Node:
        """An entry, read only where `mask` holds. It is NaN where a variable index is bad."""
        graph, array = self.graph, self.array(element.array.name, len(indices))
        safe, conditions = [], []
        for index, length in zip(indices, array.shape, strict=True):
            settled = index.op == "load" or index.op == "const"
            if index.op == "index" and index.attr.size is length:
                safe.append(index)
            elif index.kind == "int" and not index.varies and (settled or not mask.varies):
                index = index if settled else graph.select(mask, index, 0)
                self.checks.setdefault((index, length), IndexCheck(index, length, element))
                safe.append(index)
            else:
                conditions.append(within(graph.real(index), graph.real(length)))
                safe.append(graph.integer(graph.select(conditions[-1], graph.real(index), 0)))
        entry = graph.load(array, *safe)
        if not conditions:
            return entry
        inside = reduce(lambda a, b: graph.call("and", a, b), conditions)
        return graph.select(inside, graph.real(entry), graph.select(mask, math.nan, 1))


def within(position: Node, length: Node) -> Node:
    """Whether a real number is a position on an axis."""
    graph = position.graph
    in_range = graph.call("and", graph.le(0, position), graph.lt(position, length))
    return graph.call("and", in_range, graph.eq(graph.floor(position), position))


def _names_used_as_indices(expr: Basic) -> set[str]:
    names = set()
    stack: list[Basic] = []
    for part in parts(expr):
        if isinstance(part, Element):
            stack += part.indices
        elif isinstance(part, Reduction):
            terms = (term for end in (part.first, part.last) for term in Add.make_args(end))
            stack += [term for term in terms if term.is_Symbol]
    while stack:
        index = stack.pop()
        if index.is_Symbol or isinstance(index, Element):
            names.add(index.name if index.is_Symbol else index.array.name)
        elif index.is_Add or (index.is_Mul and index.as_coeff_Mul()[0].is_Integer):
            stack.extend(index.args)
    return names
