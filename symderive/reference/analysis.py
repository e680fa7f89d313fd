"""The values of binders: sums, derivatives and limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from flint import arb, arb_mat, fmpq

from symderive.reference import limits, matrices, terms
from symderive.reference.balls import (
    ONE,
    ZERO,
    Diverges,
    Imprecise,
    NoValue,
    Real,
    Undefined,
    Unreadable,
    Value,
    entries,
    matrix,
    shape,
    size,
    widened,
)
from symderive.reference.functions import call
from symderive.reference.series import sum_series
from symderive.reference.terms import INFINITE, ROUGH, SERIES, Term

if TYPE_CHECKING:
    from symderive.reference.evaluation import Evaluator

_MOST_TERMS = 100_000
_WORK_PER_SAMPLE = 6
_ACCURACY_UNDER_DIFFERENCES = 75


def _centre(value: Value) -> Value:
    """A binder's variable has no width, which differences would magnify."""
    return value if type(value) is fmpq else value.mid()


def function_of(
    self: Evaluator, binder: Term, body: Term | None = None
) -> Callable[[Value], Value]:
    level, inside = binder.binds, body or binder.args[0]

    def function(x: Value) -> Value:
        self.budget.left -= _WORK_PER_SAMPLE
        return self.within(level, _centre(x), inside)

    return function


def extended(self: Evaluator, term: Term) -> Value | Diverges:
    """A value that may be infinite. Arithmetic on ∞ is read as a limit."""
    if not term.traits & INFINITE or self.bound[0] is not None:
        return self.value(term)
    if term.op == "cases":
        return extended(self, self.case(term))
    if term is terms.INFINITY or (term.op == "neg" and term.args[0] is terms.INFINITY):
        return Diverges("it is infinite", 1 if term is terms.INFINITY else -1)
    try:
        return at_infinity(self, term)
    except Diverges as infinite:
        return infinite


def at_infinity(self: Evaluator, term: Term) -> Value:
    return limits.limit(lambda far: self.with_infinity(far, term), None, 1)


def indices_of(self: Evaluator, term: Term) -> range:
    first, last = map(self.count, term.args[1:])
    if last < first - 1:
        raise Undefined("a sum runs backwards")
    if last - first > _MOST_TERMS:
        raise Imprecise("a sum has too many terms")
    return range(first, last + 1)


def _items(self: Evaluator, term: Term) -> list[Value]:
    level, body = term.binds, term.args[0]
    return [self.within(level, fmpq(index), body) for index in indices_of(self, term)]


def _is_endless(term: Term) -> bool:
    return bool((term.args[1].traits | term.args[2].traits) & INFINITE)


def scalar(value: Value) -> Real:
    if type(value) is arb_mat:
        raise Unreadable("an integral or a series with arrays is not evaluated")
    return value


def _series(self: Evaluator, term: Term, item: Callable[[Real], Real]) -> Real:
    first, last = (extended(self, end) for end in term.args[1:])
    if not isinstance(first, Diverges):
        return sum_series(item, self.count(term.args[1]), self.accuracy)
    split = 0 if isinstance(last, Diverges) else self.count(term.args[2])
    below = sum_series(lambda k: item(-k), -split, self.accuracy)
    return below + sum_series(item, 1, self.accuracy) if isinstance(last, Diverges) else below


def _sum(self: Evaluator, term: Term) -> Value:
    if _is_endless(term):
        item = function_of(self, term)
        return _series(self, term, lambda k: scalar(item(k)))
    total = ZERO
    for item in _items(self, term):
        total = matrices.add(total, item)
        total = arb(total) if type(total) is fmpq and total.height_bits() > 5000 else total
    return total


def _product(self: Evaluator, term: Term) -> Value:
    if not _is_endless(term):
        return reduce(matrices.multiply, _items(self, term), ONE)
    item = function_of(self, term)
    try:
        return call("exp", _series(self, term, lambda k: call("log", scalar(item(k)))))
    except Undefined:
        raise Imprecise("an infinite product could not be evaluated") from None


def _extreme(self: Evaluator, term: Term) -> Real:
    if _is_endless(term) or not (items := _items(self, term)):
        raise Imprecise("an extreme is over no finite set")
    return call("max" if term.op == "largest" else "min", *map(scalar, items))


def _tabulate(self: Evaluator, term: Term) -> Value:
    if not (items := _items(self, term)):
        raise Undefined("an array has no entries")
    return matrices.blocks([items] if term.data[0] else [[item] for item in items])


def _derivative(self: Evaluator, term: Term) -> Value:
    order = self.count(term.args[2])
    rough = bool(term.args[0].traits & (SERIES if self.point.abstract else ROUGH))
    at, function = _centre(self.value(term.args[1])), function_of(self, term)
    if order < 0:
        raise Undefined("a derivative has a negative order")
    if order == 0:
        return function(at)
    accuracy = self.accuracy
    self.accuracy = max(accuracy, _ACCURACY_UNDER_DIFFERENCES * rough)
    try:
        if type(at) is not arb_mat:
            return limits.derivative(lambda step: function(at + step), order, at, rough)
        if order > 2:
            raise Unreadable("a derivative by an array is of too high an order")
        inner = function if order == 1 else lambda x: _by_array(function, x, rough)
        found = _by_array(inner, at, rough)
        return matrices.transpose(found) if term.data[2] else found
    except Diverges as failure:
        raise Diverges(str(failure)) from None
    finally:
        self.accuracy = accuracy


def _by_array(function: Callable[[Value], Value], at: Value, rough: bool) -> Value:
    """A derivative in denominator layout: the gradient has the shape of the variable."""
    count = len(entries(at))
    units = (matrix(*shape(at), [int(k == j) for k in range(count)]) for j in range(count))
    slopes = [limits.derivative(lambda t, u=u: function(at + u * t), 1, ONE, rough) for u in units]  # type: ignore[misc]
    if shape(slopes[0]) == (1, 1):
        return matrix(*shape(at), slopes)
    if min(shape(at)) > 1 or min(shape(slopes[0])) > 1:
        raise Unreadable("a derivative has more than two axes")
    return matrix(count, len(entries(slopes[0])), [x for slope in slopes for x in entries(slope)])


def _limit(self: Evaluator, term: Term) -> Value:
    _, _, side, is_bar = term.data
    function, target = function_of(self, term), extended(self, term.args[1])
    if isinstance(target, Diverges):
        return limits.limit(function, None, target.sign)
    if is_bar:
        try:
            return self.within(term.binds, target, term.args[0])
        except NoValue:
            pass
    if side:
        return limits.limit(function, _centre(target), side)
    return _two_sided([_attempt(limits.limit, function, _centre(target), each) for each in (1, -1)])


def _attempt(function: Callable[..., Value], *arguments: object) -> Value | Undefined:
    try:
        return function(*arguments)
    except Undefined as failure:
        return failure


def _two_sided(sides: list[Value | Undefined]) -> Value:
    """A side on which the function has no values does not count."""
    above, below = sides
    missing = [isinstance(side, Undefined) and not isinstance(side, Diverges) for side in sides]
    if any(missing):
        above = below = below if missing[0] else above
    if isinstance(above, Undefined) or isinstance(below, Undefined):
        if getattr(above, "sign", 0) == getattr(below, "sign", 0):
            raise above
        raise Diverges("the limits from the two sides differ")
    gaps = entries(matrices.add(above, -below))
    if any(size(gap) > 1e-9 and not arb(gap).contains(0) for gap in gaps):
        raise Diverges("the limits from the two sides differ")
    return matrix(*shape(above), list(map(widened, entries(above), gaps)))


def _anchor(self: Evaluator, term: Term) -> Value:
    """Where an indefinite integral starts: a little below the first point tried."""
    origin = self.point.origin or self.point
    start = origin.value((term.args[0].data[0], (), 0))
    return start - abs(start) / 9


def _axis(self: Evaluator, term: Term) -> Value:
    shapes = self.model.shapes
    if shapes is None:
        raise Unreadable("the length of a sum is not known")
    return self.value(shapes.length(shapes.axis(term)))


OPERATIONS: dict[str, Callable[[Evaluator, Term], Value]] = {
    "at": lambda self, term: self.within(term.binds, term.args[1].data, term.args[0]),
    "sum": _sum,
    "prod": _product,
    "largest": _extreme,
    "smallest": _extreme,
    "tabulate": _tabulate,
    "axis": _axis,
    "anchor": _anchor,
    "derivative": _derivative,
    "limit": _limit,
}
