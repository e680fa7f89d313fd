"""Infinite sums as balls. Convergence is established before anything is summed to the end."""

from __future__ import annotations

from flint import arb, fmpq

from symderive.reference.balls import (
    Diverges,
    Imprecise,
    NoValue,
    Real,
    size,
    widened,
)
from symderive.reference.quadrature import ACCURACY, Function, integrate

_PATIENCE = 128
_MOST_TERMS = 30_000
_FAR = (2**20, 2**30, 2**40)


def sum_series(term: Function, first: int, accuracy: int = ACCURACY) -> Real:
    """The sum of ``term(k)`` for k from `first` on, to about `accuracy` bits or better."""
    terms: list[Real] = []
    total, quiet, target = arb(0), 0, 0
    tolerance = arb(2) ** -(accuracy + 40)
    while len(terms) < _MOST_TERMS:
        terms.append(arb(term(fmpq(first + len(terms)))))
        total += terms[-1]
        floor = ((size(total) + total.rad()) * tolerance).mid()
        quiet = quiet + 1 if size(terms[-1]) <= floor else 0
        if quiet >= 8 and len(terms) >= target:
            target = _further_mass(term, first, len(terms), floor)
            if not target:
                return widened(total, floor * 1000)
        if len(terms) == _PATIENCE and _is_slow(term, first, floor):
            return _slow_sum(term, first, accuracy)
    raise Imprecise("a series has too many terms that count")


def _far_sizes(term: Function, first: int, offset: int) -> Real:
    """The largest of a few neighbouring terms; 0 if they cannot be had."""
    try:
        return max(abs(arb(term(fmpq(first + offset + k)))).lower() for k in range(4))
    except NoValue:
        return arb(0)


def _is_slow(term: Function, first: int, floor: Real) -> bool:
    """Whether terms still count where summing them one by one would have to stop."""
    return any(_far_sizes(term, first, at) > floor for at in (_FAR[0], _MOST_TERMS))


def _further_mass(term: Function, first: int, reached: int, floor: Real) -> int:
    """How far it is to a later term that counts, or 0 if none shows."""
    near = [offset for k in range(1, 20) if (offset := int(reached * 1.5**k)) < 3000]
    return next((at for at in [*near, *_FAR] if _far_sizes(term, first, at) * at > floor * 1e6), 0)


def _slow_sum(term: Function, first: int, accuracy: int) -> Real:
    far = [[arb(term(fmpq(first + offset + k))) for k in range(12)] for offset in _FAR]
    signs = {(value > 0) - (value < 0) for values in far for value in values} - {0}
    sizes = [max(map(size, values)) for values in far]
    steady = len(signs) <= 1
    if steady:
        sizes = [magnitude * offset for magnitude, offset in zip(sizes, _FAR, strict=True)]
    if sizes[2] > sizes[1] * 0.9999 > sizes[0] * 0.9998 > 0:
        raise Diverges("the series diverges", signs.pop() if steady else 0)
    if not sizes[2] <= sizes[1] * 0.9:
        raise Imprecise("a series converges too slowly, if at all")
    width = 3 if steady else 14
    near, further = (_faded(term, first, width, at, steady, accuracy) for at in (10, 23))
    if not abs(further - near) < 1e-7 * abs(further):
        raise Imprecise("a slow series did not settle")
    return widened(further, 4 * (further - near))


def _faded(term: Function, first: int, width: int, start: int, steady: bool, bits: int) -> Real:
    """The sum cut off smoothly. What is cut off cancels if it oscillates, else is an integral."""
    centre = first + start + 7 * width

    def kept(k: Real) -> Real:
        return arb((k - centre) / width).erfc() / 2

    points = map(fmpq, range(first, centre + 7 * width))
    total = sum(term(k) * kept(k) for k in points)
    if not steady:
        return total
    ends = fmpq(first + start), fmpq(centre + 7 * width)
    try:
        fading = integrate(lambda k: term(k) * (1 - kept(k)), *ends, accuracy=bits)
        return total + fading + integrate(term, ends[1], None, accuracy=bits)
    except NoValue:
        raise Imprecise("the tail of a slow series could not be summed") from None
