"""Sums over rows of A[i,k] B[i,l], such as X'WX, in tiles that stay in registers."""

from __future__ import annotations

import math
from itertools import product

from symderive.calculus.graph import Node
from symderive.calculus.rewriting import substitute
from symderive.codegen.native.assembly import REAL, Operand, Value, Variable
from symderive.codegen.native.jit import host
from symderive.codegen.native.memory import Buffer, product_plus, sum_of_lanes
from symderive.codegen.native.scope import Scope
from symderive.codegen.native.tasks import Task, factors, length

# The factors of this many rows are written out, and then multiplied while they are in the cache.
STRIP = 512
# An odd number of cache lines, so that columns do not compete for one set of the cache.
_PITCH = STRIP + 8


def split_product(task: Task) -> tuple[list[Node], list[Node]] | None:
    """The factors without the last axis and those with it, if the task is such a sum."""
    if len(task.axes) != 3 or not task.adds or task.place.axes != frozenset(task.axes[1:]):
        return None
    rows, first, second = task.axes
    found = factors(task.value, lambda node: node.axes >= {rows, first, second})
    left = [each for each in found if second not in each.axes]
    right = [each for each in found if second in each.axes]
    separate = left and right and not any(first in each.axes for each in right)
    return (left, right) if separate and length(second) >= 4 else None


class Strip:
    """One factor's columns over a strip of rows. A task sets it as it would a buffer."""

    def __init__(self, columns: int, tile: int, scope: Scope) -> None:
        self.columns = -(-columns // tile) * tile
        self.pointer = scope.arena.take(self.columns * _PITCH)
        Buffer(self.pointer + columns * _PITCH, (self.columns - columns) * _PITCH).clear()
        self.row: Operand = 0
        self.mask: Value | None = None

    def set(self, column: Value, value: Value) -> None:
        value = value if self.mask is None else self.mask.where(value, 0.0)
        (self.pointer + (column * _PITCH + self.row)).store(value)


class Gram:
    """Stands in for one task: `tasks` fill two strips, `multiply` empties them, `finish` adds."""

    def __init__(self, task: Task, left: list[Node], right: list[Node], scope: Scope) -> None:
        self._task, self._scope, graph = task, scope, task.value.graph
        _, first, second = task.axes
        self._tile = 5 if host().registers >= 32 else 3
        self.strips = [Strip(length(axis), self._tile, scope) for axis in (first, second)]
        self.tasks = [
            Task(math.prod(side, start=graph.one), (axis,), strip, graph.index(axis), adds=False)
            for side, axis, strip in zip((left, right), (first, second), self.strips, strict=True)
        ]
        renamed = [substitute(each, {second: graph.index(first)}) for each in right]
        self._symmetric = length(first) == length(second) and (
            _numbers(renamed, first) == _numbers(left, first)
        )
        self._totals = scope.arena.buffer(self.strips[0].columns * self.strips[1].columns)
        self._totals.clear()

    def multiply(self, rows: Value, lanes: int) -> None:
        code, tile, (left, right) = self._scope.code, self._tile, self.strips
        lanes = min(lanes, host().lanes)
        with (
            code.loop(0, left.columns, tile) as top,
            code.loop(top if self._symmetric else 0, right.columns, tile) as side,
        ):
            cells = list(product(range(tile), repeat=2))
            sums = {cell: Variable(code.value(0.0).spread(lanes)) for cell in cells}
            starts = left.pointer + top * _PITCH, right.pointer + side * _PITCH
            with code.loop(0, rows, lanes) as row:
                a, b = (
                    [(start + row + at * _PITCH).load(REAL, lanes) for at in range(tile)]
                    for start in starts
                )
                for (down, across), total in sums.items():
                    total.set(product_plus((a[down], b[across]), total.get()))
            corner = top * right.columns + side
            for (down, across), total in sums.items():
                position = corner + (down * right.columns + across)
                self._totals.add(position, [sum_of_lanes(total.get())])

    def finish(self) -> None:
        scope, code, (_, first, second) = self._scope, self._scope.code, self._task.axes
        with code.aside(), code.loop(0, length(first)) as down:
            outer = scope.inside(first, down)
            with code.aside(), code.loop(0, length(second)) as across:
                place = outer.inside(second, across).value(self._task.place)
                if self._symmetric:
                    down, across = down.at_most(across), down.at_least(across)
                total = self._totals.get(down * self.strips[1].columns + across)
                scope.local(self._task.target).add(place, [total])


def _numbers(side: list[Node], axis: object) -> list[int]:
    """What identifies the factors that vary along an axis, in any order and grouping."""
    found = (each for node in side for each in factors(node, lambda part: axis in part.axes))
    return sorted(each.number for each in found if axis in each.axes)
