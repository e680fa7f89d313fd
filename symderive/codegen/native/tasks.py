"""The units of a schedule, and what each must find ready before its loop starts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from symderive.calculus.graph import BINDERS, Axis, Graph, Node, in_order
from symderive.calculus.program import row_major
from symderive.codegen.native.operations import FUNCTIONS, cost

MATRIX_OPS = ("inverse", "logdet", "det")
# A table is worth its memory up to this many entries, or this many for each lane within a row.
_LARGEST_TABLE, _LARGEST_ROW_TABLE = 1 << 20, 1 << 10
# Past this, a register of partial sums for each entry would no longer stay in the cache.
LARGEST_ACCUMULATOR = 1 << 14


@dataclass(frozen=True, eq=False)
class Task:
    """``target[place] = value``, or ``+=`` if it `adds`, at every position along `axes`.

    The loop over the first axis is outermost. Positions along `owner` write to separate entries.
    """

    value: Node
    axes: tuple[Axis, ...]
    target: Any
    place: Node
    adds: bool
    owner: Axis | None = None


# A node that is kept in a table, and the axes that the table runs over.
Need = tuple[Node, tuple[Axis, ...]]


def length(axis: Axis) -> int:
    return axis.size.attr


def volume(axes: Iterable[Axis]) -> int:
    return math.prod(map(length, axes))


def longest_first(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Of equal axes the newest comes first, since that one runs along the rows of a Hessian."""
    return tuple(sorted(in_order(axes), key=length))[::-1]


def strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[at + 1 :]) for at in range(len(shape))]


def cell(graph: Graph, axes: Sequence[Axis]) -> Node:
    """The row-major position in a table along the axes."""
    indices = [graph.index(axis) for axis in axes]
    return row_major(indices, [axis.size for axis in axes]) if axes else graph.const(0)


def work(nodes: Sequence[Node]) -> int:
    """Roughly how many scalar instructions the nodes take."""
    matrices = {source(node) for node in nodes if node.op in MATRIX_OPS}
    inverting = sum(volume(node.axes) * length(node.bound[0]) ** 3 for node in matrices)
    return inverting + sum(
        cost(node) * volume(node.axes) if node.axes else cost(node) for node in nodes
    )


def source(node: Node) -> Node:
    """The node whose table this one is read from. A matrix's functions share one."""
    if node.op == "scatter":
        body, position, _, size = node.args
        return node.graph.make("scatter", (body, position, node.graph.const(0), size), node.attr)
    return node.graph.make("logdet", node.args[:1], node.attr) if node.op in MATRIX_OPS else node


def outer_arguments(node: Node) -> tuple[Node, ...]:
    """The arguments that are evaluated where the node is."""
    return node.args[node.enclosed :] if node.op in BINDERS else node.args


def operands(node: Node, op: str, opened: Callable[[Node], object]) -> list[Node]:
    """The factors of a product or the terms of a sum, splitting only nodes that pass `opened`."""
    found, stack = list[Node](), [node]
    while stack:
        node = stack.pop()
        if node.op == op and opened(node) and len(found) + len(stack) < 32:
            stack.extend(reversed(node.args))
        else:
            found.append(node)
    return found


class Survey:
    """Finds the tables to fill before a loop, so that nothing in it is computed again needlessly.

    A state is a node, those of its axes that are already fixed, and the loop's axis if the node
    moves with it. An axis that an inner sum binds again is neither.
    """

    def __init__(
        self, fixed: frozenset[Axis], in_lanes: bool, known: Callable[..., object]
    ) -> None:
        self._fixed, self._in_lanes, self._known = fixed, in_lanes, known
        self._found: dict[Any, frozenset[Need]] = {}

    def needs(self, task: Task) -> frozenset[Need]:
        fixed, axis = self._fixed.difference(task.axes), task.axes[0] if task.axes else None
        own = not task.adds and bool(task.axes)
        roots = [_state(task.value, fixed, axis, own), _state(task.place, fixed, axis)]
        stack: list[tuple[Any, Any]] = [(root, None) for root in roots]
        while stack:
            state, step = stack.pop()
            if step:
                needs, below = step
                self._found[state] = needs.union(*map(self._found.__getitem__, below))
            elif state not in self._found:
                step = self._step(*state)
                stack.append((state, step))
                stack.extend((each, None) for each in step[1])
        return self._found[roots[0]] | self._found[roots[1]]

    def _step(
        self, node: Node, fixed: frozenset[Axis], axis: Axis | None, own: bool
    ) -> tuple[frozenset[Need], list[Any]]:
        """What the node itself needs, and the states to look at next."""
        if node.bound or node.axes != fixed:
            kept = source(node)
            outer = [_state(arg, fixed, axis) for arg in outer_arguments(node) if node.bound]
            if self._known(kept, fixed):
                return frozenset(), outer
            free = longest_first(kept.axes - fixed)[::-1]
            if self._worth_a_table(kept, free, axis, own):
                return frozenset([(kept, free)]), outer
            if node.bound:
                inside = fixed.difference(node.bound), None if axis in node.bound else axis
                inner = [_state(arg, *inside) for arg in node.args[: node.enclosed]]
                return frozenset(), outer + inner
        return frozenset(), [_state(arg, fixed, axis) for arg in node.args]

    def _worth_a_table(
        self, node: Node, free: Sequence[Axis], axis: Axis | None, own: bool
    ) -> bool:
        size = volume(free)
        if axis is None or axis not in node.axes:
            computed = node.kind == "real" and node.op not in ("load", "real", "neg")
            return bool(node.bound) or (computed and size <= _LARGEST_TABLE)
        if own:
            return False
        if self._in_lanes and (node.op == "sum" or node.op in FUNCTIONS):
            return size <= _LARGEST_ROW_TABLE
        # The longer axis belongs outside, where its loop is shared with other sums.
        longer = node.op in ("sum", "scatter") and volume(node.bound) > length(axis) - (
            len(free) > 1
        )
        return longer and size <= _LARGEST_TABLE


def _state(node: Node, fixed: frozenset[Axis], axis: Axis | None, own: bool = False) -> Any:
    return node, fixed & node.axes, axis if axis in node.axes else None, own
