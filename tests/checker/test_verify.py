import pytest
import sympy

from symderive.checker.verify import verify
from symderive.core.arrays import Axis, Element, Partial, Total, index, size, symbol
from symderive.core.claims import Claim, Step
from symderive.core.scope import Declaration, Scope

x, b, e, group = map(symbol, ("x", "b", "e", "group"))
i, k, n, m = index("i"), index("k"), size("n"), size("m")
SCOPE = Scope(
    (Declaration("b", (Axis(k, m),)), Declaration("x", lower=sympy.S(0))),
    (Declaration("group", (Axis(i, n),), integer=True), Declaration("e")),
)
PICKED = Element(b, Element(group, i))
SLOPE = Total(2 * x * PICKED * sympy.KroneckerDelta(Element(group, i), k), i, 0, n - 1)


def verdict(left, right, relation="=", conditions=sympy.true):
    return verify([Step("a rule", Claim(left, right, SCOPE, relation, conditions))])


def test_a_gradient_through_a_gather():
    derivative = Partial(Total(x * PICKED**2, i, 0, n - 1), Element(b, k))
    assert verdict(derivative, SLOPE).holds
    assert verdict(derivative, Total(2 * x * PICKED, i, 0, n - 1)).status == "refuted"


def test_conditions_restrict_the_points():
    integral = sympy.Integral(sympy.exp(e * x), (x, 0, sympy.oo))
    assert verdict(integral, -1 / e, conditions=e < 0).holds
    assert verdict(integral, -1 / e).status == "refuted"


@pytest.mark.parametrize(
    ("left", "relation", "right", "holds"),
    [
        (e * x**2, "∝", x**2, True),
        (e * x**2, "∝", x, False),
        (e + x, "=+c", x, True),
        (e * x, "=+c", x, False),
        (e**2, "=+c", sympy.S(0), True),
    ],
)
def test_constants_may_depend_on_parameters_only(left, relation, right, holds):
    assert verdict(left, right, relation).holds is holds


def test_the_first_bad_step_is_named():
    good = Step("expand", Claim((x + 1) ** 2, x**2 + 2 * x + 1, SCOPE))
    bad = Step("cancel", Claim((x + 2) / 2, x, SCOPE))
    assert verify([good]).status == "proved"
    assert "step 2 (cancel)" in verify([good, bad, good]).reason


def test_a_bound_may_be_infinite_on_one_branch():
    edge = sympy.Piecewise((0, e > 0), (-sympy.oo, True))
    t = symbol("t")
    integral = sympy.Integral(sympy.exp(-(t**2)), (t, edge, sympy.oo))
    assert verdict(integral, sympy.sqrt(sympy.pi) * sympy.erfc(edge) / 2).holds
