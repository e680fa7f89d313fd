"""Matrix notation as sums over indices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Axis, Det, InverseEntry, LogDet, Tabulated, Total, substitute
from symderive.core.errors import InputError
from symderive.notation.meaning.axes import Axes

_RANKS = ("a scalar", "a vector", "a matrix")


class Value(NamedTuple):
    """An array as its typical element. A scalar has no axes; `row` marks a transposed vector."""

    body: Expr
    axes: tuple[Axis, ...] = ()
    row: bool = False

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def whole(self) -> Basic:
        return Tabulated(self.body, *self.axes) if self.axes else self.body

    def at(self, *positions: Expr) -> Value:
        """The element, or the row, at the leading `positions`."""
        moved = {axis.index: at for axis, at in zip(self.axes, positions, strict=False)}
        return Value(substitute(self.body, moved), self.axes[len(positions) :])


def rank_in_words(rank: int) -> str:
    return _RANKS[rank] if rank < len(_RANKS) else f"an array with {rank} axes"


class Matrices:
    """Operations on Values, which record in `axes` the sizes that must agree."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes

    def apart(self, value: Value) -> Value:
        """The same array over indices that nothing else uses."""
        fresh = tuple(self.axes.fresh(axis.size) for axis in value.axes)
        return Value(value.at(*(axis.index for axis in fresh)).body, fresh, value.row)

    def along(self, value: Value, axes: Sequence[Axis]) -> Expr:
        for own, other in zip(value.axes, axes, strict=True):
            self.axes.unify(other.size, own.size)
        return value.at(*(axis.index for axis in axes)).body

    def elementwise(self, build: Callable[..., Expr], values: Sequence[Value]) -> Value:
        arrays = [value for value in values if value.axes]
        if not arrays:
            return Value(build(*(value.body for value in values)))
        if len(ranks := sorted({value.rank for value in arrays})) > 1:
            raise InputError(
                f"This combines {rank_in_words(ranks[0])} with {rank_in_words(ranks[1])}.",
                "Use @ for a matrix product, or write the indices.",
            )
        first = arrays[0]
        bodies = (self.along(value, first.axes) if value.axes else value.body for value in values)
        return first._replace(body=build(*bodies))

    def product(self, left: Value, right: Value) -> Value:
        if not (left.axes and right.axes):
            return self.elementwise(sympy.Mul, [left, right])
        right = self.apart(right)
        if right.row and left.rank == 1 and not left.row:
            return Value(left.body * right.body, left.axes + right.axes)
        if right.row or max(left.rank, right.rank) > 2:
            raise InputError("These shapes have no matrix product.", "Check the transposes.")
        shared = left.axes[-1]
        self.axes.unify(shared.size, right.axes[0].size)
        body = Total.over(left.body * right.at(shared.index).body, shared)
        axes = left.axes[:-1] + right.axes[1:]
        return Value(body, axes, left.row and bool(axes))

    def transpose(self, value: Value) -> Value:
        return Value(value.body, value.axes[::-1], value.rank == 1 and not value.row)

    def square(self, value: Value) -> Basic:
        if value.rank != 2:
            raise InputError(
                f"This needs a square matrix, not {rank_in_words(value.rank)}.",
                'Declare the shapes, as in where="A[n,n]".',
            )
        self.axes.unify(value.axes[0].size, value.axes[1].size)
        return value.whole

    def inv(self, value: Value) -> Value:
        if not value.axes:
            return Value(1 / value.body)
        matrix, (rows, columns) = self.square(value), self.apart(value).axes
        return Value(InverseEntry(matrix, rows.index, columns.index), (rows, columns))

    def solve(self, matrix: Value, right: Value) -> Value:
        return self.product(self.inv(matrix), right)

    def det(self, value: Value) -> Value:
        return Value(Det(self.square(value)))

    def logdet(self, value: Value) -> Value:
        return Value(LogDet(self.square(value)))

    def tr(self, value: Value) -> Value:
        self.square(value)
        diagonal = self.diag(value)
        return Value(Total.over(diagonal.body, *diagonal.axes))

    def diag(self, value: Value) -> Value:
        if value.rank == 1:
            unit = self.identity(value.axes[0].size)
            return unit._replace(body=unit.body * value.at(unit.axes[0].index).body)
        self.square(value)
        return Value(value.at(value.axes[0].index, value.axes[0].index).body, value.axes[:1])

    def identity(self, length: Expr) -> Value:
        rows, columns = self.axes.fresh(length), self.axes.fresh(length)
        return Value(sympy.KroneckerDelta(rows.index, columns.index), (rows, columns))

    def norm(self, value: Value, order: Expr = sympy.S(2)) -> Value:  # noqa: B008
        if not (order.is_finite and order.is_positive) or (value.rank > 1 and order != 2):
            raise InputError("This norm is not known.", "Write it as a sum over indices.")
        return Value(Total.over(sympy.Abs(value.body) ** order, *value.axes) ** (1 / order))

    def literal(self, items: Sequence[Value]) -> Value:
        axis = self.axes.fresh(sympy.Integer(len(items)))

        def pick(*bodies: Expr) -> Expr:
            return sympy.Add(
                *(sympy.KroneckerDelta(axis.index, k) * b for k, b in enumerate(bodies))
            )

        if len({item.rank for item in items}) != 1:
            raise InputError("The items of this list differ in shape.", "Give rows of one length.")
        stacked = self.elementwise(pick, items)
        return Value(stacked.body, (axis, *stacked.axes))
