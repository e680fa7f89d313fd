import numba
import numpy as np
import pytest
from scipy import integrate, stats

from symderive.core.families.table import lookup
from symderive.inference.sampling.loops import variates

INF = np.inf


@numba.njit
def _many(rng, family, a, b, c, d, count):
    out = np.empty(count)
    for at in range(count):
        out[at] = variates.draw(rng, family, a, b, c, d)
    return out


def drawn(family, *parameters, count=20_000):
    padded = map(float, (*parameters, 0, 0, 0)[:4])
    return _many(np.random.default_rng(1), variates.SCALAR_FAMILIES.index(family), *padded, count)


CASES = [
    ("Normal", 3, 4),
    ("Gamma", 0.3, 2, 1e-300),
    ("Gamma", 7, 0.5, 1),
    ("InverseGamma", 2.5, 3, 1),
    ("TruncatedNormal", 1, 2, 0, INF),
    ("TruncatedNormal", 1, 2, 0, 1.5),
    ("TruncatedNormal", 0, 1, 0.5, 0.8),
    ("TruncatedNormal", 0, 1, 0.5, 4),
    ("TruncatedNormal", 0, 1, 40, INF),
    ("TruncatedNormal", 0, 1, -INF, -12),
    ("TruncatedGamma", 3, 2, 0, 0.2),
    ("TruncatedGamma", 3, 2, 0.5, 4),
    ("TruncatedGamma", 0.2, 1, 0, 3),
    ("GeneralizedInverseGaussian", -1.5, 2, 3, 0),
    ("GeneralizedInverseGaussian", 0.2, 0.01, 0.1, 0),
    ("InverseGaussian", 2, 0.7, 0),
    ("Beta", 0.4, 3, -1, 2),
    ("BetaPrime", 2, 3, 1.5, 0),
    ("LogNormal", 1, 0.3, 0),
    ("StudentT", 3, 1, 2),
    ("Laplace", 1, 2),
    ("Uniform", -1, 3),
    ("Pareto", 3, 2),
    ("Weibull", 1.5, 2, 0),
    ("VonMises", 0, 0.4, -np.pi),
    ("VonMises", 0, 30, -np.pi),
    ("Poisson", 3.5, 2),
    ("Poisson", 400, 0),
    ("Binomial", 7, 0.3, 0),
    ("Binomial", 1000, 0.8, 0),
    ("NegativeBinomial", 2.5, 0.3, 0),
]


def test_every_family_has_a_case():
    assert {case[0] for case in CASES} == set(variates.SCALAR_FAMILIES)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_draws_follow_the_tables_distribution(case):
    name, *numbers = case
    row, x = lookup(name), drawn(*case)
    law = row.to_scipy({each.name: n for each, n in zip(row.parameters, numbers, strict=False)})
    levels = np.unique(np.quantile(x, np.linspace(0.02, 0.98, 25), method="lower"))
    assert np.abs((x[:, None] <= levels).mean(axis=0) - law.cdf(levels)).max() < 0.013


def test_a_normal_cut_a_billion_deviations_out_keeps_its_digits():
    x = drawn("TruncatedNormal", -1e9, 1, 0, INF)
    assert stats.kstest(x * 1e9, "expon").pvalue > 0.001


@pytest.mark.parametrize(("shape", "rate", "lower", "upper"), [(2, 1, 900, INF), (5000, 1, 0, 10)])
def test_a_gamma_cut_where_its_cdf_underflows(shape, rate, lower, upper):
    x, edge = drawn("TruncatedGamma", shape, rate, lower, upper), lower or upper
    grid = np.linspace(x.min(), x.max(), 20_001)
    weights = np.exp((shape - 1) * np.log(grid / edge) - rate * (grid - edge))
    below = integrate.cumulative_trapezoid(weights, grid, initial=0)
    assert stats.kstest(x, lambda t: np.interp(t, grid, below / below[-1])).pvalue > 0.001


@pytest.mark.parametrize("family", variates.SCALAR_FAMILIES)
@pytest.mark.parametrize("bad", [np.nan, INF, -INF])
def test_parameters_that_give_no_distribution_give_no_number_and_never_hang(family, bad):
    assert not np.isfinite(drawn(family, bad, bad, bad, bad, count=3)).any()
