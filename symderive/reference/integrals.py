"""The value of an integral: by quadrature, told where to look, or by an arbitrary measure."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial, reduce
from itertools import combinations
from typing import TYPE_CHECKING

from flint import arb, fmpq

from symderive.reference import matrices, randomness, terms
from symderive.reference.analysis import extended, function_of, indices_of, scalar
from symderive.reference.balls import (
    ZERO,
    Diverges,
    Imprecise,
    NoValue,
    Real,
    Unreadable,
    Value,
    entries,
    sign,
)
from symderive.reference.functions import KINKED
from symderive.reference.quadrature import Function, integrate
from symderive.reference.terms import ROUGH, Term

if TYPE_CHECKING:
    from symderive.reference.evaluation import Evaluator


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
    exponents: dict[Term, None] = {}
    switches: dict[Term, None] = {}
    sums = []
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
    found: list[list[Function]] = [
        [partial(value, each) for each in group] for group in (exponents, switches)
    ]
    for inner in (each for each in sums if not any(end.free for end in each.args[1:])):
        for index in indices_of(self, inner) if any(_features(inner, level)) else ():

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


def _remembered_integral(self: Evaluator, term: Term) -> Value:
    """Readings and repairs of one claim take the same integrals at the same points."""
    if term.level or self.point.abstract or not _is_plain(term) or self.model.shapes:
        return _integral(self, term)
    values = (self.value(terms.variable(name)) for name in sorted(term.names))
    key = term, self.accuracy, self.bits, *(str(x) if type(x) is fmpq else x.repr() for x in values)
    if key not in (known := self.budget.integrals):
        try:
            known[key] = _integral(self, term)
        except NoValue as failure:
            known[key] = failure
    if isinstance(known[key], NoValue):
        raise copy(known[key])
    return known[key]


@lru_cache(maxsize=512)
def _is_plain(term: Term) -> bool:
    """Whether a term depends on nothing but the values of scalar names."""
    others = ("unknown", "inverse", "density", "functional", "chance", "anchor")
    return not any(p.op in others or (p.op == "var" and p.args) for p in terms.subterms(term))


def _integral(self: Evaluator, term: Term) -> Value:
    function = function_of(self, term)
    lower, upper = (scalar(extended(self, end)) for end in term.args[1:])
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
        self, term, term.binds, lambda part, x: entries(function_of(self, term, part)(x))[0]
    )
    exponents = exponents if exponents[1:] or switches else []
    try:
        features = exponents, switches, self.accuracy
        return direction * integrate(lambda x: scalar(function(x)), ends[0], ends[1], *features)
    except Diverges as failure:
        failure.sign *= direction
        raise


OPERATIONS: dict[str, Callable[[Evaluator, Term], Value]] = {"integral": _remembered_integral}
