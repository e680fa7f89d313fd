import numpy as np
import pytest
from scipy import stats

import symderive as sd

RNG = np.random.default_rng(5)
X = np.linspace(0.2, 2, 40)


def test_a_sum_of_squares_gives_gauss_newton():
    y = 2 * np.exp(-X) + 0.3 * RNG.standard_normal(40)
    text = "-sum_i((y[i] - a exp(-r x[i]))^2)/(2 s^2) - 40 log(s)"
    density = sd.Density(log=text, over="a, r, s > 0").given(x=X, y=y)
    fit = density.laplace(curvature="expected")
    a, r, s = fit.mode.vector
    slopes = np.column_stack([np.exp(-r * X), -a * X * np.exp(-r * X)]) / s
    assert fit.covariance[:2, :2] == pytest.approx(np.linalg.inv(slopes.T @ slopes))
    assert fit.sd["s"] == pytest.approx(s / 80**0.5)
    assert fit.sd["r"] != pytest.approx(density.laplace().sd["r"], rel=1e-4)


@pytest.mark.parametrize(
    ("line", "law"),
    [
        ("Normal(a, sd=b)", stats.norm),
        ("Gamma(a, rate=b)", lambda a, b: stats.gamma(a, scale=1 / b)),
        ("Beta(a, b)", stats.beta),
        ("LogNormal(a, sd=b)", lambda a, b: stats.lognorm(b, scale=np.exp(a))),
        ("Weibull(a, scale=b)", lambda a, b: stats.weibull_min(a, scale=b)),
        ("StudentT(a, 0, b)", lambda a, b: stats.t(a, 0, b)),
        ("Cauchy(a, b)", stats.cauchy),
    ],
)
def test_information_is_the_variance_of_the_score(line, law):
    count = 300
    y = law(3, 1.5).rvs(count, random_state=RNG)
    fit = sd.model(f"over a > 0, b > 0\ny[i] ~ {line}").given(y=y).laplace([3, 1.5], "expected")
    nodes, weights = np.polynomial.legendre.leggauss(400)
    points, at = law(*fit.mode.vector).ppf((nodes + 1) / 2), fit.mode.vector
    scores = [
        (law(*at + h).logpdf(points) - law(*at - h).logpdf(points)) / 2e-5 for h in 1e-5 * np.eye(2)
    ]
    information = count * (scores * weights / 2) @ np.transpose(scores)
    assert -fit.hessian == pytest.approx(information, rel=5e-3, abs=1e-3)


def test_a_probit_link_with_a_prior():
    y = 1 * (RNG.random(40) < stats.norm.cdf(0.5 * X))
    model = sd.model("over b\nb ~ Normal(0, sd=2)\ny[i] ~ Bernoulli(Phi(b x[i]))")
    fit = model.given(x=X, y=y).laplace(curvature="expected")
    p, slope = stats.norm.cdf(fit.mode["b"] * X), X * stats.norm.pdf(fit.mode["b"] * X)
    assert fit.sd["b"] ** -2 == pytest.approx(np.sum(slope**2 / (p * (1 - p))) + 1 / 4)


def test_a_density_with_nothing_to_average_is_refused():
    with pytest.raises(sd.Unsupported, match="sum of squares"):
        sd.Density("x^4 exp(-x)", over="x > 0").laplace(curvature="expected")
