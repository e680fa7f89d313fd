import json

import numpy as np
import pytest

import symderive as sd


@pytest.fixture(scope="module", params=["float64", "float32"])
def audit(request):
    return sd.audit("exp(x y) sin(x)", at={"x": 0.9, "y": 0.6}, dtype=request.param)


@pytest.mark.parametrize(
    ("name", "derivative", "accuracy"),
    [("forward", 1, 1), ("central", 1, 2), ("second", 2, 2), ("mixed", 2, 2)],
)
def test_slopes_steps_and_floors_follow_theory(audit, name, derivative, accuracy):
    sweep, step = audit[name], audit.epsilon ** (1 / (derivative + accuracy))
    assert sweep.truncation_slope == pytest.approx(accuracy, abs=0.05)
    assert sweep.roundoff_slope == pytest.approx(-derivative, abs=0.25)
    assert 0.1 < sweep.best_step / step < 10
    assert 0.05 < sweep.floor / step**accuracy < 20
    assert np.all(sweep.total <= 1.001 * (sweep.truncation + sweep.roundoff))


def test_two_thirds_is_an_error_and_ruins_a_hessian_as_a_step(audit):
    assert 0.1 < audit["central"].floor / audit.two_thirds < 10
    assert audit["second"].error_at(audit.two_thirds) > 0.5 * audit["second"].size
    assert "It is not a step" in str(audit)
    assert set(json.loads(json.dumps(audit.to_dict()))["formulas"]) == set(audit.sweeps)


def test_truncation_is_the_formulas_own_error():
    audit = sd.audit("x^3", at=2)
    assert audit["central"].truncation[-20:] == pytest.approx(audit["central"].steps[-20:] ** 2)
    assert not audit["second"].truncation.any() and "mixed" not in audit.sweeps


def test_steps_stay_inside_the_domain_of_a_density_with_data():
    density = sd.model("over r > 0\nk[i] ~ Poisson(r)").given(k=[0, 1, 0])
    assert sd.audit(density, at={"r": 1e-3})["central"].steps.max() < 1e-3


@pytest.mark.parametrize(
    ("formula", "at", "message"),
    [("log(x)", {"x": -1}, "domain"), ("x y", {"x": 1}, "value for y"), ("|x|", {"x": 0}, "kink")],
)
def test_bad_points_are_named(formula, at, message):
    with pytest.raises(sd.InputError, match=message):
        sd.audit(formula, at=at)
