"""Sums over rows of A[i,k] B[i,l], such as X'WX, in tiles that stay in registers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

from symderive.calculus.graph import Axis, Node
from symderive.calculus.program import Program
from symderive.calculus.rewriting import rebuilt, substitute
from symderive.codegen.native.assembly import REAL, Operand, Value, Variable
from symderive.codegen.native.jit import host
from symderive.codegen.native.memory import Buffer, product_plus, sum_of_lanes
from symderive.codegen.native.scope import Scope
from symderive.codegen.native.tasks import Task, cell, length, longest_first, operands, volume

# The factors of a strip of rows are written out, and multiplied while they are in the cache.
_CACHED_ENTRIES, _SHORTEST_STRIP, _LONGEST_STRIP = 1 << 16, 256, 512


class Side(NamedTuple):
    """One factor of a product. Its columns are the cells along `axes`."""

    node: Node
    axes: tuple[Axis, ...]


def sides(task: Task) -> tuple[Side, Side] | None:
    """The two factors, if the task sums over its first axis a product that separates in two."""
    rows, *others = task.axes
    if len(others) < 2 or not task.adds or task.place.axes != frozenset(others):
        return None
    found = operands(task.value, "mul", lambda node: node.axes.issuperset(task.axes))
    one, linked = task.value.graph.one, {others[-1]}
    for _ in others:
        linked.update(*(each.axes - {rows} for each in found if each.axes & linked))
    left, right = (
        Side(
            math.prod((each for each in found if bool(each.axes & linked) == is_right), start=one),
            longest_first(axis for axis in others if (axis in linked) == is_right),
        )
        for is_right in (False, True)
    )
    return (left, right) if min(volume(left.axes), volume(right.axes)) >= 4 else None


def strip_rows(products: Iterable[Sequence[Side]]) -> int:
    """The rows in a strip, for these products together."""
    columns = sum(volume(side.axes) for pair in products for side in pair)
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

    def start(self, column: Value, row: Operand) -> Value:
        return self._pointer + (column // self._tile * self._pitch + row * self._tile)

    def set(self, column: Value, value: Value) -> None:
        value = value if self.mask is None else self.mask.where(value, 0.0)
        start = self.start(column, self.row) + column % self._tile * self._lanes
        for at, piece in enumerate(value.pieces(self._lanes)):
            (start + at * self._tile * self._lanes).store(piece)


class Gram:
    """Stands in for one task: `tasks` fill two strips, `multiply` empties them, `finish` adds."""

    def __init__(
        self, task: Task, pair: Sequence[Side], rows: int, lanes: int, scope: Scope
    ) -> None:
        self._task, self._pair, self._scope, graph = task, pair, scope, task.value.graph
        self._tile, self._lanes = 5 if host().registers >= 32 else 3, lanes
        self.strips = [Strip(volume(side.axes), rows, self._tile, lanes, scope) for side in pair]
        self.tasks = [
            Task(node, axes, strip, cell(graph, axes), adds=False)
            for (node, axes), strip in zip(pair, self.strips, strict=True)
        ]
        self._symmetric = _are_alike(*pair)
        self._totals = scope.arena.buffer(self.strips[0].columns * self.strips[1].columns)
        self._totals.clear()

    def multiply(self, rows: Value) -> None:
        code, tile, (left, right) = self._scope.code, self._tile, self.strips
        with (
            code.loop(0, left.columns, tile) as top,
            code.loop(top if self._symmetric else 0, right.columns, tile) as side,
        ):
            corner, pitch = self._totals.pointer + (top * right.columns + side), right.columns
            starts = left.start(top, 0), right.start(side, 0)
            code.module.outlined(
                _tile_product(tile, self._lanes), *starts, rows, corner, code.value(pitch)
            )

    def finish(self) -> None:
        scope, code, graph = self._scope, self._scope.code, self._task.value.graph
        with ExitStack() as loops:
            for axis in self._task.axes[1:]:
                loops.enter_context(code.aside())
                scope = scope.inside(axis, loops.enter_context(code.loop(0, length(axis))))
            down, across = (scope.value(cell(graph, side.axes)) for side in self._pair)
            if self._symmetric:
                down, across = down.at_most(across), down.at_least(across)
            total = self._totals.get(down * self.strips[1].columns + across)
            scope.local(self._task.target).add(scope.value(self._task.place), [total])


@cache
def _tile_product(tile: int, lanes: int) -> Callable[..., None]:
    def add_products(left: Value, right: Value, rows: Value, totals: Value, pitch: Value) -> None:
        code, cells = rows.code, product(range(tile), repeat=2)
        sums = {each: Variable(code.value(0.0).spread(lanes)) for each in cells}
        with code.loop(0, rows * tile, lanes * tile) as step:
            a, b = (
                [(start + step + at * lanes).load(REAL, lanes) for at in range(tile)]
                for start in (left, right)
            )
            for (down, across), total in sums.items():
                total.set(product_plus((a[down], b[across]), total.get()))
        for (down, across), total in sums.items():
            address = totals + (pitch * down + across)
            address.store(address.load() + sum_of_lanes(total.get()))

    return add_products


def _are_alike(left: Side, right: Side) -> bool:
    """Whether the sides differ only in factors that are the same for every column."""
    if [*map(length, left.axes)] != [*map(length, right.axes)]:
        return False
    names = dict(zip(right.axes, map(left.node.graph.index, left.axes), strict=True))

    def varying(node: Node) -> list[int]:
        found = operands(node, "mul", lambda part: part.axes.intersection(left.axes))
        return sorted(each.number for each in found if each.axes.intersection(left.axes))

    return varying(left.node) == varying(substitute(right.node, names))


def with_merged_products(program: Program) -> Program:
    """Sums of products that are added and share a factor become one: A'C + B'C is (A + B)'C."""

    def rule(old: Node, args: list[Node]) -> Node:
        node = rebuilt(old, args)
        if node.op != "add" or len(node.axes) < 2 or node.kind != "real":
            return node
        terms, kept = operands(node, "add", lambda each: each.axes == node.axes), list[Node]()
        for term in terms:
            for at, other in enumerate(kept):
                if merged := _merged(term, other):
                    kept[at] = merged
                    break
            else:
                kept.append(term)
        return node if len(kept) == len(terms) else node.graph.total(kept)

    return program.rewritten(rule)


def _merged(a: Node, b: Node) -> Node | None:
    if not (a.op == b.op == "sum" and a.attr is b.attr and a.args[0].op == b.args[0].op == "mul"):
        return None
    for (shared, first), (same, second) in product(
        *(permutations(each.args[0].args) for each in (a, b))
    ):
        if shared is same and first.axes == second.axes:
            return a.graph.sum(shared * (first + second), a.attr)
    return None
