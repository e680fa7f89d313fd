"""Whole models on the native backend, against the NumPy backend."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import symderive as sd

LINEAR = "sum_k(X[i,k] b[k])"
LOGISTIC = f"sum_i(y[i] {LINEAR} - log(1 + exp({LINEAR})))"
GROUPED = "sum_i(y[i] (a[g[i]] + c x[i]) - exp(a[g[i]] + c x[i])) - sum_j((a[j] - c)^2)"
MIXTURE = "sum_i(log(sum_k(exp(w[k] - (x[i] - m[k])^2/2))))"
SOFTMAX = "sum_i(sum_k(X[i,k] B[k,g[i]]) - log(sum_c(exp(sum_k(X[i,k] B[k,c])))))"

# Text, variables, and the sizes: rows, columns, groups. {G} is the last group.
MODELS = {
    "logistic, unrolled": (LOGISTIC, "b[k]", (203, 3, 0)),
    "logistic, tiled": (LOGISTIC, "b[k]", (1101, 17, 0)),
    "logistic, wider than long": (LOGISTIC, "b[k]", (14, 19, 0)),
    "logistic, one row": (LOGISTIC, "b[k]", (1, 2, 0)),
    "sorted groups": (GROUPED, "a[j in 0..{G}], c", (700, 0, 9)),
    "tiny groups": (GROUPED, "a[j in 0..{G}], c", (45, 0, 30)),
    "crossed groups": (
        "sum_i(sin(a[g[i]] + e[h[i]] x[i]))",
        "a[j in 0..{G}], e[l in 0..{G}]",
        (500, 0, 14),
    ),
    "slopes by group": (
        "sum_i(cos(sum_k(X[i,k] B[g[i],k]) + c))",
        "B[j in 0..{G}, k], c",
        (301, 13, 3),
    ),
    "function of a gathered sum": ("log(sum_i(a[g[i]]^2 y[i]))", "a[j in 0..{G}]", (131, 0, 15)),
    "short mixture": (MIXTURE, "w[k in 0..{G}], m[k in 0..{G}]", (77, 0, 3)),
    "long mixture": (MIXTURE, "w[k in 0..{G}], m[k in 0..{G}]", (77, 0, 14)),
    "softmax": (SOFTMAX, "B[k, c in 0..{G}]", (61, 2, 13)),
    "softmax, tiled": (SOFTMAX, "B[k, c in 0..{G}]", (90, 5, 4)),
    "softmax over rows": ("log(sum_i(exp(c x[i] + d y[i])))", "c, d", (53, 0, 0)),
    "latent chain": (
        "-Sum((u[t] - c u[t - 1])^2, (t, 1, 36)) + sum_i(y[i] u[i] - exp(u[i]))",
        "u[i], c",
        (37, 0, 0),
    ),
    "shifted rows": (
        "Sum(log(1 + (x[t] - c x[t - 1] - sum_k(X[t - 2,k] b[k]))^2), (t, 2, 298))",
        "b[k], c",
        (299, 2, 0),
    ),
    "nested plates": ("sum_i(sum_k(tanh(X[i,k] - u[i] - b[k])))", "u[i], b[k]", (21, 15, 0)),
    "two passes": ("sum_i((exp(c x[i]) - sum_j(exp(d x[j]))/50)^2)", "c, d", (50, 0, 0)),
    "triangular sum": ("sum_i(x[i] log(1 + Sum(exp(c x[j]), (j, 0, i)))) + d", "c, d", (23, 0, 0)),
    "product": ("prod_i(1 + c x[i]/9) d", "c, d", (19, 0, 0)),
    "counts": ("sum_i(loggamma(y[i] + exp(c)) - loggamma(y[i] + 1) + d y[i])", "c, d", (99, 0, 0)),
    "branches": (
        "sum_i(Piecewise((sqrt(x[i] - c), x[i] > c), (d x[i]^2, True)))",
        "c, d",
        (41, 0, 0),
    ),
    "Gaussian": (f"-sum_i((x[i] - c - {LINEAR})^2 exp(-2s)/2 + s)", "b[k], c, s", (400, 3, 0)),
    "weighted Gaussian": (f"sum_i(((x[i] - {LINEAR})/(1 + y[i]))^2)", "b[k]", (900, 14, 0)),
}


def data(text, rows, columns, groups):
    rng = np.random.default_rng(rows)
    arrays = {
        "X": rng.normal(size=(rows, columns)) / 2,
        "x": rng.normal(size=rows),
        "y": rng.integers(3, size=rows) * 1.0,
        "g": rng.integers(max(groups, 1), size=rows),
        "h": rng.integers(max(groups, 1), size=rows),
    }
    return {name: values for name, values in arrays.items() if f"{name}[" in text}


def formula(name):
    text, over, sizes = MODELS[name]
    return sd.Formula(text, over=over.format(G=sizes[2] - 1)).given(**data(text, *sizes))


def assert_agree(f, method, *shape):
    native, reference = f.compile(), f.compile("numpy")
    rng = np.random.default_rng(0)
    args = rng.normal(size=(1 + (method == "hvp"), *shape, native.dimension)) / 2
    found, expected = (getattr(kernel, method)(*args) for kernel in (native, reference))
    if not isinstance(found, tuple):
        found, expected = [found], [expected]
    for a, b in zip(found, expected, strict=True):
        assert np.isfinite(b).all()
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-11 * np.abs(b).max(initial=0))


@pytest.mark.parametrize("name", MODELS)
def test_value_gradient_and_hessian(name):
    assert_agree(formula(name), "value_gradient_hessian")


@pytest.mark.parametrize("name", ["logistic, tiled", "crossed groups", "latent chain", "Gaussian"])
def test_hessian_vector_product(name):
    assert_agree(formula(name), "hvp")


@pytest.mark.parametrize("name", ["logistic, tiled", "sorted groups", "latent chain"])
def test_other_vector_widths(name, lanes):
    assert_agree(formula(name), "value_gradient_hessian", 17)


@pytest.mark.parametrize("name", ["tiny groups", "triangular sum", "nested plates"])
def test_points_in_lanes(name):
    assert_agree(formula(name), "value_and_gradient", 3, 7)


@pytest.mark.parametrize("rows", [0, 1, 2, 7, 8, 9, 31, 64, 65, 127, 129])
def test_every_row_counts_once(rows):
    x = np.arange(1.0, 130)
    kernel = sd.Formula(f"Sum(abs(x[i] + c), (i, 0, {rows - 1}))", over="c").given(x=x).compile()
    assert kernel.value([0.0]) == x[:rows].sum()


def test_an_infinite_row_in_the_tail_stays_infinite():
    x = np.r_[np.ones(35), 0.0, 1.0]
    assert sd.Formula("sum_i(log(x[i] + c))", over="c").given(x=x).compile()([0.0]) == -np.inf


@pytest.mark.parametrize("method", ["value", "jacobian"])
@pytest.mark.parametrize("shape", [(), (19,)])
def test_array_formula(method, shape):
    text = f"exp({LINEAR}) + c x[i]"
    assert_agree(sd.Formula(text, over="b[k], c").given(**data(text, 37, 14, 0)), method, *shape)


@pytest.mark.parametrize("shape", [(), (17,)])
@pytest.mark.parametrize("order", [1, 3, 14])
@pytest.mark.parametrize("text", ["logdet(M)", "det(M)", "x.T @ inv(M) @ x"])
def test_matrix_functions(text, order, shape):
    rng = np.random.default_rng(order)
    f = sd.Formula(
        text.replace("M", "(A + c B + d^2 B.T)"), over="c, d", where="A[n,n], B[n,n], x[n]"
    )
    values = {"A": rng.normal(size=(order, order)), "B": rng.normal(size=(order, order)) / 50}
    values |= {"x": rng.normal(size=order)} if "x" in text else {}
    assert_agree(f.given(**values), "value_gradient_hessian", *shape)


@st.composite
def nested_sums(draw, axes="", depth=4):
    """A formula whose sums nest, share indices and gather in any way."""
    free = [axis for axis in "ijk" if axis not in axes]
    forms = ["sum"] * 3 * bool(free) + ["{} + {}", "{} * {}", "sin({})", "log(1 + {}^2)"]
    form = draw(st.sampled_from(forms)) if depth else "leaf"
    if form == "sum":
        axis = draw(st.sampled_from(free))
        body = draw(nested_sums(axes + axis, depth - 1))
        return f"(sum_{axis}({body} * {'b' if axis == 'k' else 'x'}[{axis}])/9)"
    if form != "leaf":
        parts = (draw(nested_sums(axes, depth - 1)) for _ in range(form.count("{}")))
        return f"({form.format(*parts)})"
    rows = [leaf.format(axis) for axis in axes if axis != "k" for leaf in ("x[{}]", "a[g[{}]]")]
    matrices = [f"X[{axis},k]" for axis in axes if axis != "k" and "k" in axes]
    return draw(st.sampled_from([*matrices, *rows, *["b[k]"] * ("k" in axes), "c"]))


@given(nested_sums(), st.sampled_from([1, 5, 13, 70]), st.sampled_from([2, 9, 14]))
def test_any_nest_of_sums(text, rows, columns):
    over = f"a[l in 0..2], b[k in 0..{columns - 1}], c"
    f = sd.Formula(text, over=over).given(**data(text, rows, columns, 3))
    assert_agree(f, "value_gradient_hessian")
