import numpy as np
import pytest

import symderive as sd

FLAT = "over b[k]\ny ~ Normal(X @ b, sd=1)"


@pytest.mark.parametrize("seed", range(8))
def test_collinear_columns_are_refused_whatever_the_round_off(seed):
    rng = np.random.default_rng(seed)
    free = rng.normal(size=(30, 2))
    data = {"X": np.column_stack([free, free @ [0.3, 0.7]]), "y": rng.normal(size=30)}
    with pytest.raises(sd.InputError, match="do not satisfy"):
        sd.model(FLAT).conditional("b").logpdf(b=np.zeros(3), **data)
    with pytest.raises(sd.InputError, match="do not satisfy"):
        sd.model(FLAT).given(data).integrate("b").log()


@pytest.mark.parametrize(
    "design",
    [
        np.random.default_rng(0).normal(size=(90, 60)) * 1e-5,
        np.vander(np.linspace(1990, 2020, 90), 3),
    ],
    ids=["a determinant that underflows", "a quadratic in the year"],
)
def test_a_design_of_full_rank_is_accepted_in_any_units(design):
    found = sd.model(FLAT).conditional("b")
    rows, columns = design.shape
    peak = np.log(np.linalg.svdvals(design)).sum() - columns * np.log(2 * np.pi) / 2
    at_peak = found.logpdf(b=np.zeros(columns), X=design, y=np.zeros(rows))
    assert at_peak == pytest.approx(peak, rel=1e-4)
