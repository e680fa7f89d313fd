"""What a singular Hessian leaves unknown, and the combinations that it still pins down."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

import numpy as np

from symderive.inference.modes import Mode

# The share of a direction, in units of the conditional deviations, that is only rounding.
NEGLIGIBLE = 1e-6


class Combination(NamedTuple):
    """A function of the variables that the density identifies, with its value and deviation."""

    formula: str
    value: float
    sd: float


def reduced_rows(rows: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The reduced echelon form of independent rows, with pivots as far right as they can be."""
    rows, pivots = rows / np.abs(rows).max(axis=1, keepdims=True), []
    for k, row in enumerate(rows):
        pivot = int(np.flatnonzero(np.abs(row) > 0.01 * np.abs(row).max())[-1])
        row /= row[pivot]
        others = np.arange(len(rows)) != k
        rows[others] -= np.outer(rows[others, pivot], row)
        pivots.append(pivot)
    return np.where(np.abs(rows) > NEGLIGIBLE, rows, 0.0), pivots


def leading_one(weights: np.ndarray) -> np.ndarray:
    return weights / weights[np.flatnonzero(weights)[0]] + 0.0


def sum_text(weights: np.ndarray, names: Sequence[str]) -> str:
    text = ""
    for at in np.flatnonzero(weights).tolist():
        size = f"{abs(weights[at]):.5g}"
        text += (
            (" - " if weights[at] < 0 else " + ") + ("" if size == "1" else f"{size}*") + names[at]
        )
    return text.removeprefix(" + ")


def _small_powers(weights: np.ndarray) -> list[Fraction] | None:
    powers = [Fraction(each).limit_denominator(4) for each in weights]
    fits = all(
        abs(p - w) < 1e-5 * abs(w) + 1e-12 and abs(p) <= 6
        for p, w in zip(powers, weights, strict=True)
    )
    return powers if fits else None


def _product_text(powers: list[Fraction], names: Sequence[str]) -> str:
    text = ""
    for power, name in zip(powers, names, strict=True):
        size = abs(power)
        exponent = "" if size == 1 else f"^{size}" if size.denominator == 1 else f"^({size})"
        text += ("*" if power > 0 else "/") + name + exponent if power else ""
    return text[1:]


class Ridge:
    """The flat directions at a mode, given as the columns of `null` in the declared entries.

    `units` are the entries' own scales, and `covariance` is right for what is identified.
    """

    def __init__(
        self, mode: Mode, null: np.ndarray, units: np.ndarray, covariance: np.ndarray
    ) -> None:
        self._mode, self._covariance = mode, covariance
        self._names = mode.surface.space.declared.names
        rows, self._pivots = reduced_rows(null.T / units)
        self.directions = rows * units
        self.unidentified = rows.any(axis=0)

    def moves(self, slopes: np.ndarray) -> np.ndarray:
        """For each row of slopes, whether its function changes along the ridge."""
        change, terms = slopes @ self.directions.T, np.abs(slopes) @ np.abs(self.directions.T)
        return (np.abs(change) > 10 * NEGLIGIBLE * terms).any(axis=-1)

    def _is_level(self, point: np.ndarray, outside: bool = False) -> bool:
        surface = self._mode.surface
        with np.errstate(all="ignore"):
            rise = surface.values(surface.space.to_free(point)) + self._mode.log_density
        return bool(rise < 1e-6) if np.isfinite(rise) else outside

    @property
    def is_straight(self) -> bool:
        x = self._mode.vector
        lengths = 0.1 / np.abs(self.directions / np.where(x, x, 1)).max(axis=1, keepdims=True)
        # An entry near zero makes the first step too short to show a bend.
        return all(
            self._is_level(x + length * direction) and self._is_level(x + 10 * direction, True)
            for length, direction in zip(lengths[:8], self.directions, strict=False)
        )

    def _exponential(self, weights: np.ndarray) -> tuple[str, float, np.ndarray] | None:
        """The text, value and slopes of a*exp(k*b), if that is what the ridge holds constant."""
        x, entries = self._mode.vector, np.flatnonzero(weights)
        for a, b in permutations(entries) if len(entries) == 2 and not self.is_straight else ():
            with np.errstate(all="ignore"):
                rate, moved, slopes = weights[b] / (weights[a] * x[a]), x.copy(), 0 * weights
                moved[[a, b]] = x[a] * np.e, x[b] - 1 / rate
                value = x[a] * np.exp(rate * x[b])
            if np.isfinite(value) and self._is_level(moved):
                slopes[[a, b]] = value / x[a], value * rate
                exponent = sum_text(np.array([rate]), [self._names[b]]).replace(" - ", "-")
                return f"{self._names[a]}*exp({exponent})", value, slopes
        return None

    def combinations(self) -> list[Combination]:
        """Sums that are constant along a straight ridge, and products along a power law."""
        x, found = self._mode.vector, []
        with np.errstate(all="ignore"):
            rates = np.where(self.directions != 0, self.directions / x, 0.0)
            rates /= np.abs(rates).max(axis=1, keepdims=True)
        for at in np.flatnonzero(self.unidentified):
            if at in self._pivots:
                continue
            weights = np.zeros(len(x))
            weights[at] = 1
            for direction, pivot in zip(self.directions, self._pivots, strict=True):
                weights[pivot] = -direction[at] / direction[pivot]
            weights = leading_one(weights)
            own = rates[(self.directions[:, weights != 0] != 0).any(axis=1)]
            powers = _small_powers(leading_one(weights * x)) if x[weights != 0].all() else None
            if powers and all(self._is_level(x * np.exp(0.3 * rate)) for rate in own):
                exponents = np.array(powers, float)
                value, text = np.prod(x**exponents), _product_text(powers, self._names)
                weights = value * exponents / np.where(x, x, 1)
            elif pair := self._exponential(weights):
                text, value, weights = pair
            else:
                value, text = weights @ x, sum_text(weights, self._names)
            found.append(
                Combination(text, float(value), float(weights @ self._covariance @ weights) ** 0.5)
            )
        return found
