import pytest

from symderive.notation.printer import to_text
from symderive.notation.statements import read_display


def outline(source):
    lines = []
    for statement in read_display(source).statements:
        sides = [to_text(side.tree) if side.tree else "?" for side in statement.sides]
        signs = [""] * (not statement.continues) + [sign.relation for sign in statement.signs]
        words = [word for pair in zip(signs, sides, strict=True) for word in pair]
        lines.append(" ".join(filter(None, [statement.lead, *words])))
    return lines


@pytest.mark.parametrize(
    ("source", "statements"),
    [
        (r"\begin{align} a &= b \\ &\leq c. \end{align}", ["a = b ≤ c"]),
        (r"\begin{eqnarray} a &=& b \\ c &=& d \end{eqnarray}", ["a = b", "c = d"]),
        (r"a &= b \\ &\quad - c \\ &= d", ["a = b - c = d"]),
        (r"a &= b \\ -c &= d", ["a = b", "-c = d"]),
        (r"a &= b = \\ &= c", ["a = b = c"]),
        (r"a &= \left( b \right. \\ & \left. + c \right) d", ["a = (b + c) d"]),
        (r"a &= b && \text{by parts} \\ &= c", ["a = b = c"]),
        (r"a &= b \quad \text{where } b > 0 \\ &= c", ["a = b = c", "where b > 0"]),
        (r"a = 1 \quad -b = 2 \qquad (c > 0)", ["a = 1", "-b = 2", "c > 0"]),
        (r"a = 1, b = 2, \; i = 1, \ldots, n", ["a = 1", "b = 2", "i = 1, ..., n"]),
        (r"a = 1, \; b, c > 0", ["a = 1", "b, c > 0"]),
        (r"a = b \quad \Rightarrow \quad c = d \\ = e", ["a = b", "⇒ c = d = e"]),
        (r"y = x^2 \; x > 0", ["y = x^2", "x > 0"]),
        (r"y = a \, x = b", ["y = a x = b"]),
        (r"a &= b \quad \text{by parts} \\ c &= d \\ &= e", ["a = b", "c = d = e"]),
        (r"a &= b \\ \text{so } c &= d \\ &= e", ["a = b", "so c = d = e"]),
        (r"\propto x^2.", ["∝ x^2"]),
        (r"(a) f_x = 0", ["f_x = 0"]),
        (r"\begin{cases} x + y = 1 \\ x = y \end{cases}", ["x + y = 1", "x = y"]),
        (r"a = (b + \foo = c = d", ["a = ? = c = d"]),
        (r"\boxed{a = b}", ["a = b"]),
        ("", []),
    ],
)
def test_splitting(source, statements):
    assert outline(source) == statements


def test_signs_keep_their_notes_and_statements_their_labels():
    source = (
        r"a &\overset{\eqref{mean}}{=} b \label{one} \\ c &= d - \underbrace{e + f}_{0} \tag{2}"
    )
    first, second = read_display(source).statements
    assert first.signs[0].note == r"\eqref{mean}"
    assert (first.labels, second.labels) == (("one",), ("2",))
    assert source[slice(*second.sides[1].span)] == r"d - \underbrace{e + f}_{0}"
