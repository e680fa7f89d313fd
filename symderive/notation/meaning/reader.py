"""The value of a syntax tree: operations, as SymPy expressions over indices."""

from __future__ import annotations

from functools import partial, reduce

import sympy
from sympy import Expr

from symderive.core.arrays import Element, Indicator, Node, Prod, Total, index, substitute
from symderive.core.errors import InputError
from symderive.core.primitives import lookup
from symderive.notation import tree
from symderive.notation.meaning import numbers
from symderive.notation.meaning.applications import applied
from symderive.notation.meaning.distributions import Distributed
from symderive.notation.meaning.matrices import Value
from symderive.notation.meaning.names import NameReader
from symderive.notation.meaning.namespace import Namespace
from symderive.notation.meaning.shapes import carriers, guessed_rank

_UNROLLED_TERMS = 64
_LARGEST_MATRIX_POWER = 8
_REDUCTIONS = {"sum": Total, "prod": Prod}


class Reader(NameReader):
    def __init__(self, names: Namespace) -> None:
        super().__init__(names)
        self.supports: list[Distributed] = []
        self._raised: list[tuple[tree.Node, Value]] = []

    def read(self, node: tree.Node) -> Value:
        each, matrices = self.matrices.elementwise, self.matrices
        match node:
            case tree.Number():
                return self.number(node)
            case tree.Name(text):
                return self.name(text)
            case tree.Index(base, positions):
                return self.indexed(base, positions)
            case tree.Sum(terms):
                return each(lambda *bodies: numbers.real(sympy.Add(*bodies)), self.alike(terms))
            case tree.Negate(body):
                return each(lambda body: -body, [self.value(body)])
            case tree.Product():
                return self.product(node)
            case tree.Quotient(above, below):
                return each(
                    lambda a, b: numbers.real(a / b), [self.value(above), self.value(below)]
                )
            case tree.Power(base, exponent):
                raised, times = self.value(base), self.value(exponent)
                if raised.rank == 2 and not self.latex and times.body.is_Integer and times.body > 1:
                    self._raised.append((node, raised))
                return self.power(raised, times)
            case tree.Transpose(base):
                if self.latex and "T" in self.names.declared and not self.value(base).axes:
                    return self.power(self.value(base), self.name("T"))
                return matrices.transpose(self.operand(base))
            case tree.Bars(body):
                return (_absolute, matrices.norm, matrices.det)[min(self.value(body).rank, 2)](
                    self.value(body)
                )
            case tree.Norm(body, order):
                return matrices.norm(
                    self.array(body, 1), *map(self.scalar, [order] if order else [])
                )
            case tree.Call(function, arguments):
                return self.call(function, arguments)
            case tree.Apply():
                return applied(self, node)
            case tree.Reduction("sum" | "prod"):
                return self.reduction(node)
            case tree.Listing("[]" | "" | "()", items) if items:
                return matrices.literal([self.value(item) for item in items])
            case tree.Matrix(rows):
                stacked = [matrices.literal([self.value(item) for item in row]) for row in rows]
                if len(rows[0]) == 1:
                    stacked = [self.value(row[0]) for row in rows]
                return (
                    matrices.transpose(stacked[0]) if len(rows) == 1 else matrices.literal(stacked)
                )
            case tree.Cases():
                return self.cases(node)
            case tree.Integral(body, tree.Range(tree.Name(name), lower, upper)) if lower and upper:
                running = sympy.Symbol(name, real=True)
                with self.binding({name: running}):
                    integrand = self.scalar(body)
                return Value(
                    sympy.Integral(integrand, (running, *map(self.scalar, (lower, upper))))
                )
            case tree.Derivative(body, variables, orders):
                return self.derivative(body, variables, orders)
            case tree.Chain() | tree.Logic():
                raise InputError(
                    "This is a statement, and a formula is needed.",
                    "Give one side of it. For a condition's truth, write indicator(...).",
                )
        raise InputError(
            "This notation has no meaning in a formula.",
            "Write it out with arithmetic, functions, sums and products.",
        )

    def array(self, node: tree.Node, rank: int | None = None) -> Value:
        """The value where the notation needs an array: an undeclared name there becomes one."""
        found = self.value(node)
        if not found.axes:
            for name in carriers(node, self.names):
                raise self.names.reshape(name, rank or guessed_rank(name))
        return found

    def operand(self, node: tree.Node, rank: int | None = None) -> Value:
        """As `array`, and in X[i] @ w an undeclared X is a matrix."""
        if isinstance(node, tree.Index) and not self.value(node).axes:
            name = tree.flat_name(node.base)
            if name and self.names.is_free(name):
                raise self.names.reshape(name, len(node.indices) + (rank or 1))
        return self.array(node, rank)

    def alike(self, nodes: tuple[tree.Node, ...]) -> list[Value]:
        """The terms of a sum. An undeclared name that is added to an array has its shape."""
        values = [self.value(node) for node in nodes]
        if rank := max(value.rank for value in values):
            for node, value in zip(nodes, values, strict=True):
                for name in () if value.axes else carriers(node, self.names, added=True):
                    raise self.names.reshape(name, rank)
        return values

    def product(self, node: tree.Product) -> Value:
        if unknown := set(node.operators) - {"", "*", "×", "@", "⊙", "∘"}:
            raise InputError(f"{unknown.pop()} is not known in a formula.", "Write the indices.")
        operators = ("", *node.operators, "")
        values = [
            self.operand(factor) if "@" in operators[at : at + 2] else self.value(factor)
            for at, factor in enumerate(node.factors)
        ]
        if not any(value.axes for value in values):
            return Value(numbers.real(sympy.Mul(*(value.body for value in values))))
        for factor, value, operator, following in zip(
            node.factors, values, node.operators, values[1:], strict=False
        ):
            if operator == "" and following.axes and not following.row and not value.axes:
                for name in carriers(factor, self.names, added=True):
                    if guessed_rank(name) == 2:
                        raise self.names.reshape(name, 2)
        result = values[0]
        for operator, factor, right in zip(
            node.operators, node.factors[1:], values[1:], strict=True
        ):
            if result.row and operator == "" and not right.axes and factor is node.factors[-1]:
                right = self.array(factor)
            result = self.multiply(result, operator, right)
        return result

    def multiply(self, left: Value, operator: str, right: Value) -> Value:
        oriented = left.row != right.row or max(left.rank, right.rank) > 1
        if operator == "@" or (oriented and (operator == "" or (self.latex and operator in "*×"))):
            return self.matrices.product(left, right)
        if left.row != right.row and left.axes and right.axes:
            raise InputError("* multiplies element by element.", "Use @ for a matrix product.")
        return self.matrices.elementwise(sympy.Mul, [left, right])

    def power(self, base: Value, exponent: Value) -> Value:
        if base.rank == 2 and (self.latex or exponent.body == -1):
            times = exponent.body
            if not (times.is_Integer and 0 < abs(times) <= _LARGEST_MATRIX_POWER):
                raise InputError("This power of a matrix is not known.", "Use a small whole power.")
            factor = base if times > 0 else self.matrices.inv(base)
            return reduce(self.matrices.product, [factor] * abs(int(times)))
        return self.matrices.elementwise(numbers.power, [base, exponent])

    def refuse_ambiguous_powers(self) -> None:
        """Whether a matrix is square is known only once everything is read."""
        for node, matrix in self._raised:
            if len({self.axes.find(axis.size) for axis in matrix.axes}) == 1:
                raise InputError(
                    "This could be a power of the matrix or of each entry.",
                    "Write A @ A for the one, or A * A for the other.",
                    node.span,
                )

    def call(self, function: str, arguments: tuple[tree.Node, ...]) -> Value:
        each = self.matrices.elementwise
        match function, arguments:
            case "indicator", (condition,):
                return each(Indicator, [self.condition(condition)])
            case "inv" | "det" | "logdet" | "tr", (matrix,):
                return getattr(self.matrices, function)(self.operand(matrix, 2))
            case "diag", (entries,):
                return self.matrices.diag(self.array(entries))
            case "solve", (matrix, right):
                return self.matrices.solve(self.array(matrix, 2), self.array(right))
            case "tabulate", (body, *ranges):
                return self.tabulated(body, ranges)
            case "log", (argument, base):
                return self.read(
                    tree.Quotient(*(tree.Call("log", (at,)) for at in (argument, base)))
                )
        row = lookup(function)
        if row is None or len(arguments) != (row.arity or max(len(arguments), 2)):
            takes = f"takes {row.arity or 'two or more'} arguments" if row else "is not known"
            raise InputError(f"{function} {takes} in a formula.", "See the list of functions.")
        return each(
            partial(numbers.call, row.name, row.build), [self.value(at) for at in arguments]
        )

    def tabulated(self, body: tree.Node, ranges: list[tree.Node]) -> Value:
        match ranges:
            case [tree.Range(tree.Name(name), upper=tree.Node() as upper), *inner]:
                last = self.scalar(upper)
                axis = self.axes.fresh(self.as_size(last + 1))
                with self.binding({name: axis.index}, (sympy.S.Zero, last)):
                    found = self.tabulated(body, inner)
                return Value(found.body, (axis, *found.axes))
        return Value(self.scalar(body))

    def reduction(self, node: tree.Reduction) -> Value:
        kind, over = _REDUCTIONS[node.kind], node.over
        name = over.variable and tree.flat_name(over.variable)
        if over.domain or over.condition or (over.lower is None) != (over.upper is None):
            hint = "Give both limits, or multiply by indicator(...)."
            raise InputError("This range is not known in a formula.", hint)
        if name and over.lower and over.upper:
            first, last = self.scalar(over.lower), self.scalar(over.upper)
            with self.binding({name: index(name)}, (first, last)):
                body = self.value(node.body)
            return body._replace(body=_reduced(kind(body.body, index(name), first, last)))
        axes = [self.axis(name)] if name else self.free_axes(node.body)
        with self.binding({axis.index.name: axis.index for axis in axes}):
            body = self.value(node.body) if axes else self.array(node.body, 1)
        if axes:
            return body._replace(body=kind.over(body.body, *axes))
        if not body.axes:
            raise InputError(
                "There is nothing here to run over.",
                "Name the index, as in sum_i(x[i]). For a vector, |x| is the norm: use abs(x).",
            )
        return Value(kind.over(body.body, *body.axes))

    def cases(self, node: tree.Cases) -> Value:
        conditions = [
            self.condition(when) if when else Value(sympy.true) for when in node.conditions
        ]

        def choose(*parts: Expr) -> Expr:
            pairs = zip(parts[: len(conditions)], parts[len(conditions) :], strict=True)
            return sympy.Piecewise(*pairs)

        return self.matrices.elementwise(choose, [*map(self.value, node.values), *conditions])

    def derivative(
        self, body: tree.Node, variables: tuple[tree.Node, ...], orders: tuple[tree.Node, ...]
    ) -> Value:
        expr = self.scalar(body)
        by = [(self.scalar(v), self.scalar(n)) for v, n in zip(variables, orders, strict=True)]
        if expr.has(Node) or not all(v.is_Symbol and n in range(9) for v, n in by):
            hint = "Make a Formula of what is differentiated, and call .derivative(...)."
            raise InputError("This derivative cannot stand inside a formula.", hint)
        return Value(sympy.diff(expr, *by))


def _absolute(value: Value) -> Value:
    return Value(sympy.Abs(value.body))


def _reduced(reduction: Total | Prod) -> Expr:
    """A short sum of scalars written out, so that every rule for scalars applies to it."""
    first, last = reduction.first, reduction.last
    if first.is_number and not (first.is_Integer or first is -sympy.oo):
        raise InputError("The limits of a sum are whole numbers.", "Correct the lower limit.")
    short = first.is_Integer and last.is_Integer and last - first < _UNROLLED_TERMS
    if not short or reduction.body.has(Element) or sympy.count_ops(reduction.body) > 1000:
        return reduction
    terms = (substitute(reduction.body, {reduction.index: k}) for k in range(first, last + 1))
    return numbers.real((sympy.Add if isinstance(reduction, Total) else sympy.Mul)(*terms))
