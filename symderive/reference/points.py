"""Seeded points. A value is drawn when first needed, as a simple rational within its bounds."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from flint import arb_mat, fmpq

from symderive.reference.balls import ONE, Real, Undefined, Value
from symderive.reference.context import Assumption, Kind
from symderive.reference.evaluation import Evaluator
from symderive.reference.matrices import entry
from symderive.reference.model import Model
from symderive.reference.quadrature import ACCURACY
from symderive.reference.variables import Key, Variable

Regime = Literal["simple", "plain", "small", "negative", "signed", "large", "far", "edge"]

_SIMPLE = (2, 1, 3, 4, 5)
_OFFSETS = (0, fmpq(1, 10), fmpq(-1, 10), fmpq(1, 2), 0, -1)
_SCALES = (fmpq(1, 300), fmpq(1, 20), ONE, fmpq(8), fmpq(70))


def _near(value: Real, rounding: object) -> Real:
    """A bound as a rational on its inner side."""
    return value if type(value) is fmpq else fmpq(rounding(float(value) * 64), 64)  # type: ignore[operator]


@dataclass(eq=False)
class Point:
    """The `number`th point of a model. Raising a name's salt draws it afresh.

    Under `abstract`, integrals are taken by an arbitrary measure on a few nodes. `origin` is the
    point from which this one was moved.
    """

    model: Model
    number: int = 0
    regime: Regime = "plain"
    assumptions: frozenset[Assumption] = frozenset()
    abstract: bool = False
    salts: dict[str, int] = field(default_factory=dict)
    values: dict[Key, Value] = field(default_factory=dict)
    origin: Point | None = None
    solved: bool = False
    accuracy: int = ACCURACY

    def __post_init__(self) -> None:
        self.evaluator = Evaluator(self)
        self.drawing: set[Key] = set()
        self.coefficients: dict[tuple, list] = {}

    def moved(self, values: Mapping[Key, Value]) -> Point:
        """This point with some values changed. Tied names follow."""
        variables = self.model.variables
        kept = {key: value for key, value in self.values.items() if not variables[key[0]].tie}
        return replace(self, values=kept | dict(values), origin=self.origin or self)

    def chance(self, name: str, *details: object) -> int:
        """A number that depends on nothing but this point and the arguments."""
        seed = zlib.crc32(f"{name}{details}{self.number},{self.salts.get(name, 0)}".encode())
        return (seed * 0x9E3779B97F4A7C15 >> 29) & 0xFFFFFFFF

    def fraction(self, name: str, *details: object) -> Real:
        """A rational strictly between 0 and 1."""
        chance = self.chance(name, *details)
        if self.regime == "simple":
            return fmpq(1 + chance % 3, 4)
        denominator = (17, 19, 23, 29, 31)[chance % 5]
        return fmpq(2 + chance // 5 % (denominator - 3), denominator)

    def assumes(self, kind: Kind, name: str = "") -> bool:
        return (kind, name) in self.assumptions

    def value(self, key: Key) -> Value:
        if (found := self.values.get(key)) is not None:
            return found
        if key in self.drawing:
            raise _Circular
        self.drawing.add(key)
        try:
            found = self.values[key] = self._draw(key)
        finally:
            self.drawing.discard(key)
        return found

    def _draw(self, key: Key) -> Real:
        name, indices, outcome = key
        variable = self.model.variables[name]
        structure = "positive definite" if self.assumes("symmetric", name) else variable.structure
        if variable.options:
            option = variable.options[self.chance(*key) % len(variable.options)]
            return self.evaluator.value(option)
        if structure == "sign":
            return fmpq((-1) ** self.number)
        if structure == "event":
            return fmpq(self.chance(*key) % 2)
        if structure == "simplex" and indices and variable.sizes and variable.sizes[-1]:
            count = self.evaluator.count(variable.sizes[-1])
            shares = [self.fraction(name, indices[:-1], outcome, k) for k in range(count)]
            return shares[(indices[-1] - 1) % count] / sum(shares)
        if len(indices) >= 2 and structure in ("symmetric", "positive definite", "diagonal"):
            *leading, row, column = indices
            if structure == "diagonal" and row != column:
                return fmpq(0)
            if row > column:
                return self.value((name, (*leading, column, row), outcome))
            if structure == "positive definite":
                return self._definite(key)
        lower, upper = self._bounds(variable, indices)
        return (self._integer if variable.integer else self._real)(key, variable, lower, upper)

    def _definite(self, key: Key) -> Real:
        """An entry of a dominant diagonal plus a term of rank one, scaled on both sides."""
        name, (*leading, row, column), outcome = key
        part = self.fraction(*key)
        entry = (2 * part - 1) / 3 if row != column else 2 + part
        if self.regime == "simple":
            return entry * 12
        first, second = (self.fraction(name, leading, outcome, at) for at in (row, column))
        scales = [self.fraction(name, leading, outcome, at, "scale") for at in (row, column)]
        weight = 4 ** (self.chance(name) % 4)
        return (entry + weight * (2 * first - 1) * (2 * second - 1)) * scales[0] * scales[1]

    def _bounds(
        self, variable: Variable, indices: tuple[int, ...]
    ) -> list[tuple[Real, bool] | None]:
        ends: list[tuple[Real, bool] | None] = [None, None]
        for bound in variable.bounds:
            if bound.value.level > len(indices):
                continue
            try:
                value = self.evaluator.at_indices(bound.value, indices)
            except _Circular:
                continue
            if value is None:
                continue
            if type(value) is arb_mat:
                value = entry(value, indices)
            near = _near(value, math.ceil if bound.side > 0 else math.floor)
            known = ends[bound.side < 0]
            if known is None or (near - known[0]) * bound.side > 0:
                ends[bound.side < 0] = near, bound.inclusive and near is value
        return ends

    def _rank(self, name: str, role: str) -> tuple[int, int]:
        """Where a name stands among those of its role, the usual sample sizes first."""
        variables = self.model.variables
        peers = [each for each, known in list(variables.items()) if getattr(known, role)]
        peers.sort(key=lambda each: (each not in ("n", "N"), each))
        return peers.index(name), len(peers)

    def _integer(self, key: Key, variable: Variable, *ends: tuple[Real, bool] | None) -> Real:
        name, indices, outcome = key
        chance, is_fresh = self.chance(*key), name not in self.salts and not indices and not outcome
        lower = ends[0] and int(ends[0][0].ceil() if ends[0][1] else ends[0][0].floor() + 1)
        upper = ends[1] and int(ends[1][0].floor() if ends[1][1] else ends[1][0].ceil() - 1)
        if variable.counts:
            rank, count = self._rank(name, "counts")
            usual = 2 + chance % (2 if indices else 4)
            if is_fresh:
                top = min(count, 4) + self.number % 2 + (count == 1) * (self.number % 3)
                usual = 2 + (top - 1 - rank) % top
            if self.regime in ("far", "edge") and count == 1 and not indices:
                usual = 2 + chance % 5 if self.model.has_elements else 1 + chance % 40
        elif variable.indexes and is_fresh:
            rank, _ = self._rank(name, "indexes")
            stride = 1 if self.assumes("distinct") else self.number // 2 + 1
            first = 1 if lower is None else lower
            has_sizes = any(each.counts for each in self.model.variables.values())
            span = max(upper - first + 1, 1) if upper is not None else 2 if has_sizes else 4
            usual = first + (self.number + rank * stride) % span
        elif lower is not None and upper is not None:
            usual = lower + chance % max(upper - lower + 1, 1)
        elif variable.indexes:
            usual = 1 + chance % 2
        elif self.regime in ("far", "edge", "signed"):
            usual = (lower if lower is not None else -3) + chance % (
                40 if self.regime == "far" else 9
            )
        else:
            usual = 4 + chance % 4 if name in ("n", "N") else (self.regime == "simple") + chance % 4
        if lower is not None and usual < lower:
            usual = lower + chance % 3
        if upper is not None and usual > upper:
            usual = upper - chance % (3 if lower is None else max(upper - lower + 1, 1))
        if lower is not None and usual < lower:
            raise self._empty(name)
        return fmpq(usual)

    def _real(self, key: Key, variable: Variable, *ends: tuple[Real, bool] | None) -> Real:
        lower, upper = ends
        value = self._unbounded(key)
        if self.regime == "edge" and self.chance(*key, "edge") % 3 == 0:
            value = next((end[0] for end in ends if end and end[1]), value)
        is_above = not lower or value > lower[0] or (lower[1] and value == lower[0])
        is_below = not upper or value < upper[0] or (upper[1] and value == upper[0])
        if is_above and is_below:
            return value
        if not (lower and upper):
            distance = abs(value) or ONE
            return lower[0] + distance if lower else upper[0] - distance  # type: ignore[index]
        if lower[0] >= upper[0]:
            raise self._empty(key[0])
        part = self.fraction(*key)
        if self.regime == "far":
            part = part / 40 if self.chance(*key) % 2 else 1 - part / 40
        return lower[0] + (upper[0] - lower[0]) * part

    def _empty(self, name: str) -> Undefined:
        return Undefined(
            f"the bounds on {name} leave no room",
            frozenset().union(*(b.value.names for b in self.model.variables[name].bounds)),
        )

    def _unbounded(self, key: Key) -> Real:
        name, indices, outcome = key
        chance, salt, regime = self.chance(*key, "size"), self.salts.get(name, 0), self.regime
        if regime == "simple" and salt < 2:
            plain = not (indices or outcome or salt) and name in self.model.names
            at = sorted(self.model.names).index(name) if plain else chance
            value = fmpq(_SIMPLE[at % 5])
        elif regime == "small" or (salt and chance % 2):
            value = self.fraction(*key)
        else:
            value = (
                self.fraction(*key) * (2 + chance // 2 % 3) * (1 + (salt > 3) * (chance // 8 % 3))
            )
        if regime == "far":
            value *= _SCALES[chance // 64 % 5]
        elif regime == "large" and not salt:
            value += max(4, 2 * self.model.landmarks[-1])
            value *= 1 if self.number < 6 else -1
        elif regime == "edge":
            marks, turn = (
                self.model.landmarks,
                self.number // 2 if len(self.values) == salt == 0 else chance,
            )
            value = marks[turn % len(marks)] + _OFFSETS[turn // len(marks) % len(_OFFSETS)]
        may_be_negative = regime in ("negative", "signed", "far", "edge") or salt > 5
        if self.assumes("positive", name):
            return abs(value) or ONE
        if regime == "negative" and not salt and not indices:
            return -value
        return -value if may_be_negative and chance // 4096 % 2 else value


class _Circular(Exception):
    """A bound depends on the value that it bounds. The model's checks enforce it instead."""
