"""Rules for inverses and determinants."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

import sympy
from sympy import Add, Expr, KroneckerDelta, Mul

from symderive.calculus.symbolic.naming import with_private_indices
from symderive.core.arrays import (
    Axis,
    Det,
    InverseEntry,
    LogDet,
    MatrixFunction,
    Prod,
    Tabulated,
    Total,
)
from symderive.core.contractions import Contraction, Limits, indices_in, private_index, split
from symderive.core.logs import log_of
from symderive.core.scope import Scope

if TYPE_CHECKING:
    from symderive.calculus.symbolic.sums import Sums


def inverse(matrix: Tabulated, scope: Scope) -> Tabulated:
    """The inverse, with scalars taken out. The inverse of an inverse is the matrix itself."""
    from symderive.calculus.symbolic.sums import simplify_sums

    own = with_private_indices(matrix)
    return simplify_sums(Tabulated(InverseEntry(matrix, *own.bound), *own.axes), scope)


def scale_and_rest(table: Tabulated) -> tuple[Expr, Tabulated]:
    """A scalar factor of every entry, and the array without it."""
    weights: dict[Expr, Expr] = defaultdict(lambda: sympy.S.Zero)
    for term in Add.make_args(table.body):
        outside, inside = split(Mul.make_args(term), table.bound)
        if len(inside) == 1 and inside[0].is_Add and term is not table.body:
            pieces = [split(Mul.make_args(piece), table.bound) for piece in inside[0].args]
        else:
            pieces = [([], inside)]
        for more, rest in pieces:
            weights[Mul(*rest)] += Mul(*outside, *more)
    if len(weights) == 1:
        ((rest, scale),) = weights.items()
        if not rest.is_Add:
            return sympy.factor_terms(scale), Tabulated(rest, *table.axes)
        inner, core = scale_and_rest(Tabulated(rest, *table.axes))
        return scale * inner, core
    common = set.intersection(*(set(Mul.make_args(weight)) for weight in weights.values()))
    scale = Mul(*(factor for factor in common if not factor.is_Number))
    if scale == 1:
        return scale, table
    return scale, Tabulated(Add(*(w / scale * rest for rest, w in weights.items())), *table.axes)


def _diagonal(matrix: Tabulated) -> Tabulated | None:
    delta = KroneckerDelta(*matrix.bound)
    if any(delta not in Mul.make_args(term) for term in Add.make_args(matrix.body)):
        return None
    row = matrix.axes[0]
    return Tabulated(matrix.at(row.index, row.index), row)


def reduced(node: MatrixFunction, sums: Sums) -> Expr:
    """An inverse or a determinant, without its scalar factor, and solved where that is plain."""
    scale, matrix = scale_and_rest(node.matrix)
    if scale == 0:
        return node
    size, body = matrix.axes[0].size, matrix.body
    undone = isinstance(body, InverseEntry) and set(body.indices) == set(matrix.bound)
    undone = undone and not indices_in(body.matrix) & set(matrix.bound)
    diagonal = _diagonal(matrix)
    if isinstance(node, InverseEntry):
        if diagonal is not None:
            return KroneckerDelta(*node.indices) / (scale * diagonal.at(node.indices[0]))
        if undone:
            entry = Tabulated(body.matrix.at(*body.indices), *matrix.axes).at(*node.indices)
            return entry / scale
        return InverseEntry(matrix, *node.indices) / scale
    if isinstance(node, Det):
        if diagonal is not None:
            return scale**size * (
                1 if diagonal.body == 1 else Prod.over(diagonal.body, *diagonal.axes)
            )
        return scale**size * (1 / Det(body.matrix) if undone else Det(matrix))
    if diagonal is not None:
        core = sums.visit(Total.over(log_of(diagonal.body, sums.scope), *diagonal.axes))
    else:
        core = -LogDet(body.matrix) if undone else LogDet(matrix)
    return size * log_of(scale, sums.scope) + core


def cancelled(term: Contraction, sums: Sums) -> Contraction | None:
    """`term` with a product of a matrix and its inverse replaced by the identity."""
    for entry in term.factors:
        if not isinstance(entry, InverseEntry):
            continue
        size = entry.matrix.axes[0].size
        for side, shared in enumerate(entry.indices):
            others, users = split(term.factors, [shared])
            whole = Limits.of(Axis(shared, size))
            if whole not in term.limits or len(users) != 2 or entry.indices[1 - side] == shared:
                continue
            users.remove(entry)
            for far in indices_in(users[0]) - {shared}:
                if shared not in indices_in(entry.matrix) and _is_entry(
                    users[0], entry.matrix, (shared, far) if side else (far, shared), sums
                ):
                    identity = KroneckerDelta(entry.indices[1 - side], far)
                    rest = tuple(each for each in term.limits if each != whole)
                    return Contraction(term.number, (*others, identity), rest)
    return None


def _is_entry(factor: Expr, matrix: Tabulated, place: tuple[Expr, Expr], sums: Sums) -> bool:
    return bool(sums.named(factor) == sums.named(matrix.at(*place)))


def private_axes(*sizes: Expr) -> tuple[Axis, ...]:
    return tuple(Axis(private_index(), size) for size in sizes)
