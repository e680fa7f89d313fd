"""Exact draws from the families of one number. Parameters that give no distribution give NaN."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import compiled, inlined

# A draw that underflowed to 0 would put an infinity into the next conditional.
TINY = 1e-150

SCALAR_FAMILIES = (
    "Normal",
    "Gamma",
    "InverseGamma",
    "TruncatedNormal",
    "TruncatedGamma",
    "GeneralizedInverseGaussian",
    "InverseGaussian",
    "Beta",
    "BetaPrime",
    "LogNormal",
    "StudentT",
    "Laplace",
    "Uniform",
    "Pareto",
    "Weibull",
    "VonMises",
    "Poisson",
    "Binomial",
    "NegativeBinomial",
)
(
    _NORMAL,
    _GAMMA,
    _INVERSE_GAMMA,
    _TRUNCATED_NORMAL,
    _TRUNCATED_GAMMA,
    _GENERALIZED,
    _INVERSE_GAUSSIAN,
    _BETA,
    _BETA_PRIME,
    _LOG_NORMAL,
    _STUDENT,
    _LAPLACE,
    _UNIFORM,
    _PARETO,
    _WEIBULL,
    _VON_MISES,
    _POISSON,
    _BINOMIAL,
    _NEGATIVE_BINOMIAL,
) = range(len(SCALAR_FAMILIES))


@inlined
def _positive(value: float) -> float:
    return value if 0 < value < np.inf else np.nan


@compiled
def gamma(rng: Generator, shape: float) -> float:
    return max(rng.standard_gamma(shape), TINY) if 0 < shape < np.inf else np.nan


@compiled
def log_gamma(rng: Generator, shape: float) -> float:
    """The log of a Gamma draw, which for a small shape would itself underflow."""
    if shape >= 1:
        return math.log(gamma(rng, shape))
    return math.log(gamma(rng, shape + 1)) - rng.standard_exponential() / _positive(shape)


@compiled
def _tail_excess(rng: Generator, start: float, width: float) -> float:
    """How far past `start` >= 0 a standard Normal falls, given that it is within `width` of it."""
    gap = 2 / (start + math.hypot(start, 2.0))
    rate, peak = start + gap, min(gap, width)
    share = -math.expm1(-rate * width)
    while True:
        excess = -math.log1p(-share * rng.random()) / rate
        if 2 * rng.standard_exponential() >= (excess - gap) ** 2 - (peak - gap) ** 2:
            return excess


@compiled
def truncated_normal(rng: Generator, centre: float, sd: float, lower: float, upper: float) -> float:
    below, above, width = (lower - centre) / sd, (upper - centre) / sd, (upper - lower) / sd
    if not (sd > 0 and width > 0 and below < np.inf and above > -np.inf):
        return np.nan
    # Measured from the bound, so that no digits are lost however far out it lies.
    if below >= 0:
        return lower + sd * _tail_excess(rng, below, width)
    if above <= 0:
        return upper - sd * _tail_excess(rng, -above, width)
    while True:
        if width > 2.5:
            z = rng.standard_normal()
            if below < z < above:
                return centre + sd * z
        else:
            z = below + width * rng.random()
            if 2 * rng.standard_exponential() >= z * z:
                return centre + sd * z


@inlined
def _fall(t: float, power: float, up: float, down: float) -> float:
    rising = up * math.expm1(t) if up else 0.0
    return rising + (down * math.expm1(-t) if down else 0.0) - power * t


@compiled
def _reach(side: float, room: float, power: float, up: float, down: float) -> float:
    """A distance, at most `room`, at which the log density has fallen by 1 or a little more."""
    reach = min(1 / (abs(power - up + down) + math.sqrt(up + down) + 1), room)
    while reach < room and _fall(side * reach, power, up, down) < 1:
        reach *= 2
    return min(reach, room)


@compiled
def power_exponential(
    rng: Generator, power: float, a: float, b: float, lower: float, upper: float
) -> float:
    """A draw from x^(power - 1) exp(-a x - b/x) between bounds.

    Its log is log-concave, so a flat top with two exponential tails is an envelope.
    """
    root = math.hypot(power, 2 * math.sqrt(a) * math.sqrt(b))
    mode = (power + root) / (2 * a) if power > 0 else 2 * b / (root - power) if b else 0.0
    mode = min(max(mode, lower), upper)
    vanishes = (lower > 0 or b > 0 or power > 0) and (upper < np.inf or a > 0 or power < 0)
    if not (vanishes and a >= 0 and b >= 0 and 0 <= lower < upper and 0 < mode < np.inf):
        return np.nan
    up, down = a * mode, b / mode
    if not np.isfinite(power + up + down):
        return np.nan
    first, last = math.log(lower / mode), math.log(upper / mode)
    left, right = _reach(-1.0, -first, power, up, down), _reach(1.0, last, power, up, down)
    left_fall, right_fall = _fall(-left, power, up, down), _fall(right, power, up, down)
    left_tail = left / left_fall * math.exp(-left_fall) if left < -first else 0.0
    right_tail = right / right_fall * math.exp(-right_fall) if right < last else 0.0
    while True:
        t, envelope = (left_tail + left + right + right_tail) * rng.random() - left - left_tail, 0.0
        if t > right:
            envelope = right_fall + rng.standard_exponential()
            t = right * envelope / right_fall
        elif t < -left:
            envelope = left_fall + rng.standard_exponential()
            t = -left * envelope / left_fall
        if first <= t <= last:
            if rng.standard_exponential() >= _fall(t, power, up, down) - envelope:
                return max(mode * math.exp(t), TINY)


@compiled
def _inverse_gaussian(rng: Generator, mean: float, shape: float) -> float:
    """Michael, Schucany and Haas's method, with the root that does not cancel."""
    half = rng.standard_normal() ** 2 / (2 * shape)
    small = 1 / (1 / mean + half + math.sqrt(half * (half + 2 / mean)))
    return small if rng.random() * (1 + small / mean) <= 1 else mean * (mean / small)


@compiled
def _von_mises(rng: Generator, concentration: float) -> float:
    """By rejection from a Normal, since 1 - cos t is at least 2 (t/pi)^2 within half a turn."""
    if not 0 <= concentration < np.inf:
        return np.nan
    sd = math.pi / (2 * math.sqrt(concentration + TINY))
    while True:
        t = truncated_normal(rng, 0.0, sd, -math.pi, math.pi)
        excess = 2 * concentration * (math.sin(t / 2) ** 2 - (t / math.pi) ** 2)
        if rng.standard_exponential() >= excess:
            return t


@compiled
def binomial(rng: Generator, trials: float, chance: float) -> float:
    """Halves the trials at an order statistic until few are left."""
    if not (0 <= trials < 2.0**53 and 0 <= chance <= 1):
        return np.nan
    count = 0.0
    while trials > 16:
        rank = trials // 2 + 1
        middle = 1 / (1 + gamma(rng, trials + 1 - rank) / gamma(rng, rank))
        if middle <= chance:
            count, trials, chance = count + rank, trials - rank, (chance - middle) / (1 - middle)
        else:
            trials, chance = rank - 1, chance / middle
    for _ in range(int(trials)):
        count += rng.random() < chance
    return count


@compiled
def _poisson(rng: Generator, rate: float) -> float:
    """The arrivals of a unit process by the time `rate`, skipping most of them at a stroke."""
    if not 0 <= rate < 2.0**53:
        return np.nan
    count = 0.0
    while rate > 16:
        skipped = float(int(0.875 * rate))
        arrival = gamma(rng, skipped)
        if arrival > rate:
            return count + binomial(rng, skipped - 1, rate / arrival)
        count, rate = count + skipped, rate - arrival
    while (rate := rate - rng.standard_exponential()) > 0:
        count += 1
    return count


@inlined
def draw(rng: Generator, family: int, a: float, b: float, c: float, d: float) -> float:
    """A draw from SCALAR_FAMILIES[family], whose parameters are in the order of the table."""
    if family == _NORMAL:
        return a + math.sqrt(b) * rng.standard_normal()
    if family == _GAMMA:
        return c + gamma(rng, a) / _positive(b)
    return _draw_other(rng, family, a, b, c, d)


@compiled
def _draw_other(rng: Generator, family: int, a: float, b: float, c: float, d: float) -> float:
    if family == _INVERSE_GAMMA:
        return c + _positive(b) / gamma(rng, a)
    if family == _TRUNCATED_NORMAL:
        return truncated_normal(rng, a, b, c, d)
    if family == _TRUNCATED_GAMMA:
        return power_exponential(rng, a, b, 0.0, c, d)
    if family == _GENERALIZED:
        return d + power_exponential(rng, a, b / 2, c / 2, 0.0, np.inf)
    if family == _INVERSE_GAUSSIAN:
        return c + _inverse_gaussian(rng, a, _positive(b)) if a > 0 else np.nan
    if family == _BETA:
        share = 1 / (1 + math.exp(log_gamma(rng, b) - log_gamma(rng, a)))
        return c + (d - c) * min(max(share, TINY), 1 - 2.0**-53) if share >= 0 else np.nan
    if family == _BETA_PRIME:
        return d + _positive(c) * gamma(rng, a) / gamma(rng, b)
    if family == _LOG_NORMAL:
        return c + math.exp(a + math.sqrt(b) * rng.standard_normal())
    if family == _STUDENT:
        return b + c * rng.standard_normal() * math.sqrt(a / (2 * gamma(rng, a / 2)))
    if family == _LAPLACE:
        return a + _positive(b) * (rng.standard_exponential() - rng.standard_exponential())
    if family == _UNIFORM:
        return a + _positive(b - a) * rng.random()
    if family == _PARETO:
        return b * math.exp(rng.standard_exponential() / _positive(a))
    if family == _WEIBULL:
        return c + b * rng.standard_exponential() ** (1 / _positive(a))
    if family == _VON_MISES:
        angle = a + _von_mises(rng, b)
        return angle if c == -np.inf else c + (angle - c) % (2 * math.pi)
    if family == _POISSON:
        return b + _poisson(rng, a)
    if family == _BINOMIAL:
        return c + binomial(rng, a, b)
    return c + _poisson(rng, gamma(rng, a) * (1 - b) / b)
