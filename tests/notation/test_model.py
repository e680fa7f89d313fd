import numpy as np
import pytest
from scipy import stats

import symderive as sd

Y = np.array([0.3, 1.2, 0.8, 2.0])


def test_a_model_is_the_sum_of_its_lines():
    model = sd.model("""
        over a, b, s  # s is a deviation
        m[i] = a + b x[i]
        y[i] ~ Normal(m[i],
                      sd=s)
        s ~ Gamma(2, scale=3)
        log += -a^2
               - b^4
    """).given(x=[1, 2, 3, 4], y=Y)
    expected = stats.norm(0.5 + 0.25 * np.arange(1, 5), 1.5).logpdf(Y).sum()
    expected += stats.gamma(2, scale=3).logpdf(1.5) - 0.5**2 - 0.25**4
    assert model.log(a=0.5, b=0.25, s=1.5) == pytest.approx(expected)


@pytest.mark.parametrize(
    "line",
    [
        "y[t] ~ Normal(r y[t - 1], sd=2) for t in 1..",
        "y[t] ~ Normal(r y[t - 1], sd=2) for t > 0",
        "y[t in 1..] ~ Normal(r y[t - 1], variance=4)",
        "y[t + 1] ~ Normal(r y[t], precision=1/4) for t in 0..n_t - 2\nwhere y[t]",
    ],
)
def test_a_plate_may_be_partial(line):
    model = sd.model(f"over r\n{line}").given(y=Y)
    assert model.log(r=0.7) == pytest.approx(stats.norm(0.7 * Y[:-1], 2).logpdf(Y[1:]).sum())


@pytest.mark.parametrize(
    "line",
    ["p ~ Dirichlet(al)", "p[k] ~ Dirichlet(al[k])", "p ~ Dirichlet([1, 2, 3])\nwhere al[k]"],
)
def test_a_vector_is_written_whole_or_by_its_element(line):
    model = sd.model(f"over p[k]\n{line}").given(al=[1, 2, 3])
    at = [0.2, 0.3, 0.5]
    assert model.log(p=at) == pytest.approx(stats.dirichlet([1, 2, 3]).logpdf(at))


def test_rows_follow_a_multivariate_family():
    rows, spread = Y.reshape(2, 2), np.array([[2, 0.5], [0.5, 1]])
    model = sd.model("over m[k]\nx[i] ~ MultivariateNormal(m, covariance=C)").given(
        x=rows, C=spread
    )
    expected = stats.multivariate_normal([1, 0], spread).logpdf(rows).sum()
    assert model.log(m=[1, 0]) == pytest.approx(expected)


def test_a_narrower_support_does_not_renormalise():
    assert sd.model("over t > 0\nt ~ Cauchy(0, 5)").log(t=1) == pytest.approx(
        stats.cauchy(0, 5).logpdf(1)
    )


def test_families_give_supports_and_name_the_variables():
    model = sd.model("p ~ Beta(a, b)\nk ~ Binomial(n, p)")
    p, k = model.joint.scope.variables
    assert (p.lower, p.upper, k.integer, str(k.upper)) == (0, 1, True, "n")
    assert model.given(k=2, n=5).variables == ("p",)


def test_definitions_may_be_functions_and_come_in_any_order():
    model = sd.model("over x\ndensity = exp(-u)\nu = f(x) + f(2x)\nf(t) = t^2")
    assert str(model.log) == "-5*x**2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("over m\ny ~ Normal(m, 1)", "line 2: Parameter 2 of Normal must be named"),
        ("over m\ny ~ Normall(m, sd=1)", "Did you mean Normal"),
        ("over m\n\nm ~ Normal(0, sd=-1)", "line 3: This parameter cannot be -1"),
        ("over m\nhello", "line 2: This line is not part of a model"),
        ("over m\nu = m", "no density"),
        ("over m\nu = v\nv = u\nlog += u", "in terms of itself"),
        ("over m\ny ~ Normal(m x[i], sd=1)", "only on the right"),
        ("over m\nlog(m) ~ Normal(0, sd=1)", "Only a name"),
        ("over m\nlog += m x[i]", "Nothing here runs over i"),
        ("over r[j]\nr[0] ~ Gamma(2, rate=1)\nr[1] ~ Normal(0, sd=1)", "Only a part of r"),
        ("over m < 0\nm ~ Gamma(2, rate=1)", "support of m is empty"),
    ],
)
def test_a_bad_model_names_its_fault(text, cause):
    with pytest.raises(sd.InputError, match=cause):
        sd.model(text)


def test_a_file_is_named_in_its_errors(tmp_path):
    path = tmp_path / "saved.model"
    path.write_bytes("over x\r\nx ~ Normal(0, sd=)\r\n".encode("utf-8-sig"))
    with pytest.raises(sd.InputError, match=r"saved\.model:2: "):
        sd.model(path)


def test_lines_that_cover_an_array_between_them_give_its_support():
    model = sd.model("over r[J]\nr[j in 1..] ~ Gamma(2, rate=r[j - 1])\nr[0] ~ Gamma(2, rate=1)")
    assert model.joint.scope.variables[0].lower == 0


@pytest.mark.parametrize(
    ("text", "ranks"),
    [
        ("over x[T,d]\ny[t] ~ MultivariateNormal(C @ x[t], covariance=R)", {"y": 2, "C": 2}),
        ("over p[J,K]\nY[j] ~ Multinomial(t[j], p[j])", {"Y": 2, "t": 1}),
        ("over m[k]\ny[k] ~ MultivariateNormal(m, covariance=R)", {"y": 1}),
        ("over w\ny[i] ~ MultivariateNormal(w x[i], covariance=R)", {"y": 1, "x": 1}),
        ("over S[d,d]\nS ~ InverseWishart(5, I)", {"S": 2, "I": None}),
    ],
)
def test_rows_are_told_from_elements(text, ranks):
    scope = sd.model(text).joint.scope
    assert {name: scope.get(name) and len(scope.get(name).axes) for name in ranks} == ranks


def test_a_switch_may_turn_a_rate_off():
    model = sd.model("over z[i] in 0..1, r > 0\ny[i] ~ Poisson(r z[i])")
    assert model.joint.scope.get("z").lower == 0
