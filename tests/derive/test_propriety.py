import pytest
import sympy

import symderive as sd

SCHOOLS = "over t[j], mu, tau > 0\nt[j] ~ Normal(mu, sd=tau)\ny[j] ~ Normal(t[j], sd=s[j])\n"


@pytest.mark.parametrize(
    ("text", "over", "status"),
    [
        ("x^2 exp(-x y^2 - y^2 + 2y - 4x)", "x > 0, y", "proper"),
        ("exp(-x^4 - y^4 + x y)", "x, y", "proper"),
        ("exp(-100 (y - x^2)^2 - (1 - x)^2)", "x, y", "proper"),
        ("exp(-x y)", "x > 0, y > 0", "improper"),
        ("exp(-(x - y)^2)", "x, y", "improper"),
        ("exp(-x^2 y^2)", "x, y", "improper"),
        ("1/(1 + x^2 + y^2)", "x, y", "improper"),
    ],
)
def test_the_verdict_is_on_the_joint(text, over, status):
    verdict = sd.Density(text, over).is_proper()
    assert (verdict.status, bool(verdict)) == (status, status == "proper")


def test_a_verdict_that_depends_on_a_parameter_is_neither_true_nor_false():
    verdict = sd.Density("(1 + x^2 + y^2)^-a", "x, y", "a > 0").is_proper()
    assert (verdict.status, verdict.conditions) == ("conditional", sympy.Symbol("a") > 1)
    with pytest.raises(sd.Unsupported, match="neither yes nor no"):
        bool(verdict)


@pytest.mark.parametrize(
    ("prior", "groups", "boundary"),
    [("", 3, ""), ("", 2, "tau -> oo"), ("log += -log(tau)", 3, "tau = 0")],
)
def test_a_hierarchical_prior_is_judged_with_the_data(prior, groups, boundary):
    model = sd.model(SCHOOLS + prior).given(y=[3, -1, 7][:groups], s=[2, 1, 4][:groups])
    verdict = model.is_proper()
    assert (verdict.proper, verdict.boundary) == (not boundary, boundary)


def test_proper_priors_and_a_bounded_likelihood_need_no_integral():
    model = sd.model("over b\nb ~ Cauchy(0, 1)\ny[i] ~ Bernoulli(logit=b x[i])")
    assert model.is_proper()
