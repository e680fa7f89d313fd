import pickle

import pytest
import sympy

import symderive as sd

TAIL = sd.Density("x^-a exp(-y)", over="x > 1, y > 0", where="a > 0").integrate("x")


@pytest.mark.parametrize("a", [0.5, 0.123456789])
def test_a_marginal_refuses_values_outside_its_conditions(a):
    for use in (lambda: TAIL.given(a=a), lambda: TAIL(a=a, y=1), lambda: TAIL.log(a=a, y=1)):
        with pytest.raises(sd.InputError, match="a > 1"):
            use()


def test_a_condition_on_matrices_is_checked_too():
    pair = sd.model("""
        over x[n], z[m]
        where A[n,n] positive definite, B[n,m], C[m,m] positive definite
        log += -x.T @ A @ x / 2 - x.T @ B @ z - z.T @ C @ z / 2
    """).integrate()
    assert pair(A=[[2]], B=[[1]], C=[[1]]) == pytest.approx(2 * float(sympy.pi))
    with pytest.raises(sd.InputError, match="do not satisfy"):
        pair.log(A=[[2]], B=[[3]], C=[[1]])


def test_a_density_is_given_once_and_is_a_scalar():
    for arguments, cause in [
        ({}, "one formula"),
        ({"text": "x", "log": "x"}, "one formula"),
        ({"log": "-x[i]^2"}, r"sum_i\(\.\.\.\)"),
        ({"text": "-x^2"}, r"log=\.\.\."),
    ]:
        with pytest.raises(sd.InputError, match=cause):
            sd.Density(**arguments)


def test_a_density_pickles_with_its_steps():
    again = pickle.loads(pickle.dumps(TAIL))
    assert (again.expr, again.conditions, str(again.steps)) == (
        TAIL.expr,
        TAIL.conditions,
        str(TAIL.steps),
    )
