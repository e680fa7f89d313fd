import mpmath
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import symderive as sd

a, b, c, y = sympy.symbols("a b c y")
COEFFICIENTS = st.sampled_from([1, -3, a, a * b - 2, 1 / (1 + b**2), sympy.exp(c), (a - c) ** 2])


@given(COEFFICIENTS, COEFFICIENTS, COEFFICIENTS, COEFFICIENTS)
def test_the_square_equals_the_quadratic_and_is_centred_where_it_is_flat(p, q, r, s):
    quadratic = p * (y - q) * (y + r) + s * y + q
    found, point = sd.complete_square(quadratic, "y"), {a: 0.3, b: -1.7, c: 0.9}
    f = sympy.lambdify(y, quadratic.subs(point), "mpmath")
    centre = float(found.centre.subs(point))
    assert float(mpmath.diff(f, centre)) == pytest.approx(0, abs=1e-9)
    assert float(found.remainder.subs(point)) == pytest.approx(float(f(centre)))
    assert float(found.expr.subs(point | {y: 2.5})) == pytest.approx(float(f(2.5)))


def test_a_symbolic_coefficient_must_not_vanish():
    found = sd.complete_square("a y^2 + b y + c", "y")
    assert found.expr == a * (y + b / (2 * a)) ** 2 + c - b**2 / (4 * a)
    assert found.conditions == sympy.Ne(a, 0)
    assert found.verify().holds


def test_a_sum_of_squares_is_centred_on_the_mean():
    assert sd.complete_square("sum_i((d[i] - m)^2)", "m").verify().holds


@pytest.mark.parametrize(("text", "message"), [("y^3 + y", r"term in y\*\*3"), ("2y", "no term")])
def test_what_is_not_a_quadratic_is_refused(text, message):
    with pytest.raises(sd.InputError, match=message):
        sd.complete_square(text, "y")
