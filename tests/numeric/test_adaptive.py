import math
import zlib

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import symderive as sd

MP = mpmath.MPContext()
MP.dps = 60
SMOOTH = [
    lambda m, x, y: m.exp(x * y) * m.sin(x),
    lambda m, x, y: m.log(x + y * y) - x / y,
    lambda m, x, y: m.sqrt(x) * m.cos(30 * y) + 1e5,
    lambda m, x, y: 1 / (1 + (x - y) ** 2),
]


def covers(estimate, truth):
    return np.all(np.abs(estimate.value - truth) <= estimate.error + np.spacing(np.abs(truth)))


@given(st.sampled_from(SMOOTH), st.floats(0.2, 3), st.floats(0.2, 3), st.sampled_from([-30, 0, 20]))
def test_bounds_hold_and_are_tight_in_any_units(formula, x, y, power):
    unit = 2.0**power

    def true(*orders):
        return float(MP.diff(lambda a, b: formula(MP, a / unit, b), (x * unit, y), orders))

    def function(v):
        return formula(math, v[0] / unit, v[1])

    slope, curvature = (
        f(function, [x * unit, y]) for f in (sd.numeric.gradient, sd.numeric.hessian)
    )
    assert covers(slope, [true(1, 0), true(0, 1)])
    assert covers(curvature, [[true(2, 0), true(1, 1)], [true(1, 1), true(0, 2)]])
    assert (slope.error * [unit, 1]).max() < 1e-6
    assert (curvature.error * np.outer([unit, 1], [unit, 1])).max() < 1e-3


def test_a_faint_curvature_beside_a_strong_one():
    found = sd.numeric.hessian(lambda v: 3 + v[0] ** 2 + 2e-9 * v[1] ** 2, [0, 0])
    assert np.diag(found.value) == pytest.approx([2, 4e-9], rel=1e-10, abs=0)


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: x * math.log(x), 1e-12, -26.631021115928547),
        (lambda x: math.log(x - 2), 2.0009765625, 1024),
        (lambda x: np.log(x - 2), 2.0009765625, 1024),
        (lambda x: (x - 2) ** 0.5, 2.0009765625, 16),
        (lambda x: math.exp(3 * x), 1e-20, 3),
        (lambda x: math.exp(math.sqrt(x) ** 2), 0, 1),
        (lambda x: math.cos(x), 3e7, -math.sin(3e7)),
        (lambda x: x * x + 1e-3 * math.sin(1e3 * x), 1, 2 + math.cos(1e3)),
        (lambda x: abs(x - 2) + x * x, 2.001, 5.002),
        (math.floor, 2.5, 0),
    ],
)
def test_slopes_near_edges_and_on_odd_scales(function, x, slope):
    found = sd.numeric.gradient(function, x)
    assert found.value == pytest.approx(slope, rel=1e-10)
    assert covers(found, slope) and not found.kinks


def jitter(x):
    return np.random.default_rng(zlib.crc32(np.float64(x).tobytes())).normal()


@pytest.mark.parametrize("x", [0, 1e-10, 0.7])
@pytest.mark.parametrize(
    "noisy",
    [
        lambda x: np.exp(np.float32(x)),
        lambda x: round(math.exp(x), 7),
        lambda x: math.exp(x) + 1e-7 * jitter(x),
        lambda x: (1e9 + math.exp(x)) - 1e9,
    ],
)
def test_noise_is_measured(noisy, x):
    found = sd.numeric.gradient(noisy, x)
    assert covers(found, math.exp(x)) and found.error < 1e-3
    assert 1e-8 < found.noise < 1e-5


def test_a_change_lost_in_rounding_gets_a_wide_bound():
    assert covers(sd.numeric.gradient(lambda x: 1e16 + math.sin(x), 1), math.cos(1))


def test_a_kink_is_reported_with_both_slopes():
    found = sd.numeric.gradient(lambda v: v[0] ** 2 + abs(v[1] - 2) + v[1], [1, 2])
    assert list(found.kinks) == [(1,)] and found.kinks[1,] == pytest.approx((0, 2), abs=1e-9)
    assert found.error[1] >= 1 and "kink" in str(found)
    assert np.isnan(sd.numeric.hessian(abs, 0).value)


@pytest.mark.parametrize("function", [math.sqrt, np.sign, np.cbrt])
def test_an_infinite_slope_has_no_finite_bound(function):
    assert sd.numeric.gradient(function, 0).error == np.inf


def test_a_jacobian_puts_the_values_first_and_counts_its_calls():
    calls = []

    def function(m):
        calls.append(m)
        return [m.sum(), np.exp(1e3 * m[0, 1]), 7]

    found = sd.numeric.jacobian(function, np.zeros((2, 2)))
    assert found.value.shape == (3, 2, 2) and found.evaluations == len(calls)
    assert covers(found, [np.ones((2, 2)), [[0, 1e3], [0, 0]], np.zeros((2, 2))])
    assert found.error.max() < 1e-8


def test_a_coupling_that_neither_axis_shows():
    found = sd.numeric.hessian(lambda v: math.sin(1e5 * v[0] * v[1]), [0, 0])
    assert found.value[0, 1] == pytest.approx(1e5, rel=1e-9)


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (np.log, -1, "inside its domain"),
        (lambda v: v, [1, 2], "jacobian"),
        (lambda x: None, 1, "returned None"),
        (np.sin, "one", "real numbers"),
        (np.sin, np.nan, "finite"),
    ],
)
def test_bad_input_is_named(function, x, message):
    with pytest.raises(sd.InputError, match=message):
        sd.numeric.gradient(function, x)


def test_an_error_at_the_point_itself_is_not_swallowed():
    with pytest.raises(IndexError):
        sd.numeric.gradient(lambda v: v[5], [1, 2])
