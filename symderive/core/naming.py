"""One spelling for each index expression, so that equal terms combine."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Basic, Expr, KroneckerDelta, Symbol

from symderive.core.arrays import (
    Axis,
    Element,
    Indicator,
    InverseEntry,
    MatrixFunction,
    Reduction,
    Tabulated,
    fresh_index,
    index,
    parts,
    substitute,
)
from symderive.core.contractions import (
    indices_in,
    is_index,
    is_on_indices,
    private_index,
    symbols_in,
)
from symderive.core.scope import Scope


def index_for(size: Expr, scope: Scope, taken: Iterable[str], otherwise: str = "i") -> Symbol:
    """An index for an axis of this size: one that the user chose for it, if any is not taken."""
    taken = {*taken, *(each.name for each in scope)}
    axes = [axis for each in scope for axis in each.axes]
    leading = {axis.size: axis.index.name for axis in reversed(axes)}
    foreign = {name for other, name in leading.items() if other != size} - {leading.get(size)}
    own = [a.index.name for a in axes if a.size == size and a.index.name not in foreign]
    own = own or [otherwise]
    for name in own:
        if name not in taken:
            return index(name)
    taken |= {axis.index.name for axis in axes}
    later = (chr(code) for code in range(ord(own[0][0]) + 1, ord("z") + 1) if chr(code) != "o")
    return fresh_index(next((name for name in later if name not in taken), own[0]), taken)


class Naming:
    """Names bound indices by their axes, and orders the indices of symmetric matrices.

    Entries of the arrays in `unordered` stay as written.
    """

    def __init__(self, scope: Scope, unordered: Iterable[Symbol] = ()) -> None:
        self.scope = scope
        kinds = ("symmetric", "positive definite")
        self.symmetric = {each.symbol for each in scope if each.structure in kinds} - set(unordered)
        self._done: dict[tuple[Basic, frozenset[str]], Basic] = {}

    def __call__(self, expr: Basic, taken: frozenset[str] = frozenset()) -> Basic:
        if not expr.args:
            return expr
        if (expr, taken) not in self._done:
            self._done[expr, taken] = self._named(expr, taken)
        return self._done[expr, taken]

    def is_symmetric(self, matrix: Tabulated) -> bool:
        row, column = matrix.bound
        return self(matrix.at(column, row)) == self(matrix.body)

    def _named(self, expr: Basic, taken: frozenset[str]) -> Basic:
        if isinstance(expr, Reduction):
            name = self._choose(expr, expr.index, expr.last + 1, taken)
            body = self(_renamed(expr.body, {expr.index: name}), taken | {name.name})
            return expr.func(body, name, self(expr.first, taken), self(expr.last, taken))
        if isinstance(expr, Tabulated):
            return self._tabulated(expr, taken)
        if isinstance(expr, MatrixFunction):
            # Named without regard to its place, one matrix is one object everywhere.
            matrix, entry = self(expr.matrix), [self(arg, taken) for arg in expr.args[1:]]
            if isinstance(expr, InverseEntry) and self.is_symmetric(matrix):
                entry = _ordered(entry)
            return expr.func(matrix, *entry)
        args = [
            self(arg, taken) for arg in (_on_diagonals(expr.args) if expr.is_Mul else expr.args)
        ]
        if isinstance(expr, Element) and expr.array in self.symmetric:
            args[-2:] = _ordered(args[-2:])
        return expr if tuple(args) == expr.args else expr.func(*args)

    def _tabulated(self, table: Tabulated, taken: frozenset[str]) -> Tabulated:
        axes = []
        for axis in table.axes:
            axes.append(Axis(self._choose(table, axis.index, axis.size, taken), axis.size))
            taken |= {axes[-1].index.name}
        names = {old: new.index for old, new in zip(table.bound, axes, strict=True)}
        return Tabulated(self(_renamed(table.body, names), taken), *axes)

    def _choose(self, binder: Basic, old: Symbol, size: Expr, taken: frozenset[str]) -> Symbol:
        free = {each.name for each in symbols_in(binder)}
        return index_for(size, self.scope, taken | free, old.name)


def _renamed(body: Basic, names: dict[Symbol, Symbol]) -> Basic:
    changed = {old: new for old, new in names.items() if old != new}
    return substitute(body, changed)


def _ordered(pair: list[Basic]) -> list[Basic]:
    return sorted(pair, key=sympy.default_sort_key)


def _on_diagonals(factors: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """Beside delta(k, l), write k for l."""
    for delta in factors:
        if isinstance(delta, KroneckerDelta) and all(map(is_index, delta.args)):
            kept, dropped = _ordered(list(delta.args))
            factors = tuple(
                each if each is delta else substitute(each, {dropped: kept}) for each in factors
            )
    return factors


def with_private_indices(table: Tabulated) -> Tabulated:
    axes = [Axis(private_index(axis.index), axis.size) for axis in table.axes]
    names = {old: new.index for old, new in zip(table.bound, axes, strict=True)}
    return Tabulated(table.body.xreplace(names), *axes)


def shifted_indices(expr: Basic) -> set[Symbol]:
    """The indices that some element is read beside, as t is in x[t + 1]."""
    positions = (at for part in parts(expr) if isinstance(part, Element) for at in part.indices)
    return {each for at in positions if at.is_Add for each in indices_in(at)}


def guarded(expr: Basic) -> Basic:
    """Turn [t < n - 1] x[t + 1] into a branch, which is never read past the end of the axis."""

    def guards(product: Basic) -> list[Indicator]:
        shifted = shifted_indices(product)
        return [
            factor
            for factor in product.args
            if isinstance(factor, Indicator)
            and is_on_indices(factor.condition)
            and not isinstance(factor.condition, sympy.Ne)
            and shifted & indices_in(factor)
        ]

    def branch(product: Expr) -> Expr:
        found = guards(product)
        rest = sympy.Mul(*(factor for factor in product.args if factor not in found))
        condition = sympy.And(*(each.condition for each in found))
        return sympy.Piecewise((rest, condition), (0, True)) if found else product

    return expr.replace(
        lambda part: part.is_Mul and any(isinstance(arg, Indicator) for arg in part.args), branch
    )
