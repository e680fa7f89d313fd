"""What the layers work on: an expression with its scope and its data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import sympy
from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Axis
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError
from symderive.core.logs import log_of
from symderive.core.scope import Declaration, Scope

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, eq=False)
class Data:
    """Checked values for parameters, and the sizes that follow from them.

    `values` are read-only float64 arrays (0-d for scalars), or int64 where the name is used as an
    index; those are in range. `labels` name the positions along an axis, by its size symbol.
    """

    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    sizes: Mapping[Symbol, int] = field(default_factory=dict)
    labels: Mapping[Expr, tuple[object, ...]] = field(default_factory=dict)

    def length(self, size: Expr) -> int:
        """The number that a size, or an expression in sizes, stands for."""
        found = sympy.S(size).xreplace(self.sizes)
        if not sympy.S(found).is_Integer:
            raise InputError(
                f"The size {size} is not known.",
                "Bind the data with .given(...), or declare a range, as in b[k in 0..4].",
            )
        return int(found)

    def shape(self, declaration: Declaration) -> tuple[int, ...]:
        return tuple(self.length(axis.size) for axis in declaration.axes)


@dataclass(frozen=True, eq=False)
class Problem:
    """A formula: a scalar, a `Tabulated`, or an ImmutableDenseNDimArray of scalars.

    Data are never substituted into `expr`. It holds where `conditions` do, and `steps` led to it.
    """

    expr: Basic
    scope: Scope
    data: Data = field(default_factory=Data)
    conditions: Basic = sympy.true
    steps: tuple[Step, ...] = ()

    def mapped(self, change: Callable[[Basic], Basic]) -> Problem:
        """This with `change` applied to every expression in it. Steps keep their own scopes."""
        scope, conditions = self.scope.mapped(change), change(self.conditions)
        return replace(self, expr=change(self.expr), scope=scope, conditions=conditions)


@dataclass(frozen=True)
class Statement:
    """A model's ``target ~ Family(...)`` line, repeated over `axes`.

    `target` is a symbol, an Element or, for a multivariate family, a Tabulated. `family` is a name
    in the table and `parameters` go by the table's names. An index in `limits` runs from its first
    to its last value only.
    """

    target: Expr
    family: str
    parameters: tuple[tuple[str, Basic], ...]
    axes: tuple[Axis, ...] = ()
    limits: tuple[tuple[Symbol, Expr, Expr], ...] = ()

    def mapped(self, change: Callable[[Basic], Basic]) -> Statement:
        return Statement(
            change(self.target),
            self.family,
            tuple((name, change(value)) for name, value in self.parameters),
            tuple(Axis(axis.index, change(axis.size)) for axis in self.axes),
            tuple((at, change(first), change(last)) for at, first, last in self.limits),
        )


@dataclass(frozen=True, eq=False)
class Joint:
    """An unnormalised density over the scope's variables.

    `expr` is the density itself, or its log where `in_logs`. `definitions` are a model's named
    formulas, already substituted in `expr` and kept so that results can report them.
    `other_terms` is the part of a model's log density that its `statements` do not give.
    """

    expr: Expr
    scope: Scope
    in_logs: bool = False
    data: Data = field(default_factory=Data)
    conditions: Basic = sympy.true
    steps: tuple[Step, ...] = ()
    statements: tuple[Statement, ...] = ()
    definitions: tuple[tuple[str, Basic], ...] = ()
    other_terms: Expr = sympy.S.Zero

    @cached_property
    def log(self) -> Problem:
        """The log density, with the log taken through products, powers and exponentials."""
        expr, steps = self.expr, self.steps
        if not self.in_logs:
            expr = log_of(self.expr, self.scope)
            whole = sympy.log(self.expr, evaluate=False)
            claim = Claim(whole, expr, self.scope, conditions=self.conditions)
            steps += (Step("Take the log, factor by factor", claim),)
        return Problem(expr, self.scope, self.data, self.conditions, steps)

    def mapped(self, change: Callable[[Basic], Basic]) -> Joint:
        """This with `change` applied to every expression in it. Steps keep their own scopes."""
        return replace(
            self,
            expr=change(self.expr),
            scope=self.scope.mapped(change),
            conditions=change(self.conditions),
            statements=tuple(each.mapped(change) for each in self.statements),
            definitions=tuple((name, change(value)) for name, value in self.definitions),
            other_terms=change(self.other_terms),
        )

    @property
    def density(self) -> Expr:
        return sympy.exp(self.expr) if self.in_logs else self.expr
