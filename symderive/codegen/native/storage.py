"""A kernel's data, and the one repacked copy that its methods share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symderive.codegen.native.jit import host

_LINE = 64
# Work on data goes piece by piece, so that no temporary is as large as the data.
PIECE = 1 << 18
# Arrays of up to this many entries are not worth economising on.
SMALL = 1 << 22


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """An array of 8-byte entries that starts on a cache line."""
    size = math.prod(shape)
    memory = np.empty(size + _LINE // 8, dtype)
    start = -memory.ctypes.data % _LINE // 8
    return memory[start : start + size].reshape(shape)


@dataclass(frozen=True)
class InOrder:
    """Rows in their own order, in blocks. One more block holds the last rows again."""

    length: int
    block: int

    @property
    def slots(self) -> int:
        return (-(-self.length // self.block) + 1) * self.block

    def rows(self, start: int, stop: int) -> np.ndarray:
        slots = np.arange(start, stop)
        last = slots >= self.slots - self.block
        return np.where(last, slots - self.slots + self.length, slots).clip(0, self.length - 1)


@dataclass(frozen=True, eq=False)
class ByGroup:
    """Rows sorted into blocks that each hold one group: `filled` rows of it, and then repeats."""

    block: int
    order: np.ndarray
    groups: np.ndarray
    filled: np.ndarray

    @property
    def slots(self) -> int:
        return len(self.order)

    def rows(self, start: int, stop: int) -> np.ndarray:
        return self.order[start:stop]


class Storage:
    """Arrays by name, with what is derived from them once."""

    def __init__(self, values: dict[str, np.ndarray]) -> None:
        self.values = values
        self._packed: dict[str, dict[Any, np.ndarray]] = {}
        self._grouped: dict[str, ByGroup | None] = {}

    def plain(self, name: str) -> np.ndarray:
        """The array, with strides in whole entries."""
        self.values[name] = np.require(self.values[name], requirements="A")
        return self.values[name]

    def packed(
        self, name: str, dimension: int, shift: int, order: InOrder | ByGroup
    ) -> np.ndarray | None:
        """The array as [block, other dimensions..., row in block], so one pass reads it in order.

        None if that would be a second copy of a large array.
        """
        copies, key = self._packed.setdefault(name, {}), (dimension, shift, order)
        if key not in copies:
            if copies and self.values[name].size > SMALL and isinstance(order, InOrder):
                return None
            copies[key] = _pack(np.moveaxis(self.values[name], dimension, 0)[shift:], order)
        return copies[key]

    def by_group(self, name: str) -> ByGroup | None:
        """The rows sorted by an index array, unless its groups are too small to fill vectors."""
        if name not in self._grouped:
            self._grouped[name] = _sort_by_group(self.values[name])
        return self._grouped[name]


def _pack(source: np.ndarray, order: InOrder | ByGroup) -> np.ndarray:
    rest, block = source.shape[1:], order.block
    packed = aligned_empty((order.slots // block, *rest, block), source.dtype)
    step = max(1, PIECE // (block * math.prod(rest)))
    for first in range(0, len(packed), step):
        rows = order.rows(first * block, min(first + step, len(packed)) * block)
        packed[first : first + step] = np.moveaxis(source[rows].reshape(-1, block, *rest), 1, -1)
    return packed


def _sort_by_group(groups: np.ndarray) -> ByGroup | None:
    if groups.min() < 0 or groups.max() > len(groups):
        return None
    counts = np.bincount(groups)
    for block, allowed_padding in ((2 * host().lanes, 1.15), (host().lanes, 1.6)):
        blocks = -(-counts // block)
        if blocks.sum() * block <= allowed_padding * len(groups):
            break
    else:
        return None
    owners = np.repeat(np.arange(len(counts)), blocks)
    done = (np.arange(len(owners)) - (blocks.cumsum() - blocks)[owners]) * block
    first, filled = (
        (counts.cumsum() - counts)[owners] + done,
        (counts[owners] - done).clip(0, block),
    )
    rows = np.argsort(groups.astype(np.min_scalar_type(len(counts))), kind="stable")
    rows = rows.astype(np.min_scalar_type(len(rows)))
    order = np.stack([rows[first + np.minimum(lane, filled - 1)] for lane in range(block)], axis=1)
    return ByGroup(block, order.ravel(), owners, filled)
