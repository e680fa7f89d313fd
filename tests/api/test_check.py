import json
from pathlib import Path

import pytest
import sympy

import symderive as sd

STATUSES = {
    "[true]": ("proved", "confirmed"),
    "[false]": ("refuted",),
    "[undecided]": ("undecided",),
}


def claims():
    text = (Path(__file__).parents[1] / "checker" / "claims.txt").read_text(encoding="utf-8")
    for section in text.split("\n\n"):
        heading, *lines = section.splitlines()
        for line in lines:
            claim, _, where = line.partition(" | where ")
            yield pytest.param(claim, where, STATUSES[heading], id=line)


@pytest.mark.parametrize(("claim", "where", "statuses"), list(claims()))
def test_claims_of_every_kind(claim, where, statuses):
    assert sd.check(claim, where).status in statuses


def test_proved_needs_an_exact_reduction():
    assert sd.check("1/x + 1/y = (x + y)/(x y)").status == "proved"
    assert sd.check("sin(2x) = 2 sin(x) cos(x)").status == "confirmed"


def test_a_verdict_says_when_the_sides_have_different_domains():
    assert "both sides are real" in str(sd.check("log(x^2) = 2 log(x)"))
    assert not sd.check("log(x^2) = 2 log(x)", where="x > 0").assumed


def test_a_witness_is_admissible_and_repeats():
    first, second = (sd.check("x + y = x y", where="x > 10, -1 < y < 0") for _ in range(2))
    x, y = (sympy.Rational(first.witness.point[name]) for name in "xy")
    assert x > 10 and -1 < y < 0
    assert (first.witness.left, first.witness.right) == (str(x + y), str(x * y))
    assert first == second
    assert json.loads(json.dumps(first.to_dict()))["status"] == "refuted"


@pytest.mark.parametrize(
    ("claim", "where", "unless"),
    [
        ("sqrt(s^2 t^2) = s |t|", "", "s > 0"),
        (r"x^T A y = y^T A x", "A[n,n], x[n], y[n]", "A is symmetric and positive definite"),
        ("E[X Y] = E[X] E[Y]", "", "the random variables are independent"),
        (r"\sum_{k=0}^\infty q^k = \frac{1}{1 - q}", "", "its sums and integrals converge"),
    ],
)
def test_a_refutation_names_the_assumption_that_would_save_it(claim, where, unless):
    assert list(map(str, sd.check(claim, where).unless)) == [unless]


def test_definitions_of_every_kind():
    t = sympy.Symbol("t")
    formula = sd.Formula("u^2 v", over="u, v")
    assert sd.check("g'(s) = 3 s^2", define={"g(x)": "x^3"}).holds
    assert sd.check(r"\sum_{i=1}^n r_i = n (\bar{y} - m)", define={"r_i": "y_i - m"}).holds
    assert sd.check("diff(w, t) = c cos(t)", define={"w": 0.5 * sympy.sin(t), "c": 0.5}).holds
    assert sd.check(r"\partial_u \partial_v F = 2u", define={"F": formula}).holds
    assert sd.check("F(2, s) = 4 s", define={"F": formula}).holds


def test_a_formula_brings_its_data_and_its_support():
    fit = sd.Formula("sum_i((y[i] - m)^2)", over="m > 0").given(y=[1, 2, 6])
    assert sd.check("diff(L, m) = 6 sqrt(m^2) - 18", define={"L": fit}).holds


def test_over_says_which_names_a_proportion_varies():
    claim = "a^2 exp(-a t) ∝ exp(-a t)"
    assert sd.check(claim).status == "undecided"
    assert sd.check(claim, over="t").holds
    assert sd.check(claim, over="a").status == "refuted"


def test_a_sympy_claim_keeps_its_assumptions():
    p, r = sympy.Symbol("p", positive=True), sympy.Symbol("r", real=True)
    assert sd.check(sympy.Eq(sympy.Abs(p, evaluate=False), p, evaluate=False)).holds
    assert not sd.check(sympy.Eq(sympy.Abs(r), r)).holds


@pytest.mark.parametrize(
    "arguments",
    [
        {"claim": "x + 1"},
        {"claim": "x = (1"},
        {"claim": 3},
        {"claim": "x = 1", "where": "x +"},
        {"claim": "x = 1", "define": {"x": object()}},
        {"claim": "x = 1", "syntax": "mathml"},
    ],
)
def test_bad_input_is_an_input_error(arguments):
    with pytest.raises(sd.InputError):
        sd.check(**arguments)
