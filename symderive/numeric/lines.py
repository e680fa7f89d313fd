"""One value of a function along one axis: the scale on which it is smooth, and its quotients.

Steps lie on one ladder for each axis, so that the search, the extrapolation, the mixed
derivatives and the other values of the function all share evaluations.
"""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from symderive.numeric.box import Box
from symderive.numeric.richardson import UNKNOWN, Limit, Richardson

EPSILON = sys.float_info.epsilon
# The golden ratio: no period fits neighbouring steps at once.
RATIO = (1 + math.sqrt(5)) / 2
CENTRAL, FORWARD, BACKWARD = 0, 1, -1
MOST_RUNGS = 16
_FIRST_STEP = 0.1173
_FARTHEST = 1e12
# Steps as fractions of the distance over which the function changes its character.
_TOO_FINE, _AIM, _TOO_COARSE = 0.02, 0.12, 0.35


class Scale(NamedTuple):
    """Where a search ended. It is `blocked` if an edge or a rough spot kept the step small."""

    rung: int
    signal: float
    roughness: float
    noise: float
    blocked: bool = False
    unbounded: bool = False


def rungs_in(factor: float) -> int:
    return round(math.log(min(max(factor, 1e-305), 1e305), RATIO))


def quantum(values: list[float]) -> float:
    """The grid on which the values lie, which gives away float32 and a cancelled constant."""
    if len(set(values)) < 4:
        return 0.0
    ratios = (value.as_integer_ratio() for value in values if value)
    return min((top & -top) / bottom for top, bottom in ratios)


class Line:
    """Value number `output` of the box, as a function of a move along `axis`."""

    def __init__(self, box: Box, output: int, axis: int) -> None:
        self.box, self.output, self.axis = box, output, axis
        self.centre, self.size = box()[output], abs(box.x[axis])
        self.unit = _FIRST_STEP * (self.size if self.size > 1e-280 else 1.0)
        self.lowest = rungs_in(max(2000 * math.ulp(self.size) / self.unit, 1e-40))
        self.highest = math.ceil(math.log(_FARTHEST * max(self.size, 1) / self.unit, RATIO))
        self.noise = 0.0
        self.open_side = FORWARD

    def step(self, rung: int) -> float:
        """A step for which x + step is exact."""
        return (self.size + self.unit * RATIO**rung) - self.size

    def modest(self, scale: Scale) -> int:
        """The scale's rung, or a usual one where the line has no scale of its own."""
        usual = rungs_in(_FIRST_STEP * max(self.size, 1) / self.unit)
        return min(scale.rung, usual) if scale.unbounded else scale.rung

    def at(self, offset: float) -> float:
        return self.box((self.axis, offset))[self.output]

    def noise_in(self, *values: float) -> float:
        return max(self.noise, EPSILON * max(map(abs, values)), math.ulp(0.0))

    def inside(self, rung: int, side: int) -> bool:
        signs = (side,) if side else (FORWARD, BACKWARD)
        return all(math.isfinite(self.at(sign * self.step(rung))) for sign in signs)

    def _nodes(self, rung: int, side: int) -> list[float]:
        if side:
            return [side * self.step(rung - k) for k in range(4)]
        return [sign * self.step(rung - k) for k in range(2) for sign in (1, -1)]

    def _terms(self, rung: int, side: int) -> tuple[list[float], float] | None:
        """The sizes of the first four Taylor terms at this step, and the noise in the last two."""
        if not self.inside(rung, side):
            return None
        nodes = self._nodes(rung, side)
        values = [self.at(node) for node in nodes]
        reach = [node / abs(nodes[0]) for node in nodes]
        terms = [(value - self.centre) / t for value, t in zip(values, reach, strict=True)]
        for k in range(1, 4):
            for i in range(3, k - 1, -1):
                terms[i] = (terms[i] - terms[i - 1]) / (reach[i] - reach[i - k])
        for k in range(2, -1, -1):
            for i in range(k, 3):
                terms[i] -= reach[k] * terms[i + 1]
        if not all(map(math.isfinite, terms)):
            return None
        noise = max(self.noise_in(self.centre, *values), quantum([self.centre, *values]) / 2)
        return list(map(abs, terms)), noise * (600 if side else 10)

    def _advice(self, terms: list[float], noise: float, order: int) -> float:
        """The factor by which to change the step: 1 to keep it, 0 or inf where it is far off."""
        first, second, third, fourth = terms
        rough, signal = max(third, fourth), max(first, second)
        if max(rough, signal) <= noise:
            return math.inf
        first, second = max(first, noise), max(second, noise)
        third, fourth = max(third, noise), max(fourth, noise)
        reach = max(
            min((third / first) ** (1 / 2), third / second),
            min((fourth / first) ** (1 / 3), (fourth / second) ** (1 / 2)),
        )
        if rough > noise and reach > _TOO_COARSE:
            return 0.0 if reach > 0.6 else _AIM / reach
        # Once the wanted term is a fair part of the value, a longer step gains nothing.
        wanted = second if order == 2 else signal
        if noise <= 300 * EPSILON * wanted or (rough > noise and reach >= _TOO_FINE):
            return 1.0
        return max(4.0, min(_AIM / reach, math.sqrt(noise / EPSILON / second / 10)))

    def search(self, order: int, side: int, below: int | None = None) -> Scale | None:
        """The longest useful step, or None if the function has no values on that side."""
        fine: Scale | None = None
        coarse: Scale | None = None
        ceiling = self.highest + 1 if below is None else below
        rung, leap, blocked = 0 if below is None else below - 1, 5, False
        while True:
            found = self._terms(rung, side)
            factor = self._advice(*found, order) if found else 0.0
            here = Scale(rung, max(found[0][:2]), max(found[0][2:]), found[1]) if found else None
            if fine and here and here.signal and self._is_plateau(fine, here):
                return fine
            if here and factor == 1:
                return here._replace(blocked=blocked and here.noise > 1e-9 * here.signal)
            if factor > 1:
                fine = here
            else:
                ceiling, blocked, coarse = rung, True, here or coarse
            floor = fine.rung if fine else self.lowest - 1
            if ceiling - floor <= (3 if fine else 1):
                break
            if 0 < factor < math.inf:
                rung += rungs_in(factor)
            else:
                rung += 2 * leap if factor else -leap
                leap += leap // 2 + 1
            if fine and blocked and not floor < rung < ceiling:
                rung = (floor + ceiling) // 2
            rung = min(max(rung, floor + 1), ceiling - 1)
        # A short flat stretch is one tread of a staircase that rounding makes.
        end = coarse if coarse and not (fine and fine.signal) else fine
        if end is None:
            return None
        end = end._replace(blocked=blocked, unbounded=not blocked and below is None)
        # Where no step showed any change, a huge one would only make the bound look small.
        return end._replace(rung=self.modest(end)) if end.signal <= end.noise else end

    def _is_plateau(self, flat: Scale, beyond: Scale) -> bool:
        """Whether the function is truly constant here: for a fair stretch, up to a real change."""
        long = self.step(flat.rung) > 1e-2 * max(self.size, 1)
        change = max(beyond.roughness, beyond.noise)
        return not flat.signal and long and change > 1e-3 * abs(self.centre)

    def _quotient(self, order: int, side: int, rung: int) -> tuple[float, float]:
        """A difference quotient and the noise in it."""
        centre, step = self.centre, self.step(rung)
        near = (side or FORWARD) * step
        far = side * self.step(rung - 1) if side else -step
        a, b = self.at(near), self.at(far) if order == 2 or not side else centre
        # Rounding of x inside the function grows with the slope, which may be zero at the centre.
        carried = max(abs(a - centre), abs(b - centre)) * min(self.size / step, 30)
        noise = self.noise_in(centre, a, b, carried)
        if order == 1:
            width = near if side else 2 * step
            return (a - b) / width, 2 * noise / abs(width)
        gap = (near - far) / 2
        quotient = ((a - centre) / near - (b - centre) / far) / gap
        return quotient, 2 * noise / min(step, abs(far)) / abs(gap)

    def extrapolate(self, order: int, side: int, top: int) -> Limit:
        """The derivative, from the steps at and below rung `top`."""
        tables = {m: Richardson(1 if side else 2) for m in ((order,) if side else (1, 2))}
        best = UNKNOWN
        for rung in range(top, max(top - MOST_RUNGS, self.lowest - 12), -1):
            step = self.step(rung)
            limits = {
                m: table.add(step, *self._quotient(m, side, rung)) for m, table in tables.items()
            }
            limit = limits[order]
            if limit is UNKNOWN:
                return UNKNOWN
            if not side:
                # Central quotients are blind to half of the function: a kink shows in the other.
                other = limits[3 - order].truncation
                other *= step if order == 1 else 1 / self.step(top)
                limit = limit._replace(truncation=max(limit.truncation, other))
            if limit.settled:
                return limit
            best = limit
        return best
