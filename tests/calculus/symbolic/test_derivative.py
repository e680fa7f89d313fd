"""Random index expressions: simplified, differentiated and printed, against the reference."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sympy import KroneckerDelta, S

from symderive.calculus.symbolic.derivative import differentiate
from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import (
    Axis,
    Det,
    Element,
    Indicator,
    InverseEntry,
    LogDet,
    Partial,
    Prod,
    Tabulated,
    Total,
    index,
    size,
    symbol,
)
from symderive.core.errors import Unsupported
from symderive.core.printing import to_text
from symderive.core.scope import Declaration, Scope
from symderive.notation.meaning.formulas import read_formula
from symderive.reference.oracle import evaluate

n, m, c, x, y = size("n"), size("m"), symbol("c"), symbol("x"), symbol("y")
AXES = {"i": Axis(index("i"), n), "j": Axis(index("j"), n), "r": Axis(index("r"), m)}
SHAPES = {"u": "i", "v": "r", "A": "ij", "S": "ij", "X": "ri", "g": "r", "c": ""}
WHERE = "u[n], v[m], A[n,n], S[n,n] positive definite, X[m,n], g[m] in 0..n - 1"
FURTHER = {
    "S": {"structure": "positive definite"},
    "g": {"lower": S.Zero, "upper": n - 1, "integer": True},
}
SCOPE = Scope(
    tuple(
        Declaration(name, tuple(AXES[at] for at in letters), **FURTHER.get(name, {}))
        for name, letters in SHAPES.items()
    )
)
VALUES = {
    "n": 3,
    "m": 2,
    "c": 0.75,
    "u": [0.5, -1.25, 2.0],
    "v": [1.5, -0.375],
    "A": [[2.0, 0.5, -1.0], [0.25, 3.0, 0.75], [1.5, -0.5, 4.0]],
    "S": [[2.0, 0.5, 0.25], [0.5, 3.0, -1.0], [0.25, -1.0, 4.0]],
    "X": [[1.0, -2.0, 0.5], [0.25, 1.5, -0.75]],
    "g": [2, 0],
}


def entry(name, *indices):
    return Element(symbol(name), *indices)


def matrix(rng):
    a, b = index("a"), index("b")
    body = rng.choice([entry("A", a, b), entry("S", a, b), c * entry("A", b, a)])
    body += rng.choice([0, 0, c * KroneckerDelta(a, b), entry("u", a) * entry("u", b)])
    return Tabulated(body, (a, n), (b, n))


def leaf(rng, free):
    short, long = ([at for at, length in free.items() if length == each] for each in (m, n))
    long += [entry("g", at) for at in short]
    choices = [c]
    if short:
        choices.append(entry("v", rng.choice(short)))
    if long:
        i, j = rng.choice(long), rng.choice(long)
        choices += [entry("u", i), entry("A", i, j), entry("S", i, j), KroneckerDelta(i, j)]
        choices += [InverseEntry(matrix(rng), i, j), entry("u", j), Indicator(i < 2)]
        choices += [entry("X", rng.choice(short), j)] * 3 if short else []
    return rng.choice(choices + [rng.choice([LogDet, Det])(matrix(rng))] * (rng.random() < 0.3))


def formula(rng, free, depth):
    """Sums reuse the names of outer indices, which is where capture would show."""
    kind = rng.choice("sssmmmaafpl") if depth else "l"
    if kind in "sp":
        at, length = index(rng.choice("ijk")), rng.choice([n, n, m])
        body = formula(rng, free | {at: length}, depth - 1)
        if kind == "p" and length == n:
            return Total(body * entry("u", at - 1), at, 1, n - 1)
        return (Total if kind == "s" else Prod).over(body, Axis(at, length))
    if kind in "ma":
        left, right = formula(rng, free, depth - 1), formula(rng, free, depth - 1)
        return left * right * leaf(rng, free) if kind == "m" else left - 2 * right
    if kind == "f":
        return rng.choice([sympy.sin, lambda t: t**2])(formula(rng, free, depth - 1))
    return leaf(rng, free)


def value(expr):
    return np.array(evaluate(expr, VALUES, 15), float)


few = settings(max_examples=15)
randoms = st.randoms(use_true_random=True)


def tabulated(rng):
    axes = [Axis(index(at), rng.choice([n, m])) for at in "ij"[: rng.randrange(3)]]
    body = formula(rng, dict(axes), 4)
    return Tabulated(body, *axes) if axes else body


@few
@given(randoms)
def test_simplifying_keeps_the_value(rng):
    expr = tabulated(rng)
    assert value(simplify_sums(expr, SCOPE)) == pytest.approx(value(expr), abs=1e-9)


@few
@given(randoms, st.sampled_from("cuvAX"))
def test_derivatives_agree_with_differences(rng, name):
    expr, declared = formula(rng, {}, 4), SCOPE.get(name)
    sides = differentiate(expr, declared.element, scope=SCOPE), Partial(expr, declared.element)
    found, expected = (Tabulated(each, *declared.axes) if declared.axes else each for each in sides)
    assert value(found) == pytest.approx(value(expected), abs=1e-9)


def network(rng):
    """A product along a path or a cycle of indices, some of them summed."""
    axes = [Axis(index(at), rng.choice([n, n, m])) for at in rng.sample("ijkl", rng.randint(2, 4))]
    pairs = list(zip(axes, axes[1:] + axes[: rng.randrange(2)], strict=False))
    factors = [leaf(rng, dict([axis])) for axis in axes if rng.random() < 0.6]
    for pair in pairs:
        short, long = sorted(rng.sample(pair, 2), key=lambda axis: axis.size == n)
        a, b = short.index, long.index
        square = [
            entry("A", a, b),
            entry("S", a, b) - entry("A", b, a),
            InverseEntry(matrix(rng), a, b),
        ]
        if short.size == long.size:
            factors.append(rng.choice(square) if long.size == n else entry("v", a) * entry("v", b))
        else:
            factors.append(entry("X", a, b) ** rng.choice([1, 1, 2]))
    kept = [axes[0], axes[-1]][: rng.randrange(3)]
    body = Total.over(sympy.Mul(*factors), *(axis for axis in axes if axis not in kept))
    return Tabulated(body, *kept) if kept else body


@few
@given(randoms)
def test_printed_matrix_notation_means_the_same(rng):
    expr = simplify_sums(network(rng), SCOPE)
    text = to_text(expr, SCOPE)
    assume(" for " not in text)
    assert value(read_formula(text, where=WHERE).expr) == pytest.approx(value(expr), abs=1e-9), text


@pytest.mark.parametrize(
    ("expr", "at", "slope", "curvature"),
    [
        (sympy.Abs(x), -2, -1, 0),
        (sympy.Abs(x), 0, 0, 0),
        (sympy.Max(x**2, 1), 2, 4, 2),
        (sympy.Max(x**2, 1), S.Half, 0, 0),
        (sympy.sign(x) * x**2, -3, 6, -2),
        (sympy.floor(x) + sympy.Mod(x, 2), S(5) / 2, 1, 0),
        (sympy.log(sympy.Abs(x)), -2, -S.Half, -S.One / 4),
        (sympy.Piecewise((x**3, x > 0), (x, True)), 1, 3, 6),
        (sympy.Integral(sympy.exp(x * y), (y, 0, x)), 0, 1, 0),
    ],
)
def test_kinks_and_limits_follow_the_real_conventions(expr, at, slope, curvature):
    found = [differentiate(expr, *by, scope=Scope()) for by in ([x], [x, x])]
    assert not any(each.has(sympy.DiracDelta, sympy.Derivative, sympy.re) for each in found)
    assert [each.subs(x, at).doit() for each in found] == [slope, curvature]


def test_a_derivative_with_no_closed_form_is_refused():
    with pytest.raises(Unsupported, match="no closed form"):
        differentiate(sympy.besselk(x, 2), x, scope=Scope())
