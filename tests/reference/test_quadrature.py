import math

import pytest
from flint import arb, fmpq
from hypothesis import given
from hypothesis import strategies as st

from symderive.reference.balls import BITS, Diverges, precision
from symderive.reference.quadrature import integrate

ZERO, ONE = fmpq(0), fmpq(1)


def integral(function, lower, upper, **features):
    with precision(BITS):
        return integrate(lambda x: function(arb(x)), lower, upper, **features)


def bump(centre, width):
    return lambda x: (-((x - centre) * (x - centre)) / width**2).exp()


@given(st.floats(-1e5, 1e5), st.integers(-5, 6))
def test_a_peak_is_found_wherever_it_is_and_however_wide(centre, power):
    width = 10.0**power
    found = integral(bump(centre, width), None, None)
    assert float(found) == pytest.approx(width * math.sqrt(math.pi), rel=1e-8)


@given(st.floats(0.02, 30), st.floats(0.01, 100))
def test_a_singular_end_and_a_tail_together(shape, rate):
    found = integral(lambda x: x ** (arb(shape) - 1) * (-rate * x).exp(), ZERO, None)
    assert float(found.log()) == pytest.approx(
        math.lgamma(shape) - shape * math.log(rate), abs=1e-8
    )


def test_a_peak_that_hides_beside_another_shows_in_its_exponent():
    def both(x):
        return bump(0, 3)(x) + bump(2.3, 1e-4)(x)

    found = integral(both, None, None, exponents=[lambda x: -(x - 2.3) * (x - 2.3) * 1e8])
    assert float(found) == pytest.approx(3.0001 * math.sqrt(math.pi), rel=1e-9)


def test_a_singularity_at_an_end_that_is_not_zero():
    assert float(integral(lambda x: (1 - x) ** arb("-0.95"), ZERO, ONE)) == pytest.approx(20)


def test_a_tail_that_oscillates():
    assert float(integral(lambda x: (2 * x).sin() / x, ZERO, None)) == pytest.approx(math.pi / 2)


@pytest.mark.parametrize(
    ("function", "lower", "upper", "sign"),
    [
        (lambda x: x / (4 + x * x), None, None, 0),
        (lambda x: 1 / x, ZERO, ONE, 1),
        (lambda x: -1 / x.sqrt(), ONE, None, -1),
        (lambda x: (-x * x).exp() + 1e-30 / (1 + x), ZERO, None, 1),
    ],
)
def test_each_end_is_tested_on_its_own(function, lower, upper, sign):
    with pytest.raises(Diverges) as raised:
        integral(function, lower, upper)
    assert raised.value.sign == sign
