"""What a wrong entry of a derivative has in common with the right one."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Samples(NamedTuple):
    """Claimed and true derivatives, with a row for each point and a column for each entry."""

    claimed: np.ndarray
    expected: np.ndarray
    tolerance: np.ndarray


class Pattern(NamedTuple):
    """`kind` is "sign", "factor", "swap", "zero", "offset", "not finite" or "other".

    `detail` is the factor, the offset, or the flat position of the entry that was given instead.
    """

    kind: str
    detail: float | None = None


def factor_text(factor: float) -> str:
    ratio = Fraction(factor).limit_denominator(16)
    return (
        str(ratio)
        if ratio == factor or float(ratio) == factor
        else f"{factor:.{12 if abs(factor - 1) < 1e-3 else 6}g}"
    )


def _fits(claimed: np.ndarray, predicted: np.ndarray, tolerance: np.ndarray) -> bool:
    return bool(np.all(np.abs(claimed - predicted) <= tolerance + 1e-6 * np.abs(claimed)))


def common_factor(samples: Samples, entries: list[int] | slice) -> Pattern | None:
    """The constant by which all these entries are off, if there is one."""
    claimed, expected, tolerance = (each[:, entries].ravel() for each in samples)
    clearest = np.argmax(np.abs(expected) / np.maximum(tolerance, 1e-300))
    if abs(expected[clearest]) <= tolerance[clearest] or not claimed[clearest]:
        return None
    measured = float(claimed[clearest] / expected[clearest])
    if not np.isfinite(measured):
        return None
    guesses = [float(Fraction(measured).limit_denominator(most)) for most in (1, 16)]
    # Any one number is some multiple of another, so an odd factor needs a second witness.
    for factor in guesses + [measured] * int(np.count_nonzero(expected) > 1):
        if factor not in (0, 1) and _fits(
            claimed, factor * expected, tolerance * max(1, abs(factor))
        ):
            return Pattern("sign" if factor == -1 else "factor", factor)
    return None


def pattern_of(samples: Samples, entry: int, wrong: list[int]) -> Pattern:
    claimed, expected, tolerance = (each[:, entry] for each in samples)
    if not np.isfinite(claimed).all():
        return Pattern("not finite")
    gaps = np.abs(samples.expected[:, wrong] - claimed[:, None]).max(axis=0)
    other = wrong[int(gaps.argmin())]
    swapped = _fits(claimed, samples.expected[:, other], tolerance + samples.tolerance[:, other])
    if swapped and other != entry and claimed.any():
        return Pattern("swap", other)
    if not claimed.any():
        return Pattern("zero")
    if factor := common_factor(samples, [entry]):
        return factor
    offset = float(np.median(claimed - expected))
    if len(claimed) > 1 and _fits(claimed, expected + offset, 2 * tolerance.max(keepdims=True)):
        return Pattern("offset", offset)
    return Pattern("other")
