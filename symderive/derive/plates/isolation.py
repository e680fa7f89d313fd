"""The terms that hold one position of an array: one element, or one row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import sympy
from sympy import Add, Expr, KroneckerDelta, Mul, Symbol

from symderive.core.arrays import Binder, Element, Indicator, substitute
from symderive.core.contractions import (
    indices_in,
    is_finite_sum,
    opened,
    private_index,
    summed,
    symbols_in,
)
from symderive.core.errors import Unsupported
from symderive.core.scope import Declaration
from symderive.derive.plates.summands import Summand, occurrences

_MOST_PLACES = 6


def independent_axes(terms: Sequence[Summand], declared: Declaration) -> list[int]:
    """The axes along which no term holds two positions, so that the positions are independent."""

    def agrees(term: Summand, axis: int) -> bool:
        places = {each.indices[axis] for each in occurrences(term.core, declared.symbol)}
        return len(places) == 1 and indices_in(places.pop()) <= term.bound

    axes = range(len(declared.axes))
    return [axis for axis in axes if all(agrees(term, axis) for term in terms)]


class Position:
    """One place along some axes of an array, at the declared indices.

    In what `kernel` gives, the array's name stands for this place alone. Any other place is an
    element of `others`.
    """

    def __init__(self, declared: Declaration, axes: Sequence[int], others: Symbol) -> None:
        self.name, self.axes, self.others = declared.symbol, axes, others
        self.declared = [declared.axes[axis].index for axis in axes]
        self.here = tuple(map(private_index, self.declared))

    def kernel(self, terms: Sequence[Summand]) -> Expr:
        cases = (
            summed(term.weight * case, term.limits)
            for term in terms
            for case in self._cases(term.core, term.bound)
        )
        kernel = Add(*(case for case in cases if self.name in symbols_in(case)))
        return substitute(kernel, dict(zip(self.here, self.declared, strict=True)))

    def _place(self, element: Element) -> tuple[Expr, ...]:
        return tuple(element.indices[axis] for axis in self.axes)

    def _cases(self, expr: Expr, outer: set[Symbol]) -> list[Expr]:
        """`expr` as a sum over which of the places that it mentions is this one."""
        found = occurrences(expr, self.name)
        places = list(dict.fromkeys(map(self._place, found)))
        places = [place for place in places if indices_in(sympy.Tuple(*place)) <= outer]
        if len(places) > _MOST_PLACES:
            raise Unsupported(f"One term holds over {_MOST_PLACES} elements of {self.name}.")
        cases = []
        for choice in product((True, False), repeat=len(places)):
            chosen = [place for place, taken in zip(places, choice, strict=True) if taken]
            passed = [place for place in places if place not in chosen]
            weight = Mul(*map(self._is_here, chosen), *(self._is_not(p, chosen) for p in passed))
            if weight != 0 and all(self._same(chosen[0], other) != 0 for other in chosen):
                moved = {e: self._moved(e, chosen) for e in found if self._place(e) in places}
                cases.append(weight * self._inside(expr.xreplace(moved), outer))
        return cases

    def _same(self, place: tuple[Expr, ...], other: tuple[Expr, ...]) -> Expr:
        return Mul(*map(KroneckerDelta, place, other))

    def _is_here(self, place: tuple[Expr, ...]) -> Expr:
        return self._same(place, self.here)

    def _is_not(self, place: tuple[Expr, ...], chosen: list[tuple[Expr, ...]]) -> Expr:
        if any(self._same(place, other) == 0 for other in chosen):
            return sympy.S.One
        return Indicator(sympy.Or(*map(sympy.Ne, place, self.here)))

    def _moved(self, element: Element, chosen: list[tuple[Expr, ...]]) -> Element:
        if self._place(element) not in chosen:
            return Element(self.others, *element.indices)
        here = dict(zip(self.axes, self.here, strict=True))
        return Element(self.name, *(here.get(a, at) for a, at in enumerate(element.indices)))

    def _inside(self, expr: Expr, outer: set[Symbol]) -> Expr:
        """Split each inner sum into the terms at this place and those elsewhere."""
        if all(self._place(each) == self.here for each in occurrences(expr, self.name)):
            return expr
        if is_finite_sum(expr):
            body, own = opened(expr)
            cases = self._cases(body, {*outer, own.index, *self.here})
            return Add(*(summed(case, [own]) for case in cases))
        if isinstance(expr, Binder | Element):
            raise Unsupported(f"One element of {self.name} cannot be taken out of this term.")
        return expr.func(*(self._inside(arg, outer) for arg in expr.args))
