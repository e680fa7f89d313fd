"""SymPy expressions, our array nodes included, as syntax trees.

A subexpression that is shared in SymPy is one shared node in the tree. A `Tabulated` becomes
``Call("tabulate", (body, Range, ...))``, and every Index counts from 0.
"""

from __future__ import annotations

from fractions import Fraction

import sympy
from sympy import Basic
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

from symderive.core import arrays
from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.core.primitives import lookup
from symderive.notation import tree

_RELATIONS = {"==": "=", "!=": "≠", "<": "<", "<=": "≤", ">": ">", ">=": "≥"}
_CONNECTIVES = {sympy.And: "and", sympy.Or: "or", sympy.Not: "not"}
_MATRIX_CALLS = {
    sympy.Inverse: "inv",
    sympy.Trace: "tr",
    sympy.Determinant: "det",
    sympy.DiagMatrix: "diag",
    arrays.Det: "det",
    arrays.LogDet: "logdet",
    arrays.Indicator: "indicator",
}


def name_of(symbol: Basic) -> str:
    if isinstance(symbol, sympy.Dummy):
        return f"_{canonical(symbol.name)}_{symbol.dummy_index}"
    return canonical(symbol.name)


def number(value: Fraction | int) -> tree.Node:
    literal = tree.Number(abs(Fraction(value)))
    return tree.Negate(literal) if value < 0 else literal


def from_sympy(expr: Basic) -> tree.Node:
    return _Converter(expr)(expr)


def _chain(left: tree.Node, relation: str, right: tree.Node) -> tree.Node:
    return tree.Chain((left, right), (tree.Sign(relation),))


def _joined(factors: list[tree.Node], operator: str = "*") -> tree.Node:
    if len(factors) < 2:
        return factors[0] if factors else number(1)
    return tree.Product(tuple(factors), (operator,) * (len(factors) - 1))


class _Converter:
    def __init__(self, whole: Basic) -> None:
        self.whole = whole
        self.done: dict[Basic, tree.Node] = {}

    def __call__(self, expr: Basic) -> tree.Node:
        if expr not in self.done:
            node = self.atom(expr) or self.algebra(expr) or self.binder(expr) or self.array(expr)
            self.done[expr] = node or self.function(expr)
        return self.done[expr]

    def each(self, exprs: tuple[Basic, ...] | list[Basic]) -> tuple[tree.Node, ...]:
        return tuple(map(self, exprs))

    def atom(self, expr: Basic) -> tree.Node | None:
        if isinstance(expr, sympy.Symbol | sympy.IndexedBase | sympy.MatrixSymbol | sympy.Idx):
            name = tree.Name(name_of(expr))
            is_row = isinstance(expr, sympy.MatrixSymbol) and expr.rows == 1 != expr.cols
            return tree.Transpose(name) if is_row else name
        if expr.is_Rational:
            return number(Fraction(int(expr.p), int(expr.q)))
        if expr.is_Float:
            # The shortest decimal that gives this float is what its author typed.
            return number(Fraction(repr(float(expr)) if expr._prec <= 53 else str(expr)))
        if expr is sympy.pi:
            shadowed = "pi" in arrays.names_in(self.whole)
            return tree.Call("acos", (number(-1),)) if shadowed else tree.Name("pi")
        if expr is sympy.E:
            return tree.Call("exp", (number(1),))
        if expr is sympy.EulerGamma:
            return tree.Negate(tree.Call("digamma", (number(1),)))
        if expr in (sympy.oo, -sympy.oo):
            return tree.Name("oo") if expr > 0 else tree.Negate(tree.Name("oo"))
        if expr is sympy.true or expr is sympy.false:
            return _chain(number(0), "=" if expr else "≠", number(0))
        return None

    def algebra(self, expr: Basic) -> tree.Node | None:
        if isinstance(expr, sympy.Add):
            return tree.Sum(self.each(expr.args))
        if isinstance(expr, sympy.MatMul):
            scalar, matrices = expr.as_coeff_matrices()
            return _joined([self(scalar), _joined([*self.each(matrices)], "@")])
        if isinstance(expr, sympy.Mul):
            return self.product(expr.args)
        if isinstance(expr, sympy.Pow):
            if expr.exp == sympy.S.Half:
                return tree.Call("sqrt", (self(expr.base),))
            return self.product((expr,)) if _divides(expr) else tree.Power(*self.each(expr.args))
        if isinstance(expr, Relational):
            return _chain(self(expr.lhs), _RELATIONS[expr.rel_op], self(expr.rhs))
        if isinstance(expr, sympy.AppliedPredicate) and expr.function == sympy.Q.positive_definite:
            return _chain(self(expr.arguments[0]), "≻", number(0))
        if type(expr) in _CONNECTIVES:
            return tree.Logic(_CONNECTIVES[type(expr)], self.each(expr.args))
        if isinstance(expr, sympy.Piecewise):
            conditions = (None if when is sympy.true else self(when) for _, when in expr.args)
            return tree.Cases(self.each([value for value, _ in expr.args]), tuple(conditions))
        return None

    def product(self, factors: tuple[Basic, ...]) -> tree.Node:
        if factors[0] == -1:
            return tree.Negate(self.product(factors[1:]))
        above = _joined([self(each) for each in factors if not _divides(each)])
        below = [self(each.base**-each.exp) for each in factors if _divides(each)]
        return tree.Quotient(above, _joined(below)) if below else above

    def binder(self, expr: Basic) -> tree.Node | None:
        if isinstance(expr, arrays.Reduction):
            kind = "sum" if isinstance(expr, arrays.Total) else "prod"
            return tree.Reduction(kind, self(expr.body), tree.Range(*self.each(expr.args[1:])))
        if isinstance(expr, sympy.Sum | sympy.Product | sympy.Integral):
            node = self(expr.function)
            for limits in expr.limits:
                over = tree.Range(*self.each(limits.args))
                kind = "sum" if isinstance(expr, sympy.Sum) else "prod"
                integral = isinstance(expr, sympy.Integral)
                node = tree.Integral(node, over) if integral else tree.Reduction(kind, node, over)
            return node
        if isinstance(expr, arrays.Partial):
            return tree.Derivative(self(expr.body), self.each(expr.by), (number(1),) * len(expr.by))
        if isinstance(expr, sympy.Derivative):
            variables, orders = zip(*expr.variable_count, strict=True)
            return tree.Derivative(self(expr.expr), self.each(variables), self.each(orders))
        if isinstance(expr, sympy.Subs):
            at = [_chain(self(v), "=", self(p)) for v, p in zip(*expr.args[1:], strict=True)]
            return tree.Evaluated(self(expr.expr), tree.Listing("", (*at,)) if at[1:] else at[0])
        if isinstance(expr, sympy.tensor.array.ArrayComprehension):
            limits = (tree.Range(*self.each(each.args)) for each in expr.limits)
            if all(first == 0 for _, first, _ in expr.limits):
                return tree.Call("tabulate", (self(expr.function), *limits))
        if isinstance(expr, arrays.Tabulated):
            ranges = (tree.Range(self(a.index), number(0), self(a.size - 1)) for a in expr.axes)
            return tree.Call("tabulate", (self(expr.body), *ranges))
        return None

    def array(self, expr: Basic) -> tree.Node | None:
        if isinstance(expr, arrays.Element | sympy.Indexed):
            return tree.Index(self(expr.args[0]), self.each(expr.args[1:]))
        if isinstance(expr, MatrixElement):
            kept = [at for at, n in zip(expr.indices, expr.parent.shape, strict=True) if n != 1]
            return tree.Index(self(expr.parent), self.each(kept)) if kept else self(expr.parent)
        if isinstance(expr, arrays.InverseEntry):
            return tree.Index(tree.Call("inv", (self(expr.matrix),)), self.each(expr.indices))
        if isinstance(expr, sympy.KroneckerDelta):
            return tree.Call("indicator", (_chain(self(expr.args[0]), "=", self(expr.args[1])),))
        if isinstance(expr, sympy.Trace | sympy.Determinant) and expr.arg.shape == (1, 1):
            return self(expr.arg)
        if type(expr) in _MATRIX_CALLS:
            return tree.Call(_MATRIX_CALLS[type(expr)], (self(expr.args[0]),))
        if isinstance(expr, sympy.Transpose):
            return tree.Transpose(self(expr.arg))
        if isinstance(expr, sympy.MatPow) and expr.exp.is_Integer and expr.exp:
            base = expr.base if expr.exp > 0 else sympy.Inverse(expr.base)
            return _joined([self(base)] * abs(int(expr.exp)), "@")
        if isinstance(expr, sympy.HadamardProduct):
            return _joined([*self.each(expr.args)], "⊙")
        if isinstance(expr, sympy.Identity):
            rows, columns = (arrays.Axis(arrays.index(name), expr.rows) for name in ("i_", "j_"))
            return self(arrays.Tabulated(sympy.KroneckerDelta(rows[0], columns[0]), rows, columns))
        if isinstance(expr, sympy.MatrixBase | sympy.NDimArray):
            is_column = len(expr.shape) == 2 and expr.is_Matrix and expr.shape[1] == 1
            return self.nested(list(expr) if is_column else expr.tolist())
        return self.nested(list(expr)) if isinstance(expr, sympy.Tuple) else None

    def nested(self, items: list | Basic) -> tree.Node:
        if isinstance(items, list):
            return tree.Listing("[]", tuple(map(self.nested, items)))
        return self(items)

    def function(self, expr: Basic) -> tree.Node:
        name = type(expr).__name__
        if isinstance(expr, AppliedUndef):
            commas = (",",) * (len(expr.args) - 1)
            return tree.Apply(tree.Name(name), self.each(expr.args), commas)
        if row := lookup(name):
            arguments = self.each(expr.args)
            return tree.Call(
                row.name, arguments * 2 if row.arity == 2 > len(arguments) else arguments
            )
        if isinstance(expr, sympy.betainc):
            a, b, *ends = self.each(expr.args)
            start, end = (tree.Call("betainc", (a, b, each)) for each in ends)
            return tree.Sum((end, tree.Negate(start)))
        if isinstance(expr, sympy.expint | sympy.Ei | sympy.zeta | sympy.erfi | sympy.erfinv):
            return tree.Call(name, self.each(expr.args))
        if isinstance(expr, sympy.Heaviside | sympy.sinc):
            return self(expr.rewrite(sympy.Piecewise))
        if isinstance(expr, sympy.RisingFactorial | sympy.FallingFactorial):
            return self(expr.rewrite(sympy.gamma, piecewise=False))
        if isinstance(expr, sympy.UnevaluatedExpr):
            return self(expr.args[0])
        raise InputError(
            f"SymPy's {name} is not a real function or constant that symderive knows.",
            "Rewrite the expression without it.",
        )


def _divides(factor: Basic) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)
