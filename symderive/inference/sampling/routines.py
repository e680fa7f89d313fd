"""Formulas in a chain's state, as C functions that the loops can call."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from sympy import Basic

from symderive.calculus.derivatives import program
from symderive.calculus.lowering import lower_all
from symderive.calculus.program import Program
from symderive.codegen.bound import Bound
from symderive.codegen.native.kernel import pointer
from symderive.core.problem import Data
from symderive.core.scope import Scope
from symderive.inference.sampling.loops.basics import Call, evaluate


class Routine:
    """The values of `formulas` end to end, or one's value and its gradient `by` some names."""

    def __init__(
        self, formulas: Sequence[Basic], scope: Scope, data: Data, by: Collection[str] = ()
    ) -> None:
        first, *_ = lowered = lower_all(tuple(formulas), scope)
        with first.lock:
            bound = Bound(first, data.values, {s.name: n for s, n in data.sizes.items()})
            wanted = Program(first.graph, first.variables, tuple(each.value for each in lowered))
            if by:
                wanted = program(first, "value", "gradient", by=by)
            self._pointer = pointer(wanted, bound)
        self.size, self._dimension = self._pointer.size, bound.dimension

    def call(self, held: list[np.ndarray]) -> Call:
        """A call with working memory of its own, which lives as long as `held` does."""
        held.append(self._pointer.workspace())
        return Call(self._pointer.address, held[-1].ctypes.data)

    def __call__(self, state: np.ndarray) -> np.ndarray:
        assert len(state) >= self._dimension
        held: list[np.ndarray] = []
        out = np.empty(self.size)
        evaluate(self.call(held), np.ascontiguousarray(state, np.float64), out)
        return out
