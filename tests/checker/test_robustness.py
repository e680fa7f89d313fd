"""Whatever parses gets a verdict: the checker never raises on a tree."""

from hypothesis import given, settings
from hypothesis import strategies as st

import symderive as sd

ATOMS = r"""x y 0 1 2 n i A \beta x_i A_{ij} \bar{x} \infty \dots I_n 1_n f(x) p(x|y) X \mathbf{v} h
\text{const} f'(x) x_{i\bullet} \sigma^2 P(X>a) \mathcal{N}(x;0,1) \pm1 \hat{y}_1 (x_1,\dots,x_n)"""
FORMS = r"""
#+# ~ #-# ~ {#}{#} ~ \frac{#}{#} ~ (#)^{#} ~ (#)^T ~ (#)^{-1} ~ \sqrt{#} ~ \log(#) ~ |#|
~ \|#\| ~ (#)! ~ \sum_{i=1}^n(#) ~ \sum_{#}^{#}(#) ~ \sum_x(#) ~ \prod_{i}(#)
~ \int_{#}^{#}(#)dx ~ \int(#)dx ~ (#)_{#} ~ \frac{d}{dx}(#) ~ \frac{\partial}{\partial A}(#)
~ \nabla(#) ~ \lim_{x\to #}(#) ~ [#]_{#}^{#} ~ O(#) ~ E[#] ~ E[#|#] ~ \mathrm{Var}(#)
~ \mathrm{Cov}(#,#) ~ P(#=#) ~ p(#|#) ~ g(#,#) ~ f^{-1}(#) ~ \max(#,#) ~ \mathrm{tr}(#)
~ \det(#) ~ \begin{pmatrix}#&#\\#&#\end{pmatrix} ~ \mathrm{Gam}(#;#,#) ~ \binom{#}{#}
~ \begin{cases}#&#>#\\#&\text{else}\end{cases} ~ \langle #\rangle_{p(x)} ~ \max_x(#)
~ (#)\otimes(#)
"""


def filled(form, parts):
    return "".join(
        piece + " " + part
        for piece, part in zip(form.split("#"), [*parts[: form.count("#")], ""], strict=True)
    )


sides = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda inner: st.builds(filled, st.sampled_from(FORMS.split("~")), st.tuples(*[inner] * 4)),
    max_leaves=12,
)


@settings(max_examples=40)
@given(sides, st.sampled_from(["=", r"\leq", r"\propto", r"\approx"]), sides)
def test_any_claim_gets_a_verdict(left, relation, right):
    try:
        verdict = sd.check(f"{left} {relation} {right}", syntax="latex")
    except sd.InputError:
        return
    assert (verdict.status == "refuted") == (verdict.witness is not None)
    assert str(verdict).startswith(verdict.status)


@settings(max_examples=40)
@given(sides)
def test_nothing_is_refuted_for_equalling_itself(side):
    try:
        verdict = sd.check(f"{side} = {side}", syntax="latex")
    except sd.InputError:
        return
    assert verdict.status != "refuted"
