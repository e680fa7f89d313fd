"""The value of an expression in float64, with the stable rewrites and no set-up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from sympy import Basic

from symderive.calculus.lowering import lower
from symderive.codegen.bound import Bound
from symderive.codegen.numpy_backend import generated
from symderive.core.problem import Problem
from symderive.core.scope import Scope


def evaluate(expr: Basic, scope: Scope, values: Mapping[str, Any]) -> np.ndarray:
    """A scalar or an array formula, with `values` by name, sizes included where no array has them.

    A scalar may be given a batch of values. Batches broadcast, and lead the result's shape.
    """
    lowered = lower(Problem(sympy.S(expr), scope.holding(scope.names)))
    for array in lowered.parameters:
        if array.kind == "int" and not array.shape and np.ndim(values.get(array.name, 0)):
            return _one_by_one(
                expr, scope, values, [a.name for a in lowered.parameters if not a.shape]
            )
    function, signature = generated(lowered, ("value",))
    sizes = {
        size.attr: int(values[size.attr]) for size in signature.loose_sizes if size.attr in values
    }
    with lowered.lock:
        for declared in scope:
            for axis, length in zip(
                declared.axes, np.shape(values.get(declared.name, 0)), strict=False
            ):
                if axis.size.is_Symbol:
                    sizes.setdefault(axis.size.name, length)
        arguments = Bound(lowered, values, sizes).arguments(signature)
    return np.asarray(function(*arguments))


def _one_by_one(
    expr: Basic, scope: Scope, values: Mapping[str, Any], names: list[str]
) -> np.ndarray:
    """A batch of indices or limits, which whole-array code cannot take at once."""
    batch = np.broadcast(*(values[name] for name in names), 0)
    found = np.array(
        [evaluate(expr, scope, {**values, **dict(zip(names, at, strict=False))}) for at in batch]
    )
    return found.reshape(batch.shape + found.shape[1:])
