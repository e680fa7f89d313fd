"""Functions in terms of simpler ones, for the targets that lack them.

Each recipe takes a graph builder `f` and nodes. It keeps its relative accuracy in the tails, and
so do its derivatives, because the sweeps differentiate a recipe where its row gives no partials.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import accumulate
from typing import Any, TypeAlias

# These are calculus.graph.Node and Graph, which live a layer up.
Node: TypeAlias = Any
Builder: TypeAlias = Any

ROOT_2, LOG_2, LOG_2_PI = math.sqrt(2), math.log(2), math.log(2 * math.pi)
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_SHIFT = 16  # far enough out for the asymptotic series with these Bernoulli numbers
_DEBYE_FROM = 100.0


def polynomial(coefficients: Sequence[Any], t: Node) -> Node:
    """Horner's rule, with the constant term first."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * t + coefficient
    return total


def _both(f: Builder, a: Node, b: Node) -> Node:
    return f.call("and", a, b)


def _decay(f: Builder, t: Node) -> Node:
    return f.exp(-f.abs(t))


def softplus(f: Builder, t: Node) -> Node:
    return f.select(f.lt(0, t), t, 0) + f.log1p(_decay(f, t))


def sigmoid(f: Builder, t: Node) -> Node:
    negative = f.lt(0, t.args[0]) if t.op == "neg" else f.call("not", f.lt(0, t))
    return f.select(negative, _decay(f, t), 1) * (1 / (1 + _decay(f, t)))


def sigmoid_slope(f: Builder, t: Node) -> Node:
    larger = 1 / (1 + _decay(f, t))
    return _decay(f, t) * larger * larger


def _surplus(f: Builder, y: Node, n: Node, t: Node) -> Node:
    """y less the likelier count, which is exactly 0 for a good prediction."""
    return y - f.select(f.lt(0, t), n, 0)


def logit_likelihood(f: Builder, y: Node, n: Node, t: Node) -> Node:
    return _surplus(f, y, n, t) * t - n * f.log1p(_decay(f, t))


def logit_residual(f: Builder, y: Node, n: Node, t: Node) -> Node:
    smaller = _decay(f, t) * (1 / (1 + _decay(f, t)))
    return _surplus(f, y, n, t) + n * f.select(f.lt(0, t), smaller, -smaller)


def tanh(f: Builder, t: Node) -> Node:
    below_one = f.expm1(-2 * f.abs(t))
    return f.select(f.lt(t, 0), below_one, -below_one) / (2 + below_one)


def gap(f: Builder, a: Node, b: Node) -> Node:
    """a - b, which is 0 for two equal infinities."""
    return f.select(_both(f, f.eq(a, b), f.eq(f.abs(a), math.inf)), 0, a - b)


def logaddexp(f: Builder, a: Node, b: Node) -> Node:
    return f.select(f.lt(a, b), b, a) + f.log1p(_decay(f, gap(f, a, b)))


def exponential_shares(
    f: Builder, exponents: Sequence[Node]
) -> tuple[Node, list[tuple[Node, Node]]]:
    """The largest exponent and, measured from it, each term with the sum of the other terms."""
    largest = f.fixed(reduce(f.max, exponents))
    terms = [f.exp(gap(f, each, largest)) for each in exponents]
    before = accumulate(terms[:-1], initial=f.zero)
    after = list(accumulate(terms[:0:-1], initial=f.zero))[::-1]
    return largest, [(term, a + b) for term, a, b in zip(terms, before, after, strict=True)]


def logsumexp(f: Builder, *exponents: Node) -> Node:
    largest, shares = exponential_shares(f, exponents)
    beyond_one = f.const(math.nan)
    for term, others in shares:
        beyond_one = f.select(f.eq(term, 1), others + (term - 1), beyond_one)
    return largest + f.log1p(beyond_one)


def log1mexp(f: Builder, t: Node) -> Node:
    return f.branch(f.lt(t, -LOG_2), f.log1p(-f.exp(t)), f.log(-f.expm1(t)))


def log_cosh(f: Builder, t: Node) -> Node:
    grown = f.expm1(t)
    near = f.log1p(grown * grown / (2 + 2 * grown))
    return f.branch(f.lt(f.abs(t), 1), near, f.abs(t) - LOG_2 + f.log1p(_decay(f, 2 * t)))


def hypot(f: Builder, a: Node, b: Node) -> Node:
    size = f.abs(a) + f.abs(b)
    scale = f.select(f.lt(1e150, size), 2.0**-600, f.select(f.lt(size, 1e-150), 2.0**600, 1))
    return f.sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) / scale


def maximum(f: Builder, a: Node, b: Node) -> Node:
    return f.select(f.call("or", f.lt(a, b), f.ne(b, b)), b, a)


def sign(f: Builder, t: Node) -> Node:
    return f.select(f.lt(0, t), 1, f.select(f.lt(t, 0), -1, t))


def power_sign(f: Builder, x: Node, p: Node) -> Node:
    parity = f.select(f.eq(f.floor(p), p), 1 - 2 * f.mod(p, 2), math.nan)
    return f.select(f.lt(x, 0), parity, 1)


def _mills_fraction(z: Node) -> Node:
    """The inverse Mills ratio at -z, less z. Laplace's continued fraction, for z above 8."""
    denominator = z
    for k in range(18, 1, -1):
        denominator = z + k / denominator
    return 1 / denominator


def erfcx(f: Builder, u: Node) -> Node:
    z = ROOT_2 * u
    far = math.sqrt(2 / math.pi) / (z + _mills_fraction(z))
    return f.branch(f.lt(8, z), far, f.exp(u * u) * f.erfc(u))


def mills_gap(f: Builder, t: Node) -> Node:
    return f.branch(f.lt(t, -8), _mills_fraction(-t), t + f.mills(t))


def log_ndtr(f: Builder, t: Node) -> Node:
    u = t / ROOT_2
    return f.branch(f.lt(t, 0), f.log(f.erfcx(-u) / 2) - t * t / 2, f.log1p(-f.erfc(u) / 2))


def log_erfc(f: Builder, u: Node) -> Node:
    return f.branch(f.lt(u, 0.5), f.log1p(-f.erf(u)), f.log(f.erfcx(u)) - u * u)


def log_erfcx(f: Builder, u: Node) -> Node:
    return f.branch(f.lt(u, 0.5), u * u + f.log1p(-f.erf(u)), f.log(f.erfcx(u)))


def digamma(f: Builder, x: Node) -> Node:
    reflected = f.lt(x, 0)
    start = f.select(reflected, 1 - x, x)
    far = start + _SHIFT
    series = polynomial([0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))], 1 / (far * far))
    direct = f.log(far) - 0.5 / far - series - f.series(_SHIFT, lambda k: 1 / (start + k))
    return direct - f.branch(reflected, math.pi / f.tan(math.pi * (x - f.floor(x))), f.zero)


def zeta(f: Builder, s: Node, x: Node) -> Node:
    """Hurwitz's zeta by the Euler-Maclaurin formula, for x that is not negative."""
    far = x + _SHIFT
    tail, rising = far / (s - 1) + 0.5, s / far
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        tail += bernoulli / math.factorial(2 * k) * rising
        rising *= (s + (2 * k - 1)) * (s + 2 * k) / (far * far)
    return f.series(_SHIFT, lambda k: f.pow(x + k, -s)) + tail * f.pow(far, -s)


def reflected_zeta(f: Builder, s: Node, x: Node) -> Node:
    """For any x. SciPy would add up the negative terms one by one, however many they are."""
    negative, fraction = f.lt(x, 0), x - f.floor(x)
    passed = f.pow(-f.one, s) * (f.zeta(s, 1 - fraction) - f.zeta(s, 1 + f.abs(x)))
    return f.zeta(s, f.select(negative, fraction, x)) + f.branch(negative, passed, f.zero)


def trigamma(f: Builder, x: Node) -> Node:
    negative = f.lt(x, 0)
    right = f.zeta(2, f.select(negative, 1 - x, x))
    ratio = math.pi / f.sin(math.pi * f.select(negative, x - f.floor(x + 0.5), 0.5))
    return f.select(negative, ratio * ratio - right, right)


def _fifth_power(t: Node) -> Node:
    return (t * t) * (t * t) * t


def log_rising(f: Builder, x: Node, a: Node) -> Node:
    """By Stirling's series where both arguments are large, so that nothing cancels."""
    end = x + a
    stirling = (x - 0.5) * f.log1p(a / x) + a * (f.log(end) - 1)
    share = a / x / end
    stirling += share * ((3 / (x * end) + share * share) / 360 - 1 / 12)
    stirling += (_fifth_power(1 / end) - _fifth_power(1 / x)) / 1260
    return f.branch(_both(f, f.lt(60, x), f.lt(60, end)), stirling, f.loggamma(end) - f.loggamma(x))


def _falling_integral(f: Builder, logs: Callable[[Node], Node], rate: Node, reach: Node) -> Node:
    """The integral over u > 0 of exp(logs(u)), which falls from 1 at about `rate`.

    A double-exponential rule suits them all. `reach` lengthens it, in e-folds of u.
    """
    width, step = f.fixed(1 / (1 + rate)), f.fixed(8 + reach) / 160

    def term(k: Node) -> Node:
        t = k * step - 3.75
        u = width * f.exp(t - f.exp(-t))
        return f.exp(logs(u)) * u * (1 + f.exp(-t))

    return f.series(160, term) * step


def _log_gamma_tail(f: Builder, a: Node, x: Node) -> tuple[Node, Node]:
    """Whether the upper incomplete gamma function is the easier one, and that one's log."""
    upper = f.call("or", _both(f, f.lt(a, x), f.lt(1, x)), f.le(a, 0))
    shape = f.select(upper, a, a + 1)

    def logs(u: Node) -> Node:
        return f.select(upper, (a - 1) * f.log1p(u) - x * u, -shape * u - x * f.expm1(-u))

    reach = f.branch(upper, f.log1p(1 / x), f.zero)
    integral = _falling_integral(f, logs, f.abs(x - shape) + f.sqrt(x), reach)
    scaled = f.branch(upper, f.log(integral), f.log1p(x * integral) - f.log(a))
    return upper, a * f.log(x) - x + scaled


def log_betainc(f: Builder, a: Node, b: Node, x: Node) -> Node:
    """From whichever end is nearer, in the sense that the integrand falls from x towards it."""
    turned = _both(f, f.lt(0, b), f.lt(a + 1, x * (a + b + 2)))
    p, q, z = f.select(turned, b, a), f.select(turned, a, b), f.select(turned, 1 - x, x)
    odds = z / (1 - z)
    rate = f.abs(p + 1 - (q - 1) * odds) + f.sqrt(f.abs(q - 1) * odds / (1 - z))
    integral = _falling_integral(
        f, lambda u: (q - 1) * f.log1p(-odds * f.expm1(-u)) - (p + 1) * u, rate, f.log1p(odds)
    )
    near = p * f.log(z) + q * f.log1p(-z) - f.log(p) + f.log1p((p + q) * odds * integral)
    whole = f.loggamma(a) - f.log_rising(b, a)
    return f.branch(turned, whole + f.log1mexp(near - whole), near)


def log_incomplete_gamma(f: Builder, a: Node, x: Node, upper: bool) -> Node:
    easy_is_upper, easy = _log_gamma_tail(f, a, x)
    rest = f.loggamma(a) + f.log1mexp(easy - f.loggamma(a))
    return f.branch(easy_is_upper, *((easy, rest) if upper else (rest, easy)))


@cache
def _debye_polynomials() -> list[list[float]]:
    """For k up to 7, u_k(t) / t^k as a polynomial in t^2."""
    u, found = {0: Fraction(1)}, [[1.0]]
    for k in range(1, 8):
        following = dict.fromkeys(range(k, 3 * k + 1, 2), Fraction(0))
        for n, c in u.items():
            following[n + 1] += c * (Fraction(n, 2) + Fraction(1, 8 * (n + 1)))
            following[n + 3] -= c * (Fraction(n, 2) + Fraction(5, 8 * (n + 3)))
        u = following
        found.append([float(c) for c in u.values()])
    return found


def _debye(f: Builder, v: Node, x: Node, way: int) -> Node:
    """log I - x (way 1) or log K + x (way -1), by the expansion that is uniform in v and x."""
    h = f.hypot(v, x)
    terms = [polynomial(each, (v / h) * (v / h)) for each in _debye_polynomials()]
    excess = v * (v / (h + x))
    exponent = excess - v * f.log1p((v + excess) / x)
    constant = -LOG_2_PI / 2 if way > 0 else math.log(math.pi / 2) / 2
    return way * exponent + constant - f.log(h) / 2 + f.log1p(polynomial([0, *terms[1:]], way / h))


def _is_far(f: Builder, v: Node, x: Node) -> Node:
    return f.lt(_DEBYE_FROM**2, v * v + x * x)


def ive(f: Builder, v: Node, x: Node) -> Node:
    size = f.abs(x)

    def term(k: Node) -> Node:
        logs = f.loggamma(k + 1) + f.loggamma(v + k + 1) + size
        return (
            f.gamma_sign(v + k + 1)
            * f.pow(size / 2, v + 2 * k)
            * f.exp(-logs / 2)
            * f.exp(-logs / 2)
        )

    far = f.exp(_debye(f, f.abs(v), size, 1))
    return f.power_sign(x, v) * f.branch(_is_far(f, v, x), far, f.series(96, term))


def kve(f: Builder, v: Node, x: Node) -> Node:
    """The trapezoid rule on the integral of exp(x - x cosh t) cosh(v t)."""
    step = f.fixed(f.log(2 + (100 + 6 * f.abs(v)) / x) / 200)

    def term(k: Node) -> Node:
        half = f.sinh(k * step / 2)
        height = f.exp(f.log_cosh(v * k * step) - 2 * x * half * half)
        return f.select(f.eq(k, 0), height / 2, height)

    return f.branch(_is_far(f, v, x), f.exp(_debye(f, f.abs(v), x, -1)), step * f.series(201, term))


def log_besseli(f: Builder, v: Node, x: Node) -> Node:
    """For x of either sign, the log of the absolute value."""
    size, series = f.abs(x), f.zero
    for k in range(9, 0, -1):
        series = x * x / (4 * k) / (v + k) * (1 + series)
    leading = v * f.log(f.select(_both(f, f.eq(v, 0), f.eq(x, 0)), 1, size / 2))
    near = leading - f.loggamma(v + 1) + f.log1p(series)
    scaled = f.branch(_is_far(f, v, x), _debye(f, f.abs(v), size, 1), f.log(f.abs(f.ive(v, size))))
    return f.branch(_both(f, f.lt(size, 1), f.lt(-1, v)), near, size + scaled)


def log_besselk(f: Builder, v: Node, x: Node) -> Node:
    return f.branch(_is_far(f, v, x), _debye(f, f.abs(v), x, -1), f.log(f.kve(v, x))) - x
