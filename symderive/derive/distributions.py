"""A conditional distribution: its name, its parameters, its density and its draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import sympy
from sympy import Basic, Expr, S

from symderive.core.arrays import substitute
from symderive.core.claims import Step
from symderive.core.display import (
    Block,
    Math,
    Text,
    conditions_block,
    declared,
    distribution,
    math,
)
from symderive.core.errors import Unsupported
from symderive.core.families.family import Family
from symderive.core.logs import log_of
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Data
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditions import assuming
from symderive.derive.integrals import closed_form
from symderive.derive.integration.task import Task
from symderive.derive.results import Derived
from symderive.derive.tidy import exp_of, tidy
from symderive.derive.values import check_point, frozen, log_density_at, value_of


@dataclass(frozen=True, repr=False, eq=False)
class Conditional(Derived):
    """The distribution of one variable given all the others.

    Attributes
    ----------
    support
        The variable, with its bounds in the other names.
    log_kernel
        The log density up to a constant.
    row, arguments
        The family's row of the table, if one fits, and its parameters in internal form.
    target, backward
        In a `transformed` conditional, `support` declares a new variable. It stands for `target`,
        such as σ², and `backward` gives the old variable from it.
    transformed
        The conditional of a function of the variable, where only that one is conjugate.

    Examples
    --------
    >>> import symderive as sd
    >>> f = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
    >>> f.conditional("y")
    Normal(mean=1/(x + 1), variance=1/(2*(x + 1)))
    >>> f.conditional("x").mean()
    3/(y**2 + 4)
    """

    support: Declaration
    scope: Scope
    log_kernel: Expr
    row: Family | None = None
    arguments: Mapping[str, Basic] = field(default_factory=dict)
    data: Data = field(default_factory=Data)
    requires: Basic = S.true
    derivation: tuple[Step, ...] = ()
    target: Expr | None = None
    backward: Expr | None = None
    transformed: Conditional | None = None

    @property
    def family(self) -> str | None:
        """The most specific name in the table that fits, or None."""
        return self.row.name if self.row else None

    @property
    def parameters(self) -> dict[str, Basic]:
        """The family's parameters by name, as plain SymPy."""
        return {name: self._plain(value) for name, value in self.arguments.items()}

    @property
    def expr(self) -> Basic:
        """The normalised density, as plain SymPy."""
        return self._plain(tidy(exp_of(self.log_density), self._assumed))

    @cached_property
    def log_density(self) -> Expr:
        """The normalised log density in internal form. It may hold an integral."""
        if self.row is not None:
            return self.row.log_density(self.support.element, self.arguments, self._assumed)
        return self.log_kernel - log_of(self._integral(S.One), self._assumed)

    def inverse(self, value: Expr) -> Expr:
        """The original variable, for a value of this one."""
        changed = {self.support.element: value}
        return value if self.backward is None else substitute(self.backward, changed)

    def mean(self) -> Basic:
        """The mean, as plain SymPy."""
        if self.row and self.row.moments:
            return self._tidied(self.row.mean(self.arguments))
        return self._tidied(self._moment(1))

    def variance(self) -> Basic:
        """The variance, as plain SymPy."""
        if self.row and self.row.moments:
            return self._tidied(self.row.variance(self.arguments))
        return self._tidied(self._moment(2) - self._moment(1) ** 2)

    def logpdf(self, /, **values: Any) -> Any:
        """The log density or log probability, given a value for every name. -inf off the support.

        A transformed conditional takes the original variable, and gives the density of `target`.
        """
        log, support = self.log_density, self.support
        bounds = sympy.And(*support.bounds)
        if self.backward is not None and support.name not in values:
            log, bounds = (substitute(e, {support.element: self.target}) for e in (log, bounds))
        return log_density_at(log, bounds, self._assumed, self.data, values, support)

    def to_scipy(self, /, **values: Any) -> Any:
        """The frozen SciPy distribution, given values for the other names.

        Where there is no named family, its quantiles are tabulated numerically.
        """
        if self.row is None and not self.support.axes:
            return frozen(self.log_density, self.support, self._assumed, self.data, values)
        return self._named().to_scipy(self._numbers(values))

    def draw(self, size: Any = None, seed: Any = None, /, **values: Any) -> Any:
        """Random draws, as in ``draw(1000, seed=1, y=0.5)``."""
        import numpy as np

        if self.scope.get("seed") is None:
            seed = values.pop("seed", seed)
        if self.scope.get("size") is None:
            size = values.pop("size", size)
        inner = self.transformed
        if self.row is None and inner is not None:
            drawn = {inner.support.name: inner.draw(size, seed, **values)}
            return value_of(inner.backward, inner.scope, self.data, {**values, **drawn})
        if self.row is None:
            return self.to_scipy(**values).rvs(size, random_state=np.random.default_rng(seed))
        return self._named().draw(np.random.default_rng(seed), self._numbers(values), size)

    def mapped(self, change: Callable[[Basic], Basic]) -> Self:
        """This with `change` applied to every expression in it, apart from the steps."""
        lower, upper = change(self.support.lower), change(self.support.upper)
        return replace(
            self,
            support=replace(self.support, lower=lower, upper=upper),
            log_kernel=change(self.log_kernel),
            arguments={name: change(value) for name, value in self.arguments.items()},
            requires=change(self.requires),
            target=None if self.target is None else change(self.target),
            backward=None if self.backward is None else change(self.backward),
            transformed=self.transformed and self.transformed.mapped(change),
        )

    def describe(self) -> list[Block]:
        conditions = conditions_block(self.requires, self.scope)
        blocks: list[Block]
        if self.row is None:
            kernel = math(Math("log density = ", r"\log f = "), self.log_kernel, scope=self.scope)
            shown = math(kernel, Math(" + const", r" + \text{const}"))
            blocks = [Text("No named family, over ", declared([self.support], self.scope)), shown]
        else:
            law = distribution(self.row.name, self.arguments.items(), self.scope)
            subject = () if self.backward is None else (self.target, " ~ ")
            blocks = [math(*subject, law, scope=self.scope)]
        if self.transformed:
            blocks += [Text("that is," if self.row else "but"), self.transformed.describe()[0]]
        return [*blocks, *conditions]

    def to_dict(self) -> dict[str, Any]:
        shown = self.support.element if self.target is None else self.target
        return {
            "text": str(self),
            "variable": to_text(shown, self.scope),
            "family": self.family,
            "parameters": {name: to_text(v, self.scope) for name, v in self.arguments.items()},
            "conditions": to_text(self.requires, self.scope),
            "transformed": self.transformed and self.transformed.to_dict(),
        }

    @property
    def _assumed(self) -> Scope:
        return assuming(self.scope, self.requires)

    def _plain(self, expr: Basic) -> Basic:
        return to_plain(expr, self.scope)

    def _tidied(self, expr: Basic) -> Basic:
        return self._plain(tidy(expr, self._assumed))

    def _integral(self, weight: Expr) -> Expr:
        """The integral of a weight times the kernel, in closed form where a rule gives one."""
        scalar, element = as_scalar(self.support), self.support.element
        integrand = substitute(weight * exp_of(self.log_kernel), {element: scalar.symbol})
        others = tuple(each for each in self.scope if each.name != scalar.name)
        task = Task(integrand, scalar, Scope((), others, self._assumed.facts))
        found = closed_form(task)
        return found.value if found and found.conditions is S.true else task.stated

    def _moment(self, order: int) -> Expr:
        return self._integral(self.support.element**order) / self._integral(S.One)

    def _named(self) -> Family:
        if self.row is None:
            hint = (
                "Use .transformed" if self.transformed else "Use .logpdf, or the density's .sample"
            )
            raise Unsupported(
                f"The conditional of {self.support.name} has no named family. {hint}."
            )
        return self.row

    def _numbers(self, values: Mapping[str, Any]) -> dict[str, Any]:
        check_point(self._assumed, self.data, values, self.support)
        return {
            name: value_of(value, self.scope, self.data, values)
            for name, value in self.arguments.items()
        }


def as_scalar(support: Declaration) -> Declaration:
    """An array's typical element as a variable of its own, named as the element is written."""
    return replace(support, name=to_text(support.element), axes=()) if support.axes else support
