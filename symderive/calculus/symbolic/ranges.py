"""Where each index lies, and which conditions on indices follow from that."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Axis, Element, Indicator, Tabulated, parts
from symderive.core.contractions import Limits, is_index, symbols_in
from symderive.core.scope import Scope


class Ranges:
    """Inclusive bounds on integers: indices, gathers and integer variables."""

    def __init__(self, scope: Scope, context: Iterable[Basic], axes: Iterable[Axis] = ()) -> None:
        self.scope = scope
        self._known: dict[Symbol, tuple[Expr, Expr]] = {}
        for expr in context:
            self._learn_from_use(expr)
        self.add(*map(Limits.of, axes))

    def add(self, *limits: Limits) -> None:
        self._known.update({each.index: (each.first, each.last) for each in limits})

    def _learn_from_use(self, expr: Basic) -> None:
        """A free index, or an array of indices, lies on the axis that it is used on."""
        free = symbols_in(expr.body if isinstance(expr, Tabulated) else expr)
        for part in parts(expr):
            declared = self.scope.get(part.array.name) if isinstance(part, Element) else None
            for position, axis in zip(part.indices, declared.axes, strict=True) if declared else ():
                name = position.array if isinstance(position, Element) else position
                if name in free:
                    self._known.setdefault(name, (sympy.S.Zero, axis.size - 1))

    def of(self, atom: Expr) -> tuple[Expr, Expr] | None:
        name = atom.array if isinstance(atom, Element) else atom
        if not name.is_Symbol:
            return None
        declared = None if is_index(name) else self.scope.get(name.name)
        if name in self._known or declared is None or not declared.integer:
            return self._known.get(name)
        if any(map(is_index, symbols_in(declared.lower) | symbols_in(declared.upper))):
            return None
        return declared.lower, declared.upper

    def is_integer(self, expr: Expr) -> bool:
        if expr.is_Add or expr.is_Mul:
            return all(map(self.is_integer, expr.args))
        return bool(expr.is_integer) or self.of(expr) is not None

    def is_nonnegative(self, expr: Expr, depth: int = 4) -> bool:
        """Whether a linear expression is shown never to be negative."""
        if expr.is_Number:
            return bool(expr >= 0)
        for term in sympy.Add.make_args(expr) if depth else ():
            slope, atom = term.as_coeff_Mul()
            ends = (sympy.S.One, sympy.oo) if atom.is_Symbol and atom.is_positive else self.of(atom)
            worst = ends[bool(slope < 0)] if ends else sympy.oo
            if not worst.is_infinite and self.is_nonnegative(
                expr - term + slope * worst, depth - 1
            ):
                return True
        return False

    def within(self, value: Expr, limits: Limits) -> list[Expr]:
        """The indicators that say that `value` is inside `limits`."""
        ends = (
            sympy.Ge(value, limits.first, evaluate=False),
            sympy.Le(value, limits.last, evaluate=False),
        )
        return [self.indicator(end) for end in ends]

    def slack(self, condition: Basic) -> Expr | None:
        """An inequality between integers, as the expression that it holds to be at least 0."""
        if not isinstance(condition, sympy.Ge | sympy.Gt | sympy.Le | sympy.Lt):
            return None
        gap = condition.gts - condition.lts
        return (
            gap - isinstance(condition, sympy.Gt | sympy.Lt).real if self.is_integer(gap) else None
        )

    def indicator(self, condition: Basic) -> Expr:
        """The indicator, or 0 or 1 where the ranges settle it."""
        slack = self.slack(condition)
        if slack is None:
            return Indicator(condition)
        if self.is_nonnegative(slack):
            return sympy.S.One
        if self.is_nonnegative(-slack - 1):
            return sympy.S.Zero
        indices = [term for term in sympy.Add.make_args(slack) if is_index(term.as_coeff_Mul()[1])]
        if len(indices) != 1:
            return Indicator(condition)
        slope, lone = indices[0].as_coeff_Mul()
        edge = (indices[0] - slack) / slope
        return Indicator(
            lone >= edge if slope > 0 else lone < edge + 1 if slope == -1 else lone <= edge
        )

    def count(self, limits: Limits) -> Expr:
        length = limits.last - limits.first + 1
        return length if self.is_nonnegative(length) else sympy.Max(0, length)
