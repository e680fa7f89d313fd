"""The textbook difference formulas, at a step that the caller chooses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from symderive.core.errors import InputError
from symderive.numeric.box import Function, as_point


class Stencil(NamedTuple):
    """A weighted sum of values, over `divisor` times the step to the power `derivative`.

    Each term is a weight, then the move in steps along each axis that it differentiates by. The
    formula's own error falls as the step to the power `accuracy`.
    """

    name: str
    derivative: int
    accuracy: int
    divisor: int
    terms: tuple[tuple[int, ...], ...]

    @property
    def axes(self) -> int:
        return len(self.terms[0]) - 1

    def apply(self, value: Callable[[Sequence[int]], Any], steps: Sequence[Any]) -> Any:
        """The formula in the arithmetic of `value`, which takes the moves, and of `steps`."""
        total = sum(weight * value(moves) for weight, *moves in self.terms)
        for step in [*steps, *steps][: self.derivative]:
            total = total / step
        return total / self.divisor


FORWARD = Stencil("forward", 1, 1, 1, ((1, 1), (-1, 0)))
CENTRAL = Stencil("central", 1, 2, 2, ((1, 1), (-1, -1)))
SECOND = Stencil("second", 2, 2, 1, ((1, 1), (-2, 0), (1, -1)))
MIXED = Stencil("mixed", 2, 2, 4, ((1, 1, 1), (-1, -1, 1), (-1, 1, -1), (1, -1, -1)))
STENCILS = (FORWARD, CENTRAL, SECOND, MIXED)


def float_type(dtype: DTypeLike) -> type[np.floating[Any]]:
    for known in (np.float64, np.float32):
        if dtype in (known, known.__name__):
            return known
    raise InputError(f"There is no dtype {dtype!r}.", 'Use "float64" or "float32".')


def difference(
    stencil: Stencil, function: Function, point: np.ndarray, steps: np.ndarray, axes: Sequence[int]
) -> Any:
    """The formula along `axes`, with every operation rounded to the type of `point`."""

    def value(moves: Sequence[int]) -> np.ndarray:
        moved = point.copy()
        for axis, move in zip(axes, moves, strict=True):
            moved.flat[axis] += move * steps.flat[axis]
        found = np.asarray(function(moved[()]), point.dtype)
        if found.size != 1:
            raise InputError(f"The function returns shape {found.shape}, not one number.")
        return found.reshape(())

    return stencil.apply(value, [steps.flat[axis] for axis in axes])


def _prepared(x: ArrayLike, h: ArrayLike, dtype: DTypeLike) -> tuple[np.ndarray, np.ndarray]:
    point, steps = (a.astype(float_type(dtype)) for a in (as_point(x), as_point(h, "The step")))
    if steps.shape not in ((), point.shape) or not steps.all():
        raise InputError("The step must be one number, or one for each entry of x, and not 0.")
    return point, np.broadcast_to(steps, point.shape)


def _each_axis(stencil: Stencil, function: Function, point: np.ndarray, steps: np.ndarray) -> Any:
    found = [difference(stencil, function, point, steps, [axis]) for axis in range(point.size)]
    return np.reshape(found, point.shape)[()]


def forward(function: Function, x: ArrayLike, h: ArrayLike, dtype: DTypeLike = "float64") -> Any:
    """(f(x + h) - f(x))/h along each axis. `h` is one step, or one for each axis.

    Examples
    --------
    >>> import symderive as sd
    >>> float(sd.numeric.forward(lambda x: x**2, 3, h=0.5))
    6.5
    """
    return _each_axis(FORWARD, function, *_prepared(x, h, dtype))


def central(function: Function, x: ArrayLike, h: ArrayLike, dtype: DTypeLike = "float64") -> Any:
    """(f(x + h) - f(x - h))/(2h) along each axis.

    Examples
    --------
    >>> import symderive as sd
    >>> float(sd.numeric.central(lambda x: x**3, 1, h=0.5))
    3.25
    """
    return _each_axis(CENTRAL, function, *_prepared(x, h, dtype))


def second(function: Function, x: ArrayLike, h: ArrayLike, dtype: DTypeLike = "float64") -> Any:
    """(f(x + h) - 2f(x) + f(x - h))/h² along each axis: the diagonal of the Hessian.

    Examples
    --------
    >>> import symderive as sd
    >>> float(sd.numeric.second(lambda x: x**4, 1, h=0.5))
    12.5
    """
    return _each_axis(SECOND, function, *_prepared(x, h, dtype))


def mixed(function: Function, x: ArrayLike, h: ArrayLike, dtype: DTypeLike = "float64") -> Any:
    """The whole Hessian: the four-corner formula off the diagonal, and `second` on it.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.numeric.mixed(lambda v: v[0] ** 2 * v[1], [3, 4], h=0.5)
    array([[8., 6.],
           [6., 0.]])
    """
    point, steps = _prepared(x, h, dtype)
    matrix = np.diag(np.ravel(_each_axis(SECOND, function, point, steps)))
    for i, j in combinations(range(point.size), 2):
        matrix[i, j] = matrix[j, i] = difference(MIXED, function, point, steps, [i, j])
    return matrix.reshape(point.shape * 2)[()]
