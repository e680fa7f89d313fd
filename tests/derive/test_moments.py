import numpy as np
import pytest
import sympy

import symderive as sd

LECTURE = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
a, b, c, k = sympy.symbols("a b c k")


def test_the_lecture_moments_come_with_an_honest_error():
    total, means, covariance = LECTURE.normalizer(), LECTURE.mean(), LECTURE.covariance()
    assert not total.exact
    assert abs(total.value - 0.08001570526931135) <= total.error < 1e-9
    assert means.value == pytest.approx([0.6510590630108048, 0.6359707143835902], rel=1e-12)
    assert covariance.value[0, 1] == pytest.approx(-0.05002521179248258, rel=1e-12)
    assert LECTURE.normalize()(x=1, y=0) == pytest.approx(np.exp(-4) / total.value)


def test_dirichlet_moments_are_exact_and_cancelled():
    joint = sd.Density(
        "x^(a - 1) y^(b - 1) (1 - x - y)^(c - 1)", "0 < x < 1, 0 < y < 1 - x", "a > 0, b > 0, c > 0"
    )
    assert joint.mean("x").expr == a / (a + b + c)
    assert joint.covariance().expr[0, 1] == -a * b / ((a + b + c) ** 2 * (a + b + c + 1))
    assert joint.mean("x")(a=1, b=2, c=5) == 0.125


def test_a_moment_states_when_it_exists():
    joint = sd.Density("t^(a - 1/2) exp(-b t - t x^2/2)", "x, t > 0", "a > 0, b > 0")
    found = joint.variance("x")
    assert (found.expr, found.conditions) == (b / (a - 1), a > 1)
    with pytest.raises(sd.InputError, match="a > 1"):
        found(a=0.7, b=1)


def test_symmetry_does_not_hide_that_a_cauchy_has_no_mean():
    mixture = sd.Density("exp(-(x^2 + 1)/(2v))/v^2", "x, v > 0")
    with pytest.raises(sd.Divergent, match="expectation of x does not exist"):
        mixture.mean("x")


def test_an_expectation_is_verified_step_by_step():
    found = sd.Density("x^(a - 1) exp(-b x)", "x > 0", "a > 0, b > 0").expectation("log(x)")
    assert sympy.expand(found.expr) == sympy.digamma(a) - sympy.log(b)
    assert "Differentiate under the integral sign" in str(found.steps)
    assert found.verify().holds


def test_a_model_with_data_has_exact_posterior_moments():
    model = sd.model("over r > 0\nr ~ Gamma(2, rate=1)\nk[i] ~ Poisson(r)").given(k=[1, 2, 6])
    assert model.mean("r").exact
    assert (float(model.mean("r")), float(model.variance("r"))) == pytest.approx((11 / 4, 11 / 16))


def test_an_improper_density_cannot_be_normalised():
    with pytest.raises(sd.Divergent):
        sd.Density("exp(-x y)", "x > 0, y > 0").normalize()


@pytest.mark.parametrize(
    ("event", "probability"),
    [("x < y", sympy.Rational(1, 3)), ("x < -1", 0), ("y > 1", sympy.exp(-2))],
)
def test_the_expectation_of_an_indicator_is_a_probability(event, probability):
    joint = sd.Density("exp(-x - 2y)", "x > 0, y > 0")
    assert joint.expectation(f"indicator({event})").expr == probability


def test_an_event_that_a_parameter_could_empty_gives_a_condition():
    assert sd.Density("exp(-x)", "x > 0").expectation("indicator(x < a)").conditions == (a > 0)


def test_large_counts_cancel_without_being_written_out():
    assert sd.Density("p^241945 (1 - p)^251527", "0 < p < 1").mean("p").expr == sympy.Rational(
        241946, 493474
    )
    huge = sd.Density("x^1000000000 exp(-x)", "x > 0")
    assert huge.conditional("x").mean() == 1000000001
    with pytest.raises(sd.LimitError, match="given"):
        huge.normalizer()


def test_conditions_that_the_data_meet_are_not_repeated():
    model = sd.model("over s > 0\ny[i] ~ Normal(0, sd=s)")
    assert model.integrate("s").conditions != sympy.true
    assert model.given(y=[1, 2, 3]).integrate("s").conditions == sympy.true
