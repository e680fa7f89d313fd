"""A bound that every row of the data sets, as y[i] < top does: the largest or smallest of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy
from sympy import Expr, Symbol

from symderive.core.arrays import Axis, Element, Tabulated, symbol
from symderive.core.contractions import indices_in, is_whole_axis, symbols_in
from symderive.core.problem import Data
from symderive.core.scope import Scope
from symderive.derive.plates.reduction import Site
from symderive.derive.plates.summands import Summand
from symderive.derive.values import missing_names, value_of


class Extreme(NamedTuple):
    """`name` stands for the largest (`way` 1) or the smallest (-1) entry of `table`."""

    name: Symbol
    way: int
    table: Tabulated

    def value(self, scope: Scope, data: Data, values: Mapping[str, Any]) -> float:
        return float(self.way * (self.way * value_of(self.table, scope, data, values)).max())


def extreme_of(end: Expr, way: int, term: Summand, site: Site) -> Extreme | None:
    """The tightest of the bounds `end` over a term's sums, where data alone decide it."""
    joint = site.blanket.joint
    fixed = symbols_in(end).isdisjoint(each.symbol for each in joint.scope.variables)
    whole = all(is_whole_axis(each, joint.scope) for each in term.limits)
    if not (fixed and whole and indices_in(end) <= term.bound):
        return None
    table = site.sums.named(Tabulated(end, *(Axis(own.index, own.last + 1) for own in term.limits)))
    stem = end.array.name if isinstance(end, Element) else "bound"
    name = f"{stem}_{'max' if way > 0 else 'min'}"
    return Extreme(symbol(name), way, table) if joint.scope.get(name) is None else None


def settled(extreme: Extreme, site: Site) -> Expr:
    """The number, where the data are bound, and else the name."""
    joint = site.blanket.joint
    if missing_names(extreme.table, joint.scope, joint.data):
        return extreme.name
    return sympy.Rational(repr(extreme.value(joint.scope, joint.data, {})))
