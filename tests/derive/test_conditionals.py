import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from sympy import Rational, binomial, cos, exp, factorial, gamma, log, oo, pi

import symderive as sd

LECTURE = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
x, y, A, B, C = sympy.symbols("x y A B C")
t, c = sympy.Symbol("t", real=True), sympy.Symbol("c", real=True)

# Each family's kernel and support, written from a textbook, with the same member in SciPy.
CONTINUOUS = {
    "Normal": lambda t, a, b: (exp(-((t - a) ** 2) / b / 2), -oo, oo, stats.norm, (a, b**0.5)),
    "TruncatedNormal": lambda t, a, b: (exp(-(t**2) / 2), -a, b, stats.truncnorm, (-a, b)),
    "LogNormal": lambda t, a, b: (
        exp(-(log(t / b) ** 2) / a**2 / 2) / t,
        0,
        oo,
        stats.lognorm,
        (a, 0, b),
    ),
    "Gamma": lambda t, a, b: (t ** (a - 1) * exp(-t / b), 0, oo, stats.gamma, (a, 0, b)),
    "TruncatedGamma": lambda t, a, b: (exp(-t / b), 0, a * b, stats.truncexpon, (a, 0, b)),
    "InverseGamma": lambda t, a, b: (t ** (-a - 1) * exp(-b / t), 0, oo, stats.invgamma, (a, 0, b)),
    "Beta": lambda t, a, b: (t ** (a - 1) * (1 - t) ** (b - 1), 0, 1, stats.beta, (a, b)),
    "BetaPrime": lambda t, a, b: (
        t ** (a - 1) / (1 + t) ** (a + b),
        0,
        oo,
        stats.betaprime,
        (a, b),
    ),
    "StudentT": lambda t, a, b: ((a + (t - b) ** 2) ** (-(a + 1) / 2), -oo, oo, stats.t, (a, b)),
    "Laplace": lambda t, a, b: (exp(-abs(t - a) / b), -oo, oo, stats.laplace, (a, b)),
    "Pareto": lambda t, a, b: (t ** (-a - 1), b, oo, stats.pareto, (a, 0, b)),
    "Weibull": lambda t, a, b: (
        t ** (a - 1) * exp(-((t / b) ** a)),
        0,
        oo,
        stats.weibull_min,
        (a, 0, b),
    ),
    "InverseGaussian": lambda t, a, b: (
        t ** Rational(-3, 2) * exp(-((t - a) ** 2) / (2 * a**2 * t)),
        0,
        oo,
        stats.invgauss,
        (a,),
    ),
    "GeneralizedInverseGaussian": lambda t, a, b: (
        t ** (a - 1) * exp(-b * (t + 1 / t) / 2),
        0,
        oo,
        stats.geninvgauss,
        (a, b),
    ),
    "VonMises": lambda t, a, b: (exp(b * cos(t - a)), a - pi, a + pi, stats.vonmises, (b, a)),
    "Uniform": lambda t, a, b: (sympy.S.One, a, a + b, stats.uniform, (a, b)),
}
DISCRETE = {
    "Poisson": lambda t, a, p: (a**t / factorial(t), oo, stats.poisson, (a,)),
    "Binomial": lambda t, a, p: (
        binomial(9, t) * p**t * (1 - p) ** (9 - t),
        9,
        stats.binom,
        (9, p),
    ),
    "Bernoulli": lambda t, a, p: (p**t * (1 - p) ** (1 - t), 1, stats.bernoulli, (p,)),
    "NegativeBinomial": lambda t, a, p: (
        gamma(t + a) / factorial(t) * (1 - p) ** t,
        oo,
        stats.nbinom,
        (a, p),
    ),
    "Categorical": lambda t, a, p: ((t + 1) ** -a, 4, lambda a: stats.zipfian(a, 5, -1), (a,)),
}


def inside_out(kernel):
    return kernel.replace(lambda e: e.is_Add, sympy.expand)


DISGUISES = st.sampled_from(
    [
        lambda kernel: kernel,
        inside_out,
        lambda kernel: kernel.replace(exp, lambda e: exp(sympy.together(e))),
        lambda kernel: sympy.sqrt(inside_out(kernel**2)),
        lambda kernel: inside_out(kernel * exp(-(c**2))) * (1 + c**2),
        lambda kernel: kernel.replace(exp, lambda e: 2 ** (e / log(2))),
    ]
)
SEVENTHS = st.integers(2, 27).filter(lambda n: n % 7).map(lambda n: Rational(n, 7))


@pytest.mark.parametrize("name", CONTINUOUS)
@settings(max_examples=8)
@given(SEVENTHS, SEVENTHS, SEVENTHS, st.sampled_from([0, c, -2]), DISGUISES)
def test_a_disguised_member_of_a_continuous_family_is_recovered(name, a, b, scale, shift, disguise):
    scale = 1 if name == "VonMises" else scale
    shift = 0 if name == "Pareto" else shift
    kernel, lower, upper, family, numbers = CONTINUOUS[name]((t - shift) / scale, a, b)
    ends = [shift + scale * end if end not in (oo, -oo) else end for end in (lower, upper)]
    found = sd.Density(disguise(kernel), over=f"{ends[0]} < t < {ends[1]}, c").conditional("t")
    assert found.family == name
    standard = family(*map(float, numbers))
    point = float(sympy.S(shift + scale * standard.ppf(0.3)).subs(c, 0.5))
    wanted = standard.logpdf(standard.ppf(0.3)) - math.log(scale)
    assert found.logpdf(t=point, c=0.5) == pytest.approx(wanted, abs=1e-8)
    assert found.to_scipy(c=0.5).logpdf(point) == pytest.approx(wanted, abs=1e-8)


@pytest.mark.parametrize("name", DISCRETE)
@settings(max_examples=8)
@given(SEVENTHS, st.integers(1, 8), st.sampled_from([0, 3]), DISGUISES)
def test_a_disguised_member_of_a_discrete_family_is_recovered(name, a, ninths, shift, disguise):
    shift = 0 if name == "Bernoulli" else shift
    kernel, last, family, numbers = DISCRETE[name](t - shift, a, Rational(ninths, 9))
    found = sd.Density(disguise(kernel), over=f"t in {shift}..{last + shift}, c").conditional("t")
    assert found.family == name
    wanted = family(*map(float, numbers)).logpmf(1)
    assert found.logpdf(t=shift + 1, c=0.5) == pytest.approx(wanted, abs=1e-9)
    assert found.to_scipy(c=0.5).logpmf(shift + 1) == pytest.approx(wanted, abs=1e-9)


def test_the_lecture_conditionals_are_named_and_verified():
    assert repr(LECTURE.conditional("y")) == "Normal(mean=1/(x + 1), variance=1/(2*(x + 1)))"
    assert repr(LECTURE.conditional("x")) == "Gamma(shape=3, rate=y**2 + 4)"
    assert LECTURE.conditional("x").parameters == {"shape": 3, "rate": y**2 + 4}
    assert all(LECTURE.conditional(name).verify().holds for name in "xy")


def test_the_general_quadratic_states_what_it_needs():
    joint = sd.Density("exp((A x^2 + B y^2 + 2 C x y)/2)", over="x, y")
    found = joint.integrate("y").conditional("x")
    assert found.parameters["variance"] == -B / (A * B - C**2)
    assert found.conditions == (B < 0) & (A * B > C**2)
    with pytest.raises(sd.InputError, match="do not satisfy"):
        found.logpdf(x=0, A=-1, B=-1, C=2)


def test_a_scale_has_a_conjugate_square():
    found = sd.Density("s^-5 exp(-3/s^2)", over="s > 0").conditional("s")
    assert found.family is None
    assert repr(found.transformed) == "s**2 ~ InverseGamma(shape=2, scale=3)"
    assert found.transformed.logpdf(s=2) == pytest.approx(stats.invgamma(2, 0, 3).logpdf(4))
    assert np.median(found.draw(4000, seed=1) ** 2) == pytest.approx(1.787, abs=0.1)
    assert found.transformed.verify().holds


def test_the_lasso_scale_has_an_inverse_gaussian_reciprocal():
    found = sd.Density("exp(-2/t - t/2)/sqrt(t)", over="t > 0").conditional("t")
    assert found.family == "GeneralizedInverseGaussian"
    assert repr(found.transformed) == "1/t ~ InverseGaussian(mean=1/2, shape=1)"


def test_a_conditional_with_no_name_still_has_a_density_and_draws():
    found = sd.Density("exp(3w - exp(w) - (w - m)^2/2)", over="w, m").conditional("w")

    def kernel(w):
        return math.exp(3 * w - math.exp(w) - (w - 0.4) ** 2 / 2)

    mass = integrate.quad(kernel, -15, 6)[0]
    assert found.family is None
    assert found.logpdf(w=1, m=0.4) == pytest.approx(math.log(kernel(1) / mass))
    below = integrate.quad(kernel, -15, 1)[0] / mass
    assert np.mean(found.draw(4000, seed=1, m=0.4) < 1) == pytest.approx(below, abs=0.03)


def test_the_log_density_is_right_far_in_a_tail_and_off_the_support():
    found = sd.Density("exp(-(z - m)^2/2)", over="0 < z < 1, m").conditional("z")
    wanted = stats.truncnorm(40, 41, -40).logpdf(0.01)
    assert found.logpdf(z=0.01, m=-40) == pytest.approx(wanted)
    assert found.logpdf(z=1.5, m=0) == -math.inf
    assert sd.Density("2^-k", over="k in 0..oo").conditional("k").logpdf(k=1.5) == -math.inf


def test_values_are_checked_by_name():
    found = LECTURE.conditional("y")
    with pytest.raises(sd.InputError, match="no value for x"):
        found.logpdf(y=1)
    with pytest.raises(sd.InputError, match="no name z"):
        found.logpdf(x=1, y=1, z=1)
    with pytest.raises(sd.InputError, match="do not satisfy x > 0"):
        found.to_scipy(x=-0.5)


def test_an_improper_conditional_is_refused():
    with pytest.raises(sd.Divergent):
        sd.Density("exp(-y^2)/x", over="x > 0, y").conditional("x")


def test_a_density_that_changes_sign_has_no_conditional():
    with pytest.raises(sd.InputError, match="x - y changes sign"):
        sd.Density("(x - y) exp(-x)", over="x > 0, y > 0").conditional("x")
