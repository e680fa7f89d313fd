import pytest

from symderive.checker.equations import same_solutions
from symderive.notation.parser import parse
from symderive.notation.resolve import resolve
from symderive.reference.context import Context


def rewrite(*texts):
    chains = (resolve(parse(text, "latex"), lambda _: False) for text in texts)
    first, second = ((c.sides[0], c.signs[0].relation, c.sides[1]) for c in chains)
    return same_solutions(first, second, Context())


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("y = a x + b", r"x = \frac{y - b}{a}"),
        (r"\ln m = u + v", "m = e^u e^v"),
        (r"0 = \sum_{i=1}^n (y_i - m)", r"m = \frac{1}{n} \sum_{i=1}^n y_i"),
        ("0 = X^T y - X^T X b", "b = (X^T X)^{-1} X^T y"),
        ("3 - x < y", "x + y > 3"),
        (r"2 x \leq 6 y", r"x \leq 3 y"),
    ],
)
def test_a_sound_rewrite_is_confirmed(first, second):
    assert rewrite(first, second).holds


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("y = a x + b", r"x = \frac{y + b}{a}"),
        ("0 = X^T y - X^T X b", "b = X^T X X^T y"),
        ("-2 x < 6", "x < -3"),
    ],
)
def test_an_unsound_rewrite_is_refuted(first, second):
    assert rewrite(first, second).status == "refuted"


def test_choosing_a_root_is_no_plain_mistake():
    verdict = rewrite("x^2 = v", r"x = \sqrt{v}")
    assert verdict.status != "refuted" or verdict.unless
