"""A kernel's own graph, in which every size is a number, and the arrays that it reads."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symderive.calculus.graph import Array, Axis, Graph, Node
from symderive.calculus.program import Block, Program
from symderive.calculus.rewriting import Rule, rewrite, substitute
from symderive.codegen.bound import Bound
from symderive.codegen.native.storage import Storage
from symderive.codegen.native.tasks import length


class Concrete:
    """What the methods of one kernel share. Hold `lock` while compiling."""

    def __init__(self, bound: Bound) -> None:
        self.graph, self.storage = Graph(), Storage(dict(bound.values))
        self.lock = threading.RLock()
        self.derived: set[Array] = set()
        self.results: dict[Any, Any] = {}
        self._bound = weakref.proxy(bound)
        self._arrays: dict[tuple[str, str, tuple[Node, ...]], Array] = {}

    def program(self, program: Program, expand: Rule) -> Program:
        """The same program in this graph, after a rule for the primitives."""

        def rule(old: Node, args: list[Node]) -> Node:
            node = self._node(old, args)
            return expand(node, list(node.args))

        places = [at for result in program.results for each in result.blocks for at in each.places]
        new = rewrite([*program.roots(), *places], rule)
        results = (
            replace(
                result,
                dimensions=tuple(map(self._each_array, result.dimensions)),
                blocks=tuple(
                    Block(new[value], tuple(map(new.__getitem__, at)))
                    for value, at in result.blocks
                ),
            )
            for result in program.results
        )
        variables, directions = map(self._each_array, (program.variables, program.directions))
        return Program(self.graph, variables, tuple(results), directions)

    def _size(self, size: Node) -> Node:
        return self.graph.const(max(0, self._bound.length(size)))

    def _each_array(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(map(self._array, arrays))

    def _array(self, array: Array) -> Array:
        shape = tuple(map(self._size, array.shape))
        return self._arrays.setdefault((array.name, array.role, shape), replace(array, shape=shape))

    def _axis(self, axis: Axis) -> Axis:
        return self.graph.axis(f"{axis.name}.{axis.number}", self._size(axis.size))

    def _node(self, node: Node, args: list[Node]) -> Node:
        attr = node.attr
        if node.op == "const":
            return self.graph.const(attr)
        if node.op == "size":
            return self._size(node)
        if node.op == "index":
            return self.graph.index(self._axis(attr))
        if node.op == "load":
            attr = self._array(attr)
        elif node.bound:
            attr = tuple(map(self._axis, attr)) if isinstance(attr, tuple) else self._axis(attr)
        return self.graph.make(node.op, args, attr)

    def array(self, values: np.ndarray) -> Array:
        """New data, derived from the old."""
        name = f"derived {len(self.derived)}"
        array = Array(name, tuple(map(self.graph.const, values.shape)))
        self.storage.values[name] = values
        self.derived.add(array)
        return array

    def evaluate(self, node: Node, axes: Sequence[Axis]) -> np.ndarray:
        """A node that depends on the bound data alone, along `axes`."""
        with np.errstate(all="ignore"):
            return self._bound.evaluate(node, tuple(axes))

    def pieces(self, node: Node, axes: Sequence[Axis], rows: int) -> Iterator[np.ndarray]:
        """The same, some `rows` of the first axis at a time."""
        graph, total = self.graph, length(axes[0])
        for start in range(0, total, rows):
            piece = graph.axis("piece", graph.const(min(rows, total - start)))
            moved = substitute(node, {axes[0]: graph.index(piece) + start})
            yield self.evaluate(moved, (piece, *axes[1:]))
