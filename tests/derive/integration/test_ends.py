import pytest
import sympy

import symderive as sd
from symderive.derive.integration.ends import convergence
from symderive.derive.marginals import isolated

a = sympy.Symbol("a", real=True)


def verdict(text, over):
    joint = sd.Density(text, over, "a, b > 0").joint
    return convergence(isolated(joint, joint.scope.variables[0]).task)


@pytest.mark.parametrize(
    ("text", "over", "boundary"),
    [
        ("exp(-x)/x", "x > 0", "x = 0"),
        ("x^2/(1 - x)", "0 < x < 1", "x = 1"),
        ("exp(-b/x)/x", "x > 0", "x -> oo"),
        ("exp(-x^3)", "x", "x -> -oo"),
        ("x/(1 + x^2)", "x", "x -> -oo"),
        ("exp(-x^2)/abs(x - a)", "x", "x = a"),
        ("1/(x log(x))", "x > 2", "x -> oo"),
        ("(2 + sin(x))/x", "x > 1", "x -> oo"),
        ("Phi(x)", "x", "x -> oo"),
        ("1 - exp(-1/x)", "x > 1", "x -> oo"),
        ("sqrt(x^2 + 1) - x", "x > 0", "x -> oo"),
        ("exp(-x^2) + 1/(1 + abs(x))", "x", "x -> -oo"),
        ("gamma(x) exp(-x^2)", "x > 0", "x = 0"),
        ("factorial(x)/b^x", "x in 0..oo", "x -> oo"),
        ("binomial(2x, x)/4^x", "x in 0..oo", "x -> oo"),
        ("2^-x/x", "x in 0..oo", "x = 0"),
    ],
)
def test_a_divergent_integral_names_its_boundary(text, over, boundary):
    with pytest.raises(sd.Divergent) as caught:
        verdict(text, over)
    assert caught.value.boundary == boundary


@pytest.mark.parametrize(
    ("text", "over", "conditions"),
    [
        ("1/(x log(x)^2)", "x > 2", True),
        ("(exp(-x) - exp(-2x))/x", "x > 0", True),
        ("sin(x)^2/x^2", "x", True),
        ("max(0, 1 - x^2)", "x", True),
        ("Phi(x) Phi(-x)", "x", True),
        ("b^x/gamma(x)", "x > 0", True),
        ("exp(-x^2)/sqrt(abs(x - a))", "x", True),
        ("x^a exp(-x - x^3)", "x > 0", a > -1),
        ("log(1 + x)/(1 + x)^a", "x > 0", a > 1),
        ("exp(a x - exp(x))/(2 + sin(x)^2)^b", "x > 0", None),
        ("sin(x)/x", "x > 0", None),
        ("1/(x - a)^2", "0 < x < 1", None),
    ],
)
def test_convergence_is_claimed_only_with_its_conditions(text, over, conditions):
    assert verdict(text, over) == conditions
