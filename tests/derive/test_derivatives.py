import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symderive as sd
from symderive.core.arrays import Element, parts, symbol
from symderive.core.errors import InputError, Unsupported
from symderive.core.printing import to_latex, to_plain, to_text
from symderive.derive.derivatives import derivative, gradient, hessian, jacobian, taylor
from symderive.notation.meaning.formulas import read_formula as read

x, y = symbol("x"), symbol("y")


def text(problem):
    return to_text(problem.expr, problem.scope)


def test_scalar_variables_give_lists():
    f = read("2 log(x) - x y^2 - y^2 + 2y - 4x", "x > 0, y")
    assert text(gradient(f)) == "[2/x - y**2 - 4, -2*x*y - 2*y + 2]"
    assert text(hessian(f)) == "[[-2/x**2, -2*y], [-2*y, -2*x - 2]]"
    assert text(gradient(f, [y])) == "[-2*x*y - 2*y + 2]"
    assert text(derivative(f, x, y, y)) == "-2"
    assert text(jacobian(read("[x y, x + y^2]", "x, y"))) == "[[y, x], [1, 2*y]]"


def test_least_squares_reads_as_in_a_textbook():
    f = read("-sum_i((y[i] - sum_k(X[i,k] b[k]))^2) / (2 sigma^2)", "b[k], sigma > 0")
    slopes, curvatures = gradient(f), hessian(f)
    assert text(slopes["b"]) == "X.T @ (y - X @ b)/sigma**2"
    assert to_latex(slopes["b"].expr, f.scope) == (
        r"\frac{1}{\sigma^{2}} X^{\top} \left(y - X b\right)"
    )
    assert text(slopes["sigma"]) == "norm(y - X @ b)**2/sigma**3"
    assert text(curvatures["b", "b"]) == "-X.T @ X/sigma**2"


@pytest.mark.parametrize(
    ("formula", "over", "where", "slope"),
    [
        ("log(det(A))", "A[n,n]", None, "inv(A).T"),
        ("log(det(A))", "A[n,n] positive definite", None, "inv(A)"),
        ("tr(A @ B)", "A[n,m]", "B[m,n]", "B.T"),
        ("exp(tr(A))", "A[n,n]", None, "exp(tr(A))*eye(n)"),
        ("v.T @ A @ v", "v[n]", "A[n,n] symmetric", "2*A @ v"),
        ("v.T @ A @ v", "v[n]", "A[n,n]", "A @ v + A.T @ v"),
        ("v.T @ A @ v", "A[n,n]", "v[n]", "outer(v, v)"),
        ("tr(inv(A) @ B)", "A[n,n] symmetric", "B[n,n] symmetric", "-inv(A) @ B @ inv(A)"),
    ],
)
def test_matrix_identities(formula, over, where, slope):
    assert text(gradient(read(formula, over, where))) == slope


def test_logistic_regression_has_one_weight_in_its_hessian():
    f = read("sum_i(y[i] (X[i] @ b) - log(1 + exp(X[i] @ b)))", "b[k]", "X[i,k]")
    assert text(gradient(f)) == "X.T @ (y - 1/(exp(-X @ b) + 1))"
    assert text(hessian(f)) == "-X.T @ diag(exp(-X @ b)/(exp(-X @ b) + 1)**2) @ X"


def test_by_one_element():
    f = read("sum_k(b[k]^3)", "b[k]")
    assert text(derivative(f, Element(symbol("b"), 0))) == "3*b[0]**2"


def test_an_index_has_no_derivative():
    with pytest.raises(Unsupported, match="is an index"):
        derivative(read("a[c] + c", "c in 0..2", "a[k]"), symbol("c"))


def test_an_array_has_no_gradient():
    with pytest.raises(InputError, match="jacobian"):
        gradient(read("[x, y]", "x, y"))


@settings(max_examples=8)
@given(st.integers(-3, 3), st.integers(1, 3), st.integers(0, 3))
def test_taylor_agrees_with_the_series(a, b, order):
    found = to_plain(taylor(read("exp(x) / y", "x, y > 0"), {"x": a, "y": b}, order).expr)
    t, (u, v) = sympy.Symbol("t"), sympy.symbols("x y")
    along = {u: a + 2 * t, v: b + 3 * t}
    line = (sympy.exp(u) / v).subs(along)
    terms = (line.diff(t, n).subs(t, 0) * t**n / sympy.factorial(n) for n in range(order + 1))
    expected = sympy.Add(*terms)
    assert sympy.expand(found.subs(along) - expected) == 0


def test_taylor_of_a_vector_about_a_named_point():
    found = taylor(read("sum_k(exp(b[k]))", "b[k]"), {"b": symbol("c")}, 1)
    assert text(found) == "sum_k(exp(c[k])) + sum_k((b[k] - c[k])*exp(c[k]))"


@pytest.mark.parametrize("formula", ["abs(x)", "max(x, 0)", "log(x)", "floor(x)", "sin(x)/x"])
def test_taylor_refuses_a_point_that_is_not_smooth(formula):
    with pytest.raises(InputError, match="smooth"):
        taylor(read(formula, "x"), {"x": 0})


def test_a_shared_graph_stays_small():
    nested = read("x", "x")
    u = x
    for _ in range(30):
        u = sympy.sin(u) * sympy.cos(u + y)
    found = derivative(nested.mapped(lambda e: u if e == x else e), x, x).expr
    assert sum(1 for _ in parts(found)) < 3000


def test_a_low_rank_factor_has_a_gradient_in_matrix_notation():
    form = sd.Formula("y.T @ inv(C + L @ L.T) @ y", "L[n,k]", "y[n], C[n,n] positive definite")
    solved = "inv(C + L @ L.T) @ y"
    assert str(form.gradient()) == f"-2*outer({solved}, L.T @ {solved})"


def test_a_hessian_by_groups_is_one_diagonal():
    hessian = sd.Formula("sum_i(y[i]/t[g[i]] + log(t[g[i]]))", over="t[j] > 0").hessian()
    assert str(hessian).count("diag") == 1
    assert hessian(t=[1, 2], y=[3, 4, 8], g=[0, 1, 1]).tolist() == [[5, 0], [0, 2.5]]
