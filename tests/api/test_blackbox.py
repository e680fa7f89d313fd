import math

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import symderive as sd

X = np.array([1.3, 0.7, 0.8, 1.9])
ROSEN = sd.Formula("Sum(100 (x[i + 1] - x[i]^2)^2 + (1 - x[i])^2, (i, 0, 2))", over="x[k in 0..3]")
both = pytest.mark.parametrize("function", [rosen, ROSEN], ids=["black box", "formula"])


@both
@pytest.mark.parametrize("x", [X, np.ones(4)])
def test_right_derivatives_are_confirmed(function, x):
    sd.assert_gradient(function, rosen_der, x)
    sd.assert_hessian(function, rosen_hess, x)


@both
@pytest.mark.parametrize(
    ("fault", "entries", "pattern"),
    [
        (lambda g: g * [1, -1, 1, 1], [1], "sign"),
        (lambda g: g * [1, 1, 0.5, 1], [2], "factor"),
        (lambda g: g * (1 + 1e-7), [0, 1, 2, 3], "factor"),
        (lambda g: g[[3, 1, 2, 0]], [0, 3], "swap"),
        (lambda g: g + np.array([0, 0, 0, 0.01]), [3], "offset"),
        (lambda g: g * [0, 1, 1, 1], [0], "zero"),
        (lambda g: g * [1, np.nan, 1, 1], [1], "not finite"),
    ],
)
def test_the_wrong_entry_and_its_pattern_are_named(function, fault, entries, pattern):
    verdict = sd.check_gradient(function, lambda x: fault(rosen_der(x)), X)
    assert verdict.status == "refuted" and not verdict
    assert [(m.index, m.pattern) for m in verdict.wrong] == [((k,), pattern) for k in entries]


def test_a_wrong_sign_is_seen_even_at_a_stationary_point():
    assert "sign" in sd.check_gradient(rosen, lambda x: -rosen_der(x), np.ones(4)).reason


def test_a_tiny_gradient_of_the_wrong_sign():
    verdict = sd.check_gradient(lambda x: 1e-9 * np.sin(x), lambda x: -1e-9 * np.cos(x), 0.4)
    assert (verdict.status, verdict.wrong[0].pattern) == ("refuted", "sign")


@pytest.mark.parametrize(
    ("function", "gradient"),
    [
        (lambda x: np.float32(x) ** 3, lambda x: 3 * np.float32(x) ** 2),
        (lambda x: x**3, lambda x: 3 * np.float32(x) ** 2),
        ("x^3", lambda x: 3 * np.float32(x) ** 2),
        (lambda x: round(math.exp(x), 7), math.exp),
        (math.exp, lambda x: round(math.exp(x), 7)),
    ],
)
def test_coarse_arithmetic_is_no_fault_but_a_quarter_is(function, gradient):
    assert sd.check_gradient(function, gradient, 1.3).status == "confirmed"
    assert "1/4" in sd.check_gradient(function, lambda x: gradient(x) / 4, 1.3).reason


@pytest.mark.parametrize("function", [abs, "|x|", lambda x: 1e16 + math.sin(x)])
def test_a_kink_or_overwhelming_noise_decides_nothing(function):
    assert sd.check_gradient(function, lambda x: np.sign(x) or 1.0, 0).status == "undecided"


def test_the_assertion_carries_the_diagnosis():
    with pytest.raises(AssertionError, match=r"(?s)3 of 16.*\[1, 0\].*missing"):
        sd.assert_hessian(rosen, lambda x: np.triu(rosen_hess(x)), X)


def test_a_density_stands_for_its_log_and_takes_a_point_by_name():
    density = sd.Density("x^2 exp(-x y)", over="x > 0, y")
    assert sd.check_gradient(density, lambda v: [2 / v[0] - v[1], -v[0]], {"y": 1, "x": 3})
    assert sd.check_gradient(density, density.log.gradient(), [3, 1])
    assert "shape" in sd.check_gradient(density, lambda v: [1, 2, 3], [3, 1]).reason


def test_a_black_box_fit_matches_the_exact_one():
    def log_density(x, y):
        return 3 * math.log(x) - x * y * y - 2 * x + y - y * y

    found = sd.laplace(log_density, {"x": 5, "y": -1})
    exact = sd.Density(log="3 log(x) - x y^2 - 2x + y - y^2", over="x > 0, y").laplace()
    assert found.mode.vector == pytest.approx(exact.mode.vector, rel=1e-10)
    assert found.covariance == pytest.approx(exact.covariance, rel=1e-8)
    assert found.propagate(lambda x, y: x * y).sd == pytest.approx(exact.propagate("x y").sd)


def test_a_black_box_with_a_faint_curvature():
    fit = sd.laplace(lambda v: -(3 + v[0] ** 2 + 2e-9 * v[1] ** 2), [0, 0])
    assert fit.sd["x"] == pytest.approx([2**-0.5, 4e-9**-0.5])


def test_a_black_box_ridge_is_not_given_an_error_bar():
    fit = sd.laplace(lambda a, b: -50 * (a - 2 * b - 1) ** 2, {"a": 0.3, "b": 4})
    assert fit.sd["a"] == fit.sd["b"] == np.inf
    assert fit.identified[0] == ("a - 2*b", pytest.approx(1), pytest.approx(0.1))
