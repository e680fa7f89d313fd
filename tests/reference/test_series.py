import math

import pytest
from flint import arb, fmpq
from scipy.special import zeta

from symderive.reference.balls import BITS, Diverges, power, precision
from symderive.reference.series import sum_series


def total(term, first):
    with precision(BITS):
        return float(sum_series(term, first))


def poisson(rate):
    return lambda k: power(fmpq(rate), k) * arb(-rate).exp() / arb(k + 1).gamma()


@pytest.mark.parametrize(
    ("term", "first", "expected"),
    [
        (lambda k: arb(k) ** arb("-1.25"), 1, zeta(1.25)),
        (lambda k: power(fmpq(-1), k) / (2 * k + 1), 0, math.pi / 4),
        (poisson(700), 0, 1),
        (lambda k: poisson(1)(k) + poisson(400)(k), 0, 2),
    ],
)
def test_sums(term, first, expected):
    assert total(term, first) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "term", [lambda k: 1 / (k + 3), lambda k: power(fmpq(3, 2), k), lambda k: power(fmpq(-1), k)]
)
def test_a_divergent_series_is_not_summed(term):
    with pytest.raises(Diverges):
        total(term, 0)
