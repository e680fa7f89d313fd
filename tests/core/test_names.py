import pytest

from symderive.core.names import canonical


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["σ", r"\sigma", "sigma", "𝜎"], "sigma"),
        (["µ", "μ"], "mu"),
        (["ϕ", "φ", r"\varphi"], "phi"),
        (["λ"], "lambda"),
        (["x₀", "x_{0}"], "x_0"),
        (["ŷ", "y\u0302"], "y_hat"),
        (["durée"], "durée"),
        (["variance"], "variance"),
    ],
)
def test_spellings_of_one_name(spellings, name):
    assert {canonical(spelling) for spelling in spellings} == {name}
