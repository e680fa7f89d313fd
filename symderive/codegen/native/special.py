"""The special functions of count and probit models, on vectors."""

from __future__ import annotations

import math

from sympy import bernoulli

from symderive.codegen.native import elementary, library, polynomials
from symderive.codegen.native.assembly import Value, Variable
from symderive.codegen.native.elementary import copysign, exp, log_of_normal
from symderive.codegen.native.library import patched
from symderive.codegen.native.polynomials import fma, polynomial

# B_2, B_4, ..., the coefficients of every asymptotic series here.
_BERNOULLI = [float(bernoulli(2 * j)) for j in range(1, 11)]
_ASYMPTOTIC_FROM = 9.5
_DIGAMMA_ROOT = (1.4616321449683622, 9.549995429965697e-17)


def _shifted_to_two(x: Value) -> tuple[Value, Value, Value]:
    """For x below `_ASYMPTOTIC_FROM`: t in [-1/2, 1/2], P and dP/dx.

    gamma(x) is gamma(2 + t) times P, or over P where x < 3/2.
    """
    t = x - x.code.intrinsic("floor", x + 0.5)
    tiny = x < 0.5
    product = (x < 1.5).where(tiny.where(fma(x, x, x), x), 1.0)
    slope = (x < 1.5).where(tiny.where(fma(x, 2.0, 1.0), 1.0), 0.0)
    for step in range(1, int(_ASYMPTOTIC_FROM) - 1):
        factor = x - float(step)
        needed = factor >= 1.5
        slope = needed.where(fma(slope, factor, product), slope)
        product = needed.where(product * factor, product)
    return t, product, slope


def _is_moderate(x: Value) -> Value:
    return (x > 1e-300) & (x < 1e300)


def loggamma(x: Value) -> Value:
    t, product, _ = _shifted_to_two(x)
    large = x >= _ASYMPTOTIC_FROM
    log = log_of_normal(large.where(x, product))
    near = fma(t, polynomial(t, polynomials.LOGGAMMA), (x < 1.5).where(-log, log))
    inverse = 1.0 / x
    series = [b / (2 * j * (2 * j - 1)) for j, b in enumerate(_BERNOULLI[:7], 1)]
    tail = fma(inverse, polynomial(inverse * inverse, series), math.log(2 * math.pi) / 2 - 0.5)
    return patched(large.where(fma(x - 0.5, log - 1.0, tail), near), _is_moderate(x), "loggamma", x)


def digamma(x: Value) -> Value:
    t, product, slope = _shifted_to_two(x)
    # Shifting up from here would cancel near the root.
    direct = (x >= 1.0) & (x < 1.5)
    t, slope = direct.where(x - 2.0, t), direct.where(0.0, (x < 1.5).where(-slope, slope))
    large = x >= _ASYMPTOTIC_FROM
    inverse = 1.0 / large.where(x, t + 2.0)
    from_root = t + (2 - _DIGAMMA_ROOT[0]) - _DIGAMMA_ROOT[1]
    near = fma(from_root * inverse, polynomial(t, polynomials.DIGAMMA), slope / product)
    series = [b / (2 * j) for j, b in enumerate(_BERNOULLI[:8], 1)]
    tail = inverse * fma(inverse, polynomial(inverse * inverse, series), 0.5)
    return patched(large.where(log_of_normal(x) - tail, near), _is_moderate(x), "digamma", x)


def zeta(s: Value | int, x: Value) -> Value:
    """Hurwitz's sum of (x + j)^-s. Left of zero it reflects, which needs an integer s."""
    result = Variable(_zeta_of_positive(s, abs(x)))
    with x.code.when((x <= 0.0).any(), rare=True):
        order = x.code.value(s * 1.0).spread(x.lanes)
        floor = x.code.intrinsic("floor", x)
        right, left, beyond = (
            x.code.module.outlined(_zeta_of_positive, order, at)
            for at in (x - floor, floor + 1.0 - x, 1.0 - x)
        )
        sign = library.call("pow", x.code.value(-1.0), order)
        reflected = x.equals(floor).where(math.inf, fma(sign, left - beyond, right))
        result.set((x <= 0.0).where(reflected, result.get()))
    return result.get()


def _zeta_of_positive(s: Value | int, x: Value) -> Value:
    """Direct terms until Euler and Maclaurin's formula converges."""
    order = x.code.value(s * 1.0)
    start, total = Variable(x), Variable(x.code.value(0.0).spread(x.lanes))
    with x.code.repeat() as proceed_if:
        x = start.get()
        short = x < order.at_most(200.0) + 8.0
        proceed_if(short.any())
        total.set(total.get() + short.where(_reciprocal_power(x, s), 0.0))
        start.set(short.where(x + 1.0, x))
    x = start.get()
    rising, series = order, []
    for j, b in enumerate(_BERNOULLI, 1):
        series.append(rising * (b / math.factorial(2 * j)))
        rising = rising * (order + (2.0 * j - 1)) * (order + 2.0 * j)
    inverse = 1.0 / x
    tail = fma(inverse, fma(inverse, polynomial(inverse * inverse, series), 0.5), 1.0 / (order - 1))
    return fma(_reciprocal_power(x, s - 1), tail, total.get())


def _reciprocal_power(x: Value, s: Value | int) -> Value:
    if isinstance(s, int):
        return 1.0 / math.prod([x] * (s - 1), start=x)  # type: ignore[call-overload]
    return elementary.power(x, -s) if x.lanes > 1 else library.call("pow", x, -s)


def _erfcx_of_positive(x: Value) -> Value:
    t = fma(1.0 / (x + 4.0), -8.0, 1.0)
    return polynomial(t, polynomials.ERFCX) * 0.5 / (x + 0.5)


def _exp_of_square(x: Value, sign: float) -> Value:
    x = abs(x).at_most(30.0)
    square = x * x
    return exp(square * sign, fma(x, x, -square) * sign)


def erfcx(x: Value) -> Value:
    right = _erfcx_of_positive(abs(x))
    result = Variable(right)
    with x.code.when((x < 0.0).any()):
        result.set((x < 0.0).where(fma(_exp_of_square(x, 1.0), 2.0, -right), right))
    return result.get()


def erfc(x: Value) -> Value:
    right = _erfcx_of_positive(abs(x)) * _exp_of_square(x, -1.0)
    return (x < 0.0).where(2.0 - right, right)


def erf(x: Value) -> Value:
    near = x * polynomial(x * x, polynomials.ERF)
    return (abs(x) < 1.0).where(near, copysign(1.0 - erfc(abs(x)), x))
