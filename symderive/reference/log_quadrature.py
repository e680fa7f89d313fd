"""The logarithm of an integral or a sum of a positive function, at the speed of floats.

The functions given here map an array of points to an array of logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from symderive.core.errors import Divergent, Unsupported
from symderive.reference.landmarks import grid

LogFunction = Callable[[np.ndarray], np.ndarray]

_NEGLIGIBLE = 45.0
_MOST_TERMS = 1 << 22


def _quiet(log_f: LogFunction) -> LogFunction:
    def values(x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = np.broadcast_to(np.asarray(log_f(x), dtype=float), x.shape)
        return np.where(np.isnan(found), -np.inf, found)

    return values


def _peaks(log_f: LogFunction, lower: float, upper: float) -> list[float]:
    """The local maxima that carry mass, each to well within its width."""
    coarse = np.array(grid(lower, upper))
    x = np.interp(np.arange(8 * len(coarse) - 7) / 8, np.arange(len(coarse)), coarse)
    y = log_f(x)
    tops = 1 + np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:]) & np.isfinite(y[1:-1]))
    found = []
    for top in tops[np.argsort(-y[tops])][:16]:
        near, heights = x[top - 1 : top + 2], y[top - 1 : top + 2]
        for _ in range(30):
            if heights.max() - heights.min() < 1:
                break
            closer = np.linspace(near[0], near[2], 33)
            values = log_f(closer)
            at = min(max(int(values.argmax()), 1), 31)
            near, heights = closer[at - 1 : at + 2], values[at - 1 : at + 2]
        found.append((heights[1] + math.log(near[2] - near[0] or 1e-300), float(near[1])))
    return sorted({at for mass, at in found if mass > max(found)[0] - _NEGLIGIBLE})


def _log_mass(log_f: LogFunction, end: float, side: int, infinite: bool) -> LogFunction:
    """log(f · distance) by log distance from `end`. Past what floats resolve it is a power law."""

    def plain(u: np.ndarray) -> np.ndarray:
        x = end + side * np.exp(u)
        return log_f(x) + np.log(abs(x - end))

    def slope(edge: float, outward: int, boundary: str) -> float:
        outer, inner = plain(np.array([edge, edge - outward]))
        if not np.isfinite(outer) or not np.isfinite(inner):
            return -1.0
        if outer - inner > -1e-6:
            raise Divergent(f"The integral diverges at {boundary}.", boundary)
        return float(outer - inner)

    closest = math.log(abs(end)) - 18 if end else -300.0
    with np.errstate(invalid="ignore"):
        rises = np.diff(plain(closest + np.arange(3.0)))
        if end and not (abs(rises[1] - rises[0]) < 1e-3 and rises[0] < 0.999):
            closest -= 16
    furthest = 100.0 if infinite else np.inf
    inward = slope(closest, -1, f"{end:g}")
    outward = slope(furthest, 1, "oo" if side > 0 else "-oo") if infinite else 0.0

    def mass(u: np.ndarray) -> np.ndarray:
        beyond = inward * np.maximum(closest - u, 0) + outward * np.maximum(u - furthest, 0)
        return plain(np.clip(u, closest, furthest)) + beyond

    return mass


def _from_end(log_f: LogFunction, end: float, side: int, length: float) -> float:
    """The log integral over `length` beside `end`, by a double exponential rule."""
    mass, centre = _log_mass(log_f, end, side, math.isinf(length)), 0.0
    if math.isinf(length):
        scales = np.arange(-40.0, 100.0)
        centre = scales[mass(scales).argmax()]
    before = math.nan
    for width in 0.5 ** np.arange(4, 12):
        t = np.arange(-9, 9 + width / 2, width)
        u, stretch = centre + 1.5 * np.sinh(t), np.log(1.5 * width * np.cosh(t))
        if math.isfinite(length):
            u, stretch = math.log(length) - np.logaddexp(0, -u), stretch - np.logaddexp(0, u)
        total = float(np.logaddexp.reduce(mass(u) + stretch))
        if total == before or abs(total - before) < 1e-9:
            break
        before = total
    return total


def log_integral(log_f: LogFunction, lower: float, upper: float) -> float:
    """The log of the integral of ``exp(log_f)``, wherever its mass lies. Raises `Divergent`.

    >>> round(log_integral(lambda x: -((x - 1000) ** 2), -math.inf, math.inf), 9)
    0.572364943
    """
    if not lower < upper:
        return -math.inf
    log_f = _quiet(log_f)
    cuts = _peaks(log_f, lower, upper) or ([0.0] if lower == -upper == -math.inf else [])
    parts = []
    for start, end in pairwise([lower, *cuts, upper]):
        half = (end - start) / 2
        sides = [(at, side) for at, side in ((start, 1), (end, -1)) if math.isfinite(at)]
        parts += [_from_end(log_f, at, side, half) for at, side in sides]
    return float(np.logaddexp.reduce(parts))


def log_sum(log_f: LogFunction, first: float, last: float) -> float:
    """The log of the sum of ``exp(log_f(k))`` from `first` to `last`. Raises `Divergent`.

    >>> round(log_sum(lambda k: -k * math.log(2), 0, math.inf), 9)
    0.693147181
    """
    log_f = _quiet(log_f)
    if first == -math.inf:
        split = min(last, 0)
        below = log_sum(lambda k: log_f(-k), -split, math.inf)
        return float(np.logaddexp(below, log_sum(log_f, split + 1, last)))
    if last - first < _MOST_TERMS:
        return float(np.logaddexp.reduce(log_f(np.arange(first, last + 1.0)), initial=-np.inf))
    offsets = np.unique(np.floor(2.0 ** np.arange(0, 40, 0.125)))
    offsets = offsets[first + offsets <= last]
    masses = log_f(first + offsets) + np.log(offsets)
    counting = offsets[masses > masses.max() - _NEGLIGIBLE]
    if (reach := 2 * counting.max(initial=0) + 64) < _MOST_TERMS:
        return log_sum(log_f, first, first + reach)
    # Far out the terms vary slowly, and the midpoint rule makes their sum an integral.
    edge = first + (1 << 16)
    tail = log_integral(log_f, edge + 0.5, last + 0.5)
    if math.isnan(tail):
        raise Unsupported("The sum has too many terms that count.")
    return float(np.logaddexp(log_sum(log_f, first, edge), tail))
