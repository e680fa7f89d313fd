"""An expression as weight * exp(exponent), with all that may overflow in the exponent."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul, S

from symderive.calculus.stable import series
from symderive.calculus.stable.nodes import (
    Call,
    Exponentials,
    below,
    is_call,
    is_small,
    log_sum,
    require,
)
from symderive.core import signs
from symderive.core.arrays import Det, LogDet, Prod, Total
from symderive.core.logs import as_gammas
from symderive.core.scope import Scope

_TAME_POWER, _TAME_BITS = 16, 300
_SIGNS = ("sign", "power_sign", "gamma_sign")
_OWN_LOGS = {
    sympy.erfc: "log_erfc",
    sympy.cosh: "log_cosh",
    sympy.besselk: "log_besselk",
    sympy.lowergamma: "log_lowergamma",
    sympy.uppergamma: "log_uppergamma",
}


class Split(NamedTuple):
    weight: Expr
    exponent: Expr = S.Zero

    @property
    def is_wild(self) -> bool:
        return self.exponent is not S.Zero


class Magnitudes:
    """`simplified` removes the cancellations from a sum, before it is split."""

    def __init__(self, scope: Scope, simplified: Callable[[Expr], Expr]) -> None:
        self.scope, self.simplified = scope, simplified
        self.split = cache(self._split)

    def is_positive(self, expr: Expr) -> bool:
        return _is_plain(expr) and signs.is_positive(expr, self.scope)

    def is_nonnegative(self, expr: Expr) -> bool:
        return _is_plain(expr) and signs.is_nonnegative(expr, self.scope)

    def log(self, expr: Expr) -> Expr:
        number, rest = (self.simplified(expr) if expr.is_Add else expr).as_coeff_Mul()
        if is_call(rest, "branch"):
            test, *sides = rest.operands
            return Call("branch", test, *(self.log(number * side) for side in sides))
        weight, exponent = self.split(expr, True)
        return exponent + self._log_of_weight(weight)

    def _split(self, expr: Expr, in_log: bool = False, folded: bool = True) -> Split:
        """`in_log` lets a zero be an exponent of -inf, and `folded` a sum be a log-sum."""
        if expr.is_Rational:
            if abs(expr.p.bit_length() - expr.q.bit_length()) < _TAME_BITS:
                return Split(expr)
            return Split(
                sympy.sign(expr), sympy.Float(math.log(abs(expr.p)) - math.log(expr.q), 17)
            )
        if expr.is_Mul:
            splits = [self.split(factor, in_log, folded) for factor in expr.args]
            return _product(splits) if any(each.is_wild for each in splits) else Split(expr)
        if expr.is_Pow:
            return self._of_power(expr, in_log, folded)
        if expr.is_Add:
            simple = self.simplified(expr)
            if not simple.is_Add:
                return self.split(simple, in_log, folded)
            splits = [self.split(term) for term in simple.args]
            return self._of_sum(splits, folded) if any(s.is_wild for s in splits) else Split(expr)
        if isinstance(expr, Call):
            return self._of_call(expr, in_log)
        if isinstance(expr, Total | Prod):
            return self._of_reduction(expr)
        return self._of_function(expr, in_log)

    def _of_function(self, expr: Expr, in_log: bool) -> Split:
        if isinstance(expr, sympy.exp):
            return Split(S.One, expr.args[0])
        if type(expr) in _OWN_LOGS:
            return Split(S.One, Call(_OWN_LOGS[type(expr)], *expr.args))
        if isinstance(expr, sympy.betainc) and expr.args[2] == 0:
            return Split(S.One, Call("log_betainc", *expr.args[:2], expr.args[3]))
        if isinstance(expr, sympy.besseli):
            return self._of_besseli(expr.args[0], expr.args[1], in_log)
        if isinstance(expr, sympy.sinh):
            t = expr.args[0]
            return _product([Split(S.Half), self._of_sum([Split(S.One, t), Split(-S.One, -t)])])
        if isinstance(expr, sympy.sech):
            return Split(S.One, -Call("log_cosh", *expr.args))
        if isinstance(expr, sympy.tanh) and in_log:
            t = -2 * Call("abs", *expr.args)
            return Split(Call("sign", *expr.args), Call("log1mexp", t) - Call("softplus", t))
        if isinstance(expr, sympy.erf) and in_log:
            size = Call("abs", *expr.args)
            far, near = Call("log1p", -Call("erfc", size)), Call("log", Call("erf", size))
            return Split(Call("sign", *expr.args), Call("branch", below(1, size), far, near))
        if isinstance(expr, sympy.Abs) and (inner := self.split(expr.args[0], in_log)).is_wild:
            return Split(sympy.Abs(inner.weight, evaluate=inner.weight.is_number), inner.exponent)
        if isinstance(expr, Det):
            sign = S.One if self.is_positive(expr) else Call("sign", expr)
            return Split(sign, LogDet(expr.matrix)) if in_log else Split(expr)
        if isinstance(expr, sympy.Piecewise) and in_log:
            splits = [self.split(value, in_log) for value, _ in expr.args]
            if any(each.is_wild for each in splits):
                tests = [test for _, test in expr.args]
                columns = zip(*splits, strict=True)
                return Split(
                    *(
                        sympy.Piecewise(*zip(each, tests, strict=True), evaluate=False)
                        for each in columns
                    )
                )
        return self._of_gammas(expr)

    def _of_besseli(self, order: Expr, x: Expr, in_log: bool) -> Split:
        sign = S.One if order.is_even or self.is_nonnegative(x) else Call("power_sign", x, order)
        if not self.is_nonnegative(order + 1):
            sign = Call("sign", Call("select", below(order, -1), Call("ive", order, x), sign))
        logs = Call("log_besseli", order, x)
        if in_log or order == 0 or self.is_positive(x):
            return Split(sign, logs)
        # Near 0 the function stays a factor, so that its derivatives there are finite.
        near = below(Call("abs", x), 1)
        weight = Call("branch", near, Call("besseli", order, x), sign)
        return Split(weight, Call("branch", near, 0, logs))

    def _of_gammas(self, expr: Expr) -> Split:
        gammas = as_gammas(expr)
        if isinstance(expr, sympy.binomial) and not self.is_nonnegative(expr.args[0]):
            # At a negative integer n, C(n, k) = (-1)^k C(k - n - 1, k) avoids the poles.
            n, k = expr.args
            at_pole = Call("and", below(n, 0), Call("eq", Call("floor", n), n))
            top, bottom = (
                Call("select", at_pole, k - n, n + 1),
                Call("select", at_pole, -n, n - k + 1),
            )
            ratio = Call("log_rising", bottom, k)
            sign = Call("select", at_pole, Call("power_sign", -1, k), 1)
            unsigned = [Call("gamma_sign", x) for x in (top, bottom, k + 1)]
            return Split(Mul(Call("sign", sign), *unsigned), ratio - Call("loggamma", k + 1))
        if isinstance(expr, sympy.RisingFactorial):
            gammas = ((Add(*expr.args), 1), (expr.args[0], -1))
        if not gammas:
            return Split(expr)
        unsigned = [Call("gamma_sign", x) for x, _ in gammas if not self.is_positive(x)]
        return Split(Mul(*unsigned), Add(*(n * Call("loggamma", x) for x, n in gammas)))

    def _of_call(self, call: Call, in_log: bool) -> Split:
        operands = call.operands
        if call.name == "sigmoid":
            return Split(S.One, -log_sum([S.Zero, -operands[0]]))
        if call.name == "sigmoid_slope":
            return Split(S.One / 4, -2 * Call("log_cosh", operands[0] / 2))
        if call.name == "erfc":
            return Split(S.One, Call("log_erfc", *operands))
        if call.name == "expm1":
            return self._of_sum([Split(S.One, *operands), Split(-S.One)])
        if call.name == "branch":
            test, *sides = operands
            splits = [self.split(side, in_log) for side in sides]
            if any(each.is_wild for each in splits):
                return Split(*(Call("branch", test, *each) for each in zip(*splits, strict=True)))
        return Split(call)

    def _of_power(self, expr: Expr, in_log: bool, folded: bool) -> Split:
        (weight, exponent), p = self.split(expr.base, in_log, folded), expr.exp
        if p.is_Rational and abs(p) <= _TAME_POWER:
            return Split(expr) if exponent is S.Zero else Split(weight**p, p * exponent)
        if exponent is S.Zero and weight.is_Add and series.is_removable(p * sympy.log(weight)):
            return Split(S.One, p * sympy.log(weight))
        if self.is_positive(weight) or (in_log and self.is_nonnegative(weight)):
            return Split(S.One, p * (exponent + self._log_of_weight(weight)))
        sign = S.One if p.is_even else Call("power_sign", weight, p)
        if in_log:
            return Split(sign, p * (exponent + self._log_of_size(weight)))
        # At 0 the power stays a factor, so that its derivatives are the limits.
        at_zero = Call("eq", weight, 0)
        edge = Call("select", at_zero, Call("pow", Call("select", at_zero, weight, 1), p), sign)
        logs = Call("branch", at_zero, 0, self._log_of_size(weight))
        return Split(edge, p * (exponent + logs))

    def _folded(self, term: Split) -> Split:
        """A term with its weight in the exponent, but for the sign, where the sign is known."""
        for sign in (S.One, S.NegativeOne):
            if self.is_positive(sign * term.weight):
                return Split(sign, term.exponent + self._log_of_weight(sign * term.weight))
        return term

    def _of_sum(self, terms: Sequence[Split], folded: bool = True) -> Split:
        size = abs(terms[0].weight) if terms[0].weight.is_Rational else None
        if size not in (None, 1) and all(term.weight in (size, -size) for term in terms):
            unit = self._of_sum(
                [Split(term.weight / size, term.exponent) for term in terms], folded
            )
            return _product([Split(size), unit])
        signed = list(map(self._folded, terms))
        weights = {term.weight for term in signed}
        if folded and weights in ({S.One}, {S.NegativeOne}):
            return Split(weights.pop(), log_sum(term.exponent for term in signed))
        ordered = sorted(signed, key=lambda term: sympy.default_sort_key(term.exponent))
        scaled = Exponentials("scaled", *(Exponentials.term(*term) for term in ordered))
        return Split(scaled, scaled.pivot)

    def _of_reduction(self, expr: Total | Prod) -> Split:
        limits = expr.args[1:]
        if isinstance(expr, Prod):
            weight, exponent = self.split(expr.body, True)
            if self.is_nonnegative(weight):
                return Split(S.One, Total(exponent + self._log_of_weight(weight), *limits))
            logs = Total(exponent + self._log_of_size(weight), *limits)
            return Split(Call("sign", Prod(Call("sign", weight), *limits)), logs)
        if not (body := self.split(expr.body)).is_wild:
            return Split(expr)
        term = self._folded(body)
        terms = Total(Exponentials.term(*term), *limits)
        if term.weight is S.One:
            return Split(S.One, Exponentials("log", terms))
        scaled = Exponentials("scaled", terms)
        return Split(scaled, scaled.pivot)

    def _log_of_size(self, weight: Expr) -> Expr:
        logs = []
        for factor in Mul.make_args(weight):
            base, power = factor.as_base_exp() if factor.is_Pow else (factor, S.One)
            base = base.args[0] if isinstance(base, sympy.Abs) else base
            if base.is_Rational:
                logs.append(-power * _ln(base.q) if abs(base.p) == 1 else power * _ln(abs(base)))
            elif not any(is_call(base, name) for name in _SIGNS):
                logs.append(
                    power * (_ln(base) if self.is_nonnegative(base) else Call("ln_abs", base))
                )
        return Add(*logs)

    def _log_of_weight(self, weight: Expr) -> Expr:
        """The log of a product by factors, which is still NaN where the product is negative."""
        number, rest = weight.as_coeff_Mul()
        logs, signed, checks = [self._log_of_size(number) if number else S.NegativeInfinity], [], []
        for factor in Mul.make_args(rest):
            base, power = factor.as_base_exp() if factor.is_Pow else (factor, S.One)
            if not power.is_integer:
                logs.append(power * _ln(base))
            elif power.is_even or isinstance(base, sympy.Abs) or self.is_nonnegative(base):
                logs.append(self._log_of_size(factor))
            else:
                signed.append((base, power))
        sign = S.NegativeOne if number < 0 else S.One
        if len(signed) == 1 and not any(is_call(signed[0][0], name) for name in _SIGNS):
            return Add(*logs, signed[0][1] * _signed_log(signed[0][0], sign))
        if signed or sign != 1:
            checks = [require(Mul(sign, *(Call("sign", base) for base, _ in signed)))]
        return Add(*logs, *(self._log_of_size(base**power) for base, power in signed), *checks)


def _is_plain(expr: Expr) -> bool:
    return is_small(expr) and not expr.has(Call, Exponentials)


def _product(splits: Sequence[Split]) -> Split:
    return Split(Mul(*(each.weight for each in splits)), Add(*(each.exponent for each in splits)))


def _ln(expr: Expr | int) -> Expr:
    return S.Zero if expr == 1 else Call("ln", expr)


def _signed_log(base: Expr, sign: Expr) -> Expr:
    """log(sign * base)."""
    if not isinstance(base, Exponentials) or base.kind != "scaled" or base.along_axis:
        return _ln(sign * base)
    terms = [(sign * term.operands[0], term.operands[1]) for term in base.terms]
    if len(terms) == 2 and dict(terms).keys() == {1, -1}:
        a, b = dict(terms)[S.One], dict(terms)[S.NegativeOne]
        return a - base.pivot + Call("ln1mexp", b - a)
    return Exponentials("log scaled", *(Exponentials.term(*term) for term in terms))
