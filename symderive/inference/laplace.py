"""The Gaussian that matches a density's curvature at its mode."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import log, pi
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sympy import Basic

from symderive.codegen.kernel import compile_kernel
from symderive.core.display import Block, Described
from symderive.core.errors import InputError, Unsupported
from symderive.core.problem import Joint
from symderive.inference import geometry
from symderive.inference.derived import read_derived
from symderive.inference.entries import Named
from symderive.inference.fit_report import as_dict, report
from symderive.inference.goodness import ChiSquare, chi_square
from symderive.inference.identification import Combination, Ridge, leading_one
from symderive.inference.modes import Mode, numeric_mode
from symderive.inference.quality import Quality, assess
from symderive.inference.summit import split
from symderive.inference.surface import compiled, unbound_names
from symderive.numeric.adaptive import jacobian

if TYPE_CHECKING:
    from symderive.inference.exact_laplace import ExactLaplace

CURVATURES = ("observed", "expected")


class Propagated(NamedTuple):
    """A derived quantity at the mode, with its deviation to first order."""

    value: Any
    sd: Any
    covariance: Any


class Laplace(Described):
    """A Gaussian approximation. Matrices follow `names`: the variables in order, flattened.

    A deviation is infinite for an entry that the density does not identify, and NaN where no
    Gaussian applies: on the boundary, or at a kink. The fit is `regular` if neither happens.

    Examples
    --------
    >>> import symderive as sd
    >>> fit = sd.Density("x^4 exp(-2x)", over="x > 0").laplace()
    >>> round(fit.mode["x"], 9), round(fit.sd["x"], 9)
    (2.0, 1.0)
    """

    def __init__(self, mode: Mode, curvature: str = "observed") -> None:
        self.mode, self.curvature = mode, curvature
        self._space, self._summit = mode.surface.space, mode.summit
        if curvature == "expected" and mode.status != "kink":
            self._take_expected()
        self.regular = self._summit.status == "interior"

    def _take_expected(self) -> None:
        from symderive.inference.expected import information

        assert self.mode.surface.joint is not None
        inside = Named(self._space.declared, self._space.to_declared(self._summit.u))
        declared = information(self.mode.surface.joint, inside)
        hessian = self._slopes.T @ declared @ self._slopes
        if not np.isfinite(hessian).all():
            raise Unsupported('The expected curvature is not finite at the mode. Use "observed".')
        summit = self._summit
        if summit.status == "boundary":
            assert summit.null is not None
            free = np.linalg.svd(summit.null)[0][:, summit.null.shape[1] :]
            root = free @ split(free.T @ hessian @ free).root if free.size else free
        else:
            root, null = split(hessian)
            if null.size and summit.null is None:
                summit = summit._replace(status="flat", null=null)
        self._summit = summit._replace(hessian=hessian, covariance=root @ root.T)

    @cached_property
    def _slopes(self) -> np.ndarray:
        return self._space.jacobian(self._summit.u)

    @cached_property
    def _inverse_slopes(self) -> np.ndarray:
        sizes = np.abs(self._slopes).max(axis=1) + 1e-300
        return (
            self._slopes
            if self._space.is_identity
            else np.linalg.pinv(self._slopes / sizes[:, None]) / sizes
        )

    @cached_property
    def _spread(self) -> np.ndarray:
        """The covariance of the directions that have one."""
        if self._space.is_identity:
            return self._summit.covariance
        return self._slopes @ self._summit.covariance @ self._slopes.T

    @cached_property
    def ridge(self) -> Ridge | None:
        null, hessian = self._summit.null, self._summit.hessian
        if null is None:
            return None
        curvatures = np.abs(hessian.diagonal())
        units = np.where(curvatures > 1e-290, curvatures, 1.0) ** -0.5
        if (heading := self._summit.heading) is not None:
            # What is left once the way to the boundary is taken out.
            basis = np.linalg.qr(null / units[:, None])[0]
            basis[heading != 0] = 0
            vectors, shares, _ = np.linalg.svd(basis, full_matrices=False)
            null = units[:, None] * vectors[:, shares > 0.5]
            if not null.size or any(each.structure for each in self._space.declared.variables):
                return None
        return Ridge(
            self.mode, self._slopes @ null, np.abs(self._slopes) @ units + 1e-300, self._spread
        )

    def _marked(self, deviations: np.ndarray) -> np.ndarray:
        if self.ridge:
            deviations[self.ridge.unidentified] = np.inf
        deviations[self.mode.on_boundary | (self.mode.status == "kink")] = np.nan
        return deviations

    @property
    def names(self) -> tuple[str, ...]:
        return self._space.declared.names

    @property
    def covariance(self) -> np.ndarray:
        """Minus the inverse of the Hessian of the log density."""
        covariance = self._spread.copy()
        if not self.regular:
            variances = self._marked(covariance.diagonal().copy())
            covariance[~np.isfinite(variances + variances[:, None])] = np.nan
            np.fill_diagonal(covariance, variances)
        return covariance

    @cached_property
    def sd(self) -> Named:
        """The marginal deviations: each entry's error with the others unknown."""
        deviations = np.sqrt(np.abs(self._spread.diagonal()))
        return Named(self._space.declared, deviations if self.regular else self._marked(deviations))

    @property
    def hessian(self) -> np.ndarray:
        """The Hessian of the log density at the mode, or its expectation."""
        return -self._inverse_slopes.T @ self._summit.hessian @ self._inverse_slopes

    @cached_property
    def conditional_sd(self) -> Named:
        """Each entry's error with the others held at the mode. It is never the larger."""
        share = np.einsum("ij,ji->i", self._slopes, self._inverse_slopes)
        with np.errstate(all="ignore"):
            return Named(
                self._space.declared, self._marked(share / np.sqrt(-self.hessian.diagonal()))
            )

    @property
    def correlation(self) -> np.ndarray:
        deviations = np.asarray(self.sd)
        with np.errstate(all="ignore"):
            return self.covariance / deviations / deviations[:, None]

    @cached_property
    def log_evidence(self) -> float:
        """The log of the Gaussian's integral. It is NaN unless the fit is regular."""
        if not self.regular:
            return np.nan
        space, summit = self._space, self._summit
        volume = 0.0 if space.is_identity else float(space.log_jacobian(summit.u))
        width = len(summit.u) * log(2 * pi) - np.linalg.slogdet(summit.hessian)[1]
        return float(self.mode.log_density + width / 2 + volume)

    @cached_property
    def chi_square(self) -> ChiSquare | None:
        """The goodness of fit, for Normal data with known deviations and no priors. Else None."""
        return chi_square(self.mode)

    def log_gaussian(self, x: np.ndarray) -> np.ndarray:
        """The log of the normalised approximation at points of shape ``(..., d)``."""
        gaps = x - self.mode.vector
        square = np.einsum("...i,...i->...", gaps @ self.hessian, gaps)
        return self.mode.log_density - self.log_evidence + square / 2

    @property
    def flat_directions(self) -> tuple[dict[str, float], ...]:
        """The directions without curvature, each as the move of the entries that take part."""
        rows = map(leading_one, self.ridge.directions if self.ridge else ())
        return tuple({self.names[at]: float(row[at]) for at in np.flatnonzero(row)} for row in rows)

    @cached_property
    def identified(self) -> tuple[Combination, ...]:
        """The combinations of unidentified entries that do have a deviation."""
        return tuple(self.ridge.combinations()) if self.ridge else ()

    def _require(self, finite: Any, what: str) -> None:
        if not finite:
            raise Unsupported(f"This fit has no {what}. {' '.join(self.mode.notes)}")

    @property
    def principal_axes(self) -> geometry.PrincipalAxes:
        self._require(self.regular, "principal axes")
        return geometry.principal_axes(self._spread)

    def pair(self, x: object = None, y: object = None) -> list[int]:
        """The positions of two named entries, or of the first two."""
        if len(self.names) < 2 or (x is None) != (y is None) or (x is not None and x == y):
            raise InputError(
                "This needs two different entries.", f"The fit has {', '.join(self.names[:8])}."
            )
        return [0, 1] if x is None else [self._space.declared.position(name) for name in (x, y)]

    def ellipse(
        self, x: object = None, y: object = None, probability: float = 0.95
    ) -> geometry.Ellipse:
        """The ellipse that holds `probability` of the approximate marginal of two entries."""
        pair = self.pair(x, y)
        covariance = self.covariance[np.ix_(pair, pair)]
        self._require(np.isfinite(covariance).all(), "such ellipse")
        return geometry.ellipse(self.mode.vector[pair], covariance, probability)

    def propagate(self, formula: Any) -> Propagated:
        """The value and deviation of a formula, or of a function of the variables by keyword.

        Examples
        --------
        >>> import symderive as sd
        >>> fit = sd.Density("x^4 exp(-2x)", over="x > 0").laplace()
        >>> round(fit.propagate("x^2").sd, 9)
        4.0
        """
        value, slopes = self._linearised(formula)
        if not np.isfinite(value).all():
            raise InputError(f"The quantity is {value} at the mode.", "Check its domain.")
        shape, slopes = np.shape(value), slopes.reshape(-1, len(self.names))
        covariance = slopes @ self._spread @ slopes.T
        deviations = np.sqrt(np.abs(covariance.diagonal()))
        if self.ridge:
            deviations[self.ridge.moves(slopes)] = np.inf
        deviations[slopes[:, self.mode.on_boundary].any(axis=1)] = np.nan
        covariance[~np.isfinite(deviations + deviations[:, None])] = np.nan
        np.fill_diagonal(covariance, deviations**2)
        found = value, deviations.reshape(shape), covariance.reshape(shape * 2)
        return Propagated(*(each if shape else float(each) for each in found))

    def _linearised(self, formula: Any) -> tuple[Any, np.ndarray]:
        joint, x = self.mode.surface.joint, self.mode.vector
        if callable(formula) and not hasattr(formula, "_sympy_") and not isinstance(formula, Basic):

            def function(at: np.ndarray) -> Any:
                return formula(**Named(self._space.declared, at))

            return np.asarray(function(x), float), np.asarray(jacobian(function, x))
        scope = joint.scope if joint else self._space.scope
        if isinstance(formula, str):
            formula = self._space.declared.by_position(formula)
        problem = read_derived(formula, scope, joint.definitions if joint else ())
        kernel = compile_kernel(replace(problem, data=self._space.data), "numpy")
        value = kernel(x)
        return value, kernel.jacobian(x) if np.ndim(value) else kernel.gradient(x)

    def quality(self, points: int | None = None) -> Quality:
        """Compare with the density itself, evaluated at about `points` points for each mode."""
        self._require(self.regular, "Gaussian to compare")
        return assess(self, points) if points else self._quality

    @cached_property
    def _quality(self) -> Quality:
        return assess(self, None)

    @cached_property
    def exact(self) -> ExactLaplace:
        """The same fit in closed form, with its steps. Raises `Unsupported` if there is none."""
        from symderive.inference.exact_laplace import exact_laplace

        if self.mode.surface.joint is None:
            raise Unsupported("A black box has no closed form.")
        return exact_laplace(self.mode.surface.joint, self.curvature)

    def describe(self) -> list[Block]:
        return report(self)

    def to_dict(self) -> dict[str, Any]:
        return as_dict(self)


def laplace(joint: Joint, start: Any = None, curvature: str = "observed") -> Laplace | ExactLaplace:
    """The approximation: in closed form where a parameter has no value, and else in numbers."""
    if curvature not in CURVATURES:
        raise InputError(f"There is no curvature {curvature!r}.", 'Use "observed" or "expected".')
    if unbound_names(joint):
        from symderive.inference.exact_laplace import exact_laplace

        return exact_laplace(joint, curvature)
    return Laplace(numeric_mode(compiled(joint), start), curvature)
