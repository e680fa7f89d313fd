"""Families of vectors and matrices. A draw and each array parameter is a `Tabulated`.

The samplers take arrays with leading axes, and give one draw for each position along them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from sympy import Expr, KroneckerDelta, log, loggamma, oo, pi

from symderive.core.arrays import LogDet, Tabulated, Total
from symderive.core.families.family import Alias, Family, Parameter, where
from symderive.core.matrices import inverse, quadratic_form, reduced, spare_axes
from symderive.core.scope import Scope


def _log_det(matrix: Tabulated) -> Expr:
    return reduced(LogDet(matrix), Scope())


def _entrywise(build: Any, *arrays: Tabulated) -> Tabulated:
    """The array whose entries are `build` of those of `arrays`."""
    axes = spare_axes([axis.size for axis in arrays[0].axes], *arrays)
    return Tabulated(build(*(each.at(*(axis.index for axis in axes)) for each in arrays)), *axes)


def _total(build: Any, *arrays: Tabulated) -> Expr:
    table = _entrywise(build, *arrays)
    return Total.over(table.body, *table.axes)


def _batch(size: Any, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes) if size is None else tuple(np.atleast_1d(size))


def _normal_log_pdf(x: Tabulated, mean: Tabulated, covariance: Tabulated) -> Expr:
    square = quadratic_form(
        _entrywise(lambda at, centre: at - centre, x, mean), inverse(covariance)
    )
    return -square / 2 - _log_det(covariance) / 2 - x.axes[0].size * log(2 * pi) / 2


def _draw_normal(rng: Any, size: Any, mean: Any, covariance: Any) -> Any:
    shape = _batch(size, np.shape(mean)[:-1], np.shape(covariance)[:-2])
    # Round-off can leave a covariance such as K - K inv(C) K just short of positive definite.
    spectrum, vectors = np.linalg.eigh(covariance)
    noise = np.sqrt(np.maximum(spectrum, 0)) * rng.standard_normal((*shape, spectrum.shape[-1]))
    return mean + (vectors @ noise[..., None])[..., 0]


MULTIVARIATE_NORMAL = Family(
    "MultivariateNormal",
    (
        Parameter("mean", rank=1),
        Parameter("covariance", "positive definite", None, {"precision": inverse}, True, 2),
    ),
    lambda mean, covariance: (-oo, oo),
    _normal_log_pdf,
    lambda mean, covariance: (mean, covariance),
    lambda stats, mean, covariance: (stats.multivariate_normal, {"mean": mean, "cov": covariance}),
    _draw_normal,
    rule="the Gaussian integral",
    rank=1,
)


def log_beta(concentration: Tabulated) -> Expr:
    """The log of the integral that normalises a Dirichlet."""
    return _total(loggamma, concentration) - loggamma(_total(lambda a: a, concentration))


def _spread(p: Tabulated, weight: Expr) -> Tabulated:
    """`weight` times diag(p) - p p'."""
    rows, columns = spare_axes([p.axes[0].size] * 2, p, weight)
    own, other = p.at(rows.index), p.at(columns.index)
    return Tabulated(
        weight * own * (KroneckerDelta(rows.index, columns.index) - other), rows, columns
    )


def _dirichlet_moments(concentration: Tabulated) -> tuple[Tabulated, Tabulated]:
    total = _total(lambda a: a, concentration)
    mean = _entrywise(lambda a: a / total, concentration)
    return mean, _spread(mean, 1 / (total + 1))


def _draw_dirichlet(rng: Any, size: Any, concentration: Any) -> Any:
    a = np.asarray(concentration, float)
    shape = (*_batch(size, a.shape[:-1]), a.shape[-1])
    # In logs, since every Gamma draw of a small shape may underflow at once.
    logs = np.log(rng.gamma(a + 1, size=shape)) - rng.exponential(size=shape) / a
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


DIRICHLET = Family(
    "Dirichlet",
    (Parameter("concentration", "positive", rank=1),),
    lambda concentration: (0, 1),
    lambda x, concentration: (
        _total(lambda p, a: (a - 1) * log(p), x, concentration) - log_beta(concentration)
    ),
    _dirichlet_moments,
    lambda stats, concentration: (stats.dirichlet, {"alpha": concentration}),
    _draw_dirichlet,
    rule="the Dirichlet integral",
    rank=1,
    structure="simplex",
)

MULTINOMIAL = Family(
    "Multinomial",
    (Parameter("n", "count"), Parameter("p", "simplex", rank=1)),
    lambda n, p: (0, n),
    lambda x, n, p: loggamma(n + 1) + _total(lambda c, q: c * log(q) - loggamma(c + 1), x, p),
    lambda n, p: (_entrywise(lambda q: n * q, p), _spread(p, n)),
    lambda stats, n, p: (stats.multinomial, {"n": np.asarray(n).astype(int), "p": p}),
    lambda rng, size, n, p: rng.multinomial(np.asarray(n).astype(int), p, size),
    rule="the multinomial theorem",
    discrete=True,
    rank=1,
)


def log_wishart_integral(df: Expr, rate: Tabulated) -> Expr:
    """The log of the integral of det(Q)^((df - d - 1)/2) exp(-tr(rate Q)/2) over d by d Q."""
    d = rate.axes[0].size
    (axis,) = spare_axes([d], df, rate)
    gammas = d * (d - 1) * log(pi) / 4 + Total.over(loggamma((df - axis.index) / 2), axis)
    return df * d * log(2) / 2 - df * _log_det(rate) / 2 + gammas


def _wishart_log_pdf(x: Tabulated, df: Expr, scale: Tabulated) -> Expr:
    rate, d = inverse(scale), x.axes[0].size
    trace = _total(lambda a, b: a * b, rate, x)
    return (df - d - 1) * _log_det(x) / 2 - trace / 2 - log_wishart_integral(df, rate)


def _inverse_wishart_log_pdf(x: Tabulated, df: Expr, scale: Tabulated) -> Expr:
    trace, d = _total(lambda a, b: a * b, scale, inverse(x)), x.axes[0].size
    return -(df + d + 1) * _log_det(x) / 2 - trace / 2 - log_wishart_integral(df, scale)


def _with_crossed(scale: Tabulated, build: Any) -> Tabulated:
    """`build` of the square of each entry, and the product of the diagonal entries in line."""
    rows, columns = spare_axes([axis.size for axis in scale.axes], scale, build(1, 1))
    a, b = rows.index, columns.index
    return Tabulated(build(scale.at(a, b) ** 2, scale.at(a, a) * scale.at(b, b)), rows, columns)


def _wishart_moments(df: Expr, scale: Tabulated) -> tuple[Tabulated, Tabulated]:
    variance = _with_crossed(scale, lambda square, crossed: df * (square + crossed))
    return _entrywise(lambda entry: df * entry, scale), variance


def _inverse_wishart_moments(df: Expr, scale: Tabulated) -> tuple[Tabulated, Tabulated]:
    spare = df - scale.axes[0].size

    def variance(square: Expr, crossed: Expr) -> Expr:
        spread = (spare + 1) * square + (spare - 1) * crossed
        return where(spare > 3, spread / (spare * (spare - 1) ** 2 * (spare - 3)))

    mean = _entrywise(lambda entry: where(spare > 1, entry / (spare - 1)), scale)
    return mean, _with_crossed(scale, variance)


def _draw_wishart(rng: Any, size: Any, df: Any, scale: Any) -> Any:
    """Bartlett's decomposition."""
    d = np.shape(scale)[-1]
    shape = _batch(size, np.shape(df), np.shape(scale)[:-2])
    lengths = np.sqrt(rng.chisquare(np.asarray(df)[..., None] - np.arange(d), (*shape, d)))
    triangle = np.tril(rng.standard_normal((*shape, d, d)), -1) + lengths[..., None] * np.eye(d)
    root = np.linalg.cholesky(scale) @ triangle
    return root @ root.mT


_WISHART_PARAMETERS = Parameter("df", "positive"), Parameter("scale", "positive definite", rank=2)

WISHART = Family(
    "Wishart",
    _WISHART_PARAMETERS,
    lambda df, scale: (-oo, oo),
    _wishart_log_pdf,
    _wishart_moments,
    lambda stats, df, scale: (stats.wishart, {"df": float(df), "scale": scale}),
    _draw_wishart,
    rule="the Wishart integral",
    rank=2,
    structure="positive definite",
)

INVERSE_WISHART = Family(
    "InverseWishart",
    _WISHART_PARAMETERS,
    lambda df, scale: (-oo, oo),
    _inverse_wishart_log_pdf,
    _inverse_wishart_moments,
    lambda stats, df, scale: (stats.invwishart, {"df": float(df), "scale": scale}),
    lambda rng, size, df, scale: np.linalg.inv(_draw_wishart(rng, size, df, np.linalg.inv(scale))),
    rule="the Wishart integral",
    rank=2,
    structure="positive definite",
)

FAMILIES = (MULTIVARIATE_NORMAL, DIRICHLET, MULTINOMIAL, WISHART, INVERSE_WISHART)
ALIASES: tuple[Alias, ...] = ()
