"""Densities on which a plain sampler is silently wrong. The defaults must get each right."""

import numpy as np
import pytest

import symderive as sd

pytestmark = pytest.mark.filterwarnings("error::symderive.SamplingWarning")

SPIKE = "exp(-(x^2 + y^2)/2) + 10000 exp(-((x - 8)^2 + (y + 30)^2)/0.0002)"


@pytest.mark.parametrize(
    ("log", "over", "mean", "sd_"),
    [
        ("-x^2/18 - 9x/2 - sum_k(z[k]^2) exp(-x)/2", "x, z[k in 0..8]", 0, 3),
        ("-x^2/18 - x/2 - z^2 exp(-x)/2", "x, z", 0, 3),
        ("-(x - 1)^2 - 100 (y - x^2)^2", "x, y", 1, 0.5**0.5),
        ("log(exp(-(x - 5)^2/2) + 10 exp(-(x + 15)^2/0.02))", "x", -5, 10.025),
        (f"log({SPIKE})", "x, y", 4, 4.062),
        ("-8 (x^2 - 4)^2 - 8 (y^2 - 1)^2", "x, y", 0, 1.996),
        ("-(x - 1000000)^2/0.000002 - (y/10^7)^2/2", "x, y", 1e6, 1e-3),
        ("0", "0 < x < 1, 0 < y < x", 2 / 3, 18**-0.5),
        ("log(indicator(x^2 + y^2 < 1))", "x, y", 0, 0.5),
    ],
)
def test_a_hard_density_has_its_known_moments(log, over, mean, sd_):
    x = sd.Density(log=log, over=over).sample(4000, seed=1)["x"]
    assert abs(x.mean() - mean) < 0.08 * sd_
    assert x.std() == pytest.approx(sd_, rel=0.05)


def test_a_funnel_with_heavy_tails_is_straightened():
    model = sd.model("over v, x[k in 0..29]\nv ~ Normal(0, sd=2)\nx[k] ~ StudentT(4, 0, exp(v))")
    draws = model.sample(seed=1)
    assert "standard units" in draws.plan["x"].reason
    assert draws["v"].std() == pytest.approx(2, rel=0.06)


def test_correlated_coefficients_beside_discrete_variables_move_together():
    year = np.linspace(1990, 2020, 40)
    y = 2 * year + np.random.default_rng(0).normal(size=40)
    model = sd.model("""
        over z[i] in 0..1, b0, b1
        z[i] ~ Bernoulli(0.1)
        y[i] ~ Normal(b0 + b1 t[i], sd=1 + 4 z[i])
    """)
    draws = model.given(t=year, y=y).sample(seed=1)
    assert [each.method for each in draws.plan.values()] == ["gibbs", "nuts", "nuts"]
    assert draws.summary().trusted and draws["z"].dtype == np.int64


def test_collinear_and_badly_scaled_columns_give_the_least_squares_posterior():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 1)) + 0.003 * rng.normal(size=(200, 12))) * np.logspace(-4, 5, 12)
    y = rng.normal(size=200)
    model = sd.model("over b[k]\ny[i] ~ Normal(sum_k(X[i,k] b[k]), sd=1)")
    b, inverse = model.given(X=X, y=y).sample(seed=1)["b"].reshape(-1, 12), np.linalg.pinv(X, 1e-18)
    spread = np.linalg.norm(inverse, axis=1)
    assert np.abs((b.mean(axis=0) - inverse @ y) / spread).max() < 0.1
    assert b.std(axis=0) == pytest.approx(spread, rel=0.08)


def test_the_metric_is_learned_where_there_are_too_many_variables_for_a_fit():
    scales = np.logspace(-4, 4, 450)
    model = sd.model("over x[k]\nx[k] ~ Normal(0, sd=s[k])\nlog += -50 sum_k(x[k]/s[k])^2")
    draws = model.given(s=scales).sample(500, seed=1)
    assert (draws["x"] / scales).std() == pytest.approx(1, rel=0.02)
    assert (draws["x"] / scales).sum(axis=-1).std() == pytest.approx(0.1, rel=0.1)


def test_chains_agree_on_interchangeable_labels(example):
    draws = example("mixture").sample(seed=4, chains=6)
    assert np.ptp(draws["m"].mean(axis=1), axis=0).max() < 0.1
    assert "interchangeable" in draws.plan.notes[0]


def test_draws_that_have_not_mixed_say_so():
    ridge = sd.Density(log="-(x - y)^2/0.00002 - (x + y)^2/2", over="x, y")
    with pytest.warns(sd.SamplingWarning, match="not to be trusted"):
        draws = ridge.sample(seed=1, method="gibbs")
    assert not draws.summary().trusted and "DO NOT TRUST" in str(draws)


def test_labellings_that_differ_get_their_right_weights():
    model = sd.model("""
        over z[i], m[k]
        where p[k] in simplex
        m[k] ~ Normal(c[k], sd=4)
        z[i] ~ Categorical(p)
        y[i] ~ Normal(m[z[i]], sd=1/10)
    """)
    m = model.given(y=[-3] * 5 + [3] * 5, c=[-1, 1], p=[0.5, 0.5]).sample(4000, seed=1)["m"]
    assert (m[..., 0] < 0).mean() == pytest.approx(1 / (1 + np.exp(-0.75)), abs=0.025)
