import pytest

import symderive as sd


@pytest.mark.parametrize(
    ("claim", "where", "mended"),
    [
        (r"\frac{d}{dx} \cos x = \sin x", "", r"-\sin x"),
        (r"(a - b)^2 = a^2 + 2ab + b^2", "", "a^2 - 2ab + b^2"),
        (r"\frac{d}{dx} x^4 = 4x^2", "", "4x^3"),
        (r"\frac{\partial}{\partial y} (x y^2) = 2 y y", "", "2 x y"),
        (r"\sum_{i=1}^n c x_i = c \sum_{i=1}^n x_j", "", r"c \sum_{i=1}^n x_i"),
        (r"(AB)^\top = B A^\top", "A[n,n], B[n,n]", r"B^\top A^\top"),
        (r"(AB)^{-1} = A^{-1} B^{-1}", "A[n,n], B[n,n]", "B^{-1} A^{-1}"),
        (r"e^{u} e^{v} = u + v", "", "e^{u + v}"),
        (r"\mathrm{Var}(cX) = c \, \mathrm{Var}(X)", "", r"c^2 \, \mathrm{Var}(X)"),
        (r"x (y + z) + w = x y + x z", "", "x (y + z)"),
        (
            r"\mathrm{Gam}(x; k=2, \theta=b) = b^2 x e^{-bx}",
            "x > 0, b > 0",
            r"\mathrm{Gam}(x; k=2, \theta=\frac{1}{b})",
        ),
        ("diff(exp(2 t), t) = exp(2 t)", "", "2 exp(2 t)"),
    ],
)
def test_the_repair_is_in_the_authors_own_text(claim, where, mended):
    repair = sd.check(claim, where).repair
    assert repair.text == mended
    start, end = repair.span
    assert sd.check(claim[:start] + repair.text + claim[end:], where).holds


def test_nothing_is_offered_where_no_small_edit_holds():
    verdict = sd.check(r"\sin(x) \cos(y) = \tanh(x y) + 7 \sqrt{2}")
    assert verdict.status == "refuted" and verdict.repair is None
