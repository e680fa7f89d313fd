"""One integral for each rule and each kind of disguise, against plain quadrature."""

from itertools import pairwise

import mpmath
import pytest
import sympy
from scipy import integrate

import symderive as sd
from symderive.derive.integrals import closed_form
from symderive.derive.marginals import isolated

POINT = dict(
    zip(
        sympy.symbols("a b m n p"),
        map(sympy.Rational, ["2.3", "0.7", "-0.4", 5, "0.3"]),
        strict=True,
    )
)
WHERE = "a > 0, b > 0, m, n in 0..oo, 0 < p < 1"
INTEGRALS = {
    "x": [
        "x^4 exp(-(x - m)^2/b)",
        "exp(-b x^4)",
        "exp(-abs(x - m)^a)",
        "exp(-abs(x) - abs(x - m))",
        "exp(-x^2/2 - b abs(x - m))",
        "max(0, 1 - abs(x - m))",
        "x^2 exp(-x)/(1 + exp(-x))^2",
        "1/cosh(b x)",
        "1/((1 + x^2) (1 + (x - m)^2))",
        "1/(1 + x^4)",
        "x^2/(1 + x^2)^a",
        "(1 + cos(m x)) exp(-x^2)",
        "x Phi(b x) exp(-x^2/2)",
        "Phi(x)^3 exp(-x^2/2)",
        "(exp(-(x - m)^2) + a exp(-abs(x)))",
    ],
    "x > 0": [
        "x^3 exp(-(x - m)^2)",
        "log(x) x^a exp(-b x)",
        "cos(x)^2 exp(-b x)",
        "1/((x + a) (x + b))",
        "x^(a - 1)/(1 + x^a)^3",
        "exp(-x^2 - b/x^2)",
        "exp(-b sqrt(x))",
        "exp(-x)/(1 + x)",
        "(1 - exp(-x))^a exp(-b x)",
        "x^3/(exp(x/b) - 1)",
        "min(x, a) exp(-x)",
    ],
    "0 < x < 1": [
        "x^2 exp(m x)",
        "exp(-abs(x - m))",
        "(-log(x))^a x^b",
        "(2 + x)^3 x^a (1 - x)^b",
        "1/(x^2 + b)",
        "1/(1 + x^8)",
        "x^(-a) exp(-b/x)",
        "exp(-log(x/(1 - x))^2)/(x (1 - x))",
    ],
    "1 < x < 3": ["x^m", "1/x", "x sqrt((x - 1) (3 - x))", "(1 + x)^2 exp(-(x - m)^2)"],
    "0 < x < pi": ["sin(x)^3", "exp(a cos(x))", "sin(x) exp(a cos(x))", "exp(a cos(x)^2)"],
    "x in 0..oo": ["x^2 a^x/factorial(x)", "x p^x", "exp(-abs(x - n))"],
    "x in 1..oo": ["a^x/factorial(x)", "p^x/x", "x^(-a - 5)", "1/(x^4 (x + 1))"],
    "x in 0..n": [
        "p^x",
        "x^3",
        "a^x/factorial(x)",
        "x binomial(n, x) p^x",
        "binomial(n, x) beta(x + a, n - x + b)",
    ],
    "x in -1..2": ["exp(-(x - m)^2)"],
}  # fmt: skip


def by_quadrature(density):
    variable = density.joint.scope.variables[0]
    lower, upper = (
        float(e.subs({s: POINT[sympy.Symbol(s.name)] for s in e.free_symbols}))
        for e in (variable.lower, variable.upper)
    )
    f = sympy.lambdify(sympy.Symbol("x"), density.expr.subs(POINT), "mpmath")
    if variable.integer:
        return mpmath.fsum(f(mpmath.mpf(k)) for k in range(int(lower), int(min(upper, 400)) + 1))
    cuts = [at for at in (-1.4, -0.4, 0, 0.6, 2.3, 6, 12) if lower < at < upper]
    return sum(
        integrate.quad(lambda at: float(f(mpmath.mpf(at))), *ends, epsabs=1e-12, epsrel=1e-11)[0]
        for ends in pairwise([lower, *cuts, upper])
    )


@pytest.mark.parametrize(
    ("text", "over"), [(text, over) for over, texts in INTEGRALS.items() for text in texts]
)
def test_a_closed_form_is_found_by_rule_and_is_right(text, over):
    density = sd.Density(text, over, WHERE)
    assert closed_form(isolated(density.joint, density.joint.scope.variables[0]).task)
    found = density.integrate("x")
    assert found.conditions.subs(POINT) == sympy.true
    assert float(found.expr.subs(POINT)) == pytest.approx(float(by_quadrature(density)), rel=1e-8)


def test_a_formula_that_fails_at_one_value_says_so():
    a, b = sympy.symbols("a b")
    found = sd.Density("1/((x + a) (x + b))", "x > 0", "a > 0, b > 0").integrate("x")
    assert found.conditions == sympy.Ne(a, b)


def test_pieces_that_diverge_apart_do_not_make_the_whole_diverge():
    found = sd.Density("(exp(-x) - exp(-2x))/x", "x > 0").normalizer()
    assert float(found) == pytest.approx(float(sympy.log(2)))


def test_sympy_is_the_last_resort():
    found = sd.Density("x besselk(0, a x)", "x > 0", "a > 0").integrate("x")
    assert found.expr == 1 / sympy.Symbol("a") ** 2


def test_a_wrong_answer_from_sympy_is_not_passed_on(monkeypatch):
    monkeypatch.setattr("symderive.core.worker.run", lambda *_, **__: sympy.Integer(3))
    assert sd.Density("exp(-x^2 - x^6)", "x").integrate("x").expr.has(sympy.Integral)
