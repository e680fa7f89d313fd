"""Checks of hand-written derivatives, and Laplace fits of functions that we cannot see into."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symderive.api.density import Density
from symderive.api.formula import Formula
from symderive.core.errors import InputError
from symderive.inference.entries import Entries
from symderive.numeric import adaptive
from symderive.numeric.adaptive import Estimate
from symderive.numeric.box import as_point, call
from symderive.numeric.comparison import Comparison, compare
from symderive.numeric.noise import noise_of_entries

if TYPE_CHECKING:
    from symderive.inference.laplace import Laplace


def as_formula(subject: Formula | Density | str) -> Formula:
    """A formula as it is, a density as its log, and text as a formula in all its names."""
    if isinstance(subject, Density):
        return subject.log
    return subject if isinstance(subject, Formula) else Formula(subject)


def point_of(formula: Formula, at: Any) -> tuple[Entries, np.ndarray]:
    """The formula's variables as one vector, from values by name or in order."""
    entries = Entries(formula.problem.scope.variables, formula.problem.data)
    point = entries.filled(at if isinstance(at, Mapping) else as_point(at).ravel(), "The point")
    if not np.isfinite(point).all():
        name = entries.names[np.isfinite(point).argmin()]
        raise InputError(
            f"The point has no finite value for {name}.", "Give one for each variable."
        )
    return entries, point


def _on_any_shape(kernel: Callable[[np.ndarray], Any]) -> Callable[[Any], Any]:
    return lambda at: kernel(np.ravel(at))


def _compare(function: Any, claim: Any, x: Any, order: int) -> Comparison:
    by_differences = adaptive.hessian if order == 2 else adaptive.jacobian
    if isinstance(claim, Formula):
        claim = _on_any_shape(claim.compile("numpy"))
    if not isinstance(function, Formula | Density | str):
        return compare(lambda at: by_differences(function, at), claim, as_point(x))
    formula = as_formula(function)
    kernel, point = formula.compile("numpy"), point_of(formula, x)[1]
    point = point if isinstance(x, Mapping) else point.reshape(np.shape(x))
    value = _on_any_shape(kernel)
    shape = np.shape(value(point))
    method = kernel.hessian if order == 2 else kernel.jacobian if shape else kernel.gradient

    def derivative(at: Any) -> Any:
        return method(np.ravel(at)).reshape(shape + point.shape * order)

    def exact(at: np.ndarray) -> Estimate:
        found = call(derivative, at)
        if not (np.isfinite(value(at)).all() and np.isfinite(found).all()):
            raise InputError(f"The formula has no derivative at {at}.", "Choose another point.")
        noise = noise_of_entries(derivative, at, found.ravel()).reshape(found.shape)
        return Estimate(found, noise, np.full(found.shape, np.inf), 0, 0.0, {}, ())

    verdict = compare(exact, claim, point)
    if verdict.wrong and (there := verdict.wrong[0].point).size <= 50:
        # At a kink the formula's derivative is only our convention.
        if (measured := by_differences(value, there)).kinks:
            return Comparison("undecided", f"{measured.notes[0]} Check at another point.")
    return verdict


def check_gradient(function: Any, gradient: Any, x: Any) -> Comparison:
    """Compare a hand-written gradient with the true one, at `x` and at two points nearby.

    The tolerance is the measured noise of both functions, so float32 code needs no setting.

    Parameters
    ----------
    function
        A Python function of an array, a `Formula`, or a `Density`, which stands for its log. If it
        has several values, `gradient` is its Jacobian.
    gradient
        A Python function of the same array, a `Formula`, or the claimed value at `x`.
    x
        The point. For a formula it may also be a dict by name.

    Examples
    --------
    >>> import numpy as np, symderive as sd
    >>> sd.check_gradient(np.sin, lambda x: -np.cos(x), 0.5).reason
    'the sign is wrong.'
    """
    return _compare(function, gradient, x, 1)


def check_hessian(function: Any, hessian: Any, x: Any) -> Comparison:
    """As `check_gradient`, for the matrix of second derivatives.

    Examples
    --------
    >>> import symderive as sd
    >>> f = sd.Formula("x^2 y", over="x, y")
    >>> sd.check_hessian(f, lambda v: [[2 * v[1], 2 * v[0]], [2 * v[0], 0]], [1, 2]).status
    'confirmed'
    """
    return _compare(function, hessian, x, 2)


def assert_gradient(function: Any, gradient: Any, x: Any) -> None:
    """Raise AssertionError with the diagnosis, unless `check_gradient` confirms the gradient."""
    __tracebackhide__ = True
    if not (verdict := check_gradient(function, gradient, x)):
        raise AssertionError(f"The gradient is {verdict}")


def assert_hessian(function: Any, hessian: Any, x: Any) -> None:
    """Raise AssertionError with the diagnosis, unless `check_hessian` confirms the Hessian."""
    __tracebackhide__ = True
    if not (verdict := check_hessian(function, hessian, x)):
        raise AssertionError(f"The Hessian is {verdict}")


def laplace(function: Callable[..., Any], start: Any) -> Laplace:
    """The mode and the Laplace approximation of a log density that is a Python function.

    Parameters
    ----------
    function
        The log density. Outside the support it may raise, or return NaN or minus infinity.
    start
        Where to search from. With a dict, the function is called with those keywords. Otherwise it
        is called with one array or number, which results name "x".

    Examples
    --------
    >>> import math, symderive as sd
    >>> fit = sd.laplace(lambda r: 4 * math.log(r) - 2 * r, {"r": 1})
    >>> round(fit.mode["r"], 6), round(fit.sd["r"], 6)
    (2.0, 1.0)
    """
    from symderive.inference.laplace import Laplace
    from symderive.inference.modes import numeric_mode
    from symderive.inference.surface import BlackBox

    if isinstance(function, Density | Formula) or not callable(function):
        raise InputError("sd.laplace takes a Python function.", "A Density has its own .laplace().")
    surface = BlackBox(function, start)
    return Laplace(numeric_mode(surface, surface.start))
