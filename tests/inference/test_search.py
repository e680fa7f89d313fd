import numpy as np
import pytest
from scipy import optimize, stats

import symderive as sd

X = np.linspace(1, 5, 9)
Y = 2 * X + 0.1 * np.sin(7 * X)


def curve(over, mean, x=X, y=Y, error=0.1):
    return sd.model(f"over {over}\ny[i] ~ Normal({mean}, sd=s)").given(x=x, y=y, s=error)


@pytest.fixture(scope="module")
def line():
    x = np.linspace(584e-9, 594e-9, 60)
    y = 30 * np.exp(-(((x - 589e-9) / 5e-10) ** 2) / 2) + 8 + np.sin(np.arange(60) ** 2)
    return curve("A, m, w > 0, B", "A exp(-(x[i] - m)^2/(2 w^2)) + B", x, y, 0.7)


@pytest.mark.parametrize(
    "start", [None, {"m": 589.2e-9}, {"A": 30, "m": 620e-9, "w": 5e-10, "B": 8}]
)
def test_a_narrow_line_is_found_from_no_start_part_of_one_or_one_off_the_data(line, start):
    fit = line.laplace(start=start)
    assert fit.regular
    assert fit.mode["m"] == pytest.approx(589e-9, abs=3 * fit.sd["m"])
    assert fit.sd["m"] < 2e-11


def test_a_far_peak_is_found_and_a_mode_at_zero_is_counted_once():
    mode = sd.Density("exp(-x^2) + 2 exp(-(x - 47)^2)", over="x").mode()
    assert [mode["x"], *(each["x"] for each in mode.others)] == pytest.approx([47, 0])


def test_a_search_among_many_peaks_admits_its_doubt():
    mode = sd.Density(log="3 cos(5 x) - x^2/20 + x/7", over="x").mode()
    assert any("may have missed" in note for note in mode.notes)


@pytest.mark.parametrize("a", [1, -1.7])
def test_no_point_of_a_ring_gives_a_finite_deviation(a):
    fit = curve("a, b", "(a^2 + b^2) x[i]").laplace(start={"a": a, "b": 0})
    assert dict(fit.sd) == {"a": np.inf, "b": np.inf}


def test_a_variable_that_mimics_one_on_the_boundary_keeps_its_deviation():
    fit = curve("a, b > 0", "a x[i] + exp(-b x[i]) - 3").laplace()
    assert fit.mode.status == "boundary"
    assert fit.sd["a"] == pytest.approx(0.1 / np.linalg.norm(X))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e4])
def test_a_covariance_matrix_is_the_sample_covariance_in_any_units(unit):
    x = unit * np.column_stack([np.sin(X), np.cos(3 * X)])
    text = "over S[n,n] positive definite\nx[i] ~ MultivariateNormal(m, covariance=S)"
    mode = sd.model(text).given(m=[0, 0], x=x).mode()
    assert mode.notes == ()
    np.testing.assert_allclose(mode["S"], x.T @ x / len(x), rtol=1e-7)


def test_chi_square_agrees_with_scipy_and_calls_out_a_bad_fit():
    value = 2 * optimize.least_squares(lambda p: (p[0] * X + p[1] - Y) / 0.1, [1, 1]).cost
    good = curve("a, b", "a x[i] + b").laplace()
    assert good.chi_square == pytest.approx((value, 7, stats.chi2.sf(value, 7)))
    assert "BAD" not in str(good)
    assert "BAD" in str(curve("a", "a x[i]^2").laplace())


def test_chi_square_needs_known_errors_and_no_prior():
    for text in (
        "over a, s > 0\ny[i] ~ Normal(a, sd=s)",
        "a ~ Normal(0, sd=9)\ny[i] ~ Normal(a, sd=1)",
    ):
        assert sd.model(text).given(y=X).laplace().chi_square is None


def test_propagation_reads_labels_and_refuses_an_undefined_quantity():
    groups = sd.model("over a[j]\ny[i] ~ Normal(a[g[i]], sd=1)")
    fit = groups.given(g=["on", "on", "off", "off"], y=[5, 7, 1, 2]).laplace()
    assert fit.propagate("a[on] - a[off]")[:2] == pytest.approx((4.5, 1))
    with pytest.raises(sd.InputError, match="nan at the mode"):
        fit.propagate("log(-a[on])")


def test_functions_of_the_wrong_form_are_refused():
    with pytest.raises(sd.InputError, match="returned None"):
        sd.laplace(lambda v: None, [1, 2])
    with pytest.raises(sd.InputError, match="gets one array"):
        sd.check_gradient("x y", lambda x, y: [y, x], [1, 2])


@pytest.mark.filterwarnings("error")
def test_a_gradient_beyond_the_range_of_float32_is_checked_quietly():
    point = [6e-34, 3e23]
    assert sd.check_gradient("h n^2", lambda v: [v[1] ** 2, 2 * v[0] * v[1]], point)


@pytest.mark.parametrize(("seconds", "volts"), [(1e-3, 1e-3), (8e-9, 2e-4), (2, 6e10)])
def test_a_damped_oscillation_is_found_in_any_units_and_not_as_an_alias(seconds, volts):
    x = np.linspace(0, 1, 80)
    y = np.exp(-3 * x) * np.sin(31 * x + 1) + 0.03 * np.sin(np.arange(80) ** 2)
    mean = "A exp(-x[i]/t) sin(w x[i] + p)"
    mode = curve("A, t > 0, w > 0, p", mean, x * seconds, y * volts, 0.02 * volts).mode()
    assert mode.status == "interior"
    assert mode["w"] * seconds == pytest.approx(31, rel=0.01)


def test_an_exponential_ridge_is_named():
    (found,) = curve("a, b", "a exp(-2 b) x[i]").laplace().identified
    plain = curve("c", "c x[i]").laplace()
    assert found.formula == "a*exp(-2*b)"
    assert found[1:] == pytest.approx((plain.mode["c"], plain.sd["c"]))


def test_timestamps_that_defeat_float64_are_named_as_the_cause():
    fit = curve("a, b", "a + b x[i]", x=1.7e9 + X).laplace()
    assert "x varies by under a millionth" in str(fit)


def test_a_precise_value_is_printed_down_to_its_deviation():
    fit = curve("f", "f + 0 x[i]", y=9192631770 + Y / 100, error=0.03).laplace()
    assert "9192631770.06" in str(fit)


def test_a_lifetime_that_runs_to_infinity_is_not_reported_as_a_mode():
    with pytest.raises((sd.Divergent, sd.Unsupported), match="start"):
        curve("a, t, B", "a exp(-x[i]/t) + B", y=3 - X).laplace()
