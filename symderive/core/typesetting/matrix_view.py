"""An index expression in matrix notation, wherever that says it better."""

from __future__ import annotations

from contextlib import suppress
from itertools import combinations

import sympy
from sympy import Add, Basic, Expr, Mul, Symbol

from symderive.core.arrays import (
    Axis,
    Element,
    InverseEntry,
    LogDet,
    MatrixFunction,
    Partial,
    Tabulated,
    Total,
    fresh_index,
    substitute,
)
from symderive.core.contractions import (
    Contraction,
    Limits,
    flattened,
    is_diagonal_term,
    is_finite_sum,
    split,
    symbols_in,
)
from symderive.core.matrices import written_part
from symderive.core.naming import index_for
from symderive.core.scope import Scope
from symderive.core.typesetting import shapes
from symderive.core.typesetting.network import Axes, Network, NoView, is_linear
from symderive.core.typesetting.shapes import Chain, Form, Listed, Transposed, Whole

_LONGEST_CHAIN = 16


def in_matrix_notation(expr: Basic, scope: Scope) -> Basic:
    """`expr` for printing. A plain sum of products becomes a dot product only among matrices."""
    view = View(scope)
    shown = view.scalar(expr)
    return View(scope, dots=True).scalar(expr) if view.met_matrix else shown


class View:
    def __init__(self, scope: Scope, dots: bool = False) -> None:
        self.scope, self.dots, self.met_matrix = scope, dots, False
        self._done: dict[Basic, Basic] = {}

    def scalar(self, expr: Basic) -> Basic:
        if not expr.args or isinstance(expr, Element):
            return expr
        if expr not in self._done:
            self._done[expr] = self._scalar(expr)
        return self._done[expr]

    def _scalar(self, expr: Basic) -> Basic:
        if isinstance(expr, Tabulated):
            return self._table(expr)
        if isinstance(expr, InverseEntry):
            return shapes.Entry(shapes.Inverted(self._table(expr.matrix)), *expr.indices)
        if isinstance(expr, MatrixFunction):
            kind = shapes.LogDeterminant if isinstance(expr, LogDet) else shapes.Determinant
            return kind(self._table(expr.matrix))
        if isinstance(expr, sympy.NDimArray):
            return expr.applyfunc(self.scalar)
        if is_finite_sum(expr):
            with suppress(NoView):
                return self._product(expr, ())
        args = tuple(map(self.scalar, expr.args))
        return expr if args == expr.args else expr.func(*args)

    def _table(self, table: Tabulated) -> Expr:
        if table.body == 0:
            return table.body
        with suppress(NoView):
            shown = self.array(table.body, table.axes)
            if len(table.axes) > 1 or shown.has(Chain) or is_linear(shown, broadcast=True):
                self.met_matrix = True
                return shown
        written, rest = self._written(table.body, table.axes)
        return Add(*written, Listed(self.scalar(rest), *table.bound))

    def _written(self, expr: Expr, axes: Axes) -> tuple[list[Expr], Expr]:
        """The terms that were given entry by entry, as one array if there are any, and the rest."""
        entries, rest = written_part(Tabulated(expr, *axes))
        return ([] if entries is None else [self._rows(entries.tolist())]), rest.body

    def _rows(self, entries: list | Expr) -> Expr:
        nested = isinstance(entries, list)
        return shapes.Written(*map(self._rows, entries)) if nested else self.scalar(entries)

    def array(self, expr: Expr, axes: Axes) -> Expr:
        """The vector or matrix whose typical element is `expr`."""
        indices = [axis.index for axis in axes]
        if not symbols_in(expr).issuperset(indices):
            raise NoView
        if isinstance(expr, Partial):
            return self._partial(expr, indices)
        if len(axes) > 2:
            raise NoView
        self.met_matrix |= len(axes) == 2
        written, rest = self._written(expr, axes)
        if written:
            return Add(*written, self.array(rest, axes) if rest != 0 else rest)
        if isinstance(expr, Element | InverseEntry):
            return self._entries(expr, axes)
        if len(axes) == 2 and is_diagonal_term(expr, indices):
            return self._diagonal(expr, *axes)
        if expr.is_Mul or is_finite_sum(expr):
            return self._product(expr, axes)
        if expr.is_Add or expr.is_Pow or (expr.is_Function and len(expr.args) == 1):
            free, _ = split(expr.args, indices)
            # A power of a square matrix would be read as a product of matrices.
            square = len(axes) == 2 and axes[0].size == axes[1].size
            if not (free and len(axes) == 2 if expr.is_Add else square):
                args = (self.scalar(a) if a in free else self.array(a, axes) for a in expr.args)
                return expr.func(*args)
        raise NoView

    def link(self, expr: Expr, axes: Axes) -> Expr:
        """A matrix in a product: (Y - X B).T rather than (Y.T - B.T X.T)."""
        shown = self.array(expr, axes)
        if shown.is_Add and all(term.has(Transposed) for term in shown.args):
            with suppress(NoView):
                if not (turned := self.array(expr, axes[::-1])).has(Transposed):
                    return Transposed(turned)
        return shown

    def _diagonal(self, expr: Expr, rows: Axis, columns: Axis) -> Expr:
        if rows.size != columns.size:
            raise NoView
        entry = substitute(expr, {columns.index: rows.index})
        scalars, varying = split(Mul.make_args(entry), [rows.index])
        core = self.diagonal(varying, rows) if varying else shapes.Identity(rows.size)
        return Mul(*map(self.scalar, scalars), core)

    def diagonal(self, factors: list[Expr], axis: Axis) -> Expr:
        return shapes.Diagonal(self.vector(factors, axis))

    def vector(self, factors: list[Expr], axis: Axis, listed: bool = True) -> Expr:
        """A product of entries as a vector, if need be by its typical element."""
        try:
            return Mul(*(self.array(factor, (axis,)) for factor in factors))
        except NoView:
            if not listed:
                raise
            entry = Mul(*factors)
            others = {each.name for each in symbols_in(entry) - {axis.index}}
            name = fresh_index(axis.index.name, others)
            return Listed(self.scalar(substitute(entry, {axis.index: name})), name)

    def _partial(self, partial: Partial, indices: list[Symbol]) -> Expr:
        used = [each for by in partial.by if isinstance(by, Element) for each in by.indices]
        if used != indices or symbols_in(partial.body) & set(indices):
            raise NoView
        by = (Whole(each.array) if isinstance(each, Element) else each for each in partial.by)
        return Partial(self.scalar(partial.body), *by)

    def _entries(self, entry: Element | InverseEntry, axes: Axes) -> Expr:
        indices = tuple(axis.index for axis in axes)
        if len(axes) == 1 and entry.indices[-2:] == indices * 2:
            other = Axis(sympy.Dummy(integer=True), axes[0].size)
            matrix = entry.func(*entry.args[:-1], other.index)
            return shapes.Diagonal(self._entries(matrix, (*axes, other)))
        leading, own = entry.indices[: -len(axes)], entry.indices[-len(axes) :]
        if set(own) != set(indices) or split((entry.args[0], *leading), indices)[1]:
            raise NoView
        if isinstance(entry, InverseEntry):
            if leading:
                raise NoView
            sizes, straight = [axis.size for axis in entry.matrix.axes], self._table(entry.matrix)
            turned = self._table(Tabulated(entry.matrix.body, *entry.matrix.axes[::-1]))
            shown, symmetric = shapes.Inverted(straight), straight == turned
        else:
            declared = self.scope.get(entry.array.name)
            sizes = [axis.size for axis in (declared.axes if declared else ())][len(leading) :]
            shown = Whole(entry.array, *leading)
            symmetric = bool(declared and declared.structure in ("symmetric", "positive definite"))
        if sizes and sizes != [dict(axes)[each] for each in own]:
            raise NoView
        return shown if own == indices or symmetric else Transposed(shown)

    def _product(self, expr: Expr, axes: Axes) -> Expr:
        """Matrix notation for a product, under as few explicit sums as it needs."""
        term = flattened([expr])
        if len(term.limits) > _LONGEST_CHAIN:
            raise NoView
        for arrangement in (term, _with_vector_sums(term, axes, self.scope)):
            if arrangement.limits or axes:
                with suppress(NoView):
                    return self._read(arrangement, axes)
        with suppress(NoView):
            return self._multiplied_out(term, axes)
        for count in range(1, min(2, len(term.limits) - (not axes)) + 1):
            for kept in combinations(term.limits, count):
                rest = tuple(each for each in term.limits if each not in kept)
                outside, inside = split(term.factors, [each.index for each in kept])
                if not split(outside, [*term.bound, *(a.index for a in axes)])[1]:
                    with suppress(NoView):
                        body = self._read(Contraction(1, tuple(inside), rest), axes)
                        return Mul(term.number, *map(self.scalar, outside), self._under(body, kept))
                with suppress(NoView):
                    body = self._read(term._replace(limits=rest), axes)
                    return self._under(body, kept)
        raise NoView

    def _multiplied_out(self, term: Contraction, axes: Axes) -> Expr:
        """A matrix whose bracket ties four indices together may be a sum of matrix products."""
        nodes = term.bound | {axis.index for axis in axes}
        wide = [f for f in term.factors if f.is_Add and len(symbols_in(f) & nodes) > 3]
        if len(axes) != 2 or len(wide) != 1:
            raise NoView
        others = [term.number, *(factor for factor in term.factors if factor not in wide)]
        products = (flattened([*others, each], term.limits) for each in wide[0].args)
        return Add(*(self._read(each, axes) for each in products))

    def _under(self, body: Expr, limits: tuple[Limits, ...]) -> Expr:
        for own in reversed(limits):
            body = _lettered(Total(body, *own), self.scope)
        return body

    def _read(self, term: Contraction, axes: Axes) -> Expr:
        """A number can be read from either end: take the one with fewer transposes."""
        shown = Network(self, term, axes).shown()
        if axes or shown.count(Transposed) <= isinstance(shown.as_coeff_Mul()[1], Form):
            return shown
        other = Network(self, term._replace(limits=term.limits[::-1]), axes).shown()
        return min(shown, other, key=lambda each: each.count(Transposed))


def _with_vector_sums(term: Contraction, axes: Axes, scope: Scope) -> Contraction:
    """With each sum of vectors, such as that of the rows x[i], as one factor."""
    nodes = term.bound | {axis.index for axis in axes}
    for own in term.limits:
        outside, inside = split(term.factors, [own.index])
        others = symbols_in(Mul(*inside)) & nodes - {own.index}
        if len(others) == 1 and any(len(symbols_in(f) & nodes) == 2 for f in outside):
            rows = (f for f in inside if len(symbols_in(f) & nodes) == 2)
            if all(_leads(own.index, f) for f in rows):
                total = _lettered(Total(Mul(*inside), *own), scope)
                limits = tuple(each for each in term.limits if each != own)
                term = Contraction(term.number, (*outside, total), limits)
    return term


def _lettered(total: Total, scope: Scope) -> Total:
    """A sum that was opened, with a letter for its index again."""
    taken = {each.name for each in total.atoms(Symbol) - {total.index}}
    name = index_for(total.last + 1, scope, taken, total.index.name)
    return total.xreplace({total.index: name})


def _leads(index: Symbol, factor: Expr) -> bool:
    """Whether the index only ever picks a row."""
    elements = (e for e in factor.atoms(Element) if len(e.indices) > 1)
    return not factor.has(InverseEntry) and all(e.indices[-1] != index for e in elements)
