import numpy as np
import pytest
import sympy

import symderive as sd
from symderive.inference import exact_laplace

QUADRATIC = sd.Density("exp((A x^2 + B y^2 + 2 C x y)/2)", over="x, y")


def at(expr, **values):
    return expr.subs({each: values[each.name] for each in expr.free_symbols})


def test_the_general_quadratic():
    fit = QUADRATIC.laplace()
    values = {"A": -2, "B": -3, "C": 1}
    assert at(fit.covariance, **values) == sympy.Matrix([[3, 1], [1, 2]]) / 5
    assert at(fit.conditional_sd["x"], **values) ** 2 == sympy.Rational(1, 2)
    assert at(fit.conditions, **values) and not at(fit.conditions, A=-1, B=-1, C=2)
    assert not at(fit.conditions, A=2, B=3, C=1)
    assert fit.verify().holds
    numeric = QUADRATIC.given(**values).laplace()
    for name in ("log_evidence", "correlation"):
        found = np.array(at(getattr(fit, name), **values), float)
        assert found == pytest.approx(getattr(numeric, name))
    assert float(at(fit.principal_axes.sd[0], **values)) == pytest.approx(
        numeric.principal_axes.sd[0]
    )
    assert float(at(fit.propagate("x - y").sd, **values)) == pytest.approx(
        numeric.propagate("x - y").sd
    )


def test_a_planted_wrong_inverse_fails_verification(monkeypatch):
    right = exact_laplace.adjugate_inverse
    monkeypatch.setattr(exact_laplace, "adjugate_inverse", lambda matrix: -right(matrix))
    assert QUADRATIC.laplace().verify().status == "refuted"


def test_the_condition_for_an_inner_mode():
    fit = sd.Density("x^(a - 1) exp(-b x)", over="x > 0", where="a > 0, b > 0").laplace()
    assert (at(fit.mode["x"], a=5, b=2), at(fit.sd["x"], a=5, b=2)) == (2, 1)
    assert not at(fit.conditions, a=sympy.Rational(1, 2))


def test_data_stay_symbolic_in_sums():
    model = sd.model("over r > 0\nk[i] ~ Poisson(r)")
    assert "sum_i(k[i])/" in str(model.laplace(curvature="expected"))
    assert float(model.given(k=[1, 2, 6]).mode("analytic")["r"]) == pytest.approx(3)


def test_a_numeric_fit_has_an_exact_twin_at_an_algebraic_point():
    fit = sd.Density(log="x - x^4/4 - x^2/2", over="x").laplace()
    assert isinstance(fit.exact.mode["x"], sympy.CRootOf) and fit.exact.verify().holds
    assert float(fit.exact.sd["x"]) == pytest.approx(fit.sd["x"])


def test_no_closed_form_names_what_needs_a_value():
    with pytest.raises(sd.Unsupported, match="Give x, y a value"):
        sd.model("over b\ny[i] ~ Poisson(exp(b x[i]))").laplace()
