"""Asymptotic series in t as t grows, in the scales exp(t), t, log t and log log t."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from symderive.core.inequalities import NEGATIVE, POSITIVE, ZERO
from symderive.core.logs import log_by_primes
from symderive.core.rational import simplest
from symderive.core.scope import Scope
from symderive.core.signs import is_integer, side, signs

# The powers of exp(t), t, log t and log log t. Earlier ones outweigh later ones.
Order = tuple[Expr, ...]

CONSTANT: Order = (S.Zero,) * 4
T, LOG_T, LOG_LOG_T = ((*CONSTANT[:at], S.One, *CONSTANT[at + 1 :]) for at in (1, 2, 3))

_MOST_TERMS = 60


class Unknown(Exception):
    """The declarations do not decide how something grows."""


class Series(NamedTuple):
    """A sum of terms, plus at most a multiple of each of the `errors`."""

    terms: dict[Order, Expr]
    errors: tuple[Order, ...] = ()


def constant(value: Expr) -> Series:
    return Series({CONSTANT: value} if value != 0 else {})


BOUNDED = Series({}, (CONSTANT,))


def _joined(a: Order, b: Order) -> Order:
    return tuple(u + v for u, v in zip(a, b, strict=True))


class Arithmetic:
    """Operations on series whose coefficients and powers are judged in `scope`."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def compare(self, a: Order, b: Order) -> int:
        for u, v in zip(a, b, strict=True):
            if u != v and (found := signs(u - v, self.scope)) != ZERO:
                if found not in (POSITIVE, NEGATIVE):
                    raise Unknown
                return 1 if found == POSITIVE else -1
        return 0

    def largest(self, orders: Iterable[Order]) -> Order:
        found, *others = orders
        for other in others:
            found = other if self.compare(other, found) > 0 else found
        return found

    def order(self, series: Series) -> Order:
        """An order that the whole series does not exceed."""
        return self.largest([*series.terms, *series.errors] or [(-oo, *CONSTANT[1:])])

    def sum(self, *summands: Series) -> Series:
        terms: dict[Order, Expr] = {}
        for summand in summands:
            for order, value in summand.terms.items():
                terms[order] = simplest(terms[order] + value) if order in terms else value
        if len(terms) > _MOST_TERMS:
            raise Unknown
        errors = tuple(dict.fromkeys(error for each in summands for error in each.errors))
        kept = (pair for pair in terms.items() if not self._is_lost(*pair, errors))
        return Series(dict(kept), errors)

    def _is_lost(self, order: Order, value: Expr, errors: tuple[Order, ...]) -> bool:
        try:
            return value == 0 or any(self.compare(order, error) <= 0 for error in errors)
        except Unknown:
            return False

    def product(self, a: Series, b: Series) -> Series:
        rows = (
            Series({_joined(p, q): u * v for q, v in b.terms.items()}) for p, u in a.terms.items()
        )
        errors = [_joined(e, o) for e in a.errors for o in (*b.terms, *b.errors)]
        errors += [_joined(e, o) for e in b.errors for o in a.terms]
        return self.sum(*rows, Series({}, (self.largest(errors),) if errors else ()))

    def scaled(self, series: Series, weight: Expr) -> Series:
        return Series({order: weight * v for order, v in series.terms.items()}, series.errors)

    def leading(self, series: Series) -> tuple[Order, Expr, Series]:
        """The order and the coefficient of the first term, and the rest relative to it."""
        order = self.order(series)
        if order not in series.terms or any(self.compare(e, order) >= 0 for e in series.errors):
            raise Unknown
        value = series.terms[order]
        # A coefficient may vanish on a null set, but a whole number may well be 0.
        if signs(value, self.scope) & ZERO and all(
            is_integer(each, self.scope) for each in value.free_symbols
        ):
            raise Unknown
        rest = Series({o: v for o, v in series.terms.items() if o != order}, series.errors)
        return order, value, self.product(rest, Series({tuple(-p for p in order): 1 / value}))

    def taylor(self, coefficients: Iterable[Expr], small: Series) -> Series:
        """Σ coefficient · smallⁿ, with the next power as the error."""
        power, found = constant(S.One), []
        for coefficient in coefficients:
            found.append(self.scaled(power, coefficient))
            power = self.product(power, small)
        exact = not (small.terms or small.errors)
        return self.sum(*found, Series({}, () if exact else (self.order(power),)))

    def power(self, series: Series, exponent: Expr) -> Series:
        if exponent.is_Integer and 0 < exponent <= 4:
            return (
                series if exponent == 1 else self.product(series, self.power(series, exponent - 1))
            )
        order, value, rest = self.leading(series)
        head = Series({tuple(p * exponent for p in order): value**exponent})
        return self.product(head, self.taylor((1, exponent, exponent * (exponent - 1) / 2), rest))

    def log(self, series: Series) -> Series:
        """The log of the absolute value."""
        order, value, rest = self.leading(series)
        level = self.log_of_constant(value)
        return self.sum(self.log_of_order(order), level, self.taylor((0, 1, -S.Half), rest))

    def log_of_constant(self, value: Expr) -> Series:
        if value == 0:
            raise Unknown
        if value.is_Rational:
            return constant(log_by_primes(abs(value)))
        sign = side(value, self.scope)
        return constant(sympy.log(sign * value if sign else abs(value)))

    def log_of_order(self, order: Order) -> Series:
        if order[3] != 0:
            raise Unknown
        return Series({o: p for o, p in zip((T, LOG_T, LOG_LOG_T), order, strict=False) if p != 0})

    def exp(self, series: Series) -> Series:
        scales = (T, LOG_T, LOG_LOG_T, CONSTANT)
        *powers, level = (series.terms.get(each, S.Zero) for each in scales)
        rest = Series({o: v for o, v in series.terms.items() if o not in scales}, series.errors)
        if self.compare(self.order(rest), CONSTANT) < 0:
            head = Series({(*powers, S.Zero): sympy.exp(level)})
            return self.product(head, self.taylor((1, 1, S.Half), rest))
        if self.compare(self.order(rest), CONSTANT) == 0:
            return Series({}, ((*powers, S.Zero),))
        order, value, _ = self.leading(series)
        if signs(value, self.scope) & POSITIVE or self.compare(order, LOG_T) <= 0:
            raise Unknown
        fast = self.compare(order, T) > 0
        return Series({}, ((-oo, *CONSTANT[1:]) if fast else (S.Zero, -oo, *CONSTANT[2:]),))
