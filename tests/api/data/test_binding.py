import numpy as np
import pandas as pd
import polars as pl
import pytest

import symderive as sd

LINE = sd.Formula("sum_i((y[i] - b x[i])^2)", over="b")
GROUPS = sd.Formula("sum_i((y[i] - a[g[i]])^2)", over="a[j]")
COUNTS = sd.model("over p\nk[i] ~ Binomial(n[i], p)")
COLUMNS = {"x": [1, 2], "y": [3, 5], "unused": ["a", None]}


@pytest.mark.parametrize("holder", [dict, pd.DataFrame, pl.DataFrame])
def test_every_table_binds_alike(holder):
    assert LINE.given(holder(COLUMNS))(b=2) == 2
    table = holder(COLUMNS)
    assert LINE.given(x=table["x"]).given(y=table["y"])(b=2) == 2


def test_column_names_match_loosely_and_numbered_ones_make_a_matrix():
    frame = pd.DataFrame({" Net Gain": [1, 2], "X2": [0, 1], "X1": [1, 1]})
    formula = sd.Formula("sum(net_gain - X @ b)", over="b[k]").given(frame)
    assert formula(b=[10, 100]) == 3 - 120
    assert formula.labels == {"b": ("X1", "X2")}


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        (["west", "east", "west"], ("east", "west")),
        (pl.Series(["west", "east", "west"]), ("east", "west")),
        (pl.Series(["west", "east", "west"], dtype=pl.Categorical), ("east", "west")),
        (pl.Series(["west", "east", "west"], dtype=pl.Enum(["west", "east"])), ("west", "east")),
        (pd.Series(pd.Categorical(["west", "east", "west"], ["west", "east"])), ("west", "east")),
        (pd.Categorical([30, 10, 30]), (10, 30)),
    ],
)
def test_labels_index_an_axis(labels, order):
    formula = GROUPS.given(g=labels, y=[1, 5, 3])
    assert formula.labels == {"a": order}
    assert formula(a=[2 if each in ("west", 30) else 5 for each in order]) == 2


def test_values_along_a_labelled_axis_are_matched_by_label():
    formula = sd.Formula("sum_i(c w[g[i]] y[i])", over="c")
    data = {"g": ["b", "a"], "y": [1, 10]}
    assert formula.given(**data, w={"b": 2, "a": 3})(c=1) == 32
    assert formula.given(**data, w=pd.Series({"b": 2, "a": 3}))(c=1) == 32
    with pytest.raises(sd.InputError, match="which value belongs to which label"):
        formula.given(**data, w=[2, 3])


def test_scalars_show_in_results_and_variables_can_be_held():
    formula = sd.Formula("a x^2 + y", over="x, y").given(a=2.5, y=1)
    assert (str(formula), formula.variables) == ("5*x**2/2 + 1", ("x",))
    assert float(sd.Formula("a x", over="x").given(a=0.123456789).expr.subs("x", 2)) == 0.246913578


def test_later_changes_to_an_array_do_not_reach_the_formula():
    x = np.array([1.0, 2.0])
    formula = LINE.given(x=x, y=[3, 5])
    x[:] = 0
    assert formula(b=2) == 2


@pytest.mark.parametrize(
    ("subject", "values", "cause"),
    [
        (LINE, {"x": [1, 2], "y": [1, 2, 3]}, "y has 3 along i, but x has 2 along i"),
        (LINE, {"x": [1, np.nan]}, r"x\[1\] \(row 2\) is missing"),
        (LINE, {"x": [1, None]}, r"x\[1\] \(row 2\) is missing"),
        (LINE, {"x": pd.array([1, None], dtype="Int64")}, r"x\[1\] \(row 2\) is missing"),
        (LINE, {"x": np.ma.array([1, 2], mask=[0, 1])}, r"x\[1\] \(row 2\) is missing"),
        (LINE, {"x": [1, np.inf]}, "infinite"),
        (LINE, {"x": [1, "two"]}, "is the text 'two'"),
        (LINE, {"x": [1j]}, "complex"),
        (LINE, {"x": []}, "empty"),
        (LINE, {"x": [[1], [2]]}, r"shape \(2, 1\)"),
        (LINE, {"x": [[1], [2, 3]]}, "differ in length"),
        (LINE, {"Y": [1]}, "Did you mean y"),
        (GROUPS, {"g": [0, 2], "j": 2}, r"g\[1\] \(row 2\) is 2"),
        (GROUPS, {"g": [0, -1]}, r"g\[1\] \(row 2\) is -1"),
        (GROUPS, {"g": [0, 0.5]}, "whole number"),
        (GROUPS, {"g": ["a", None]}, "missing"),
        (COUNTS, {"k": [1, -1], "n": [3, 3]}, r"k\[1\] \(row 2\) is -1, outside its support"),
        (COUNTS, {"k": [4, 1], "n": [3, 3]}, r"k\[0\] \(row 1\) is 4, .* at most n\[i\]"),
        (sd.Formula("x/a", "x"), {"a": 0}, "undefined at a = 0"),
        (sd.Formula("x a", "x", "a > 0"), {"a": -1}, "above 0"),
        (
            sd.Formula("x tr(S)", "x", "S positive definite"),
            {"S": [[1, 2], [2, 1]]},
            "not positive",
        ),
        (sd.Formula("x sum(p)", "x", "p in simplex"), {"p": [0.5, 0.6]}, "sums to 1.1"),
        (sd.Formula("Sum(x y[i], (i, 1, n))", "x"), {"y": [1, 2], "n": 2}, "leaves its axis"),
    ],
)
def test_bad_data_are_refused_by_name_and_row(subject, values, cause):
    with pytest.raises(sd.InputError, match=cause):
        subject.given(**values)


def test_a_bound_on_given_data_still_limits_a_variable():
    posterior = sd.model("over t > 0\ny ~ Uniform(0, t)\nlog += -2 log(t)").given(y=3)
    assert float(posterior.normalizer()) == pytest.approx(1 / 18)


def test_a_branch_may_keep_a_shift_on_its_axis():
    formula = sd.Formula("sum_i(x[i] Piecewise((a x[i - 1], i > 0), (0, True)))", over="a")
    assert formula.given(x=[1, 2, 4])(a=10) == 100
