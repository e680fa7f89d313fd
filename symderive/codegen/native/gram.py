"""Sums over rows of A[i,k] B[i,l], such as X'WX, in tiles that stay in registers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from symderive.calculus.graph import Axis, Node
from symderive.calculus.rewriting import substitute
from symderive.codegen.native.assembly import REAL, Operand, Value, Variable
from symderive.codegen.native.jit import host
from symderive.codegen.native.memory import Buffer, product_plus, sum_of_lanes
from symderive.codegen.native.scope import Scope
from symderive.codegen.native.tasks import Task, factors, length

# The factors of a strip of rows are written out, and multiplied while they are in the cache.
_CACHED_ENTRIES, _SHORTEST_STRIP, _LONGEST_STRIP = 1 << 16, 256, 512


def is_product(task: Task) -> bool:
    """Whether it sums over its first axis a product that separates along its other two."""
    if len(task.axes) != 3 or not task.adds or task.place.axes != frozenset(task.axes[1:]):
        return False
    (_, first, second), (left, right) = task.axes, _sides(task)
    separates = bool(left and right) and not any(first in each.axes for each in right)
    return separates and length(second) >= 4


def _sides(task: Task) -> tuple[list[Node], list[Node]]:
    """The factors without the last axis, and those with it."""
    found = factors(task.value, lambda node: node.axes.issuperset(task.axes))
    right = [each for each in found if task.axes[2] in each.axes]
    return [each for each in found if each not in right], right


def strip_rows(tasks: Sequence[Task]) -> int:
    """The rows in a strip, for these products together."""
    columns = sum(length(axis) for task in tasks for axis in task.axes[1:])
    fitting = _CACHED_ENTRIES // columns // _SHORTEST_STRIP * _SHORTEST_STRIP
    return min(_LONGEST_STRIP, max(_SHORTEST_STRIP, fitting))


class Strip:
    """One factor over a strip of rows. A task sets its columns as it would a buffer's entries.

    It is laid out as [tile of columns, register of rows, column in tile, lane], the order in which
    it is read.
    """

    def __init__(self, columns: int, rows: int, tile: int, lanes: int, scope: Scope) -> None:
        self.columns, self._tile, self._lanes = -(-columns // tile) * tile, tile, lanes
        # The extra cache line keeps tiles from competing for one set of the cache.
        self._pitch = rows * tile + 8
        self._pointer = scope.arena.take(self.columns // tile * self._pitch)
        if columns % tile:
            Buffer(self._pointer + columns // tile * self._pitch, self._pitch).clear()
        self.row: Operand = 0
        self.mask: Value | None = None

    def _start(self, column: Value, row: Operand) -> Value:
        return self._pointer + (column // self._tile * self._pitch + row * self._tile)

    def set(self, column: Value, value: Value) -> None:
        value = value if self.mask is None else self.mask.where(value, 0.0)
        start = self._start(column, self.row) + column % self._tile * self._lanes
        for at, piece in enumerate(value.pieces(self._lanes)):
            (start + at * self._tile * self._lanes).store(piece)

    def tile(self, column: Value, row: Value) -> list[Value]:
        start = self._start(column, row)
        return [(start + at * self._lanes).load(REAL, self._lanes) for at in range(self._tile)]


class Gram:
    """Stands in for one task: `tasks` fill two strips, `multiply` empties them, `finish` adds."""

    def __init__(self, task: Task, rows: int, lanes: int, scope: Scope) -> None:
        self._task, self._scope, graph = task, scope, task.value.graph
        (_, first, second), (left, right) = task.axes, _sides(task)
        self._tile, self._lanes = 5 if host().registers >= 32 else 3, lanes
        self.strips = [
            Strip(length(axis), rows, self._tile, lanes, scope) for axis in (first, second)
        ]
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

    def multiply(self, rows: Value) -> None:
        code, tile, (left, right) = self._scope.code, self._tile, self.strips
        lanes = self._lanes
        with (
            code.loop(0, left.columns, tile) as top,
            code.loop(top if self._symmetric else 0, right.columns, tile) as side,
        ):
            cells = list(product(range(tile), repeat=2))
            sums = {cell: Variable(code.value(0.0).spread(lanes)) for cell in cells}
            with code.loop(0, rows, lanes) as row:
                a, b = left.tile(top, row), right.tile(side, row)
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


def _numbers(side: list[Node], axis: Axis) -> list[int]:
    """What identifies the factors that vary along an axis, in any order and grouping."""
    found = (each for node in side for each in factors(node, lambda part: axis in part.axes))
    return sorted(each.number for each in found if axis in each.axes)
