"""A lowered formula together with its data, checked so that no backend can read out of bounds."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symderive.calculus.graph import Array, Axis, Node, in_order, reachable
from symderive.calculus.inputs import IndexCheck
from symderive.calculus.lowering import Lowered
from symderive.codegen.targets import python
from symderive.codegen.targets.dialects import NUMPY
from symderive.codegen.targets.signature import Signature
from symderive.core.errors import InputError
from symderive.core.printing import to_text

_ARITHMETIC = ("add", "sub", "mul", "neg")


class Bound:
    """`values` holds each parameter by name: float64, or int64 where it is used as an index."""

    def __init__(self, lowered: Lowered, values: Mapping[str, Any], sizes: Mapping[str, int]):
        self.lowered = lowered
        if missing := [each.name for each in lowered.parameters if each.name not in values]:
            several = len(missing) > 1
            raise InputError(
                f"{', '.join(missing)} {'have' if several else 'has'} no value.",
                f"Bind {'them' if several else 'it'} with .given({missing[0]}=...), "
                f"or declare {'them' if several else 'it'} in `over`.",
            )
        self.values = {
            each.name: _converted(each, values[each.name]) for each in lowered.parameters
        }
        self._sizes = dict(sizes)
        self._lengths: dict[Node, int] = {}
        self._check_shapes()
        for check in lowered.checks:
            self._check_index(check)
        self.shapes = [tuple(map(self.length, each.shape)) for each in lowered.variables]
        self.dimension = sum(map(math.prod, self.shapes))

    def length(self, size: Node) -> int:
        """The value of an integer node that has no axes and depends on no variable."""
        if size not in self._lengths:
            if size.op == "size" and size.attr not in self._sizes:
                raise InputError(
                    f"The size {size.attr} is not known.",
                    "Bind the data with .given(...), or declare a range, as in b[k in 0..4].",
                )
            if size.op in ("size", "const"):
                found = self._sizes[size.attr] if size.op == "size" else size.attr
            elif size.op in _ARITHMETIC:
                found = getattr(operator, size.op)(*map(self.length, size.args))
            else:
                found = self.evaluate(size, ())
            self._lengths[size] = int(found)
        return self._lengths[size]

    def evaluate(self, node: Node, axes: Sequence[Axis]) -> np.ndarray:
        """A node that depends on the data alone, as an array with `axes`."""
        if node.op == "load" and [each.attr for each in node.args] == list(axes):
            found = self.values[node.attr.name][
                tuple(slice(self.length(each.size)) for each in axes)
            ]
            return np.asarray(found)
        arrays = (each.attr for each in reachable([node], with_sizes=True) if each.op == "load")
        signature = Signature(node.graph, dict.fromkeys(arrays))
        function = python.loaded(python.function_of_node(node, axes, signature, NUMPY))
        found = function(*self.arguments(signature))
        return np.broadcast_to(found, [self.length(axis.size) for axis in axes])

    def arguments(self, signature: Signature) -> list[Any]:
        """The arguments of a generated function that follow the variables."""
        arrays = (self.values[each.name] for each in signature.arrays if each.role == "data")
        data = [
            each.item() if each.dtype == np.int64 and not each.ndim else each for each in arrays
        ]
        return data + [self.length(size) for size in signature.loose_sizes]

    def points(self, x: ArrayLike, what: str = "point") -> np.ndarray:
        """`x` as float64, with the variables along its last axis."""
        try:
            points = np.asarray(x)
            if points.dtype.kind not in "fiubO" or (points.dtype == object and None in points):
                raise TypeError
            points = points.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"A {what} must be an array of real numbers.") from None
        if not points.ndim and self.dimension == 1:
            return points.reshape(1)
        if points.shape[-1:] != (self.dimension,):
            variables = zip(self.lowered.variables, self.shapes, strict=True)
            names = [each.name + (str(list(shape)) if shape else "") for each, shape in variables]
            listed = ", ".join(names if len(names) < 12 else [*names[:10], "..."])
            raise InputError(
                f"A {what} has {self.dimension} entries ({listed}), "
                f"and this array has shape {points.shape}.",
                f"Pass an array of shape (..., {self.dimension}).",
            )
        return points

    def by_name(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each variable's part of some flat points, in its own shape."""
        parts, start = {}, 0
        for variable, shape in zip(self.lowered.variables, self.shapes, strict=True):
            end = start + math.prod(shape)
            if shape:
                parts[variable.name] = points[..., start:end].reshape(points.shape[:-1] + shape)
            else:
                parts[variable.name] = points[..., start]
            start = end
        return parts

    def points_and_directions(self, x: ArrayLike, v: ArrayLike) -> tuple[np.ndarray, ...]:
        points, directions = self.points(x), self.points(v, "direction")
        try:
            return tuple(np.broadcast_arrays(points, directions))
        except ValueError:
            raise InputError(
                f"The points have shape {points.shape} and the directions {directions.shape}.",
                "Give one direction, or one for each point.",
            ) from None

    def _check_shapes(self) -> None:
        shaped = [
            (each, self.values[each.name].shape) for each in self.lowered.parameters if each.shape
        ]
        for array, shape in shaped:
            for size, length in zip(array.shape, shape, strict=False):
                if size.op == "size":
                    self._sizes.setdefault(size.attr, length)
        for array, shape in shaped:
            known = len(shape) == len(array.shape)
            if not known or shape != tuple(map(self.length, array.shape)):
                wanted = (
                    tuple(map(self.length, array.shape)) if known else f"{len(array.shape)} axes"
                )
                raise InputError(f"{array.name} has shape {shape}, and the formula needs {wanted}.")

    def _check_index(self, check: IndexCheck) -> None:
        index, length = check.position, self.length(check.length)
        found = np.asarray(
            self.evaluate(index, in_order(index.axes)) if index.axes else self.length(index)
        )
        if found.size and not 0 <= found.min() <= found.max() < length:
            worst = found.min() if found.min() < 0 else found.max()
            raise InputError(
                f"{to_text(check.element)} reaches position {worst}, "
                f"and {check.element.array} has positions 0 to {length - 1}.",
                "Indices count from 0 and never wrap. Narrow the sum's range, or mend the data.",
            )


def _converted(array: Array, value: Any) -> np.ndarray:
    given = np.asarray(value)
    if array.kind == "real":
        return given.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        whole = given.astype(np.int64, copy=False)
    if whole is not given and not np.array_equal(whole, given):
        raise InputError(f"{array.name} is used as an index or a limit, so it must be whole.")
    return whole
