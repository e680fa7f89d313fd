"""Formulas that naive code gets wrong, against differences of their plain meaning in mpmath."""

import math

import mpmath
import numpy as np
import pytest
import sympy

import symderive as sd

TAILS = [
    ("log(1 + exp(x))", "x", [750], [45], [-45], [0]),
    ("log(1 - sigmoid(x))", "x", [90], [-45]),
    ("exp(x)/(1 + exp(x))^2", "x", [380], [-380]),
    ("x - log(1 + exp(x))", "x", [45]),
    ("y x - log(1 + exp(x))", "y, x", [1, 45], [0, -45], [0.3, 0]),
    ("log(exp(a) + exp(b) + exp(c))", "a, b, c", [1000, 960, 950], [0, 0, 0]),
    ("exp(a)/(exp(a) + exp(b) + exp(c))", "a, b, c", [1000, 960, 950]),
    ("log(w exp(-(x - 1)^2/2) + (1 - w) exp(-(x + 1)^2/2))", "w, x", [0.3, 60], [0.3, 0.2]),
    ("log(1 - a exp(-x))", "a, x", [0.5, 50]),
    ("log(exp(x) - 1)", "x", [1e-13], [45]),
    ("(exp(x) - 1)/(exp(x) + 1)", "x", [45], [-300]),
    ("log(sigmoid(a) - sigmoid(b))", "a, b", [41, 40], [-40, -41]),
    ("log(1 - exp(-exp(x)))", "x", [-50], [3]),
    ("log(cosh(x))", "x", [200], [1e-9]),
    ("cosh(a)/cosh(b)", "a, b", [800, 799]),
    ("log(sinh(x)/x)", "x", [1000], [1e-6], [-3]),
    ("1 - tanh(x)^2", "x", [25], [1e-9]),
    ("log(tanh(x))", "x", [25]),
    ("x/(exp(x) - 1)", "x", [1e-9], [600], [0.4], [0.6]),
    ("(1 - cos(x))/x^2", "x", [1e-8]),
    ("coth(x) - 1/x", "x", [1e-7]),
    ("x - log(1 + x)", "x", [1e-9], [0.12]),
    ("log(x)/(x - 1)", "x", [1 + 1e-9]),
    ("1 - (1 - p)^n", "p, n", [1e-18, 5]),
    ("-(1 + 1/k) log(1 + k z) - (1 + k z)^(-1/k)", "k, z", [1e-10, 2], [0.3, 2]),
    ("log(x + 1) - log(x)", "x", [1e15], [1e-5]),
    ("sqrt(x + 1) - sqrt(x)", "x", [1e15]),
    ("x + sqrt(x^2 + 4)", "x", [-1e9], [1e9]),
    ("v x/(k + x)", "v, x, k", [2, 1e12, 3]),
    ("log(x y)", "x, y", [1e150, 1e160], [-2, -3]),
    ("x^400 exp(-x)", "x", [3000]),
    ("10^400 x^2", "x", [1e-150]),
    ("binomial(n, k) p^k (1 - p)^(n - k)", "n, k, p", [2000, 900, 0.4]),
    ("gamma(x + 1/2)/gamma(x)", "x", [1e10], [-2.7]),
    ("log(beta(a, b))", "a, b", [1e10, 3], [3, 1e10]),
    ("log(1 - Phi(x))", "x", [40], [-10]),
    ("log(Phi(b) - Phi(a))", "a, b", [20, 21], [-21, -20], [-1, 1]),
    ("exp(x^2) erfc(x)", "x", [1e4], [-2]),
    ("log(besseli(v, x))", "v, x", [500, 50], [2.5, 1e-25], [3, 20]),
    ("log(besselk(3/4, x))", "x", [900], [3]),
    ("log(uppergamma(a, x))", "a, x", [2.5, 900], [0.3, 0.1]),
    ("log(1 - (1 - p)^n)", "p, n", [1e-4, 3], [0.5, 80]),
    ("log(log(1 + exp(x)))", "x", [-45], [1]),
    ("log(erf(x))", "x", [6], [1e-30]),
    ("tanh(a) - tanh(b)", "a, b", [20, 21]),
    ("(x + 1)^(1/3) - x^(1/3)", "x", [1e15], [0.5]),
    ("acosh(1 + x)", "x", [1e-14]),
    ("pi/2 - atan(x)", "x", [1e12], [-3]),
    ("exp((3 - x) sin(x)/(x - 3)) + x", "x", [1]),
    ("harmonic(x)", "x", [1e-10]),
]


def exact(formula, point):
    mp = mpmath.MPContext()
    mp.dps = 100 if formula.expr.has(sympy.besselk, sympy.uppergamma, sympy.beta) else 300
    names = sympy.symbols(formula.problem.scope.names)
    function = sympy.lambdify(names, formula.expr, [{n: getattr(mp, n) for n in dir(mp)}, "mpmath"])
    steps = [mp.mpf(abs(x) or 1) / 10 ** (mp.dps // 5) for x in point]

    def at(*moves):
        moved = [x + steps[k] * sum(s for i, s in moves if i == k) for k, x in enumerate(point)]
        return mp.re(function(*moved))

    def mixed(i, j):
        corners = (s * t * at((i, s), (j, t)) for s in (1, -1) for t in (1, -1))
        return sum(corners) / (4 * steps[i] * steps[j])

    axes = range(len(point))
    gradient = [(at((i, 1)) - at((i, -1))) / (2 * steps[i]) for i in axes]
    hessian = [[mixed(i, j) for j in axes] for i in axes]
    return [np.array(each, float) for each in (at(), gradient, hessian)]


@pytest.mark.parametrize(
    ("text", "over", "points"), [(t, o, p) for t, o, *p in TAILS], ids=[t for t, *_ in TAILS]
)
def test_value_and_both_derivatives_keep_their_digits(text, over, points):
    formula = sd.Formula(text, over=over)
    for point in points:
        found = formula.compile("numpy").value_gradient_hessian(point)
        for ours, truth in zip(found, exact(formula, point), strict=True):
            noise = np.abs(truth) < 1e-70 * np.abs(truth).max()
            np.testing.assert_allclose(ours, np.where(noise, 0, truth), rtol=2e-10, atol=1e-300)


def results(text, over, point, **data):
    kernel = sd.Formula(text, over=over).given(**data).compile("numpy")
    return [np.ravel(each).tolist() for each in kernel.value_gradient_hessian(point)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sin(x)/x", [1, 0, -1 / 3]),
        ("(exp(x) - 1 - x)/x^2", [1 / 2, 1 / 6, 1 / 12]),
        ("x^40 exp(-x)", [0, 0, 0]),
        ("Sum(x^k/factorial(k), (k, 0, 60))", [1, 1, 1]),
        ("besseli(1, x)/besseli(0, x)", [0, 1 / 2, 0]),
        ("x^(5/2) + x", [0, 1, 0]),
        ("binomial(x, 2)", [0, -1 / 2, 1]),
        ("abs(x) + max(x, 0)", [0, 1 / 2, 0]),
    ],
)
def test_limits_and_conventions_at_zero(text, expected):
    assert np.ravel(results(text, "x", [0])) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "log(x exp(y))",
        "log(x y)",
        "log(exp(x) - exp(y))",
        "log(y gamma(x))",
        "log(x + y) - log(x)",
        "x^y exp(x)",
    ],
)
def test_a_rewrite_does_not_widen_the_domain(text):
    assert math.isnan(results(text, "x, y", [-0.5, 0.25])[0][0])


def test_a_binomial_coefficient_is_an_exact_count():
    kernel = sd.Formula("binomial(n, k)", over="n, k").compile("numpy")
    assert kernel([[5, 2], [40, 17], [3, 5], [-3, 3]]).tolist() == [10, math.comb(40, 17), 0, -10]


def test_the_log_of_a_rare_event_happening_at_least_once():
    value, gradient, _ = results("log(1 - (1 - p)^n)", "p, n", [1e-18, 4])
    assert value + gradient == pytest.approx([math.log(4e-18), 1e18, 1 / 4], rel=1e-14)


def test_polygamma_far_along_the_negative_axis():
    value, gradient, hessian = results("digamma(x)", "x", [-1e13 - 0.25])
    assert value + gradient + hessian == pytest.approx(
        [math.log(1e13) + math.pi, 2 * math.pi**2, 4 * math.pi**3], rel=1e-12
    )


def test_entropy_is_zero_at_zero():
    assert results("-sum_k(p[k] log(p[k]))", "p[k in 0..1]", [0, 1])[:2] == [[0], [math.inf, -1]]


def test_a_count_of_zero_times_the_log_of_zero_is_zero():
    bernoulli = "sum_i(y[i] log(p[i]) + (1 - y[i]) log(1 - p[i]))"
    assert results(bernoulli, "p[i]", [0, 1], y=[0, 1]) == [[0], [-1, 1], [-1, 0, 0, -1]]
    as_product = "log(prod_i(p^y[i] (1 - p)^(1 - y[i])))"
    assert results(as_product, "p", [1], y=[1, 1]) == [[0], [2], [-2]]
    assert results("sum_i(k[i] log(m) - m)", "m", [0], k=[0, 0]) == [[0], [-2], [0]]


@pytest.mark.parametrize(
    "text",
    [
        "Piecewise((sqrt(x) y, x > 0), (0, True)) + y^2",
        "indicator(x > 0) log(x) y + y^2",
        "sqrt(max(x, 0)) y + y^2",
    ],
)
def test_an_idle_branch_spoils_nothing(text):
    assert results(text, "x, y", [-1, 3]) == [[9], [0, 6], [0, 0, 0, 2]]
    assert results(text, "y, x", [3, -1]) == [[9], [6, 0], [2, 0, 0, 0]]


def test_a_mixture_along_an_axis_far_from_every_component():
    text = "sum_i(log(sum_k(w[k] exp(-(y[i] - m[k])^2/2))))"
    value, gradient, hessian = results(text, "m[k]", [0, 1], w=[0.25, 0.75], y=[101])
    assert value == pytest.approx([math.log(0.75) - 5000])
    small = math.exp(-100.5) / 3
    assert gradient == pytest.approx([101 * small, 100], rel=1e-12, abs=0)
    assert hessian == pytest.approx([10200 * small, -10100 * small, -10100 * small, -1], 1e-12, 0)


def test_a_component_of_weight_zero_is_not_the_pivot():
    text = "sum_i(log(p indicator(y[i] == 0) + (1 - p) exp(y[i] t - exp(t))))"
    value, gradient, _ = results(text, "p, t", [0.5, 7], y=[2])
    assert value == pytest.approx([math.log(0.5) + 14 - math.exp(7)])
    assert gradient == pytest.approx([-2, 2 - math.exp(7)])
