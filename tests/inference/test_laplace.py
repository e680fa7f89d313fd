import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import symderive as sd

RNG = np.random.default_rng(3)
X = np.linspace(0.1, 3, 30)
Y = 2 * X + 0.3 * RNG.standard_normal(30)
GAUSSIAN = sd.Density(log="-(z - m).T @ Q @ (z - m)/2", over="z[k]", where="m[k], Q[k,k]")


def potential(text, over):
    return sd.Density(log=f"-({text})", over=over)


def curve(text, over):
    return potential(f"sum_i((y[i] - ({text}))^2)/(2 * 0.3^2)", over).given(x=X, y=Y)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([2, 5]))
def test_a_gaussian_is_its_own_approximation_in_any_units(seed, d):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-5, 5, d)
    root = units[:, None] * (np.eye(d) + 0.3 * rng.normal(size=(d, d)))
    mean, covariance, inverse = units * rng.normal(size=d), root @ root.T, np.linalg.inv(root)
    fit = GAUSSIAN.given(m=mean, Q=inverse.T @ inverse).laplace()
    assert fit.mode["z"] / units == pytest.approx(mean / units)
    assert fit.covariance / covariance == pytest.approx(1, rel=1e-6)
    assert fit.conditional_sd["z"] * np.linalg.norm(inverse, axis=0) == pytest.approx(1)
    assert fit.log_evidence == pytest.approx(
        d * math.log(2 * math.pi) / 2 + np.linalg.slogdet(root)[1]
    )
    assert fit.quality().verdict == "good" and abs(fit.quality().evidence_gap) < 0.01


@pytest.mark.parametrize("over", ["a > 0, b > 0", "a, b"])
@pytest.mark.parametrize(
    ("text", "start", "deviations"),
    [
        ("40000 a - 4 log(a) + b/10000 - 9 log(b)", None, [5e-5, 30000]),
        ("50 a - 100 log(a) + b/10 - 4 log(b)", {"a": 2, "b": 40}, [0.2, 20]),
    ],
)
def test_deviations_far_apart_and_a_start_at_the_mode(text, start, deviations, over):
    fit = potential(text, over).laplace(start=start)
    assert [fit.sd["a"], fit.sd["b"]] == pytest.approx(deviations, rel=1e-9)


@pytest.mark.parametrize("curvature", ["observed", "expected"])
@pytest.mark.parametrize(
    ("text", "over", "known"),
    [
        ("(a + b) x[i]", "a, b", "a + b"),
        ("(a - 1e9 b) x[i]", "a, b", "a - 1e+09*b"),
        ("(a + b) x[i]", "a > 0, b > 0", "a + b"),
        ("a b x[i]", "a, b", "a*b"),
        ("a x[i]/b^2", "a > 0, b > 0", "a/b^2"),
    ],
)
def test_only_a_combination_is_identified(text, over, known, curvature):
    fit = curve(f"{text} + c", f"{over}, c").laplace(curvature=curvature)
    line = curve("m x[i] + c", "m, c").laplace()
    assert fit.sd["a"] == fit.sd["b"] == fit.conditional_sd["a"] == np.inf
    assert fit.sd["c"] == pytest.approx(line.sd["c"])
    assert fit.identified == ((known, pytest.approx(line.mode["m"]), pytest.approx(line.sd["m"])),)
    assert fit.propagate(known).sd == pytest.approx(line.sd["m"])
    assert fit.propagate("a + c").sd == np.inf and np.isnan(fit.log_evidence)
    assert set(fit.flat_directions[0]) == {"a", "b"}
    assert "prior" in str(fit) and "flat direction" in str(fit)


def test_a_prior_cures_the_ridge():
    model = sd.model("over a, b\nb ~ Normal(0, sd=1000)\ny[i] ~ Normal((a + b) x[i], sd=0.3)")
    assert model.given(x=X, y=Y).laplace().sd["b"] == pytest.approx(1000, rel=1e-4)


def test_collinear_columns_are_found_among_many_rows():
    t = RNG.normal(size=200_000)
    model = sd.model("over b[k]\ny[i] ~ Normal(sum_k(X[i,k] b[k]), sd=1)")
    fit = model.given(
        X=np.column_stack([t, 0.7 * t + 0.1, t**0]), y=t + RNG.normal(size=len(t))
    ).laplace()
    assert np.isinf(fit.sd["b"]).all() and len(fit.identified) == 2


@pytest.mark.parametrize("start", [None, {"x": 1, "y": 0}, {"x": 30, "y": 1}])
def test_a_peak_without_curvature(start):
    fit = potential("(x - 1)^4 + y^2", "x, y").laplace(start=start)
    assert fit.mode.vector == pytest.approx([1, 0], abs=1e-8)
    assert fit.sd["x"] == np.inf and fit.sd["y"] == pytest.approx(0.5**0.5)
    assert "Laplace does not apply to x" in str(fit)


def test_no_deviation_on_the_boundary_or_at_a_kink():
    fit = potential("x + (y - x)^2", "x > 0, y").laplace()
    assert np.isnan(fit.sd["x"]) and fit.sd["y"] == pytest.approx(0.5**0.5)
    assert np.isnan(potential("|x| + x^2", "x").laplace(start=[0]).sd["x"])


def test_a_simplex_keeps_its_sum():
    fit = sd.model("over p[k] in simplex\np ~ Dirichlet(a)").given(a=[3, 4, 6]).laplace()
    p = np.array([0.2, 0.3, 0.5])
    assert fit.covariance == pytest.approx((np.diag(p) - np.outer(p, p)) / 10)
    assert fit.quality().log_evidence == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("curvature", ["observed", "expected"])
def test_a_covariance_matrix(curvature):
    rows = RNG.normal(size=(50, 2)) @ [[1, 0.5], [0, 2]]
    model = sd.model(
        "over m[k], S[k,k] positive definite\nx[i] ~ MultivariateNormal(m, covariance=S)"
    )
    fit, s = model.given(x=rows).laplace(curvature=curvature), np.cov(rows.T, bias=True)
    assert fit.mode["S"] == pytest.approx(s)
    assert fit.sd["S"] ** 2 == pytest.approx((s**2 + np.outer(s.diagonal(), s.diagonal())) / 50)


def test_entries_go_by_label_and_definitions_are_reported():
    model = sd.model("over λ[j] > 0\ntotal = sum_j(λ[j])\ny[i] ~ Poisson(λ[g[i]])")
    fit = model.given(y=[20, 6, 12, 12], g=["north", "south"] * 2).laplace()
    assert (fit.mode["λ[north]"], fit.sd["lambda[south]"]) == pytest.approx((16, 4.5**0.5))
    assert fit.propagate("2 total")[:2] == pytest.approx((50, 2 * 12.5**0.5))
    assert json.loads(json.dumps(fit.to_dict()))["derived"]["total"]["value"] == pytest.approx(25)


def test_an_ellipse_holds_its_probability_and_lies_along_the_principal_axes():
    fit = curve("m x[i] + c", "m, c").laplace()
    ellipse, axes = fit.ellipse(probability=0.9), fit.principal_axes
    gaps = ellipse.points() - fit.mode.vector
    squares = np.einsum("ij,jk,ik->i", gaps, -fit.hessian, gaps)
    assert stats.chi2(2).cdf(squares) == pytest.approx(0.9)
    assert np.abs(ellipse.axes @ axes.directions.T) / axes.sd == pytest.approx(
        np.eye(2) * squares[0] ** 0.5, abs=1e-9
    )


def test_a_second_fit_compiles_nothing(monkeypatch):
    density = curve("m x[i]", "m")
    first = density.laplace()
    monkeypatch.setattr("symderive.inference.surface.compile_kernel", None)
    assert density.laplace(start={"m": 5}).mode["m"] == pytest.approx(first.mode["m"])
