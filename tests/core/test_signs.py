import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, S, binomial, cos, erf, exp, log, pi

from symderive.core.arrays import Axis, Element, Total, index, size, symbol
from symderive.core.inequalities import ANY, NEGATIVE, NONNEGATIVE, POSITIVE, ZERO
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import signs

x, y, w, a, b, c, k, n = map(symbol, "xywabckn")
i, rows = index("i"), size("rows")
s, data = Element(symbol("s"), i), Element(symbol("d"), i)
WHOLE = {"lower": S.Zero, "includes_lower": True, "includes_upper": True, "integer": True}
SCOPE = Scope(
    (Declaration("x", lower=S.Zero, upper=1 - y), Declaration("y", lower=S.Zero, upper=S.One)),
    (
        *map(Declaration, "wabc"),
        Declaration("k", upper=n, **WHOLE),
        Declaration("n", **WHOLE),
        Declaration("s", (Axis(i, rows),), S.Zero, S.One),
        Declaration("d", (Axis(i, rows),)),
    ),
    (b < 0, a * b - c**2 > 0),
)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (1 - x - y, POSITIVE),
        (x - x**2, POSITIVE),
        (1 - x * y, POSITIVE),
        (w**2 - 2 * w + 2, POSITIVE),
        (w**2 + w * c + c**2, NONNEGATIVE),
        (a, NEGATIVE),
        (a - c**2 / b, NEGATIVE),
        (log(x), NEGATIVE),
        (1 - exp(-x), POSITIVE),
        (1 + erf(w), POSITIVE),
        (cos(x), POSITIVE),
        (pi - 3 - x / 10, POSITIVE),
        (n - k, NONNEGATIVE),
        (binomial(n, k), POSITIVE),
        (1 - s, POSITIVE),
        (Total(s, i, 0, rows - 1), POSITIVE),
        (Total((data - w) ** 2, i, 0, rows - 1), NONNEGATIVE),
        (rows - Total(s, i, 0, rows - 1), NONNEGATIVE),
        (Total(s, i, 1, rows - 1), NONNEGATIVE),
        (x - y, ANY),
        (w**k, ANY),
        (cos(2 * x), ANY),
    ],
    ids=str,
)
def test_what_the_declarations_imply(expr, expected):
    assert signs(expr, SCOPE) == expected


LEAVES = st.sampled_from([x, y, w, b, k, n, 1 - y, S.One, S(-2), S.Half])
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(lambda p, q: p + q, inner, inner),
        st.builds(lambda p, q: p - q, inner, inner),
        st.builds(lambda p, q: sympy.expand(p * q), inner, inner),
        st.builds(lambda p: sympy.expand(p**2), inner),
        st.builds(lambda p, q: p / (1 + q**2), inner, inner),
        st.builds(sympy.Max, inner, LEAVES),
    ),
    max_leaves=6,
)
POINTS = [
    {y: at, x: (1 - at) * share, w: S(real), b: -S(below), k: S(count), n: S(count + more)}
    for at in (Rational(1, 50), S.Half, Rational(49, 50))
    for share in (Rational(1, 50), Rational(49, 50))
    for real, below, count, more in [(0, 1, 0, 0), (-9, 7, 3, 0), (2, S.Half, 0, 5), (-1, 2, 1, 1)]
]


@settings(max_examples=150)
@given(EXPRESSIONS)
def test_no_admissible_point_has_a_sign_that_was_ruled_out(expr):
    allowed = signs(expr, SCOPE)
    for point in POINTS:
        value = expr.xreplace(point)
        assert allowed & (POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO)
