"""Operations on vectors and matrices of balls. A vector is a column."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from symderive.reference import balls, terms
from symderive.reference.balls import (
    ONE,
    ZERO,
    Imprecise,
    Real,
    Undefined,
    Unreadable,
    Value,
    entries,
    matrix,
    shape,
    whole,
)
from symderive.reference.functions import call
from symderive.reference.terms import Term

if TYPE_CHECKING:
    from symderive.reference.evaluation import Evaluator


def _misfit(operation: str, left: Value, right: Value) -> Unreadable:
    shapes = ("{}×{}".format(*shape(value)) for value in (left, right))
    return Unreadable(f"shapes {' and '.join(shapes)} do not conform in a {operation}")


def places(rows: int, columns: int, sizes: tuple[Term, Term]) -> list[tuple[int, ...]]:
    """The indices of each entry: one for a vector, else two."""
    if terms.ONE in sizes:
        return [(at,) for at in range(1, rows * columns + 1)]
    return [(row, column) for row in range(1, rows + 1) for column in range(1, columns + 1)]


def identity(size: int) -> Value:
    return matrix(size, size, [fmpq(int(at % (size + 1) == 0)) for at in range(size * size)])


def add(left: Value, right: Value) -> Value:
    if shape(left) == shape(right):
        return left + right
    for zero, other in ((left, right), (right, left)):
        if type(zero) is fmpq and zero == 0:
            return other
    raise _misfit("sum", left, right)


def multiply(left: Value, right: Value, dotted: bool = False) -> Value:
    if type(left) is not arb_mat:
        return right * left
    if type(right) is not arb_mat:
        return left * right
    if dotted and left.ncols() == 1 < right.nrows():
        left = left.transpose()
    if left.ncols() != right.nrows():
        raise _misfit("product", left, right)
    product = left * right
    return product[0, 0] if shape(product) == (1, 1) else product


def transpose(value: Value) -> Value:
    return value.transpose() if type(value) is arb_mat else value


def _square(value: Value) -> Value:
    if len(set(shape(value))) > 1:
        raise Unreadable("a matrix that must be square is {}×{}".format(*shape(value)))
    return value


def inverse(value: Value) -> Value:
    if type(value) is not arb_mat:
        return balls.divide(ONE, value)
    try:
        return _square(value).inv()
    except ZeroDivisionError:
        raise Imprecise("a matrix is singular") from None


def determinant(value: Value) -> Real:
    return _square(value).det() if type(value) is arb_mat else value


def _is_definite(value: Value) -> Real:
    """Sylvester's criterion, on the symmetric part."""
    rows = (value + value.transpose()).tolist() if type(value) is arb_mat else [[value]]
    minors = (arb_mat([row[:k] for row in rows[:k]]).det() for k in range(1, len(rows) + 1))
    return fmpq(int(all(minor > 0 for minor in minors)))


def _root(value: Value) -> Value:
    """The principal square root, by the Denman-Beavers iteration."""
    root, other = value.mid(), identity(value.nrows())
    for _ in range(40):
        before = root
        root, other = ((root + inverse(other)) / 2).mid(), ((other + inverse(root)) / 2).mid()
        change = sum(map(abs, (root - before).entries()))
        if change < (error := arb(2) ** (24 - ctx.prec)):
            return matrix(*shape(root), [balls.widened(each, error) for each in root.entries()])
    raise Imprecise("a matrix has no principal square root")


def power(base: Value, exponent: Real) -> Value:
    halves = whole(2 * exponent)
    if halves is None or abs(halves) > 200:
        raise Unreadable("a matrix is raised to a power that is not evaluated")
    base, count = (_root(_square(base)), halves) if halves % 2 else (_square(base), halves // 2)
    return (inverse(base) if count < 0 else base) ** abs(count)


def entry(array: Value, indices: tuple[int, ...]) -> Real:
    rows, columns = shape(array)
    if len(indices) not in (1 + (min(rows, columns) > 1), 2):
        raise Unreadable("the indices pick no single entry of an array")
    row, column = indices if len(indices) == 2 else (1, indices[0])[:: 1 if rows == 1 else -1]
    if not (1 <= row <= rows and 1 <= column <= columns):
        raise Undefined("an index leaves its axis")
    return array[row - 1, column - 1] if type(array) is arb_mat else array


def blocks(rows: list[list[Value]]) -> Value:
    """Blocks side by side and one above another. An exact 0 fills whatever room there is."""
    heights = [max(shape(block)[0] for block in row) for row in rows]
    widths = [max(shape(block)[1] for block in column) for column in zip(*rows, strict=True)]
    items = []
    for row, height in zip(rows, heights, strict=True):
        tables = []
        for block, width in zip(row, widths, strict=True):
            if shape(block) != (height, width) and not (type(block) is fmpq and block == 0):
                raise Unreadable("the blocks of a matrix do not fit together")
            tables.append(block.tolist() if type(block) is arb_mat else [[block] * width] * height)
        items += [item for at in range(height) for table in tables for item in table[at]]
    return matrix(sum(heights), sum(widths), items)


def _blocks(self: Evaluator, term: Term) -> Value:
    items, width = list(map(self.value, term.args)), term.data
    return blocks([items[at : at + width] for at in range(0, len(items), width)])


def _paired(left: Value, right: Value) -> list[Real]:
    if shape(left) != shape(right):
        raise _misfit("product of entries", left, right)
    return [a * b for a, b in zip(entries(left), entries(right), strict=True)]


def _kronecker(left: Value, right: Value) -> Value:
    rows = left.tolist() if type(left) is arb_mat else [[left]]
    return blocks([[right * each for each in row] for row in rows])


def _stacked(value: Value) -> Value:
    return matrix(len(entries(value)), 1, entries(transpose(value)))


def _slice(self: Evaluator, term: Term) -> Value:
    """A row of a matrix, or a column if `data` is 1."""
    array, index = self.value(term.args[0]), self.count(term.args[1])
    count = shape(array)[1 - term.data]
    items = [entry(array, (index, at)[:: -1 if term.data else 1]) for at in range(1, count + 1)]
    return matrix(count, 1, items) if term.data else matrix(1, count, items)


def _diagonal(value: Value) -> Value:
    rows, columns = shape(value)
    if min(rows, columns) > 1:
        return matrix(rows, 1, entries(_square(value))[:: rows + 1])
    items = entries(value)
    return blocks([[a if i == j else ZERO for j in range(len(items))] for i, a in enumerate(items)])


def _rank(value: Value) -> Real:
    floats = np.array(list(map(float, entries(value)))).reshape(shape(value))
    return fmpq(int(np.linalg.matrix_rank(floats, rtol=1e-11)))


def _norm(self: Evaluator, term: Term) -> Real:
    value = self.value(term.args[0])
    if min(shape(value)) > 1 and term.data != "F":
        raise Unreadable("which norm of a matrix is meant is not plain")
    sizes = list(map(abs, entries(value)))
    if term.data in ("1", "oo"):
        return sum(sizes) if term.data == "1" else call("max", *sizes)
    return call("sqrt", sum(each * each for each in sizes))


def _bars(value: Value) -> Real:
    if min(shape(value)) > 1:
        return determinant(value)
    return abs(value) if type(value) is not arb_mat else call("sqrt", sum(_paired(value, value)))


def _filled(self: Evaluator, term: Term) -> Value:
    given = (
        (term.args[0], term.args[-1] if term.op == "identity" or term.args[1:] else terms.ONE)
        if term.args
        else None
    )
    rows, columns = self.sizes(given or self.model.sizes(term) or (terms.ONE, terms.ONE))
    if term.op == "identity":
        return identity(rows)
    return matrix(rows, columns, [ONE if term.op == "ones" else ZERO] * (rows * columns))


def _bump(self: Evaluator, term: Term) -> Value:
    array, amount = self.value(term.args[0]), self.scalar(term.args[1])
    if type(array) is not arb_mat:
        return array
    rows, columns = shape(array)
    numbered = matrix(rows, columns, list(range(rows * columns)))
    at, items = whole(entry(numbered, tuple(map(self.count, term.args[2:])))), array.entries()
    return matrix(rows, columns, [x + amount if k == at else x for k, x in enumerate(items)])


def _normal(x: Value, mean: Value, covariance: Value, across: Value = None) -> Real:
    """The Normal density of a vector; or, with a covariance `across` its columns, of a matrix."""
    gap = add(x, -mean)
    if across is not None:
        gap, covariance = _stacked(gap), _kronecker(across, covariance)
    form = reduce(multiply, (transpose(gap), inverse(covariance), gap))
    if type(form) is arb_mat:
        raise Unreadable("the arguments of a Normal density do not conform")
    return call("exp", -form / 2) / call("sqrt", determinant(covariance * (2 * arb.pi())))


def _of_values(function: Callable[..., Value]) -> Callable[[Evaluator, Term], Value]:
    return lambda self, term: function(*map(self.value, term.args))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "transpose": transpose,
    "inv": inverse,
    "det": determinant,
    "definite": _is_definite,
    "bars": _bars,
    "tr": lambda a: _square(a).trace() if type(a) is arb_mat else a,
    "diag": _diagonal,
    "rank": _rank,
    "vec": _stacked,
    "total": lambda a: sum(entries(a)),
    "inner": lambda a, b: sum(_paired(a, b)),
    "outer": lambda a, b: multiply(a, transpose(b)),
    "hadamard": lambda a, b: matrix(*shape(a), _paired(a, b)),
    "kronecker": _kronecker,
    "normal": _normal,
}
OPERATIONS = {name: _of_values(function) for name, function in _FUNCTIONS.items()} | {
    "blocks": _blocks,
    "norm": _norm,
    "slice": _slice,
    "length": lambda self, term: fmpq(shape(self.value(term.args[0]))[0]),
    "bump": _bump,
    "entry": lambda self, term: entry(self.value(term.args[0]), (*map(self.count, term.args[1:]),)),
    **dict.fromkeys(("identity", "ones", "zeros"), _filled),
}
