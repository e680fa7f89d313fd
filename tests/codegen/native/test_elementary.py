"""The vector functions, against mpmath in range and against NumPy and SciPy at the edges."""

import ctypes

import mpmath
import numpy as np
import pytest
from scipy import special as scipy_special

from symderive.codegen.native import elementary, special
from symderive.codegen.native.assembly import POINTER, REAL, Module
from symderive.codegen.native.jit import MachineCode

mp = mpmath.MPContext()
mp.prec = 100
rng = np.random.default_rng(0)
COUNT = 160
EDGES = np.array([
    0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, 1e-310,
    1.7e308, -1e22, 1.0, -1.0, 710.0, -746.0, 2.0, -2.5,
])  # fmt: skip


def evenly(low, high):
    return rng.uniform(low, high, COUNT)


def decades(low, high):
    return 10 ** evenly(low, high)


def run(function, *arrays, lanes=8):
    code = Module().function("apply", *[POINTER] * (1 + len(arrays)))
    out, *inputs = code.arguments
    with code.loop(0, len(arrays[0]), lanes) as at:
        (out + at).store(function(*((each + at).load(REAL, lanes) for each in inputs)))
    code.finish()
    compiled, result = MachineCode(str(code.module)), np.empty(len(arrays[0]))
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(code.arguments))
    signature(compiled.address(code.name))(*(each.ctypes.data for each in (result, *arrays)))
    return result


def worst_ulps(found, exact):
    pairs = zip(found, exact, strict=True)
    return max(abs(mp.mpf(a) - b) / np.spacing(abs(float(b))) for a, b in pairs)


TURNS = np.pi / 2 * np.floor(decades(0, 8))
# The function, its exact form, its float form, where to try it, and the ulps allowed.
CASES = [
    (elementary.exp, mp.exp, np.exp, [evenly(-2, 2), evenly(-745, 709.7), evenly(-745, -708)], 2),
    (
        elementary.expm1,
        mp.expm1,
        np.expm1,
        [evenly(-1, 1), evenly(-40, 709.7), decades(-320, 0)],
        2,
    ),
    (elementary.log, mp.log, np.log, [evenly(0.5, 2), decades(-320, 308)], 2),
    (elementary.log1p, mp.log1p, np.log1p, [evenly(-1, 2), decades(-320, 308)], 2),
    (elementary.sinh, mp.sinh, np.sinh, [evenly(-3, 3), evenly(-710, 710)], 2),
    (elementary.cosh, mp.cosh, np.cosh, [evenly(-3, 3), evenly(-710, 710)], 2),
    (elementary.atan, mp.atan, np.arctan, [evenly(-2, 2), decades(-20, 20)], 2),
    (elementary.tanh, mp.tanh, np.tanh, [evenly(-1, 1), evenly(-20, 20)], 2),
    (elementary.sin, mp.sin, np.sin, [evenly(-7, 7), decades(0, 12), decades(-320, 300), TURNS], 2),
    (elementary.cos, mp.cos, np.cos, [evenly(-7, 7), decades(0, 12), decades(-320, 300), TURNS], 2),
    (special.loggamma, mp.loggamma, scipy_special.gammaln, [evenly(0, 12), decades(-20, 20)], 8),
    (special.digamma, mp.digamma, scipy_special.psi, [evenly(1, 2), decades(-2, 4)], 8),
    (special.erf, mp.erf, scipy_special.erf, [evenly(-3, 3), decades(-20, 0)], 8),
    (special.erfc, mp.erfc, scipy_special.erfc, [evenly(-2, 2), evenly(0, 26)], 8),
    (
        special.erfcx,
        lambda x: mp.erfc(x) * mp.exp(x * x),
        scipy_special.erfcx,
        [evenly(-9, 9), decades(0, 4)],
        8,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_accuracy_and_edges(case):
    function, exact, rounded, ranges, allowed = case
    points = np.concatenate(ranges)
    found = run(function, np.r_[points, EDGES])
    assert worst_ulps(found[: len(points)], [exact(mp.mpf(x)) for x in points]) <= allowed
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found[len(points) :], rounded(EDGES), rtol=1e-14)


def test_log1p_of_a_fraction():
    x = np.r_[evenly(0, 1), decades(-320, 0)]
    assert worst_ulps(run(elementary.log1p_of_fraction, x), map(mp.log1p, x)) <= 2


def test_power():
    x = np.r_[evenly(0.5, 3), decades(-19, 19), evenly(0.9, 1.1)]
    y = np.r_[evenly(-16, 16), evenly(-16, 16), evenly(-999, 999)]
    exact = [mp.mpf(a) ** mp.mpf(b) for a, b in zip(x, y, strict=True)]
    assert worst_ulps(run(elementary.power, x, y), exact) <= 2
    x, y = (each.ravel() for each in np.meshgrid(np.r_[EDGES, 1e-300, 1e300], EDGES))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run(elementary.power, x, y), x**y, rtol=1e-15)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("order", [2, 3, 7])
def test_zeta(order, width):
    x = np.r_[evenly(0, 30), decades(-5, 9), evenly(-40, 0), [0.0, -3.0] * 4]
    expected = scipy_special.zeta(order, x)
    known = run(lambda x: special.zeta(order, x), x, lanes=width)
    unknown = run(special.zeta, np.full_like(x, order), x, lanes=width)
    np.testing.assert_allclose([known, unknown], [expected] * 2, rtol=1e-12)


def test_other_vector_widths(lanes):
    x = evenly(0.1, 9)
    found = run(lambda x: elementary.sin(elementary.log(elementary.exp(x) + 1.0)), x, lanes=lanes)
    np.testing.assert_allclose(found, np.sin(np.logaddexp(0, x)), atol=1e-14)
