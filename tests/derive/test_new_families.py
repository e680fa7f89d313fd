import numpy as np
import pytest
import sympy
from scipy import stats

import symderive as sd
from symderive.core.families import table

y = sympy.Symbol("y")


@pytest.fixture(autouse=True)
def own_table(monkeypatch):
    monkeypatch.setattr(table, "_ROWS", dict(table._ROWS))


def test_one_call_gives_a_name_moments_draws_and_a_model_statement():
    sd.add_family("Gumbel", "exp(-(x - m)/s - exp(-(x - m)/s))", over="x", where="m, s > 0")
    found = sd.Density("exp(-2t - y exp(-2t))", "t, y > 0").conditional("t")
    wanted = stats.gumbel_r(np.log(3) / 2, 0.5)
    assert (found.family, found.parameters) == (
        "Gumbel",
        {"m": sympy.log(y) / 2, "s": sympy.S.Half},
    )
    assert found.logpdf(t=1, y=3) == pytest.approx(wanted.logpdf(1))
    assert float(found.variance()) == pytest.approx(wanted.var())
    assert found.to_scipy(y=3).ppf(0.9) == pytest.approx(wanted.ppf(0.9))
    assert found.verify().holds
    model = sd.model("over m\nd[i] ~ Gumbel(m, 2)").given(d=[1, 4])
    assert model.log(m=0.5) == pytest.approx(stats.gumbel_r(0.5, 2).logpdf([1, 4]).sum())


def test_a_near_miss_is_not_given_the_name():
    sd.add_family("Logistic", "exp(-(x - m)/s)/(1 + exp(-(x - m)/s))^2", "x", "m, s > 0")
    assert sd.Density("exp(y - t)/(1 + exp(y - t))^2", "t, y").conditional("t").family == "Logistic"
    assert sd.Density("exp(y - t)/(1 + exp(y - t))^3", "t, y").conditional("t").family is None


def test_a_discrete_family_draws_whole_numbers():
    sd.add_family("Logarithmic", "p^k/k", "k in 1..oo", "0 < p < 1")
    found = sd.Density("2^-n/n", "n in 1..oo").conditional("n")
    assert repr(found) == "Logarithmic(p=1/2)"
    assert np.mean(found.draw(4000, seed=1) == 1) == pytest.approx(
        stats.logser(0.5).pmf(1), abs=0.03
    )


def test_a_family_must_be_new_and_proper_throughout():
    with pytest.raises(sd.InputError, match="already in the table"):
        sd.add_family("Normal", "exp(-x^2)", "x")
    with pytest.raises(sd.InputError, match="only if a > 1"):
        sd.add_family("Tail", "(1 + x)^-a", "x > 0", "a > 0")
