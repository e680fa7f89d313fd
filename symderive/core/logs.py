"""The log of a density, taken through its products, powers and exponentials."""

from __future__ import annotations

import sympy
from sympy import Add, Expr

from symderive.core.arrays import Det, Indicator, LogDet, Prod, Total, parts
from symderive.core.scope import Scope
from symderive.core.signs import is_integer, is_positive, side


def log_of(density: Expr, scope: Scope) -> Expr:
    """The log of a density as a sum, wherever the density is not negative.

    A factor of unknown sign needs no absolute value where it is the only one, since the density
    then has its sign.
    """
    return _log(density, 1, scope)


def expand_logs(expr: Expr, scope: Scope) -> Expr:
    """`expr` with each log taken through the products, powers and exponentials inside it."""
    logs = (part for part in parts(expr) if isinstance(part, sympy.log))
    expanded = {each: log_of(each.args[0], scope) for each in logs}
    return expr.xreplace(
        {old: new for old, new in expanded.items() if old.has(sympy.Abs) or not new.has(sympy.Abs)}
    )


def _log(expr: Expr, sign: int, scope: Scope) -> Expr:
    """log |expr|, where `sign` is 1 or -1 if that of `expr` is already known, and else 0."""
    if isinstance(expr, sympy.exp):
        return expr.args[0]
    if expr.is_Rational:
        return sympy.log(abs(expr.p)) - sympy.log(expr.q)
    if expr.is_Mul:
        return _log_product(expr.args, sign, scope)
    if expr.is_Pow:
        return expr.exp * _log(expr.base, _sign_of_base(expr.exp, sign, scope), scope)
    if isinstance(expr, sympy.Abs):
        return _log(expr.args[0], 0, scope)
    if isinstance(expr, Prod):
        return Total(_log(expr.body, 0, scope), *expr.args[1:])
    if isinstance(expr, Det):
        return LogDet(expr.matrix)
    if isinstance(expr, sympy.Piecewise):
        return sympy.Piecewise(*((_log(value, sign, scope), case) for value, case in expr.args))
    if (gammas := as_gammas(expr)) and all(is_positive(arg, scope) for arg, _ in gammas):
        return Add(*(power * loggamma(arg) for arg, power in gammas))
    sign = sign or (1 if isinstance(expr, Indicator) else side(expr, scope))
    return sympy.log(sign * expr if sign else sympy.Abs(expr))


def _log_product(factors: tuple[Expr, ...], sign: int, scope: Scope) -> Expr:
    known = [side(factor, scope) for factor in factors]
    if known.count(0) == 1:
        known[known.index(0)] = sign * (-1) ** known.count(-1)
    return Add(*(_log(factor, own, scope) for factor, own in zip(factors, known, strict=True)))


def _sign_of_base(exponent: Expr, sign: int, scope: Scope) -> int:
    if exponent.is_Integer:
        return sign if exponent.p % 2 else 0
    # A negative base has real powers only where the exponent is whole.
    return 0 if is_integer(exponent, scope) else 1


def log_by_primes(number: Expr) -> Expr:
    """The log of a positive rational in logs of small primes, so that sums of such logs cancel."""
    primes = sympy.factorrat(number, limit=100) if max(number.p, number.q) < 2**64 else {number: 1}
    return Add(*(power * sympy.log(prime) for prime, power in primes.items()))


def loggamma(argument: Expr) -> Expr:
    """log Γ, which SymPy would rewrite by the duplication formula at half a whole number."""
    argument = sympy.S(argument)
    return sympy.loggamma(argument, evaluate=bool(argument.is_Integer and argument < 20))


def as_gammas(expr: Expr) -> tuple[tuple[Expr, int], ...]:
    """A factorial or one of its kin, as arguments of the Gamma function with their powers."""
    args = expr.args
    if isinstance(expr, sympy.gamma):
        return ((args[0], 1),)
    if isinstance(expr, sympy.factorial):
        return ((args[0] + 1, 1),)
    if isinstance(expr, sympy.binomial):
        return ((args[0] + 1, 1), (args[1] + 1, -1), (args[0] - args[1] + 1, -1))
    if isinstance(expr, sympy.beta):
        return ((args[0], 1), (args[1], 1), (args[0] + args[1], -1))
    return ()
