import pytest
from scipy import stats

import symderive as sd

NORMAL = ("exp(-x^2/2)", "x")
PLANE = ("exp(-(x^2 + y^2)/2)", "x, y")
GAMMAS = ("x^2 y^3 exp(-x - y)", "x > 0, y > 0")


@pytest.mark.parametrize(
    ("density", "new", "kept", "wanted"),
    [
        (NORMAL, {"u": "exp(x)"}, "u", stats.lognorm(1)),
        (NORMAL, {"u": "x^2"}, "u", stats.chi2(1)),
        (NORMAL, {"x": "2 - 3x"}, "x", stats.norm(2, 3)),
        (("1", "-pi/2 < x < pi/2"), {"u": "tan(x)"}, "u", stats.cauchy()),
        (("x^2 exp(-x)", "x > 0"), {"u": "1/x"}, "u", stats.invgamma(3)),
        (("1", "0 < p < 1"), {"u": "logit(p)"}, "u", stats.logistic()),
        (("1", "0 < x < 1, 0 < y < 1"), {"u": "x + y"}, "u", stats.triang(0.5, 0, 2)),
        (PLANE, {"u": "x/y"}, "u", stats.cauchy()),
        (PLANE, {"r": "sqrt(x^2 + y^2)", "t": "atan2(y, x)"}, "r", stats.rayleigh()),
        (GAMMAS, {"u": "x + y", "v": "x/(x + y)"}, "u", stats.gamma(7)),
        (GAMMAS, {"u": "x + y", "v": "x/(x + y)"}, "v", stats.beta(3, 4)),
    ],
)
def test_the_new_density_is_the_known_one_and_keeps_its_mass(density, new, kept, wanted):
    old = sd.Density(*density)
    changed = old.change_variables(new)
    for point in wanted.ppf([0.2, 0.9]):
        found = changed.marginal(kept)(**{kept: point}) / float(old.normalizer())
        assert found == pytest.approx(wanted.pdf(point))


def test_branches_of_unequal_reach_add_only_where_both_apply():
    changed = sd.Density("1", "-1 < x < 2").change_variables(u="x^2")
    assert changed(u=[0.25, 2.25]) == pytest.approx([2, 1 / 3])


def test_the_steps_are_verified():
    assert sd.Density(*GAMMAS).change_variables(u="x + y", v="x/(x + y)").verify().holds


@pytest.mark.parametrize("formula", ["x + sin(2x)", "tan(x)", "floor(x)"])
def test_a_change_that_cannot_be_inverted_is_refused(formula):
    with pytest.raises(sd.Unsupported, match="could not be inverted"):
        sd.Density(*NORMAL).change_variables(u=formula)


def test_the_new_variables_must_replace_as_many_old_ones():
    with pytest.raises(sd.InputError, match="hold only 1"):
        sd.Density(*PLANE).change_variables(u="x", v="2x")
