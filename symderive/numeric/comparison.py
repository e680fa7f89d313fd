"""A claimed derivative against the true one, within the measured noise of both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from symderive.core.display import Block, Described, Table, Text
from symderive.core.errors import InputError
from symderive.numeric.adaptive import Estimate, Index, entry_name
from symderive.numeric.box import Function, call, call_or_nan
from symderive.numeric.noise import noise_of_entries
from symderive.numeric.patterns import Pattern, Samples, common_factor, factor_text, pattern_of

Truth = Callable[[np.ndarray], Estimate]
_NEARBY_POINTS = 2
_MARGIN = 5.0
_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Mismatch:
    """A wrong entry, at the first point that shows it. `pattern` is a kind of `Pattern`."""

    index: Index
    point: np.ndarray
    claimed: float
    expected: float
    tolerance: float
    pattern: str
    explanation: str


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Described):
    """The verdict on a hand-written derivative. It is true only when confirmed.

    Attributes
    ----------
    status
        "confirmed", "refuted" or "undecided".
    reason
        One sentence: the digits of agreement, the pattern of the fault, or the obstacle.
    wrong
        A `Mismatch` for each refuted entry.
    """

    status: str
    reason: str
    wrong: tuple[Mismatch, ...] = ()

    @property
    def holds(self) -> bool:
        return self.status == "confirmed"

    def __bool__(self) -> bool:
        return self.holds

    def describe(self) -> list[Block]:
        blocks: list[Block] = [Text(f"{self.status}: {self.reason}")]
        rows = [
            (entry_name(m.index), f"{m.claimed:.10g}", f"{m.expected:.10g}", m.explanation)
            for m in self.wrong[:_SHOWN]
        ]
        if rows:
            blocks.append(Table(("entry", "claimed", "true", "pattern"), rows))
            at = np.array2string(self.wrong[0].point, separator=", ", threshold=10)
            blocks.append(Text(f"The first row is at x = {at}."))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        wrong = [vars(m) | {"point": m.point.tolist()} for m in self.wrong]
        return {"status": self.status, "reason": self.reason, "wrong": wrong}


def _squeezed(shape: Index) -> Index:
    return tuple(n for n in shape if n != 1)


def _nearby(point: np.ndarray, estimate: Estimate) -> list[np.ndarray]:
    """Points within the smooth stretch. A wrong sign is invisible where the slope is zero."""
    steps = np.reshape(np.nan_to_num(estimate.step), (-1, point.size)).min(axis=0)
    reach = np.minimum(steps.reshape(point.shape), 0.05 * np.where(point, np.abs(point), 1))
    rng = np.random.default_rng(0)
    sizes = rng.uniform(0.4, 0.9, (_NEARBY_POINTS, *point.shape))
    return [np.asarray(point + (-1) ** k * size * reach) for k, size in enumerate(sizes)]


def _sample(claim: Function, point: np.ndarray, truth: Estimate, claimed: np.ndarray) -> Samples:
    expected, claimed = np.ravel(truth.value), claimed.ravel()
    tolerance = _MARGIN * (np.ravel(truth.error) + noise_of_entries(claim, point, claimed))
    tolerance += 1e-13 * np.abs(expected)
    return Samples(claimed, np.nan_to_num(expected), np.nan_to_num(tolerance, nan=np.inf))


def compare(truth: Truth, claim: Function | Any, point: np.ndarray) -> Comparison:
    """Judge `claim`, which is a function or its value at the point."""
    first = truth(point)
    shape = np.shape(first.value)
    function = claim if callable(claim) else lambda _: claim
    claimed = call(function, point)
    if _squeezed(claimed.shape) != _squeezed(shape):
        hint = " It may be transposed." if claimed.shape == shape[::-1] else ""
        return Comparison("refuted", f"it has shape {claimed.shape}, but needs {shape}.{hint}")
    points, rows = [point], [_sample(function, point, first, claimed)]
    for other in _nearby(point, first) if callable(claim) else ():
        claimed = call_or_nan(function, other, shape)
        try:
            there = truth(other)
        except (InputError, ArithmeticError, ValueError):
            continue
        if np.isfinite(claimed).all():
            points.append(other)
            rows.append(_sample(function, other, there, claimed))
    samples = Samples(*map(np.array, zip(*rows, strict=True)))
    off = ~(np.abs(samples.claimed - samples.expected) <= samples.tolerance)
    off &= samples.tolerance < 1e300
    if off.any():
        return _refuted(samples, off, points, shape)
    return _agreed(samples, first, len(points))


def _agreed(samples: Samples, first: Estimate, points: int) -> Comparison:
    if first.kinks or not np.isfinite(first.error).all():
        return Comparison("undecided", f"{' '.join(first.notes[:2])} Check at another point.")
    sizes = np.abs(samples.expected)
    # An entry that is zero is judged on the scale of the others.
    scale = np.where((sizes > samples.tolerance).any(axis=0), sizes, sizes.max())
    with np.errstate(all="ignore"):
        blur = np.where(sizes.any() or samples.claimed.any(), samples.tolerance / scale, 1e-16).min(
            axis=0
        )
    if not blur.max() < 0.2:
        name = entry_name(np.unravel_index(blur.argmax(), np.shape(first.value)))
        where = f"entry {name}" if np.ndim(first.value) else "the derivative"
        return Comparison("undecided", f"the noise is too large to measure {where} here.")
    digits = min(max(int(-np.log10(max(blur.max(), 1e-16))), 1), 15)
    at = "at the point" + (f" and {points - 1} nearby" if points > 1 else "")
    return Comparison(
        "confirmed", f"every entry agrees to {digits} digit{'s' * (digits > 1)} or more, {at}."
    )


def _explanation(pattern: Pattern, shape: Index) -> str:
    detail = pattern.detail or 0
    if pattern.kind == "swap":
        return f"swapped: it is the true entry {entry_name(np.unravel_index(int(detail), shape))}"
    return {
        "sign": "the sign is wrong",
        "factor": f"a constant factor: {factor_text(detail)} times the true value",
        "offset": f"a constant term: off by {detail:.6g}",
        "zero": "zero: a term is missing",
        "not finite": "not finite",
        "other": "no simple pattern",
    }[pattern.kind]


def _refuted(
    samples: Samples, off: np.ndarray, points: list[np.ndarray], shape: Index
) -> Comparison:
    wrong = np.flatnonzero(off.any(axis=0)).tolist()
    shared = common_factor(samples, slice(None)) if len(wrong) > 1 else None
    found = []
    for entry in wrong:
        row = int(off[:, entry].argmax())
        pattern = shared or pattern_of(samples, entry, wrong)
        index = tuple(map(int, np.unravel_index(entry, shape)))
        claimed, expected, tolerance = (float(each[row, entry]) for each in samples)
        words = _explanation(pattern, shape)
        found.append(
            Mismatch(index, points[row], claimed, expected, tolerance, pattern.kind, words)
        )
    first = found[0]
    if shared or not shape:
        reason = f"{first.explanation}{', in every entry' if shape else ''}."
    elif len(found) == 1:
        reason = f"entry {entry_name(first.index)} is wrong ({first.explanation})."
    elif len(found) == 2 and {each.pattern for each in found} == {"swap"}:
        reason = f"entries {' and '.join(entry_name(each.index) for each in found)} are swapped."
    else:
        reason = f"{len(found)} of {off.shape[1]} entries are wrong."
    return Comparison("refuted", reason, tuple(found))
