"""Gaussian sums reduce to a few numbers, and keep their digits."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.special import gammaln

import symderive as sd
from symderive.calculus.derivatives import program
from symderive.codegen.native.body import Body
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.householder import triangular_factor


def work(kernel):
    wanted = program(kernel.lowered, "value", "gradient", "hessian")
    return Body.of(wanted, Concrete(kernel.bound)).work


@pytest.mark.parametrize(
    "line",
    [
        "y[i] ~ Normal(a + b x[i], sd=s)",
        "y[i] ~ Normal(a + b log(x[i]), sd=s x[i])",
        "y[i] ~ LogNormal(a, sd=s)",
        "y[i] ~ Gamma(a, rate=b s)",
    ],
)
def test_work_does_not_grow_with_the_rows(line):
    rng, point = np.random.default_rng(0), [0.7, 0.4, 1.3]
    data = {name: rng.uniform(1, 2, 20_000) for name in "xy" if f"{name}[" in line}
    f = sd.model(f"over a > 0, b > 0, s > 0\nlog += -b\n{line}").given(**data).log
    kernel = f.compile()
    assert work(kernel) < 5000
    np.testing.assert_allclose(kernel.hessian(point), f.compile("numpy").hessian(point), 1e-11)


def test_a_large_intercept_costs_no_digits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = 1e9 + 2 * x + rng.normal(size=2000)
    kernel = sd.Formula("sum_i((y[i] - a - b x[i])^2)", over="a, b").given(x=x, y=y).compile()
    exact = sum((Fraction(v) - 10**9 - 2 * Fraction(u)) ** 2 for u, v in zip(x, y, strict=True))
    assert kernel([1e9, 2.0]) == pytest.approx(float(exact), rel=1e-9)


def test_collinear_columns():
    x = np.linspace(0, 1, 300)
    f = sd.Formula("sum_i((y[i] - a - b x[i])^2)", over="a, b").given(x=x, y=1 + 2 * x)
    assert 0 <= f.compile()([1.0, 2.0]) < 1e-25


@pytest.mark.parametrize("shape", [(1, 3), (64, 1), (333, 7)])
def test_the_triangular_factor_keeps_the_products(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    triangle = triangular_factor(rows)
    np.testing.assert_allclose(triangle.T @ triangle, rows.T @ rows, atol=1e-12)
    assert not np.tril(triangle, -1).any()


def test_large_work_on_data_alone_is_done_once():
    y = np.arange(300_001.0) % 7
    kernel = sd.Formula("sum_i(c loggamma(y[i] + 1))", over="c").given(y=y).compile()
    assert work(kernel) < 100
    assert kernel([2.0]) == pytest.approx(2 * gammaln(y + 1).sum(), rel=1e-12)
