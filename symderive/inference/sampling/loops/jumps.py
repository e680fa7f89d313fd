"""A Metropolis move between modes, which keeps the point's place relative to each mode's fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import Block, compiled, copy, dot, log_density


class Modes(NamedTuple):
    """For each mode its centre, a root of its covariance, the root's inverse and log volume."""

    centres: np.ndarray
    roots: np.ndarray
    inverse_roots: np.ndarray
    log_volumes: np.ndarray


NO_MODES = Modes(np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0)), np.empty(0))
_BEFORE, _OFFSET, _WHITE, _OUT = range(4)


@compiled
def _distance(modes: Modes, mode: int, position: np.ndarray, work: np.ndarray) -> float:
    """Minus the log of a fit's density. Leaves the whitened point in `work`."""
    size = modes.centres.shape[1]
    for i in range(size):
        work[_OFFSET, i] = position[i] - modes.centres[mode, i]
    for i in range(size):
        work[_WHITE, i] = dot(modes.inverse_roots[mode, i], work[_OFFSET], size)
    return dot(work[_WHITE], work[_WHITE], size) / 2 + modes.log_volumes[mode]


@compiled
def _nearest(modes: Modes, position: np.ndarray, work: np.ndarray) -> int:
    best, least = 0, np.inf
    for mode in range(len(modes.centres)):
        distance = _distance(modes, mode, position, work)
        if distance < least:
            best, least = mode, distance
    return best


@compiled
def jump(rng: Generator, block: Block, modes: Modes, state: np.ndarray) -> None:
    size, work, position = len(block.scale), block.work, state[block.first :]
    here, there = _nearest(modes, position, work), int(rng.random() * len(modes.centres))
    if here == there:
        return
    level = log_density(block, state, work[_OUT]) - rng.standard_exponential()
    level += modes.log_volumes[here] - modes.log_volumes[there]
    copy(position, work[_BEFORE], size)
    _distance(modes, here, position, work)
    for i in range(size):
        position[i] = modes.centres[there, i] + dot(modes.roots[there, i], work[_WHITE], size)
    # The move is its own reverse only if it lands in the region of the mode that it aimed at.
    if _nearest(modes, position, work) != there or log_density(block, state, work[_OUT]) <= level:
        copy(work[_BEFORE], position, size)
