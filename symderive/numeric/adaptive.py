"""Derivatives of a black box that choose their own steps and bound their own errors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symderive.core.display import Block, Described, Table, Text
from symderive.numeric.box import Box, Function
from symderive.numeric.entries import Entry, along_axes, mixed
from symderive.numeric.richardson import UNKNOWN, Limit

Index = tuple[int, ...]


def entry_name(index: Iterable[object]) -> str:
    return f"[{', '.join(map(str, index))}]"


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Described):
    """A derivative by differences.

    Attributes
    ----------
    value, error
        The derivative, and a bound on the error of each entry.
    step
        The shortest step behind each entry.
    evaluations
        How often the function was called.
    noise
        The measured bound on the error of one call.
    kinks
        For each entry where the two sides differ, the derivative from the left and from the
        right. `value` is then their mean, and `error` spans both. Where the slope itself jumps, a
        Hessian gives the two slopes, and NaN for its value.
    notes
        Sentences on kinks, edges of the domain, and entries that did not settle.
    """

    value: np.ndarray
    error: np.ndarray
    step: np.ndarray
    evaluations: int
    noise: float
    kinks: dict[Index, tuple[float, float]]
    notes: tuple[str, ...]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype=dtype, copy=copy)

    def describe(self) -> list[Block]:
        rows = [
            (
                entry_name(at),
                f"{self.value[at]:.15g}",
                f"{self.error[at]:.1e}",
                f"{self.step[at]:.1e}",
            )
            for at in np.ndindex(self.value.shape)
        ]
        table = Table(("entry", "value", "error", "step"), rows)
        return [table, Text(f"{self.evaluations} evaluations."), *map(Text, self.notes)]

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("value", "error", "step")}
        return arrays | {"evaluations": self.evaluations, "notes": list(self.notes)}


def _estimate(box: Box, shape: Index, limits: list[Limit], entries: dict[int, Entry]) -> Estimate:
    """Gather the limits. `entries` are those taken along one axis, by their flat position."""
    kinks, notes = {}, []
    for position, limit in enumerate(limits):
        entry = entries.get(position)
        if limit.settled and not (entry and entry.side):
            continue
        at = tuple(map(int, np.unravel_index(position, shape)))
        name = f"Entry {entry_name(at)}" if at else "The derivative"
        if entry and entry.sides:
            kinks[at] = left, right = entry.sides
            what = "the slope is " if np.isnan(limit.value) else ""
            notes.append(
                f"{name} has a kink: {what}{left:.6g} from the left and {right:.6g} from the right."
            )
        elif limit is UNKNOWN:
            notes.append(f"{name} is unknown: the function has no values beside the point.")
        elif not limit.settled:
            notes.append(f"{name} did not settle: the function is not smooth here.")
        else:
            notes.append(f"{name} is one-sided: an edge or a rough spot lies close by.")
    value = np.reshape([limit.value for limit in limits], shape)
    step = np.reshape([limit.step for limit in limits], shape)
    noise = max((e.line.noise_in(e.line.centre) for e in entries.values()), default=0.0)
    error = np.reshape([limit.error for limit in limits], shape)
    return Estimate(value[()], error[()], step[()], box.evaluations, noise, kinks, tuple(notes))


def _first(box: Box, shape: Index) -> Estimate:
    entries = [each for output in range(len(box())) for each in along_axes(box, output, 1)]
    return _estimate(box, shape, [each.limit for each in entries], dict(enumerate(entries)))


def gradient(function: Function, x: ArrayLike) -> Estimate:
    """The gradient of a function with one value, in the shape of `x`.

    The function takes an array shaped as `x`, or a float if `x` is a number. Outside its domain it
    may raise or return NaN.

    Examples
    --------
    >>> import math, symderive as sd
    >>> slope = sd.numeric.gradient(lambda x: math.log(x - 2), 2.0009765625)
    >>> print(f"{slope.value:.8f}", slope.error < 1e-8)
    1024.00000000 True
    """
    box = Box(function, x)
    box.require_scalar()
    return _first(box, box.point.shape)


def jacobian(function: Function, x: ArrayLike) -> Estimate:
    """The derivative of each value by each input, with the values' axes first.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.numeric.jacobian(lambda v: [v[0] * v[1], v[0] ** 2], [3, 4]).value.round(9)
    array([[4., 3.],
           [6., 0.]])
    """
    box = Box(function, x)
    return _first(box, box.shape + box.point.shape)


def hessian(function: Function, x: ArrayLike) -> Estimate:
    """The matrix of second derivatives of a function with one value.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.numeric.hessian(lambda v: v[0] ** 2 * v[1], [3, 4]).value.round(9) + 0
    array([[8., 6.],
           [6., 0.]])
    """
    return _second(Box(function, x))


def gradient_and_hessian(function: Function, x: ArrayLike) -> tuple[Estimate, Estimate]:
    """Both, for hardly more evaluations than the Hessian takes."""
    box = Box(function, x)
    curvature = _second(box)
    return _first(box, box.point.shape), curvature


def _second(box: Box) -> Estimate:
    box.require_scalar()
    entries = along_axes(box, 0, 2)
    size = len(entries)
    limits = [each.limit for each in entries for _ in entries]
    for i, j in combinations(range(size), 2):
        limits[i * size + j] = limits[j * size + i] = mixed(entries[i], entries[j])
    diagonal = {i * size + i: each for i, each in enumerate(entries)}
    return _estimate(box, box.point.shape * 2, limits, diagonal)
