"""A loop whose lanes are consecutive rows: its width, its order, and its loads of data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from symderive.calculus.graph import Axis, Node, reachable
from symderive.codegen.native.assembly import INTEGER, POINTER, Function, Operand, Value
from symderive.codegen.native.jit import host
from symderive.codegen.native.memory import Buffer, Ramp, flat, plus
from symderive.codegen.native.operations import cost
from symderive.codegen.native.scope import kind_of
from symderive.codegen.native.storage import ByGroup, InOrder
from symderive.codegen.native.tasks import Task, length, source, strides

if TYPE_CHECKING:
    from symderive.codegen.native.scope import Scope

# A short body is one long chain of dependent steps. Several registers at once hide its latency.
_REGISTERS_FOR_COST = ((4, 400), (2, 900))
# Each may need a register's worth of the stack.
MOST_VECTOR_NODES = 10_000
# Data of more entries than this come from main memory, and are asked for this far ahead.
_STREAMED, _PREFETCH_AHEAD = 1 << 17, 1024


@dataclass(frozen=True)
class Plan:
    """`lanes` rows a step. Sorted `ByGroup`, they all have one value of the index `key`.

    The `moving` nodes are those that change from row to row.
    """

    axis: Axis
    lanes: int
    order: InOrder | ByGroup
    moving: Sequence[Node]
    key: Node | None = None

    @property
    def steps(self) -> int:
        return -(-(self.order.slots if self.key else length(self.axis)) // self.lanes)


def plan_rows(scope: Scope, axis: Axis, tasks: Sequence[Task]) -> Plan | None:
    """How to vectorise the loop, if it should be."""
    roots = [root for task in tasks for root in (task.value, task.place)]
    moving = reachable(roots, lambda node: axis in node.axes)
    if length(axis) < 2 or len(moving) > MOST_VECTOR_NODES:
        return None
    for key in _gather_indices(scope, axis, tasks, moving):
        if order := scope.frame.storage.by_group(key.attr.name):
            return Plan(axis, order.block, order, moving, key)
    rows, native = length(axis), host().lanes
    lanes, each = min(native, 1 << rows.bit_length() - 1), sum(map(cost, moving))
    for registers, limit in _REGISTERS_FOR_COST:
        if each <= limit and rows >= 4 * registers * native:
            lanes = max(lanes, registers * native)
    return Plan(axis, lanes, InOrder(rows, _REGISTERS_FOR_COST[0][0] * native), moving)


def _gather_indices(
    scope: Scope, axis: Axis, tasks: Sequence[Task], moving: Sequence[Node]
) -> list[Node]:
    """The index arrays to sort the rows by. None, if anything but data depends on the order."""
    row = tasks[0].value.graph.index(axis)
    readers = [node for node in moving if row in node.args]
    is_data = all(
        node.op == "load" and node.attr.role == "data" and node.args.count(row) == 1
        for node in readers
    )
    tabulated = any(scope.table(source(node)) for node in moving)
    if not is_data or tabulated or any(row in (task.place, task.value) for task in tasks):
        return []
    keys = [node for node in readers if node.kind == "int" and len(node.args) == 1]
    whole = [key for key in keys if key.attr.shape[0].attr == length(axis)]
    return sorted(whole, key=lambda key: key.attr.name)


def _address(array: np.ndarray, code: Function) -> Value:
    return code.value(array.ctypes.data, POINTER)


class Rows:
    """One step of a planned loop. Lanes outside `mask` repeat rows that other lanes count.

    The last step starts early enough to end on the last row, so no load leaves an array.
    """

    def __init__(self, plan: Plan, step: Value) -> None:
        self.plan, self.lanes, code = plan, plan.lanes, step.code
        self.position: Ramp | None = None
        self.mask: Value | None = None
        slot, order = step * plan.lanes, plan.order
        if isinstance(order, ByGroup):
            self._group = (_address(order.groups, code) + step).load(INTEGER)
            self.mask = code.ramp(self.lanes) < (_address(order.filled, code) + step).load(INTEGER)
        elif order.length % self.lanes:
            start = slot.at_most(order.length - self.lanes)
            self.position = Ramp(start, 1, self.lanes)
            self.mask = _lanes_from(slot - start, self.lanes)
            slot = (start < slot).where(order.slots - self.lanes, slot)
        else:
            self.position = Ramp(slot, 1, self.lanes)
        self._block, self._in_block = slot >> order.block.bit_length() - 1, slot & order.block - 1

    def load(self, node: Node, indices: Sequence[Operand], scope: Scope) -> Value | None:
        """A load of data along these rows, or None where it is best read as it lies."""
        if node is self.plan.key and scope.fixed[self.plan.axis].rows is self:
            return self._group
        shifts = {at: _shift(arg, self.plan.axis) for at, arg in enumerate(node.args)}
        along = [at for at, shift in shifts.items() if shift is not None]
        if len(along) != 1 or not (self.plan.key or isinstance(indices[along[0]], Ramp)):
            return None
        (dimension,), storage, code = along, scope.frame.storage, scope.code
        values, order = storage.plain(node.attr.name), self.plan.order
        if not self.plan.key and values.strides[dimension] == 8:
            if values.ndim == 1:
                return _read(values, indices[0], node, code)
            if length(self.plan.axis) < 8 * order.block:
                return None
        packed = storage.packed(node.attr.name, dimension, shifts[dimension] or 0, order)
        if packed is None:
            return None
        others = [index for at, index in enumerate(indices) if at != dimension]
        position = flat([self._block, *others, self._in_block], strides(packed.shape), code)
        return _read(packed, plus(position, Ramp(0, 1, self.lanes), code), node, code)


def _lanes_from(first: Value, lanes: int) -> Value:
    return first.code.ramp(lanes) >= first


def _shift(index: Node, axis: Axis) -> int | None:
    """The c of an index that is the position along `axis` plus a constant c."""
    shift = 0
    if index.op == "add" and index.args[0].op == "const":
        shift, index = index.args[0].attr, index.args[1]
    return shift if index.op == "index" and index.attr is axis and shift >= 0 else None


def _read(array: np.ndarray, position: Operand, node: Node, code: Function) -> Value:
    data = Buffer(_address(array, code), array.size, kind=kind_of(node))
    if array.size > _STREAMED and isinstance(position, Ramp):
        ahead = data.pointer + (position.first + max(_PREFETCH_AHEAD, math.prod(array.shape[1:])))
        for offset in range(0, position.lanes, 8):
            (ahead + offset).prefetch()
    return data.get(position)
