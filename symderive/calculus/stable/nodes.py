"""What the stable rewrites add to a SymPy expression. Lowering consumes these, and no one else."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Basic, Expr
from sympy.core.symbol import Str

from symderive.core.arrays import Node, Total

_SMALL = 120


class Call(Node):
    """A graph operation by name, which no rewrite looks into again.

    Besides the graph's methods there are "sum", "product" and "polynomial" (the variable, then the
    coefficients). "ln", "ln_abs" and "ln1mexp" are logs that have yet to take their last form.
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


def require(sign: Expr) -> Call:
    """0, or NaN where `sign` is negative: what is left of a log's domain once it is taken apart."""
    return Call("select", Call("le", 0, sign), 0, sympy.nan)


def is_small(expr: Basic) -> bool:
    """Whether `expr`, written out in full, is short enough to do algebra on."""
    written = [expr]
    for part in written:
        written += part.args
        if len(written) > _SMALL:
            return False
    return True


class Exponentials(Node):
    """The sum of weight * exp(exponent) over some terms, measured from its largest exponent.

    "pivot" is that exponent, "scaled" is the sum over exp(pivot), "log scaled" is the log of that,
    and "log" is the log of a sum whose weights are all 1. The terms are listed, or are the body of
    one Total.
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
    def pivot(self) -> Exponentials:
        """Numeric weights do not move the pivot, so sums that differ only in those share one."""
        if self.along_axis:
            return Exponentials("pivot", *self.terms)
        pairs = (term.operands for term in self.terms)
        return Exponentials("pivot", *(self.term(1 if w.is_number else w, e) for w, e in pairs))

    @property
    def exponents(self) -> list[Expr]:
        return [term.operands[1] for term in self.terms]


def softplus_argument(expr: Basic) -> Expr | None:
    """The t of log(1 + exp(t)), where that is what `expr` is."""
    is_pair = isinstance(expr, Exponentials) and expr.kind == "log" and len(expr.terms) == 2
    return sympy.Add(*expr.exponents) if is_pair and 0 in expr.exponents else None


def log_sum(exponents: Iterable[Expr]) -> Expr:
    """log(exp(a) + exp(b) + ...)."""
    first, *others = sorted(exponents, key=sympy.default_sort_key)
    terms = (Exponentials.term(1, each) for each in (first, *others))
    return Exponentials("log", *terms) if others else first
