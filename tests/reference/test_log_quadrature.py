import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaln, gammaln, zeta

from symderive.core.errors import Divergent
from symderive.reference.log_quadrature import log_integral, log_sum


@given(st.floats(-1e4, 1e4), st.integers(-4, 6), st.floats(-2000, 2000))
def test_a_peak_of_any_place_width_and_height(centre, power, height):
    width = 10.0**power
    found = log_integral(lambda x: height - ((x - centre) / width) ** 2, -math.inf, math.inf)
    assert found == pytest.approx(height + math.log(width * math.sqrt(math.pi)), abs=1e-6)


@given(st.floats(0.05, 50), st.floats(0.05, 50))
def test_singular_ends(a, b):
    found = log_integral(lambda x: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), 0, 1)
    assert found == pytest.approx(betaln(a, b), abs=1e-5)


@pytest.mark.parametrize(
    ("lower", "upper", "boundary"), [(0, 1, "0"), (1, math.inf, "oo"), (-math.inf, -1, "-oo")]
)
def test_divergence_names_its_boundary(lower, upper, boundary):
    with pytest.raises(Divergent) as raised:
        log_integral(lambda x: -np.log(abs(x)), lower, upper)
    assert raised.value.boundary == boundary


def test_sums_far_from_the_origin_and_with_slow_tails():
    assert log_sum(lambda k: k * math.log(5000) - gammaln(k + 1), 0, math.inf) == pytest.approx(
        5000
    )
    assert log_sum(lambda k: -1.5 * np.log(k), 1, math.inf) == pytest.approx(math.log(zeta(1.5)))
    assert log_sum(lambda k: -abs(k) * math.log(2), -math.inf, math.inf) == pytest.approx(
        math.log(3)
    )
