import numpy as np
import pytest
from scipy import integrate, special

import symderive as sd


@pytest.mark.parametrize("centre", [0, 300])
def test_a_double_integral_is_found_wherever_its_mass_is(centre):
    found = sd.Density(f"exp(-(x - {centre})^4 - y^4 + (x - {centre}) y)", "x, y").normalizer()
    wanted = integrate.dblquad(lambda x, y: np.exp(x * y - x**4 - y**4), -4, 4, -4, 4)[0]
    assert abs(found.value - wanted) <= found.error + 1e-10 < 1e-8


def test_a_dependent_range_with_a_singular_edge():
    found = sd.Density("exp(x y^2)/(1 + x^3)/sqrt(y)", "0 < y < 1, 0 < x < y").normalizer()
    wanted = integrate.dblquad(
        lambda x, y: np.exp(x * y * y) / (1 + x**3) / y**0.5, 0, 1, 0, lambda y: y
    )
    assert found.value == pytest.approx(wanted[0], rel=1e-9)


def test_a_posterior_mean_keeps_its_sign_where_the_evidence_underflows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    y = rng.random(1500) < special.expit(-0.1 * x)
    model = sd.model("over b\ny[i] ~ Bernoulli(logit=b x[i])").given(x=x, y=y.astype(int))
    b = np.linspace(-1, 1, 401)
    log = special.log_expit(np.outer(b, np.where(y, x, -x))).sum(axis=1)
    assert model.mean("b").value == pytest.approx(special.softmax(log) @ b, rel=1e-9)
    assert model.normalizer().log_value == pytest.approx(special.logsumexp(log) + np.log(0.005))
