"""The values of binders: sums, integrals, derivatives and limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from itertools import combinations
from typing import TYPE_CHECKING

from flint import arb, arb_mat, fmpq

from symderive.reference import limits, matrices, randomness, terms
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
    sign,
    size,
    widened,
)
from symderive.reference.functions import KINKED, call
from symderive.reference.quadrature import Function, integrate
from symderive.reference.series import sum_series
from symderive.reference.terms import INFINITE, ROUGH, SERIES, Term

if TYPE_CHECKING:
    from symderive.reference.evaluation import Evaluator

_MOST_TERMS = 100_000
_ACCURACY_UNDER_DIFFERENCES = 75


def _centre(value: Value) -> Value:
    """A binder's variable has no width, which differences would magnify."""
    return value if type(value) is fmpq else value.mid()


def _function(self: Evaluator, binder: Term, body: Term | None = None) -> Callable[[Value], Value]:
    level, inside = binder.binds, body or binder.args[0]
    return lambda x: self.within(level, _centre(x), inside)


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


def _indices(self: Evaluator, term: Term) -> range:
    first, last = map(self.count, term.args[1:])
    if last < first - 1:
        raise Undefined("a sum runs backwards")
    if last - first > _MOST_TERMS:
        raise Imprecise("a sum has too many terms")
    return range(first, last + 1)


def _items(self: Evaluator, term: Term) -> list[Value]:
    level, body = term.binds, term.args[0]
    return [self.within(level, fmpq(index), body) for index in _indices(self, term)]


def _is_endless(term: Term) -> bool:
    return bool((term.args[1].traits | term.args[2].traits) & INFINITE)


def _scalar(value: Value) -> Real:
    if type(value) is arb_mat:
        raise Unreadable("an integral or a series of arrays is not evaluated")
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
        item = _function(self, term)
        return _series(self, term, lambda k: _scalar(item(k)))
    total = ZERO
    for item in _items(self, term):
        total = matrices.add(total, item)
        total = arb(total) if type(total) is fmpq and total.height_bits() > 5000 else total
    return total


def _product(self: Evaluator, term: Term) -> Value:
    if not _is_endless(term):
        return reduce(matrices.multiply, _items(self, term), ONE)
    item = _function(self, term)
    try:
        return call("exp", _series(self, term, lambda k: call("log", _scalar(item(k)))))
    except Undefined:
        raise Imprecise("an infinite product could not be evaluated") from None


def _extreme(self: Evaluator, term: Term) -> Real:
    if _is_endless(term) or not (items := _items(self, term)):
        raise Imprecise("an extreme is over no finite set")
    return call("max" if term.op == "largest" else "min", *map(_scalar, items))


def _tabulate(self: Evaluator, term: Term) -> Value:
    if not (items := _items(self, term)):
        raise Undefined("an array has no entries")
    return matrices.blocks([items] if term.data[0] else [[item] for item in items])


def _switches(part: Term) -> list[Term]:
    """The terms at whose zeros `part` has a kink, a jump or a pole."""
    if part.op == "compare" or (part.op == "call" and part.data in ("max", "min")):
        return [terms.subtract(a, b) for a, b in combinations(part.args, 2)]
    if part.op == "div" or (part.op == "pow" and part.args[1] is not terms.TWO):
        return _factors(part.args[part.op == "div"])
    if part.op == "bars" or (part.op == "call" and part.data in {*KINKED, "log"}):
        return _factors(part.args[0])
    return []


@lru_cache(maxsize=512)
def _features(binder: Term, level: int) -> tuple[list[Term], list[Term], list[Term]]:
    """The exponents, switches and finite sums directly in a binder that move with `level`."""
    exponents, switches, sums = {}, {}, []
    for part in terms.subterms(binder.args[0]):
        if part.level > binder.binds or not part.free >> level & 1 or part.traits & ROUGH:
            continue
        if part.op == "call" and part.data in ("floor", "ceiling", "mod"):
            raise Imprecise("the jumps of an integrand are not located")
        if part.op == "call" and part.data == "exp":
            exponents[part.args[0]] = None
        elif part.op in ("sum", "prod") and not any(end.free >> level & 1 for end in part.args[1:]):
            sums.append(part)
        switches.update(dict.fromkeys(each for each in _switches(part) if each.free >> level & 1))
    return list(exponents), list(switches), sums


def _feature_functions(
    self: Evaluator, binder: Term, level: int, value: Callable[[Term, Real], Value]
) -> tuple[list[Function], list[Function]]:
    """Exponents and switches as functions of the variable, one for each index of a sum."""
    exponents, switches, sums = _features(binder, level)
    found = [[partial(value, each) for each in group] for group in (exponents, switches)]
    for inner in (each for each in sums if not any(end.free for end in each.args[1:])):
        for index in _indices(self, inner) if any(_features(inner, level)) else ():

            def at_index(part: Term, x: Real, index: int = index, inner: Term = inner) -> Value:
                return value(terms.term("at", part, terms.number(index), data=inner.data), x)

            for group, more in zip(
                found, _feature_functions(self, inner, level, at_index), strict=True
            ):
                group += more
    return found[0], found[1]


def _factors(term: Term) -> list[Term]:
    if term.op in ("mul", "pow", "neg"):
        parts = term.args if term.op == "mul" else term.args[:1]
        return [factor for part in parts for factor in _factors(part)]
    return [] if term.op == "call" and term.data == "exp" else [term]


def _integral(self: Evaluator, term: Term) -> Value:
    function = _function(self, term)
    lower, upper = (extended(self, end) for end in term.args[1:])
    if self.point.abstract or term.data[2:]:
        ends = [None if isinstance(end, Diverges) else end for end in (lower, upper)]
        if getattr(lower, "sign", 0) > 0 or getattr(upper, "sign", 0) < 0:
            raise Imprecise("an integral runs backwards from infinity")
        measure = randomness.measure(self, term.data[0], *ends)
        return reduce(matrices.add, (function(x) * weight for x, weight in measure))
    if self.model.sizes((term.data[0], 0)):
        raise Unreadable("an integral over an array is not evaluated")
    if isinstance(lower, Diverges) or isinstance(upper, Diverges):
        direction = sign(getattr(upper, "sign", 0) - getattr(lower, "sign", 0))
    else:
        direction = 0 if arb(upper - lower).contains(0) else sign(upper - lower)
    if direction == 0:
        return ZERO
    ends = [None if isinstance(end, Diverges) else end for end in (lower, upper)][::direction]
    exponents, switches = _feature_functions(
        self, term, term.binds, lambda part, x: entries(_function(self, term, part)(x))[0]
    )
    exponents = exponents if exponents[1:] or switches else []
    try:
        features = exponents, switches, self.accuracy
        return direction * integrate(lambda x: _scalar(function(x)), ends[0], ends[1], *features)
    except Diverges as failure:
        failure.sign *= direction
        raise


def _derivative(self: Evaluator, term: Term) -> Value:
    order = self.count(term.args[2])
    rough = bool(term.args[0].traits & (SERIES if self.point.abstract else ROUGH))
    at, function = _centre(self.value(term.args[1])), _function(self, term)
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
    function, target = _function(self, term), extended(self, term.args[1])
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
    "integral": _integral,
    "anchor": _anchor,
    "derivative": _derivative,
    "limit": _limit,
}
