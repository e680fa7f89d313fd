"""Brackets under sums: which way round they stand, and which of their terms stay together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Mul, Symbol

from symderive.core.arrays import (
    Element,
    Total,
    parts,
)
from symderive.core.contractions import (
    Contraction,
    indices_in,
    is_index,
    split,
)


class Brackets:
    """The brackets met so far, starting with those in `context`."""

    def __init__(self, context: Sequence[Basic]) -> None:
        self._brackets = {_outline(p) for expr in context for p in parts(expr) if p.is_Add}

    def oriented(self, term: Contraction) -> Contraction:
        """Keep each bracket the way round that it was written: y - mu, however it was reached."""
        number, factors = term.number, list(term.factors)
        for position, factor in enumerate(factors):
            if factor.is_Add and len(sizes := {abs(t.as_coeff_Mul()[0]) for t in factor.args}) == 1:
                number, factor = number * min(sizes), factor / min(sizes)
                factors[position] = factor
            if factor.is_Add and not self._was_written(factor):
                if self._was_written(-factor) or all(sign for sign, _ in _outline(factor)):
                    number, factors[position] = -number, -factor
                else:
                    self._brackets.add(_outline(factor))
        return Contraction(number, tuple(factors), term.limits)

    def _was_written(self, bracket: Expr) -> bool:
        return any(map(_outline(bracket).issubset, self._brackets))


def _outline(bracket: Expr) -> frozenset[tuple[bool, frozenset[Symbol]]]:
    """The sign and the names of each term, whatever the indices."""
    return frozenset(
        (bool(term.as_coeff_Mul()[0] < 0), _names(term)) for term in Add.make_args(bracket)
    )


def _names(expr: Basic) -> frozenset[Symbol]:
    if isinstance(expr, Element | Symbol):
        return frozenset() if is_index(expr) else frozenset([getattr(expr, "array", expr)])
    return frozenset[Symbol]().union(*map(_names, expr.args))


def _entries(term: Expr, bound: set[Symbol]) -> frozenset[Expr]:
    inside = split(Mul.make_args(term), bound)[1]
    return frozenset(each for each in inside if isinstance(each, Element | KroneckerDelta))


def factored(terms: Sequence[Expr], bound: set[Symbol]) -> list[Expr]:
    """The entries of arrays that all the terms share, and the sum of the rest."""
    common = frozenset.intersection(*(_entries(term, bound) for term in terms))
    rests = (Mul(*(f for f in Mul.make_args(term) if f not in common)) for term in terms)
    return [*sympy.ordered(common), Add(*rests)]


def groups(terms: Sequence[Expr], bound: set[Symbol]) -> list[list[Expr]]:
    """The terms of a summand, as the products that should be summed apart."""
    if _is_residual(terms):
        return [[Add(*terms)]]
    by_matrix = defaultdict(list)
    for term in terms:
        links = (each for each in _entries(term, bound) if indices_in(each) - bound)
        by_matrix[frozenset(links)].append(term)
    alone = [[term] for term in by_matrix.pop(frozenset(), [])]
    return alone + [factored(group, bound) for group in by_matrix.values()]


def _is_residual(terms: Sequence[Expr]) -> bool:
    """Whether it is a difference such as y[i] - b x[i], which loses digits if summed apart."""
    signs, products = zip(*(term.as_coeff_Mul() for term in terms), strict=True)
    factors = [factor for product in products for factor in Mul.make_args(product)]
    return set(signs) == {1, -1} and all(isinstance(f, Element | Symbol | Total) for f in factors)
