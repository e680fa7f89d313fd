"""A potential over free coordinates, with its derivatives: compiled, or from a black box."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import inf, isfinite
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import sympy

from symderive.codegen.kernel import compile_kernel
from symderive.core import limits
from symderive.core.arrays import Axis, Indicator, index, parts, symbol
from symderive.core.contractions import symbols_in
from symderive.core.errors import InputError, LimitError
from symderive.core.problem import Joint, Problem
from symderive.core.scope import Declaration, Scope
from symderive.inference.descent import Evaluate
from symderive.inference.entries import Named
from symderive.inference.least_squares import LeastSquares, residuals
from symderive.inference.transforms import FreeSpace
from symderive.numeric import adaptive
from symderive.numeric.box import as_point, call, call_or_nan

_CORNERS = (sympy.Abs, sympy.Max, sympy.Min)
_BREAKS = (*_CORNERS, sympy.Piecewise, sympy.sign, sympy.floor, sympy.ceiling, Indicator)
# The most entries of a Jacobian of residuals that are worth holding.
_JACOBIAN_ENTRIES = 20_000_000


class Surface:
    """Minus a log density, as a function of the coordinates of `space`.

    Attributes
    ----------
    work
        Roughly how many terms one value costs.
    may_break
        Whether the potential can have kinks or jumps.
    squares, all_squares
        Residuals to fit by least squares, and whether they are the whole potential.
    """

    evaluate: Evaluate
    joint: Joint | None = None
    work = 1
    may_break = False
    squares: LeastSquares | None = None
    all_squares = False

    def __init__(self, space: FreeSpace) -> None:
        self.space = space
        self.logs = space.bounded if space.bounded.any() else None
        if space.free.size > limits.LAPLACE_DIMENSION:
            raise LimitError(
                f"The density has {space.free.size} dimensions, and a fit takes at most "
                f"{limits.LAPLACE_DIMENSION}.",
                "Integrate some variables out, or sample.",
            )
        self.identity = np.eye(space.free.size, order="F")

    def values(self, u: np.ndarray) -> np.ndarray:
        """The potential at each row, and infinity where it is undefined."""
        raise NotImplementedError

    def hessian_error(self, u: np.ndarray) -> np.ndarray | float:
        """What the Hessian may be off by, beyond its rounding."""
        return 0.0

    def smoothed(self) -> Iterator[Evaluate]:
        """Potentials without corners that come ever closer to this one."""
        return iter(())


class Compiled(Surface):
    joint: Joint

    def __init__(self, joint: Joint) -> None:
        if not joint.scope.variables:
            raise InputError("The density has no variables.", "Declare them in `over`.")
        super().__init__(FreeSpace(joint))
        # A copy, so that the cache's entry goes when the user's density does.
        self.joint, space = replace(joint), self.space
        self._potential = Problem(-space.joint(jacobian=False).expr, space.scope, space.data)
        self._kernel = compile_kernel(self._potential, "native")
        self.evaluate = self._guarded if space.factor_rows else self._kernel.value_gradient_hessian
        self.work = max(space.free.size, sum(each.size for each in space.data.values.values()))
        self.may_break = any(isinstance(part, _BREAKS) for part in parts(self._potential.expr))
        variables = frozenset(each.symbol for each in joint.scope.variables)
        self._residuals, all_squares = residuals(joint.log.expr, variables)
        rows = max((len(each) for each in space.data.values.values() if each.ndim), default=1)
        if rows * space.free.size > _JACOBIAN_ENTRIES or len(self._residuals) > 8:
            self._residuals = []
        self.all_squares = all_squares and bool(self._residuals) and space.barrier == 0

    def __reduce__(self) -> tuple[type, tuple[Joint]]:
        return Compiled, (self.joint,)

    @cached_property
    def squares(self) -> LeastSquares | None:  # type: ignore[override]
        kernels = [compile_kernel(self.space.problem(each), "native") for each in self._residuals]
        return LeastSquares(kernels, self.space.free.size) if kernels else None

    def _is_singular(self, u: np.ndarray) -> Any:
        """Whether a positive definite matrix is so thin that its inverse is mostly rounding."""
        thin = False
        for diagonal, row in self.space.factor_rows:
            thin |= np.log(np.abs(u[..., row]).max(axis=-1) + 1e-300) > u[..., diagonal] + 14
        return thin

    def _guarded(self, u: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        f, g, h = self._kernel.value_gradient_hessian(u)
        return inf if self._is_singular(u) else f, g, h

    def values(self, u: np.ndarray) -> np.ndarray:
        found = self._kernel.value(u)
        return np.where(np.isnan(found) | self._is_singular(u), inf, found)

    def smoothed(self) -> Iterator[Evaluate]:
        width, problem = symbol("corner width"), self._potential

        def rounded(corner: Any) -> Any:
            if isinstance(corner, sympy.Abs):
                return sympy.sqrt(corner.args[0] ** 2 + width**2)
            sign, (top, *others) = 1 if isinstance(corner, sympy.Max) else -1, corner.args
            for other in others:
                top = (top + other + sign * sympy.sqrt((top - other) ** 2 + width**2)) / 2
            return top

        expr = problem.expr.replace(lambda part: isinstance(part, _CORNERS), rounded)
        parameters = (*problem.scope.parameters, Declaration(width.name))
        scope = replace(problem.scope, parameters=parameters)
        for power in range(3, -14, -1) if width in symbols_in(expr) else ():
            values = {**problem.data.values, width.name: np.array(10.0**power)}
            smooth = Problem(expr, scope, replace(problem.data, values=values))
            yield compile_kernel(smooth, "numpy").value_gradient_hessian


_compiled: WeakKeyDictionary[Joint, Compiled] = WeakKeyDictionary()


def unbound_names(joint: Joint) -> list[str]:
    """The parameters that the density needs and has no value for."""
    if joint in _compiled:
        return []
    variables = joint.scope.variables
    ends = (end for each in variables for end in (each.lower, each.upper))
    used = {each.name for expr in (joint.expr, *ends) for each in symbols_in(expr)}
    return [
        each.name for each in joint.scope.parameters if each.name in used - {*joint.data.values}
    ]


def compiled(joint: Joint) -> Compiled:
    """The joint's surface, which is compiled once."""
    if (surface := _compiled.get(joint)) is None:
        surface = _compiled[joint] = Compiled(joint)
    return surface


class BlackBox(Surface):
    """A log density that takes an array, or keywords where `start` is a mapping."""

    work = 10_000

    def __init__(self, function: Callable[..., Any], start: Any) -> None:
        named = isinstance(start, Mapping)
        given = {
            str(k): as_point(v, "The start") for k, v in (start if named else {"x": start}).items()
        }
        variables = tuple(
            Declaration(
                name, tuple(Axis(index(f"i{k}"), sympy.S(n)) for k, n in enumerate(v.shape))
            )
            for name, v in given.items()
        )
        super().__init__(FreeSpace(Joint(sympy.S.Zero, Scope(variables), in_logs=True)))
        self.start = self.space.declared.filled(given, "The start")

        def potential(u: np.ndarray) -> Any:
            values = Named(self.space.declared, u)
            return -call(lambda _: function(**values) if named else function(values["x"]), u)

        self._potential = potential
        if (first := call(potential, self.start)).size != 1:
            raise InputError(f"A log density is one number, but this has shape {first.shape}.")

    def values(self, u: np.ndarray) -> np.ndarray:
        found = [call_or_nan(self._potential, row) for row in u.reshape(-1, u.shape[-1])]
        return np.where(np.isnan(found), inf, found).reshape(u.shape[:-1])

    def evaluate(self, u: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:  # type: ignore[override]
        if not isfinite(value := float(self.values(u))):
            return value, u * np.nan, np.full((len(u), len(u)), np.nan)
        slope, curvature = adaptive.gradient_and_hessian(self._potential, u)
        # What the differences cannot tell from zero must not steer the search.
        known = np.where(np.abs(curvature.value) <= curvature.error, 0.0, curvature.value)
        return value, slope.value, known

    def hessian_error(self, u: np.ndarray) -> np.ndarray:
        return adaptive.hessian(self._potential, u).error
