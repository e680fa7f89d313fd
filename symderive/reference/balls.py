"""Real numbers that know their error: exact rationals where possible, else balls."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from flint import arb, arb_mat, ctx, fmpq

from symderive.core.errors import Unsupported

Real = Any  # an fmpq or an arb
Value = Any  # a Real or an arb_mat

BITS = 128
ZERO, ONE = fmpq(0), fmpq(1)
_EXACT_BITS = 20_000
_LOCK = threading.RLock()


class NoValue(Unsupported):
    """There is no value to be had at this point. `names` are those that the obstacle involves."""

    def __init__(self, message: str, names: frozenset[str] | None = None) -> None:
        super().__init__(message)
        self.names = names


class Undefined(NoValue):
    """There is certainly no real value."""


class NotReal(Undefined):
    """A function is outside its real domain, or a divisor is zero."""


class Diverges(Undefined):
    """A sum, an integral or a limit is not finite. `sign` is 0 if it has no limit at all."""

    def __init__(self, message: str, sign: int = 0) -> None:
        super().__init__(message)
        self.sign = sign


class Imprecise(NoValue):
    """The value may exist, but could not be enclosed."""


class Unsharp(Imprecise):
    """More digits might settle it."""


class Unreadable(Unsupported):
    """The formula has no meaning that can be evaluated, at any point."""


class OutOfWork(Unsupported):
    """The budget is spent."""


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work at `bits`. FLINT has one precision for the whole process, so threads take turns."""
    with _LOCK:
        before, ctx.prec = ctx.prec, bits
        try:
            yield
        finally:
            ctx.prec = before


def exact(number: Fraction | float) -> Real:
    return fmpq(*number.as_integer_ratio())


def whole(value: Value) -> int | None:
    """The integer that `value` exactly is, if it is one."""
    if type(value) is fmpq:
        return int(value.p) if value.q == 1 else None
    if type(value) is arb and value.is_integer() and abs(value) < 2**64:
        return int(value.unique_fmpz())
    return None


def entries(value: Value) -> list[Real]:
    return value.entries() if type(value) is arb_mat else [value]


def shape(value: Value) -> tuple[int, int]:
    return (value.nrows(), value.ncols()) if type(value) is arb_mat else (1, 1)


def matrix(rows: int, columns: int, items: list[Real]) -> Value:
    """A matrix, or its only entry: a 1 by 1 matrix is a number."""
    return items[0] if rows == columns == 1 else arb_mat(rows, columns, items)


def size(value: Real) -> Real:
    """The magnitude of the midpoint, as a ball of no width, so that comparisons are decided."""
    return abs(arb(value).mid())


def widened(value: Real, error: Real) -> Real:
    return value + arb(0, abs(arb(error)).upper())


def log_size(value: Real) -> float:
    ball = abs(arb(value))
    return float(ball.log()) if ball > 0 else -math.inf


def sign(value: Real) -> int:
    """The sign, which must be certain."""
    if value > 0:
        return 1
    if value < 0:
        return -1
    if value == 0:
        return 0
    raise Imprecise("a value is too near a kink to tell the side")


def divide(numerator: Value, denominator: Real) -> Value:
    if denominator == 0:
        raise NotReal("a division by zero")
    if type(denominator) is arb and denominator.contains(0):
        raise Imprecise("a divisor cannot be told from zero")
    return numerator / denominator


def power(base: Real, exponent: Real) -> Real:
    count = whole(exponent)
    if count is None:
        return _real_power(base, exponent)
    if count < 0:
        return divide(ONE, power(base, -exponent))
    if type(base) is fmpq:
        if base.height_bits() * count < _EXACT_BITS:
            return base**count
        if abs(base) == 1:
            return base ** (count % 2)
        base = arb(base)
    if count == 2:
        return base * base
    if count and base.contains(0):
        return arb(0, (base.abs_upper() ** count).upper()) if base.abs_upper() > 0 else ZERO
    return base**count


def _real_power(base: Real, exponent: Real) -> Real:
    if base > 0:
        return arb(base) ** arb(exponent)
    if base < 0 or (base == 0 and exponent < 0):
        # Not NotReal: the author may mean a complex root, or the real cube root.
        raise Undefined("a power has no real value")
    if not exponent > 0:
        raise Imprecise("a base cannot be told from zero")
    return ZERO if base == 0 else arb(0, (base.abs_upper() ** arb(exponent)).upper())


def shown(value: Value, digits: int = 6) -> str:
    """A short exact fraction where there is one, else `digits` significant digits."""
    if type(value) is arb_mat:
        rows = [", ".join(shown(entry, digits) for entry in row) for row in value.tolist()]
        return f"[{', '.join(rows if value.ncols() == 1 else (f'[{row}]' for row in rows))}]"
    if type(value) is fmpq and value.height_bits() <= (40 if value.q == 1 else 14):
        return str(value)
    ball = arb(value)
    if ball.contains(0):
        return "0"
    if 1e-4 < abs(ball) < 1e6:
        near = exact(Fraction(float(ball)).limit_denominator(100))
        if ball.rel_accuracy_bits() > 60 and ball.overlaps(arb(near)):
            return str(near)
    mantissa, joint, exponent = ball.mid().str(digits, radius=False).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + joint + exponent
