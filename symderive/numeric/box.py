"""A user's function seen from one point: cached, counted, and NaN outside its domain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symderive.core.errors import InputError

Function = Callable[[Any], Any]
Move = tuple[int, float]


def as_point(x: ArrayLike, what: str = "The point") -> np.ndarray:
    """`x` as a finite float64 array."""
    try:
        point = np.asarray(x).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} is not made of real numbers: {x!r}.", "Pass a number, or an array of them."
        ) from error
    if not point.size or not np.isfinite(point).all():
        raise InputError(f"{what} must hold finite numbers, but it is {x!r}.")
    return point


def call(function: Function, point: np.ndarray) -> np.ndarray:
    """The function's value as a real array, with NaN for a complex entry."""
    try:
        with np.errstate(all="ignore"):
            returned = function(point.copy() if point.ndim else float(point))
    except TypeError as error:
        if error.__traceback__ is None or error.__traceback__.tb_next:
            raise  # It arose inside the function, whose traceback the user needs.
        raise InputError(
            f"The function cannot be called with the point alone: {error}.",
            "It gets one array. Wrap a function of several numbers: lambda v: f(*v).",
        ) from error
    try:
        if returned is None:
            raise TypeError
        value = np.asarray(returned)
        if np.iscomplexobj(value):
            value = np.where(value.imag == 0, value.real, np.nan)
        return value.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The function returned {returned!r}, which is not a number or an array of numbers."
        ) from error


def call_or_nan(function: Function, point: np.ndarray, shape: tuple[int, ...] = ()) -> np.ndarray:
    """As `call`, where an exception marks a point outside the function's domain."""
    try:
        return call(function, point).reshape(shape)
    except Exception:
        return np.full(shape, np.nan)


class Box:
    """The values of `function` at moves away from `x`, flattened. An error at `x` is raised."""

    def __init__(self, function: Function, x: ArrayLike) -> None:
        if not callable(function):
            raise InputError(f"Expected a function, but got {function!r}.")
        self.function, self.point = function, as_point(x)
        self.x: list[float] = self.point.ravel().tolist()
        centre = call(function, self.point)
        if not np.isfinite(centre).all():
            raise InputError(
                f"The function is {centre} at {self.point}.", "Choose a point inside its domain."
            )
        self.shape = centre.shape
        self._values: dict[tuple[Move, ...], list[float]] = {(): centre.ravel().tolist()}

    @property
    def evaluations(self) -> int:
        return len(self._values)

    def __call__(self, *moves: Move) -> list[float]:
        if moves not in self._values:
            point = self.point.copy()
            for axis, offset in moves:
                point.flat[axis] += offset
            self._values[moves] = call_or_nan(self.function, point, self.shape).ravel().tolist()
        return self._values[moves]

    def require_scalar(self) -> None:
        if len(self()) != 1:
            raise InputError(
                f"The function returns an array of shape {self.shape}, not one number.",
                "Use sd.numeric.jacobian for a function with several values.",
            )
