"""Derivatives by differences and limits by approach, at whatever precision they take."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from flint import arb, ctx, fmpq, fmpq_mat

from symderive.reference.balls import (
    ZERO,
    Diverges,
    Imprecise,
    Real,
    Undefined,
    Value,
    entries,
    log_size,
    matrix,
    precision,
    shape,
    size,
    widened,
)

Function = Callable[[Real], Value]

_MOST_BITS = 40_000
_APPROACH = (45, 90, 180)


@cache
def _weights(order: int, accuracy: int) -> list[Real]:
    """The weights of the one-sided difference on the nodes 0, 1, 2, ..."""
    count = order + accuracy
    powers = fmpq_mat(count, count, [node**k for k in range(count) for node in range(count)])
    moments = fmpq_mat(count, 1, [math.factorial(k) * (k == order) for k in range(count)])
    return powers.solve(moments).entries()


def derivative(function: Function, order: int, scale: Real, rough: bool = False) -> Value:
    """The derivative at 0, as a ball that holds both one-sided differences.

    At a kink those disagree, so the ball is wide and settles nothing. A `rough` function is known
    to few digits whatever the precision, and takes long steps of a higher accuracy.
    """
    accuracy, bits = (3, 14) if rough else (1, ctx.prec)
    working = ctx.prec + order * bits
    if working > _MOST_BITS:
        raise Imprecise("a derivative is of too high an order")
    magnitude = min(0, round(log_size(scale) / math.log(2))) if size(scale) > 0 else 0
    with precision(working):
        step, weights = arb(2) ** (magnitude - bits), _weights(order, accuracy)
        centre = function(arb(0))
        forward, backward = (
            sum(
                (function(side * k * step) * w for k, w in enumerate(weights) if k),
                centre * weights[0],
            )
            / (side * step) ** order
            for side in (1, -1)
        )
        pairs = zip(entries(forward), entries(backward), strict=True)
        return matrix(*shape(centre), [widened((a + b) / 2, a - b) for a, b in pairs])


def limit(function: Function, target: Real | None, side: int) -> Value:
    """The limit at `target` from above (`side` 1) or below (-1). None is infinity on that side."""

    def near(far: Real, bits: int) -> Value:
        with precision(ctx.prec + 6 * bits):
            return function(side * far if target is None else target + side / far)

    values = [near(fmpq(2**bits), bits) for bits in _APPROACH]
    if len(set(map(shape, values))) > 1:
        raise Imprecise("a limit changes its shape")
    settled = [_settled(*map(arb, three)) for three in zip(*map(entries, values), strict=True)]
    # Powers of two may all fall on one phase of an oscillation.
    for shift in (1, fmpq(2, 7)):
        with suppress(Undefined):
            beside = entries(near(fmpq(2 ** _APPROACH[-1]) + shift, _APPROACH[-1]))
            if any(
                abs(a - b) > (1 + size(a)) / 2**30 for a, b in zip(settled, beside, strict=False)
            ):
                raise Imprecise("a function oscillates as it nears its limit")
    return matrix(*shape(values[0]), settled)


def _settled(first: Real, second: Real, third: Real) -> Real:
    early, late = second - first, third - second
    if late == 0:
        return third
    if late.contains(0) or size(late) < size(early) / 16:
        value = widened(third, late)
        return widened(ZERO, value) if value.contains(0) else value
    if early * late > 0 and late * third > 0 and size(late) > size(early) * 0.9 and abs(late) > 0.1:
        if size(third) > 4:
            raise Diverges("the limit is infinite", 1 if late > 0 else -1)
    raise Imprecise("a limit is approached too slowly, if at all")
