import numpy as np
import pytest

import symderive as sd
from symderive.codegen.evaluate import evaluate
from symderive.core.errors import InputError


def value(text, over, **values):
    problem = sd.Formula(text, over=over).problem
    return evaluate(problem.expr, problem.scope, values)


def test_batches_of_scalars_lead_the_result():
    found = value("a y[i] + b", "a, b", a=[[1], [2]], b=[0, 10, 20], y=[1, 2])
    assert found.shape == (2, 3, 2)
    assert found[1, 2].tolist() == [22, 24]


def test_a_batch_of_indices():
    assert value("a y[k]", "a, k in 0..2", a=2, k=[2, 0], y=[1, 2, 4]).tolist() == [8, 2]


def test_an_index_never_wraps():
    with pytest.raises(InputError, match="position -1"):
        value("sum_i(a y[g[i]])", "a", a=1, y=[1, 2], g=[0, -1])
    with pytest.raises(InputError, match="whole"):
        value("sum_i(a y[g[i]])", "a", a=1, y=[1, 2], g=[0, 0.5])


def test_arrays_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="shape"):
        value("sum_i(a x[i] y[i])", "a", a=1, x=np.ones(3), y=np.ones(1))
