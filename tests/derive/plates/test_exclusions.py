import numpy as np
import pytest
from scipy import stats

import symderive as sd

COUNTS = np.array([0, 4, 0, 1])
SWITCHED = "over z[n] in 0..1, 0 < w < 1, 0 < r < 1\nz[i] ~ Bernoulli(w)\ny[i] ~ "


@pytest.mark.parametrize(
    ("family", "mass"),
    [
        ("Poisson(r z[i])", lambda z: stats.poisson.pmf(COUNTS, 0.7 * z)),
        ("Poisson(r (1 - z[i]))", lambda z: stats.poisson.pmf(COUNTS, 0.7 * (1 - z))),
        ("Binomial(6, r z[i])", lambda z: stats.binom.pmf(COUNTS, 6, 0.7 * z)),
    ],
)
def test_a_count_rules_out_the_value_that_switches_its_rate_off(family, mass):
    model, values = sd.model(SWITCHED + family), {"w": 0.2, "r": 0.7, "y": COUNTS}
    off, on = 0.8 * mass(0), 0.2 * mass(1)
    found, likelier = model.conditional("z"), (on > off).astype(int)
    assert "zoo" not in str(found)
    assert found.to_scipy(**values).mean() == pytest.approx(on / (on + off))
    expected = np.log(np.maximum(on, off) / (on + off)).sum()
    assert found.logpdf(z=likelier, **values) == pytest.approx(expected)
    assert model.integrate("z").log(**values) == pytest.approx(np.log(on + off).sum())
