"""Take one scalar out of the sums around it, which leaves sufficient statistics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symderive.core.arrays import Indicator, parts
from symderive.core.contractions import is_finite_sum, opened, summed, symbols_in
from symderive.core.logs import log_of
from symderive.core.scope import Scope
from symderive.core.signs import is_nonnegative
from symderive.derive.plates.summands import Summand

Weights = dict[Expr, Expr]
_HIGHEST_POWER = 4


def by_statistic(terms: Iterable[Summand], name: Symbol, scope: Scope) -> Weights:
    """The coefficient of each function of `name`. A sum that it cannot leave is one function."""
    found = []
    for term in terms:
        weights = {term.core: S.One}
        # A guard such as [t < n - 1] has to stay with the x[t + 1] that it guards.
        at_ends = term.weight.has(Indicator, sympy.KroneckerDelta)
        if at_ends or symbols_in(term.core) & term.bound or _is_under_sum(term.core, name):
            tried = _Separation(name, scope).of(term.core)
            weights = weights if any(_is_under_sum(each, name) for each in tried) else tried
        if any(symbols_in(statistic) & term.bound for statistic in weights):
            found.append({term.whole: S.One})
        else:
            found.append({s: summed(term.weight * w, term.limits) for s, w in weights.items()})
    return _added(found)


def in_powers(weights: Weights, name: Symbol, scope: Scope) -> Weights:
    """The same sum with its brackets multiplied out, one term of each weight at a time."""
    return _added(
        {power: Mul(term, inner) for power, inner in _Separation(name, scope).of(statistic).items()}
        for statistic, weight in weights.items()
        for term in Add.make_args(weight)
    )


def _is_under_sum(expr: Expr, name: Symbol) -> bool:
    return any(is_finite_sum(part) and name in symbols_in(part) for part in parts(expr))


def _added(several: Iterable[Weights]) -> Weights:
    found = defaultdict(list)
    for weights in several:
        for statistic, weight in weights.items():
            number, statistic = statistic.as_coeff_Mul()
            found[statistic].append(number * weight)
    return {statistic: Add(*weights) for statistic, weights in found.items()}


def _multiplied(left: Weights, right: Weights) -> Weights:
    return _added({s * t: v * w} for s, v in left.items() for t, w in right.items())


class _Separation:
    def __init__(self, name: Symbol, scope: Scope) -> None:
        self.name, self.scope = name, scope

    def of(self, expr: Expr) -> Weights:
        if self.name not in symbols_in(expr):
            return {S.One: expr}
        if expr.is_Add:
            return _added(map(self.of, expr.args))
        if expr.is_Mul:
            return reduce(_multiplied, map(self.of, expr.args))
        found = None
        if is_finite_sum(expr) and self.name not in symbols_in(expr.last - expr.first):
            body, own = opened(expr)
            weights = self.of(body)
            if not any(own.index in symbols_in(statistic) for statistic in weights):
                found = {statistic: summed(w, [own]) for statistic, w in weights.items()}
        elif isinstance(expr, sympy.exp):
            weights = self.of(expr.args[0])
            scale = sympy.exp(weights.pop(S.One, S.Zero))
            found = {sympy.exp(Add(*(s * w for s, w in weights.items()))): scale}
        elif expr.is_Pow:
            found = self._power(*expr.args)
        elif isinstance(expr, sympy.log | sympy.Abs):
            found = self._log_or_abs(expr)
        return found or {expr: S.One}

    def _power(self, base: Expr, exponent: Expr) -> Weights | None:
        if self.name in symbols_in(exponent):
            return None
        weights = self.of(base)
        if len(weights) > 1:
            whole = exponent.is_Integer and 0 < exponent <= _HIGHEST_POWER
            return reduce(_multiplied, [weights] * int(exponent)) if whole else None
        ((statistic, weight),) = weights.items()
        if exponent.is_Integer or self._are_nonnegative(statistic, weight):
            return {statistic**exponent: weight**exponent}
        return None

    def _are_nonnegative(self, *factors: Expr) -> bool:
        return all(is_nonnegative(factor, self.scope) for factor in factors)

    def _log_or_abs(self, call: Expr) -> Weights | None:
        weights = self.of(call.args[0])
        if len(weights) > 1:
            return None
        ((statistic, weight),) = weights.items()
        if isinstance(call, sympy.Abs):
            return {abs(statistic): abs(weight)}
        if weight == 1 and statistic == call.args[0]:
            return None
        return self.of(log_of(Mul(statistic, weight), self.scope)) if weight != 1 else None
