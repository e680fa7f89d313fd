"""The noise in a function's values, measured near the point."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cache

import numpy as np

from symderive.numeric.box import Function, call_or_nan
from symderive.numeric.lines import Line, Scale, quantum, rungs_in

# Uneven, so that rounding errors cannot line up, and on one side, so that a kink is not noise.
_PROBES = (0, 37, 83, 139, 181, 257, 311)
# The bound in standard deviations: wide, because so few probes give only a rough deviation.
_DEVIATIONS = 7.0


@cache
def _beyond_parabola(first: int) -> np.ndarray:
    offsets = np.array(_PROBES[first:]) / _PROBES[-1]
    return np.linalg.qr(np.vander(offsets, 3), mode="complete")[0][:, 3:]


def _scatter(values: list[float], first: int) -> float:
    """The deviation about a parabola of the values from number `first` on."""
    residuals = (np.array(values[first:]) - values[first]) @ _beyond_parabola(first)
    return math.hypot(*residuals) / math.sqrt(len(residuals))


def _bound(values: list[float]) -> float:
    if not all(map(math.isfinite, values)):
        return 0.0
    scatter, beside = _scatter(values, 0), _scatter(values, 1)
    if beside < 1e-4 * scatter:
        # The function jumps at the point itself, and that is no noise.
        scatter, values = beside, values[1:]
    return max(_DEVIATIONS * scatter, quantum(values) / 2)


def _probe(lines: Sequence[Line], rungs: Sequence[int]) -> list[float]:
    """Values along one diagonal through every axis, at exact multiples of a small move."""
    moves = []
    for line, rung in zip(lines, rungs, strict=True):
        reach = line.step(rung - rung % 2)
        grid = math.ulp(line.size + reach)
        moves.append((line.axis, line.open_side * (round(reach / _PROBES[-1] / grid) | 1) * grid))
    box, output = lines[0].box, lines[0].output
    away = [box(*((axis, k * unit) for axis, unit in moves))[output] for k in _PROBES[1:]]
    return [lines[0].centre, *away]


def measure_noise(lines: Sequence[Line], scales: Sequence[Scale]) -> float:
    """A bound on the error of one evaluation, for lines that belong to one value."""
    rungs = []
    for line, scale in zip(lines, scales, strict=True):
        # Wide enough for the values to differ, and too narrow for a cubic term to show.
        shrink = (scale.noise / max(scale.signal, scale.roughness, scale.noise)) ** 0.42
        rungs.append(line.modest(scale) + rungs_in(min(shrink, 0.1)))
    values = _probe(lines, rungs)
    while len(set(values)) < len(values) - 2:
        ceilings = (scale.rung + 4 * scale.blocked for scale in scales)
        wider = [min(rung + 8, top) for rung, top in zip(rungs, ceilings, strict=True)]
        if wider == rungs or all(scale.unbounded and not scale.signal for scale in scales):
            break
        rungs, values = wider, _probe(lines, wider)
    noise = _bound(values)
    if noise > 0.01 * max(scale.signal for scale in scales):
        # Noise as large as the signal may be structure on a finer scale, which then fades.
        finer = _probe(lines, [rung - 30 for rung in rungs])
        if len(set(finer)) == len(finer):
            noise = min(noise, 10 * _bound(finer))
    return noise


def wider_noise(line: Line, rung: int) -> float:
    """The noise over a longer stretch, where a part computed in float32 also moves."""
    return _bound(_probe([line], [rung - 16]))


def _last_decimal(value: float) -> float:
    """A share of the last place of a number that was plainly rounded, such as 0.3333333."""
    _, digits, exponent = Decimal(repr(value)).normalize().as_tuple()
    return 0.11 * 10.0 ** int(exponent) if 6 <= len(digits) <= 12 else 0.0


def noise_of_entries(function: Function, point: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """A bound on the noise in each entry of a function whose flattened value is `centre`."""
    single = np.where(np.abs(centre) < 1e38, centre, 0).astype(np.float32)
    # A long float32 is no accident, and its rounding does not show where it is constant.
    is_single = (single == centre) & (single.view(np.uint32) & 0xFFF != 0)
    noise = 4 * np.where(is_single, np.spacing(np.abs(single)), np.spacing(np.abs(centre)))
    noise = np.nan_to_num(noise) + [_last_decimal(each) for each in centre.tolist()]
    slant = np.random.default_rng(1).uniform(0.5, 1, point.shape) / _PROBES[-1]
    sizes, waiting = np.where(point, np.abs(point), 1), np.isfinite(centre)
    for unit in (1e-9 * sizes, 2e-6 * sizes, *(w * np.maximum(sizes, 1) for w in (1e-6, 1e-3))):
        moved = (np.asarray(point + k * unit * slant) for k in _PROBES[1:])
        values = np.array([centre, *(call_or_nan(function, at, centre.shape) for at in moved)])
        distinct = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
        for entry in np.flatnonzero(waiting & (distinct > 1)):
            noise[entry] = max(noise[entry], _bound(values[:, entry].tolist()))
        waiting &= distinct < 5
        if not waiting.any():
            break
    return noise
