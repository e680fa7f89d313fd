"""Matrix notation as nodes. They exist only to be printed."""

from __future__ import annotations

from sympy import Basic, Expr
from sympy.printing.precedence import PRECEDENCE


class Shown(Expr):
    """A factor that is set after the plain scalars of its product."""

    is_commutative = True
    is_number = False
    precedence = PRECEDENCE["Atom"]


class Array(Shown):
    """A vector or a matrix."""


class Whole(Array):
    """``Whole(X)`` is an array, and ``Whole(X, i)`` its slice at the leading index i."""


class Transposed(Array):
    pass


class Inverted(Array):
    pass


class Diagonal(Array):
    """The matrix with a given diagonal, or the diagonal of a matrix."""


class Identity(Array):
    """Its argument is the size."""


class Chain(Array):
    """A matrix product."""

    precedence = PRECEDENCE["Mul"]


class Outer(Array):
    """A column times a row."""


class Listed(Array):
    """``Listed(body, i, j)`` is an array that only its typical element describes."""


class Written(Array):
    """Its arguments are its entries, or its rows."""


class Form(Shown):
    """A matrix product that is a number."""

    precedence = PRECEDENCE["Mul"]


class Trace(Shown):
    pass


class Norm(Shown):
    """The Euclidean norm."""

    is_nonnegative = True

    def _eval_Abs(self) -> Expr:
        # On the way to a square root, SymPy would turn the bracket inside round.
        return self


class FrobeniusNorm(Norm):
    pass


class Determinant(Shown):
    pass


class LogDeterminant(Shown):
    pass


class Entry(Shown):
    """``Entry(matrix, i, j)``."""


def is_array(expr: Basic) -> bool:
    if isinstance(expr, Shown):
        return isinstance(expr, Array)
    return any(map(is_array, expr.args))
