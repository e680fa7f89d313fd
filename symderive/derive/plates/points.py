"""Values for a conditional's names, at every position of its plate or at a chosen one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Axis, Indicator, Tabulated, substitute
from symderive.core.contractions import indices_in
from symderive.core.errors import InputError
from symderive.core.printing import to_text
from symderive.core.problem import Data
from symderive.core.scope import Declaration, Scope
from symderive.derive.ranks import is_about_rank, rank_holds
from symderive.derive.values import check_point, missing_names, value_of

_ROUND_OFF = 1e-9


class Point:
    """Among `values`, an index of the `plate` chooses a position. The other axes stay `open`."""

    def __init__(
        self, plate: tuple[Axis, ...], scope: Scope, data: Data, values: Mapping[str, Any]
    ) -> None:
        self.plate, self.data, self.values = plate, data, dict(values)
        self.open = tuple(axis for axis in plate if axis.index.name not in values)
        chosen = {axis: self.values.pop(axis.index.name) for axis in plate if axis not in self.open}
        self.scope, self.place = scope, {axis.index: at for axis, at in chosen.items()}
        for axis, at in chosen.items():
            # With the size in place too, the guards at the ends of the axis are settled.
            self.place[axis.size] = length = int(value_of(axis.size, scope, data, self.values))
            labels = data.labels.get(axis.size, ())
            if at in labels and not isinstance(at, int | np.integer):
                at = self.place[axis.index] = labels.index(at)
            if not (isinstance(at, int | np.integer) and 0 <= at < length):
                hint = f"It runs from 0 to {length - 1}" + ", or by its labels" * bool(labels)
                raise InputError(f"{axis.index} = {at!r} is not on its axis.", f"{hint}.")

    def _whole(self, expr: Basic, axes: tuple[Axis, ...]) -> Any:
        if isinstance(expr, sympy.NDimArray):
            return np.stack([self._whole(entry, axes) for entry in expr], axis=-1)
        if isinstance(expr, Tabulated):
            expr, axes = expr.body, (*axes, *expr.axes)
        return value_of(
            Tabulated(expr, *axes) if axes else expr, self.scope, self.data, self.values
        )

    def value(self, expr: Basic) -> Any:
        """The value at the chosen position, with a leading axis for each open one."""
        return self._whole(substitute(expr, self.place), self.open)

    def needs_index(self, cause: str) -> InputError:
        example = ", ".join(f"{axis.index}=0" for axis in self.open)
        return InputError(cause, f"Choose one position, as in {example}.")

    def check(self, variable: Declaration, conditions: Basic) -> None:
        """Refuse values of the other names that break their declarations or the conditions."""
        known = check_point(self.scope, self.data, self.values, variable)
        for each in self.scope:
            if each.axes and each.name != variable.name and each.name in self.values:
                bounds = sympy.And(*each.bounds)
                checkable = not self._missing(bounds, known)
                within = not checkable or self._whole(Indicator(bounds), each.axes).all()
                if not (within and has_structure(each, known[each.name]).all()):
                    raise InputError(
                        f"The value of {each.name} is outside its declared support.",
                        "The result holds only where the declarations do.",
                    )
        for condition in sympy.And.make_args(conditions):
            if not self._missing(condition, known) and not self._holds(condition):
                raise InputError(
                    f"The values do not satisfy {to_text(condition, self.scope)}.",
                    "The result holds only where its conditions do.",
                )

    def _missing(self, expr: Basic, known: dict[str, Any]) -> set[str]:
        indices = {each.name for each in indices_in(expr)}
        return set(missing_names(expr, self.scope, Data(), known)) - indices

    def _holds(self, condition: Basic) -> bool:
        if condition is sympy.true:
            return True
        if is_about_rank(condition):
            return bool(np.all(rank_holds(condition, self.value)))
        variable = self.scope.variables[0]
        event = (
            a for a in variable.axes if a not in self.plate and a.index in indices_in(condition)
        )
        return bool(np.all(self.value(_over(Indicator(condition), event))))

    def is_inside(self, variable: Declaration, bounds: Basic, count: Expr | None) -> bool:
        """Whether the variable is in its support, where its elements may add up to `count`."""
        event = [axis for axis in variable.axes if axis not in self.plate]
        drawn = self.value(_over(variable.element, event))
        adds_up = count is None or np.all(drawn.sum(axis=-1) == self.value(count))
        return bool(adds_up and has_structure(variable, drawn).all() and self._holds(bounds))


def has_structure(declared: Declaration, value: Any) -> Any:
    """Whether numbers are whole, on the simplex or a definite matrix, as they are declared."""
    value = np.asarray(value, float)
    if declared.structure == "simplex":
        return np.abs(value.sum(axis=-1) - 1) < _ROUND_OFF
    if declared.structure is None:
        return value % 1 == 0 if declared.integer else ~np.isnan(value)
    symmetric = np.abs(value - value.mT).max() <= _ROUND_OFF * np.abs(value).max()
    if declared.structure == "symmetric" or not symmetric:
        return np.bool_(symmetric)
    return np.linalg.eigvalsh(value) > 0


def _over(entry: Expr, axes: Iterable[Axis]) -> Expr:
    axes = list(axes)
    return Tabulated(entry, *axes) if axes else entry
