"""Arithmetic that refuses what SymPy would evaluate for ever, or to something unreal."""

from __future__ import annotations

import math
from collections.abc import Callable

import sympy
from sympy import Expr

from symderive.core.errors import InputError, LimitError
from symderive.core.limits import NUMBER_DIGITS

# SymPy works these out exactly at whole numbers, at a cost that grows as a factorial's digits.
_COMBINATORIAL = frozenset(
    [
        "gamma",
        "loggamma",
        "digamma",
        "trigamma",
        "polygamma",
        "factorial",
        "binomial",
        "beta",
        "harmonic",
    ]
)
_INCOMPLETE_GAMMA = frozenset(("lowergamma", "uppergamma"))
_LARGEST_FACTORIAL = 1_300
_LARGEST_EXPANDED_SHAPE = 100
_EXPONENTIAL = frozenset(
    ["exp", "expm1", "sinh", "cosh", "softplus", "sigmoid", "logaddexp", "erfc", "besseli"]
)


def _too_large() -> LimitError:
    return LimitError(
        f"This number would have more than {NUMBER_DIGITS:,} digits.",
        "Leave a constant factor out, or give the number a name and bind it with .given(...).",
    )


def _digits(number: Expr) -> float:
    if number.is_Rational:
        return math.log10(max(abs(number.p), number.q))
    magnitude = abs(number.evalf(5))
    return abs(float(sympy.log(magnitude))) / math.log(10) if magnitude.is_Float else 0


def _magnitude(number: Expr) -> float:
    return abs(complex(number.evalf(5)))


def power(base: Expr, exponent: Expr) -> Expr:
    if base is sympy.E:
        return call("exp", sympy.exp, exponent)
    constant = base if base.is_number else base.as_coeff_Mul()[0]
    shift = exponent if exponent.is_number else exponent.as_coeff_Add()[0]
    if (digits := _digits(constant)) and shift.is_finite:
        if digits * _magnitude(shift) > NUMBER_DIGITS:
            raise _too_large()
        if shift.is_Rational and digits * shift.q > 10 * NUMBER_DIGITS:
            # SymPy would take this root exactly, through a number with that many digits.
            return real(sympy.Pow(base, exponent - shift + sympy.Float(shift, 30)))
    return real(base**exponent)


def call(name: str, build: Callable[..., Expr], *arguments: Expr) -> Expr:
    if name == "power":
        return power(*arguments)
    sizes = [_magnitude(each) for each in arguments if each.is_number and each.is_finite]
    largest = max(sizes, default=0)
    if name in _COMBINATORIAL and len(sizes) == len(arguments) and largest > _LARGEST_FACTORIAL:
        if (
            name != "binomial"
            or min(sizes) * math.log10(math.e * largest / max(min(sizes), 1)) > NUMBER_DIGITS
        ):
            raise _too_large()
    elif name in _INCOMPLETE_GAMMA and arguments[0].is_number:
        if sizes and sizes[0] > _LARGEST_EXPANDED_SHAPE:
            return build(sympy.Float(arguments[0], 30), *arguments[1:])
    elif name in _EXPONENTIAL and largest > 1e15:
        raise _too_large()
    try:
        found = build(*arguments)
    except (ZeroDivisionError, ValueError, TypeError):
        raise InputError(f"{name} is undefined here.", "Correct its arguments.") from None
    if real(found).is_number and found.is_extended_real is False:
        raise InputError("This is not a real number.", "Check the signs.")
    return found


def real(expr: Expr) -> Expr:
    """`expr`, unless building it divided by zero or left the real line."""
    for term in sympy.Add.make_args(expr)[:3]:
        for factor in sympy.Mul.make_args(term):
            if factor in (sympy.nan, sympy.zoo):
                raise InputError(
                    "This is undefined, as 1/0 and log(0) are.", "Correct the numbers."
                )
            if factor is sympy.I or (factor.is_Pow and factor.base == -1 and factor.is_number):
                raise InputError("This is not a real number.", "Check the signs.")
            if factor.is_Rational and _digits(factor) > NUMBER_DIGITS:
                raise _too_large()
    return expr
