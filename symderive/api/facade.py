"""What a Formula and a Density share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, Self, TypeAlias, TypeVar

import sympy
from sympy import Basic

from symderive.core.display import Block, Math, Steps, conditions_block, math
from symderive.core.names import canonical
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Joint, Problem
from symderive.core.scope import Declaration, Scope
from symderive.derive.results import Verifiable

Subject = TypeVar("Subject", Problem, Joint)
Names: TypeAlias = str | Basic | Sequence[Any]


class Facade(Verifiable, Generic[Subject]):
    _subject: Subject

    @classmethod
    def _of(cls, subject: Subject) -> Self:
        made = object.__new__(cls)
        made._subject = subject
        return made

    @classmethod
    def _checked(cls, subject: Subject) -> Subject:
        """`subject`, unless an index is bound to leave its axis whatever the data."""
        if any(each.axes for each in subject.scope):
            from symderive.api.data.indexing import check_positions, uses_in

            check_positions(uses_in(subject), subject.scope, subject.data)
        return subject

    @property
    def _scope(self) -> Scope:
        return self._subject.scope

    @property
    def _shown(self) -> Basic:
        return self._subject.expr

    @property
    def expr(self) -> Basic:
        """The expression in plain SymPy. A list of scalars is a Matrix."""
        scalars = {
            self._scope.get(name).symbol: sympy.Float(float(value))  # type: ignore[union-attr]
            for name, value in self._subject.data.values.items()
            if value.ndim == 0 and self._scope.get(name)
        }
        found = to_plain(self._shown.xreplace(scalars) if scalars else self._shown, self._scope)
        is_small_array = isinstance(found, sympy.NDimArray) and found.rank() in (1, 2)
        return sympy.ImmutableMatrix(found.tolist()) if is_small_array else found

    @property
    def latex(self) -> str:
        """The expression alone, as LaTeX."""
        return self._math.latex

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the variables, in the order that a kernel takes them."""
        return self._scope.names

    @property
    def parameters(self) -> tuple[str, ...]:
        """The other names that have no value yet."""
        bound = self._subject.data.values
        return tuple(each.name for each in self._scope.parameters if each.name not in bound)

    @property
    def labels(self) -> dict[str, tuple[Any, ...]]:
        """For each vector variable along a labelled axis, the labels in order."""
        labels = self._subject.data.labels
        sized = ((each.name, each.axes[0].size) for each in self._scope.variables if each.axes)
        return {name: labels[size] for name, size in sized if size in labels}

    @property
    def conditions(self) -> Basic:
        """What must hold, beyond the declarations, as a SymPy Boolean."""
        return to_plain(self._subject.conditions, self._scope)

    @property
    def steps(self) -> Steps:
        """The derivation so far. It prints, and exports with ``to_latex`` or ``to_markdown``."""
        return Steps(self._subject.steps)

    def given(self, *tables: Any, **values: Any) -> Self:
        """This with values bound to names. Binding a variable holds it fixed.

        Parameters
        ----------
        *tables
            Dicts, pandas or polars frames, or paths of CSV or JSON files. Columns that the
            formula does not name are ignored.
        **values
            Numbers, lists, arrays or columns of labels, by name. An axis's name takes its size.

        Examples
        --------
        >>> import symderive as sd
        >>> sd.Formula("sum_i((y[i] - m)^2)", over="m").given(y=[1, 2, 6])(m=3)
        14.0
        """
        from symderive.api.data.binding import bind

        bound = self._of(bind(self._subject, tables, values))
        bound._check_conditions({})
        return bound

    def _check_conditions(self, values: dict[str, Any]) -> None:
        """Refuse values at which this result was not derived."""
        conditions = self._subject.conditions
        if conditions is not sympy.true or self._scope.facts:
            from symderive.derive.conditions import assuming
            from symderive.derive.values import check_point

            unbounded = tuple(Declaration(each.name, each.axes) for each in self._scope)
            scope = assuming(Scope((), unbounded, self._scope.facts), conditions)
            check_point(scope, self._subject.data, values)

    def __call__(self, **values: Any) -> Any:
        """The value, with a number or an array for each name that has none yet."""
        scalars = {each.name for each in self._scope if not each.axes}
        arrays = {name: value for name, value in values.items() if canonical(name) not in scalars}
        bound = self.given(**arrays) if arrays else self
        others = {name: value for name, value in values.items() if name not in arrays}
        return bound._value(others)

    def _value(self, values: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _names(self, names: Sequence[Names]) -> list[str]:
        """Variables given as "x", "x, y", symbols or lists of these."""
        return [self._scope.variable(name).name for name in listed(names)]

    @property
    def _math(self) -> Math:
        return math(self._shown, scope=self._scope)

    def describe(self) -> list[Block]:
        return [self._math, *conditions_block(self._subject.conditions, self._scope)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self._math.text,
            "latex": self._math.latex,
            "variables": list(self.variables),
            "conditions": to_text(self._subject.conditions, self._scope),
        }

    def _sympy_(self) -> Basic:
        return self.expr


def listed(names: Names) -> list[Any]:
    if isinstance(names, str):
        from symderive.notation.declarations import comma_separated

        return [names[slice(*span)] for span in comma_separated(names)]
    return [names] if isinstance(names, Basic) else [each for n in names for each in listed(n)]
