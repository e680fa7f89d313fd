"""Sums in which two terms cancel, rewritten so that nothing is subtracted.

Each rule takes a sum and gives an equal expression, or None where it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations

import sympy
from sympy import Add, Expr, Mul, S

from symderive.calculus.stable.nodes import (
    Call,
    Exponentials,
    below,
    is_call,
    is_small,
    log_sum,
    require,
    softplus_argument,
)

# Rules that compare terms in pairs leave sums with more candidates than this alone.
_MOST_PAIRED = 16

# f(t) + k, by f and k.
_COMPLEMENTS: dict[tuple[type, Expr | int], Callable[[Expr], Expr]] = {
    (sympy.exp, -1): lambda t: Call("expm1", t),
    (sympy.tanh, 1): lambda t: 2 * Call("sigmoid", 2 * t),
    (sympy.tanh, -1): lambda t: -2 * Call("sigmoid", -2 * t),
    (sympy.coth, -1): lambda t: 2 * Call("inverse_expm1", 2 * t),
    (sympy.cos, -1): lambda t: -2 * Call("sin", t / 2) ** 2,
    (sympy.cos, 1): lambda t: 2 * Call("cos", t / 2) ** 2,
    (sympy.cosh, -1): lambda t: 2 * Call("sinh", t / 2) ** 2,
    (sympy.erf, 1): lambda t: Call("erfc", -t),
    (sympy.erf, -1): lambda t: -Call("erfc", t),
    (sympy.erfc, -1): lambda t: -Call("erf", t),
    (sympy.atan, -sympy.pi / 2): lambda t: -Call("atan2", 1, t),
    (sympy.atan, sympy.pi / 2): lambda t: Call("atan2", 1, -t),
    (sympy.erfc, -2): lambda t: -Call("erfc", -t),
}
# f(t)^2 - 1, by f.
_SQUARE_COMPLEMENTS: dict[type, Callable[[Expr], Expr]] = {
    sympy.tanh: lambda t: -4 * Call("sigmoid_slope", 2 * t),
    sympy.erf: lambda t: -Call("erfc", t) * Call("erfc", -t),
    sympy.sin: lambda t: -(Call("cos", t) ** 2),
    sympy.cos: lambda t: -(Call("sin", t) ** 2),
    sympy.cosh: lambda t: Call("sinh", t) ** 2,
}


def _replaced(expr: Expr, old: tuple[Expr, ...], new: Expr) -> Expr:
    return Add(new, *(term for term in expr.args if term not in old))


def _factors_of(expr: Expr, wanted: Callable[[Expr], bool]) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Each term that has a wanted factor, with that factor and its multiplier."""
    found = [
        (term, factor) for term in expr.args for factor in Mul.make_args(term) if wanted(factor)
    ]
    for term, factor in found if len(found) <= _MOST_PAIRED else ():
        yield term, factor, Mul(*(each for each in Mul.make_args(term) if each is not factor))


def _complements(factor: Expr) -> list[tuple[Expr | int, Callable[[], Expr]]]:
    """Each constant k for which factor + k has a better form, and that form."""
    if not factor.is_Pow:
        forms = _COMPLEMENTS.items()
        return [(k, partial(form, *factor.args)) for (f, k), form in forms if f is factor.func]
    base, power = factor.args
    if power == 2 and type(base) in _SQUARE_COMPLEMENTS:
        return [(-1, partial(_SQUARE_COMPLEMENTS[type(base)], *base.args))]
    return [] if power.is_Rational else [(-1, partial(_power_less_one, base, power))]


def _power_less_one(base: Expr, power: Expr) -> Expr:
    stable = Call("expm1", power * sympy.log(base))
    if base.is_positive:
        return stable
    return Call("branch", below(0, base), stable, Call("sum", Call("pow", base, power), -1))


def complement(expr: Expr) -> Expr | None:
    """1 - exp(t), 1 + erf(t), 1 - tanh(t)^2 and their kin."""
    for term, factor, multiplier in _factors_of(expr, lambda each: bool(_complements(each))):
        for k, form in _complements(factor):
            if (partner := k * multiplier) in expr.args:
                return _replaced(expr, (term, partner), multiplier * form())
    return None


def close_values(expr: Expr) -> Expr | None:
    """tanh(a) - tanh(b), and (x + a)^p - x^p for a fractional p."""

    def wanted(factor: Expr) -> bool:
        is_root = factor.is_Pow and not factor.exp.is_Integer and factor.exp is not S.Half
        return is_root or isinstance(factor, sympy.tanh)

    for (one, f, m), (other, g, n) in permutations(_factors_of(expr, wanted), 2):
        end, x = f.args[0], g.args[0]
        if m != -n or f.func is not g.func or f.args[1:] != g.args[1:]:
            continue
        if not f.is_Pow:
            stable = sympy.sinh(end - x) / (sympy.cosh(end) * sympy.cosh(x))
            # The slopes of the two terms do not cancel, so only the value is corrected.
            direct = Call("sum", f, -g)
            mended = Call("sum", direct, Call("fixed", Call("sum", stable, -direct)))
            return _replaced(expr, (one, other), m * mended)
        if not x.is_number and set(Add.make_args(x)) < set(Add.make_args(end)):
            ratio = Call("product", end - x, 1 / x)
            stable = Call("product", g, Call("expm1", f.exp * Call("log1p", ratio)))
            close = Call("branch", below(Call("abs", ratio), 0.5), stable, Call("sum", f, -g))
            return _replaced(expr, (one, other), m * close)
    return None


def common_denominator(expr: Expr) -> Expr | None:
    """1 - 1/(1 + u) as u/(1 + u), and 1/(c + u) - 1/(c + v) likewise: terms cancel on top."""

    def wanted(factor: Expr) -> bool:
        return (
            factor.is_Pow and factor.exp == -1 and factor.base.is_Add and len(factor.base.args) == 2
        )

    if len(expr.args) > 4:
        return None
    found = list(_factors_of(expr, wanted))
    for (one, f, m), (other, g, n) in permutations(found, 2):
        if m == -n and set(f.base.args) & set(g.base.args):
            return _replaced(expr, (one, other), Mul(m, g.base - f.base, f, g))
    for term, factor, multiplier in found:
        for other in expr.args:
            if other is not term and is_small(other):
                top = Add(multiplier, *(other * part for part in factor.base.args))
                if not top.is_Add:
                    return _replaced(expr, (term, other), top * factor)
    return None


def conjugate(expr: Expr) -> Expr | None:
    """sqrt(A) - B as (A - B^2)/(sqrt(A) + B), where terms cancel in A - B^2."""

    def wanted(factor: Expr) -> bool:
        return factor.is_Pow and factor.exp is S.Half and factor.base.is_Add

    for root, _, _ in _factors_of(expr, wanted) if len(expr.args) <= 6 and is_small(expr) else ():
        others = tuple(term for term in expr.args if term is not root)
        for group in dict.fromkeys([others, *((term,) for term in others)]):
            rest = Add(*group)
            squares = [_multiplied_out(each * each) for each in (root, rest)]
            top = squares[0] - squares[1]
            if len(Add.make_args(top)) < sum(len(Add.make_args(each)) for each in squares) - 1:
                opposed = below(Call("sign", root) * Call("sign", rest), 0)
                ratio = Call("product", top, 1 / Call("sum", root, -rest))
                stable = Call("branch", opposed, ratio, Call("sum", root, rest))
                return _replaced(expr, (root, *group), stable)
    return None


def _multiplied_out(expr: Expr) -> Expr:
    return sympy.expand_mul(sympy.expand_multinomial(expr, deep=False), deep=False)


def erf_difference(expr: Expr) -> Expr | None:
    """A difference of error functions, taken in the tail where both are small."""
    found = list(_factors_of(expr, lambda factor: isinstance(factor, sympy.erf | sympy.erfc)))
    for (one, f, m), (other, g, n) in permutations(found, 2):
        scale = m if isinstance(f, sympy.erf) else -m
        if scale == (-n if isinstance(g, sympy.erf) else n):
            a, b = f.args[0], g.args[0]  # the terms are scale * (erf(a) - erf(b)) + offset
            offset = Add(*(k for h, k in ((f, m), (g, n)) if isinstance(h, sympy.erfc)))
            left = below(a, 0)
            near, far = Call("select", left, -a, b), Call("select", left, -b, a)
            tails = Call("erfc", near) - Call("erfc", far)
            middle = Call("erf", a) - Call("erf", b)
            stable = Call("branch", below(0.25, Call("product", a, b)), tails, middle)
            return _replaced(expr, (one, other), scale * stable + offset)
    return None


def _is_listed_pivot(factor: Expr) -> bool:
    return (
        isinstance(factor, Exponentials)
        and factor.kind in ("log", "pivot")
        and not factor.along_axis
    )


def shifted_exponents(expr: Expr) -> Expr | None:
    """a - log(exp(a) + exp(b)) as -log(1 + exp(b - a))."""
    for term, logs, multiplier in _factors_of(expr, _is_listed_pivot):
        if not multiplier.is_Rational or len(logs.terms) > _MOST_PAIRED:
            continue
        present = expr.as_coefficients_dict()
        for exponent in logs.exponents:
            pieces = exponent.as_coefficients_dict().items()
            shares = {-present.get(u, 0) / (multiplier * a) for u, a in pieces if not u.is_number}
            if len(shares) == 1 and 0 < (share := shares.pop()) <= 1:
                moved = [each - exponent for each in logs.exponents]
                weights = (each.operands[0] for each in logs.terms)
                pivot = Exponentials("pivot", *map(Exponentials.term, weights, moved))
                new = log_sum(moved) if logs.kind == "log" else pivot
                return _replaced(
                    expr, (term,), (1 - share) * term + share * multiplier * (new + exponent)
                )
    return None


def logit_likelihood(expr: Expr) -> Expr | None:
    """y t - n log(1 + exp(t)), whose terms cancel where y is n and t is large."""
    for term, logs, multiplier in _factors_of(expr, _is_listed_pivot):
        if (t := softplus_argument(logs)) is None:
            continue
        factors = set(Mul.make_args(t.as_coeff_Mul()[1]))
        for other in expr.args:
            if other is not term and factors < set(Mul.make_args(other.as_coeff_Mul()[1])):
                return _replaced(
                    expr, (term, other), Call("logit_likelihood", other / t, -multiplier, t)
                )
    return None


def scaled_erfc(expr: Expr) -> Expr | None:
    """u^2 + log erfc(u), as one function."""
    for term, logs, multiplier in _factors_of(expr, lambda factor: is_call(factor, "log_erfc")):
        (u,) = logs.operands
        square = sympy.expand(multiplier * u**2) if is_small(u) else multiplier * u**2
        for pieces in ((multiplier * u**2,), Add.make_args(square)):
            if all(piece in expr.args for piece in pieces):
                return _replaced(expr, (term, *pieces), multiplier * Call("log_erfcx", u))
    return None


def log_ndtr(expr: Expr) -> Expr | None:
    """log erfc(u) - log 2, which is tiny in one tail."""
    for term, logs, multiplier in _factors_of(expr, lambda factor: is_call(factor, "log_erfc")):
        if (half := -multiplier * Call("ln", 2)) in expr.args:
            t = -sympy.sqrt(2) * logs.operands[0]
            return _replaced(expr, (term, half), multiplier * Call("log_ndtr", t))
    return None


def _close_pairs(expr: Expr, *names: str) -> tuple[Expr, ...] | None:
    """Two terms m f(x + a) and -m f(x) whose arguments have a part in common, then m, x and a."""
    found = list(_factors_of(expr, lambda factor: any(is_call(factor, name) for name in names)))
    pairs = []
    for (one, f, m), (other, g, n) in permutations(found, 2):
        end, x = f.operands[0], g.operands[0]
        shared = set(Add.make_args(x)).intersection(Add.make_args(end))
        if m == -n and not all(term.is_number for term in shared):
            pairs.append((one, other, m, x, end - x))

    def cost(pair: tuple[Expr, ...]) -> tuple[int, bool]:
        return len(Add.make_args(pair[-1])), pair[-1].could_extract_minus_sign()

    return min(pairs, key=cost, default=None)


def log_ratio(expr: Expr) -> Expr | None:
    """log(x + a) - log(x) as log1p(a/x)."""
    if (pair := _close_pairs(expr, "ln", "ln_abs")) is None:
        return None
    one, other, multiplier, x, a = pair
    ratio = Call("product", a, 1 / x)
    apart = Call("log", Call("abs", x + a)) - Call("log", Call("abs", x))
    stable = Call("branch", below(Call("abs", ratio), 0.5), Call("log1p", ratio), apart)
    checks = [require(f.operands[0]) for f in Mul.make_args(one * other) if is_call(f, "ln")]
    return _replaced(expr, (one, other), multiplier * Call("sum", stable, *checks))


def gamma_ratio(expr: Expr) -> Expr | None:
    """loggamma(x + a) - loggamma(x), which loses its digits where x is large."""
    if (pair := _close_pairs(expr, "loggamma")) is None:
        return None
    one, other, multiplier, x, a = pair
    for offset in () if a.is_number else (0, 1):
        # In a beta function or a binomial coefficient, either argument may be the large one.
        if (third := -multiplier * Call("loggamma", a + offset)) in expr.args:
            swap = below(x, a + offset)
            large, small = Call("select", swap, a + offset, x), Call("select", swap, x, a + offset)
            logs = Call("log_rising", large, small - offset) - Call("loggamma", small)
            return _replaced(expr, (one, other, third), multiplier * logs)
    return _replaced(expr, (one, other), multiplier * Call("log_rising", x, a))
