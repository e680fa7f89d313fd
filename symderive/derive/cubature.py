"""Nested integrals as one, by the trapezoidal rule on a grid that is centred on the mass.

Each range is mapped onto the line, the highest mode is found, and the grid is laid along the axes
of its curvature with steps that widen outwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.optimize import minimize
from sympy import Expr, Mul, oo

from symderive.codegen.kernel import compile_kernel
from symderive.core.arrays import Indicator, substitute
from symderive.core.errors import Unsupported
from symderive.core.logs import log_of
from symderive.core.problem import Data, Problem
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import side

Function = Callable[[np.ndarray], np.ndarray]

MOST_DIMENSIONS = 5
_MOST_POINTS = 12_000_000
_NEGLIGIBLE = 32.0
_CLOSE, _TOO_ROUGH = 1e-10, 1e-2


class Mode(NamedTuple):
    """A local maximum. The columns of `axes` reach to where the log has fallen by about 1."""

    centre: np.ndarray
    height: float
    axes: np.ndarray


def flattened(integral: sympy.Integral) -> tuple[Expr, list[Sequence[Expr]]]:
    """The integrand of integrals that nest as factors, and their limits from the outermost in."""
    factors = list(Mul.make_args(integral.function))
    limits = list(reversed(integral.limits))
    for inner in [each for each in factors if isinstance(each, sympy.Integral)]:
        body, own = flattened(inner)
        if not {each[0] for each in own} & {each[0] for each in limits}:
            factors[factors.index(inner)] = body
            limits += own
    return Mul(*factors), limits


def cubature(integral: sympy.Integral, scope: Scope, data: Data) -> tuple[Expr, Expr]:
    """The integral, and a rougher value that differs from it by its likely error."""
    log, sign, names = _on_the_line(*flattened(integral), scope)
    own = Scope(tuple(map(Declaration, names)), tuple(d for d in scope if d.name in data.values))
    kernel = compile_kernel(Problem(log, own, data))
    signs = compile_kernel(Problem(sign, own, data)) if sign.free_symbols else None

    def log_f(points: np.ndarray) -> np.ndarray:
        return np.nan_to_num(kernel(points), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    with np.errstate(all="ignore"):
        top, *others = _modes(kernel, log_f, len(names))
        grid = _Grid(log_f, signs or (lambda _: float(sign)), top, _order(integral))
        total, error = grid.refined(others)
    scale = sympy.exp(sympy.Rational(top.height + np.linalg.slogdet(top.axes)[1]))
    return sympy.Rational(total) * scale, sympy.Rational(total + error) * scale


def _order(integral: sympy.Integral) -> int:
    if integral.has(Indicator, sympy.Piecewise, sympy.sign, sympy.floor, sympy.ceiling):
        return 1
    return 2 if integral.has(sympy.Abs, sympy.Max, sympy.Min) else 0


def _on_the_line(
    integrand: Expr, limits: list[Sequence[Expr]], scope: Scope
) -> tuple[Expr, Expr, list[str]]:
    """The log size and the sign of the integrand, in variables that have no bounds."""
    point: dict[Expr, Expr] = {}
    stretches, declared = [], []
    for x, *ends in limits:
        declared.append(Declaration(x.name, (), *ends))
        lower, upper = (substitute(end, point) for end in ends)
        if lower is -oo and upper is oo:
            continue
        if lower is -oo or upper is oo:
            point[x], stretch = upper - sympy.exp(x) if lower is -oo else lower + sympy.exp(x), x
        else:
            point[x] = lower + (upper - lower) / (1 + sympy.exp(-x))
            stretch = sympy.log(upper - lower) + x - 2 * sympy.log(1 + sympy.exp(x))
        stretches.append(stretch)
    names = [each.name for each in declared]
    inside = Scope(tuple(declared), tuple(each for each in scope if each.name not in names))
    factors = [(each, side(each, inside)) for each in Mul.make_args(integrand)]
    sign = Mul(*(known or sympy.sign(each) for each, known in factors))
    log = log_of(sympy.Abs(integrand, evaluate=False), inside)
    return substitute(log, point) + sympy.Add(*stretches), substitute(sign, point), names


def _modes(kernel: Any, log_f: Function, dimension: int) -> list[Mode]:
    """The maxima reached from the best trial points at each of several scales, highest first."""

    def downhill(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = kernel.value_and_gradient(point)
        return (-value, -np.nan_to_num(slope)) if np.isfinite(value) else (1e300, 0 * point)

    rng, found = np.random.default_rng(0), list[Mode]()
    for scale in (1, 4, 20, 100, 1000):
        trials = scale * rng.standard_normal((500, dimension))
        heights = log_f(trials)
        for start in trials[np.argsort(-heights)[[0, 5, 20, 60]]]:
            centre = minimize(downhill, start, jac=True, method="BFGS").x
            if np.isfinite(height := float(log_f(centre))):
                found.append(Mode(centre, height, _axes(kernel, log_f, centre, height)))
    if not found:
        raise Unsupported("The integrand is 0 wherever it was tried.")
    found.sort(key=lambda mode: -mode.height)
    return [mode for mode in found if mode.height > found[0].height - _NEGLIGIBLE]


def _axes(kernel: Any, log_f: Function, centre: np.ndarray, height: float) -> np.ndarray:
    directions = np.linalg.eigh(np.nan_to_num(kernel.hessian(centre)))[1]
    ladder = 2.0 ** np.arange(-40, 40, 0.5)
    steps = ladder[:, None, None] * directions.T
    level = np.maximum(log_f(centre + steps), log_f(centre - steps))
    return directions * ladder[np.argmax(level < height - 1, axis=0)]


class _Grid:
    """Points centre + axes · sinh(t), for t on a regular grid within `reach` along each axis.

    `order` is the power of the step to which the error falls, or 0 for a smooth integrand.
    """

    def __init__(
        self, log_f: Function, sign: Callable[[np.ndarray], Any], mode: Mode, order: int
    ) -> None:
        self.log_f, self.sign, self.mode, self.order = log_f, sign, mode, order
        self.reach = np.full(len(mode.centre), 3.0)

    def _slabs(self, step: float) -> Iterator[np.ndarray]:
        first, *others = (np.arange(-reach, reach + step / 2, step) for reach in self.reach)
        for chunk in np.array_split(first, len(first) if len(others) > 1 else 1):
            yield np.stack(np.meshgrid(chunk, *others, indexing="ij"), -1).reshape(
                -1, len(self.reach)
            )

    def sums(self, step: float) -> tuple[float, float, np.ndarray]:
        """The integral, that of the absolute value, and how much of it is on each pair of faces."""
        total, mass, faces = 0.0, 0.0, np.zeros_like(self.reach)
        for t in self._slabs(step):
            points = self.mode.centre + np.sinh(t) @ self.mode.axes.T
            stretch = np.log(step * np.cosh(t)).sum(axis=1)
            weights = np.exp(self.log_f(points) - self.mode.height + stretch)
            total += np.sum(np.where(weights > 0, weights * self.sign(points), 0))
            mass += weights.sum()
            faces += weights @ (np.abs(t) > self.reach - step / 2)
        return total, mass, faces

    def _fits(self, step: float) -> bool:
        return math.prod(2 * self.reach / step + 1) <= _MOST_POINTS and step > 1e-5

    def _resolves(self, other: Mode, step: float) -> bool:
        place = np.linalg.solve(self.mode.axes, other.centre - self.mode.centre)
        spacing = self.mode.axes * step * np.hypot(1, place)
        within = np.all(np.arcsinh(np.abs(place)) < self.reach)
        return bool(within and np.abs(np.linalg.solve(other.axes, spacing)).max() < 2)

    def refined(self, others: list[Mode]) -> tuple[float, float]:
        """The integral and its error, once the grid is wide enough and as fine as it may be."""
        step = 0.5
        total, mass, faces = self.sums(step)
        while np.any(wide := faces > _CLOSE * mass / 1000) and self.reach.max() < 30:
            self.reach += 1.0 * wide
            if not self._fits(step / 2):
                break
            total, mass, faces = self.sums(step)
        error, change = math.inf, 0.0
        while self._fits(step / 2) and not error <= _CLOSE * mass:
            step, before, earlier = step / 2, total, change
            total, mass, faces = self.sums(step)
            change = abs(total - before)
            # A smooth integrand doubles its digits at each halving, but across a jump the error
            # only halves, and two grids may agree by chance.
            floor = step**self.order * mass if self.order else earlier**2 / mass
            error = max(change, floor, _CLOSE * mass / 1000) + faces.sum() / step
            if not all(self._resolves(other, step) for other in others):
                error = math.inf
        if not error < _TOO_ROUGH * mass:
            raise Unsupported(
                "The integral could not be found numerically: its mass is too spread out, or lies "
                "in separate places. Use .sample()."
            )
        return float(total), float(error)
