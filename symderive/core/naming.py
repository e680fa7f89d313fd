"""One spelling for each index expression, so that equal terms combine."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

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
    private_index,
    symbols_in,
)
from symderive.core.scope import Scope


class Letters:
    """Index letters by the size of their axis. In the input language a letter is one axis."""

    def __init__(self, scope: Scope) -> None:
        axes = [axis for each in scope for axis in each.axes]
        self._reserved = {each.name for each in scope}
        self._reserved |= {each.name for axis in axes for each in axis.size.free_symbols}
        self._sizes: dict[str, Expr] = {}
        leading = {axis.size: axis for axis in reversed(axes)}
        for axis in sorted(axes, key=lambda axis: leading[axis.size] != axis):
            self._sizes.setdefault(axis.index.name, axis.size)

    def choose(self, size: Expr, taken: Iterable[str], otherwise: str = "i") -> Symbol:
        """One that the user chose for this axis if any is not taken, and else a new one."""
        taken = {*taken, *self._reserved}
        own = [name for name, other in self._sizes.items() if other == size]
        if not size.is_integer and otherwise.isalpha():
            # A sum up to a variable limit keeps its letter.
            own.append(otherwise)
        for name in own:
            if name not in taken:
                return index(name)
        taken |= set(self._sizes)
        start = ord(own[0][0]) + 1 if own else ord(otherwise[0] if otherwise.isalpha() else "i")
        later = (chr(code) for code in range(start, ord("z") + 1) if chr(code) != "o")
        found = fresh_index(next((name for name in later if name not in taken), "i"), taken)
        self._sizes[found.name] = size
        return found


def index_for(size: Expr, scope: Scope, taken: Iterable[str], otherwise: str = "i") -> Symbol:
    return Letters(scope).choose(size, taken, otherwise)


class Naming:
    """Names bound indices by their axes, and orders the indices of symmetric matrices.

    Entries of the arrays in `unordered` stay as written.
    """

    def __init__(self, scope: Scope, unordered: Iterable[Symbol] = ()) -> None:
        self.letters = Letters(scope)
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
            name = self._choose(expr, expr.index, _axis_of(expr), taken)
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
        return self.letters.choose(size, taken | free, old.name)


def unshadowed(expr: Basic, scope: Scope) -> Basic:
    """`expr` with a letter for each made-up index, and no index that hides another name."""
    letters, names = Letters(scope), frozenset(each.name for each in scope)

    @cache
    def visit(part: Basic, outer: frozenset[str]) -> Basic:
        if not part.args or isinstance(part, Element):
            return part
        if isinstance(part, sympy.NDimArray):
            return part.applyfunc(lambda entry: visit(entry, outer))
        if isinstance(part, Tabulated | Reduction):
            outer |= {each.name for each in symbols_in(part)}
            axes = part.axes if isinstance(part, Tabulated) else [(part.index, _axis_of(part))]
            for old, size in axes:
                new = old
                if old.name in outer or old.name.startswith("_"):
                    new = letters.choose(size, outer | {each.name for each in part.bound})
                    part = part.func(*(substitute(arg, {old: new}) for arg in part.args))
                outer |= {new.name}
        args = tuple(visit(arg, outer) for arg in part.args)
        return part if args == part.args else part.func(*args)

    return visit(expr, names)


def _axis_of(reduction: Reduction) -> Expr:
    """The size of the axis that a sum runs along, or along a part of."""
    length = reduction.last + 1
    sizes = [each for each in symbols_in(length) if each.is_integer and each.is_positive]
    return sizes[0] if len(sizes) == 1 else length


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


def shifted(expr: Basic) -> set[Expr]:
    """The indices and gathers that some element is read beside, as t is in x[t + 1]."""
    entries = (part for part in parts(expr) if isinstance(part, Element | InverseEntry))
    positions = (at for part in entries for at in part.indices)
    terms = (term for at in positions if at.is_Add for term in at.args if indices_in(term))
    return {term.as_coeff_Mul()[1] for term in terms}


def guarded(expr: Basic) -> Basic:
    """Turn [t < n - 1] x[t + 1] into a branch, which is never read past the end of the axis."""

    def guards(product: Basic) -> list[Indicator]:
        moved = shifted(product)
        return [
            factor
            for factor in product.args
            if isinstance(factor, Indicator)
            and isinstance(factor.condition, sympy.Ge | sympy.Gt | sympy.Le | sympy.Lt)
            and any((factor.condition.lhs - factor.condition.rhs).coeff(each) for each in moved)
        ]

    def branch(product: Expr) -> Expr:
        found = guards(product)
        rest = sympy.Mul(*(factor for factor in product.args if factor not in found))
        condition = sympy.And(*(each.condition for each in found))
        return sympy.Piecewise((rest, condition), (0, True)) if found else product

    return expr.replace(
        lambda part: part.is_Mul and any(isinstance(arg, Indicator) for arg in part.args), branch
    )
