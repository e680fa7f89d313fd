"""What a compiled function accepts, returns and keeps."""

import ctypes
import gc
import os
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize

import symderive as sd
from symderive.calculus.derivatives import program
from symderive.codegen.native import jit
from symderive.codegen.native.kernel import pointer
from symderive.core.errors import InputError, LimitError

POISSON = "sum_i(exp(a + b x[i]) - y[i] (a + b x[i]))"


@pytest.fixture(scope="module")
def kernel():
    return sd.Formula("x^2 y + exp(y)", over="x, y").compile()


def poisson(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows)
    return sd.Formula(POISSON, over="a, b").given(x=x, y=rng.poisson(np.exp(0.3 + 0.5 * x)))


def gradient(points):
    x, y = np.moveaxis(np.asarray(points, float), -1, 0)
    return np.stack([2 * x * y, x**2 + np.exp(y)], axis=-1)


def unaligned(values):
    array = np.frombuffer(bytearray(values.nbytes + 1), offset=1).reshape(values.shape)
    array[...] = values
    return array


GRID = np.arange(200.0).reshape(50, 4) / 100


@pytest.mark.parametrize(
    "points",
    [
        [1, 2],
        np.array([1, 2]),
        np.array([1, 2], np.float32),
        np.array([1, 2], ">f8"),
        pickle.loads(pickle.dumps(np.array([1.0, 2.0]))),
        GRID[3, ::-2],
        GRID[:, :2],
        GRID[::-1, ::2],
        GRID[:3, :2],
        GRID[:0, :2],
        np.asfortranarray(GRID[:, :2]),
        GRID.reshape(5, 20, 2),
        np.broadcast_to([1.0, 2.0], (33, 2)),
        unaligned(GRID[7, :2]),
        unaligned(GRID[:, :2]),
    ],
)
def test_any_layout_of_points(kernel, points):
    found = kernel.gradient(points)
    assert found.dtype == np.float64 and found.flags.c_contiguous and found.flags.writeable
    np.testing.assert_allclose(found, gradient(points), rtol=1e-14)


@pytest.mark.parametrize("points", [np.ones(3), np.ones(0), np.ones((2, 3)), None, "xy", [1j, 2]])
def test_bad_points_are_refused(kernel, points):
    with pytest.raises(InputError):
        kernel.gradient(points)


def test_wrong_counts_of_arguments_are_refused(kernel):
    for call in (kernel.gradient, lambda: kernel.hvp(np.ones(2))):
        with pytest.raises(TypeError):
            call()
    assert kernel.gradient(x=np.zeros(2)).tolist() == [0, 1]


def test_results_are_fresh_and_nothing_leaks(kernel):
    x, call = np.ones(2), kernel.value_gradient_hessian
    first, before = call(x), sys.getrefcount(x)
    second = call(2 * x)
    assert first[0].shape == () and first[1].tolist() == gradient(x).tolist()
    assert not np.shares_memory(first[2], second[2])
    blocks = sys.getallocatedblocks()
    for _ in range(2000):
        call(x)
    assert sys.getrefcount(x) == before and sys.getallocatedblocks() < blocks + 500


def test_a_batch_too_large_for_the_cache(kernel):
    points = np.random.default_rng(0).normal(size=(1_100_003, 2))
    kept = kernel.gradient(points)[5:].T
    for sign in (-1, 1):
        assert np.abs(kernel.gradient(sign * points) - gradient(sign * points)).max() < 1e-13
    kernel.gradient(-points)
    assert np.abs(kept - gradient(points)[5:].T).max() < 1e-13


def test_a_method_outlives_its_kernel_and_then_frees_the_code(monkeypatch):
    freed, release = [], jit._release
    poisson(9).compile().value([0, 0])
    monkeypatch.setattr(jit, "_release", lambda *parts: freed.append(release(*parts)))
    kernel = poisson(500).compile()
    method, alive = kernel.gradient, weakref.ref(kernel.bound)
    expected = method(np.zeros(2))
    del kernel
    gc.collect()
    assert method(np.zeros(2)).tolist() == expected.tolist() and not freed
    del method
    gc.collect()
    assert freed and alive() is None


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    f, x, found = poisson(600_011), np.array([0.2, 0.4]), []
    for cores in (1, 2, 5):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        found.append(f.compile().hessian(x).tobytes())
    assert len(set(found)) == 1
    np.testing.assert_allclose(
        np.frombuffer(found[0]), f.compile("numpy").hessian(x).ravel(), 1e-11
    )


def test_many_threads_share_a_kernel_from_its_first_call():
    f, points = poisson(30_001), np.random.default_rng(0).normal(size=(40, 2))
    kernel = f.compile()

    def both(x):
        return np.r_[kernel.value(x), kernel.gradient(x)]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(both, points))
    assert np.array_equal(found, list(map(both, points)))


def test_pickling():
    kernel, x = poisson(100).compile(), np.array([0.1, 0.2])
    expected = kernel.gradient(x).tolist()
    assert pickle.loads(pickle.dumps(kernel)).gradient(x).tolist() == expected
    assert pickle.loads(pickle.dumps(kernel.gradient))(x).tolist() == expected


def test_optimisers():
    iminuit = pytest.importorskip("iminuit")
    kernel = poisson(2000).compile()
    fit = minimize(
        kernel.value_and_gradient, [0, 0], jac=True, hessp=kernel.hvp, method="trust-ncg"
    )
    np.testing.assert_allclose(fit.x, [0.3, 0.5], atol=0.06)
    minuit = iminuit.Minuit(kernel, [0, 0], grad=kernel.gradient).migrad()
    np.testing.assert_allclose(minuit.values, fit.x, atol=1e-3)


def test_the_c_entry():
    kernel, x = poisson(100).compile(), np.array([0.1, 0.2])
    entry = pointer(program(kernel.lowered, "value", "gradient"), kernel.bound)
    out, workspace = np.full(entry.size, np.nan), entry.workspace()
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(entry.address)
    function(x.ctypes.data, out.ctypes.data, workspace.ctypes.data)
    np.testing.assert_allclose(out, np.r_[kernel.value_and_gradient(x)], rtol=1e-14)


@pytest.mark.parametrize("position", [-1, 3, 1e18, np.inf, np.nan, 0.5])
def test_a_variable_index_never_leaves_its_array(position):
    kernel = sd.Formula("m[z]", over="z in 0..2").given(m=[4.0, 5.0, 6.0]).compile()
    assert kernel([1]) == 5 and np.isnan(kernel([position]))
    assert np.isnan(kernel(np.full((20, 1), position))).all()


def test_endless_work_is_refused():
    with pytest.raises(LimitError, match="Narrow the ranges"):
        sd.Formula("Sum(Sum(sin(x k + l), (k, 1, 10^8)), (l, 1, 10^8))", over="x").compile()([1])
