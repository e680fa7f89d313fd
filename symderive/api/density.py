"""`Density` and `model`: an unnormalised density with its support."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sympy
from sympy import Basic

from symderive.api.facade import Facade, Names
from symderive.api.formula import Formula
from symderive.core.arrays import Tabulated
from symderive.core.display import Block, Math, Text, conditions_block, declared, distribution, math
from symderive.core.errors import InputError
from symderive.core.files import read_text
from symderive.core.names import canonical
from symderive.core.problem import Joint, Statement
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_nonpositive
from symderive.notation.meaning.formulas import read_formula, read_within
from symderive.notation.meaning.symbols import Declared
from symderive.notation.model import read_model

if TYPE_CHECKING:
    from symderive.derive.conditionals import Conditional
    from symderive.derive.moments import Quantity
    from symderive.derive.propriety import Propriety
    from symderive.inference.sampling.draws import Draws


class Density(Facade[Joint]):
    """An unnormalised density, given as `text` or by its `log`.

    The other arguments are those of `Formula`. The bounds in `over` are the support.

    Examples
    --------
    >>> import symderive as sd
    >>> f = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
    >>> f.potential.hessian()
    [[2/x**2, 2*y], [2*y, 2*x + 2]]
    """

    def __init__(
        self,
        text: Any = None,
        over: Declared = None,
        where: Declared = None,
        syntax: str | None = None,
        *,
        log: Any = None,
    ) -> None:
        if (text is None) == (log is None):
            raise InputError(
                "A Density needs one formula.", "Give the density, or log=..., not both."
            )
        read = read_formula(log if text is None else text, over, where, syntax)
        if isinstance(read.expr, Tabulated | sympy.NDimArray):
            at = read.expr.axes[0].index if isinstance(read.expr, Tabulated) else "i"
            raise InputError(
                "A density is one number, and this is an array.",
                f"Wrap it in {'sum' if text is None else 'prod'}_{at}(...), or declare shapes.",
            )
        if text is not None and is_nonpositive(read.expr, read.scope):
            hint = "For a log density, write Density(log=...)."
            raise InputError("This density is nowhere positive.", hint)
        self._subject = self._checked(Joint(read.expr, read.scope, in_logs=text is None))

    @property
    def joint(self) -> Joint:
        """The internal form, which the layers below take."""
        return self._subject

    @property
    def _shown(self) -> Basic:
        return self.joint.density

    @cached_property
    def log(self) -> Formula:
        """The log density."""
        return Formula._of(self.joint.log)

    @cached_property
    def potential(self) -> Formula:
        """Minus the log density."""
        return -self.log

    def integrate(self, *names: Names) -> Density:
        """The density of the other variables, with these integrated or summed out.

        Constants are kept. Raises `Divergent` where the integral is infinite.
        """
        from symderive.derive.marginals import integrate

        return self._of(integrate(self.joint, self._names(names or [self.variables])))

    def marginal(self, *names: Names) -> Density:
        """The density of these variables, with all the others integrated out."""
        kept = self._names(names)
        others = [name for name in self.variables if name not in kept]
        return self.integrate(others) if others else self

    def conditional(self, name: str | Basic) -> Conditional:
        """The distribution of one variable, or of one element such as "x[t]", given the rest."""
        from symderive.derive.conditionals import conditional

        stem, bracket, _ = str(name).partition("[")
        variable = self._scope.variable(stem.strip())
        if bracket and variable.axes:
            from symderive.derive.plates import conditionals

            return conditionals.conditional(self.joint, variable, site=True)
        return conditional(self.joint, variable.name)

    def conditionals(self) -> dict[str, Conditional]:
        """The conditional of every variable."""
        return {name: self.conditional(name) for name in self.variables}

    def normalize(self) -> Density:
        """This density divided by its integral."""
        from symderive.derive.moments import normalize

        return self._of(normalize(self.joint))

    def normalizer(self) -> Quantity:
        """The integral over every variable: for a model with data, the marginal likelihood."""
        from symderive.derive.moments import normalizer

        return normalizer(self.joint)

    def expectation(self, formula: Any) -> Quantity:
        """The expectation of a formula: exact where possible, else numeric with an error."""
        from symderive.derive.moments import expectation

        read = read_within(formula.expr if isinstance(formula, Formula) else formula, self._scope)
        return expectation(replace(self.joint, scope=read.scope), read.expr)

    def mean(self, name: str | Basic | None = None) -> Quantity:
        """The mean of one variable, or the vector of all the means."""
        from symderive.derive.moments import mean

        return mean(self.joint, None if name is None else self._scope.variable(name).name)

    def moment(self, name: str | Basic, order: int, central: bool = False) -> Quantity:
        """A moment of one variable, about 0 or about its mean."""
        from symderive.derive.moments import moment

        return moment(self.joint, self._scope.variable(name).name, order, central)

    def variance(self, name: str | Basic) -> Quantity:
        """The variance of one variable."""
        return self.moment(name, 2, central=True)

    def covariance(self) -> Quantity:
        """The covariance matrix of the variables, in declared order."""
        from symderive.derive.moments import covariance

        return covariance(self.joint)

    def is_proper(self) -> Propriety:
        """Whether the joint has a finite integral, and why."""
        from symderive.derive.propriety import is_proper

        return is_proper(self.joint)

    def change_variables(self, new: Mapping[str, Any] | None = None, **named: Any) -> Density:
        """The density of new variables, each a formula in the old, as in ``u="log(x)"``."""
        from symderive.derive.changes import change_variables

        scope, formulas = self._scope, {}
        for name, formula in {**(new or {}), **named}.items():
            read = read_within(formula, scope)
            scope, formulas[canonical(str(name))] = read.scope, read.expr
        return self._of(change_variables(replace(self.joint, scope=scope), formulas))

    def mode(self, method: str = "auto", start: Mapping[str, Any] | None = None) -> Any:
        """The highest point, found by the "analytic", "fixed-point" or "numeric" method."""
        from symderive.inference.modes import find_mode

        return find_mode(self.joint, method=method, start=start)

    def laplace(self, start: Mapping[str, Any] | None = None, curvature: str = "observed") -> Any:
        """The Gaussian approximation at the mode, from "observed" or "expected" curvature."""
        from symderive.inference.laplace import laplace

        return laplace(self.joint, start=start, curvature=curvature)

    def sample(self, draws: int = 1000, **options: Any) -> Draws:
        """Draws from this density: ``draws["x"]`` has one row for each chain.

        Parameters
        ----------
        draws
            How many to keep in each chain.
        **options
            `chains` (4), `seed`, `method` ("auto", "gibbs", "slice", "hmc" or "nuts"), `warmup`,
            `thin`, `start`, `target_accept` and `executor`.
        """
        from symderive.inference.sampling.run import sample

        return sample(self.joint, draws, **options)

    def gibbs_source(self) -> str:
        """A standalone Gibbs sampler in NumPy, with each conditional as a comment."""
        from symderive.inference.sampling.export import gibbs_source

        return gibbs_source(self.joint)

    def _value(self, values: dict[str, Any]) -> Any:
        from symderive.derive.values import density_at

        return density_at(self.joint, values)

    def describe(self) -> list[Block]:
        joint, scope = self.joint, self._scope
        if joint.statements and not joint.steps:
            shown = [_stated(each, scope) for each in joint.statements]
            if joint.other_terms != 0:
                shown.append(math(Math("log += ", r"\log f \mathrel{+}= "), joint.other_terms))
        elif joint.in_logs:
            shown = [math(Math("log density = ", r"\log f = "), joint.expr, scope=scope)]
        else:
            shown = [self._math]
        over = [Text("over ", declared(scope.variables, scope))] if scope.variables else []
        return [*shown, *over, *conditions_block(joint.conditions, scope)]


def _stated(statement: Statement, scope: Scope) -> Math:
    pieces = [statement.target, " ~ ", distribution(statement.family, statement.parameters, scope)]
    for running, first, last in statement.limits:
        limited = Declaration(running.name, (), first, last, integer=True)
        pieces += [Math(" for ", r",\quad "), declared([limited], scope)]
    return math(*pieces, scope=scope)


def model(text: str | PathLike[str]) -> Density:
    """A density from a model's text, or from the file at a path.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.model('''
    ...     over r > 0
    ...     r ~ Gamma(2, rate=1)
    ...     k[i] ~ Poisson(r)
    ... ''').conditional("r").family
    'Gamma'
    """
    if not isinstance(text, str | PathLike):
        raise InputError(
            f"A model cannot be made from {type(text).__name__}.", "Give text or a path."
        )
    if isinstance(text, str) and re.search(r"[\n=∼]|~.*\(|^\s*$", text):
        return Density._of(Density._checked(read_model(text)))
    try:
        return Density._of(Density._checked(read_model(read_text(Path(text)))))
    except InputError as error:
        error.path = str(text)
        raise
