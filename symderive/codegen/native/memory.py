"""Where generated code keeps arrays, and how a vector of lanes reads and writes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symderive.codegen.native.assembly import REAL, Function, Operand, Value

_LINE_WORDS = 8
_STACK_WORDS, _STACK_WORDS_EACH = 4096, 512


class Ramp(NamedTuple):
    """The integers ``first + step * lane``, kept in this form so that a load can be contiguous."""

    first: Operand
    step: int
    lanes: int

    def value(self, code: Function) -> Value:
        return code.ramp(self.lanes) * self.step + self.first


def plus(a: Operand, b: Operand, code: Function) -> Operand:
    """The sum of two integers, each a number, a value or a ramp."""
    if isinstance(b, Ramp):
        a, b = b, a
    if not isinstance(a, Ramp):
        return a if isinstance(b, int) and b == 0 else a + b
    if isinstance(b, Ramp):
        return Ramp(a.first + b.first, a.step + b.step, a.lanes)
    return a.value(code) + b if is_varying(b) else a._replace(first=plus(a.first, b, code))


def times(a: Operand, factor: int) -> Operand:
    if factor == 1:
        return a
    return Ramp(a.first * factor, a.step * factor, a.lanes) if isinstance(a, Ramp) else a * factor


def flat(indices: Sequence[Operand], strides: Sequence[int], code: Function) -> Operand:
    position = 0
    for index, stride in zip(indices, strides, strict=True):
        position = plus(times(index, stride), position, code)
    return position


def is_varying(operand: Operand) -> bool:
    """Whether it may differ from lane to lane."""
    return getattr(operand, "lanes", 1) > 1


def as_value(operand: Operand, code: Function) -> Value:
    return operand.value(code) if isinstance(operand, Ramp) else code.value(operand)


def product_plus(factors: Sequence[Value], total: Value) -> Value:
    """One or two factors, added to a total."""
    if len(factors) == 1:
        return total + factors[0]
    return total.code.intrinsic("fmuladd", *factors, total)


def sum_of_lanes(vector: Value) -> Value:
    while vector.lanes > 1:
        low, high = vector.pieces(vector.lanes // 2)
        vector = low + high
    return vector


@dataclass(frozen=True, eq=False)
class Buffer:
    """`size` entries. An entry is one number that all lanes share, or one for each of `lanes`."""

    pointer: Value
    size: int
    lanes: int = 1
    kind: str = REAL

    def _addresses(self, index: Operand) -> Value:
        code = self.pointer.code
        if isinstance(index, int):
            return self.pointer + index * self.lanes
        index = as_value(index, code)
        if self.lanes == 1:
            return self.pointer + index
        offset = index * self.lanes
        return self.pointer + (offset + code.ramp(self.lanes) if index.lanes > 1 else offset)

    def _locate(self, index: Operand) -> tuple[Value, int]:
        """A pointer and how many numbers to take from it, or a pointer for each lane."""
        if self.lanes == 1 and isinstance(index, Ramp) and index.step == 1:
            return self.pointer + index.first, index.lanes
        return self._addresses(index), self.lanes

    def get(self, index: Operand) -> Value:
        address, lanes = self._locate(index)
        return address.load(self.kind, lanes)

    def set(self, index: Operand, value: Operand) -> None:
        address, lanes = self._locate(index)
        value = address.code.value(value).spread(max(lanes, address.lanes))
        if address.lanes == 1:
            address.store(value)
        else:
            address.code.module.outlined(_store_each, address, value)

    def add(self, index: Operand, factors: Sequence[Value], mask: Value | None = None) -> None:
        """Add a product, in the lanes where `mask` holds."""
        address, lanes = self._locate(index)
        code = address.code
        if mask is None and address.lanes == 1 and (lanes > 1 or not any(map(is_varying, factors))):
            return address.store(product_plus(factors, address.load(REAL, lanes)))
        value = factors[0] if len(factors) == 1 else factors[0] * factors[1]
        value = value if mask is None else mask.where(value, 0.0)
        if address.lanes > 1:
            return code.module.outlined(_add_each, address, value.spread(address.lanes))
        value = value if lanes > 1 else sum_of_lanes(value)
        return address.store(address.load(REAL, lanes) + value)

    def clear(self) -> None:
        if self.size == 1:
            return self.set(0, 0.0)
        code, size = self.pointer.code, 8 * self.size * self.lanes
        return code.external("llvm.memset.p0.i64", self.pointer, code.value(0, "i8"), size, False)


class Accumulator(Buffer):
    """Sums that keep one register of lanes apart until their loop ends."""

    def add(self, index: Operand, factors: Sequence[Value], mask: Value | None = None) -> None:
        total = self.get(index)
        operands = total.code.alike(*factors, lanes=mask.lanes if mask else 1)
        masks = mask.pieces(self.lanes) if mask else None
        for at, piece in enumerate(
            zip(*(each.pieces(self.lanes) for each in operands), strict=True)
        ):
            added = product_plus(piece, total)
            total = masks[at].where(added, total) if masks else added
        self.set(index, total)


def _store_each(addresses: Value, values: Value) -> None:
    for lane in range(addresses.lanes):
        addresses.lane(lane).store(values.lane(lane))


def _add_each(addresses: Value, values: Value) -> None:
    for lane in range(addresses.lanes):
        address = addresses.lane(lane)
        address.store(address.load() + values.lane(lane))


class Arena:
    """Hands out one function's scratch memory: the stack for a little, else its workspace."""

    def __init__(self, workspace: Value) -> None:
        self.code, self.words, self._on_stack = workspace.code, 0, 0
        self._start = ((workspace.to("i64") + 63) & -64).to("ptr")

    @property
    def workspace_words(self) -> int:
        """What the caller must supply, with room to reach a cache line."""
        return self.words + _LINE_WORDS if self.words else 0

    def take(self, words: int) -> Value:
        """On the stack, entries that only constants index are kept in registers."""
        words = whole_lines(words)
        if words <= _STACK_WORDS_EACH and self._on_stack + words <= _STACK_WORDS:
            self._on_stack += words
            return self.code.stack(f"[{words} x double]")
        return self.in_memory(words)

    def in_memory(self, words: int) -> Value:
        start, self.words = self.words, self.words + whole_lines(words)
        return self._start + start

    def buffer(self, size: int, lanes: int = 1) -> Buffer:
        if size == 1:
            return Buffer(self.code.stack(f"[{lanes} x double]"), size, lanes)
        return Buffer(self.take(size * lanes), size, lanes)


def whole_lines(words: int) -> int:
    return -(-words // _LINE_WORDS) * _LINE_WORDS
