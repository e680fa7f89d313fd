"""From a Problem's SymPy expression to the graph, through the stable rewrites."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache, partial, reduce
from itertools import product
from threading import RLock
from typing import Any, TypeVar

import sympy
from sympy import Basic, Expr, Symbol

from symderive.calculus import arithmetic, ranges
from symderive.calculus.exponentials import of_exponentials
from symderive.calculus.graph import Array, Axis, Graph, Node, in_order
from symderive.calculus.inputs import IndexCheck, Inputs
from symderive.calculus.program import Block, Program, Result
from symderive.calculus.rewriting import substitute
from symderive.calculus.stable.nodes import Call, Exponentials
from symderive.calculus.stable.rules import Stabiliser
from symderive.core import arrays
from symderive.core.errors import Unsupported
from symderive.core.primitives import OPERATIONS, lookup
from symderive.core.problem import Problem
from symderive.core.recipes import polynomial
from symderive.core.scope import Scope

_RELATIONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne"}

Found = TypeVar("Found")
# A step yields what it needs lowered and is sent its node, so that depth costs no stack.
Step = Generator[tuple[Basic, "_Place"], Node, Found]


@dataclass(frozen=True, eq=False)
class Lowered:
    """A formula on the graph.

    It is shared by every kernel of the formula. Hold `lock` while adding nodes to its graph.
    """

    graph: Graph
    variables: tuple[Array, ...]
    parameters: tuple[Array, ...]
    value: Result
    checks: tuple[IndexCheck, ...]
    lock: RLock


def lower(problem: Problem) -> Lowered:
    """The graph of a problem. It depends on the expression and the scope, never on the data."""
    return lower_all((problem.expr,), problem.scope)[0]


@lru_cache(maxsize=64)
def lower_all(exprs: tuple[Basic, ...], scope: Scope) -> tuple[Lowered, ...]:
    """Several formulas on one graph. They differ only in `value`, and may share a Program."""
    lowering = _Lowering(sympy.Tuple(*exprs), scope)
    graph, inputs = lowering.graph, lowering.inputs
    variables = tuple(inputs.array(name) for name in scope.names)
    values = Program(graph, variables, tuple(map(lowering.result, exprs)))
    parameters = tuple(each for each in inputs.arrays.values() if each.role == "data")
    if parameters:
        values = values.rewritten(arithmetic.zero_times_log)
    checks, lock = tuple(inputs.checks.values()), RLock()
    return tuple(
        Lowered(graph, variables, parameters, value, checks, lock) for value in values.results
    )


@dataclass(frozen=True)
class _Place:
    """Where an expression stands: the enclosing indices and ranges, and when it is in use."""

    mask: Node
    positions: dict[Symbol, Node] = field(default_factory=dict)
    ranges: dict[Symbol, tuple[Expr, Expr]] = field(default_factory=dict)
    axes: tuple[Axis, ...] = ()
    done: dict[Basic, Node] = field(default_factory=dict)

    def where(self, condition: Node) -> _Place:
        mask = self.mask.graph.call("and", self.mask, condition)
        return _Place(mask, self.positions, self.ranges, self.axes)


class _Lowering:
    def __init__(self, expr: Basic, scope: Scope) -> None:
        self.graph, self.scope = Graph(), scope
        self.top = _Place(self.graph.const(True))
        self.inputs = Inputs(self.graph, expr, scope, self._size)
        self.stabiliser = Stabiliser(scope)

    def result(self, expr: Basic) -> Result:
        graph = self.graph
        if isinstance(expr, sympy.NDimArray):
            shape = tuple(map(int, expr.shape))
            lengths = [graph.const(length) for length in shape]
            entries = [
                (expr[at], self.top, map(graph.const, at)) for at in product(*map(range, shape))
            ]
        else:
            axes = expr.axes if isinstance(expr, arrays.Tabulated) else ()
            place = self._run(self._tabulated(axes, self.top))
            lengths = [axis.size for axis in place.axes]
            entries = [(expr.body if axes else expr, place, map(graph.index, place.axes))]
        sides = [Array(f"axis{at}", (length,), "result") for at, length in enumerate(lengths)]
        blocks = [
            Block(self._run(self._reals([entry], place))[0], tuple(map(graph.load, sides, indices)))
            for entry, place, indices in entries
        ]
        return Result("value", tuple((side,) for side in sides), tuple(blocks))

    def _size(self, expr: Expr) -> Node:
        return self._run(self._whole(sympy.S(expr), self.top))

    def _run(self, step: Step[Found]) -> Found:
        stack: list[tuple[Step[Any], Basic, _Place]] = []
        answer: Any = None
        while True:
            try:
                expr, place = (stack[-1][0] if stack else step).send(answer)
            except StopIteration as stop:
                if not stack:
                    return stop.value
                _, expr, place = stack.pop()
                answer = place.done[expr] = stop.value
            else:
                answer = place.done.get(expr)
                if answer is None:
                    stack.append((self._node(expr, place), expr, place))

    def _nodes(self, exprs: Iterable[Basic], place: _Place) -> Step[list[Node]]:
        nodes = []
        for expr in exprs:
            nodes.append((yield expr, place))
        return nodes

    def _reals(self, exprs: Iterable[Basic], place: _Place) -> Step[list[Node]]:
        nodes = yield from self._nodes(exprs, place)
        return [self.graph.real(node) if node.kind == "int" else node for node in nodes]

    def _node(self, expr: Basic, place: _Place) -> Step[Node]:
        graph = self.graph
        if not expr.args:
            return self._atom(expr, place)
        if (stable := self.stabiliser.rewritten(expr)) is not None:
            return (yield stable, place)
        if isinstance(expr, arrays.Element):
            return self.inputs.load(expr, (yield from self._nodes(expr.indices, place)), place.mask)
        if expr.is_Add or expr.is_Mul or expr.is_Pow:
            name = "sum" if expr.is_Add else "product"
            return (yield from self._call(name, expr.args if not expr.is_Pow else [expr], place))
        if isinstance(expr, Call):
            return (yield from self._call(expr.name, expr.operands, place))
        if isinstance(expr, arrays.Reduction):
            return (yield from self._reduction(expr, place))
        if isinstance(expr, Exponentials):
            return (yield from self._exponentials(expr, place))
        if isinstance(expr, arrays.MatrixFunction):
            return (yield from self._of_matrix(expr, place))
        if isinstance(expr, sympy.Piecewise):
            return (yield from self._cases(expr.args, place))
        if isinstance(expr, arrays.Indicator):
            return graph.select((yield expr.condition, place), 1, 0)
        if isinstance(expr, sympy.KroneckerDelta):
            return graph.select((yield from self._comparison("eq", expr.args[:2], place)), 1, 0)
        if expr.is_Relational:
            expr = expr.reversed if expr.rel_op in (">", ">=") else expr
            return (yield from self._comparison(_RELATIONS[expr.rel_op], expr.args, place))
        if isinstance(expr, sympy.And | sympy.Or | sympy.Not):
            return (yield from self._call(type(expr).__name__.lower(), expr.args, place))
        if isinstance(expr, sympy.logic.boolalg.BooleanFunction):
            return (yield expr.to_nnf(simplify=False), place)
        row = lookup(type(expr).__name__)
        if row is None or row.name not in OPERATIONS:
            raise Unsupported(_refusal(expr))
        return (yield from self._call(row.name, expr.args, place))

    def _atom(self, expr: Basic, place: _Place) -> Node:
        graph = self.graph
        if expr.is_Symbol:
            if expr in place.positions:
                return place.positions[expr]
            if expr.is_integer and expr.is_positive:
                return graph.size(expr.name)
            return graph.load(self.inputs.array(expr.name))
        if expr.is_Integer and abs(expr) < 2**31:
            return graph.const(int(expr))
        if expr.is_Rational:
            return arithmetic.real_constant(graph, Fraction(expr.p, expr.q))
        if expr in (sympy.true, sympy.false):
            return graph.const(bool(expr))
        return graph.const(float(expr) if expr.is_extended_real else math.nan)

    def _call(self, name: str, operands: Iterable[Basic], place: _Place) -> Step[Node]:
        graph = self.graph
        if name == "product":
            return (yield from self._product(operands, place))
        if name == "sum":
            terms = yield from self._nodes(operands, place)
            whole = all(term.kind == "int" for term in terms)
            return arithmetic.total(terms if whole else list(map(graph.real, terms)))
        nodes = yield from self._reals(operands, place)
        if name in ("max", "min", "and", "or"):
            return reduce(partial(graph.call, name), nodes)
        if name == "polynomial":
            return polynomial(nodes[1:], nodes[0])
        return getattr(graph, name)(*nodes)

    def _comparison(self, name: str, sides: Iterable[Basic], place: _Place) -> Step[Node]:
        a, b = yield from self._nodes(sides, place)
        return self.graph.call(
            name, *((a, b) if a.kind == b.kind else map(self.graph.real, (a, b)))
        )

    def _product(self, factors: Iterable[Basic], place: _Place) -> Step[Node]:
        graph, coefficient = self.graph, Fraction(1)
        above: list[Node] = []
        below: list[Node] = []
        for factor in factors:
            if factor.is_Rational:
                coefficient *= Fraction(factor.p, factor.q)
            elif not factor.is_Pow or self.stabiliser.rewritten(factor) is not None:
                above.append((yield factor, place))
            elif factor.exp.is_Rational and factor.exp.q <= 2 and abs(factor.exp.p) <= 1024:
                (base,) = yield from self._reals([factor.base], place)
                whole, half = divmod(abs(factor.exp.p), factor.exp.q)
                power = arithmetic.integer_power(base, whole) * (graph.sqrt(base) if half else 1)
                (above if factor.exp.p > 0 else below).append(power)
            else:
                above.append(graph.pow(*(yield from self._reals(factor.args, place))))
        small = coefficient.denominator == 1 and abs(coefficient) < 2**20
        if small and not below and len(above) == 1 and above[0].kind == "int":
            return above[0] * int(coefficient)
        ratio = arithmetic.product(graph, list(map(graph.real, above)), below)
        return arithmetic.scaled(ratio, coefficient)

    def _cases(self, cases: Iterable[tuple[Expr, Basic]], place: _Place) -> Step[Node]:
        graph, taken = self.graph, []
        remaining = graph.const(True)
        for value, test in cases:
            condition = yield test, place
            active = graph.call("and", remaining, condition)
            (node,) = yield from self._reals([value], place.where(active))
            taken.append((condition, graph.guarded(node, active)))
            remaining = graph.call("and", remaining, graph.call("not", condition))
        result = graph.const(math.nan)
        for condition, node in reversed(taken):
            result = graph.select(condition, node, result)
        return result

    def _whole(self, expr: Expr, place: _Place, rounding: str = "floor") -> Step[Node]:
        node = yield expr, place
        return node if node.kind == "int" else self.graph.integer(self.graph.call(rounding, node))

    def _inside(self, index: Symbol, first: Expr, last: Expr, place: _Place) -> Step[_Place]:
        """The place within a range. Limits that move get an axis that spans them, and a mask."""
        graph = self.graph
        ranges.check(first, last)
        low = yield from self._extreme(first, -1, place)
        high = yield from self._extreme(last, 1, place)
        size = high - low + 1
        if size.op != "size" and not (size.op == "add" and (last - first + 1).is_nonnegative):
            size = graph.select(graph.lt(size, 0), 0, size)
        name = index.name
        while graph.axis(name, size) in place.axes:
            name += "_"
        axis = graph.axis(name, size)
        position, mask = graph.index(axis) + low, place.mask
        inner = _Place(
            mask,
            {**place.positions, index: position},
            {**place.ranges, index: (first, last)},
            (*place.axes, axis),
        )
        for pair, limit in (((first, index), first), ((index, last), last)):
            node = yield limit, place
            if node.axes or node.varies:
                ends = [node if each is limit else position for each in pair]
                inner = inner.where(graph.le(*map(graph.real, ends)))
        return inner

    def _extreme(self, limit: Expr, way: int, place: _Place) -> Step[Node]:
        """A whole number that bounds a limit above (`way` 1) or below, whatever else moves."""
        graph = self.graph
        node = yield from self._whole(limit, place, "floor" if way > 0 else "ceiling")
        if not node.axes and not node.varies:
            return node
        if (bound := ranges.widest(limit, way, place.ranges, self.scope)) != limit:
            return (yield from self._extreme(bound, way, place))
        if node.varies:
            raise Unsupported(
                f"The limit {limit} of a sum depends on a variable that has no declared range. "
                "Declare one, as in c in 0..9."
            )
        for axis in in_order(node.axes):
            node = substitute(node, {axis: graph.make("argmax", (graph.real(node) * way,), axis)})
        return node

    def _tabulated(self, axes: Iterable[tuple[Symbol, Expr]], place: _Place) -> Step[_Place]:
        for index, size in axes:
            place = yield from self._inside(index, sympy.S.Zero, size - 1, place)
        return place

    def _reduction(self, expr: arrays.Reduction, place: _Place) -> Step[Node]:
        graph, is_sum = self.graph, isinstance(expr, arrays.Total)
        if (values := ranges.unrolled(expr)) is not None:
            terms = [arrays.substitute(expr.body, {expr.index: value}) for value in values]
            return (yield (sympy.Add if is_sum else sympy.Mul)(*terms), place)
        inner = yield from self._inside(expr.index, expr.first, expr.last, place)
        axis = inner.axes[-1]
        (body,) = yield from self._reals([expr.body], inner)
        if inner.mask is not place.mask:
            body = graph.select(inner.mask, graph.guarded(body, inner.mask), int(not is_sum))
        if not is_sum:
            return arithmetic.reduced_product(body, axis)
        return arithmetic.summed(list(arithmetic.terms_of(body)), axis)

    def _exponentials(self, expr: Exponentials, place: _Place) -> Step[Node]:
        graph, terms = self.graph, []
        if not expr.along_axis:
            for term in expr.terms:
                terms.append((yield from self._reals(term.operands, place)))
            return of_exponentials(expr.kind, terms, None)
        (total,) = expr.terms
        inner = yield from self._inside(total.index, total.first, total.last, place)
        weight, exponent = yield from self._reals(total.body.operands, inner)
        if inner.mask is not place.mask:
            weight = graph.guarded(weight, inner.mask)
            exponent = graph.select(inner.mask, graph.guarded(exponent, inner.mask), -math.inf)
        return of_exponentials(expr.kind, [(weight, exponent)], inner.axes[-1])

    def _of_matrix(self, expr: arrays.MatrixFunction, place: _Place) -> Step[Node]:
        # One pair of index names, so that every use of a matrix shares its factorisation.
        inner = yield from self._tabulated(
            zip(
                map(arrays.index, ("row ", "column ")),
                (each.size for each in expr.matrix.axes),
                strict=True,
            ),
            place,
        )
        own = dict(zip(expr.matrix.bound, map(self.graph.index, inner.axes[-2:]), strict=True))
        inner.positions.update(own)
        (body,) = yield from self._reals([expr.matrix.body], inner)
        indices = []
        for index in expr.args[1:]:
            indices.append((yield from self._whole(index, place)))
        name = {arrays.InverseEntry: "inverse", arrays.LogDet: "logdet", arrays.Det: "det"}
        return self.graph.make(name[type(expr)], (body, *indices), inner.axes[-2:])


def _refusal(expr: Basic) -> str:
    if isinstance(expr, sympy.Integral):
        return "This formula holds an integral with no closed form, which cannot be compiled."
    return f"The function {type(expr).__name__} cannot be compiled."
