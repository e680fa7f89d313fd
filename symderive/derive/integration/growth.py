"""How an expression, or its log, behaves as its variable follows a path to an end."""

from __future__ import annotations

from functools import reduce

import sympy
from sympy import Expr, S

from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import Indicator, Total
from symderive.core.logs import as_gammas
from symderive.core.scope import Scope
from symderive.core.signs import is_nonnegative, is_positive, side
from symderive.derive.integration.series import (
    BOUNDED,
    CONSTANT,
    Arithmetic,
    Series,
    Unknown,
    constant,
)

_SMOOTH = (sympy.sin, sympy.cos, sympy.erf, sympy.erfc, sympy.atan, sympy.asinh)
_BY_EXPONENTIALS = (sympy.sinh, sympy.cosh, sympy.tanh, sympy.sech, sympy.coth)


class Growth(Arithmetic):
    """Series of expressions in which `x` is the series `path`.

    `scope` declares the other names, and `inside` the variable too.
    """

    def __init__(self, x: Expr, path: Series, scope: Scope, inside: Scope) -> None:
        super().__init__(scope)
        self.x, self.path, self.inside = x, path, inside

    def direction(self, series: Series) -> int:
        """The sign that a series ends up with."""
        if sign := side(self.leading(series)[1], self.scope):
            return sign
        raise Unknown

    def is_unbounded(self, series: Series) -> bool:
        return self.compare(self.order(series), CONSTANT) > 0

    def limit(self, expr: Expr) -> Expr:
        try:
            series = self.of(expr)
        except Unknown:
            log = self.log_of(expr)
            if self.is_unbounded(log) and (sign := side(expr, self.inside)):
                return sign * S.Infinity if self.direction(log) > 0 else S.Zero
            raise
        if self.is_unbounded(series):
            return self.direction(series) * S.Infinity
        if CONSTANT in series.errors:
            raise Unknown
        return series.terms.get(CONSTANT, S.Zero)

    def of(self, expr: Expr) -> Series:
        if expr == self.x:
            return self.path
        if self.x not in expr.free_symbols:
            return constant(expr)
        if expr.is_Add:
            return self.sum(*map(self.of, expr.args))
        if expr.is_Mul:
            return reduce(self.product, map(self.of, expr.args))
        if expr.is_Pow and self.x not in expr.exp.free_symbols:
            return self.power(self.of(expr.base), expr.exp)
        if isinstance(expr, sympy.log):
            return self.log_of(expr.args[0])
        if isinstance(expr, sympy.loggamma):
            return self._log_gamma(self.of(expr.args[0]))
        if isinstance(expr, _BY_EXPONENTIALS):
            return self.of(expr.rewrite(sympy.exp, deep=False))
        if isinstance(expr, sympy.Abs | sympy.sign):
            inner = self.of(expr.args[0])
            kept = inner if isinstance(expr, sympy.Abs) else constant(S.One)
            return self.scaled(kept, S(self.direction(inner)))
        if isinstance(expr, sympy.floor | sympy.ceiling):
            return self.sum(self.of(expr.args[0]), BOUNDED)
        if isinstance(expr, sympy.Max | sympy.Min | sympy.Piecewise | Indicator):
            return self.of(self._branch(expr))
        if isinstance(expr, Total):
            return self._of_total(expr)
        if isinstance(expr, sympy.tan):
            return self.of(sympy.sin(*expr.args) / sympy.cos(*expr.args))
        if isinstance(expr, _SMOOTH):
            return self._smooth(expr)
        if is_nonnegative(expr, self.inside):
            return self.exp(self.log_of(expr, by_series=False))
        raise Unknown

    def _of_total(self, total: Total) -> Series:
        """A sum over data, where every term has the same orders."""
        terms, errors = self.of(total.body)
        orders = sympy.Tuple(*terms, *errors)
        if orders.has(total.index) or sympy.Tuple(total.first, total.last).has(self.x, S.Infinity):
            raise Unknown
        sums = {order: simplify_sums(total.with_body(v), self.scope) for order, v in terms.items()}
        return self.sum(Series(sums, errors))

    def _branch(self, expr: Expr) -> Expr:
        """The case that holds in the end."""
        if isinstance(expr, Indicator):
            return S(int(self._holds(expr.condition)))
        if isinstance(expr, sympy.Piecewise):
            return next((value for value, case in expr.args if self._holds(case)), S.Zero)
        way = 1 if isinstance(expr, sympy.Max) else -1
        return reduce(lambda a, b: a if self.direction(self.of(a - b)) == way else b, expr.args)

    def _holds(self, condition: sympy.Basic) -> bool:
        if isinstance(condition, sympy.And | sympy.Or):
            return (all if isinstance(condition, sympy.And) else any)(
                map(self._holds, condition.args)
            )
        if condition is S.true:
            return True
        if not condition.is_Relational:
            raise Unknown
        return bool(condition.func(self.direction(self.of(condition.lhs - condition.rhs)), 0))

    def _smooth(self, expr: Expr) -> Series:
        inner = self.of(expr.args[0])
        if not self.is_unbounded(inner):
            if CONSTANT in inner.errors:
                return BOUNDED
            at, t = inner.terms.get(CONSTANT, S.Zero), sympy.Dummy(real=True)
            rows = (expr.func(t).diff(t, n).subs(t, at) / sympy.factorial(n) for n in range(4))
            return self.taylor(rows, self.sum(inner, constant(-at)))
        if isinstance(expr, sympy.sin | sympy.cos):
            return BOUNDED
        way = self.direction(inner)
        if isinstance(expr, sympy.asinh):
            return self.sum(self.scaled(self.log(inner), S(way)), BOUNDED)
        if isinstance(expr, sympy.atan):
            return self.taylor((way * sympy.pi / 2, -1, 0), self.power(inner, S.NegativeOne))
        tail = self.exp(self.scaled(self.product(inner, inner), S.NegativeOne))
        return self.sum(constant(expr.func(way * S.Infinity)), Series({}, (self.order(tail),)))

    def log_of(self, expr: Expr, by_series: bool = True) -> Series:
        """The series of log |expr|, which may exist where `expr` grows too fast to have one."""
        if self.x not in expr.free_symbols:
            return self.log_of_constant(expr)
        if expr.is_Mul:
            return self.sum(*map(self.log_of, expr.args))
        if isinstance(expr, sympy.exp):
            return self.of(expr.args[0])
        if expr.is_Pow:
            return self.product(self.of(expr.exp), self.log_of(expr.base))
        if isinstance(expr, sympy.Abs):
            return self.log_of(expr.args[0])
        if isinstance(expr, sympy.Max | sympy.Min | sympy.Piecewise):
            return self.log_of(self._branch(expr))
        if gammas := as_gammas(expr):
            return self.sum(*(self.scaled(self._log_gamma(self.of(a)), S(p)) for a, p in gammas))
        if (special := self._log_special(expr)) is not None:
            return special
        if not by_series:
            raise Unknown
        try:
            return self.log(self.of(expr))
        except Unknown:
            if not expr.is_Add:
                raise
        return self._log_of_sum(expr)

    def _log_of_sum(self, expr: Expr) -> Series:
        """The log of a sum of one sign is the largest log of a term, to within a constant."""
        constant_term, rest = expr.as_coeff_Add()
        weight, core = rest.as_coeff_Mul()
        if isinstance(core, sympy.erf) and abs(weight) == abs(constant_term):
            whole = sympy.erfc(-weight / constant_term * core.args[0], evaluate=False)
            return self.sum(self.log_of(whole), BOUNDED)
        if isinstance(core, sympy.erfc) and constant_term == -2 * weight:
            return self.sum(self.log_of(sympy.erfc(-core.args[0], evaluate=False)), BOUNDED)
        alike = abs(sum(side(term, self.inside) for term in expr.args)) == len(expr.args)
        found, *others = map(self.log_of, expr.args)
        for other in others:
            gap = self.sum(found, self.scaled(other, S.NegativeOne))
            try:
                if not self.is_unbounded(gap):
                    raise Unknown
                found = found if self.direction(gap) > 0 else other
            except Unknown:
                if not alike:
                    raise
                found = self.sum(found, Series({}, (self.order(gap),)))
        return self.sum(found, BOUNDED)

    def _log_gamma(self, series: Series) -> Series:
        size = self.compare(self.order(series), CONSTANT)
        if size == 0 and is_positive(level := self.leading(series)[1], self.scope):
            rest = self.sum(series, constant(-level))
            return self.taylor((sympy.loggamma(level), sympy.digamma(level)), rest)
        if size < 0:
            return self.sum(self.scaled(self.log(series), S.NegativeOne), BOUNDED)
        if size == 0 or self.direction(series) < 0:
            raise Unknown
        stirling = self.product(self.sum(series, constant(-S.Half)), self.log(series))
        return self.sum(stirling, self.scaled(series, S.NegativeOne), BOUNDED)

    def _log_special(self, expr: Expr) -> Series | None:
        """Special functions that behave, at 0 and at infinity, as u^power · exp(rate · u)."""
        kinds = (sympy.erfc, sympy.besselk, sympy.besseli, sympy.lowergamma, sympy.uppergamma)
        if not isinstance(expr, kinds) or any(self.x in a.free_symbols for a in expr.args[:-1]):
            return None
        index, inner = expr.args[0], self.of(expr.args[-1])
        size = self.compare(self.order(inner), CONSTANT)
        if isinstance(expr, sympy.erfc):
            if size <= 0 or self.direction(inner) < 0:
                return BOUNDED
            return self.sum(self.of(-(index**2)), self.scaled(self.log(inner), -S.One), BOUNDED)
        if isinstance(expr, sympy.besseli) and index == 0:
            inner = self.scaled(inner, S(self.direction(inner)))
        if self.direction(inner) < 0:
            raise Unknown
        if size == 0:
            return BOUNDED
        if size < 0 and isinstance(expr, sympy.besselk) and index == 0:
            return self.sum(self.log(self.log(inner)), BOUNDED)
        power, rate = self._far(expr) if size > 0 else (self._near(expr), S.Zero)
        return self.sum(self.scaled(self.log(inner), power), self.scaled(inner, rate), BOUNDED)

    def _far(self, expr: Expr) -> tuple[Expr, Expr]:
        if isinstance(expr, sympy.besselk | sympy.besseli):
            return -S.Half, S(1 if isinstance(expr, sympy.besseli) else -1)
        return (
            (expr.args[0] - 1, -S.One) if isinstance(expr, sympy.uppergamma) else (S.Zero, S.Zero)
        )

    def _near(self, expr: Expr) -> Expr:
        index = expr.args[0]
        if isinstance(expr, sympy.besselk):
            return -abs(index)
        if index == 0 or not is_positive(index, self.scope):
            if not (index == 0 and isinstance(expr, sympy.besseli)):
                raise Unknown
        return S.Zero if isinstance(expr, sympy.uppergamma) else index
