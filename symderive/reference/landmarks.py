"""Where an integrand peaks, bends or blows up, so that quadrature can be split there."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

Curve = Callable[[float], float]  # nan where it has no value

_DISTANCES = [4.0**k * 1.03 for k in range(-3, 7)] + [1e5, 1e7, 1e10, 1e16, 1e40, 1e100]
_FRACTIONS = [1e-9, 1e-4, 0.013, *(k / 9.1 for k in range(1, 9)), 0.987, 1 - 1e-4, 1 - 1e-9]
_GOLDEN = 0.381966


def grid(lower: float, upper: float) -> list[float]:
    """Points inside an interval, at every scale."""
    ends = [end for end in (lower, upper) if math.isfinite(end)]
    points = [lower + (upper - lower) * part for part in _FRACTIONS] if len(ends) == 2 else []
    if upper - lower > 16:
        centres = {*ends, 0.0} if lower < 0 < upper else ends
        points += [at + side * d for at in centres for side in (-1, 1) for d in _DISTANCES]
    return sorted({x for x in points if lower < x < upper})


class Peak(NamedTuple):
    place: float
    height: float
    width: float


def peaks(curve: Curve, points: list[float]) -> Iterator[Peak]:
    """Each local maximum of a logarithm, located to well within its width."""
    samples = [(x, y) for x in points if not math.isnan(y := curve(x))]
    for left, top, right in zip(samples, samples[1:], samples[2:], strict=False):
        if left[1] < top[1] >= right[1]:
            yield _climbed(curve, left, top, right)


def _climbed(curve: Curve, *bracket: tuple[float, float]) -> Peak:
    left, top, right = bracket
    for turn in range(120):
        if top[1] - min(left[1], right[1]) < 0.1:
            break
        wider = right[0] if right[0] - top[0] > top[0] - left[0] else left[0]
        x = _vertex(left, top, right) if turn % 2 == 0 else math.nan
        if not left[0] < x < right[0] or abs(x - top[0]) < 1e-3 * abs(wider - top[0]):
            drop = top[1] - min(left[1], right[1])
            part = _GOLDEN if turn % 4 == 3 else min(_GOLDEN, max(0.7 / math.sqrt(drop), 1e-6))
            x = top[0] + part * (wider - top[0])
        if x == top[0]:
            break
        new = (x, -math.inf if math.isnan(y := curve(x)) else y)
        if new[1] > top[1]:
            left, top, right = (top, new, right) if x > top[0] else (left, new, top)
        else:
            left, right = (left, new) if x > top[0] else (new, right)
    widths = (abs(x - top[0]) / math.sqrt(2 * (top[1] - y) + 1e-9) for x, y in (left, right))
    return Peak(*top, min(widths))


def _vertex(*samples: tuple[float, float]) -> float:
    (a, fa), (b, fb), (c, fc) = samples
    near, far = (b - a) * (fb - fc), (b - c) * (fb - fa)
    return b - ((b - a) * near - (b - c) * far) / (2 * (near - far)) if near != far else math.nan


def zeros(curve: Curve, points: list[float]) -> Iterator[Fraction]:
    """Each change of sign, as a simple fraction if it is at one."""
    samples = [(x, y) for x in points if not math.isnan(y := curve(x))]
    for (a, fa), (b, fb) in pairwise(samples):
        if (fa < 0) != (fb < 0):
            root = Fraction(_root(curve, a, fa, b, fb))
            simple = root.limit_denominator(1_000_000)
            yield simple if abs(simple - root) < 1e-14 * max(1.0, abs(float(root))) else root


def _root(curve: Curve, a: float, fa: float, b: float, fb: float) -> float:
    """The Illinois method."""
    for _ in range(100):
        if fb == 0 or abs(b - a) <= 2 * math.ulp(b):
            break
        x = b - fb * (b - a) / (fb - fa)
        if x in (a, b) and abs(b - a) < 1e3 * abs(x):
            return x
        if not min(a, b) < x < max(a, b):
            x = (a + b) / 2
        if math.isnan(y := curve(x)):
            return x
        a, fa = (b, fb) if (y < 0) != (fb < 0) else (a, fa / 2)
        b, fb = x, y
    return b
