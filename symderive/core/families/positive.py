"""Families on a half line."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sympy import (
    Expr,
    S,
    besselk,
    beta,
    exp,
    gamma,
    log,
    lowergamma,
    nan,
    oo,
    pi,
    sqrt,
    uppergamma,
)

from symderive.core.families.family import (
    RATE,
    SCALE,
    SHAPE,
    SHIFT,
    Alias,
    Family,
    Parameter,
    variance_parameter,
    where,
)
from symderive.core.families.line import gaussian, interval, log_beta, normal_log_pdf
from symderive.core.families.statistics import (
    LINEAR,
    LOG,
    LOG_SQUARED,
    RECIPROCAL,
    Kernel,
    Reading,
    Statistic,
)
from symderive.core.logs import loggamma


def half_line(**_: Expr) -> tuple[int, Expr]:
    return 0, oo


def on_half_line(kernel: Kernel, *statistics: Statistic | None) -> tuple[Expr, ...] | None:
    """The coefficients, if the support is 0..oo and all the statistics but the first occur."""
    present = all(each in kernel.terms for each in statistics[1:])
    if not (present and kernel.lower == 0 and kernel.upper is oo):
        return None
    return kernel.only(*filter(None, statistics))


def _read_gamma(kernel: Kernel) -> Reading | None:
    if not (found := on_half_line(kernel, LOG, LINEAR)):
        return None
    shape, rate = found[0] + 1, -found[1]
    return Reading({"shape": shape, "rate": rate}, lambda: gamma(shape) * rate**-shape)


GAMMA = Family(
    "Gamma",
    (SHAPE, RATE, SHIFT),
    half_line,
    lambda x, shape, rate: shape * log(rate) - loggamma(shape) + (shape - 1) * log(x) - rate * x,
    lambda shape, rate: (shape / rate, shape / rate**2),
    lambda stats, shape, rate: (stats.gamma, {"a": shape, "scale": 1 / rate}),
    read=_read_gamma,
    rule="the Gamma integral",
)


def incomplete_gamma(shape: Expr, rate: Expr, lower: Expr, upper: Expr) -> Expr:
    """The integral of x^(shape - 1) exp(-rate x) between limits that are not negative."""
    if shape.is_Rational and shape > 2000 and (lower, upper) != (0, oo):
        shape = shape.evalf(30)  # SymPy would write out a term for each unit of an exact shape
    if lower == 0:
        return (gamma(shape) if upper is oo else lowergamma(shape, rate * upper)) * rate**-shape
    beyond = 0 if upper is oo else uppergamma(shape, rate * upper)
    return (uppergamma(shape, rate * lower) - beyond) * rate**-shape


def _truncated_gamma_moments(shape: Expr, **p: Expr) -> tuple[Expr, Expr]:
    mass, first, second = (incomplete_gamma(shape + order, **p) for order in range(3))
    return first / mass, second / mass - (first / mass) ** 2


def _read_truncated_gamma(kernel: Kernel) -> Reading | None:
    found = kernel.only(LOG, LINEAR)
    if not (found and found[1]) or kernel.lower is -oo or (kernel.lower, kernel.upper) == (0, oo):
        return None
    p = {"shape": found[0] + 1, "rate": -found[1], "lower": kernel.lower, "upper": kernel.upper}
    needs = p["shape"], p["rate"], kernel.lower or S.One
    return Reading(p, lambda: incomplete_gamma(**p), needs)


@cache
def _truncated_gamma_distribution() -> Any:
    from scipy import special, stats

    def tail(shape: Any, lower: Any, x: Any) -> Any:
        """The distribution function up to a constant, from the side that does not cancel."""
        return np.where(lower > shape, -special.gammaincc(shape, x), special.gammainc(shape, x))

    def share(shape: Any, lower: Any, upper: Any) -> Any:
        return tail(shape, lower, upper) - tail(shape, lower, lower)

    class TruncatedGamma(stats.rv_continuous):
        def _argcheck(self, shape: Any, lower: Any, upper: Any) -> Any:
            return (shape > 0) & (lower >= 0) & (upper > lower)

        def _get_support(self, shape: Any, lower: Any, upper: Any) -> Any:
            return lower, upper

        def _logpdf(self, x: Any, shape: Any, lower: Any, upper: Any) -> Any:
            return stats.gamma.logpdf(x, shape) - np.log(share(shape, lower, upper))

        def _pdf(self, x: Any, shape: Any, lower: Any, upper: Any) -> Any:
            return np.exp(self._logpdf(x, shape, lower, upper))

        def _cdf(self, x: Any, shape: Any, lower: Any, upper: Any) -> Any:
            return share(shape, lower, x) / share(shape, lower, upper)

        def _ppf(self, q: Any, shape: Any, lower: Any, upper: Any) -> Any:
            level = tail(shape, lower, lower) + q * share(shape, lower, upper)
            from_above = special.gammainccinv(shape, -level)
            return np.where(lower > shape, from_above, special.gammaincinv(shape, level))

        def _munp(self, order: Any, shape: Any, lower: Any, upper: Any) -> Any:
            ratio = share(shape + order, lower, upper) / share(shape, lower, upper)
            return special.poch(shape, order) * ratio

    return TruncatedGamma(name="truncated_gamma")


TRUNCATED_GAMMA = Family(
    "TruncatedGamma",
    (SHAPE, RATE, Parameter("lower", "nonnegative", S.Zero), Parameter("upper", default=oo), SHIFT),
    interval,
    lambda x, **p: (p["shape"] - 1) * log(x) - p["rate"] * x - log(incomplete_gamma(**p)),
    _truncated_gamma_moments,
    lambda stats, shape, rate, lower, upper: (
        _truncated_gamma_distribution(),
        {"shape": shape, "lower": rate * lower, "upper": rate * upper, "scale": 1 / rate},
    ),
    read=_read_truncated_gamma,
    rule="the incomplete Gamma integral",
)


def _read_inverse_gamma(kernel: Kernel) -> Reading | None:
    if not (found := on_half_line(kernel, LOG, RECIPROCAL)):
        return None
    shape, scale = -found[0] - 1, -found[1]
    return Reading({"shape": shape, "scale": scale}, lambda: gamma(shape) * scale**-shape)


INVERSE_GAMMA = Family(
    "InverseGamma",
    (SHAPE, SCALE, SHIFT),
    half_line,
    lambda x, shape, scale: shape * log(scale) - loggamma(shape) - (shape + 1) * log(x) - scale / x,
    lambda shape, scale: (
        where(shape > 1, scale / (shape - 1)),
        where(shape > 2, scale**2 / ((shape - 1) ** 2 * (shape - 2)), where(shape > 1, oo, nan)),
    ),
    lambda stats, shape, scale: (stats.invgamma, {"a": shape, "scale": scale}),
    read=_read_inverse_gamma,
    rule="the Gamma integral in the reciprocal",
)


def _read_log_normal(kernel: Kernel) -> Reading | None:
    if not (found := on_half_line(kernel, LOG, LOG_SQUARED)):
        return None
    normal = gaussian(found[0] + 1, found[1])
    return normal._replace(parameters={f"log_{name}": v for name, v in normal.parameters.items()})


LOG_NORMAL = Family(
    "LogNormal",
    (Parameter("log_mean"), variance_parameter("log_variance"), SHIFT),
    half_line,
    lambda x, log_mean, log_variance: normal_log_pdf(log(x), log_mean, log_variance) - log(x),
    lambda log_mean, log_variance: (
        exp(log_mean + log_variance / 2),
        (exp(log_variance) - 1) * exp(2 * log_mean + log_variance),
    ),
    lambda stats, log_mean, log_variance: (
        stats.lognorm,
        {"s": log_variance**0.5, "scale": np.exp(log_mean)},
    ),
    read=_read_log_normal,
    rule="the Gaussian integral in the log",
)


def _read_pareto(kernel: Kernel) -> Reading | None:
    found = kernel.only(LOG)
    if not (found and found[0] and kernel.upper is oo) or kernel.lower == 0:
        return None
    shape = -found[0] - 1
    return Reading({"shape": shape, "scale": kernel.lower}, lambda: kernel.lower**-shape / shape)


PARETO = Family(
    "Pareto",
    (SHAPE, replace(SCALE, named=True)),
    lambda shape, scale: (scale, oo),
    lambda x, shape, scale: log(shape) + shape * log(scale) - (shape + 1) * log(x),
    lambda shape, scale: (
        where(shape > 1, shape * scale / (shape - 1)),
        where(
            shape > 2,
            shape * scale**2 / ((shape - 1) ** 2 * (shape - 2)),
            where(shape > 1, oo, nan),
        ),
    ),
    lambda stats, shape, scale: (stats.pareto, {"b": shape, "scale": scale}),
    read=_read_pareto,
    rule="the integral of a power",
)


def _read_beta_prime(kernel: Kernel) -> Reading | None:
    pole = kernel.find("log", LOG)
    if not (pole and pole.slots[1] == 1 and (found := on_half_line(kernel, LOG, pole))):
        return None
    a, b, scale = found[0] + 1, -found[0] - found[1] - 1, -pole.slots[0]
    return Reading({"a": a, "b": b, "scale": scale}, lambda: beta(a, b, evaluate=False) * scale**-b)


BETA_PRIME = Family(
    "BetaPrime",
    (Parameter("a", "positive"), Parameter("b", "positive"), replace(SCALE, default=S.One), SHIFT),
    half_line,
    lambda x, a, b, scale: (
        (a - 1) * log(x) - (a + b) * log(x + scale) + b * log(scale) - log_beta(a, b)
    ),
    lambda a, b, scale: (
        where(b > 1, scale * a / (b - 1)),
        where(b > 2, scale**2 * a * (a + b - 1) / ((b - 2) * (b - 1) ** 2), where(b > 1, oo, nan)),
    ),
    lambda stats, a, b, scale: (stats.betaprime, {"a": a, "b": b, "scale": scale}),
    read=_read_beta_prime,
    rule="the Beta integral on the half line",
)


def _read_weibull(kernel: Kernel) -> Reading | None:
    power = kernel.find("power")
    if not (power and (found := on_half_line(kernel, LOG, power))):
        return None
    shape, rate = power.slots[0], -found[1]
    if (found[0] + 1 - shape).expand() != 0:
        return None
    return Reading(
        {"shape": shape, "scale": rate ** (-1 / shape)}, lambda: 1 / (shape * rate), (shape, rate)
    )


WEIBULL = Family(
    "Weibull",
    (SHAPE, replace(SCALE, named=True), SHIFT),
    half_line,
    lambda x, shape, scale: (
        log(shape) - shape * log(scale) + (shape - 1) * log(x) - (x / scale) ** shape
    ),
    lambda shape, scale: (
        scale * gamma(1 + 1 / shape),
        scale**2 * (gamma(1 + 2 / shape) - gamma(1 + 1 / shape) ** 2),
    ),
    lambda stats, shape, scale: (stats.weibull_min, {"c": shape, "scale": scale}),
    read=_read_weibull,
    rule="the exponential integral in a power of the variable",
)


def _read_inverse_gaussian(kernel: Kernel) -> Reading | None:
    found = on_half_line(kernel, LOG, LINEAR, RECIPROCAL)
    if not found or 2 * found[0] != -3:
        return None
    rate, scale = -found[1], -found[2]
    p = {"mean": sqrt(scale / rate), "shape": 2 * scale}
    return Reading(p, lambda: sqrt(pi) / sqrt(scale), (rate, scale), -2 * sqrt(rate * scale))


INVERSE_GAUSSIAN = Family(
    "InverseGaussian",
    (Parameter("mean", "positive"), SHAPE, SHIFT),
    half_line,
    lambda x, mean, shape: (
        (log(shape) - log(2 * pi) - 3 * log(x)) / 2 - shape * (x - mean) ** 2 / (2 * mean**2 * x)
    ),
    lambda mean, shape: (mean, mean**3 / shape),
    lambda stats, mean, shape: (stats.invgauss, {"mu": mean / shape, "scale": shape}),
    read=_read_inverse_gaussian,
    rule="the inverse Gaussian integral",
)


def _bessel_mass(p: Expr, a: Expr, b: Expr) -> Expr:
    return 2 * besselk(p, sqrt(a * b)) * (b / a) ** (p / 2)


def _generalized_moments(p: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    first, second = (besselk(p + k, sqrt(a * b)) / besselk(p, sqrt(a * b)) for k in (1, 2))
    return sqrt(b / a) * first, b / a * (second - first**2)


def _read_generalized(kernel: Kernel) -> Reading | None:
    if not (found := on_half_line(kernel, LOG, LINEAR, RECIPROCAL)):
        return None
    p = {"p": found[0] + 1, "a": -2 * found[1], "b": -2 * found[2]}
    return Reading(p, lambda: _bessel_mass(**p))


GENERALIZED_INVERSE_GAUSSIAN = Family(
    "GeneralizedInverseGaussian",
    (Parameter("p"), Parameter("a", "positive"), Parameter("b", "positive"), SHIFT),
    half_line,
    lambda x, p, a, b: (p - 1) * log(x) - (a * x + b / x) / 2 - log(_bessel_mass(p, a, b)),
    _generalized_moments,
    lambda stats, p, a, b: (
        stats.geninvgauss,
        {"p": p, "b": (a * b) ** 0.5, "scale": (b / a) ** 0.5},
    ),
    read=_read_generalized,
    rule="the integral for the Bessel function K",
)

# Only a way to write a model: with no `read`, no conditional is given this name.
HALF_CAUCHY = Family(
    "HalfCauchy",
    (SCALE,),
    half_line,
    lambda x, scale: log(2 / pi) - log(scale) - log(1 + x**2 / scale**2),
    lambda scale: (oo, nan),
    lambda stats, scale: (stats.halfcauchy, {"scale": scale}),
)

# Of two that fit a kernel, the earlier is the more specific.
FAMILIES = (
    GAMMA,
    TRUNCATED_GAMMA,
    INVERSE_GAMMA,
    LOG_NORMAL,
    PARETO,
    BETA_PRIME,
    WEIBULL,
    INVERSE_GAUSSIAN,
    GENERALIZED_INVERSE_GAUSSIAN,
    HALF_CAUCHY,
)
ALIASES = (
    Alias("Exponential", (RATE,), GAMMA, lambda rate: {"shape": 1, "rate": rate}),
    Alias(
        "ChiSquared",
        (Parameter("df", "positive"),),
        GAMMA,
        lambda df: {"shape": df / 2, "rate": S.Half},
    ),
)
