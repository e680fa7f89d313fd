"""Inverses and determinants, with scalars taken out and the plain cases solved."""

from __future__ import annotations

from collections import defaultdict
from itertools import count, product

import sympy
from sympy import Add, Expr, KroneckerDelta, Mul, S

from symderive.core.arrays import (
    Axis,
    Det,
    InverseEntry,
    LogDet,
    MatrixFunction,
    Node,
    Prod,
    Tabulated,
    Total,
    index,
    names_in,
    parts,
)
from symderive.core.contractions import indices_in, is_diagonal_term, split, symbols_in
from symderive.core.logs import log_of
from symderive.core.scope import Scope

_LONGEST_WRITTEN = 12


def spare_axes(sizes: list[Expr], *beside: Expr) -> list[Axis]:
    """Axes whose indices occur in none of `beside`, and cannot be any name of the user's."""
    taken = names_in(*beside)
    spare = (index(name) for number in count() if (name := f"_{number}") not in taken)
    return [Axis(next(spare), size) for size in sizes]


def inverse(matrix: Tabulated) -> Tabulated:
    """The inverse. That of an inverse is the matrix itself."""
    axes = spare_axes([axis.size for axis in matrix.axes], matrix)
    return Tabulated(reduced(InverseEntry(matrix, *(axis.index for axis in axes)), Scope()), *axes)


def quadratic_form(vector: Tabulated, matrix: Tabulated) -> Expr:
    """vector' matrix vector, which is a single sum where the matrix is diagonal."""
    scale, rest = scale_and_rest(matrix)
    rows, columns = spare_axes([axis.size for axis in matrix.axes], vector, matrix)
    left, right = vector.at(rows.index), vector.at(columns.index)
    if (weights := diagonal_of(rest)) is not None:
        return scale * Total.over(weights.at(rows.index) * left**2, rows)
    product = Total.over(rest.at(rows.index, columns.index) * right, columns)
    return scale * Total.over(left * product, rows)


def scale_and_rest(table: Tabulated) -> tuple[Expr, Tabulated]:
    """A scalar factor of every entry, and the array without it."""
    weights: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for weight, rest in weighted_terms(table.body, table.bound):
        weights[rest] += weight
    if len(weights) == 1:
        ((rest, scale),) = weights.items()
        return sympy.factor_terms(scale), Tabulated(rest, *table.axes)
    scale = common_factor(list(weights.values()))
    if scale == 1:
        return scale, table
    return scale, Tabulated(Add(*(w / scale * rest for rest, w in weights.items())), *table.axes)


def common_factor(products: list[Expr]) -> Expr:
    """The factors, other than numbers, that every product has."""
    common = set.intersection(*(set(Mul.make_args(each)) for each in products))
    return Mul(*(factor for factor in common if not factor.is_Number))


def weighted_terms(expr: Expr, indices: tuple[Expr, ...]) -> list[tuple[Expr, Expr]]:
    found = []
    for term in Add.make_args(expr):
        outside, inside = split(Mul.make_args(term), indices)
        if len(inside) == 1 and inside[0].is_Add:
            found += [(Mul(w, *outside), rest) for w, rest in weighted_terms(inside[0], indices)]
        else:
            found.append((Mul(*outside), Mul(*inside)))
    return found


def diagonal_of(matrix: Tabulated) -> Tabulated | None:
    """The diagonal, where there is plainly nothing else."""
    if not all(is_diagonal_term(term, matrix.bound) for term in Add.make_args(matrix.body)):
        return None
    rows = matrix.axes[0]
    return Tabulated(matrix.at(rows.index, rows.index), rows)


def uninverted(matrix: Tabulated) -> Tabulated | None:
    """The matrix of which this one is written as the inverse."""
    body = matrix.body
    if not isinstance(body, InverseEntry) or indices_in(body.matrix) & set(matrix.bound):
        return None
    if body.indices == matrix.bound:
        return body.matrix
    turned = body.indices == matrix.bound[::-1]
    return Tabulated(body.matrix.body, *body.matrix.axes[::-1]) if turned else None


def _written_out(table: Tabulated) -> sympy.NDimArray | None:
    """The entries of a small array that was given entry by entry, as [[1, r], [r, 1]] is."""
    sizes, bound = [axis.size for axis in table.axes], set(table.bound)
    if not all(size.is_Integer and size <= _LONGEST_WRITTEN for size in sizes):
        return None
    moving = [part for part in parts(table.body) if bound & symbols_in(part)]
    picks = any(isinstance(p, KroneckerDelta) and any(a.is_Integer for a in p.args) for p in moving)
    if not picks or any(isinstance(part, Node) for part in moving):
        return None
    entries = [table.at(*map(S, place)) for place in product(*map(range, sizes))]
    return sympy.ImmutableDenseNDimArray(entries, sizes)


def written_part(table: Tabulated) -> tuple[sympy.NDimArray | None, Tabulated]:
    """The sum of the terms that were given entry by entry, if there are any, and the rest."""
    if not all(axis.size.is_Integer for axis in table.axes):
        return None, table
    terms = Add.make_args(table.body)
    given = Add(*(t for t in terms if _written_out(Tabulated(t, *table.axes)) is not None))
    return _written_out(Tabulated(given, *table.axes)), Tabulated(table.body - given, *table.axes)


def _worked_out(node: MatrixFunction, scope: Scope) -> Expr | None:
    """The value for a matrix that is written out in exact numbers, or is 2 by 2."""
    if (entries := _written_out(node.matrix)) is None:
        return None
    matrix = entries.tomatrix()
    if matrix.rows > 2 and not all(entry.is_Rational for entry in matrix):
        return None
    if (det := matrix.det(method="berkowitz")) == 0:
        return None
    if not isinstance(node, InverseEntry):
        return det if isinstance(node, Det) else log_of(abs(det), scope)
    adjugate = matrix.adjugate() if matrix.rows == 2 else matrix.inv() * det
    picked = (
        Mul(entry, *map(KroneckerDelta, node.indices, place))
        for place, entry in adjugate.todok().items()
    )
    return Add(*picked) / det


def reduced(node: MatrixFunction, scope: Scope) -> Expr:
    """An entry of an inverse, a determinant or its log, with as little matrix work as it needs."""
    if (value := _worked_out(node, scope)) is not None:
        return value
    scale, matrix = scale_and_rest(node.matrix)
    if scale == 0:
        return node
    size, diagonal, original = matrix.axes[0].size, diagonal_of(matrix), uninverted(matrix)
    if isinstance(node, InverseEntry):
        if diagonal is not None:
            return KroneckerDelta(*node.indices) / (scale * diagonal.at(node.indices[0]))
        entry = (
            InverseEntry(matrix, *node.indices) if original is None else original.at(*node.indices)
        )
        return entry / scale
    if diagonal is not None and diagonal.body == 1:
        core = S.One if isinstance(node, Det) else S.Zero
    elif isinstance(node, Det):
        if diagonal is not None:
            return scale**size * Prod.over(diagonal.body, *diagonal.axes)
        core = Det(matrix) if original is None else 1 / Det(original)
    elif diagonal is not None:
        core = Total.over(log_of(abs(diagonal.body), scope), *diagonal.axes)
    else:
        core = LogDet(matrix) if original is None else -LogDet(original)
    return scale**size * core if isinstance(node, Det) else size * log_of(abs(scale), scope) + core
