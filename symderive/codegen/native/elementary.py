"""Elementary functions on vectors, within 2 ulp over the whole range of doubles."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

from symderive.codegen.native import polynomials
from symderive.codegen.native.assembly import Value
from symderive.codegen.native.library import patched
from symderive.codegen.native.polynomials import fma, polynomial

# Adding this to a small number rounds it to an integer, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2**52
_BIAS, _FRACTION_BITS = 1023, 52
_ONE_BITS, _ROOT_HALF_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
_LOG_2, _LOG_2_REST = 0.6931471805599453, 2.3190468138462996e-17
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)


def copysign(magnitude: Value, sign: Value) -> Value:
    return sign.code.intrinsic("copysign", magnitude, sign)


def _split_exponential(x: Value, bias: int) -> tuple[Value, Value, Value]:
    """x = k log 2 + r exactly, with log 2 rounded. Gives k, r and k + `bias` in the low bits."""
    rounded = fma(x, 1 / _LOG_2, _ROUNDER + bias)
    k = rounded - (_ROUNDER + bias)
    return k, fma(k, -_LOG_2, x), rounded.bits()


def exp(x: Value, rest: Value | None = None) -> Value:
    """The exponential of x, or of x + `rest` for an argument known to more than one double."""
    k, r, biased = _split_exponential(x.at_least(-750.0).at_most(710.0), 2 * _BIAS)
    r = fma(k, -_LOG_2_REST, r if rest is None else r + rest)
    near_one = fma(r, fma(r, polynomial(r, polynomials.EXP), 1.0), 1.0)
    # 2^k in two factors, so that overflow and subnormals round as they should.
    first = (biased >> 1) << _FRACTION_BITS
    return near_one * first.bits() * ((biased << _FRACTION_BITS) - first).bits()


def expm1(x: Value) -> Value:
    k, r, biased = _split_exponential(x.at_least(-50.0).at_most(710.0), _BIAS - 1)
    half = (biased << _FRACTION_BITS).bits()
    tail = r * r * polynomial(r, polynomials.EXP)
    tail = fma(k * -_LOG_2_REST, r + tail + 1.0, tail)
    return (abs(x) < 1e-200).where(x, fma(half, tail, fma(half, r, half - 0.5)) * 2.0)


def _odd(x: Value, coefficients: Sequence[float]) -> Value:
    z = x * x
    return fma(x * z, polynomial(z, coefficients), x)


def sinh(x: Value) -> Value:
    grown = exp(abs(x))
    usual = (abs(x) < 1.5).where(_odd(x, polynomials.SINH), fma(grown, 0.5, -0.5 / grown))
    return patched(copysign(usual, x), abs(x) < 700.0, "sinh", x)


def cosh(x: Value) -> Value:
    grown = exp(abs(x))
    return patched(fma(grown, 0.5, 0.5 / grown), abs(x) < 700.0, "cosh", x)


def atan(x: Value) -> Value:
    large = abs(x) > 1.0
    angle = _odd(large.where(1.0 / abs(x), x), polynomials.ATAN)
    return copysign(large.where(_HALF_PI[0] - (angle - _HALF_PI[1]), angle), x)


def tanh(x: Value) -> Value:
    small = _odd(x, polynomials.TANH)
    large = 1.0 - 2.0 / (exp(abs(x) * 2.0) + 1.0)
    return copysign((abs(x) < 0.625).where(small, large), x)


def _exponent(x: Value) -> tuple[Value, Value]:
    """The k that puts a normal x / 2^k between sqrt(1/2) and sqrt(2): as a real, and in place."""
    shifted = x.bits() - _ROOT_HALF_BITS
    rounder = x.code.value(_ROUNDER).bits()
    k = ((shifted >> _FRACTION_BITS) + rounder).bits() - _ROUNDER
    return k, shifted & -(1 << _FRACTION_BITS)


def _logarithm(k: Value, f: Value) -> Value:
    """log(2^k (1 + f))."""
    s = f / (f + 2.0)
    z = s * s
    return fma(
        k, _LOG_2, fma(k, _LOG_2_REST, fma(s, fma(z, polynomial(z, polynomials.LOG), -f), f))
    )


def _is_normal(x: Value) -> Value:
    return (x >= sys.float_info.min) & (x < math.inf)


def log_of_normal(x: Value) -> Value:
    """The log of a number that is known to be positive, finite and not subnormal."""
    k, scale = _exponent(x)
    return _logarithm(k, (x.bits() - scale).bits() - 1.0)


def _at_the_edges(usual: Value, argument: Value) -> Value:
    """The log of a zero, negative, infinite or NaN argument, in place of what came out."""
    edge = (argument < 0.0).where(math.nan, argument.equals(0.0).where(-math.inf, argument))
    return ((argument > 0.0) & (argument < math.inf)).where(usual, edge)


def log(x: Value) -> Value:
    subnormal = x < sys.float_info.min
    normal = subnormal.where(x * 2.0**54, x)
    k, scale = _exponent(normal)
    usual = _logarithm(subnormal.where(k - 54.0, k), (normal.bits() - scale).bits() - 1.0)
    return _at_the_edges(usual, x)


def log1p(x: Value) -> Value:
    k, scale = _exponent(x + 1.0)
    # 2^-k, by way of four times that, since it is subnormal for the largest x.
    shrink = (_ONE_BITS + (2 << _FRACTION_BITS) - scale).bits() * 0.25
    return _at_the_edges(_logarithm(k, fma(x, shrink, shrink - 1.0)), x + 1.0)


def log1p_of_fraction(x: Value) -> Value:
    """log1p on [0, 1], as in a softplus."""
    large = x > math.sqrt(2) - 1
    return _logarithm(large.where(1.0, 0.0), large.where(fma(x, 0.5, -0.5), x))


def power(x: Value, y: Value) -> Value:
    """exp(y log x), with the log carried in two doubles."""
    k, scale = _exponent(x)
    f = (x.bits() - scale).bits() - 1.0
    inverse = 1.0 / (f + 2.0)
    s = f * inverse
    s_rest = fma(-s, f, fma(s, -2.0, f)) * inverse
    z = s * s
    tail = fma(s * z, polynomial(z, polynomials.LOG), fma(z, 2.0, 2.0) * s_rest)
    whole = k * _LOG_2
    head, lost = _ordered_sum(whole, s * 2.0)
    head, rest = _ordered_sum(head, fma(k, _LOG_2_REST, fma(k, _LOG_2, -whole)) + lost + tail)
    product = y * head
    usual = exp(product, fma(y, rest, fma(y, head, -product)))
    return patched(usual, _is_normal(x) & (abs(y) < 16.0), "pow", x, y)


def _ordered_sum(large: Value, small: Value) -> tuple[Value, Value]:
    """A sum and its rounding error."""
    total = large + small
    return total, small - (total - large)


def _sine(x: Value, quarter_turns: int) -> Value:
    rounded = fma(x, 2 / math.pi, _ROUNDER)
    k, quadrant = _ROUNDER - rounded, rounded.bits() + quarter_turns
    second = k * _HALF_PI[1]
    r, lost = _ordered_sum(fma(k, _HALF_PI[0], x), second)
    rest = fma(k, _HALF_PI[2], fma(k, _HALF_PI[1], -second) + lost)
    z = r * r
    sine = r + fma(r * z, polynomial(z, polynomials.SIN), rest)
    cosine = fma(z, fma(z, polynomial(z, polynomials.COS), -0.5), -(r * rest)) + 1.0
    chosen = (quadrant & 1).equals(0).where(sine, cosine)
    return (chosen.bits() ^ ((quadrant & 2) << 62)).bits()


def sin(x: Value) -> Value:
    return patched(x.equals(0.0).where(x, _sine(x, 0)), abs(x) < 1e9, "sin", x)


def cos(x: Value) -> Value:
    return patched(_sine(x, 1), abs(x) < 1e9, "cos", x)
