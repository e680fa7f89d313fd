"""A conditional that holds at each position of a plate, or for a whole vector or matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Axis, Indicator, Tabulated, substitute
from symderive.core.display import Block, Math, Text, conditions_block, declared, distribution, math
from symderive.core.errors import Unsupported
from symderive.core.scope import Declaration
from symderive.derive.distributions import Conditional
from symderive.derive.plates.abbreviations import abbreviated
from symderive.derive.plates.extremes import Extreme
from symderive.derive.plates.points import Point
from symderive.derive.tidy import exp_of


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PlateConditional(Conditional):
    """The conditional of an array, or of a scalar inside sums.

    The methods that take values answer for every position at once. To ask about one position,
    give its index among the values, as in ``logpdf(j=2, ...)``.

    Attributes
    ----------
    variable
        The variable as it was declared.
    plate
        The axes with one draw at each position. Their indices are free in the parameters.
    independent
        Whether the positions are independent. If not, the parameters mention other positions.
    extremes
        What names such as y_max stand for, where the data bound the variable.

    Examples
    --------
    >>> import symderive as sd
    >>> rates = sd.model('''
    ...     over r[i] > 0
    ...     r[i] ~ Gamma(2, rate=1)
    ...     k[i] ~ Poisson(r[i])
    ... ''').conditional("r")
    >>> rates
    r[i] ~ Gamma(shape=k[i] + 2, rate=2)
    independently for each i
    >>> rates.to_scipy(k=[0, 4]).mean().tolist()
    [1.0, 3.0]
    """

    variable: Declaration
    plate: tuple[Axis, ...] = ()
    independent: bool = True
    extremes: tuple[Extreme, ...] = ()
    transformed: PlateConditional | None = None

    @property
    def event(self) -> tuple[Axis, ...]:
        """The axes of one draw."""
        return tuple(axis for axis in self.variable.axes if axis not in self.plate)

    @property
    def drawn(self) -> Expr:
        """One draw: a symbol, an element, or the Tabulated of a vector or a matrix."""
        if self.target is not None:
            return self.target
        element = self.variable.element
        return Tabulated(element, *self.event) if self.event else element

    @cached_property
    def log_density(self) -> Expr:
        """The normalised log density of one draw."""
        if self.row is None and any(
            isinstance(each.args[0], Indicator) for each in self.log_kernel.atoms(sympy.log)
        ):
            raise Unsupported(
                f"The support of {self.variable.name} is cut by conditions that are not solved "
                "for it, so the constant is not known. Its .log_kernel leaves that out."
            )
        if not self.event:
            return Conditional.log_density.func(self)  # type: ignore[attr-defined]
        if self.row is None:
            raise Unsupported(
                f"The conditional of {self.variable.name} has no named family, so its constant is "
                "not known. Its .log_kernel is the log density without it."
            )
        return self.row.log_density(self.drawn, self.arguments, self._assumed)

    def logpdf(self, /, **values: Any) -> Any:
        """The log density of the whole array, or of the position whose index is given."""
        if not self.variable.axes:
            return super().logpdf(**self._with_extremes(values))
        point = self._point(values)
        if point.open and not self.independent:
            raise point.needs_index(f"The positions of {self.variable.name} are not independent.")
        log, support = self.log_density, self.support
        bounds = sympy.And(*support.bounds)
        if self.backward is not None:
            log, bounds = (substitute(e, {support.element: self.target}) for e in (log, bounds))
        count = self.arguments["n"] if self.family == "Multinomial" else None
        if not point.is_inside(self.variable, bounds, count):
            return -np.inf
        return float(np.sum(point.value(log)))

    def to_scipy(self, /, **values: Any) -> Any:
        """The frozen SciPy distribution, whose parameters are arrays over the plate."""
        one_by_one = self.event or self.family == "Categorical"
        if one_by_one and self.row and (point := self._point(values)).open:
            raise point.needs_index(f"SciPy takes one {self.family} at a time.")
        return super().to_scipy(**self._with_extremes(values))

    def _with_extremes(self, values: Mapping[str, Any]) -> dict[str, Any]:
        indices = {axis.index.name for axis in self.plate}
        named = {name: value for name, value in values.items() if name not in indices}
        found = {e.name.name: e.value(self.scope, self.data, named) for e in self.extremes}
        return {**values, **found}

    def _point(self, values: Mapping[str, Any]) -> Point:
        point = Point(self.plate, self.scope, self.data, self._with_extremes(values))
        point.check(self.variable, self.requires)
        return point

    def _numbers(self, values: Mapping[str, Any]) -> dict[str, Any]:
        point = self._point(values)
        return {name: point.value(argument) for name, argument in self.arguments.items()}

    def describe(self) -> list[Block]:
        blocks = self._law()
        if self.transformed is not None:
            blocks += [Text("that is," if self.row else "but"), *self.transformed._law()]
        for name, way, table in self.extremes:
            words = f" is the {'largest' if way > 0 else 'smallest'} "
            blocks.append(Text("where ", name, words, math(table.body, scope=self.scope)))
        if self.plate:
            indices = [piece for axis in self.plate for piece in (", ", axis.index)][1:]
            how = "independently for each " if self.independent else "given the others, for each "
            blocks.append(Text(how, math(*indices)))
        return [*blocks, *conditions_block(self.requires, self.scope)]

    def _law(self) -> list[Block]:
        if self.row is None:
            label = math(Math("log density = ", r"\log f = "), self.log_kernel, scope=self.scope)
            shown = math(label, Math(" + const", r" + \text{const}"))
            return [Text("No named family, over ", declared([self.support], self.scope)), shown]
        weights = self.arguments.get("p")
        if self.family == "Categorical" and isinstance(weights, Tabulated):
            opening, closing = Math("P(", r"P\left("), Math(")", r"\right)")
            shown = math(
                opening, self.drawn, closing, " ∝ ", exp_of(self.log_kernel), scope=self.scope
            )
            return [Text("Categorical, over ", declared([self.support], self.scope)), shown]
        arguments, definitions, scope = abbreviated(self._plainest(), self.scope, self.plate)
        law = distribution(self.row.name, arguments.items(), scope)
        where = (
            Text("where ", math(name, " = ", value, scope=scope)) for name, value in definitions
        )
        return [math(self.drawn, " ~ ", law, scope=scope), *where]

    def _plainest(self) -> Mapping[str, Basic]:
        """The parameters, but the log odds for a probability that holds an exponential."""
        if self.family != "Bernoulli" or not self.arguments["p"].has(sympy.exp):
            return self.arguments
        on, off = (substitute(self.log_kernel, {self.support.element: at}) for at in (1, 0))
        return self.arguments if (on - off).has(sympy.zoo, sympy.nan) else {"logit": on - off}

    def to_dict(self) -> dict[str, Any]:
        plate = [axis.index.name for axis in self.plate]
        return super().to_dict() | {"plate": plate, "independent": self.independent}
