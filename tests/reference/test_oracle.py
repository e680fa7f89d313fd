import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import ctx

from symderive.core.arrays import (
    Axis,
    Element,
    LogDet,
    Partial,
    Tabulated,
    Total,
    index,
    size,
    symbol,
)
from symderive.core.errors import InputError
from symderive.core.primitives import PRIMITIVES
from symderive.core.scope import Declaration, Scope
from symderive.reference.oracle import admissible_points, evaluate

x, y, a, S = map(symbol, ("x", "y", "a", "S"))
i, j, n = index("i"), index("j"), size("n")


@pytest.mark.parametrize("row", PRIMITIVES, ids=lambda row: row.name)
def test_every_primitive_has_its_meaning(row):
    point = {
        x: sympy.Rational(7, 5) if row.name == "acosh" else sympy.Rational(2, 5),
        y: sympy.S(2),
    }
    expr = row.build(*(y, x)[-(row.arity or 2) :])
    expected = expr.subs(point).evalf(40)
    assert abs(sympy.Float(evaluate(expr, point), 40) - expected) < 1e-28


def test_precision_rises_until_the_digits_are_right():
    found = evaluate(sympy.log(1 + sympy.exp(x)), {"x": -500})
    assert float(found) == pytest.approx(math.exp(-500), rel=1e-15)


def test_no_real_value_is_nan_and_a_missing_one_is_an_error():
    assert mpmath.isnan(evaluate(sympy.sqrt(x), {"x": -1}))
    with pytest.raises(InputError, match="no value for y"):
        evaluate(x + y, {"x": 1})


def test_arrays_gathers_and_derivatives():
    picked = Total(Element(a, Element(y, i)) ** 2 * Element(x, i), i, 0, n - 1)
    values = {"a": [3, 5], "y": np.array([1, 0, 1]), "x": [1, 10, 100]}
    assert evaluate(picked, values) == 25 + 90 + 2500
    gradient = Tabulated(Partial(picked, Element(a, j)), Axis(j, sympy.S(2)))
    assert list(map(float, evaluate(gradient, values))) == [60, 1010]


def test_a_bare_name_under_a_derivative_is_a_plain_value():
    assert evaluate(Partial(y, x), {"x": 1, "y": 2}) == 0


def test_a_log_determinant():
    matrix = Tabulated(Element(S, i, j), Axis(i, n), Axis(j, n))
    assert float(evaluate(LogDet(matrix), {"S": [[2, 1], [1, 3]]})) == pytest.approx(math.log(5))


def test_threads_neither_see_nor_leave_a_changed_precision():
    before = ctx.prec
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda d: evaluate(sympy.exp(x), {"x": 1}, d), [10, 80] * 20))
    assert all(abs(sympy.Float(e, 80) - sympy.E.evalf(90)) < 1e-78 for e in found[1::2])
    assert ctx.prec == before


def test_admissible_points_keep_to_bounds_and_structure():
    scope = Scope(
        (
            Declaration("x", lower=sympy.S(0), upper=y),
            Declaration("y", upper=sympy.S(1)),
            Declaration("a", (Axis(i, n),), structure="simplex"),
            Declaration("S", (Axis(i, n), Axis(j, n)), structure="positive definite"),
        )
    )
    points = admissible_points(scope, 8, seed=3)
    assert points == admissible_points(scope, 8, seed=3) != admissible_points(scope, 8, seed=4)
    for point in points:
        assert 0 < point["x"] < point["y"] < 1
        assert sum(point["a"]) == Fraction(1) and len(point["a"]) == point["n"]
        matrix = np.array(point["S"], dtype=float)
        assert (matrix == matrix.T).all() and np.linalg.eigvalsh(matrix).min() > 0
