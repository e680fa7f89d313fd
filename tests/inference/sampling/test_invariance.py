"""Simulation-based calibration of each kind of update.

A model holds many independent copies of one small problem, whose truth is drawn from the prior.
If an update leaves the posterior invariant, the truth's rank among its draws is uniform. Each
case is also run with 1/b in the place of b, a rate taken for a scale, and must then fail.
"""

import numpy as np
import pytest
from scipy import stats

import symderive as sd

pytestmark = pytest.mark.filterwarnings("ignore::symderive.SamplingWarning")

B = 2.5


def counts(rng, n):
    x = rng.gamma(3, 1 / B, n)
    return "over x[i] > 0\nx[i] ~ Gamma(3, rate=b)\ny[i] ~ Poisson(x[i])", x, {"y": rng.poisson(x)}


def deviations(rng, n):
    x = np.sqrt(B / rng.gamma(3, size=n))
    text = "over x[i] > 0\nlog += sum_i(-7 log(x[i]) - b / x[i]^2)\ny[i] ~ Normal(0, sd=x[i])"
    return text, x, {"y": rng.normal(0, x)}


def truncated(rng, n):
    x = rng.exponential(1 / B, n)
    text = "over x[i] > 0\nx[i] ~ Exponential(rate=b)\ny[i] ~ Normal(x[i], sd=1)"
    return text, x, {"y": rng.normal(x)}


def whole_numbers(rng, n):
    x = rng.poisson(B, n)
    text = "over x[i] in 0..oo\nx[i] ~ Poisson(b)\ny[i] ~ Normal(x[i], sd=2)"
    return text, x, {"y": rng.normal(x, 2)}


def enumerated(rng, n):
    weights = np.exp(-B * np.arange(8) / 4)
    x = rng.choice(8, n, p=weights / weights.sum())
    text = "over x[i] in 0..7\nlog += -b sum_i(x[i]) / 4\ny[i] ~ Normal(x[i], sd=3)"
    return text, x, {"y": rng.normal(x, 3)}


def vectors(rng, n):
    precision, seen = np.array([[2, 1.2], [1.2, 1]]), np.array([1, -0.5])
    x = rng.multivariate_normal([0, 0], np.linalg.inv(B * precision), n)
    text = """
        over x[n,d]
        where A[d,d] positive definite, h[d], y[n]
        x[i] ~ MultivariateNormal(0, precision=b A)
        y[i] ~ Normal(x[i] @ h, sd=1)
    """
    return text, x, {"A": precision, "h": seen, "y": rng.normal(x @ seen)}


def simplexes(rng, n):
    x = rng.dirichlet([B] * 3, n)
    text = "over x[n,k] in simplex\nwhere y[n,k]\nx[i] ~ Dirichlet(b)\ny[i] ~ Multinomial(3, x[i])"
    return text, x, {"y": rng.multinomial(3, x)}


def matrices(rng, n, family="Wishart", keyword="precision"):
    scale = np.array([[1, 0.5, 0], [0.5, 2, -0.4], [0, -0.4, 1]])
    law = stats.wishart if family == "Wishart" else stats.invwishart
    x = law(6, B * scale).rvs(n, random_state=rng)
    covariances = np.linalg.inv(x) if keyword == "precision" else x
    y = (np.linalg.cholesky(covariances) @ rng.normal(size=(n, 3, 1)))[..., 0]
    text = f"""
        over x[n,d,d] positive definite
        where W[d,d] positive definite, y[n,d]
        x[i] ~ {family}(6, b W)
        y[i] ~ MultivariateNormal(0, {keyword}=x[i])
    """
    return text, x, {"W": scale, "y": y}


def inverse_matrices(rng, n):
    return matrices(rng, n, "InverseWishart", "covariance")


def in_turn(rng, n):
    """A chain with a short memory, so that its sites are nearly independent copies."""
    x = np.ones(n)
    for t in range(n):
        x[t] = rng.gamma(4, 1 / (B + x[t - 1] * bool(t) / 4))
    text = """
        over x[t] > 0
        x[0] ~ Gamma(4, rate=b)
        x[t in 1..] ~ Gamma(4, rate=b + x[t - 1] / 4)
        y[t] ~ Poisson(x[t])
    """
    return text, x, {"y": rng.poisson(x)}


def walk(rng, n):
    x = np.zeros((n, 2))
    for t in range(n):
        x[t] = rng.normal(x[t - 1] * bool(t) / 3, B**-0.5)
    text = """
        over x[T,d]
        where y[T,d], A[d,d] positive definite
        x[0] ~ MultivariateNormal(0, precision=b A)
        x[t in 1..] ~ MultivariateNormal(x[t - 1] / 3, precision=b A)
        y[t,j] ~ Normal(x[t,j], sd=2)
    """
    return text, x, {"y": rng.normal(x, 2), "A": np.eye(2)}


def funnels(rng, n):
    x = rng.exponential(1 / B, n)
    text = """
        over x[i] > 0, z[i]
        x[i] ~ Exponential(rate=b)
        z[i] ~ Normal(0, sd=x[i])
        y[i] ~ Poisson(exp(z[i]))
    """
    return text, x, {"y": rng.poisson(np.exp(rng.normal(0, x)))}


CASES = [
    (counts, "gibbs", "Gamma"),
    (deviations, "gibbs", "conditional of x"),
    (truncated, "gibbs", "TruncatedNormal"),
    (enumerated, "gibbs", "Categorical"),
    (vectors, "gibbs", "MultivariateNormal"),
    (simplexes, "gibbs", "Dirichlet"),
    (matrices, "gibbs", "is Wishart"),
    (inverse_matrices, "gibbs", "InverseWishart"),
    (walk, "gibbs", "in turn"),
    (in_turn, "gibbs", "no family"),
    (whole_numbers, "gibbs", "no family"),
    (counts, "slice", "each direction"),
    (counts, "hmc", "together"),
    (counts, "nuts", "together"),
    (simplexes, "nuts", "together"),
    (matrices, "hmc", "together"),
    (funnels, "nuts", "standard units"),
]


def uniformity(simulate, method, reason, b):
    """The least p-value, over the entries of one copy, that the truth's ranks are uniform."""
    rng = np.random.default_rng(11)
    costly = method in ("slice", "hmc") or simulate in (whole_numbers, funnels)
    n = 250 if costly else 800
    text, truth, data = simulate(rng, n)
    draws = (
        sd.model(text).given(b=b, **data).sample(250, chains=1, seed=3, method=method, warmup=150)
    )
    assert b != B or reason in str(draws.plan)
    below, ties = (draws["x"][0] < truth).sum(axis=0), (draws["x"][0] == truth).sum(axis=0)
    ranks = ((below + rng.random(below.shape) * (ties + 1)) / 251).reshape(n, -1)
    bins = (np.histogram(column, 10, (0, 1))[0] for column in ranks.T)
    return min(stats.chisquare(each).pvalue for each in bins)


@pytest.mark.parametrize(("simulate", "method", "reason"), CASES)
def test_an_update_is_calibrated_and_a_rate_for_a_scale_is_caught(simulate, method, reason):
    assert uniformity(simulate, method, reason, B) > 1e-3
    assert uniformity(simulate, method, reason, 1 / B) < 1e-4


def test_jumps_between_modes_are_calibrated_and_a_rate_for_a_scale_is_caught():
    """|x| is Gamma(60, rate b) on the right, and a third as wide and half as likely on the left."""
    right, left = stats.gamma(60, scale=1 / B), stats.gamma(60, scale=1 / (3 * B))
    text = "where(x > 0, 59 log(|x|) - b x, 59 log(|x|) + 3 b x + 60 log(3) - log(2))"

    def distance(b):
        draws = sd.Density(log=text, over="x").given(b=b).sample(2000, seed=1, thin=5)
        assert "2 modes" in str(draws.plan)
        return stats.kstest(draws["x"].ravel(), lambda x: (left.sf(-x) + 2 * right.cdf(x)) / 3)[0]

    assert distance(B) < 0.025 < 0.3 < distance(1 / B)
