"""Conditions as plain inequalities, dropped where the declarations imply them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import sympy
from sympy import Add, And, Basic, Expr, Mul, S

from symderive.core.inequalities import NEGATIVE, NONNEGATIVE, POSITIVE, ZERO
from symderive.core.rational import factors, simplest, size
from symderive.core.scope import Scope
from symderive.core.signs import is_integer, is_nonnegative, is_positive, margins, signs


def assuming(scope: Scope, *conditions: Basic) -> Scope:
    """The scope in which the conditions are facts."""
    parts = (part for each in conditions for part in And.make_args(each))
    new = tuple(part for part in parts if part is not S.true and part not in scope.facts)
    return replace(scope, facts=scope.facts + new) if new else scope


def decided(condition: Basic, scope: Scope) -> bool | None:
    """Whether a condition always holds, never holds, or neither is shown."""
    if condition in (S.true, S.false):
        return bool(condition)
    if isinstance(condition, And | sympy.Or):
        decisive = isinstance(condition, sympy.Or)
        found = {decided(part, scope) for part in condition.args}
        return decisive if decisive in found else None if None in found else not decisive
    if not condition.is_Relational:
        return None
    if condition in scope.facts:
        return True
    if isinstance(condition, sympy.Eq | sympy.Ne):
        possible = signs(condition.lhs - condition.rhs, scope)
        wanted = ZERO if isinstance(condition, sympy.Eq) else NEGATIVE | POSITIVE
    else:
        (margin,) = margins(condition)
        possible, wanted = signs(margin.expr, scope), POSITIVE if margin.strict else NONNEGATIVE
    return True if not possible & ~wanted else False if not possible & wanted else None


def all_of(conditions: Iterable[Basic], scope: Scope) -> Basic:
    """The conjunction, without what the scope or the other conditions imply."""
    kept = list(dict.fromkeys(part for each in conditions for part in And.make_args(each)))
    for part in tuple(kept):
        others = [each for each in kept if each is not part]
        verdict = decided(part, assuming(scope, *others))
        if verdict is False:
            return S.false
        if verdict:
            kept = others
    return And(*kept) if len(kept) > 1 else kept[0] if kept else S.true


def all_positive(exprs: Iterable[Expr], scope: Scope) -> Basic:
    """The condition that each expression is positive. Each is worded given those before it."""
    found: list[Basic] = []
    for expr in exprs:
        condition = positive(expr, assuming(scope, *found))
        if condition is S.false:
            return condition
        if condition is not S.true:
            found.append(condition)
    return all_of(found, scope)


def positive(expr: Expr, scope: Scope) -> Basic:
    """The condition that `expr` is positive, with the factors of known sign taken out."""
    possible = signs(expr, scope)
    if possible == POSITIVE or not possible & POSITIVE:
        return S(possible == POSITIVE)
    number, found = factors(expr)
    open_factors, nonzero = [S.One if number > 0 else S.NegativeOne], []
    for base, power in found:
        own = signs(base, scope)
        if own & NEGATIVE and own & POSITIVE and power % 2:
            open_factors.append(_of_same_sign(base, scope))
            continue
        if power % 2 and own & NEGATIVE:
            open_factors.append(S.NegativeOne)
        if own & ZERO:
            nonzero.append(_not_zero(base, scope))
    if possible == NONNEGATIVE and len(open_factors) > 1:
        return _not_zero(expr, scope)
    product = Mul(*open_factors)
    return And(inequality(min(product.expand(deep=False), product, key=size)), *nonzero)


def nonzero(expr: Expr, scope: Scope) -> Basic:
    """The condition that `expr` is not zero."""
    return And(*(_not_zero(base, scope) for base, power in factors(expr)[1] if power > 0))


def _not_zero(expr: Expr, scope: Scope) -> Basic:
    while isinstance(expr, sympy.Abs) or (expr.is_Pow and expr.exp.is_positive):
        expr = expr.args[0]
    possible = signs(expr, scope)
    if not possible & ZERO or possible == ZERO:
        return S(possible != ZERO)
    if possible == NONNEGATIVE and expr.as_coeff_Add()[1].as_coeff_Mul()[1].is_Symbol:
        return inequality(expr)
    return sympy.Ne(*inequality(_of_same_sign(expr, scope)).args, evaluate=False)


def _of_same_sign(expr: Expr, scope: Scope) -> Expr:
    """A plainer expression of the same sign, such as u - 1 for log u."""
    if isinstance(expr, sympy.log):
        return expr.args[0] - 1
    constant, rest = expr.as_coeff_Add()
    weight, core = rest.as_coeff_Mul()
    if isinstance(core, sympy.exp) and constant * weight < 0:
        return sympy.sign(weight) * (core.args[0] - sympy.log(-constant / weight))
    if core.is_Pow and constant == -weight and is_positive(core.base, scope):
        return weight * core.exp * (core.base - 1)
    return expr


def inequality(margin: Expr, strict: bool = True) -> Basic:
    """``margin > 0`` as one would write it: a > 1, r < 1 or a*b > c**2."""
    above, below = (sympy.Gt, sympy.Lt) if strict else (sympy.Ge, sympy.Le)
    if margin.is_number:
        return above(margin, 0)
    terms = Add.make_args(margin)
    constant = Add(*(term for term in terms if term.is_number))
    varying = [term for term in terms if not term.is_number]
    if len(varying) == 1:
        weight, core = varying[0].as_coeff_Mul()
        return (above if weight > 0 else below)(core, -constant / weight, evaluate=False)
    gains = Add(*(term for term in varying if not term.could_extract_minus_sign()))
    if gains == 0:
        return below(constant - margin, constant, evaluate=False)
    return above(gains, simplest(gains - margin), evaluate=False)


def almost_everywhere(conditions: Basic, scope: Scope) -> Basic:
    """The conditions without those that fail only on a null set of the continuous variables."""

    def is_null(part: Basic) -> bool:
        continuous = {each.symbol for each in scope.variables if not is_integer(each.symbol, scope)}
        on_an_edge = any(is_nonnegative(each.expr, scope) for each in margins(part))
        return bool(part.free_symbols & continuous) and (isinstance(part, sympy.Ne) or on_an_edge)

    return And(*(part for part in And.make_args(conditions) if not is_null(part)))
