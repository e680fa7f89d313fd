import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symderive as sd
from symderive.core.errors import InputError, Unsupported
from symderive.reference import oracle

backends = pytest.mark.parametrize("backend", ["numpy", "native"])


def differences(function, x, step=1e-6):
    moves = step * np.eye(len(x))
    return np.moveaxis((function(x + moves) - function(x - moves)) / (2 * step), 0, -1)


def test_every_shape_of_model_against_the_reference(model):
    formula, x = model
    kernel, problem = formula.compile("numpy"), formula.problem
    value, gradient, hessian = kernel.value_gradient_hessian(x)
    sizes = {size.name: n for size, n in problem.data.sizes.items()}
    values = {**problem.data.values, **sizes, **kernel.bound.by_name(x)}
    assert value == pytest.approx(float(oracle.evaluate(problem.expr, values)), rel=1e-12)
    assert gradient == pytest.approx(differences(kernel, x), rel=1e-6, abs=1e-6)
    assert hessian == pytest.approx(differences(kernel.gradient, x), rel=1e-6, abs=1e-6)
    assert (hessian == hessian.T).all()
    assert kernel.hvp(x, x[::-1]) == pytest.approx(hessian @ x[::-1])
    assert kernel.hessian([[x, 2 * x]] * 3)[2, 0] == pytest.approx(hessian)


X, Y = sympy.symbols("x y")
SMOOTH = st.recursive(
    st.sampled_from([X, Y, X - Y, sympy.Rational(3, 2)]),
    lambda inner: st.one_of(
        st.builds(lambda f, a: f(a), st.sampled_from([sympy.sin, sympy.tanh, sympy.erf]), inner),
        st.builds(lambda a: sympy.log(1 + sympy.exp(a)), inner),
        st.builds(lambda a, b: a * b - b, inner, inner),
        st.builds(lambda a, b: a / (1 + sympy.exp(b)), inner, inner),
        st.builds(lambda a, b: sympy.sqrt(a**2 + 1) - b, inner, inner),
    ),
    max_leaves=5,
)


@settings(max_examples=25)
@given(SMOOTH, st.floats(-2, 2), st.floats(-2, 2))
def test_both_backends_agree_with_mpmath(expr, x, y):
    function = sympy.lambdify((X, Y), expr, "mpmath")
    orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2)]
    expected = [float(mpmath.diff(function, (x, y), order)) for order in orders]
    for backend in ("numpy", "native"):
        found = sd.Formula(expr, over=[X, Y]).compile(backend).value_gradient_hessian([x, y])
        flat = np.concatenate([np.ravel(each) for each in found])
        assert flat == pytest.approx(expected, rel=1e-9, abs=1e-11)


@backends
def test_batches_broadcast_constant_entries_and_take_integers(backend):
    kernel = sd.Formula("x^20 + 3 y", over="x, y").compile(backend)
    assert kernel([10, 0]) == 1e20
    assert kernel.gradient([[1, 5], [0, 7]]).tolist() == [[20, 3], [0, 3]]
    assert kernel.hessian(np.zeros((4, 0, 2), np.int32)).shape == (4, 0, 2, 2)
    assert kernel.hvp([[1, 0], [0, 0]], [1, 1]).tolist() == [[380, 0], [0, 0]]


@backends
def test_a_result_is_not_a_view_of_the_point(backend):
    points = np.ones((3, 1))
    assert not np.shares_memory(sd.Formula("x", over="x").compile(backend)(points), points)


@backends
def test_the_jacobian_of_an_array(backend):
    kernel = sd.Formula("exp(X @ b) s", over="b[k], s").given(X=[[1, 2], [3, 4], [0, 1]])
    kernel, x = kernel.compile(backend), np.array([0.1, -0.2, 2])
    assert kernel.jacobian(x) == pytest.approx(differences(kernel, x))
    with pytest.raises(Unsupported, match="Jacobian"):
        kernel.gradient(x)
    listed = sd.Formula("x^2 y", over="x, y").hessian().compile(backend)
    assert listed.jacobian([1, 2]).tolist() == [[[0, 2], [2, 0]], [[2, 0], [0, 0]]]


@backends
def test_a_variable_as_an_index_is_nan_out_of_range(backend):
    formula = sd.Formula("sum_i((y[i] - m[z[i]])^2)", over="m[k in 0..1], z[i] in 0..1")
    kernel = formula.given(y=[1, 5]).compile(backend)
    points = [[0, 1, 0, 1], [0, 1, 1, 1], [0, 1, 2, 0], [0, 1, -1, 0], [0, 1, np.nan, 0]]
    np.testing.assert_array_equal(kernel(points), [17, 16, np.nan, np.nan, np.nan])
    assert kernel.gradient(points[:2]).tolist() == [[-2, -8, 0, 0], [0, -8, 0, 0]]


@backends
def test_limits_that_move(backend):
    change = sd.Formula("Sum(y[i] a, (i, 0, c))", over="a, c in 0..2").given(y=[1, 2, 4])
    assert change.compile(backend)([[1, 0], [1, 2]]).tolist() == [1, 7]
    ragged = sd.Formula("sum_i(Sum(a^k, (k, 1, y[i])))", over="a").given(y=[0, 1, 3])
    assert ragged.compile(backend)([2]) == pytest.approx(16)


def test_a_product_keeps_its_derivatives_at_zeros():
    kernel = sd.Formula("prod_k(b[k])", over="b[k in 0..2]").compile("numpy")
    assert kernel.gradient([0, -2, 3]) == pytest.approx([-6, 0, 0])
    assert kernel.hessian([0, 0, 3]) == pytest.approx(np.array([[0, 3, 0], [3, 0, 0], [0, 0, 0]]))


@backends
def test_kernels_and_their_methods_pickle(backend):
    kernel = sd.Formula("sum_i((y[i] - m)^2)", over="m").given(y=[1, 3]).compile(backend)
    assert pickle.loads(pickle.dumps(kernel))([0]) == 10
    assert pickle.loads(pickle.dumps(kernel.gradient))([0]) == [-8]


def test_kernels_of_one_formula_compile_in_threads():
    formula = sd.Formula("sum_i(log(1 + exp(a y[i] + b)))", over="a, b")

    def curvature(y):
        return formula.given(y=[y, y]).compile("numpy").hessian([0, 0])[0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(curvature, range(8))) == [y * y / 2 for y in range(8)]


@backends
@pytest.mark.parametrize("point", [[1], [[1, 2, 3]], "ab", [1j, 2], [None, 1], [[1, 2], [3]]])
def test_bad_points_are_refused(backend, point):
    with pytest.raises(InputError, match="point"):
        sd.Formula("x y", over="x, y").compile(backend)(point)


def test_what_is_missing_is_named():
    with pytest.raises(InputError, match="rate has no value"):
        sd.Formula("rate x", over="x").compile()
    with pytest.raises(InputError, match="is not known"):
        sd.Formula("sum_k(b[k])", over="b[k]").compile()
    with pytest.raises(InputError, match="terms at most"):
        sd.Formula("Sum(x/k, (k, 1, 10^12))", over="x").compile()
    with pytest.raises(InputError, match="no backend"):
        sd.Formula("x", over="x").compile("fortran")
    with pytest.raises(Unsupported, match="integral"):
        sd.Formula(sympy.Integral(sympy.exp(-(Y**4) * X - Y), (Y, 0, 1)), over=[X]).compile()
