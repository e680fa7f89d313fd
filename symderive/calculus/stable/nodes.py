"""What the stable rewrites add to a SymPy expression. Lowering consumes these, and no one else."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Basic, Expr
from sympy.core.symbol import Str

from symderive.core.arrays import Node, Total


class Call(Node):
    """A graph operation by name, which no rewrite looks into again.

    Besides the primitives there are "sum" and "product", of any number of arguments, and "branch".
    """

    def __new__(cls, name: str | Str, *operands: Basic | float) -> Call:
        label = name if isinstance(name, Str) else Str(name)
        return Expr.__new__(cls, label, *map(sympy.S, operands))

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.args[1:]


def is_call(expr: Basic, name: str) -> bool:
    return isinstance(expr, Call) and expr.name == name


def below(a: Expr | float, b: Expr | float) -> Call:
    return Call("lt", a, b)


class Exponentials(Node):
    """The sum of weight * exp(exponent) over some terms, measured from its largest exponent.

    "pivot" is that exponent, "scaled" is the sum over exp(pivot), and "log" is the log of a sum
    whose weights are all 1. The terms are listed, or are the body of one Total.
    """

    def __new__(cls, kind: str | Str, *terms: Expr) -> Exponentials:
        return Expr.__new__(cls, kind if isinstance(kind, Str) else Str(kind), *terms)

    @staticmethod
    def term(weight: Expr | int, exponent: Expr | int) -> Expr:
        return Call("term", weight, exponent)

    @property
    def kind(self) -> str:
        return self.args[0].name

    @property
    def terms(self) -> tuple[Expr, ...]:
        return self.args[1:]

    @property
    def along_axis(self) -> bool:
        return isinstance(self.terms[0], Total)

    @property
    def exponents(self) -> list[Expr]:
        return [term.operands[1] for term in self.terms]


def log_sum(exponents: Iterable[Expr]) -> Expr:
    """log(exp(a) + exp(b) + ...)."""
    first, *others = sorted(exponents, key=sympy.default_sort_key)
    terms = (Exponentials.term(1, each) for each in (first, *others))
    return Exponentials("log", *terms) if others else first
