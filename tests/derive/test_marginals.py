import math
from dataclasses import replace
from itertools import permutations

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symderive as sd
from symderive.core.families import table

LECTURE = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
x, y, a, b = sympy.symbols("x y a b")
SMALL = st.integers(1, 4)


def test_the_lecture_marginals_are_the_textbook_ones():
    over_x, over_y = LECTURE.integrate("y"), LECTURE.marginal("y")
    wanted = sympy.sqrt(sympy.pi) * x**2 * sympy.exp(1 / (x + 1) - 4 * x) / sympy.sqrt(x + 1)
    assert over_x.expr == wanted
    assert over_y.expr == 2 * sympy.exp(2 * y - y**2) / (y**2 + 4) ** 3
    assert "Complete the square in y" in str(over_x.steps)
    assert str(over_y.steps).count("Integrate by parts") == 2
    assert over_x.verify().holds and over_y.verify().holds


def test_a_wrong_rule_is_caught_by_the_checker(monkeypatch):
    gamma = table.lookup("Gamma")

    def doubled(kernel):
        found = gamma.read(kernel)
        return found and found._replace(mass=lambda: 2 * found.mass())

    monkeypatch.setitem(table._ROWS, "Gamma", replace(gamma, read=doubled))
    assert LECTURE.integrate("x").verify().status == "refuted"


@st.composite
def joints(draw):
    """Densities in x, y and z whose every integral has a closed form, in any order."""
    p, q, r, s = (draw(SMALL) for _ in range(4))
    return draw(
        st.sampled_from(
            [
                (f"exp(-{p}(x - y)^2 - (y - {q} z)^2 - {r} z^2 + {s} x)", "x, y, z"),
                (
                    f"x^{p} y^({q}/2) z^{r} (1 - x - y - z)^{s}",
                    "0 < z < 1, 0 < y < 1 - z, 0 < x < 1 - y - z",
                ),
                (f"x^{p} exp(-{q} x - {r} y - {s} z)", "z > 0, 0 < y < z, 0 < x < y"),
                (f"z^({p} + 1/2) exp(-z ({q} + (x - y)^2 + {r} (y - {s})^2))", "x, y, z > 0"),
                (f"({p} x + y z^{q})", f"0 < z < {r}, 0 < y < z, 0 < x < {s} y"),
            ]
        )
    )


@settings(max_examples=8)
@given(joints())
def test_the_order_of_elimination_does_not_matter(written):
    joint = sd.Density(*written)
    totals = [float(joint.integrate(*order).expr) for order in permutations("xyz")]
    totals += [
        float(joint.integrate(u).integrate(v).integrate(w).expr) for u, v, w in permutations("xyz")
    ]
    assert totals == pytest.approx([totals[0]] * len(totals), rel=1e-12)


@settings(max_examples=20)
@given(joints(), st.sampled_from("xyz"))
def test_marginal_times_conditional_is_the_joint(written, name):
    joint, point = sd.Density(*written), {"x": 0.1, "y": 0.2, "z": 0.45}
    others = {key: value for key, value in point.items() if key != name}
    product = joint.integrate(name)(**others) * math.exp(joint.conditional(name).logpdf(**point))
    assert product == pytest.approx(joint(**point), rel=1e-9)


@pytest.mark.parametrize(
    ("density", "over", "name", "expected"),
    [
        ("exp(-y)", "y > 0, 0 < x < y", "y", "exp(-x) over x > 0"),
        ("1", "0 < y < 1, 0 < x < 1 - y", "y", "1 - x over 0 < x < 1"),
        (
            "1",
            "-1 < y < 1, -sqrt(1 - y^2) < x < sqrt(1 - y^2)",
            "y",
            "2*sqrt(1 - x**2) over -1 < x < 1",
        ),
        ("1", "x > 0, 0 < u < exp(-x)", "x", "-log(u) over 0 < u < 1"),
        ("2^-n", "n in 0..oo, k in 0..n", "n", "2**(1 - k) over k in 0..oo"),
    ],
)
def test_a_dependent_support_is_solved_for_the_variable(density, over, name, expected):
    assert " ".join(str(sd.Density(density, over).integrate(name)).split()) == expected


def test_conditions_are_plain_and_dropped_where_implied():
    assert sd.Density("x^-a", "x > 1", "a > 0").integrate("x").conditions == (a > 1)
    assert sd.Density("x^-a", "x > 1", "a > 2").integrate("x").conditions == sympy.true
    assert sd.Density("x^(a - 1) exp(-b x)", "x > 0").integrate("x").conditions == (a > 0) & (b > 0)


def test_an_inner_condition_must_hold_all_along_the_outer_range():
    inner = sd.Density("exp(-x y - y^2)", "x > 0, y").integrate("x")
    assert inner.conditions == (y > 0)
    with pytest.raises(sd.Divergent, match="y <= 0"):
        inner.integrate("y")


def test_a_log_density_stays_in_logs():
    found = sd.Density(log="2 log(x) - x y^2 - 4x", over="x > 0, y").integrate("x")
    assert found.log.expr == sympy.log(2) - 3 * sympy.log(y**2 + 4)


def test_with_no_closed_form_the_mass_is_found_wherever_it_is():
    found = sd.Density("exp(-(x - m)^2 - sqrt(1 + (x - m)^4))", "x, m").integrate("x")
    assert found.expr.has(sympy.Integral)
    assert found(m=[0, 1000]) == pytest.approx([found(m=0)] * 2, rel=1e-9)


def test_a_density_that_is_not_real_on_its_support_is_refused():
    with pytest.raises(sd.InputError, match="not real on all of the support of x"):
        sd.Density("x^1.5 exp(-x^2)", "x").integrate("x")
    assert sd.Density("sqrt(1 - a x)", "0 < x < 1", "a > 0").integrate("x").conditions == (a < 1)


def test_one_infinite_term_makes_a_sum_diverge():
    with pytest.raises(sd.Divergent):
        sd.Density("exp(-k x)/2^k", "x > 0, k in 0..oo").integrate("x").integrate("k")


def test_a_count_at_which_the_formula_fails_gets_its_own_case():
    total = sd.Density("exp(-k x)", "0 < x < 1, k in 0..1").integrate("x").integrate("k")
    assert float(total.expr) == pytest.approx(2 - math.exp(-1))
