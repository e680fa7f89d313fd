"""The same rules on models that are not among the examples."""

import numpy as np
import pytest
from scipy import stats

import symderive as sd
from symderive.core.errors import Divergent, InputError, Unsupported

N, MVN = "Normal", "MultivariateNormal"
MODELS = {
    "hierarchical regression": """
        over b[J,p], mu[p], S[p,p] positive definite
        where X[n,p], y[n], g[n], nu > 5
        mu ~ MultivariateNormal(0, covariance=100)
        S ~ InverseWishart(nu, S0)
        b[j] ~ MultivariateNormal(mu, covariance=S)
        y[i] ~ Normal(X[i] @ b[g[i]], variance=2)""",
    "Poisson random effects": """
        over r[j] > 0, s > 0
        r[j] ~ Gamma(2, rate=1)
        s ~ Gamma(3, rate=2)
        k[i] ~ Poisson(s r[g[i]] exp(x[i]))""",
    "autoregression": """
        over x[t], rho, c, v > 0
        v ~ InverseGamma(2, scale=1)
        x[0] ~ Normal(0, variance=1)
        x[t in 1..] ~ Normal(c + rho x[t - 1], variance=v)
        y[t] ~ Normal(x[t], variance=2)""",
    "factor analysis": """
        over W[d,q], z[n,q], m[d]
        where y[n,d], s[d] > 0
        W[j,k] ~ Normal(0, sd=1)
        z[i,k] ~ Normal(0, sd=1)
        y[i,j] ~ Normal(sum_k(W[j,k] z[i,k]) + m[j], sd=s[j])""",
    "Beta-binomial": """
        over 0 < p[i] < 1
        p[i] ~ Beta(a, b)
        k[i] ~ Binomial(9, p[i])""",
    "two-way layout": """
        over mu, a[j], b[k], c[j,k]
        a[j] ~ Normal(0, sd=2)
        b[k] ~ Normal(0, sd=2)
        c[j,k] ~ Normal(0, sd=1)
        y[i] ~ Normal(mu + a[r[i]] + b[s[i]] + c[r[i], s[i]], sd=1)""",
    "hidden Markov chain": """
        over z[T] in 0..K - 1, P[K,K] in simplex, m[K]
        P[k] ~ Dirichlet(2)
        m[k] ~ Normal(0, sd=5)
        z[t in 1..] ~ Categorical(P[z[t - 1]])
        y[t] ~ Normal(m[z[t]], sd=1)""",
    "spins on a graph": """
        over s[j] in 0..1
        log += J sum_r((2 s[a[r]] - 1)(2 s[b[r]] - 1)) + sum_j(h[j] s[j])""",
    "smoothing on a graph": """
        over u[j]
        log += -sum_r((u[a[r]] - u[b[r]])^2) / 2
        y[j] ~ Normal(u[j], sd=1)""",
    "mixture of vectors": """
        over z[n] in 0..K - 1, m[K,d], Q[K,d,d] positive definite
        where x[n,d], nu > 6
        Q[k] ~ Wishart(nu, W)
        m[k] ~ MultivariateNormal(0, precision=Q[k])
        x[i] ~ MultivariateNormal(m[z[i]], precision=Q[z[i]])""",
    "selection with signs": """
        over g[j] in 0..1, w[j] > 0
        w[j] ~ HalfNormal(sd=1)
        y[i] ~ Normal(sum_j(X[i,j] g[j] w[j]), sd=1)""",
}
FAMILIES = {
    "hierarchical regression": {"b": MVN, "mu": MVN, "S": "InverseWishart"},
    "Poisson random effects": {"r": "Gamma", "s": "Gamma"},
    "autoregression": {"x": MVN, "x[t]": N, "rho": N, "c": N, "v": "InverseGamma"},
    "factor analysis": {"W": MVN, "z": MVN, "m": N},
    "Beta-binomial": {"p": "Beta"},
    "two-way layout": {"mu": N, "a": N, "b": N, "c": N},
    "hidden Markov chain": {"z": "Categorical", "P": "Dirichlet", "m": N},
    "spins on a graph": {"s": "Bernoulli"},
    "smoothing on a graph": {"u": MVN, "u[j]": N},
    "mixture of vectors": {"z": "Categorical", "m": MVN, "Q": "Wishart"},
    "selection with signs": {"g": "Bernoulli", "w": "TruncatedNormal"},
}


@pytest.mark.parametrize("name", MODELS)
def test_conditionals_agree_with_the_joint(name, trial):
    model = trial(sd.model(MODELS[name]))
    assert {each: model.check_conditional(each).family for each in FAMILIES[name]} == FAMILIES[name]


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("hierarchical regression", "b"),
        ("hierarchical regression", "S"),
        ("Poisson random effects", "r"),
        ("autoregression", "x"),
        ("factor analysis", "z"),
        ("Beta-binomial", "p"),
        ("two-way layout", "c"),
        ("hidden Markov chain", "P"),
        ("mixture of vectors", "Q"),
    ],
)
def test_marginals_agree_with_the_joint(name, variable, trial):
    trial(sd.model(MODELS[name])).check_marginal(variable)


def test_a_collapsed_chain_counts_its_own_transitions(trial):
    model = trial(sd.model(MODELS["hidden Markov chain"]), T=4, K=2)
    assert not model.check_conditional("z", model.density.integrate("P")).independent


def test_the_marginal_of_a_block_has_the_schur_complement():
    pair = sd.model("""
        over x[n], z[m]
        where A[n,n] positive definite, C[m,m] positive definite, B[n,m]
        log += -x.T @ A @ x / 2 - z.T @ C @ z / 2 - x.T @ B @ z""")
    found = pair.integrate("x").conditional("z")
    assert "covariance=inv(C - B.T @ inv(A) @ B)" in str(found)
    assert found.verify().holds
    assert "C - B.T @ inv(A) @ B is positive definite" in str(found)
    assert found.to_scipy(A=[[2.0]], B=[[1.0]], C=[[1.0]]).cov == pytest.approx(np.array([[2.0]]))
    with pytest.raises(InputError, match="positive definite"):
        found.to_scipy(A=[[2.0]], B=[[3.0]], C=[[1.0]])


def test_counts_that_must_add_up():
    counts = sd.model("over c[k], p[k] in simplex\np ~ Dirichlet(2)\nc ~ Multinomial(5, p)")
    found, p = counts.conditional("c"), [0.25, 0.75]
    assert found.logpdf(c=[2, 3], p=p) == pytest.approx(stats.multinomial(5, p).logpmf([2, 3]))
    assert found.logpdf(c=[2, 2], p=p) == -np.inf
    with pytest.raises(Unsupported, match="ties the elements"):
        counts.conditional("p[k]")


def test_where_no_family_fits_the_kernel_is_given():
    logistic = sd.model(
        "over w[k]\nw ~ Normal(0, sd=1)\ny[i] ~ Bernoulli(logit=sum_k(X[i,k] w[k]))"
    )
    found = logistic.conditional("w")
    assert found.family is None
    assert "y.T @ X @ w" in str(found)
    with pytest.raises(Unsupported, match="no named family"):
        found.logpdf(w=[0.0], X=[[1.0]], y=[1])
    with pytest.raises(Unsupported, match="closed form"):
        logistic.integrate("w")


def test_the_largest_observation_bounds_a_uniform():
    model = sd.model("over top > 0\ny[i] ~ Uniform(0, top)\nlog += -2 log(top)")
    found, expected = model.conditional("top"), stats.pareto(3, scale=3.5)
    assert found.family == "Pareto"
    assert "where y_max is the largest y[i]" in str(found)
    assert found.logpdf(top=4, y=[3.5, 1]) == pytest.approx(expected.logpdf(4))
    assert found.logpdf(top=3, y=[3.5, 1]) == -np.inf
    assert model.given(y=[3.5, 1]).conditional("top").to_scipy().mean() == pytest.approx(5.25)
    assert float(model.given(y=[1, 3]).normalizer()) == pytest.approx(1 / 81, rel=1e-12)


def test_unseen_trials_are_a_shifted_poisson():
    found = sd.model("over N[i] in 0..oo\nN[i] ~ Poisson(8)\nk[i] ~ Binomial(N[i], 1/4)")
    assert found.conditional("N").to_scipy(k=[0, 3]).mean() == pytest.approx([6, 9])


def test_a_support_that_is_not_solved_for_is_not_normalised():
    found = sd.model("over top > 0, c\ny[i] ~ Uniform(c x[i], c x[i] + top)").conditional("top")
    assert found.family is None
    with pytest.raises(Unsupported, match="constant is not known"):
        found.logpdf(top=3, c=0, x=[1, 2], y=[1, 2])


def test_a_square_that_opens_upwards_diverges():
    with pytest.raises(Divergent):
        sd.Density(log="x.T @ A @ x", over="x[n]", where="A[n,n] positive definite").conditional(
            "x"
        )


def test_a_flat_prior_needs_a_design_of_full_rank():
    found = sd.model("over w[k]\ny[i] ~ Normal(sum_k(X[i,k] w[k]), sd=1)").conditional("w")
    assert "provided that det(X.T @ X) > 0" in str(found)


def test_values_are_checked():
    chain = sd.model(MODELS["autoregression"]).conditional("x[t]")
    values = {"x": [0.0, 1.0], "y": [1.0, 2.0], "rho": 0.5, "c": 0.0, "v": 1.0}
    with pytest.raises(InputError, match="t=0"):
        chain.logpdf(**values)
    with pytest.raises(InputError, match="from 0 to 1"):
        chain.logpdf(t=2, **values)
    shares = sd.model(MODELS["Beta-binomial"]).conditional("p")
    assert shares.logpdf(p=[0.5, 1.5], k=[1, 2], a=1, b=1) == -np.inf
    with pytest.raises(InputError, match="k is outside"):
        shares.logpdf(p=[0.5, 0.5], k=[1, 12], a=1, b=1)


def test_bound_data_need_not_be_given_again():
    found = sd.model(MODELS["Beta-binomial"]).given(k=[0, 9, 4], a=1, b=1).conditional("p")
    assert found.to_scipy().mean() == pytest.approx(np.array([1, 10, 5]) / 11)
    assert found.draw((6, 3), 0).shape == (6, 3)


def test_arrays_written_out_stay_written_out(trial):
    model = sd.model("""
        over p[3] in simplex, b[2]
        p ~ Dirichlet([4, 1, 2])
        z[i] ~ Categorical(p)
        b ~ MultivariateNormal([1, 0], covariance=[[3, 1], [1, 1]])
        y ~ Normal(X @ b, sd=1)
    """)
    shares, weights = map(trial(model).check_conditional, "pb")
    assert "[4, 1, 2] + " in str(shares)
    assert "[[1/2, -1/2], [-1/2, 3/2]]" in str(weights)
    assert r"\begin{bmatrix}" in weights.to_latex()
    assert "provided" not in f"{shares}{weights}"
    trial(model).check_marginal("p", "b")


def test_a_bounded_deviation_has_a_truncated_precision():
    model = sd.model("over s\ns ~ Uniform(0, 2)\ny[i] ~ Normal(0, sd=s)").given(y=[1, -3, 2])
    found = model.conditional("s").transformed
    assert found.family == "TruncatedGamma"
    # With t = 1/s^2 the density is exp(-7 t) above 1/4.
    assert found.to_scipy().mean() == pytest.approx(1 / 4 + 1 / 7)


def test_censored_values_are_verified_within_their_bounds():
    model = sd.model("over y[n]\ny[i] ~ Normal(m, sd=s)\nlog += sum_i(log(indicator(y[i] > c[i])))")
    assert model.conditional("y").verify().holds


def test_a_label_chooses_a_position():
    model = sd.model("over r[J] > 0\nr[j] ~ Gamma(1, rate=1)\nk[i] ~ Poisson(r[ward[i]])")
    found = model.given(k=[5, 0, 3], ward=["west", "east", "west"]).conditional("r")
    assert found.to_scipy(j="west").mean() == pytest.approx(3)
    with pytest.raises(sd.InputError, match="labels"):
        found.to_scipy(j="north")
