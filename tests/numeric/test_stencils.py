import numpy as np
import pytest

import symderive as sd


def wave(v):
    return np.exp(v[0]) * np.sin(2 * v[1])


SIN, COS = np.sin(1), np.cos(1)


@pytest.mark.parametrize(
    ("formula", "truth", "order"),
    [
        (sd.numeric.forward, [SIN, 2 * COS], 1),
        (sd.numeric.central, [SIN, 2 * COS], 2),
        (sd.numeric.second, [SIN, -4 * SIN], 2),
        (sd.numeric.mixed, [[SIN, 2 * COS], [2 * COS, -4 * SIN]], 2),
    ],
)
def test_halving_the_step_shows_each_formulas_order(formula, truth, order):
    coarse, fine = (formula(wave, [0, 0.5], h) - truth for h in (0.01, 0.005))
    assert coarse / fine == pytest.approx(2**order, rel=0.01)


def test_each_axis_may_have_its_own_step():
    assert sd.numeric.forward(lambda v: v @ v, [1, 1], [0.5, 0.25]).tolist() == [2.5, 2.25]


def test_float32_loses_a_step_that_float64_keeps():
    assert sd.numeric.central(np.exp, 1, 1e-8, dtype="float32") == 0
    assert sd.numeric.central(np.exp, 1, 1e-8) == pytest.approx(np.e)


def test_a_step_of_zero_is_refused():
    with pytest.raises(sd.InputError, match="not 0"):
        sd.numeric.central(np.exp, 1, 0)
