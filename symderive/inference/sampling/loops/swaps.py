"""A Metropolis move that exchanges two labels, which Gibbs updates alone would never do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import Call, call, compiled


class Labels(NamedTuple):
    """The entries of the state that hold a label, and for each label the entries that it owns."""

    density: Call
    holders: np.ndarray
    owned: np.ndarray


NO_LABELS = Labels(Call(0, 0), np.empty(0, np.int64), np.empty((0, 0), np.int64))


@compiled
def _exchange(labels: Labels, state: np.ndarray, a: int, b: int) -> None:
    for i in range(len(labels.holders)):
        at = labels.holders[i]
        state[at] = b if state[at] == a else a if state[at] == b else state[at]
    for i in range(labels.owned.shape[1]):
        one, other = labels.owned[a, i], labels.owned[b, i]
        state[one], state[other] = state[other], state[one]


@compiled
def swap(rng: Generator, labels: Labels, state: np.ndarray, out: np.ndarray) -> None:
    a, b = int(rng.random() * len(labels.owned)), int(rng.random() * len(labels.owned))
    if a != b:
        call(labels.density.address, labels.density.memory, state, out)
        level = out[0] - rng.standard_exponential()
        _exchange(labels, state, a, b)
        call(labels.density.address, labels.density.memory, state, out)
        if not out[0] > level:
            _exchange(labels, state, a, b)
