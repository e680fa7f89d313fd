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
    """Rows in their own order, in blocks. A last block holds the last rows again."""

    length: int
    block: int

    @property
    def slots(self) -> int:
        return (self.length // self.block + 2) * self.block

    def fill(self, blocks: np.ndarray, source: np.ndarray) -> None:
        whole = self.length // self.block
        blocks[:whole] = source[: whole * self.block].reshape(blocks[:whole].shape)
        lanes = np.arange(self.block)
        for at, first in ((whole, whole * self.block), (whole + 1, self.length - self.block)):
            blocks[at] = source[(first + lanes).clip(0, self.length - 1)]


@dataclass(frozen=True, eq=False)
class ByGroup:
    """Rows sorted by `keys` into blocks of one group each: `filled` rows, and then repeats."""

    block: int
    keys: np.ndarray
    first_slots: np.ndarray
    groups: np.ndarray
    filled: np.ndarray

    @property
    def slots(self) -> int:
        return len(self.groups) * self.block

    def fill(self, blocks: np.ndarray, source: np.ndarray) -> None:
        free = self.first_slots.copy()
        for start in range(0, len(self.keys), PIECE):
            keys = self.keys[start : start + PIECE]
            # Small integers sort in linear time.
            ranked = np.argsort(keys.astype(np.min_scalar_type(len(free))), kind="stable")
            counts, slots = np.bincount(keys, minlength=len(free)), np.empty_like(ranked)
            slots[ranked] = (free - counts.cumsum() + counts)[keys[ranked]] + np.arange(len(keys))
            blocks[slots // self.block, slots % self.block] = source[start : start + len(keys)]
            free += counts
        for lane in range(1, self.block):
            unfilled = np.flatnonzero(self.filled <= lane)
            blocks[unfilled, lane] = blocks[unfilled, 0]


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
    shape = (order.slots // order.block, *source.shape[1:], order.block)
    packed = aligned_empty(shape, source.dtype)
    order.fill(np.moveaxis(packed, -1, 1), source)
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
    owners, first_slots = (
        np.repeat(np.arange(len(counts)), blocks),
        (blocks.cumsum() - blocks) * block,
    )
    filled = (first_slots + counts)[owners] - np.arange(len(owners)) * block
    return ByGroup(block, groups, first_slots, owners, filled)
