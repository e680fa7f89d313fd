"""Integrals as balls. The mass is located first, and each end is tested on its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from flint import arb, ctx

from symderive.reference import landmarks
from symderive.reference.balls import (
    ZERO,
    Diverges,
    Imprecise,
    NoValue,
    Real,
    exact,
    log_size,
    precision,
    size,
    widened,
)

Function = Callable[[Real], Real]

ACCURACY = 32
_LEVELS = 6
_HALVINGS = 6
_LAST_STEP = 11.0
_FAR = (3, 6, 40, 80, 160)
# A stretched exponential may start to fall only as far out as this.
_FURTHEST = 10**7


def integrate(
    function: Function,
    lower: Real | None,
    upper: Real | None,
    exponents: Sequence[Function] = (),
    switches: Sequence[Function] = (),
    accuracy: int = ACCURACY,
) -> Real:
    """The integral from `lower` up to `upper`, where None is infinite, to about `accuracy` bits.

    A narrow peak that hides beside a wide one still shows in the `exponents` of the integrand, and
    its kinks and poles lie at the zeros of the `switches`.
    """
    cuts, peak = _cuts(function, lower, upper, exponents, switches)
    rule = _Rule(function, accuracy)
    pieces = list(pairwise([lower, *cuts, upper]))
    # The heaviest pieces go first, so that the light ones need little accuracy.
    pieces.sort(key=lambda ends: not any(end is peak for end in ends))
    total, failures = ZERO, []
    for start, end in pieces:
        try:
            total = total + rule.piece(start, end)
        except (Diverges, Imprecise) as failure:
            failures.append(failure)
    if diverging := [failure for failure in failures if isinstance(failure, Diverges)]:
        signs = {getattr(failure, "sign", 0) for failure in failures}
        raise Diverges(str(diverging[0]), signs.pop() if len(signs) == 1 else 0)
    if failures:
        raise failures[0]
    return total


def _cuts(
    function: Function,
    lower: Real | None,
    upper: Real | None,
    exponents: Sequence[Function],
    switches: Sequence[Function],
) -> tuple[list[Real], Real]:
    """Where to split the interval, and which of those places is the highest."""
    low = -math.inf if lower is None else float(lower)
    high = math.inf if upper is None else float(upper)
    points = landmarks.grid(low, high)
    sharp = {x for each in switches for x in landmarks.zeros(_curve(each, float), points)}
    height = _curve(function, log_size)
    tops = [top.place for u in exponents for top in landmarks.peaks(_curve(u, float), points)]
    points = sorted({*points, *tops, *map(float, sharp)})
    found = sorted(landmarks.peaks(height, points), key=lambda top: -top.height)[:8]
    found = [top for top in found if top.height + math.log1p(top.width) > found[0].height - 60]
    tops = [top.place for top in found]
    places: set[Any] = {
        *sharp,
        *(
            x
            for x, _, width in found
            if all(abs(x - at) > 1e-9 * (1 + abs(x)) + width / 2 for at in sharp)
        ),
    }
    for top in (top for top in found if top.place in places and top.width > 1e-13 * abs(top.place)):
        for side, end in ((-1, low), (1, high)):
            room = min(
                gap for x in (end, *places) if (gap := side * (x - top.place)) > 1e-9 * top.width
            )
            if room > 50 * top.width and (room < math.inf or len(found) > 1):
                places.add(top.place + side * 10 * top.width)
    cuts = {x: exact(x) for x in sorted(places) if low < x < high}
    if not cuts and lower is None and upper is None:
        return [ZERO], ZERO
    return list(cuts.values()), cuts.get(tops[0]) if tops else None


def _curve(function: Function, measure: Callable[[Real], float]) -> landmarks.Curve:
    def curve(x: float) -> float:
        try:
            return measure(function(arb(x)))
        except NoValue:
            return math.nan

    return curve


@lru_cache(maxsize=20_000)
def _node(kind: str, step: float, bits: int) -> tuple[Real, Real]:
    """A double exponential rule's distance from the end, and its weight, on a unit scale."""
    t = arb(step)
    if kind == "fast":
        distance = (t - (-t).exp()).exp()
        return distance.mid(), distance * (1 + (-t).exp())
    if kind == "slow":
        distance = (1.5 * t.sinh()).exp()
        return distance.mid(), distance * 1.5 * t.cosh()
    distance = 1 / (1 + (3 * abs(t).sinh()).exp())
    return distance.mid(), distance * (1 - distance) * 3 * t.cosh()


class _Rule:
    """Integrates piece after piece, each to a share of the mass seen so far."""

    def __init__(self, function: Function, accuracy: int) -> None:
        self.function = function
        self.tolerance = arb(2) ** -accuracy
        self.levels = _LEVELS + (accuracy > 40) + (accuracy > 90)
        self.mass = arb(0)

    def beside(self, end: Real, offset: Real) -> Real:
        """The function at ``end + offset``, with the precision that keeps the two apart."""
        lost = log_size(end) - log_size(offset) if abs(offset) < 1e-9 and end != 0 else 0
        if lost < 20:
            return self.function(end + offset)
        if lost > 8000:
            raise Imprecise("an integrand is too singular at an end")
        with precision(ctx.prec + 64 * math.ceil(lost / 44)):
            return self.function(end + offset)

    def piece(self, start: Real | None, end: Real | None, halvings: int = _HALVINGS) -> Real:
        if start is None or end is None:
            return self.tail(end, -1) if start is None else self.tail(start, 1)
        length = arb(end - start)

        def term(step: float) -> Real:
            distance, weight = _node("finite", step, ctx.prec)
            anchor, offset = (start, length) if step < 0 else (end, -length)
            return self.beside(anchor, distance * offset) * weight * length

        try:
            value = self.trapezoid(term, 3.0)
        except Imprecise:
            self.require_convergence(start, length, -1)
            self.require_convergence(end, -length, -1)
            raise
        if value is not None:
            return value
        if not halvings:
            raise Imprecise("quadrature did not converge")
        middle = (start + end) / 2
        return self.piece(start, middle, halvings - 1) + self.piece(middle, end, halvings - 1)

    def tail(self, start: Real, direction: int) -> Real:
        self.require_convergence(start, direction * (1 + size(start)), 1)
        scale = self.scale(start, direction)
        bulk = self.weight(start, scale)
        fast = not self.weight(start, scale * 200) > bulk * self.tolerance

        def term(step: float) -> Real:
            distance, weight = _node("fast" if fast else "slow", step, ctx.prec)
            return self.beside(start, distance * scale) * weight * abs(scale)

        if not fast and self.signs(start, scale * 2**12) >= {-1, 1}:
            return self.oscillating(start, direction)
        try:
            value = self.trapezoid(term, 2.0)
        except Imprecise:
            self.require_convergence(start, scale, -1)
            raise
        if value is None:
            middle = start + scale * 4
            if abs(scale) > 1e30 or not fast:
                raise Imprecise("quadrature did not converge")
            near = self.piece(*((start, middle) if direction > 0 else (middle, start)))
            return near + self.tail(middle, direction)
        return value

    def weight(self, end: Real, offset: Real) -> Real:
        """About how much mass lies at this distance from an end; 0 if that cannot be told."""
        try:
            return abs(self.beside(end, offset) * offset).lower().max(arb(0))
        except Imprecise:
            return arb(0)

    def scale(self, start: Real, direction: int) -> Real:
        """The offset from `start` at which most of the mass lies."""
        best = arb(direction * 1.03)
        heaviest = self.weight(start, best)
        for factor in (3, arb(1) / 3):
            for _ in range(150):
                weight = self.weight(start, offset := (best * factor).mid())
                is_lost = factor < 1 and heaviest == 0
                if not (weight > heaviest * 1.05 or is_lost):
                    break
                best, heaviest = offset, weight
        return best if heaviest > 0 else arb(direction)

    def signs(self, end: Real, offset: Real) -> set[int]:
        values = (self.beside(end, (offset * (1 + math.sqrt(k) / 3)).mid()) for k in range(12))
        return {(value > 0) - (value < 0) for value in values}

    def require_convergence(self, end: Real, scale: Real, outward: int) -> None:
        """Raise Diverges if each tenfold stretch, far out or close in, holds no less mass."""
        offsets, weights = [], []
        for bits in (*_FAR, _FURTHEST):
            try:
                offset = scale * arb(2) ** (outward * bits)
                weights.append(abs(self.beside(end, offset) * offset))
            except Imprecise:
                break
            offsets.append(offset)
            if len(weights) > 3 and not weights[-1] > weights[-2] * 0.9999:
                return
            if len(weights) == 3 and not weights[-1] > weights[0] * 2.0**-60:
                return
        # Probes that stop short must have stopped by overflowing.
        if len(weights) < len(_FAR) and not (weights[1:] and weights[-1] > weights[-2] * 2**60):
            return
        signs = set().union(*(self.signs(end, offset) for offset in offsets[1 : len(_FAR)]))
        if signs in ({1}, {-1}):
            place = f"{float(end):.6g}" if outward < 0 else "∞" if scale > 0 else "-∞"
            raise Diverges(f"the integral diverges at {place}", signs.pop())

    def oscillating(self, start: Real, direction: int) -> Real:
        """A tail that decays as it oscillates, cut off smoothly at two distances."""
        near, far = (
            max(size(self.function(start + direction * arb(d + k / 3))) for k in range(12))
            for d in (2**10, 2**30)
        )
        if not far < near / 4:
            raise Imprecise("an integrand oscillates without decaying")

        def cut_off(width: int) -> Real:
            def faded(distance: Real) -> Real:
                fading = arb(distance / width - 6).erfc() / 2
                return self.function(start + direction * distance) * fading

            rule = _Rule(faded, ACCURACY)
            ends = [exact(k * width) for k in range(13)]
            return sum((rule.piece(a, b) for a, b in pairwise(ends)), ZERO)

        first, second = cut_off(11), cut_off(17)
        if not abs(second - first) < 1e-7 * abs(second):
            raise Imprecise("an oscillating tail did not settle")
        return widened(second, second - first)

    def trapezoid(self, term: Callable[[float], Real], reach: float) -> Real | None:
        """The integral of `term` over the line, or None if halving the step does not settle it."""
        terms = {0.0: term(0.0)}
        left, right = (self.extent(term, terms, side, reach) for side in (-0.5, 0.5))
        total = sum(value for step, value in terms.items() if left <= step <= right) / 2
        mass = sum(map(size, terms.values())) / 2
        cut = size(terms[left]) + size(terms[right])
        for level in range(2, self.levels):
            width = 0.5**level
            count = round((right - left) / (2 * width))
            new = [term(left + (2 * k + 1) * width) for k in range(count)]
            before, total = total, total / 2 + sum(new) * width
            mass = mass / 2 + sum(map(size, new)) * width
            change = size(total - before)
            if change <= (self.tolerance * (mass + self.mass)).mid() + arb(total).rad():
                self.mass += mass
                return widened(total, change + cut)
        return None

    def extent(
        self, term: Callable[[float], Real], terms: dict[float, Real], stride: float, reach: float
    ) -> float:
        """March outwards, at least to `reach`, and return the step past which nothing counts."""
        step, edge = 0.0, stride
        while abs(step) < _LAST_STEP:
            step += stride
            floor = (max(self.mass.mid(), *map(size, terms.values())) * self.tolerance / 64).mid()
            try:
                terms[step] = value = arb(term(step))
            except Imprecise:
                if edge != step or (step != stride and size(terms[step - stride]) < floor * 2**12):
                    return edge if edge != step else step - stride
                raise
            if edge != step and value.contains(0):
                terms[step] = ZERO
            elif size(value) > floor or size(value) > size(terms[step - stride]):
                edge = step + stride
                continue
            if abs(step) >= reach and edge != step:
                return edge
        raise Imprecise("an integrand does not decay at an end")
