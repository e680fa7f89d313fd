import numpy as np
import pytest
import sympy

import symderive as sd
from symderive.calculus.derivatives import program
from symderive.calculus.lowering import lower

LOGISTIC = "sum_i(y[i] sum_k(X[i,k] b[k]) - log(1 + exp(sum_k(X[i,k] b[k]))))"


def hessian_of(text, over):
    return program(lower(sd.Formula(text, over=over).problem), "hessian")


def test_a_linear_predictor_gives_one_weighted_cross_product():
    found = hessian_of(LOGISTIC, "b[k]")
    (block,) = found.results[0].blocks
    assert len(block.axes) == 2
    assert [node.op for node in found.nodes() if len(node.axes) == 3] == ["mul"]


@pytest.mark.parametrize("text", ["sum_i(exp(a[g[i]] x[i]))", "log(sum_i(exp(a[g[i]] x[i])))"])
def test_a_gather_never_pairs_rows_with_rows(text):
    for node in hessian_of(text, "a[j]").nodes():
        assert sum(axis.size.attr == "n_i" for axis in node.axes) <= 1


def test_the_gradient_of_a_quadratic_form_multiplies_no_two_matrices():
    lowered = lower(sd.Formula("y.T @ inv(s K + J) @ y", over="s").problem)
    assert max(len(node.axes) for node in program(lowered, "gradient").nodes()) == 2


def test_derivatives_by_some_variables_only():
    lowered = lower(sd.Formula("x y z", over="x, y, z").problem)
    (result,) = program(lowered, "gradient", by=["y"]).results
    assert [place.attr.name for block in result.blocks for place in block.places] == ["y"]


def test_shared_subexpressions_stay_shared():
    x, y = sympy.symbols("x y")
    u, value, slope = x, 0.3, 1.0
    for _ in range(12):
        u, value, slope = 3 * u * (y - u), 3 * value * (1 - value), 3 * slope * (1 - 2 * value)
    formula = sd.Formula(u, over=[x, y])
    assert len(program(lower(formula.problem), "hessian").nodes()) < 600
    assert formula.compile("numpy").gradient([0.3, 1])[0] == pytest.approx(slope)


def test_a_long_sum_and_a_deep_nest_need_no_stack():
    terms = " + ".join(f"sin({k} x)" for k in range(1, 1101))
    k = np.arange(1, 1101)
    found = sd.Formula(terms, over="x").compile("numpy").hessian([0.1])
    assert found[0, 0] == pytest.approx(-(k**2 * np.sin(0.1 * k)).sum())
    nest, value = "x", 0.5
    for _ in range(45):
        nest, value = f"sin({nest}) + x", np.sin(value) + 0.5
    assert sd.Formula(nest, over="x").compile("numpy")([0.5]) == pytest.approx(value)
