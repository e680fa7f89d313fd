"""Laws of the checker, against SymPy's algebra as the independent source of true claims."""

import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from symderive.checker.decide import decide
from symderive.notation.from_sympy import from_sympy
from symderive.notation.parser import parse
from symderive.notation.resolve import resolve
from symderive.reference.context import Context, Definition

x, y = sympy.symbols("x y", real=True)
leaves = st.sampled_from([x, y, x, sympy.S(2), sympy.Rational(1, 3), x + 1])
functions = st.sampled_from(
    [sympy.sin, sympy.atan, lambda t: sympy.exp(-(t**2)), lambda t: sympy.log(1 + t**2)]
)
expressions = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a * b, inner, inner),
        st.builds(lambda a, b: a / (2 + b**2), inner, inner),
        st.builds(lambda f, a: f(a), functions, inner),
    ),
    max_leaves=6,
)
mistakes = st.sampled_from(
    [lambda e: -e, lambda e: 2 * e, lambda e: e + sympy.Rational(1, 10**6), lambda e: e * x]
)


def verdict(left, right):
    return decide(from_sympy(left), "=", from_sympy(right), Context(complete=True))


def latex(text):
    return resolve(parse(text, "latex"), lambda _: True)


@given(expressions)
def test_an_expansion_holds(expr):
    assert verdict(expr, sympy.expand(expr)).holds


@given(expressions, st.sampled_from([(x,), (x, 2), (x, y)]))
def test_a_true_derivative_holds(expr, by):
    assert verdict(sympy.Derivative(expr, *by), expr.diff(*by)).holds


@given(expressions)
def test_the_fundamental_theorem_is_never_refuted(expr):
    integral = sympy.Integral(expr.diff(x), (x, -1, 2))
    assert verdict(integral, expr.subs(x, 2) - expr.subs(x, -1)).status != "refuted"


@given(expressions, mistakes)
def test_a_planted_mistake_is_refuted(expr, mistake):
    slope = expr.diff(x)
    assume(abs(slope.subs({x: 0.7, y: 0.4})) > 1e-3)
    assert verdict(sympy.Derivative(expr, x), mistake(slope)).status == "refuted"


def test_a_definition_that_could_not_be_read_prevents_a_refutation():
    context = Context(definitions=(Definition(latex("u"), None),))
    assert decide(latex("u"), "=", latex("x^2"), context).status == "undecided"
    assert decide(latex("u + u"), "=", latex("2 u"), context).holds


def test_definitions_that_refer_to_each_other_end():
    context = Context(
        definitions=tuple(Definition(*map(latex, d)) for d in [("a", "b + 1"), ("b", "a - 1")])
    )
    assert decide(latex("a^2"), "=", latex("a a"), context).holds


def test_marginals_and_conditionals_follow_from_a_joint_known_up_to_a_factor():
    joint = Definition(latex("f(x, y)"), latex("e^{-x - x y^2}"), "∝")
    context = Context(conditions=(latex("x > 0"),), definitions=(joint,))
    assert decide(latex("f(y)"), "∝", latex(r"\frac{1}{1 + y^2}"), context).holds
    assert decide(latex("f(x|y)"), "=", latex(r"\Gamma(k=1, \beta=1 + y^2)"), context).holds
    assert not decide(latex("f(x|y)"), "=", latex(r"\Gamma(k=1, \theta=1 + y^2)"), context).holds


def test_an_overrun_is_undecided():
    found = decide(latex(r"\int_0^1 \int_0^1 e^{x y} dx dy"), "=", latex("2"), Context(), work=500)
    assert (found.status, found.reason) == ("undecided", "the budget of work ran out")


def test_names_that_one_side_lacks_are_reported():
    assert decide(latex("x + c"), "=", latex("x"), Context()).one_sided == {"c"}
