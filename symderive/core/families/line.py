"""Families on the whole line, on an interval and on the circle."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sympy import (
    Expr,
    Piecewise,
    S,
    atan2,
    besseli,
    beta,
    cos,
    erf,
    erfc,
    exp,
    gamma,
    log,
    nan,
    oo,
    pi,
    sin,
    sqrt,
)

from symderive.core.families.family import (
    LOCATION,
    SCALE,
    Alias,
    Family,
    Parameter,
    variance_parameter,
    where,
)
from symderive.core.families.statistics import COS, LINEAR, SIN, SQUARE, Kernel, Reading, statistic
from symderive.core.logs import loggamma
from symderive.core.squares import completed


def whole_line(**_: Expr) -> tuple[Expr, Expr]:
    return -oo, oo


def interval(lower: Expr, upper: Expr, **_: Expr) -> tuple[Expr, Expr]:
    return lower, upper


def log_beta(a: Expr, b: Expr) -> Expr:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def normal_log_pdf(x: Expr, mean: Expr, variance: Expr) -> Expr:
    return -((x - mean) ** 2) / variance / 2 - log(variance) / 2 - log(2 * pi) / 2


def gaussian(linear: Expr, square: Expr) -> Reading:
    """The Normal that is exp(linear·x + square·x²)."""
    centre, height = completed(-2 * square, linear)
    p = {"mean": centre, "variance": -1 / square / 2}
    return Reading(p, lambda: sqrt(pi) / sqrt(-square), (-square,), height)


def _is_whole_line(kernel: Kernel) -> bool:
    return kernel.lower is -oo and kernel.upper is oo


def _is_bounded(kernel: Kernel) -> bool:
    return kernel.lower is not -oo and kernel.upper is not oo


def _read_normal(kernel: Kernel) -> Reading | None:
    found = kernel.only(LINEAR, SQUARE)
    return gaussian(*found) if found and found[1] and _is_whole_line(kernel) else None


NORMAL = Family(
    "Normal",
    (Parameter("mean"), variance_parameter("variance")),
    whole_line,
    normal_log_pdf,
    lambda mean, variance: (mean, variance),
    lambda stats, mean, variance: (stats.norm, {"loc": mean, "scale": variance**0.5}),
    read=_read_normal,
    rule="the Gaussian integral",
)


def _normal_share(location: Expr, scale: Expr, lower: Expr, upper: Expr) -> Expr:
    """The probability that a Normal gives to an interval."""
    width = sqrt(2) * scale
    if upper is oo:
        return S.One if lower is -oo else erfc((lower - location) / width) / 2
    if lower is -oo:
        return erfc((location - upper) / width) / 2
    return (erf((upper - location) / width) - erf((lower - location) / width)) / 2


def _truncated_normal_moments(**p: Expr) -> tuple[Expr, Expr]:
    share, first, second = _normal_share(**p), S.Zero, S.Zero
    for end, side in ((p["lower"], 1), (p["upper"], -1)):
        if end not in (oo, -oo):
            z = (end - p["location"]) / p["scale"]
            height = side * exp(-(z**2) / 2) / (sqrt(2 * pi) * share)
            first, second = first + height, second + z * height
    return p["location"] + p["scale"] * first, p["scale"] ** 2 * (1 + second - first**2)


def _truncated_normal_scipy(stats: Any, location: Any, scale: Any, lower: Any, upper: Any) -> Any:
    ends = {"a": (lower - location) / scale, "b": (upper - location) / scale}
    return stats.truncnorm, {**ends, "loc": location, "scale": scale}


def _read_truncated_normal(kernel: Kernel) -> Reading | None:
    found = kernel.only(LINEAR, SQUARE)
    if not found or not found[1] or _is_whole_line(kernel):
        return None
    whole, mass, needs, height = gaussian(*found)
    p = {"location": whole["mean"], "scale": sqrt(whole["variance"])}
    p |= {"lower": kernel.lower, "upper": kernel.upper}
    return Reading(p, lambda: mass() * _normal_share(**p), needs, height)


_SD = Parameter(
    "scale",
    "positive",
    spellings={"sd": S, "variance": sqrt, "precision": lambda value: 1 / sqrt(value)},
    named=True,
)

TRUNCATED_NORMAL = Family(
    "TruncatedNormal",
    (LOCATION, _SD, Parameter("lower", default=-oo), Parameter("upper", default=oo)),
    interval,
    lambda x, **p: normal_log_pdf(x, p["location"], p["scale"] ** 2) - log(_normal_share(**p)),
    _truncated_normal_moments,
    _truncated_normal_scipy,
    read=_read_truncated_normal,
    rule="the Gaussian integral over part of the line",
)


def _student_log_pdf(x: Expr, df: Expr, location: Expr, scale: Expr) -> Expr:
    constant = -log(pi) if df == 1 else loggamma((df + 1) / 2) - loggamma(df / 2) - log(df * pi) / 2
    return constant - log(scale) - (df + 1) / 2 * log(1 + (x - location) ** 2 / (df * scale**2))


def _read_student(kernel: Kernel) -> Reading | None:
    shape = kernel.find("log quadratic")
    if not (shape and (found := kernel.only(shape)) and _is_whole_line(kernel)):
        return None
    (centre, spread), power = shape.slots, -found[0]
    df = 2 * power - 1
    if df.is_number and not df.is_positive:
        return None

    def mass() -> Expr:
        return sqrt(pi) * gamma(power - S.Half) / gamma(power) * spread ** (S.Half - power)

    return Reading({"df": df, "location": centre, "scale": sqrt(spread / df)}, mass, (df, spread))


STUDENT_T = Family(
    "StudentT",
    (Parameter("df", "positive", spellings={"nu": S}), LOCATION, SCALE),
    whole_line,
    _student_log_pdf,
    lambda df, location, scale: (
        where(df > 1, location, nan),
        where(df > 2, scale**2 * df / (df - 2), where(df > 1, oo, nan)),
    ),
    lambda stats, df, location, scale: (stats.t, {"df": df, "loc": location, "scale": scale}),
    read=_read_student,
    rule="Student's integral",
)


def _read_laplace(kernel: Kernel) -> Reading | None:
    distance = kernel.find("distance")
    if not (distance and (found := kernel.only(distance)) and _is_whole_line(kernel)):
        return None
    return Reading({"location": distance.slots[0], "scale": -1 / found[0]}, lambda: -2 / found[0])


LAPLACE = Family(
    "Laplace",
    (LOCATION, replace(SCALE, spellings={"rate": lambda rate: 1 / rate})),
    whole_line,
    lambda x, location, scale: -abs(x - location) / scale - log(2 * scale),
    lambda location, scale: (location, 2 * scale**2),
    lambda stats, location, scale: (stats.laplace, {"loc": location, "scale": scale}),
    read=_read_laplace,
    rule="an exponential integral on each side of the kink",
)


def _read_uniform(kernel: Kernel) -> Reading | None:
    if kernel.terms or not _is_bounded(kernel):
        return None
    return Reading(
        {"lower": kernel.lower, "upper": kernel.upper}, lambda: kernel.upper - kernel.lower
    )


UNIFORM = Family(
    "Uniform",
    (Parameter("lower"), Parameter("upper")),
    interval,
    lambda x, lower, upper: -log(upper - lower),
    lambda lower, upper: ((lower + upper) / 2, (upper - lower) ** 2 / 12),
    lambda stats, lower, upper: (stats.uniform, {"loc": lower, "scale": upper - lower}),
    read=_read_uniform,
    rule="the length of the interval",
)


def _read_beta(kernel: Kernel) -> Reading | None:
    lower, upper = kernel.lower, kernel.upper
    found = kernel.only(statistic("log", lower, 1), statistic("log", upper, -1))
    if not (found and _is_bounded(kernel)):
        return None
    a, b = found[0] + 1, found[1] + 1
    p = {"a": a, "b": b, "lower": lower, "upper": upper}
    return Reading(p, lambda: beta(a, b, evaluate=False) * (upper - lower) ** (a + b - 1))


BETA = Family(
    "Beta",
    (
        Parameter("a", "positive", spellings={"alpha": S}),
        Parameter("b", "positive", spellings={"beta": S}),
        Parameter("lower", default=S.Zero, named=True),
        Parameter("upper", default=S.One, named=True),
    ),
    interval,
    lambda x, a, b, lower, upper: (
        (a - 1) * log(x - lower)
        + (b - 1) * log(upper - x)
        - (a + b - 1) * log(upper - lower)
        - log_beta(a, b)
    ),
    lambda a, b, lower, upper: (
        lower + (upper - lower) * a / (a + b),
        (upper - lower) ** 2 * a * b / ((a + b) ** 2 * (a + b + 1)),
    ),
    lambda stats, a, b, lower, upper: (
        stats.beta,
        {"a": a, "b": b, "loc": lower, "scale": upper - lower},
    ),
    read=_read_beta,
    rule="the Beta integral",
)


def _read_von_mises(kernel: Kernel) -> Reading | None:
    found = kernel.only(COS, SIN)
    if not (found and kernel.terms and kernel.upper - kernel.lower == 2 * pi):
        return None
    phase = next(iter(found[0].atoms(cos)), S.One)
    angle, size = phase.args[0] if phase.args else S.Zero, found[0] / phase
    if size * sin(angle) == found[1]:
        concentration, location = abs(size), Piecewise((angle, size >= 0), (angle + pi, True))
    else:
        concentration, location = sqrt(found[0] ** 2 + found[1] ** 2), atan2(found[1], found[0])
    p = {"location": location, "concentration": concentration, "lower": kernel.lower}
    return Reading(p, lambda: 2 * pi * besseli(0, concentration), ())


def _draw_von_mises(rng: Any, size: Any, location: Any, concentration: Any, lower: Any) -> Any:
    angle = rng.vonmises(location, concentration, size)
    return angle if lower == float("-inf") else lower + (angle - lower) % float(2 * pi)


# The density is normalised over any one turn, which starts at `lower` where that is given.
# Its mean and variance are the circular ones.
VON_MISES = Family(
    "VonMises",
    (
        LOCATION,
        Parameter("concentration", "positive", spellings={"kappa": S}),
        Parameter("lower", default=-oo, named=True),
    ),
    lambda lower, **_: (lower, oo if lower is -oo else lower + 2 * pi),
    lambda x, location, concentration, lower: (
        concentration * cos(x - location) - log(2 * pi) - log(besseli(0, concentration))
    ),
    lambda location, concentration, lower: (
        location,
        1 - besseli(1, concentration) / besseli(0, concentration),
    ),
    lambda stats, location, concentration, lower: (
        stats.vonmises,
        {"kappa": concentration, "loc": location},
    ),
    _draw_von_mises,
    _read_von_mises,
    "Bessel's integral",
)

FAMILIES = (NORMAL, TRUNCATED_NORMAL, STUDENT_T, LAPLACE, UNIFORM, BETA, VON_MISES)
ALIASES = (
    Alias("Cauchy", (LOCATION, SCALE), STUDENT_T, lambda **p: {"df": 1, **p}),
    Alias(
        "HalfNormal",
        (_SD,),
        TRUNCATED_NORMAL,
        lambda scale: {"location": 0, "scale": scale, "lower": 0},
    ),
)
