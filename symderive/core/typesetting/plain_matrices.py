"""Matrix notation as SymPy's own matrix expressions, in which a vector is a column."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import Basic, Expr, MatrixExpr

from symderive.core.arrays import Node
from symderive.core.scope import Scope
from symderive.core.typesetting import shapes
from symderive.core.typesetting.network import NoView

_RULES: dict[type, Callable[..., Expr]] = {
    shapes.Transposed: sympy.Transpose,
    shapes.Inverted: sympy.Inverse,
    shapes.Identity: sympy.Identity,
    shapes.Chain: sympy.MatMul,
    shapes.Outer: lambda column, row: column * row.T,
    shapes.Form: lambda *links: sympy.Trace(sympy.MatMul(*links)),
    shapes.Trace: sympy.Trace,
    shapes.Norm: lambda vector: sympy.sqrt(sympy.Trace(vector.T * vector)),
    shapes.FrobeniusNorm: lambda matrix: sympy.sqrt(sympy.Trace(matrix.T * matrix)),
    shapes.Determinant: sympy.Determinant,
    shapes.LogDeterminant: lambda m: sympy.log(sympy.Abs(sympy.Determinant(m), evaluate=False)),
}


def as_matrix_expression(shown: Basic, scope: Scope, plain: Callable[[Basic], Basic]) -> Basic:
    """Raises NoView unless every array is used whole. `plain` converts the scalars."""
    if not shown.has(shapes.Shown, Node):
        return plain(shown)
    if isinstance(shown, shapes.Whole):
        declared = scope.get(shown.args[0].name)
        if declared is None or len(shown.args) > 1:
            raise NoView
        if declared.written is None:
            rows, columns, *_ = (*(plain(axis.size) for axis in declared.axes), 1)
            return sympy.MatrixSymbol(declared.name, rows, columns)
        if not isinstance(declared.written, MatrixExpr):
            raise NoView
        return declared.written
    if isinstance(shown, Node | shapes.Listed | shapes.Written | shapes.Entry | sympy.NDimArray):
        raise NoView
    args = [as_matrix_expression(arg, scope, plain) for arg in shown.args]
    if isinstance(shown, shapes.Diagonal) and args[0].cols == 1:
        return sympy.DiagMatrix(args[0])
    if type(shown) in _RULES:
        return _RULES[type(shown)](*args)
    matrices, scalars = sympy.sift(args, lambda arg: isinstance(arg, MatrixExpr), binary=True)
    if not matrices or isinstance(shown, sympy.AppliedPredicate):
        return shown.func(*args)
    if shown.is_Add and not scalars:
        return sympy.MatAdd(*matrices)
    if shown.is_Mul and len(matrices) == 1:
        return sympy.Mul(*scalars) * matrices[0]
    raise NoView
