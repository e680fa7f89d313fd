import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import symderive as sd

x, y, a = sympy.symbols("x y a")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2x(x + 1)^2", 2 * x * (x + 1) ** 2),
        ("0.1 x + 0.2 x - 0.3 x", 0),
        ("e^x + pi", sympy.exp(x) + sympy.pi),
        ("E I lambda", sympy.prod(sympy.symbols("E I lambda"))),
        ("gamma gamma(x)", sympy.Symbol("gamma") * sympy.gamma(x)),
        (r"x^2 \exp(-xy^2)", x**2 * sympy.exp(-x * y**2)),
        (r"\frac{\sigma_0}{x_1}", sympy.Symbol("sigma_0") / sympy.Symbol("x_1")),
        ("Sum(x^k, (k, 0, 2))", 1 + x + x**2),
        ("[x y, 1]", sympy.Matrix([x * y, 1])),
        ("Gamma(x; 2, rate=a)", a**2 * x * sympy.exp(-a * x)),
    ],
)
def test_text_means_what_it_says(text, meant):
    assert sd.Formula(text).expr == meant


def test_a_declared_name_beats_a_constant():
    assert sd.Formula("e^2", over="e").expr == sympy.Symbol("e") ** 2


def test_variables_default_to_the_undeclared_names_in_order():
    formula = sd.Formula("y a x", where="a > 0")
    assert (formula.variables, formula.parameters) == (("x", "y"), ("a",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x y + xy", r"xy could be one name, or the product x \* y"),
        ("expp(x)", "Did you mean exp"),
        ("x + 1/0", "undefined"),
        ("x sqrt(-2)", "not a real number"),
        ("tr(A^3)", "power of the matrix or of each entry"),
        ("x = 2", "statement"),
        ("atan2(x)", "2 arguments"),
        ("sum_i(x[i/2])", "whole number"),
        ("9^9^9^9", "4,000 digits"),
        ("(2x)^(10^9)", "4,000 digits"),
        ("factorial(10^8)", "4,000 digits"),
        ("exp(exp(exp(exp(4))))", "4,000 digits"),
    ],
)
def test_bad_text_is_pointed_at(text, cause):
    with pytest.raises(sd.InputError, match=cause) as caught:
        sd.Formula(text)
    assert "^" in str(caught.value).replace(text, "")


@pytest.mark.parametrize("text", ["sum_t(y[t - 1])", "sum_t(y[t] y[t + 1])"])
def test_a_shift_off_the_axis_is_refused(text):
    with pytest.raises(sd.InputError, match="leaves its axis"):
        sd.Formula(text)


MATRIX_NOTATION = {
    "u.T @ X @ v": lambda X, S, u, v: u @ X @ v,
    "X.T @ (u - X @ v)": lambda X, S, u, v: X.T @ (u - X @ v),
    "u @ v.T - X": lambda X, S, u, v: np.outer(u, v) - X,
    "tr(inv(S) @ X.T @ X)": lambda X, S, u, v: np.trace(np.linalg.solve(S, X.T @ X)),
    "det(S + diag(v^2))": lambda X, S, u, v: np.linalg.det(S + np.diag(v**2)),
    "solve(S + 2 I, v)": lambda X, S, u, v: np.linalg.solve(S + 2 * np.eye(len(v)), v),
    "|u - X v|^2 + sum(abs(v))": lambda X, S, u, v: ((u - X @ v) ** 2).sum() + abs(v).sum(),
    "sum_i(v[i] v[n - 1 - i]) + v[n - 1]": lambda X, S, u, v: v @ v[::-1] + v[-1],
    "X[0] * v": lambda X, S, u, v: X[0] * v,
    r"v^\top S^{-1} v + \log|S|": lambda X, S, u, v: (
        v @ np.linalg.solve(S, v) + np.linalg.slogdet(S)[1]
    ),
    r"\sum_{i=2}^m i (u_i - u_{i-1})": lambda X, S, u, v: np.arange(2, len(u) + 1) @ np.diff(u),
}


@pytest.mark.parametrize("text", MATRIX_NOTATION)
@given(seed=st.integers(0, 1000))
def test_matrix_notation_agrees_with_numpy(text, seed):
    rng = np.random.default_rng(seed)
    arrays = {"X": rng.normal(size=(4, 3)), "u": rng.normal(size=4), "v": rng.normal(size=3)}
    arrays["S"] = np.eye(3) * 5 + rng.uniform(-1, 1, size=(3, 3))
    formula = sd.Formula(text, over="X[m,n], S[n,n], u[m], v[n]")
    np.testing.assert_allclose(formula(**arrays), MATRIX_NOTATION[text](**arrays), rtol=1e-10)


def test_shapes_are_inferred_from_the_notation():
    scope = sd.Formula("(y - X @ b).T @ inv(K + s I) @ (y - X @ b)", over="b[k]").problem.scope
    assert {each.name: len(each.axes) for each in scope} == {"b": 1, "K": 2, "X": 2, "s": 0, "y": 1}


def test_sympy_input_keeps_its_symbols_and_assumptions():
    p = sympy.Symbol("p", positive=True)
    formula = sd.Formula(0.1 * p**2 * x, over=[p, x])
    assert formula.gradient().expr == sympy.Matrix([p * x / 5, p**2 / 10])
    assert formula.problem.scope.variables[0].lower == 0


def test_two_symbols_of_one_name_are_refused():
    with pytest.raises(sd.InputError, match="Two different symbols are called x"):
        sd.Formula(x + sympy.Symbol("x", positive=True))


def test_sympy_sums_and_matrices_are_accepted():
    n, i = sympy.symbols("n i", integer=True)
    data, matrix = sympy.IndexedBase("d"), sympy.MatrixSymbol("M", n, n)
    total = sd.Formula(sympy.Sum((data[i] - x) ** 2, (i, 0, n - 1)), over=[x])
    assert total.given(d=[1, 4])(x=2) == 5
    slope = sd.Formula(sympy.log(sympy.Determinant(matrix)), over=[matrix]).gradient()
    at = np.array([[2.0, 1.0], [0.0, 4.0]])
    np.testing.assert_allclose(slope(M=at), np.linalg.inv(at).T)


def test_an_array_result_reads_back():
    slope = sd.Formula("sum_k(k exp(b[k]))", over="b[k]").gradient()
    np.testing.assert_allclose(sd.Formula(slope.expr)(b=[0, 0, 0]), [0, 1, 2])
