"""Multiplying out in one variable. What is free of the variable is left just as it was written."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Add, Expr, Mul, S, oo

from symderive.core.families.statistics import LINEAR, LOG, PLACEHOLDER, Statistic, statistic
from symderive.core.logs import as_gammas
from symderive.core.rational import TooLarge, factors, is_zero, simplest
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_integer, is_nonpositive, is_positive, side
from symderive.derive.conditions import assuming, inequality

# A product of powers of statistics. A power of EXP is a rate, and one of LINEAR an exponent.
Monomial = frozenset[tuple[Statistic, Expr]]
Terms = dict[Monomial, Expr]

EXP = statistic("exp", 1)
ONE: Monomial = frozenset()

_MOST_TERMS = 400


def monomial(base: Statistic, power: Expr | int = 1) -> Monomial:
    return frozenset({(base, S(power))}) if power != 0 else ONE


X, X_SQUARED = monomial(LINEAR), monomial(LINEAR, 2)


def added(pairs: Iterable[tuple[Monomial, Expr]]) -> Terms:
    gathered: dict[Monomial, list[Expr]] = {}
    for key, coefficient in pairs:
        gathered.setdefault(key, []).append(coefficient)
    sums = ((key, Add(*each) if len(each) > 1 else each[0]) for key, each in gathered.items())
    return {key: total for key, total in sums if total != 0}


def scaled(terms: Terms, weight: Expr) -> Terms:
    return terms if weight == 1 else {key: weight * each for key, each in terms.items()}


def multiplied(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > 4 * _MOST_TERMS:
        raise TooLarge
    return added((_joined(a, b), u * v) for a, u in left.items() for b, v in right.items())


def _joined(left: Monomial, right: Monomial) -> Monomial:
    if not (left and right):
        return left or right
    powers = dict(left)
    for base, power in right:
        powers[base] = powers.get(base, S.Zero) + power
    return frozenset(pair for pair in powers.items() if pair[1] != 0)


def written(key: Monomial, x: Expr) -> Expr:
    return Mul(*(sympy.exp(p * x) if base == EXP else base.at(x) ** p for base, p in key))


def degree(key: Monomial) -> int | None:
    """n if this is xⁿ for a whole n that is not negative."""
    (base, power), *others = key or [(LINEAR, S.Zero)]
    return int(power) if base == LINEAR and power.is_Integer and power >= 0 and not others else None


class Expander:
    """Expands expressions in the variable of `support`, which `scope` declares.

    If `may_assume`, a base that has to be positive for an expression to be real, or to have no
    pole, is taken to be so and listed in `assumed`.
    """

    def __init__(self, support: Declaration, scope: Scope, may_assume: bool = False) -> None:
        self.support, self.scope, self.may_assume = support, scope, may_assume
        self.x = support.symbol
        self.assumed: list[Expr] = []
        self._varies: dict[Expr, bool] = {self.x: True}

    def varies(self, expr: Expr) -> bool:
        if expr not in self._varies:
            self._varies[expr] = any(map(self.varies, expr.args)) and (
                expr.is_Add or expr.is_Mul or expr.is_Pow or self.x in expr.free_symbols
            )
        return self._varies[expr]

    def split(self, expr: Expr, kind: type[Add] | type[Mul]) -> tuple[Expr, list[Expr]]:
        """The sum or product of what is constant, and the terms or factors that are not."""
        args = kind.make_args(expr)
        return kind(*(a for a in args if not self.varies(a))), [a for a in args if self.varies(a)]

    def polynomial(self, expr: Expr) -> list[Expr] | None:
        """The coefficients from the constant up, if `expr` is a polynomial in the variable."""
        found = {degree(key): each for key, each in self.terms(expr).items()}
        if None in found:
            return None
        return [found.get(n, S.Zero) for n in range(max(filter(None, found), default=0) + 1)]

    def terms(self, expr: Expr) -> Terms:
        """`expr` as a sum of constants times monomials."""
        if not self.varies(expr):
            return {ONE: expr} if expr != 0 else {}
        if expr == self.x:
            return {X: S.One}
        if expr.is_Add:
            return added(pair for arg in expr.args for pair in self.terms(arg).items())
        try:
            found = self._product(expr) if expr.is_Mul else self._function(expr)
        except TooLarge:
            found = None
        return {monomial(self._other(expr)): S.One} if found is None else found

    def _other(self, expr: Expr) -> Statistic:
        return Statistic("other", (expr.xreplace({self.x: PLACEHOLDER}),))

    def _product(self, expr: Expr) -> Terms:
        constant, (first, *others) = self.split(expr, Mul)
        found = self.terms(first)
        for factor in others:
            found = multiplied(found, self.terms(factor))
        return scaled(found, constant)

    def _function(self, expr: Expr) -> Terms | None:
        if isinstance(expr, sympy.exp):
            return self._exponential(self.terms(expr.args[0]))
        if isinstance(expr, sympy.log):
            return self.log_terms(expr.args[0])
        if isinstance(expr, sympy.loggamma):
            return self._log_gamma(expr.args[0])
        if isinstance(expr, sympy.Abs):
            return self._power_of_magnitude(expr.args[0], S.One)
        if isinstance(expr, sympy.cos | sympy.sin):
            return self._wave(expr)
        if isinstance(expr, sympy.cosh | sympy.sinh):
            return self.terms(expr.rewrite(sympy.exp, deep=False))
        return self._power(expr.base, expr.exp) if expr.is_Pow else None

    def _power(self, base: Expr, exponent: Expr) -> Terms | None:
        if self.varies(exponent):
            known = is_positive(base, self.scope)
            exponents = multiplied(self.terms(exponent), self.log_terms(base)) if known else None
            return None if exponents is None else self._exponential(exponents)
        if base == self.x and (exponent.is_Rational or side(base, self.scope) > 0):
            return {monomial(LINEAR, exponent): S.One}
        if not exponent.is_Integer:
            real = not is_integer(exponent, self.scope) or side(base, self.scope) > 0
            return self._power_of_magnitude(base, exponent) if real else None
        inner = self.terms(base)
        if len(inner) == 1:
            ((key, coefficient),) = inner.items()
            return {frozenset((each, p * exponent) for each, p in key): coefficient**exponent}
        if not 0 < exponent < _MOST_TERMS:
            return None
        found = inner
        for _ in range(int(exponent) - 1):
            found = multiplied(found, inner)
        return found

    def _exponential(self, exponent: Terms) -> Terms | None:
        if not exponent.keys() <= {ONE, X, monomial(LOG)}:
            return None
        rate, power = (simplest(exponent.get(key, S.Zero)) for key in (X, monomial(LOG)))
        key = monomial(EXP, rate) | monomial(LINEAR, power)
        return {key: sympy.exp(exponent.get(ONE, S.Zero))}

    def _power_of_magnitude(self, base: Expr, exponent: Expr) -> Terms | None:
        """|base|^exponent, where that is a power of the distance from one point."""
        constant, logs = self.magnitude(base)
        if (found := self._exponential(scaled(logs, exponent))) is not None:
            return scaled(found, constant**exponent)
        (key, weight), *others = logs.items()
        (each, order), *more = key or [(LINEAR, S.One)]
        power = weight * exponent
        if others or more or each.kind != "log" or order != 1 or power not in (1, 2):
            return None
        root, direction = each.slots
        if power == 1 and not direction:
            return {monomial(statistic("distance", root)): constant**exponent}
        found = self.terms((self.x - root) ** power)
        return scaled(found, (direction or 1) ** power * constant**exponent)

    def _wave(self, wave: Expr) -> Terms | None:
        line = self.polynomial(wave.args[0])
        if line is None or len(line) != 2:
            return None
        phase, frequency = line
        way = -1 if frequency.could_extract_minus_sign() else 1
        cosine, sine = (monomial(statistic(kind, way * frequency)) for kind in ("cos", "sin"))
        if isinstance(wave, sympy.cos):
            return added([(cosine, sympy.cos(phase)), (sine, -way * sympy.sin(phase))])
        return added([(cosine, sympy.sin(phase)), (sine, way * sympy.cos(phase))])

    def log_terms(self, expr: Expr) -> Terms:
        """log |expr|, with its constant."""
        constant, logs = self.magnitude(expr)
        return logs if constant == 1 else added([(ONE, sympy.log(constant)), *logs.items()])

    def magnitude(self, expr: Expr, needed: bool = False) -> tuple[Expr, Terms]:
        """|expr| as a constant times the exponential of terms. `needed`: it must not vanish."""
        if not self.varies(expr):
            sign = side(expr, self.scope)
            return (sign * expr if sign else sympy.Abs(expr)), {}
        if isinstance(expr, sympy.exp):
            return S.One, self.terms(expr.args[0])
        if isinstance(expr, sympy.Abs):
            return self.magnitude(expr.args[0])
        if expr.is_Mul:
            return self._gathered(((factor, S.One) for factor in expr.args), needed)
        if expr.is_Pow and self.varies(expr.exp):
            if not self.varies(expr.base) and not side(expr, self.scope):
                self._assume(expr.base)
            return S.One, multiplied(self.terms(expr.exp), self.log_terms(expr.base))
        if expr.is_Pow:
            needed = needed or not (expr.exp.is_Integer and expr.exp > 0)
            return self._gathered([(expr.base, expr.exp)], needed)
        if gammas := as_gammas(expr):
            return self._of_gammas(expr, gammas)
        if expr.is_Add or expr == self.x:
            return self._of_sum(expr, needed)
        if isinstance(expr, sympy.cosh | sympy.sinh | sympy.sech):
            return self.magnitude(expr.rewrite(sympy.exp, deep=False), needed)
        return S.One, self._other_log(expr)

    def _other_log(self, expr: Expr) -> Terms:
        sign = side(expr, self.scope)
        log = sympy.log(sign * expr if sign else sympy.Abs(expr), evaluate=False)
        return {monomial(self._other(log)): S.One}

    def _gathered(self, powers: Iterable[tuple[Expr, Expr]], needed: bool) -> tuple[Expr, Terms]:
        constants, pairs = [], list[tuple[Monomial, Expr]]()
        for base, power in powers:
            constant, logs = self.magnitude(base, needed)
            constants.append(constant**power)
            pairs += scaled(logs, power).items()
        return Mul(*constants), added(pairs)

    def _of_gammas(self, expr: Expr, gammas: Iterable[tuple[Expr, int]]) -> tuple[Expr, Terms]:
        constants, pairs = [], list[tuple[Monomial, Expr]]()
        for argument, power in gammas:
            if not self.varies(argument):
                self._assume(argument)
                constants.append(sympy.gamma(argument) ** power)
            elif (found := self._log_gamma(argument)) is not None:
                pairs += scaled(found, S(power)).items()
            else:
                return S.One, self._other_log(expr)
        return Mul(*constants), added(pairs)

    def _log_gamma(self, argument: Expr) -> Terms | None:
        line = self.polynomial(argument)
        if line is None or line[1:] not in ([1], [-1]):
            return None
        offset, slope = line
        end = self.support.lower if slope == 1 else self.support.upper
        if not end.is_infinite and not is_positive(argument, self.scope):
            self._assume(offset + slope * end)
        return {monomial(statistic("loggamma", offset, slope)): S.One}

    def _of_sum(self, expr: Expr, needed: bool) -> tuple[Expr, Terms]:
        coefficients = self.polynomial(expr)
        if coefficients is not None and len(coefficients) == 2:
            root = simplest(-coefficients[0] / coefficients[1])
            return self.magnitude(coefficients[1])[0], self._log_distance(root, needed)
        number, found = factors(expr)
        varying = [(base, power) for base, power in found if self.varies(base)]
        if len(varying) != 1 or varying[0][1] != 1 or not varying[0][0].is_Add:
            return self._gathered([(number, S.One), *((b, S(p)) for b, p in found)], needed)
        if coefficients is not None and len(coefficients) == 3:
            return self._of_quadratic(expr, coefficients, needed)
        terms = self.terms(expr)
        if len(terms) == 2 and ONE in terms and side(terms[ONE], self.scope):
            scale = terms[ONE]
            relative = Add(*(each / scale * written(key, self.x) for key, each in terms.items()))
            return self.magnitude(scale)[0], self._other_log(relative)
        return S.One, self._other_log(expr)

    def _of_quadratic(self, expr: Expr, rows: list[Expr], needed: bool) -> tuple[Expr, Terms]:
        centre = simplest(-rows[1] / rows[2] / 2)
        spread = simplest(rows[0] / rows[2] - centre**2)
        if needed and (self.support.lower, self.support.upper) == (-oo, oo):
            self._assume(spread)
        constant = self.magnitude(rows[2])[0]
        if is_nonpositive(spread, self.scope):
            roots = (centre + way * sympy.sqrt(-spread) for way in (1, -1))
            return constant, added(p for r in roots for p in self._log_distance(r, needed).items())
        if side(spread, self.scope):
            return constant, {monomial(statistic("log quadratic", centre, spread)): S.One}
        return S.One, self._other_log(expr)

    def _log_distance(self, root: Expr, needed: bool) -> Terms:
        lower, upper = self.support.lower, self.support.upper
        for end, direction in ((lower, 1), (upper, -1)):
            if not end.is_infinite and (root == end or is_zero(root - end)):
                return {monomial(statistic("log", end, direction)): S.One}
        if needed and upper is oo and lower is not -oo:
            self._assume(lower - root)
        return {monomial(statistic("log", root, side(self.x - root, self.scope))): S.One}

    def _assume(self, margin: Expr) -> None:
        known = is_positive(margin, self.scope) or is_nonpositive(margin, self.scope)
        if self.may_assume and not known:
            self.assumed.append(margin)
            self.scope = assuming(self.scope, inequality(margin))
