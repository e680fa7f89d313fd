"""Families on the integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr, S, exp, factorial, gamma, log, oo

from symderive.core.arrays import Tabulated, Total, fresh_index, names_in
from symderive.core.families.family import SHIFT, Alias, Family, Parameter
from symderive.core.families.positive import half_line, on_half_line
from symderive.core.families.statistics import LINEAR, LOG_FACTORIAL, Kernel, Reading, statistic
from symderive.core.logs import loggamma

_P = Parameter("p", "probability", spellings={"logit": lambda t: 1 / (1 + exp(-t))})


def _log_trials(successes: Expr, trials: Expr, p: Expr) -> Expr:
    """The log probability of one sequence of trials, in the log odds where `p` is a sigmoid."""
    against = 1 / p - 1
    if isinstance(against, exp):
        log_odds = -against.args[0]
        return successes * log_odds - trials * log(1 + exp(log_odds))
    return successes * log(p) + (trials - successes) * log(1 - p)


BERNOULLI = Family(
    "Bernoulli",
    (_P,),
    lambda p: (0, 1),
    lambda x, p: _log_trials(x, S.One, p),
    lambda p: (p, p * (1 - p)),
    lambda stats, p: (stats.bernoulli, {"p": p}),
    discrete=True,
)


def _read_binomial(kernel: Kernel) -> Reading | None:
    n = kernel.upper
    if kernel.lower != 0 or n is oo:
        return None
    found = kernel.only(LINEAR, LOG_FACTORIAL, statistic("loggamma", n + 1, -1))
    if not found or found[1:] != (-1, -1):
        return None
    odds = exp(found[0])
    return Reading({"n": n, "p": odds / (1 + odds)}, lambda: (1 + odds) ** n / factorial(n))


BINOMIAL = Family(
    "Binomial",
    (Parameter("n", "count"), _P, SHIFT),
    lambda n, p: (0, n),
    lambda x, n, p: loggamma(n + 1) - loggamma(x + 1) - loggamma(n - x + 1) + _log_trials(x, n, p),
    lambda n, p: (n * p, n * p * (1 - p)),
    lambda stats, n, p: (stats.binom, {"n": np.asarray(n).astype(np.int64)[()], "p": p}),
    read=_read_binomial,
    rule="the binomial theorem",
    discrete=True,
)


def _read_poisson(kernel: Kernel) -> Reading | None:
    found = on_half_line(kernel, LINEAR, LOG_FACTORIAL)
    if not found or found[1] != -1:
        return None
    return Reading({"rate": exp(found[0])}, lambda: exp(exp(found[0])))


POISSON = Family(
    "Poisson",
    (Parameter("rate", "positive", spellings={"mean": S}), SHIFT),
    half_line,
    lambda x, rate: x * log(rate) - rate - loggamma(x + 1),
    lambda rate: (rate, rate),
    lambda stats, rate: (stats.poisson, {"mu": rate}),
    read=_read_poisson,
    rule="the exponential series",
    discrete=True,
)


def _read_negative_binomial(kernel: Kernel) -> Reading | None:
    rising = kernel.find("loggamma", LOG_FACTORIAL)
    if rising is None:
        found, successes = on_half_line(kernel, LINEAR), S.One
    else:
        found, successes = on_half_line(kernel, LINEAR, LOG_FACTORIAL, rising), rising.slots[0]
        if found and (found[1:] != (-1, 1) or rising.slots[1] != 1):
            return None
    if not (found and found[0]):
        return None
    p = 1 - exp(found[0])
    return Reading({"successes": successes, "p": p}, lambda: gamma(successes) * p**-successes)


# The number of failures before the last of the successes, each of probability p.
NEGATIVE_BINOMIAL = Family(
    "NegativeBinomial",
    (Parameter("successes", "positive", spellings={"r": S, "n": S}), _P, SHIFT),
    half_line,
    lambda x, successes, p: (
        loggamma(x + successes)
        - loggamma(successes)
        - loggamma(x + 1)
        + _log_trials(successes, successes + x, p)
    ),
    lambda successes, p: (successes * (1 - p) / p, successes * (1 - p) / p**2),
    lambda stats, successes, p: (stats.nbinom, {"n": successes, "p": p}),
    read=_read_negative_binomial,
    rule="the binomial series",
    discrete=True,
)


def _count(p: Basic) -> Expr:
    return p.axes[0].size if isinstance(p, Tabulated) else S(len(p))


def _categorical_log_pdf(x: Expr, p: Basic) -> Expr:
    if isinstance(p, Tabulated):
        return log(p.at(x))
    *others, last = map(log, p)
    cases = ((value, sympy.Eq(x, k)) for k, value in enumerate(others))
    return sympy.Piecewise(*cases, (last, True))


def _categorical_moments(p: Basic) -> tuple[Expr, Expr]:
    first: Expr
    second: Expr
    if isinstance(p, Tabulated):
        k = fresh_index("k", names_in(p))
        first, second = (Total(k**order * p.at(k), k, 0, _count(p) - 1) for order in (1, 2))
    else:
        first, second = (sum(k**order * each for k, each in enumerate(p)) for order in (1, 2))
    return first, second - first**2


def _draw_categorical(rng: Any, size: Any, p: Any) -> Any:
    below = np.cumsum(p, axis=-1)
    level = np.asarray(rng.random(below.shape[:-1] if size is None else size)) * below[..., -1]
    return (below[..., :-1] <= level[..., None]).sum(axis=-1)


# `p` is a Tabulated, or an array of scalars. The values count from 0.
CATEGORICAL = Family(
    "Categorical",
    (Parameter("p", "simplex", rank=1), SHIFT),
    lambda p: (0, _count(p) - 1),
    _categorical_log_pdf,
    _categorical_moments,
    lambda stats, p: (stats.rv_discrete(values=(np.arange(len(p)), p)), {}),
    _draw_categorical,
    discrete=True,
)

FAMILIES = (BERNOULLI, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, CATEGORICAL)
ALIASES = (Alias("Geometric", (_P,), NEGATIVE_BINOMIAL, lambda p: {"successes": 1, "p": p}),)
