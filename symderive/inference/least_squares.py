"""The squares in a log density, and Gauss-Newton descent on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy
from sympy import Expr, Symbol

from symderive.core.arrays import Axis, Total, substitute
from symderive.core.contractions import symbols_in
from symderive.inference.transforms import whole

if TYPE_CHECKING:
    from symderive.codegen.kernel import Kernel


class Term(NamedTuple):
    """``weight * residual**2`` inside `sums`, or `weight` alone where there is no residual."""

    weight: Expr
    residual: Expr | None
    sums: tuple[Total, ...]

    def summed(self, body: Expr) -> Expr:
        for total in reversed(self.sums):
            body = total.with_body(body)
        return body

    def tabulated(self, body: Expr) -> Expr:
        """The array of the summands."""
        axes = []
        for total in reversed(self.sums):
            body = substitute(body, {total.index: total.index + total.first})
            axes.append(Axis(total.index, total.last - total.first + 1))
        return whole(body, tuple(reversed(axes)))


def terms(
    expr: Expr,
    variables: frozenset[Symbol],
    weight: Expr = sympy.S.One,
    sums: tuple[Total, ...] = (),
) -> Iterator[Term]:
    """The terms of a log density that depend on the variables."""
    if not (symbols_in(expr) | symbols_in(weight)) & variables:
        return
    if isinstance(expr, sympy.Add):
        for each in expr.args:
            yield from terms(each, variables, weight, sums)
        return
    if isinstance(expr, Total) and expr.index not in symbols_in(weight):
        yield from terms(expr.body, variables, weight, (*sums, expr))
        return
    factors = sympy.Mul.make_args(expr)
    moving = [each for each in factors if symbols_in(each) & variables]
    for each in moving:
        if isinstance(each, sympy.Pow) and each.exp == 2:
            yield Term(weight * sympy.Mul(*(f for f in factors if f != each)), each.base, sums)
            return
    inner = [each for each in moving if isinstance(each, sympy.Add | Total)]
    if len(inner) == 1 and len(factors) > 1:
        rest = sympy.Mul(*(each for each in factors if each != inner[0]))
        yield from terms(inner[0], variables, weight * rest, sums)
    else:
        yield Term(weight * expr, None, sums)


def residuals(log: Expr, variables: frozenset[Symbol]) -> tuple[list[Expr], bool]:
    """Arrays of residuals, and whether the potential is half their sum of squares.

    Where it is not, they are those of the data, unweighted: least squares on them is a good start.
    """
    found = list(terms(log, variables))

    def is_box(term: Term) -> bool:
        ends = sympy.Tuple(*(end for total in term.sums for end in (total.first, total.last)))
        return not ends.has(sympy.oo, *(total.index for total in term.sums))

    squares = [(t, t.residual) for t in found if t.residual is not None and is_box(t)]
    if len(squares) == len(found) and not any(symbols_in(t.weight) & variables for t in found):
        return [t.tabulated(r * sympy.sqrt(-2 * t.weight)) for t, r in squares], True
    return [t.tabulated(r) for t, r in squares if t.sums and holds_data(r, variables)], False


def holds_data(residual: Expr, variables: frozenset[Symbol]) -> bool:
    return any(not each.is_integer for each in symbols_in(residual) - variables)


class LeastSquares:
    """Half the sum of squares of the kernels' values."""

    def __init__(self, kernels: Sequence[Kernel], dimension: int) -> None:
        self._kernels, self._dimension = kernels, dimension

    def residuals(self, u: np.ndarray) -> np.ndarray:
        if len(self._kernels) == 1:
            return np.asarray(self._kernels[0].value(u)).ravel()
        return np.concatenate([np.ravel(each.value(u)) for each in self._kernels])

    def jacobian(self, u: np.ndarray) -> np.ndarray:
        if len(self._kernels) == 1:
            return self._kernels[0].jacobian(u).reshape(-1, self._dimension)
        return np.vstack([each.jacobian(u).reshape(-1, self._dimension) for each in self._kernels])

    def evaluate(self, u: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """The value, the gradient, and the Hessian without the residuals' own curvature."""
        residuals, jacobian = self.residuals(u), self.jacobian(u)
        return residuals.dot(residuals) / 2, residuals.dot(jacobian), jacobian.T.dot(jacobian)

    def trust_region(self, u: np.ndarray, scale: float | str, most_calls: int) -> np.ndarray:
        """SciPy's reflective trust region, which holds its course from very poor starts."""
        from scipy.optimize import least_squares

        tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": None, "max_nfev": most_calls}
        try:
            return least_squares(self.residuals, u, self.jacobian, x_scale=scale, **tight).x
        except ValueError:  # The residuals or their slopes were not finite.
            return u
