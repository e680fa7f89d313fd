"""A product under sums, laid flat: the form in which deltas contract and matrix chains show."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Axis, Binder, Indicator, Node, Reduction, Total, parts
from symderive.core.scope import Scope


class Limits(NamedTuple):
    """An index that runs from `first` to `last`, inclusive."""

    index: Symbol  # type: ignore[assignment]
    first: Expr
    last: Expr

    @classmethod
    def of(cls, axis: Axis) -> Limits:
        return cls(axis.index, sympy.S.Zero, axis.size - 1)


class Contraction(NamedTuple):
    """`number` times the product of `factors`, summed over `limits`, the outermost first."""

    number: Expr
    factors: tuple[Expr, ...]
    limits: tuple[Limits, ...]

    @property
    def bound(self) -> set[Symbol]:
        return {each.index for each in self.limits}


@lru_cache(maxsize=65536)
def symbols_in(expr: Basic) -> frozenset[Symbol]:
    """The free symbols. SymPy would search a shared subexpression once for each use."""
    if expr.is_Symbol:
        return frozenset([expr])
    found = frozenset[Symbol]().union(*map(symbols_in, expr.args))
    if isinstance(expr, sympy.Integral):
        return found & expr.free_symbols
    return found - set(expr.bound) if isinstance(expr, Binder) else found


def is_index(part: Basic) -> bool:
    return bool(part.is_Symbol and part.is_integer and not part.is_positive)


def indices_in(expr: Basic) -> set[Symbol]:
    """The free indices."""
    return set(filter(is_index, symbols_in(expr)))


def has_arrays(expr: Basic) -> bool:
    return any(isinstance(part, Node | sympy.KroneckerDelta) for part in parts(expr))


def private_index(like: Symbol | None = None) -> Symbol:
    """An index that nothing can capture. It remembers the name of the one it stands for."""
    return sympy.Dummy("i" if like is None else like.name, integer=True)


def is_diagonal_term(term: Expr, indices: Iterable[Symbol]) -> bool:
    """Whether a product has the delta of two indices as a factor, if need be under its sums."""
    pair = set(indices)

    def holds(part: Expr) -> bool:
        if not pair <= symbols_in(part):
            return False
        if part.is_Add or part.is_Mul:
            return (all if part.is_Add else any)(map(holds, part.args))
        if isinstance(part, Total):
            return part.index not in pair and holds(part.body)
        return isinstance(part, sympy.KroneckerDelta) and set(part.args) == pair

    return not term.is_Add and holds(term)


def is_finite_sum(expr: Basic) -> bool:
    return isinstance(expr, Total) and not (expr.first.is_infinite or expr.last.is_infinite)


def opened(reduction: Reduction) -> tuple[Expr, Limits]:
    """The body and the limits, in a private index."""
    own = private_index(reduction.index)
    body = reduction.body.xreplace({reduction.index: own})
    return body, Limits(own, reduction.first, reduction.last)


def summed(body: Expr, limits: Iterable[Limits]) -> Expr:
    for each in reversed(list(limits)):
        body = Total(body, *each)
    return body


def flattened(factors: Iterable[Expr], limits: Iterable[Limits] = ()) -> Contraction:
    """The product of `factors`, with every sum among them moved to the front."""
    number, flat, found = sympy.S.One, [], list(limits)
    pending = list(factors)[::-1]
    while pending:
        factor = pending.pop()
        if factor.is_Number:
            number *= factor
        elif factor.is_Mul:
            pending += factor.args[::-1]
        elif is_finite_sum(factor):
            body, own = opened(factor)
            found.append(own)
            pending.append(body)
        else:
            flat.append(factor)
    return Contraction(number, tuple(flat), tuple(found))


def split(factors: Iterable[Expr], symbols: Iterable[Symbol]) -> tuple[list[Expr], list[Expr]]:
    """The factors that are free of `symbols`, and the others."""
    wanted = set(symbols)
    groups: tuple[list[Expr], list[Expr]] = [], []
    for factor in factors:
        groups[not wanted.isdisjoint(symbols_in(factor))].append(factor)
    return groups


def is_whole_axis(limits: Limits, scope: Scope) -> bool:
    length = limits.last + 1
    if limits.first != 0:
        return False
    named = length.is_Symbol and length.is_integer and length.is_positive
    return bool(named) or any(axis.size == length for each in scope for axis in each.axes)


def is_on_indices(condition: Basic) -> bool:
    """Whether a condition mentions nothing but indices and sizes."""
    return all(each.is_integer for each in symbols_in(condition))


def unguarded(expr: Basic) -> Basic:
    """A branch that only keeps an index on its axis, as a product with indicators."""
    if isinstance(expr, sympy.Piecewise) and len(expr.args) == 2 and expr.args[1] == (0, True):
        value, condition = expr.args[0]
        if is_on_indices(condition):
            return sympy.Mul(value, *map(Indicator, sympy.And.make_args(condition)))
    return expr
