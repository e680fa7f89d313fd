"""A mode in closed form, as users see it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy import Basic, Expr, ImmutableMatrix, Symbol

from symderive.core.claims import Step
from symderive.core.contractions import symbols_in
from symderive.core.display import Block, Text, conditions_block, math
from symderive.core.names import canonical
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Joint
from symderive.core.scope import Scope
from symderive.derive.results import Derived
from symderive.derive.values import value_of

Point = dict[Symbol, Expr]


class ByName(Mapping[str, Any]):
    """A SymPy expression for each variable, under any spelling of its name."""

    def __init__(self, values: Mapping[str, Basic]) -> None:
        self._values = values

    def __getitem__(self, name: object) -> Any:
        return self._values[canonical(str(name))]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Stationary(NamedTuple):
    """A point where the gradient vanishes. It is a "maximum" where `requires` holds."""

    point: Point
    kind: str
    hessian: ImmutableMatrix
    requires: Basic


def for_users(expr: Basic, joint: Joint) -> Basic:
    """Plain SymPy. What depends on bound data alone becomes a number."""
    known = {*joint.data.values, *(each.name for each in joint.data.sizes)}
    names = {each.name for each in symbols_in(expr)}
    if names and names <= known and isinstance(expr, Expr):
        return sympy.Float(number(expr, joint))
    return to_plain(expr, joint.scope)


def number(expr: Expr, joint: Joint) -> float:
    if not symbols_in(expr):
        found = complex(expr.evalf(30, chop=1e-100))
        return found.real if abs(found.imag) <= 1e-20 * abs(found) else np.nan
    return float(value_of(expr, joint.scope.holding(joint.scope.names), joint.data, {}))


@dataclass(frozen=True, repr=False, eq=False)
class ExactMode(Derived, Mapping[str, Any]):
    """A mode in closed form: a mapping from each variable's name to a SymPy expression.

    It holds under `conditions`. `stationary` lists every real stationary point that was found in
    the support, as its values and its kind: "maximum", "minimum", "saddle" or "singular".
    """

    joint: Joint
    found: tuple[Stationary, ...]
    scope: Scope
    requires: Basic
    derivation: tuple[Step, ...]
    notes: tuple[str, ...]
    status = "interior"
    method = "analytic"

    def _values(self, of: Stationary) -> ByName:
        return ByName({x.name: for_users(value, self.joint) for x, value in of.point.items()})

    def __getitem__(self, name: object) -> Any:
        return self._values(self.found[0])[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.joint.scope.names)

    def __len__(self) -> int:
        return len(self.joint.scope.names)

    @property
    def stationary(self) -> tuple[tuple[ByName, str], ...]:
        return tuple((self._values(each), each.kind) for each in self.found)

    @property
    def others(self) -> tuple[ByName, ...]:
        return tuple(values for values, kind in self.stationary[1:] if kind == "maximum")

    def equations(self, of: Stationary) -> list[Block]:
        def line(x: Symbol, value: Expr) -> Block:
            shown = for_users(value, self.joint)
            tail = (" ≈ ", shown.evalf(12)) if shown.isnumber and not value.is_Rational else ()
            return math(x, " = ", value, *tail, scope=self.scope)

        return [line(x, value) for x, value in of.point.items()]

    def remarks(self) -> list[Block]:
        blocks = conditions_block(self.requires, self.scope)
        for each in self.found[1:]:
            blocks += [Text(f"Another stationary point ({each.kind}):"), *self.equations(each)]
            blocks += conditions_block(each.requires, self.scope)
        return blocks + [Text(note) for note in self.notes]

    def describe(self) -> list[Block]:
        return [*self.equations(self.found[0]), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "mode": {x.name: to_text(v, self.scope) for x, v in self.found[0].point.items()},
            "conditions": to_text(self.requires, self.scope),
            "method": self.method,
            "notes": list(self.notes),
        }
