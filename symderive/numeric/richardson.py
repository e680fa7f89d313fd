"""Extrapolation of difference quotients to a step of zero, with a bound on its error."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple


class Limit(NamedTuple):
    """An extrapolated quotient. It is settled once more steps could only add noise."""

    value: float
    truncation: float
    roundoff: float
    step: float

    @property
    def error(self) -> float:
        return self.truncation + self.roundoff

    @property
    def settled(self) -> bool:
        return self.truncation <= self.roundoff < math.inf

    def agrees(self, other: Limit) -> bool:
        return abs(self.value - other.value) <= self.error + other.error


UNKNOWN = Limit(math.nan, math.inf, math.inf, math.nan)


class Richardson:
    """Takes quotients at falling steps, whose errors are series in ``step ** power``."""

    def __init__(self, power: int) -> None:
        self.power = power
        self.steps: list[float] = []
        self._quotients: list[float] = []
        self._noises: list[float] = []
        self._weights: list[float] = []
        self._changes: list[float] = []
        self._value = 0.0

    def add(self, step: float, quotient: float, noise: float) -> Limit:
        """The limit of the polynomial through every quotient so far."""
        ratios = [(step / earlier) ** self.power for earlier in self.steps]
        self._weights = [w * r / (r - 1) for w, r in zip(self._weights, ratios, strict=True)]
        self._weights.append(1 / math.prod(1 - r for r in ratios))
        self.steps.append(step)
        self._quotients.append(quotient)
        self._noises.append(noise)
        value, roundoff = quotient, 0.0
        for weight, each, its_noise in zip(
            self._weights, self._quotients, self._noises, strict=True
        ):
            value += weight * (each - quotient)
            roundoff += abs(weight) * its_noise
        if ratios:
            self._changes.append(abs(value - self._value))
        self._value = value
        if not math.isfinite(value):
            return UNKNOWN
        return Limit(value, self._remainder(roundoff), roundoff, step)

    def _remainder(self, roundoff: float) -> float:
        """The sum of the changes still to come, from the rate at which they have been falling."""
        changes = self._changes[-3:]
        if len(changes) < 2:
            return math.inf
        if max(changes[-2:]) <= roundoff:
            return changes[-1] / 2
        rates = [b / a if b < a else 1.0 for a, b in pairwise(changes)]
        rate = max(rates) if len(rates) > 1 else math.sqrt(rates[0])
        # One change can be small by accident, so it counts for no less than its forecast.
        last = max(changes[-1], changes[-2] * rates[0] / 8)
        return 2 * last * rate / max(1 - rate, 0.1)
