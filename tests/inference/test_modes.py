import numpy as np
import pytest
import sympy

import symderive as sd

LECTURE = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")


def potential(text, over):
    return sd.Density(log=f"-({text})", over=over)


@pytest.mark.parametrize("method", ["auto", "analytic", "fixed-point", "numeric"])
def test_every_strategy_finds_the_same_mode(method):
    mode = LECTURE.mode(method)
    found = [float(mode["x"]), float(mode["y"])]
    assert found == pytest.approx([0.4466445981522489, 0.6912547845388334], rel=1e-12)


def test_a_saddle_is_left_and_both_modes_are_reported():
    density = potential("x^2 + y^2 + 3 x y + x^4 + y^4", "x, y")
    mode = density.mode(start={"x": 0, "y": 0})
    found = sorted(each.vector.tolist() for each in (mode, *mode.others))
    assert np.ravel(found) == pytest.approx([-0.5, 0.5, 0.5, -0.5])
    assert "another mode" in str(mode)
    solved = density.mode("analytic")
    assert [kind for _, kind in solved.stationary] == ["maximum", "maximum", "saddle"]
    assert abs(solved["x"]) == sympy.Rational(1, 2)
    with pytest.raises(sd.Unsupported, match="saddle"):
        density.mode("fixed-point")


def test_the_higher_of_two_modes_is_chosen_without_a_start():
    mode = sd.Density("exp(-x^2) + 3 exp(-(x - 12)^2)", over="x").mode()
    assert (mode["x"], mode.others[0]["x"]) == pytest.approx((12, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("text", "over", "expected"),
    [
        ("x + (y - x - 1)^2", "x > 0, y", [0, 1]),
        ("(x - 1)^2/2", "x > 1", [1]),
        ("-3 log(p)", "0 < p < 1", [1]),
        ("y^2 - x", "0 < x < y, y > 0", [0.5, 0.5]),
        ("-log(p[0] p[1]) + 5 p[2]", "p[k in 0..2] in simplex", [0.5, 0.5, 0]),
    ],
)
def test_a_mode_on_the_boundary_is_reported(text, over, expected):
    mode = potential(text, over).mode()
    assert mode.status == "boundary" and mode.vector == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "over", "way"),
    [
        ("log(x)/2 + x", "x > 0", "x → 0"),
        ("x + y^2", "x, y", "x → -∞"),
        ("log(1 + exp(-b))", "b", "b → ∞"),
        ("1/x", "x > 0", "x → ∞"),
        ("2 log(s) + (a - m)^2/s^2 + a^2", "a, m, s > 0", "s → 0"),
    ],
)
def test_a_density_without_a_mode_says_where_it_rises(text, over, way):
    with pytest.raises(sd.Divergent) as caught:
        potential(text, over).mode()
    assert caught.value.boundary == way


def test_separated_classes_have_no_mode():
    model = sd.model("over a, b\ny[i] ~ Bernoulli(logit=a + b x[i])")
    with pytest.raises(sd.Divergent, match="b → ∞"):
        model.given(x=[-1, -2, 1, 3], y=[0, 0, 1, 1]).mode()


def test_a_local_mode_under_an_unbounded_density_says_so():
    mode = potential("x^3 - 3x", "x").mode()
    assert mode["x"] == pytest.approx(1) and "only local" in str(mode)


def test_a_mode_at_a_kink_is_found_and_named():
    mode = potential("|x - 1| + (y - x)^2 + 0.1 x^2", "x, y").mode(start=[-3, 7])
    assert mode.status == "kink" and mode.vector == pytest.approx([1, 1], abs=1e-8)


@pytest.mark.parametrize(
    ("coupling", "why"), [(3, "multiplies the error by 2.25"), (1.9999, "0.9999")]
)
def test_coordinate_iteration_says_why_it_fails(coupling, why):
    with pytest.raises(sd.Unsupported, match=why):
        potential(f"x^2 + y^2 + {coupling} x y - x", "x, y").mode("fixed-point")


def test_solving_does_not_pass_off_a_lower_point_as_the_mode():
    with pytest.raises(sd.Unsupported, match="boundary"):
        potential("x^3 - 3x", "-5 < x < 5").mode("analytic")


def test_a_hard_curve_fit_from_a_distant_start():
    x = np.linspace(50, 125, 16)
    y = 0.006 * np.exp(6000 / (x + 340))
    density = potential("sum_i((y[i] - a exp(b/(x[i] + c)))^2)", "a, b, c").given(x=x, y=y)
    assert density.mode(start=[1, 2e5, 2e4]).vector == pytest.approx([0.006, 6000, 340], rel=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"x": -1}}, "x = -1 is not inside"),
        ({"start": {"z": 1}}, "no entry z"),
        ({"start": [1, 2, 3]}, r"shape \(2,\)"),
        ({"method": "newton"}, "no method"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(sd.InputError, match=message):
        LECTURE.mode(**options)


def test_data_that_bound_a_variable_are_respected():
    mode = sd.model("over t > 0\ny[i] ~ Uniform(0, t)").given(y=[1, 2, 7]).mode()
    assert mode.status == "kink" and mode["t"] == pytest.approx(7)


def test_no_mode_lies_where_an_interval_is_empty():
    mode = potential("(y - 3)^2 + (x + 1)^2", "0 < x < 1 - y, y").mode()
    assert mode.vector == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_hierarchical_scale_that_can_vanish_has_no_mode(seed):
    lines = ["over t[j], m, u > 0", "t[j] ~ Normal(m, sd=u)", "y[j] ~ Normal(t[j], sd=10)"]
    model = sd.model("\n".join([*lines, "u ~ HalfCauchy(5)"]))
    with pytest.raises(sd.Divergent, match="u → 0"):
        model.given(y=np.random.default_rng(seed).normal(0, 8, 8)).mode()
