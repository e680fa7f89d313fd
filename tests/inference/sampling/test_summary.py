import json

import numpy as np
import pytest

import symderive as sd
from symderive.inference.sampling.draws import Draws
from symderive.inference.sampling.plan import Plan, Update
from symderive.inference.sampling.screening import worst_efficiency

NOISE = np.random.default_rng(0).normal(size=(4, 1000))


def draws_of(x, **more):
    plan = Plan({"x": Update("nuts", "")})
    return Draws({"x": x}, {"x": [None] * (x.ndim - 2)}, plan, 0, **more)


def autoregressive(rho):
    x = NOISE.copy()
    for t in range(1, 1000):
        x[:, t] = rho * x[:, t - 1] + np.sqrt(1 - rho**2) * x[:, t]
    return x


@pytest.mark.parametrize("scale", [1, 1e-30])
def test_independent_draws_are_trusted_on_any_scale(scale):
    summary = draws_of(scale * (5 + NOISE)).summary()
    assert summary.trusted
    assert summary["x"].mcse / scale == pytest.approx(4000**-0.5, rel=0.1)
    assert summary["x"].ess_bulk == pytest.approx(4000, rel=0.15)


@pytest.mark.parametrize(
    ("draws", "complaint"),
    [
        (draws_of(NOISE + np.arange(4)[:, None]), "chains disagree"),
        (draws_of(NOISE[:1] + np.linspace(0, 3, 1000)), "chains disagree"),
        (draws_of(autoregressive(0.95)), "Too few draws are effective"),
        (draws_of(NOISE[:, :2]), "too few draws"),
        (draws_of(0 * NOISE), "never moved"),
        (draws_of(np.where(NOISE > 3, np.inf, NOISE)), "not finite"),
        (draws_of(NOISE, diverging=NOISE > 2), "diverged"),
    ],
)
def test_a_fault_is_stated_plainly(draws, complaint):
    assert not draws.summary().trusted
    assert complaint in str(draws) and "DO NOT TRUST" in str(draws)
    json.dumps(draws.to_dict(), allow_nan=False)


@pytest.mark.parametrize("rho", [0, 0.5, 0.8, 0.95])
def test_the_quick_screen_is_near_the_true_efficiency(rho):
    efficiency, _ = worst_efficiency({"x": autoregressive(rho)})
    assert efficiency == pytest.approx((1 - rho) / (1 + rho), rel=0.35)


def test_a_long_array_is_sampled_unless_it_is_named():
    draws = draws_of(np.random.default_rng(1).normal(size=(2, 50, 120)))
    assert (len(draws.summary()), len(draws.summary("x")), len(draws.summary("x[7]"))) == (
        100,
        120,
        1,
    )
    with pytest.raises(sd.InputError, match="no draws of y"):
        draws.summary("y")
