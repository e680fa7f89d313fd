"""Slice sampling along each whitened coordinate, by stepping out and shrinking (Neal, 2003)."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import Block, compiled, copy, log_density, stretch
from symderive.inference.sampling.loops.hamiltonian import LEAPS

_WIDTH, _STEPS_OUT, _SHRINKS = 3.0, 40, 200
_ORIGIN, _DIRECTION, _OUT = range(3)


@compiled
def _height(block: Block, state: np.ndarray, distance: float) -> float:
    for i in range(len(block.scale)):
        state[block.first + i] = block.work[_ORIGIN, i] + distance * block.work[_DIRECTION, i]
    block.tuning[LEAPS] += 1
    return log_density(block, state, block.work[_OUT])


@compiled
def _along_line(rng: Generator, block: Block, state: np.ndarray, height: float) -> float:
    level = height - rng.standard_exponential()
    # An occasional far wider bracket crosses gaps and long tails, for a few more shrinks.
    width = _WIDTH * (30.0 if rng.random() < 0.1 else 1.0)
    left = -width * rng.random()
    right, leftward = left + width, int(_STEPS_OUT * rng.random())
    for _ in range(leftward):
        if _height(block, state, left) <= level:
            break
        left -= width
    for _ in range(_STEPS_OUT - 1 - leftward):
        if _height(block, state, right) <= level:
            break
        right += width
    for _ in range(_SHRINKS):
        distance = left + (right - left) * rng.random()
        found = _height(block, state, distance)
        if found > level:
            return found
        left, right = (distance, right) if distance < 0 else (left, distance)
    return _height(block, state, 0.0)


@compiled
def scan(rng: Generator, block: Block, state: np.ndarray) -> None:
    size, direction = len(block.scale), block.work[_DIRECTION]
    height = log_density(block, state, block.work[_OUT])
    for axis in range(size):
        copy(state[block.first :], block.work[_ORIGIN], size)
        for i in range(size):
            direction[i] = i == axis
        stretch(block, direction)
        for i in range(size):
            direction[i] *= block.scale[i]
        height = _along_line(rng, block, state, height)
