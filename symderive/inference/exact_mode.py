"""A mode in closed form, as users see it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr, ImmutableMatrix, Rational, Symbol

from symderive.core.claims import Step
from symderive.core.contractions import symbols_in
from symderive.core.display import Block, Text, conditions_block, math
from symderive.core.names import canonical
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Joint
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditions import assuming
from symderive.derive.results import Derived
from symderive.derive.values import value_of

_DIGITS = 60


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


@dataclass(frozen=True, eq=False)
class Stationary:
    """A point where the joint's gradient vanishes. It is of its `kind` where `requires` holds.

    `roots` are the symbols in it that stand for real roots of polynomials.
    """

    joint: Joint
    point: dict[Symbol, Expr]
    roots: dict[Symbol, Expr]
    hessian: ImmutableMatrix
    kind: str = "maximum"
    requires: Basic = sympy.true

    @property
    def scope(self) -> Scope:
        """The names that the point is written in."""
        own = self.joint.scope
        facts = tuple(fact for fact in own.facts if not symbols_in(fact) & {*self.point})
        scope = assuming(Scope((), own.parameters, facts), self.joint.conditions)
        for name, root in self.roots.items():
            near = Rational(str(root.evalf(8)))
            bracket = Declaration(name.name, (), near - abs(near) / 10**5, near + abs(near) / 10**5)
            scope = replace(scope, parameters=(*scope.parameters, bracket))
        return scope

    @property
    def conditions(self) -> Basic:
        """`requires`, and the equations of the roots."""
        equations = (sympy.Eq(root.poly.as_expr(name), 0) for name, root in self.roots.items())
        return sympy.And(self.requires, *equations)

    def number(self, expr: Expr) -> float:
        """The value of an expression in the bound data, or NaN if it is not real."""
        expr = expr.xreplace({name: root.evalf(_DIGITS) for name, root in self.roots.items()})
        if symbols_in(expr):
            return float(value_of(expr, self.scope, self.joint.data, {}))
        found = complex(expr.evalf(_DIGITS // 2, chop=1e-100))
        return found.real if abs(found.imag) <= 1e-20 * abs(found) else np.nan

    def for_users(self, expr: Expr) -> Expr:
        """Plain SymPy. What depends on bound data alone becomes a number."""
        data, names = self.joint.data, {each.name for each in symbols_in(expr)}
        if names and names <= {*data.values, *(each.name for each in data.sizes)}:
            return sympy.Float(self.number(expr))
        plain = {to_plain(name, self.scope): root for name, root in self.roots.items()}
        return to_plain(expr, self.scope).xreplace(plain)

    @property
    def values(self) -> ByName:
        return ByName({x.name: self.for_users(value) for x, value in self.point.items()})

    def equations(self) -> list[Block]:
        def line(x: Symbol, value: Expr) -> Block:
            is_known = not value.is_Rational and not self.for_users(value).free_symbols
            tail = (" ≈ ", f"{self.number(value):.12g}") if is_known else ()
            return math(x, " = ", value, *tail, scope=self.scope)

        return [line(x, value) for x, value in self.point.items()]

    def provisos(self) -> list[Block]:
        roots: list[Block] = [
            Text("where ", name, f" ≈ {float(root):.12g} is a root of ", root.poly.as_expr(name))
            for name, root in self.roots.items()
        ]
        return roots + conditions_block(self.requires, self.scope)


@dataclass(frozen=True, repr=False, eq=False)
class ExactMode(Derived, Mapping[str, Any]):
    """A mode in closed form: a mapping from each variable's name to a SymPy expression.

    It holds under `conditions`. `stationary` lists the real stationary points that were found in
    the support, each as its values and its kind: "maximum", "minimum", "saddle" or "singular".
    """

    found: tuple[Stationary, ...]
    scope: Scope
    requires: Basic
    derivation: tuple[Step, ...]
    notes: tuple[str, ...]
    method = "analytic"

    @property
    def status(self) -> str:
        return "interior" if self.found[0].kind == "maximum" else "degenerate"

    def __getitem__(self, name: object) -> Any:
        return self.found[0].values[name]

    def __iter__(self) -> Iterator[str]:
        return (x.name for x in self.found[0].point)

    def __len__(self) -> int:
        return len(self.found[0].point)

    @property
    def stationary(self) -> tuple[tuple[ByName, str], ...]:
        return tuple((each.values, each.kind) for each in self.found)

    @property
    def others(self) -> tuple[ByName, ...]:
        return tuple(each.values for each in self.found[1:] if each.kind == "maximum")

    def remarks(self) -> list[Block]:
        blocks = self.found[0].provisos()
        for each in self.found[1:]:
            heading = Text(f"Another stationary point ({each.kind}):")
            blocks += [heading, *each.equations(), *each.provisos()]
        return blocks + [Text(note) for note in self.notes]

    def describe(self) -> list[Block]:
        return [*self.found[0].equations(), *self.remarks()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "mode": {x.name: to_text(v, self.scope) for x, v in self.found[0].point.items()},
            "conditions": to_text(self.found[0].conditions, self.scope),
            "status": self.status,
            "method": self.method,
            "notes": list(self.notes),
        }
