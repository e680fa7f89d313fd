"""Each example model's conditionals, as textbooks state them and numerically against the joint."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import symderive as sd
from symderive.derive.plates import gaussian

EXAMPLES = Path(__file__).parents[3] / "examples"
N, MVN, GAMMA, IG = "Normal", "MultivariateNormal", "Gamma", "InverseGamma"
FAMILIES = {
    "regression": {"w": MVN, "v": IG},
    "eight_schools": {"theta": N, "mu": N, "tau": None},
    "pumps": {"lambda": GAMMA, "a": None, "b": GAMMA},
    "rats": dict.fromkeys(("a", "b", "mu_a", "mu_b"), N)
    | dict.fromkeys(("tau_a", "tau_b", "tau"), GAMMA),
    "mixture": {"z": "Categorical", "p": "Dirichlet", "m": N, "v": IG},
    "change_point": {"lambda1": GAMMA, "lambda2": GAMMA, "c": "Categorical"},
    "probit": {"z": "TruncatedNormal", "w": MVN},
    "lasso": {"w": MVN, "t": "GeneralizedInverseGaussian", "v": IG, "g": GAMMA},
    "horseshoe": {"w": MVN} | dict.fromkeys(("lambda", "u", "tau", "xi", "v"), IG),
    "dirichlet_multinomial": {"p": "Dirichlet"},
    "normal_wishart": {"m": MVN, "Q": "Wishart"},
    "kalman_update": {"x": MVN},
    "kalman_smoother": {"x": MVN},
    "gaussian_process": {"f": MVN, "v": IG},
    "lda": {"z": "Categorical", "theta": "Dirichlet", "phi": "Dirichlet"},
    "student_t": {"w": MVN, "u": GAMMA, "v": IG},
    "spike_and_slab": {"g": "Bernoulli", "w": MVN, "q": "Beta"},
}
FIXED = {
    "probit": {"y": np.array([1, 0, 1]), "z": np.array([0.4, -1.1, 0.9])},
    "dirichlet_multinomial": {"N": 9, "c": np.array([2, 0, 7])},
    "normal_wishart": {"nu": 4.5},
}


def example(name):
    return sd.model(EXAMPLES / f"{name}.model")


@pytest.fixture
def at(trial):
    return lambda name: trial(example(name), **FIXED.get(name, {}))


@pytest.mark.parametrize("name", FAMILIES)
def test_every_conditional_has_its_family_and_agrees_with_the_joint(name, at):
    model = at(name)
    found = {each: model.check_conditional(each).family for each in model.density.variables}
    assert found == FAMILIES[name]


@pytest.mark.parametrize(
    ("name", "variable", "first_lines"),
    [
        (
            "regression",
            "w",
            [
                "w ~ MultivariateNormal(mean=inv(Lambda) @ (A @ m0 + X.T @ y), "
                "covariance=v*inv(Lambda))",
                "where Lambda = A + X.T @ X",
            ],
        ),
        (
            "eight_schools",
            "theta",
            [
                "theta[j] ~ Normal(mean=(mu/tau**2 + y[j]/s[j]**2)/P[j], variance=1/P[j])",
                "where P[j] = 1/tau**2 + 1/s[j]**2",
            ],
        ),
        ("pumps", "lambda", ["lambda[i] ~ Gamma(shape=a + k[i], rate=b + t[i])"]),
        (
            "change_point",
            "lambda1",
            ["lambda1 ~ Gamma(shape=a + Sum(y[i], (i, 0, c - 1)), rate=b + c)"],
        ),
        (
            "kalman_update",
            "x",
            [
                "x ~ MultivariateNormal(mean=m + P @ H.T @ inv(S) @ (y - H @ m), "
                "covariance=P - P @ H.T @ inv(S) @ H @ P)",
                "where S = R + H @ P @ H.T",
            ],
        ),
    ],
)
def test_conditionals_read_as_in_a_textbook(name, variable, first_lines):
    lines = [line.strip() for line in str(example(name).conditional(variable)).splitlines()]
    assert lines[: len(first_lines)] == first_lines


def test_the_square_of_a_scale_is_conjugate(at):
    model = at("eight_schools")
    theta, mu = model.point["theta"], model.point["mu"]
    found = model.density.conditional("tau").transformed.to_scipy(theta=theta, mu=mu)
    expected = stats.invgamma((len(theta) - 1) / 2, scale=np.sum((theta - mu) ** 2) / 2)
    assert found.logpdf(1.7) == pytest.approx(expected.logpdf(1.7))


def test_the_reciprocal_in_the_lasso_is_inverse_gaussian(at):
    model = at("lasso")
    w, t, v, g = (model.point[name] for name in "wtvg")
    found = model.density.conditional("t").transformed
    expected = stats.invgauss(np.sqrt(g * v) / abs(w) / g, scale=g).logpdf(1 / t).sum()
    assert found.family == "InverseGaussian"
    assert found.logpdf(w=w, t=t, v=v, g=g) == pytest.approx(expected)


def test_the_kernel_of_a_process_is_never_inverted():
    assert "inv(K)" not in str(example("gaussian_process").conditional("f"))


def test_regression_with_the_weights_integrated_out(at):
    model = at("regression")
    X, y, A, m0, a, b = (model.point[name] for name in ("X", "y", "A", "m0", "a", "b"))
    precision = X.T @ X + A
    mean = np.linalg.solve(precision, X.T @ y + A @ m0)
    scale = b + (y @ y + m0 @ A @ m0 - mean @ precision @ mean) / 2
    found = model.check_marginal("w").conditional("v").to_scipy(X=X, y=y, A=A, m0=m0, a=a, b=b)
    assert found.logpdf(0.8) == pytest.approx(
        stats.invgamma(a + len(y) / 2, scale=scale).logpdf(0.8)
    )
    spread = b / a * (np.eye(len(y)) + X @ np.linalg.solve(A, X.T))
    evidence = stats.multivariate_t(X @ m0, spread, df=2 * a).logpdf(y)
    assert model.log(model.point, model.density.integrate()) == pytest.approx(evidence)


def test_dirichlet_multinomial_evidence(at):
    model = at("dirichlet_multinomial")
    expected = stats.dirichlet_multinomial(model.point["alpha"], 9).logpmf(model.point["c"])
    assert model.log(model.point, model.check_marginal("p")) == pytest.approx(expected)


def test_normal_wishart_with_the_mean_integrated_out(at):
    model = at("normal_wishart")
    given = {name: model.point[name] for name in ("x", "m0", "W0", "kappa", "nu")}
    x, m0, W0, kappa, nu = given.values()
    n, centred, shift = len(x), x - x.mean(axis=0), x.mean(axis=0) - m0
    rate = (
        np.linalg.inv(W0) + centred.T @ centred + kappa * n / (kappa + n) * np.outer(shift, shift)
    )
    found = model.check_marginal("m").conditional("Q").to_scipy(**given)
    assert found.df == pytest.approx(nu + n)
    assert found.scale == pytest.approx(np.linalg.inv(rate))
    model.check_marginal("m", "Q")


def test_the_kalman_update_predicts_its_observation(at):
    model = at("kalman_update")
    y, H, m, P, R = (model.point[name] for name in "yHmPR")
    expected = stats.multivariate_normal(H @ m, H @ P @ H.T + R).logpdf(y)
    assert model.log(model.point, model.check_marginal("x")) == pytest.approx(expected)


def test_a_process_with_its_values_integrated_out(at):
    model = at("gaussian_process")
    y, K, v, a, b = (model.point[name] for name in "yKvab")
    likelihood = stats.multivariate_normal(cov=K + v * np.eye(len(y))).logpdf(y)
    expected = likelihood + stats.invgamma(a, scale=b).logpdf(v)
    assert model.log(model.point, model.check_marginal("f")) == pytest.approx(expected)


def test_collapsed_lda_counts_every_other_token(trial):
    model = trial(example("lda"), n=9, K=3, V=4, D=2)
    collapsed = model.check_marginal("theta", "phi")
    found = model.check_conditional("z", collapsed)
    given = {name: model.point[name] for name in ("z", "d", "w", "alpha", "eta", "K", "V", "D")}
    z, d, w, alpha, eta = list(given.values())[:5]
    topics = np.eye(3)[z[1:]]
    in_document, of_word = (d[1:] == d[0]) @ topics, (w[1:] == w[0]) @ topics
    weights = (in_document + alpha) * (of_word + eta) / (topics.sum(axis=0) + 4 * eta)
    expected = special.softmax(np.log(weights))
    assert found.to_scipy(i=0, **given).pmf([0, 1, 2]) == pytest.approx(expected)
    assert "gamma" not in str(found)


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("eight_schools", ("theta", "mu")),
        ("pumps", ("lambda",)),
        ("rats", ("a", "b")),
        ("mixture", ("z",)),
        ("mixture", ("p", "m")),
        ("change_point", ("lambda1", "lambda2", "c")),
        ("probit", ("z",)),
        ("student_t", ("u",)),
        ("spike_and_slab", ("q", "w")),
    ],
)
def test_the_joint_is_the_marginal_times_the_conditional(name, variables, at):
    assert set(variables).isdisjoint(at(name).check_marginal(*variables).variables)


@pytest.mark.parametrize(
    ("name", "variable"),
    [("mixture", "m"), ("kalman_smoother", "x"), ("normal_wishart", "Q"), ("change_point", "c")],
)
def test_the_checker_confirms_the_steps(name, variable):
    assert example(name).conditional(variable).verify().holds


def test_the_checker_refutes_a_planted_mistake(monkeypatch):
    assert example("regression").integrate("w").verify().holds
    monkeypatch.setattr(gaussian, "completed", lambda p, h, solve, dot: (h, dot(h, h) / 2))
    assert example("regression").integrate("w").verify().status == "refuted"
