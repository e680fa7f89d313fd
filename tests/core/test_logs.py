import pytest
from sympy import Abs, S, exp, factorial, log, loggamma, sqrt

from symderive.core.arrays import symbol
from symderive.core.logs import expand_logs, log_of
from symderive.core.scope import Declaration, Scope

x, y, w, b = map(symbol, "xywb")
SCOPE = Scope(
    (Declaration("x", lower=S.Zero), Declaration("y"), Declaration("w")),
    (Declaration("b", upper=S.Zero),),
)


@pytest.mark.parametrize(
    ("density", "expected"),
    [
        (x**2 * exp(-x * y**2), 2 * log(x) - x * y**2),
        (y**2 * x, 2 * log(Abs(y)) + log(x)),
        (y * x, log(y) + log(x)),
        (y * b, log(-y) + log(-b)),
        (y * w, log(Abs(y)) + log(Abs(w))),
        (sqrt(y) * sqrt(w), log(y) / 2 + log(w) / 2),
        (1 / (y**2 - 2 * y + 2), -log(y**2 - 2 * y + 2)),
        (1 / factorial(x), -loggamma(x + 1)),
    ],
    ids=str,
)
def test_the_log_goes_through_with_no_needless_absolute_value(density, expected):
    assert log_of(density, SCOPE) == expected


def test_a_log_is_left_whole_where_expanding_it_needs_absolute_values():
    assert expand_logs(log(x**2) + log(y * w), SCOPE) == 2 * log(x) + log(y * w)
