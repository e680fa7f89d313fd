"""Our expressions as plain SymPy, as text and as LaTeX."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

import sympy
from sympy import Basic, Expr

from symderive.core.arrays import (
    Det,
    Element,
    Indicator,
    InverseEntry,
    LogDet,
    MatrixFunction,
    Partial,
    Prod,
    Tabulated,
    Total,
    parts,
)
from symderive.core.contractions import has_arrays, symbols_in, unguarded
from symderive.core.limits import NUMBER_DIGITS
from symderive.core.naming import unshadowed
from symderive.core.scope import Scope
from symderive.core.typesetting import shapes
from symderive.core.typesetting.latex import TextbookPrinter
from symderive.core.typesetting.matrix_view import in_matrix_notation
from symderive.core.typesetting.network import NoView
from symderive.core.typesetting.plain_matrices import as_matrix_expression
from symderive.core.typesetting.text import TextPrinter

_LONGEST_NUMBER = 10**NUMBER_DIGITS
_MATRIX_WORK = (
    shapes.Chain,
    shapes.Inverted,
    shapes.Trace,
    shapes.Determinant,
    shapes.LogDeterminant,
    shapes.Form,
    shapes.Outer,
)


def to_text(expr: Basic, scope: Scope | None = None) -> str:
    """Text in the input language, in matrix notation where that is shorter."""
    scope = scope or Scope()
    return str(TextPrinter(scope).doprint(_for_reading(expr, scope)))


def to_latex(expr: Basic, scope: Scope | None = None) -> str:
    scope = scope or Scope()
    return str(TextbookPrinter(scope).doprint(_for_reading(expr, scope)))


def _for_reading(expr: Basic, scope: Scope) -> Basic:
    expr = sympy.S(expr)
    if isinstance(expr, Tabulated) and len(expr.axes) == 1:
        # One number stands for a vector of it, as it does in a model and in the data.
        expr = expr if expr.bound[0] in symbols_in(expr.body) else expr.body
    # Python refuses to write out so many digits, and nobody would read them.
    long = [p for p in parts(expr) if p.is_Rational and max(abs(p.p), p.q) > _LONGEST_NUMBER]
    expr = expr.xreplace({number: number.evalf() for number in long}) if long else expr
    return _as_matrices(expr, scope) if has_arrays(expr) else expr


@lru_cache(maxsize=256)
def _as_matrices(expr: Basic, scope: Scope) -> Basic:
    return in_matrix_notation(
        unshadowed(expr.replace(lambda part: part.is_Piecewise, unguarded), scope), scope
    )


def to_plain(expr: Basic, scope: Scope | None = None) -> Basic:
    """What users get as ``.expr``: SymPy's own classes, in their own symbols or in plain ones.

    What matrix notation can say whole is in MatrixSymbols. Anything else is in Sums of Indexed
    elements, and an array of them is an ArrayComprehension, which ``.doit()`` lists.
    """
    expr, scope = sympy.S(expr), scope or Scope()
    written = {each.symbol: each.written for each in scope if each.written is not None}
    if not has_arrays(expr):
        return _by_elements(expr, written)
    shown = _as_matrices(expr, scope)
    if shown.has(*_MATRIX_WORK) or any(
        isinstance(each, sympy.MatrixExpr) for each in written.values()
    ):
        with suppress(NoView):
            return as_matrix_expression(shown, scope, lambda scalar: _by_elements(scalar, written))
    return _by_elements(unshadowed(expr, scope), written)


def _by_elements(expr: Basic, written: dict[Basic, Basic]) -> Basic:
    plain: dict[Basic, Basic] = {}
    for part in parts(expr):
        if part.is_Symbol:
            plain[part] = written[part] if part in written else sympy.Symbol(part.name)
        elif isinstance(part, MatrixFunction):
            matrix = _matrix(*(plain[arg] for arg in part.matrix.args))
            plain[part] = _of_matrix(part, matrix, [plain[arg] for arg in part.args[1:]])
        else:
            plain[part] = _plain(part, [plain[arg] for arg in part.args])
    return plain[expr]


def _plain(part: Basic, args: list[Basic]) -> Basic:
    if isinstance(part, Element):
        array = args[0] if isinstance(args[0], sympy.IndexedBase | sympy.MatrixExpr) else None
        if isinstance(array, sympy.MatrixExpr):
            return array[(*args[1:], 0)[:2]]
        return (sympy.IndexedBase(args[0]) if array is None else array)[tuple(args[1:])]
    if isinstance(part, Total | Prod):
        return (sympy.Sum if isinstance(part, Total) else sympy.Product)(args[0], tuple(args[1:]))
    if isinstance(part, Tabulated):
        return sympy.tensor.array.ArrayComprehension(args[0], *((i, 0, n - 1) for i, n in args[1:]))
    if isinstance(part, Indicator):
        return sympy.Piecewise((1, args[0]), (0, True))
    if isinstance(part, Partial):
        return sympy.Derivative(*args)
    return part.func(*args) if args else part


def _matrix(body: Expr, rows: sympy.Tuple, columns: sympy.Tuple) -> sympy.MatrixExpr:
    matrix = sympy.FunctionMatrix(rows[1], columns[1], sympy.Lambda((rows[0], columns[0]), body))
    return matrix.as_explicit() if rows[1].is_Integer else matrix


def _of_matrix(node: MatrixFunction, matrix: sympy.MatrixExpr, indices: list[Basic]) -> Expr:
    kinds = {
        InverseEntry: lambda: sympy.matrices.expressions.matexpr.MatrixElement(
            sympy.Inverse(matrix), *indices
        ),
        Det: lambda: sympy.Determinant(matrix),
        LogDet: lambda: sympy.log(sympy.Abs(sympy.Determinant(matrix), evaluate=False)),
    }
    return kinds[node.func]()
