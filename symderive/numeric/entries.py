"""Single entries of a gradient or a Hessian: central where possible, one-sided where needed."""

from __future__ import annotations

import math
from copy import copy
from itertools import product
from typing import NamedTuple

from symderive.numeric.box import Box
from symderive.numeric.lines import BACKWARD, CENTRAL, FORWARD, MOST_RUNGS, Line, Scale
from symderive.numeric.noise import measure_noise, wider_noise
from symderive.numeric.richardson import UNKNOWN, Limit, Richardson


class Entry(NamedTuple):
    """A derivative along `line`, and the steps that gave it. A kink has its two `sides`."""

    line: Line
    limit: Limit
    side: int = CENTRAL
    top: int = 0
    sides: tuple[float, float] | None = None


def along_axes(box: Box, output: int, order: int) -> list[Entry]:
    """The first or second derivative of one value along each axis."""
    lines = [Line(box, output, axis) for axis in range(len(box.x))]
    scales = [_any_scale(line, order) for line in lines]
    for _ in range(3):
        usable = [(line, scale) for line, scale in zip(lines, scales, strict=True) if scale]
        noise = measure_noise(*zip(*usable, strict=True)) if usable else 0.0
        for line in lines:
            line.noise = noise
        before, scales = scales, [_any_scale(line, order) for line in lines]
        # Noise that misled the search was measured on the wrong scale too.
        pairs = zip(before, scales, strict=True)
        if not any(a and b and a.blocked and b.rung - a.rung >= 10 for a, b in pairs):
            break
    return [_unless_diverging(_entry(line, order)) for line in lines]


def _unless_diverging(entry: Entry) -> Entry:
    """No bound holds for quotients that were still growing when the steps ran out."""
    limit = entry.limit
    cramped = limit.step < 1e-10 * entry.line.unit or not limit.settled
    if cramped and not entry.sides and limit.error > 0.1 * abs(limit.value) > 0.1:
        return entry._replace(limit=limit._replace(truncation=math.inf))
    return entry


def _any_scale(line: Line, order: int) -> Scale | None:
    for side in (CENTRAL, FORWARD, BACKWARD):
        if scale := line.search(order, side):
            line.open_side = side or FORWARD
            return scale
    return None


def _from_side(line: Line, order: int, side: int) -> tuple[Entry, bool]:
    """The derivative from one stencil, and whether something blocked its steps."""
    entry, below, noisy = Entry(line, UNKNOWN, side), None, None
    for _ in range(4):
        scale = line.search(order, side, below)
        if scale is None:
            break
        limit = line.extrapolate(order, side, scale.rung)
        if limit is not UNKNOWN:
            entry = Entry(line, limit, side, line.modest(scale))
        # Between the treads of a staircase a function is smooth too, but shows no structure.
        if limit.settled and (not noisy or (scale.roughness > scale.noise and not scale.blocked)):
            return entry, scale.blocked
        if limit.settled:
            break
        if below is None and not scale.blocked:
            noisy = _allowing_more_noise(line, order, side, scale)
        # The function only looked smooth at that step.
        below = scale.rung - MOST_RUNGS // 2
        if below <= line.lowest:
            break
    return (noisy, False) if noisy else (entry, True)


def _allowing_more_noise(line: Line, order: int, side: int, scale: Scale) -> Entry | None:
    """The derivative, if noise that the first probes missed is all that kept it from settling."""
    noisier = copy(line)
    noisier.noise = max(line.noise, wider_noise(line, scale.rung))
    limit = noisier.extrapolate(order, side, scale.rung)
    if limit.settled and limit.step > line.step(scale.rung - 7):
        return Entry(noisier, limit, side, line.modest(scale))
    return None


def _entry(line: Line, order: int) -> Entry:
    central, blocked = _from_side(line, order, CENTRAL)
    if not blocked:
        return central
    if order == 2 and (slope := _entry(line, 1)).sides:
        return slope._replace(limit=Limit(math.nan, math.inf, 0.0, slope.limit.step))
    left, right = (_from_side(line, order, side)[0] for side in (BACKWARD, FORWARD))
    coarse = Entry(line, line.extrapolate(order, CENTRAL, 0))
    settled = [each for each in (coarse, left, right) if each.limit.settled]
    if central.limit.settled:
        settled = [each for each in settled if each.limit.agrees(central.limit)]
    a, b = left.limit, right.limit
    # A kink beside the point is no kink at it: the shortest central steps then take one side.
    beside = central.limit.settled and (left in settled) != (right in settled)
    if a.settled and b.settled and not a.agrees(b) and not beside:
        spread = abs(a.value - b.value) / 2 + a.error + b.error
        middle = Limit((a.value + b.value) / 2, spread, 0.0, min(a.step, b.step))
        return Entry(line, middle, CENTRAL, min(left.top, right.top), (a.value, b.value))
    if central.limit.settled:
        return min([central, *settled], key=lambda each: each.limit.error)
    known = [each for each in (left, right) if each.limit is not UNKNOWN]
    if known and all(each.limit.settled for each in known):
        return min(known, key=lambda each: each.limit.error)
    return max(known or [central], key=lambda each: each.limit.error)


def mixed(first: Entry, second: Entry) -> Limit:
    """The mixed second derivative, on the steps that suited the two axes."""
    central = first.side == second.side == CENTRAL
    signs = product(
        *((each.side,) if each.side else (FORWARD, BACKWARD) for each in (first, second))
    )
    corners = [(1, 1), (1, -1)] if central else list(signs)
    best = UNKNOWN
    for drop, corner in product((0, 6, 18, 36, 60), corners):
        limit = _mixed_ladder(first, second, corner, central, drop)
        if limit.settled:
            return limit
        best = limit if limit is not UNKNOWN else best
    return best


def _mixed_ladder(
    first: Entry, second: Entry, corner: tuple[int, ...], central: bool, drop: int
) -> Limit:
    one, two = first.line, second.line
    table, limit, shape = Richardson(2 if central else 1), UNKNOWN, 0.0
    for k in range(drop, drop + MOST_RUNGS):
        if first.top - k < one.lowest - 12 or second.top - k < two.lowest - 12:
            break
        s, t = corner[0] * one.step(first.top - k), corner[1] * two.step(second.top - k)
        signs = (1, -1) if central else (1,)
        total = noise = 0.0
        for sign in signs:
            both = one.box((one.axis, sign * s), (two.axis, sign * t))[one.output]
            a, b = one.at(sign * s), two.at(sign * t)
            total += (both - a) - (b - one.centre)
            noise += 3 * max(two.noise, one.noise_in(both, a, b, one.centre))
        quotient, noise = total / s / t / len(signs), noise / abs(s) / abs(t) / len(signs)
        if not math.isfinite(quotient):
            return UNKNOWN
        # Exact steps keep their proportion only to the last bit of x.
        shape = shape or s / t
        if limit is not UNKNOWN:
            noise += 4 * abs(s / t / shape - 1) * abs(quotient - limit.value)
        limit = table.add(abs(s), quotient, noise)
        if limit.settled:
            break
    return limit
