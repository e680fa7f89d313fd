"""Programs run as generated NumPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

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


class NumpyMethod:
    """A kernel's method. It pickles as its `name` and the call that rebuilds its kernel."""

    def __init__(self, wanted: tuple[str, ...], bound: Bound, name: str, rebuild: tuple[Any, Any]):
        self._function, signature = generated(bound.lowered, wanted)
        self._bound, self._data = bound, bound.arguments(signature)
        self._name, self._rebuild = name, rebuild

    def __call__(self, x: ArrayLike, *direction: ArrayLike) -> Any:
        bound = self._bound
        if len(direction) != (self._name == "hvp"):
            raise TypeError(f"{self._name} takes {'x and v' if self._name == 'hvp' else 'x alone'}")
        arrays = bound.points_and_directions(x, *direction) if direction else (bound.points(x),)
        variables = [part for each in arrays for part in bound.by_name(each).values()]
        return self._function(*variables, *self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        kernel, arguments = self._rebuild
        return getattr, (kernel(*arguments), self._name)
