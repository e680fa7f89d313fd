"""Removable singularities and cancelling terms, replaced by their Taylor series where it matters.

An expression such as (x^p - 1)/p or sin(t) - t is a function of one quantity t times powers of the
factors of t. Close to t = 0 it is computed from the series, with the vanishing powers cancelled.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from symderive.calculus.stable.nodes import Call, below, is_small

_TERMS, _KEPT = 30, 22
_ORDERS = np.arange(_TERMS)
_ODD, _ALTERNATING = _ORDERS % 2, (-1.0) ** (_ORDERS // 2)
_EXP = np.array([1 / math.factorial(k) for k in range(_TERMS)])
_INVERSES = 1 / np.maximum(_ORDERS, 1)
_ASIN = _ODD * _INVERSES * [math.comb(k // 2 * 2, k // 2) / 4.0 ** (k // 2) for k in range(_TERMS)]
_TAYLOR = {
    sympy.exp: _EXP,
    sympy.sinh: _ODD * _EXP,
    sympy.cosh: (1 - _ODD) * _EXP,
    sympy.sin: _ODD * _EXP * _ALTERNATING,
    sympy.cos: (1 - _ODD) * _EXP * _ALTERNATING,
    sympy.atanh: _ODD * _INVERSES,
    sympy.atan: _ODD * _INVERSES * _ALTERNATING,
    sympy.asin: _ASIN,
    sympy.asinh: _ASIN * _ALTERNATING,
    sympy.erf: _ODD * _INVERSES * _ALTERNATING * _EXP[_ORDERS // 2] * 2 / math.sqrt(math.pi),
}
_LOG1P = np.sign(_ORDERS) * _INVERSES * (2 * _ODD - 1)
_RATIOS = {
    sympy.tan: (sympy.sin, sympy.cos),
    sympy.cot: (sympy.cos, sympy.sin),
    sympy.tanh: (sympy.sinh, sympy.cosh),
    sympy.coth: (sympy.cosh, sympy.sinh),
}


class _NoSeries(Exception):
    pass


class _Series(NamedTuple):
    """t^order times the polynomial with these coefficients, whose first is not zero."""

    order: int
    coefficients: np.ndarray

    def times(self, other: _Series) -> _Series:
        product = np.convolve(self.coefficients, other.coefficients)
        return _Series(self.order + other.order, product[:_TERMS])

    def shifted(self, order: int) -> np.ndarray:
        return np.concatenate([np.zeros(min(self.order - order, _TERMS)), self.coefficients])[
            :_TERMS
        ]


def _leading(order: int, coefficients: np.ndarray) -> _Series:
    (found,) = np.nonzero(coefficients[: _TERMS - _KEPT])
    if not found.size or not np.isfinite(coefficients).all():
        raise _NoSeries
    return _Series(order + int(found[0]), np.pad(coefficients[found[0] :], (0, found[0])))


def _constant(number: Expr | float, order: int = 0) -> _Series:
    return _leading(order, float(number) * (_ORDERS == 0))


def _sum(terms: list[_Series]) -> _Series:
    order = min(term.order for term in terms)
    rows = np.array([term.shifted(order) for term in terms])
    total = rows.sum(0)
    return _leading(order, np.where(abs(total) > 1e-13 * abs(rows).sum(0), total, 0))


def _composed(taylor: np.ndarray, inner: np.ndarray) -> _Series:
    total = np.zeros(_TERMS)
    for coefficient in taylor[::-1]:
        total = np.convolve(total, inner)[:_TERMS]
        total[0] += coefficient
    return _leading(0, total)


def _power(base: _Series, exponent: Expr) -> _Series:
    first = base.coefficients[0]
    if abs(exponent) > 16 or not (exponent.is_Integer or (base.order == 0 and first > 0)):
        raise _NoSeries
    binomials = np.cumprod([1, *((float(exponent) - _ORDERS[:-1]) / _ORDERS[1:])])
    unit = _composed(binomials, base.coefficients / first * (_ORDERS > 0))
    return _Series(int(base.order * exponent), unit.coefficients * first ** float(exponent))


@lru_cache(maxsize=1024)
def _monomial(expr: Expr) -> tuple[Expr, dict[Expr, int]]:
    """A number and whole powers of factors, with a - b and b - a as one factor."""
    number, powers = sympy.S.One, Counter[Expr]()
    for factor in sympy.Mul.make_args(
        sympy.factor_terms(expr, clear=True) if expr.is_Add else expr
    ):
        base, exponent = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
        if base.is_Rational:
            number *= factor
        elif base.is_Add and base.could_extract_minus_sign():
            number *= (-1) ** abs(exponent)
            powers[-base] += int(exponent)
        else:
            powers[base] += int(exponent)
    return number, {base: power for base, power in powers.items() if power}


def _product(powers: dict[Expr, int]) -> Expr:
    return sympy.Mul(*(base**exponent for base, exponent in powers.items()))


def _argument(expr: Expr) -> Expr | None:
    """What vanishes at the point where we would expand this function."""
    if type(expr) in _TAYLOR or type(expr) in _RATIOS:
        return expr.args[0]
    if isinstance(expr, sympy.log):
        return expr.args[0] - 1
    if expr.is_Pow and not expr.exp.is_Rational:
        return expr.exp * sympy.log(expr.base)
    if expr.is_Pow and not expr.exp.is_Integer and expr.base.is_Add:
        return expr.base.as_coeff_Add()[1]
    return None


def _arguments(expr: Expr) -> Iterator[Expr]:
    if (argument := _argument(expr)) is not None:
        yield argument
    elif expr.is_Add or expr.is_Mul or expr.is_Pow:
        for arg in expr.args:
            yield from _arguments(arg)


def _has_function(expr: Expr) -> bool:
    return next(_arguments(expr), None) is not None


class _Expansion:
    """Series in the quantity t that `argument` is a multiple of."""

    def __init__(self, argument: Expr) -> None:
        self.powers = _monomial(argument)[1]
        self.t = _product(self.powers)
        self.of = cache(self._of)

    def attempt(self, expr: Expr) -> _Series | None:
        try:
            return self.of(expr)
        except _NoSeries:
            return None

    def _of(self, expr: Expr) -> _Series:
        number, powers = _monomial(expr)
        base, step = next(iter(self.powers.items()))
        order = powers.get(base, 0) // step
        if powers == {base: order * step for base, step in self.powers.items() if order}:
            return _constant(number, order)
        if self.t.is_Add:
            for way in (1, -1):
                if (offset := expr - way * self.t).is_Rational:
                    return _sum([_constant(offset), _constant(way, 1)])
        if expr.is_Add:
            return _sum([self.of(term) for term in expr.args])
        if expr.is_Mul:
            functions = [factor for factor in expr.args if _has_function(factor)]
            if not functions:
                raise _NoSeries
            plain = sympy.Mul(*(factor for factor in expr.args if factor not in functions))
            return reduce(_Series.times, map(self.of, functions), self.of(plain))
        if expr.is_Pow and expr.exp.is_Rational:
            return _power(self.of(expr.base), expr.exp)
        return self._of_function(expr)

    def _of_function(self, expr: Expr) -> _Series:
        argument = _argument(expr)
        if argument is None or (inner := self.of(argument)).order < 1:
            raise _NoSeries
        if type(expr) in _RATIOS:
            above, under = (_composed(_TAYLOR[f], inner.shifted(0)) for f in _RATIOS[type(expr)])
            return above.times(_power(under, sympy.S.NegativeOne))
        taylor = _LOG1P if isinstance(expr, sympy.log) else _TAYLOR.get(type(expr), _EXP)
        return _composed(taylor, inner.shifted(0))

    def switch(self, series: _Series, outer: dict[Expr, int], direct: Expr, number: Expr) -> Expr:
        """The series close to 0, where its last terms are negligible, and `direct` elsewhere."""
        kept = series.coefficients[:_KEPT]
        last = max(abs(kept[-3:]).max() / abs(kept[0]), 1e-300)
        radius = min(0.5, float(f"{(1e-18 / last) ** (1 / (_KEPT - 2)):.1g}"))
        kept = kept[
            : np.nonzero(abs(kept) * radius ** _ORDERS[:_KEPT] > 1e-20 * abs(kept[0]))[0][-1] + 1
        ]
        powers = Counter(outer)
        powers.update({base: step * series.order for base, step in self.powers.items()})
        polynomial = Call("polynomial", self.t, *(sympy.Float(float(c), 17) for c in kept))
        near = Call("product", number, polynomial, *sympy.Mul.make_args(_product(powers)))
        return Call("branch", below(Call("abs", self.t), radius), near, direct)


def _expansions(expr: Expr) -> Iterator[_Expansion]:
    if is_small(expr):
        for argument in islice(dict.fromkeys(_arguments(expr)), 3):
            if not argument.is_number and _monomial(argument)[1]:
                yield _Expansion(argument)


def of_sum(expr: Expr, direct: Callable[[Expr], Expr]) -> Expr | None:
    """A sum whose leading terms cancel. `direct` gives a sum's form away from that point."""
    for expansion in _expansions(expr):
        found = {term: series for term in expr.args if (series := expansion.attempt(term))}
        if len(found) < 2 or not (total := expansion.attempt(sympy.Add(*found))):
            continue
        if total.order > min(series.order for series in found.values()):
            rest = [term for term in expr.args if term not in found]
            switched = expansion.switch(total, {}, direct(sympy.Add(*found)), sympy.S.One)
            return sympy.Add(switched, *rest)
    return None


def is_removable(expr: Expr) -> bool:
    return expr.is_Mul and of_product(expr, lambda same: same) is not None


def of_product(expr: Expr, direct: Callable[[Expr], Expr]) -> Expr | None:
    """A ratio whose numerator and denominator vanish together."""
    for factor in expr.args:
        if factor.is_Add and any(map(_has_denominator, factor.args)) and is_small(expr):
            # As in (1 + 1/k) log(1 + k z).
            terms = [expr / factor * term for term in factor.args]
            if any(map(is_removable, terms)):
                return Call("sum", *terms)
    if not _has_denominator(expr):
        return None
    factors = [part for factor in expr.args for part in without_common_exponential(factor)]
    for expansion in _expansions(sympy.Mul(*factors, evaluate=False)):
        functions = (factor for factor in factors if _has_function(factor))
        found = {factor: series for factor in functions if (series := expansion.attempt(factor))}
        orders = [series.order for series in found.values()]
        if not any(orders):
            continue
        number, outer = _monomial(sympy.Mul(*(each for each in factors if each not in found)))
        cancels = any(
            outer.get(base, 0) * step * sum(orders) < 0 for base, step in expansion.powers.items()
        )
        if cancels or min(orders) < 0 < max(orders):
            return expansion.switch(
                reduce(_Series.times, found.values()), outer, direct(expr), number
            )
    return None


def _has_denominator(term: Expr) -> bool:
    powers = (factor for factor in sympy.Mul.make_args(term) if factor.is_Pow)
    return any(each.exp.is_Integer and each.exp < 0 and not each.base.is_number for each in powers)


def of_log(expr: Expr, direct: Callable[[Expr], Expr]) -> Expr | None:
    """The log of a function that passes through 1, such as cos(t) or sinh(t)/t."""
    argument = expr.args[0]
    if argument.is_Mul or isinstance(argument, sympy.cos):
        for expansion in _expansions(argument):
            series = expansion.attempt(argument)
            if (
                series
                and series.order == 0
                and series.coefficients[0] == 1
                and series.coefficients[1:3].any()
            ):
                logs = _composed(_LOG1P, series.coefficients * (_ORDERS > 0))
                return expansion.switch(logs, {}, direct(expr), sympy.S.One)
    return None


def without_common_exponential(factor: Expr) -> tuple[Expr, ...]:
    """exp(a) - exp(b) as exp(b) and exp(a - b) - 1."""
    if factor.is_Add and len(factor.args) == 2:
        (c, first), (d, second) = (term.as_coeff_Mul() for term in factor.args)
        if c == -d and isinstance(first, sympy.exp) and isinstance(second, sympy.exp):
            return c, second, sympy.exp(first.args[0] - second.args[0]) - 1
    return (factor,)
