"""A SciPy distribution for a log density that has no sampler of its own."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats.sampling import NumericalInversePolynomial, UNURANError

from symderive.core.errors import Unsupported
from symderive.reference.landmarks import grid
from symderive.reference.log_quadrature import log_integral

_MOST_VALUES = 1 << 20
_TOLERANCE = 1e-7


def by_inversion(
    log_density: Callable[[Any], Any], lower: float, upper: float, discrete: bool
) -> Any:
    """The distribution of a normalised log density, whose quantiles are tabulated and checked."""

    def log_f(x: Any) -> Any:
        with np.errstate(all="ignore"):
            found = np.broadcast_to(log_density(x), np.shape(x))
        return np.where(np.isnan(found), -np.inf, found)

    return (_tabulated if discrete else _interpolated)(log_f, lower, upper)


def _tabulated(log_f: Callable[[Any], Any], lower: float, upper: float) -> Any:
    reach = 64
    while reach <= _MOST_VALUES:
        first = lower if np.isfinite(lower) else min(upper, 0) - reach
        values = np.arange(first, min(upper, max(first, 0) + reach) + 1)
        masses = np.exp(log_f(values))
        if 1 - masses.sum() < _TOLERANCE**2 * 100:
            return stats.rv_discrete(values=(values.astype(int), masses / masses.sum()))()
        reach *= 4
    raise Unsupported("This distribution spreads over too many values to be tabulated.")


def _interpolated(log_f: Callable[[Any], Any], lower: float, upper: float) -> Any:
    points = np.array([x for x in grid(lower, upper) if lower < x < upper])
    centre = points[np.argmax(log_f(points) + np.log(np.gradient(points)))]
    failure = (
        "The quantiles of this distribution could not be tabulated. Use the density's .sample."
    )
    try:
        density = SimpleNamespace(logpdf=lambda x: float(log_f(x)))
        table = NumericalInversePolynomial(density, center=centre, domain=(lower, upper))
    except UNURANError:
        raise Unsupported(failure) from None
    # The table is built outwards from one point, and would miss a mode beyond a deep valley.
    if abs(np.exp(log_integral(log_f, lower, float(table.ppf(0.4)))) - 0.4) > _TOLERANCE:
        raise Unsupported(failure)

    class Interpolated(stats.rv_continuous):
        def _logpdf(self, x: Any) -> Any:
            return log_f(x)

        def _pdf(self, x: Any) -> Any:
            return np.exp(log_f(x))

        def _cdf(self, x: Any) -> Any:
            return table.cdf(x)

        def _ppf(self, q: Any) -> Any:
            return table.ppf(q)

    return Interpolated(a=lower, b=upper)()
