from hypothesis import given
from hypothesis import strategies as st
from sympy import Rational, S, exp, sqrt, symbols

from symderive.core.rational import factors, is_zero, simplest, size

a, b, c = symbols("a b c", positive=True)
EXPRESSIONS = st.recursive(
    st.sampled_from([a, b, c, exp(-a), exp(a), sqrt(b), S.Half, S(3)]),
    lambda inner: st.one_of(
        st.builds(lambda p, q: p - q, inner, inner),
        st.builds(lambda p, q: p * q, inner, inner),
        st.builds(lambda p, q: p / (1 + q**2), inner, inner),
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
def test_the_simplest_form_keeps_the_value_and_is_no_longer(expr):
    point = {a: Rational(3, 7), b: Rational(5, 3), c: Rational(11, 2)}
    found = simplest(expr)
    assert abs((found - expr).xreplace(point).evalf(30)) < 1e-20
    assert size(found) <= size(expr) + 1


def test_exponentials_of_opposite_sign_cancel():
    assert is_zero(1 / (1 + exp(-a)) + 1 / (1 + exp(a)) - 1)


def test_what_is_too_large_to_multiply_out_is_left_alone():
    huge = (a + b + c + exp(a) + 1) ** 40 + 1
    assert simplest(huge) == huge
    assert factors(huge) == (1, ((huge, 1),))
