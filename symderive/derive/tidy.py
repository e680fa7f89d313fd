"""Closed forms as a textbook would leave them. Every rewrite holds throughout the scope."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.arrays import Binder, Indicator, Node, parts
from symderive.core.logs import as_gammas, expand_logs
from symderive.core.rational import factors, simplest, size
from symderive.core.scope import Scope
from symderive.core.signs import is_integer, is_nonnegative, is_positive, side, signs
from symderive.derive.conditions import decided

KINKS = (sympy.Abs, sympy.sign, sympy.Max, sympy.Min, sympy.Piecewise, Indicator)

_LONGEST_RISE = 12
_LARGEST_EXACT_GAMMA = 400

Powers = list[tuple[Expr, Expr]]


def exp_of(log: Expr) -> Expr:
    """exp(log), with each multiple of a log written as a power."""
    powers, rest = [], []
    for term in (each for whole in Add.make_args(log) for each in _by_logs(whole)):
        logs = [f for f in Mul.make_args(term) if isinstance(f, sympy.log | sympy.loggamma)]
        if len(logs) != 1:
            rest.append(term)
            continue
        (inside,) = logs[0].args
        base = inside if isinstance(logs[0], sympy.log) else sympy.gamma(inside)
        powers.append(base ** (term / logs[0]))
    exponent = Add(*rest)
    plain = sympy.exp(exponent, evaluate=exponent.is_number or exponent.has(sympy.log))
    return Mul(*powers, plain) if powers else plain


def _by_logs(term: Expr) -> list[Expr]:
    """A multiple of a sum of logs, as the multiples of each."""
    sums = [f for f in Mul.make_args(term) if f.is_Add and any(map(_is_log, f.args))]
    if len(sums) != 1 or _is_log(term):
        return [term]
    weight = Mul(*(f for f in Mul.make_args(term) if f is not sums[0]))
    return [weight * each for each in sums[0].args]


def _is_log(term: Expr) -> bool:
    return any(isinstance(factor, sympy.log) for factor in Mul.make_args(term))


def settled(expr: Expr, scope: Scope) -> Expr:
    """`expr` without the absolute values, extremes and cases that the scope decides."""
    if not expr.has(*KINKS) or isinstance(expr, Binder | sympy.Integral):
        return expr
    if isinstance(expr, sympy.Piecewise):
        cases = [(value, decided(case, scope), case) for value, case in expr.args]
        live = [
            (settled(v, scope), holds or case) for v, holds, case in cases if holds is not False
        ]
        return sympy.Piecewise(*live)
    if isinstance(expr, Indicator):
        holds = decided(expr.condition, scope)
        return expr if holds is None else S(int(holds))
    args = [settled(arg, scope) for arg in expr.args]
    if isinstance(expr, sympy.Abs) and (sign := side(args[0], scope)):
        return sign * args[0]
    if isinstance(expr, sympy.sign) and signs(args[0], scope).bit_count() == 1:
        return S(side(args[0], scope))
    if isinstance(expr, sympy.Max | sympy.Min):
        return extreme(args, 1 if isinstance(expr, sympy.Max) else -1, scope)
    return expr if tuple(args) == expr.args else expr.func(*args)


def extreme(candidates: Iterable[Expr], direction: int, scope: Scope) -> Expr:
    """The largest (direction 1) or the smallest (-1), without those known not to be."""
    kept = [each for each in dict.fromkeys(candidates) if each != -direction * S.Infinity]
    if direction * S.Infinity in kept:
        return direction * S.Infinity
    for each in tuple(kept):
        rivals = (other for other in kept if other is not each)
        if any(is_nonnegative(direction * (other - each), scope) for other in rivals):
            kept.remove(each)
    if len(kept) < 2:
        return kept[0] if kept else -direction * S.Infinity
    return (sympy.Max if direction > 0 else sympy.Min)(*kept)


def tidy(expr: Basic, scope: Scope) -> Basic:
    """The shortest of several equal forms of `expr`."""
    if not expr.args or not isinstance(expr, Expr):
        return expr
    plain = _tidy(settled(expr, scope), scope)
    related = _with_shared_atoms(plain, scope)
    if related is plain:
        return plain
    return min(plain, _tidy(simplest(related), scope), key=size)


@lru_cache(maxsize=5_000)
def _tidy(expr: Expr, scope: Scope) -> Expr:
    if not expr.args or isinstance(expr, Node | sympy.Integral):
        return expr
    if isinstance(expr, sympy.Piecewise):
        return sympy.Piecewise(*((tidy(value, scope), case) for value, case in expr.args))
    if expr.is_Add:
        expr = _rebuilt(expr, scope)
        return min(simplest(expr), _with_common_factor(expr), key=size)
    if expr.is_Mul or expr.is_Pow or isinstance(expr, sympy.exp):
        return _product(expr, scope)
    expr = _rebuilt(expr, scope)
    if isinstance(expr, sympy.log):
        return min(expand_logs(expr, scope), expr, key=size)
    if isinstance(expr, sympy.besselk) and 2 * abs(expr.args[0]) in (1, 3, 5):
        return _tidy(_elementary_bessel(*expr.args), scope)
    return _elementary_beta(*expr.args) or expr if isinstance(expr, sympy.beta) else expr


def _with_common_factor(expr: Expr) -> Expr:
    terms = [Mul.make_args(term) for term in Add.make_args(expr)]
    common = {f for f in terms[0] if not f.is_Rational and all(f in other for other in terms)}
    if not common:
        return expr
    rest = simplest(Add(*(Mul(*(f for f in term if f not in common)) for term in terms)))
    return Mul(*common, rest)


def _elementary_bessel(order: Expr, z: Expr) -> Expr:
    n = abs(order) - S.Half
    terms = (sympy.ff(n + k, 2 * k) / sympy.factorial(k) / (2 * z) ** k for k in range(n + 1))
    return sympy.sqrt(sympy.pi / 2) / sympy.sqrt(z) * sympy.exp(-z) * Add(*terms)


def _rebuilt(expr: Expr, scope: Scope) -> Expr:
    args = tuple(_tidy(arg, scope) if isinstance(arg, Expr) else arg for arg in expr.args)
    return expr if args == expr.args else expr.func(*args)


def _elementary_beta(a: Expr, b: Expr) -> Expr | None:
    if 1 in (a, b):
        return 1 / (a * b)
    if all((2 * each).is_Integer and 0 < each < _LARGEST_EXACT_GAMMA for each in (a, b)):
        return sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b)
    return sympy.pi / sympy.sin(sympy.pi * min(a, b, key=size)) if a + b == 1 else None


def _product(expr: Expr, scope: Scope) -> Expr:
    if any(isinstance(f, sympy.exp) and f.has(sympy.log) for f in Mul.make_args(expr)):
        expr = Mul(
            *(exp_of(f.args[0]) if isinstance(f, sympy.exp) else f for f in Mul.make_args(expr))
        )
    given = [factor.as_base_exp() for factor in Mul.make_args(expr)]
    if all(not base.args and power.is_Rational for base, power in given):
        return _merged(given)
    whole = [(_tidy(base, scope), _without_nested_roots(p, scope)) for base, p in given]
    variants = [
        [each for base, power in whole for each in _split(base, power, scope, factor_sums)]
        for factor_sums in (True, False)
    ]
    forms = map(_merged, dict.fromkeys(map(tuple, (*variants, whole))))
    return min(forms, key=lambda form: size(form) + 2 * _blemishes(form))


def _blemishes(expr: Expr) -> int:
    """How many products stand under a power, and fractions in the sums under a line or a root."""
    powers = [factor for factor in Mul.make_args(expr) if factor.is_Pow]
    terms = (
        t for each in powers if each.base.is_Add and each.exp.is_Rational for t in each.base.args
    )
    fractions = sum(term.as_coeff_Mul()[0].is_Integer is False for term in terms)
    return fractions + sum(each.base.is_Mul for each in powers)


def _without_nested_roots(exponent: Expr, scope: Scope) -> Expr:
    roots = (each for each in exponent.atoms(sympy.Pow) if not each.exp.is_Integer)
    return _tidy(exponent, scope) if any(each.base.args for each in roots) else exponent


def _merged(powers: Iterable[tuple[Expr, Expr]]) -> Expr:
    exponents: dict[Expr, list[Expr]] = defaultdict(list)
    for base, power in powers:
        exponents[base].append(power)
    return Mul(*(base ** _exponent(Add(*each)) for base, each in exponents.items()))


def _exponent(expr: Expr) -> Expr:
    """An exponent is factored only where that is much shorter, since its terms are factors."""
    short = simplest(expr)
    return short if size(short) < size(expr) - 2 or not expr.is_Add else expr


def _split(base: Expr, power: Expr, scope: Scope, factor_sums: bool) -> Powers:
    """base**power as powers of the factors of `base`, each of them taken positive."""
    if isinstance(base, sympy.exp):
        return [(S.Exp1, base.args[0] * power)]
    if base.is_Rational and base.p > 0 and base.q > 1 and not power.is_Integer:
        return [(S(base.p), power), (S(base.q), -power)]
    if base.is_Add:
        number, primitive = base.primitive()
        number, found = factors(base) if factor_sums else (number, ((primitive, 1),))
        inner = [(number, S.One), *((each, S(own)) for each, own in found)]
    elif base.is_Mul or base.is_Pow:
        inner = [factor.as_base_exp() for factor in Mul.make_args(base)]
    else:
        return [(base, power)]
    result, sign, open_factors = [], 1, []
    for each, own in inner:
        known = side(each, scope)
        if known > 0 or (known < 0 and own.is_Integer):
            sign *= known ** (own.p % 2) if known < 0 else 1
            if known * each != 1:
                deeper = not base.is_Add if each.is_Add else known > 0
                kept = (known * each, own * power)
                result += _split(*kept, scope, factor_sums) if deeper else [kept]
        elif own.is_even and not power.is_Integer:
            result.append((sympy.Abs(each), own * power))
        else:
            open_factors.append((each, own))
    if power.is_Integer:
        return [*result, *((each, own * power) for each, own in open_factors), (S(sign), power)]
    rest = Mul(sign, *(each**own for each, own in open_factors))
    return result if rest == 1 else [*result, (rest, power)]


def _with_shared_atoms(expr: Expr, scope: Scope) -> Expr:
    """Write Γ(a + 2) by Γ(a) and b^(a + 2) by b^a, where several such occur and may cancel."""
    gammas: dict[Expr, set[Expr]] = defaultdict(set)
    powers: dict[tuple[Expr, Expr], set[Expr]] = defaultdict(set)
    found = [part for part in parts(expr) if isinstance(part, Expr)]
    for part in found:
        if (args := as_gammas(part)) and all(is_positive(arg, scope) for arg, _ in args):
            for arg, _ in args:
                gammas[_fractional(arg)].add(arg)
        elif part.is_Pow and not part.exp.is_Rational and not is_integer(part.exp, Scope()):
            powers[part.base, _fractional(part.exp)].add(part)
    masks: dict[Expr, Expr] = defaultdict(sympy.Dummy)

    def by_lowest(arg: Expr) -> Expr:
        near = (each for each in gammas[_fractional(arg)] if 0 <= arg - each <= _LONGEST_RISE)
        start = min(near, key=lambda each: each - arg)
        # A large factorial is never written out: the rewriting is kept only if it cancels.
        large = start.is_Rational and start > _LARGEST_EXACT_GAMMA
        rise = (start + step for step in range(arg - start))
        return Mul(masks[start] if large else sympy.gamma(start), *rise)

    changes: dict[Expr, Expr] = {}
    relatives = [part for part in found if as_gammas(part)]
    for part in relatives if len(relatives) > 1 else ():
        if all(arg in gammas[_fractional(arg)] for arg, _ in as_gammas(part)):
            changes[part] = Mul(*(by_lowest(arg) ** power for arg, power in as_gammas(part)))
    for (base, exponent), members in powers.items():
        for part in members if len(members) > 1 else ():
            changes[part] = Mul(base**exponent, base ** (part.exp - exponent))
    related = expr.xreplace(changes)
    return expr if related.has(*masks.values()) else related


def _fractional(expr: Expr) -> Expr:
    """`expr` less the whole part of its constant term."""
    constant, rest = expr.as_coeff_Add(rational=True)
    return rest + constant % 1
