"""Programs run as generated NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symderive.calculus.derivatives import program
from symderive.calculus.lowering import Lowered
from symderive.codegen.bound import Bound
from symderive.codegen.targets import python
from symderive.codegen.targets.dialects import NUMPY
from symderive.codegen.targets.signature import Signature


@lru_cache(maxsize=256)
def generated(lowered: Lowered, wanted: tuple[str, ...]) -> tuple[Callable[..., Any], Signature]:
    """The function for some results. It takes the data as arguments, so any data can use it."""
    with lowered.lock:
        asked = program(lowered, *wanted)
        signature = Signature(
            lowered.graph, asked.variables + asked.directions + lowered.parameters
        )
        return python.loaded(python.function("kernel", asked, signature, NUMPY)), signature


def compile_method(wanted: tuple[str, ...], bound: Bound) -> Callable[..., Any]:
    function, signature = generated(bound.lowered, wanted)
    data = bound.arguments(signature)

    def variables(points: np.ndarray) -> Iterator[np.ndarray]:
        start = 0
        for shape in bound.shapes:
            end = start + math.prod(shape)
            yield (
                points[..., start:end].reshape(points.shape[:-1] + shape)
                if shape
                else points[..., start]
            )
            start = end

    def method(x: ArrayLike) -> Any:
        return function(*variables(bound.points(x)), *data)

    def along(x: ArrayLike, v: ArrayLike) -> Any:
        points, directions = bound.points_and_directions(x, v)
        return function(*variables(points), *variables(directions), *data)

    return along if "hvp" in wanted else method
