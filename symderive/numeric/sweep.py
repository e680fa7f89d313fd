"""The error of each difference formula over a sweep of steps, split into its two causes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symderive.core.errors import InputError
from symderive.numeric.box import Function
from symderive.numeric.stencils import CENTRAL, SECOND, STENCILS, Stencil, difference

# The value at a rational point to `DIGITS` digits, or None outside the domain.
Exact = Callable[[tuple[Fraction, ...]], Fraction | None]
DIGITS = 90
_STEPS_PER_DECADE = 4
_MOST_STEPS = 120
# Round-off scatters from step to step, so a typical error is the median of this many.
_WINDOW = 5


def _slope(steps: np.ndarray, errors: np.ndarray) -> float:
    """The slope on log scales, as the median over all pairs. NaN if there is no error to fit."""
    x, y = np.log(steps[errors > 0]), np.log(errors[errors > 0])
    i, j = np.triu_indices(len(x), 1)
    return float(np.median((y[j] - y[i]) / (x[j] - x[i]))) if len(x) > 3 else np.nan


@dataclass(frozen=True, eq=False)
class Sweep:
    """One formula's absolute errors at each of `steps`, in its worst entry.

    `truncation` is the error of the formula in exact arithmetic, `roundoff` is what floating
    point adds, and `total` is the error of the result. `size` is that of the true derivative.
    """

    stencil: Stencil
    epsilon: float
    size: float
    steps: np.ndarray
    truncation: np.ndarray
    roundoff: np.ndarray
    total: np.ndarray

    @property
    def typical(self) -> np.ndarray:
        padded = np.pad(self.total, _WINDOW // 2, mode="edge")
        return np.median(sliding_window_view(padded, _WINDOW), axis=-1)

    def error_at(self, step: float) -> float:
        """The typical error of steps near this one."""
        return float(self.typical[np.abs(np.log(self.steps / step)).argmin()])

    @property
    def best_step(self) -> float:
        # Round-off can cancel truncation by luck, which no choice of step could rely on.
        padded = np.pad(self.truncation + self.roundoff, 1, mode="edge")
        return float(self.steps[sliding_window_view(padded, 3).mean(axis=-1).argmin()])

    @property
    def floor(self) -> float:
        """The typical error at the best step."""
        return self.error_at(self.best_step)

    @property
    def truncation_slope(self) -> float:
        """NaN where the formula is exact for this function."""
        return _slope(self.steps, self.truncation)

    @property
    def roundoff_slope(self) -> float:
        # At the shortest steps the values are equal, and the error stops growing.
        growing = self.steps >= self.epsilon ** (1 / self.stencil.derivative) * self.steps[-1] * 10
        return _slope(self.steps[growing], self.roundoff[growing])

    @property
    def step_exponent(self) -> Fraction:
        """In theory the best step is ε to this power, for a function of unit scale."""
        return Fraction(1, self.stencil.derivative + self.stencil.accuracy)

    @property
    def floor_exponent(self) -> Fraction:
        """In theory the least error is ε to this power."""
        return self.stencil.accuracy * self.step_exponent


def _exact_difference(
    stencil: Stencil, exact: Exact, point: np.ndarray, step: Fraction, axes: Sequence[int]
) -> Fraction:
    def value(moves: Sequence[int]) -> Fraction | None:
        moved = list(map(Fraction, point.tolist()))
        for axis, move in zip(axes, moves, strict=True):
            moved[axis] += move * step
        return exact(tuple(moved))

    if any(value(moves) is None for _, *moves in stencil.terms):
        raise ArithmeticError
    return stencil.apply(value, [step])


def sweeps(rounded: Function, exact: Exact, point: np.ndarray, axes: Sequence[int]) -> list[Sweep]:
    """Every formula along `axes` of a vector, in the floating-point type of `point`.

    Steps that leave the domain are dropped, and so is a formula that has too few left.
    """
    epsilon, exact = float(np.finfo(point.dtype).eps), cache(exact)
    sizes = [abs(float(point[axis])) or 1.0 for axis in axes]
    shortest, longest = 3.3 * epsilon * min(*sizes, 1), 0.37 * max(*sizes, 1)
    count = min(round(_STEPS_PER_DECADE * np.log10(longest / shortest)), _MOST_STEPS)
    steps = np.geomspace(shortest, longest, count).astype(point.dtype)
    vanishing = Fraction(min(*sizes, 1)) / 2**100

    centre = exact(tuple(map(Fraction, point.tolist()))) or Fraction(0)

    def true(stencil: Stencil, along: Sequence[int]) -> Fraction:
        return _exact_difference(stencil, exact, point, vanishing, along)

    for axis in axes:
        with suppress(ArithmeticError):
            slope, curvature = true(CENTRAL, [axis]), true(SECOND, [axis])
            # At a kink, the second difference times the step is the jump in the slope.
            if abs(curvature) * vanishing > (abs(slope) + Fraction(1, 10**9)) / 10**9:
                raise InputError("The formula has a kink at this point.", "Choose another.")

    def errors(stencil: Stencil, step: Any, along: Sequence[int]) -> list[float]:
        truth = true(stencil, along)
        formula = _exact_difference(stencil, exact, point, Fraction(float(step)), along)
        with np.errstate(all="ignore"):
            found = difference(stencil, rounded, point, np.full_like(point, step), along)
        computed = Fraction(float(found))
        # What is left at this level is the error of `truth` itself.
        noise = (abs(truth) + abs(centre)) / 10**28
        truncation = formula - truth if abs(formula - truth) > noise else 0
        return [float(abs(each)) for each in (truncation, computed - formula, computed - truth)]

    found = []
    for stencil in STENCILS:
        rows = []
        for step in steps if len(axes) >= stencil.axes else ():
            try:
                entries = [errors(stencil, step, at) for at in combinations(axes, stencil.axes)]
            except (ArithmeticError, ValueError):
                continue
            rows.append([float(step), *np.max(entries, axis=0)])
        if len(rows) >= _WINDOW:
            size = max(abs(true(stencil, at)) for at in combinations(axes, stencil.axes))
            found.append(Sweep(stencil, epsilon, float(size), *np.transpose(rows)))
    return found
