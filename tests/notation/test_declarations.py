import pytest

import symderive as sd
from symderive.core.display import declared


def read(over, where=None):
    scope = sd.Formula("1", over, where).problem.scope
    return declared(scope, scope).text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("y, x > 0", "y, x > 0"),
        ("0 < x", "x > 0"),
        ("1 >= p > 0", "0 < p <= 1"),
        ("0 < x < y, y", "0 < x < y, y"),
        ("x < y, y", "x < y, y"),
        ("x in [0, 1)", "0 <= x < 1"),
        ("k in 0..oo", "k in 0..oo"),
        ("k in 1..", "k in 1..oo"),
        ("k > 0 integer", "k in 1..oo"),
        ("z[i] in {0, 1}", "z[i] in 0..1"),
        ("p[k] in simplex", "p[k] in simplex"),
        ("S[n,n] positive definite", "S[i, j] positive definite"),
        (r"\sigma > 0, μ", "sigma > 0, mu"),
    ],
)
def test_declarations_are_read(written, meant):
    assert read(written).replace(", ", ",") == meant.replace(", ", ",")


@pytest.mark.parametrize(
    ("over", "where", "cause"),
    [
        ("2 < x < 1", None, "support of x is empty"),
        ("0 < x < a", "a < 0", "support of x is empty"),
        ("k in 3..2", None, "support of k is empty"),
        ("x, x > 0", None, "declared twice"),
        ("x + y", None, "declares no name"),
        ("x + y < 1", None, "declares no variable"),
        ("x > 2 x", None, "mention x itself"),
        ("b[k in 1..4]", None, "counts from 0"),
    ],
)
def test_a_bad_declaration_is_pointed_at(over, where, cause):
    with pytest.raises(sd.InputError, match=cause) as caught:
        read(over, where)
    assert "^" in str(caught.value)
