import sympy

from symderive.core.arrays import (
    Axis,
    Element,
    Indicator,
    Tabulated,
    Total,
    index,
    parts,
    size,
    substitute,
    symbol,
)

i, j, n = index("i"), index("j"), size("n")
x, y, a = symbol("x"), symbol("y"), symbol("a")


def test_a_bound_index_is_not_free():
    assert Total.over(Element(x, i) * Element(y, j), Axis(i, n)).free_symbols == {x, y, j, n}


def test_substitution_does_not_capture():
    total = Total.over(Element(x, i) * Element(x, j), Axis(i, n))
    moved = substitute(total, {j: i})
    assert moved.index != i
    assert moved.body == Element(x, moved.index) * Element(x, i)


def test_substitution_leaves_a_bound_index_alone():
    total = Total.over(Element(x, i), Axis(i, n))
    assert substitute(total + Element(y, i), {i: 0}) == total + Element(y, 0)


def test_substitution_is_simultaneous():
    assert substitute(x + 2 * y, {x: y, y: x}) == y + 2 * x


def test_a_tabulated_array_is_read_transposed():
    matrix = Tabulated(Element(a, i, j), Axis(i, n), Axis(j, n))
    assert matrix.at(j, i) == Element(a, j, i)


def test_a_settled_indicator_is_a_number():
    assert [substitute(Indicator(x > 1), {x: at}) for at in (0, 2)] == [0, 1]


def test_parts_visits_a_shared_graph_once():
    shared = x
    for _ in range(40):
        shared = sympy.Function("f")(shared, shared)
    assert len(list(parts(shared))) == 41
