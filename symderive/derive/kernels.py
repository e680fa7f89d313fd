"""A density in one variable, as a constant times the exponential of weighted statistics."""

from __future__ import annotations

from collections.abc import Iterator

import sympy
from sympy import Add, Expr, Mul, S
from sympy.simplify.fu import TR8

from symderive.core.families.statistics import (
    LINEAR,
    LOG,
    LOG_SQUARED,
    PLACEHOLDER,
    Kernel,
    Statistic,
    statistic,
)
from symderive.core.rational import TooLarge, simplest
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_integer, is_positive, side
from symderive.derive.expansion import EXP, ONE, Expander, Monomial, Terms, added, written


def kernel_of(density: Expr, support: Declaration, scope: Scope) -> Kernel | None:
    """The kernel, or None if the density may change sign. `scope` declares the variable."""
    expander = Expander(support, scope, may_assume=True)
    constant, varying = expander.split(density, Mul)
    constants, pairs = [constant], list[tuple[Monomial, Expr]]()
    try:
        for factor in varying:
            if isinstance(factor, sympy.exp):
                free, factor = free_and_varying(factor.args[0], expander)
                constants.append(sympy.exp(free))
                pairs += expander.terms(as_single_waves(factor, expander.x)).items()
                continue
            magnitude, logs = expander.magnitude(factor)
            sign = _sign(factor, expander)
            if sign is None:
                return None
            constants += [magnitude, sign]
            pairs += logs.items()
    except TooLarge:
        return None
    terms = added(pairs)
    offset = terms.pop(ONE, S.Zero)
    weights = _weights(terms, support, expander.scope)
    ends = support.lower, support.upper
    return Kernel(support.symbol, weights, *ends, Mul(*constants), offset, tuple(expander.assumed))


def free_and_varying(exponent: Expr, expander: Expander) -> tuple[Expr, Expr]:
    """The terms that are free of the variable and the others, with no power multiplied out."""
    free, varying = [], []
    stack = [(S.One, exponent)]
    while stack:
        weight, part = stack.pop()
        if not expander.varies(part):
            free.append(weight * part)
        elif part.is_Add:
            constant, others = expander.split(part, Add)
            stack += [(weight, each) for each in (constant, *others)]
        elif part.is_Mul and len((found := expander.split(part, Mul))[1]) == 1:
            stack.append((weight * found[0], found[1][0]))
        else:
            varying.append(weight * part)
    return Add(*free), Add(*varying)


def as_single_waves(expr: Expr, x: Expr) -> Expr:
    """`expr` with its powers and products of sines and cosines written as sums."""
    waves = {each for each in expr.atoms(sympy.sin, sympy.cos) if each.has(x)}
    if len(waves) > 1 or any(each.base in waves for each in expr.atoms(sympy.Pow) if waves):
        return TR8(TR8(expr).expand()).expand()
    return expr


def _sign(factor: Expr, expander: Expander) -> Expr | None:
    """The sign of a factor, if that does not change with the variable."""
    base, power = factor.as_base_exp()
    if sign := side(factor, expander.scope):
        return S(sign)
    if not expander.varies(power) and not is_integer(power, expander.scope):
        return S.One
    coefficients = expander.polynomial(base)
    if coefficients and power.is_Integer:
        sign = side(base * coefficients[-1], expander.scope)
        return sign * sympy.sign(coefficients[-1]) if sign else None
    return None


def _weights(terms: Terms, support: Declaration, scope: Scope) -> dict[Statistic, Expr]:
    pairs = [(_statistic(key), weight) for key, weight in terms.items()]
    if support.integer:
        pairs = list(_as_gamma_ratios(pairs, support, scope))
    gathered: dict[Statistic, Expr] = {}
    for each, weight in pairs:
        gathered[each] = gathered.get(each, S.Zero) + weight
    shortest = ((each, simplest(weight)) for each, weight in gathered.items())
    return {each: weight for each, weight in shortest if weight != 0}


def _statistic(key: Monomial) -> Statistic:
    if len(key) == 1:
        ((base, power),) = key
        if base in (LINEAR, EXP):
            return statistic(base.kind, simplest(power))
        if power == 1:
            return base
        if base == LOG and power == 2:
            return LOG_SQUARED
    return Statistic("other", (written(key, PLACEHOLDER),))


def _as_gamma_ratios(
    pairs: list[tuple[Statistic, Expr]], support: Declaration, scope: Scope
) -> Iterator[tuple[Statistic, Expr]]:
    """Write k + c as Γ(k + c + 1)/Γ(k + c), so that runs of such factors telescope."""
    for each, weight in pairs:
        if each.kind == "log":
            root, way = each.slots
            if is_positive(way * (support.symbol - root), scope):
                yield statistic("loggamma", 1 - way * root, way), weight
                each, weight = statistic("loggamma", -way * root, way), -weight
        yield each, weight
