"""Gibbs updates: evaluate a conditional's parameters, and draw at each site of its plate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import call, compiled, dot, inlined
from symderive.inference.sampling.loops.swaps import Labels, swap
from symderive.inference.sampling.loops.variates import (
    SCALAR_FAMILIES,
    TINY,
    binomial,
    draw,
    gamma,
    log_gamma,
)

# "Enumerated" takes the log weight of each value, and the first value.
_ARRAY_FAMILIES = (
    "Enumerated",
    "MultivariateNormal",
    "Dirichlet",
    "Multinomial",
    "Wishart",
    "InverseWishart",
)
FAMILIES = SCALAR_FAMILIES + _ARRAY_FAMILIES
_ENUMERATED, _NORMAL, _DIRICHLET, _MULTINOMIAL, _WISHART, _INVERSE_WISHART = range(
    len(SCALAR_FAMILIES), len(FAMILIES)
)

# A row of the table of updates.
UPDATE = np.dtype(
    [
        ("family", np.int64),
        # The function that gives the parameters, and where it finds the site, if it takes one.
        ("address", np.int64),
        ("memory", np.int64),
        ("cursor", np.int64),
        # Where each parameter starts in that function's output, and its stride between sites.
        ("starts", np.int64, 4),
        ("strides", np.int64, 4),
        ("sites", np.int64),
        # The length of a vector, the side of a matrix, or the number of values.
        ("length", np.int64),
        # Where this update's entries start in `Exact.targets`.
        ("targets", np.int64),
        # The function that maps draws of a transform back to the variable, or 0.
        ("back_address", np.int64),
        ("back_memory", np.int64),
        ("failures", np.int64),
    ]
)


class Exact(NamedTuple):
    """The exact updates in order, their entries in the state site by site, and working memory."""

    updates: np.ndarray
    targets: np.ndarray
    parameters: np.ndarray
    drawn: np.ndarray
    labels: Labels


@compiled
def _choose(rng: Generator, logs: np.ndarray, count: int) -> float:
    top, total = -np.inf, 0.0
    for k in range(count):
        top = logs[k] if logs[k] > top else top
    if not np.isfinite(top):
        return np.nan
    for k in range(count):
        total += math.exp(logs[k] - top) if logs[k] > -np.inf else 0.0
        logs[k] = total
    level, chosen = total * rng.random(), 0
    for k in range(count - 1):
        chosen += logs[k] <= level
    return chosen


@compiled
def _factor(matrix: np.ndarray, n: int) -> None:
    """Cholesky's factor, in the lower triangle. A pivot that is lost in round-off counts as 0."""
    for j in range(n):
        row = matrix[j * n :]
        pivot = row[j] - dot(row, row, j)
        lost = -1e-6 * row[j] <= pivot <= 1e-15 * row[j]
        row[j] = 0.0 if lost else math.sqrt(pivot)
        for i in range(j + 1, n):
            below = matrix[i * n :]
            below[j] = 0.0 if lost else (below[j] - dot(below, row, j)) / row[j]


@compiled
def _normal(rng: Generator, mean: np.ndarray, spread: np.ndarray, n: int, out: np.ndarray) -> None:
    _factor(spread, n)
    for i in range(n):
        out[i] = rng.standard_normal()
    for i in range(n - 1, -1, -1):
        out[i] = mean[i] + dot(spread[i * n :], out, i + 1)


@compiled
def _dirichlet(rng: Generator, concentration: np.ndarray, n: int, out: np.ndarray) -> None:
    top, total = -np.inf, 0.0
    for k in range(n):
        out[k] = log_gamma(rng, concentration[k])
        top = max(top, out[k])
    for k in range(n):
        out[k] = math.exp(out[k] - top) + TINY
        total += out[k]
    for k in range(n):
        out[k] /= total


@compiled
def _multinomial(rng: Generator, trials: float, p: np.ndarray, n: int, out: np.ndarray) -> None:
    total = 0.0
    for k in range(n):
        total += p[k]
        out[k] = total
    for k in range(n - 1, -1, -1):
        out[k] = binomial(rng, trials, p[k] / out[k]) if trials else 0.0
        trials -= out[k]


@compiled
def _wishart(
    rng: Generator, df: float, scale: np.ndarray, n: int, inverted: bool, out: np.ndarray
) -> None:
    """Bartlett's decomposition: the root of the draw is that of `scale` times a triangle.

    For an inverse Wishart it is divided by one, whose degrees of freedom run the other way.
    """
    _factor(scale, n)
    for i in range(n):
        out[i * n + i] = math.sqrt(2 * gamma(rng, (df - (n - 1 - i if inverted else i)) / 2))
        for j in range(i):
            out[i * n + j] = rng.standard_normal()
    for i in range(n):
        root = scale[i * n :]
        for step in range(i + 1):
            j, rest = i - step if inverted else step, 0.0
            for k in range(j + 1, i + 1):
                rest += root[k] * out[k * n + j]
            diagonal = out[j * n + j]
            root[j] = (root[j] - rest) / diagonal if inverted else root[j] * diagonal + rest
    for i in range(n):
        for j in range(i + 1):
            out[i * n + j] = out[j * n + i] = dot(scale[i * n :], scale[j * n :], j + 1)


@compiled
def _draw_array(
    rng: Generator, family: int, a: np.ndarray, b: np.ndarray, n: int, out: np.ndarray
) -> int:
    """One site's draw, into `out`. Gives its number of entries."""
    if family == _ENUMERATED:
        out[0] = b[0] + _choose(rng, a, n)
        return 1
    if family == _NORMAL:
        _normal(rng, a, b, n, out)
    elif family == _DIRICHLET:
        _dirichlet(rng, a, n, out)
    elif family == _MULTINOMIAL:
        _multinomial(rng, a[0], b, n, out)
    else:
        _wishart(rng, a[0], b, n, family == _INVERSE_WISHART, out)
        return n * n
    return n


@inlined
def update_all(rng: Generator, exact: Exact, state: np.ndarray) -> None:
    """One sweep. A site whose parameters give no distribution stays put, and counts a failure."""
    values, drawn = exact.parameters, exact.drawn
    if len(exact.labels.owned):
        swap(rng, exact.labels, state, drawn)
    for number in range(len(exact.updates)):
        update = exact.updates[number]
        starts, strides, targets = update.starts, update.strides, exact.targets[update.targets :]
        for site in range(update.sites):
            if update.cursor >= 0:
                state[update.cursor] = site
            if update.cursor >= 0 or site == 0:
                call(update.address, update.memory, state, values)
            a, b = starts[0] + site * strides[0], starts[1] + site * strides[1]
            if update.family < _ENUMERATED:
                c, d = values[starts[2] + site * strides[2]], values[starts[3] + site * strides[3]]
                drawn[0], count = draw(rng, update.family, values[a], values[b], c, d), 1
            else:
                count = _draw_array(
                    rng, update.family, values[a:], values[b:], update.length, drawn
                )
            total = 0.0
            for i in range(count):
                total += drawn[i]
            if not np.isfinite(total):
                update.failures += 1
                continue
            for i in range(count):
                state[targets[site * count + i]] = drawn[i]
        if update.back_address:
            call(update.back_address, update.back_memory, state, values)
            for site in range(update.sites):
                state[targets[site]] = values[site]
