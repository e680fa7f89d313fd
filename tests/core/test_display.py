from dataclasses import dataclass

import sympy

from symderive.core.arrays import symbol
from symderive.core.display import Described, Heading, Table, Text, math

x = symbol("x")


@dataclass(repr=False)
class Shown(Described):
    blocks: list

    def describe(self):
        return self.blocks


def test_one_description_serves_every_layout():
    shown = Shown([Heading("Result"), math(x**2, " ∝ ", x), Table(["a", "b"], [[x, 0.123456789]])])
    assert str(shown).splitlines() == ["Result", "    x**2 ∝ x", "a  b", "x  0.123457"]
    assert r"$$x^{2} \propto x$$" in shown.to_markdown()
    assert r"{$x$} & {0.123457} \\" in shown.to_latex()
    assert shown._repr_markdown_() == shown.to_markdown()


def test_words_stay_words():
    shown = Shown([Text(r"<b>\input{a} 5% $x$")])
    assert r"\<b\>" in shown.to_markdown()
    assert r"\input" not in shown.to_latex()
    assert r"5\%" in shown.to_latex()


def test_bars_do_not_split_a_markdown_table():
    row = Shown([Table(["a"], [[sympy.Abs(x)]])]).to_markdown().splitlines()[-1]
    assert row.count("|") == 2
