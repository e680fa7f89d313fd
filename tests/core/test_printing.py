import pytest
import sympy

from symderive.core.printing import to_latex, to_plain, to_text
from symderive.core.typesetting.latex import name_in_latex
from symderive.notation.meaning.formulas import read_formula as read

SHAPES = "A[n,n], B[n,n], X[m,n], u[n], v[n], y[m]"
AS_TYPED = [
    ("X.T @ (y - X @ u)/s**2", r"\frac{1}{s^{2}} X^{\top} \left(y - X u\right)"),
    ("u.T @ inv(A) @ v", r"u^{\top} A^{-1} v"),
    ("tr(A @ B)", r"\operatorname{tr}\left(A B\right)"),
    ("logdet(A + s*eye(n))", r"\log\det \left(A + s I\right)"),
    ("norm(y - X @ u)**2", r"\left\lVert y - X u \right\rVert^{2}"),
    ("X.T @ diag(y) @ X", r"X^{\top} \operatorname{diag}\left(y\right) X"),
    ("outer(u, v)", r"u v^{\top}"),
    ("inv(A).T", r"A^{-\top}"),
    ("sum_j(log(w[j]))", r"\sum_{j} \log{\left(w_{j} \right)}"),
    ("Sum(w[j], (j, 1, 3))", r"\sum_{j=1}^{3} w_{j}"),
    ("sum_j(w[j]*indicator(g[j] == 1))", r"\sum_{j:\,g_{j} = 1} w_{j}"),
    ("s - mu", r"s - \mu"),
]


@pytest.mark.parametrize(("text", "latex"), AS_TYPED)
def test_text_comes_back_as_typed(text, latex):
    found = read(text, where=SHAPES)
    assert to_text(found.expr, found.scope) == text
    assert to_latex(found.expr, found.scope) == latex


def test_part_of_an_axis_is_no_matrix_product():
    found = read("Sum(X[0,k] u[k], (k, 1, n - 1))", where=SHAPES)
    assert "@" not in to_text(found.expr, found.scope)


def test_conditions_are_joined_by_words():
    a, b = sympy.symbols("a b")
    assert to_text((a > 0) & (b > 0)) == "a > 0 and b > 0"
    assert to_text((a > 0) & ((b > 0) | (b < -1))) == "a > 0 and (b > 0 or b < -1)"


def test_a_number_of_thousands_of_digits_is_rounded():
    assert to_text(sympy.Integer(10) ** 5000 / 3) == "3.33333333333333e+4999"


def test_euler_s_number_is_not_printed_as_a_variable():
    assert to_text(sympy.E * sympy.Symbol("E")) == "exp(1)*E"


@pytest.mark.parametrize(
    ("name", "indices", "latex"),
    [
        ("m0", ["k"], "m_{0,k}"),
        ("sigma_y", [], r"\sigma_{y}"),
        ("tau_alpha", ["i", "j"], r"\tau_{\alpha,ij}"),
        ("X", ["i", "k"], "X_{ik}"),
        ("kid_score", ["i"], r"\mathrm{kid\_score}_{i}"),
        ("xbar", [], r"\bar{x}"),
        (r"\input{x}$", [], r"\mathrm{?input\{x\}\$}"),
    ],
)
def test_names_have_one_subscript_and_stay_text(name, indices, latex):
    assert name_in_latex(name, indices) == latex


def test_whole_arrays_become_matrix_symbols():
    found = read("u.T @ inv(A) @ u + logdet(A) + norm(X @ u)^2", where=SHAPES)
    plain = to_plain(found.expr, found.scope)
    values = {"A": [[2, 1], [1, 3]], "u": [1, 2], "X": [[1, 1]]}
    matrices = {each: sympy.Matrix(values[each.name]) for each in plain.atoms(sympy.MatrixSymbol)}
    assert plain.subs(matrices).doit() == sympy.Rational(7, 5) + sympy.log(5) + 9


def test_plain_expressions_evaluate_in_sympy():
    found = read(
        "u.T @ inv(A) @ u + logdet(A) + indicator(u[0] > 0)", where="A[i in 0..1, j in 0..1]"
    )
    plain = to_plain(found.expr)
    assert all(
        type(part).__module__.startswith("sympy") for part in sympy.preorder_traversal(plain)
    )
    arrays = {"A": sympy.Array([[2, 1], [1, 3]]), "u": sympy.Array([1, 2])}
    listed = plain.doit()
    values = {each: arrays[each.base.name][each.indices] for each in listed.atoms(sympy.Indexed)}
    assert float(listed.subs(values)) == pytest.approx(7 / 5 + float(sympy.log(5)) + 1)


@pytest.mark.parametrize(
    "text", ["(X - X @ A).T @ (X - X @ A)", "norm(y - X @ u)", "w.T @ [[1, s], [s, 2]] @ w"]
)
def test_matrices_keep_their_form(text):
    found = read(text, where=SHAPES)
    assert to_text(found.expr, found.scope) == text


def test_a_word_is_set_apart_from_the_other_factors():
    found = read("sum_i(sin(b dose[i]))")
    assert r"b \, \mathrm{dose}_{i}" in to_latex(found.expr, found.scope)
