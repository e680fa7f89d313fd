"""Hamiltonian Monte Carlo, of random length or until a U-turn, with its step's dual averaging.

Momenta are kept in whitened coordinates. The U-turn sampler is the multinomial one, and it also
checks across the seam whenever two subtrees join.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import (
    Block,
    compiled,
    copy,
    dot,
    inlined,
    log_density,
    stretch,
    summing,
)

MAX_DEPTH = 10
_DIVERGENT_ENERGY = 1000.0

# The entries of Block.tuning. A DEPTH of 0 asks for plain HMC, and a TARGET of 0 for a fixed step.
STEP, DEPTH, TARGET, COUNT, CENTRE, SHORTFALL, AVERAGE, LEAPS, SATURATED, ACCEPTED = range(10)
TUNING = 10
# The rows of Block.work. A point takes two: its position, then its log density and gradient.
CHOSEN, CHOSEN_SLOPE, _OFFER, _OFFER_SLOPE, _SLOPE, _MOMENTUM, _FORCE, _VELOCITY = range(8)
_FAR_POSITION, _FAR_MOMENTUM, _FAR_FORCE, _TREES = range(8, 12)
# Each subtree on the stack takes three: its first momentum, its last, and their sum over it.
ROWS = _TREES + 3 * (MAX_DEPTH + 2)


@inlined
def _whiten(block: Block, slope: np.ndarray, force: np.ndarray) -> None:
    for i in range(len(block.scale)):
        force[i] = block.scale[i] * slope[i + 1]
    stretch(block, force)


@inlined
def _leap(block: Block, state: np.ndarray, step: float) -> float:
    """One leapfrog step. Gives the energy at its end."""
    size, work, position = len(block.scale), block.work, state[block.first :]
    momentum, force, velocity = work[_MOMENTUM], work[_FORCE], work[_VELOCITY]
    for i in range(size):
        momentum[i] += step / 2 * force[i]
        velocity[i] = momentum[i]
    stretch(block, velocity)
    for i in range(size):
        position[i] += step * block.scale[i] * velocity[i]
    height = log_density(block, state, work[_SLOPE])
    _whiten(block, work[_SLOPE], force)
    for i in range(size):
        momentum[i] += step / 2 * force[i]
    return dot(momentum, momentum, size) / 2 - height


@inlined
def _keep(block: Block, position: np.ndarray, slope: np.ndarray, row: int) -> None:
    copy(position, block.work[row], len(block.scale))
    copy(slope, block.work[row + 1], len(block.scale) + 1)


@inlined
def _push(block: Block, level: int) -> None:
    for row in range(_TREES + 3 * level, _TREES + 3 * level + 3):
        copy(block.work[_MOMENTUM], block.work[row], len(block.scale))


@summing
def _join(block: Block, level: int) -> bool:
    """Join the subtree above `level` to the one there. Says whether the whole has turned."""
    work, row = block.work, _TREES + 3 * level
    first, last, total = work[row], work[row + 1], work[row + 2]
    next_first, next_last, next_total = work[row + 3], work[row + 4], work[row + 5]
    a = b = c = d = e = f = 0.0
    for i in range(len(block.scale)):
        whole = total[i] + next_total[i]
        early, late = total[i] + next_first[i], next_total[i] + last[i]
        a, b = a + whole * first[i], b + whole * next_last[i]
        c, d = c + early * first[i], d + early * next_first[i]
        e, f = e + late * last[i], f + late * next_last[i]
        total[i], last[i] = whole, next_last[i]
    return not min(a, b, c, d, e, f) > 0


@inlined
def _swap(a: np.ndarray, b: np.ndarray, count: int) -> None:
    for i in range(count):
        a[i], b[i] = b[i], a[i]


@inlined
def _until_u_turn(
    rng: Generator, block: Block, state: np.ndarray, energy: float
) -> tuple[float, int, bool]:
    size, work, position = len(block.scale), block.work, state[block.first :]
    copy(position, work[_FAR_POSITION], size)
    copy(work[_MOMENTUM], work[_FAR_MOMENTUM], size)
    copy(work[_FORCE], work[_FAR_FORCE], size)
    _push(block, 0)
    step, weight, accepted, leaps = block.tuning[STEP], 1.0, 0.0, 0
    for depth in range(int(block.tuning[DEPTH])):
        if rng.random() < 0.5:
            step = -step
            _swap(position, work[_FAR_POSITION], size)
            _swap(work[_MOMENTUM], work[_FAR_MOMENTUM], size)
            _swap(work[_FORCE], work[_FAR_FORCE], size)
            _swap(work[_TREES], work[_TREES + 1], size)
        added, level = 0.0, 0
        for leaf in range(1 << depth):
            gain = energy - _leap(block, state, step)
            leaps += 1
            if not gain > -_DIVERGENT_ENERGY:
                return accepted / leaps, leaps, True
            own = math.exp(min(gain, 600.0))
            accepted, added = accepted + min(own, 1.0), added + own
            if leaf == 0 or rng.random() * added < own:
                _keep(block, position, work[_SLOPE], _OFFER)
            level += 1
            _push(block, level)
            carries = leaf
            while carries & 1:
                level, carries = level - 1, carries >> 1
                if _join(block, level):
                    return accepted / leaps, leaps, False
        if added >= weight or rng.random() * weight < added:
            _keep(block, work[_OFFER], work[_OFFER_SLOPE], CHOSEN)
        weight += added
        if _join(block, 0):
            return accepted / leaps, leaps, False
    block.tuning[SATURATED] += 1
    return accepted / leaps, leaps, False


@inlined
def _of_random_length(
    rng: Generator, block: Block, state: np.ndarray, energy: float
) -> tuple[float, int, bool]:
    """Up to two thirds of a period of the whitened density, so that no length can resonate."""
    step, gain = block.tuning[STEP] * (0.8 + 0.4 * rng.random()), 0.0
    leaps = 1 + int(rng.random() * min(4 / step, 1 << MAX_DEPTH))
    for done in range(leaps):
        gain = energy - _leap(block, state, step)
        if not gain > -_DIVERGENT_ENERGY:
            return 0.0, done + 1, True
    chance = math.exp(min(gain, 0.0))
    if rng.random() < chance:
        _keep(block, state[block.first :], block.work[_SLOPE], CHOSEN)
    return chance, leaps, False


@inlined
def _adapt(tuning: np.ndarray, acceptance: float) -> None:
    tuning[COUNT] += 1
    count = tuning[COUNT]
    tuning[SHORTFALL] += (tuning[TARGET] - acceptance - tuning[SHORTFALL]) / (count + 10)
    log_step = min(tuning[CENTRE] - 10 * math.sqrt(count) * tuning[SHORTFALL], 50.0)
    tuning[AVERAGE] += (log_step - tuning[AVERAGE]) * count**-0.75
    tuning[STEP] = math.exp(log_step)


@compiled
def transition(rng: Generator, block: Block, state: np.ndarray, moved: bool) -> bool:
    """One update, and whether it diverged. `moved` says if the state changed since the last."""
    size, work, position = len(block.scale), block.work, state[block.first :]
    if moved:
        copy(position, work[CHOSEN], size)
        log_density(block, state, work[CHOSEN_SLOPE])
    _whiten(block, work[CHOSEN_SLOPE], work[_FORCE])
    for i in range(size):
        work[_MOMENTUM, i] = rng.standard_normal()
    energy = dot(work[_MOMENTUM], work[_MOMENTUM], size) / 2 - work[CHOSEN_SLOPE, 0]
    if block.tuning[DEPTH]:
        acceptance, leaps, diverged = _until_u_turn(rng, block, state, energy)
    else:
        acceptance, leaps, diverged = _of_random_length(rng, block, state, energy)
    copy(work[CHOSEN], position, size)
    block.tuning[LEAPS] += leaps
    block.tuning[ACCEPTED] += acceptance
    if block.tuning[TARGET]:
        _adapt(block.tuning, acceptance)
    return diverged
