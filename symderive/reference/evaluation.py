"""The value of a term at a point."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flint import arb, arb_mat, ctx, fmpq

from symderive.reference import analysis, integrals, matrices, randomness
from symderive.reference.balls import (
    ONE,
    ZERO,
    Diverges,
    Imprecise,
    NoValue,
    OutOfWork,
    Real,
    Undefined,
    Unreadable,
    Value,
    divide,
    entries,
    matrix,
    power,
    shape,
    sign,
    whole,
)
from symderive.reference.budget import OUT_OF_WORK, current_budget
from symderive.reference.functions import call
from symderive.reference.terms import INFINITE, Term

if TYPE_CHECKING:
    from symderive.reference.points import Point

_LEVELS = 48
_HOLDS = {"=": (0,), "≠": (-1, 1), "<": (-1,), "≤": (-1, 0), ">": (1,), "≥": (0, 1)}


class Evaluator:
    """Remembers each term's value for as long as the variables that it depends on stand still."""

    def __init__(self, point: Point) -> None:
        self.point, self.model = point, point.model
        self.budget = current_budget()
        self.accuracy = point.accuracy
        self.bits = ctx.prec
        self.bound: list[Any] = [None] * _LEVELS
        self.closed: dict[int, dict[Term, Value]] = {self.bits: {}}
        self.memos: dict[int, dict[Term, Value]] = {0: self.closed[self.bits]}

    def value(self, term: Term) -> Value:
        memo = self.memos[term.level]
        found = memo.get(term)
        if found is None:
            self.budget.left -= 1
            if self.budget.left < 0:
                raise OutOfWork(OUT_OF_WORK)
            try:
                found = memo[term] = _OPERATIONS[term.op](self, term)
            except NoValue as failure:
                failure.names = failure.names or term.names
                raise
        return found

    def scalar(self, term: Term) -> Real:
        found = self.value(term)
        if type(found) is arb_mat:
            raise Unreadable("an array stands where a number is needed")
        return found

    def count(self, term: Term) -> int:
        found = self.bound[term.level] if term.op == "bound" else self.scalar(term)
        found = int(found) if type(found) is fmpq and found.q == 1 else whole(found)
        if found is None:
            raise Undefined("an index or a limit is not a whole number", term.names)
        return found

    def within(self, level: int, variable: Any, body: Term) -> Value:
        """The value of `body` where the binder of this level stands at `variable`."""
        memos, bits = self.memos, self.bits
        if ctx.prec != bits:
            self.bits = ctx.prec
            self.memos = {each: {} for each in memos} | {0: self.closed.setdefault(self.bits, {})}
        current = self.memos
        before = self.bound[level], current.get(level, {})
        self.bound[level], current[level] = variable, {}
        try:
            return self.value(body)
        finally:
            self.bound[level], current[level] = before
            self.memos, self.bits = memos, bits

    def at_indices(self, term: Term, indices: tuple[int, ...]) -> Real:
        """A bound on an element, whose indices are its levels. None is infinite."""
        bound, memos = self.bound, self.memos
        self.bound = [None, *map(fmpq, indices), *[None] * _LEVELS]
        self.memos = {level + 1: {} for level in range(len(indices))} | {0: memos[0]}
        try:
            found = analysis.extended(self, term)
            return None if isinstance(found, Diverges) else found
        finally:
            self.bound, self.memos = bound, memos

    def with_infinity(self, far: Real, term: Term) -> Value:
        """The value of `term` with a large number in the place of ∞."""
        before = self.memos, self.bits, self.bound[0]
        self.memos, self.bits, self.bound[0] = {level: {} for level in self.memos}, ctx.prec, far
        try:
            return self.value(term)
        finally:
            self.memos, self.bits, self.bound[0] = before

    def variable(self, term: Term, outcome: int = 0, shared: bool = False) -> Value:
        """A name's value under an outcome. The elements of a `shared` one have one distribution."""
        name, indices = term.data[0], tuple([self.count(index) for index in term.args])
        if self.model.is_plain(name, len(indices)):
            key = name, () if shared else indices, outcome
            return self.point.values.get(key) or self.point.value(key)
        variable = self.model.variables[name]
        if variable.tie is not None:
            found = self.value(variable.tie)
            if not indices or type(found) is arb_mat:
                return matrices.entry(found, indices) if indices else found
        if variable.sizes and len(variable.sizes) == len(indices):
            for index, size in zip(indices, variable.sizes, strict=True):
                if size is not None and not 1 <= index <= self.count(size):
                    raise Undefined(f"an index of {name} leaves its axis")
        sizes = self.model.sizes((name, len(indices)))
        indices = () if shared else indices
        if sizes is None:
            return self.point.value((name, indices, outcome))
        rows, columns = self.sizes(sizes)
        if name == "I" and variable.sizes is None:
            return matrices.identity(rows)
        tails = matrices.places(rows, columns, sizes)
        self.budget.left -= len(tails)
        return matrix(
            rows, columns, [self.point.value((name, indices + t, outcome)) for t in tails]
        )

    def case(self, term: Term) -> Term:
        for test, value in zip(term.args[::2], term.args[1::2], strict=True):
            if self.scalar(test) != 0:
                return value
        raise Undefined("none of the cases applies")

    def sizes(self, sizes: tuple[Term, Term]) -> tuple[int, int]:
        rows, columns = map(self.count, sizes)
        if min(rows, columns) < 1:
            raise Undefined("an array has no entries", sizes[0].names | sizes[1].names)
        if rows * columns > 10_000:
            raise OutOfWork("an array is too large")
        return rows, columns


def _add(self: Evaluator, term: Term) -> Value:
    total = self.value(term.args[0])
    for part in term.args[1:]:
        value = self.value(part)
        is_array = type(total) is arb_mat or type(value) is arb_mat
        total = matrices.add(total, value) if is_array else total + value
    return total


def _multiply(self: Evaluator, term: Term) -> Value:
    product = self.value(term.args[0])
    for factor in term.args[1:]:
        value = self.value(factor)
        if type(product) is arb_mat or type(value) is arb_mat:
            self.budget.left -= 2
            product = matrices.multiply(product, value, factor.op == "dotted")
        else:
            product = product * value
    return arb(product) if type(product) is fmpq and product.height_bits() > 5000 else product


def _power(self: Evaluator, term: Term) -> Value:
    base, exponent = self.value(term.args[0]), self.scalar(term.args[1])
    value = matrices.power(base, exponent) if type(base) is arb_mat else power(base, exponent)
    if type(value) is arb and not value.is_finite():
        raise Imprecise("a power is too large")
    return value


def _call(self: Evaluator, term: Term) -> Value:
    if len(term.args) > 1:
        return call(term.data, *map(self.scalar, term.args))
    if term.args[0].traits & INFINITE and self.bound[0] is None:
        return analysis.at_infinity(self, term)
    argument = self.value(term.args[0])
    if type(argument) is not arb_mat:
        return call(term.data, argument)
    if argument.ncols() > 1 and argument.nrows() > 1:
        raise Unreadable(f"{term.data} of a matrix has two meanings")
    return matrix(*shape(argument), [call(term.data, each) for each in argument.entries()])


def _compare(self: Evaluator, term: Term) -> Real:
    left, right = (analysis.extended(self, side) for side in term.args)
    if isinstance(left, Diverges) or isinstance(right, Diverges):
        gaps = [getattr(left, "sign", 0) - getattr(right, "sign", 0)]
    else:
        gaps = entries(matrices.add(left, -right))
    return fmpq(int(all(sign(gap) in _HOLDS[term.data] for gap in gaps)))


def _same(self: Evaluator, term: Term) -> Real:
    gaps = entries(matrices.add(self.value(term.args[0]), -self.value(term.args[1])))
    return fmpq(int(all(arb(gap).contains(0) for gap in gaps)))


def _provided(self: Evaluator, term: Term) -> Value:
    if not all(self.scalar(margin) > 0 for margin in term.args[1:]):
        raise Undefined("a parameter is outside its range")
    return self.value(term.args[0])


def _infinity(self: Evaluator, term: Term) -> Value:
    if self.bound[0] is None:
        raise Imprecise("∞ stands where a number is needed")
    return self.bound[0]


def _truth(combine: Callable[..., bool]) -> Callable[[Evaluator, Term], Real]:
    return lambda self, term: ONE if combine(self.scalar(a) != 0 for a in term.args) else ZERO


_OPERATIONS: dict[str, Callable[[Evaluator, Term], Value]] = {
    "number": lambda self, term: term.data,
    "pi": lambda self, term: arb.pi(),
    "oo": _infinity,
    "var": Evaluator.variable,
    "bound": lambda self, term: self.bound[term.data[1]],
    "add": _add,
    "neg": lambda self, term: -self.value(term.args[0]),
    "mul": _multiply,
    "dotted": lambda self, term: self.value(term.args[0]),
    "div": lambda self, term: divide(self.value(term.args[0]), self.scalar(term.args[1])),
    "pow": _power,
    "call": _call,
    "compare": _compare,
    "same": _same,
    "and": _truth(all),
    "or": _truth(any),
    "not": _truth(lambda tests: not any(tests)),
    "cases": lambda self, term: self.value(self.case(term)),
    "provided": _provided,
    **matrices.OPERATIONS,
    **analysis.OPERATIONS,
    **integrals.OPERATIONS,
    **randomness.OPERATIONS,
}
