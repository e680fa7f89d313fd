import math

import pytest
from scipy import integrate, stats

import symderive as sd


def test_quadrature_recovers_a_gamma_and_its_distance_from_the_gaussian():
    found = sd.Density("x^4 exp(-2x)", over="x > 0").laplace().quality()
    assert found.method == "quadrature" and found.verdict == "fair"
    assert found.log_evidence == pytest.approx(math.log(24 / 32), abs=1e-10)
    assert (found.mean["x"], found.sd["x"]) == pytest.approx((2.5, 5**0.5 / 2))
    exact, gaussian = stats.gamma(5, scale=0.5), stats.norm(2, 1)
    gap = integrate.quad(lambda x: max(exact.pdf(x) - gaussian.pdf(x), 0), 0, 30, epsabs=1e-5)[0]
    assert found.distance == pytest.approx(gap, abs=1e-3)


def test_importance_sampling_takes_over_in_more_dimensions():
    density = sd.Density(log="sum_k(9 log(x[k]) - x[k])", over="x[k in 0..5] > 0")
    found = density.laplace().quality()
    assert found.method == "importance sampling"
    assert abs(found.log_evidence - 6 * math.lgamma(10)) < 2 * found.error < 0.05


def test_a_second_mode_counts():
    found = sd.Density("exp(-x^2) + 2 exp(-(x - 15)^2)", over="x").laplace().quality()
    assert found.log_evidence == pytest.approx(math.log(3 * math.pi**0.5))
    assert found.verdict == "poor" and found.distance == pytest.approx(1 / 3, abs=1e-3)


def test_an_improper_density_is_not_vouched_for():
    assert sd.Density("1/sqrt(1 + x^2)", over="x").laplace().quality().verdict == "undecided"
