"""The basic functions on balls. The other rows of the table of primitives are built from these."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from flint import arb, fmpq, fmpz

from symderive.reference.balls import (
    ONE,
    ZERO,
    Imprecise,
    NotReal,
    Real,
    Undefined,
    Unsharp,
    divide,
    power,
    sign,
    whole,
)

_EXACT_FACTORIALS = 300


def _method(name: str) -> Callable[..., Real]:
    method = getattr(arb, name)
    return lambda x, *others: method(arb(x), *others)


def _of_second(name: str) -> Callable[..., Real]:
    """Arb takes the argument first, and textbooks the order or the shape."""
    method = getattr(arb, name)
    return lambda order, x: method(arb(x), arb(order))


def _sqrt(x: Real) -> Real:
    if type(x) is fmpq and x >= 0 and x.p.is_square() and x.q.is_square():
        return x.sqrt()
    return arb(x).sqrt() if x > 0 else power(x, fmpq(1, 2))


def _gamma(x: Real) -> Real:
    count = whole(x)
    if count is not None and 0 < count <= _EXACT_FACTORIALS:
        return fmpq(fmpz.fac_ui(count - 1))
    return arb(x).gamma()


def _binomial(n: Real, k: Real) -> Real:
    count = whole(k)
    if count is None or count > _EXACT_FACTORIALS:
        return _gamma(n + 1) * arb(k + 1).rgamma() * arb(n - k + 1).rgamma()
    value = ONE if count >= 0 else ZERO
    for taken in range(count):
        value = value * (n - taken) / (taken + 1)
    return value


def _polygamma(order: Real, x: Real) -> Real:
    count = whole(order)
    if count is None or count < 0:
        raise Undefined("the order of polygamma is not a natural number")
    if count == 0:
        return arb(x).digamma()
    return (-1) ** (count + 1) * _gamma(order + 1) * arb(count + 1).zeta(arb(x))


def _floor(x: Real) -> Real:
    below = fmpq(x.floor()) if type(x) is fmpq else x.floor()
    if type(below) is arb and not below.is_exact():
        raise Imprecise("a value is too near an integer to round")
    return below


def _extreme(exactly: Callable[..., Real], name: str) -> Callable[..., Real]:
    def pair(a: Real, b: Real) -> Real:
        return exactly(a, b) if type(a) is type(b) is fmpq else getattr(arb(a), name)(arb(b))

    return lambda *values: reduce(pair, values)


_NAMED_ALIKE = (
    "sin cos tan cot sec csc sinh cosh tanh coth sech asin acos atan asinh acosh atanh "
    "erf erfc erfi erfinv digamma"
)
FUNCTIONS: dict[str, Callable[..., Real]] = {name: _method(name) for name in _NAMED_ALIKE.split()}
FUNCTIONS |= {
    "exp": lambda x: arb(x).exp(),
    "log": lambda x: arb(x).log(),
    "sqrt": _sqrt,
    "abs": abs,
    "sign": lambda x: fmpq(sign(x)),
    "floor": _floor,
    "ceiling": lambda x: -_floor(-x),
    "mod": lambda x, y: x - y * _floor(divide(x, y)),
    "max": _extreme(max, "max"),
    "min": _extreme(min, "min"),
    "atan2": lambda y, x: arb.atan2(arb(y), arb(x)),
    "gamma": _gamma,
    "loggamma": lambda x: arb(x).lgamma() if x > 0 else abs(arb(x).gamma()).log(),
    "factorial": lambda x: _gamma(x + 1),
    "binomial": _binomial,
    "beta": lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    "polygamma": _polygamma,
    "harmonic": lambda x: arb(x + 1).digamma() + arb.const_euler(),
    "lowergamma": _of_second("gamma_lower"),
    "uppergamma": _of_second("gamma_upper"),
    "zeta": lambda s, a=ONE: arb(s).zeta(arb(a)),
    "Ei": _method("ei"),
    "betainc": lambda a, b, x: ZERO if x == 0 else arb(x).beta_lower(arb(a), arb(b)),
    "expint": _of_second("expint"),
    "besseli": _of_second("bessel_i"),
    "besselk": _of_second("bessel_k"),
}

# Those that can fail for want of range or precision at a point where they are defined.
_OVERFLOWING = frozenset(
    {"exp", "sinh", "cosh", "sech", "erfc", "lowergamma", "uppergamma", "besseli", "besselk"}
)
# Those that change their formula somewhere, so that a claim may hold on one side only.
KINKED = frozenset(
    {"sqrt", "abs", "sign", "floor", "ceiling", "mod", "max", "min"}
    | {"asin", "acos", "atan", "atan2", "acosh"}
)


def call(name: str, *arguments: Real) -> Real:
    value = FUNCTIONS[name](*arguments)
    if type(value) is fmpq or value.is_finite():
        return value
    sharp = all(x == 0 or (arb(x).rel_accuracy_bits() > 30 and abs(x) < 2**64) for x in arguments)
    if any(not x.is_exact() and x.contains_integer() for x in map(arb, arguments) if abs(x) < 9):
        raise Unsharp(f"{name} is taken at the very edge of its domain")
    if sharp and name not in _OVERFLOWING:
        raise NotReal(f"{name} has no real value there")
    raise Imprecise(f"{name} could not be enclosed")
