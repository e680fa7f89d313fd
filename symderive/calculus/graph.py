"""A shared graph of scalar operations over named axes.

A node stands for one number at each value of its free `axes`. Equal nodes of one graph are one
object, and `Node.number` orders them so that arguments come first.

=========== ============================= ======================================================
op          args; attr                    meaning
=========== ============================= ======================================================
const       ; float, int or bool
size        ; name                        the length that a size symbol stands for
index       ; Axis                        the position along the axis
load        indices; Array                an entry of an input (a scalar has no indices)
add sub mul a, b                          of two reals or of two integers
neg, div    a; a, b                       div is of reals
lt le eq ne a, b                          a boolean
and or not  booleans
select      condition, a, b
real        a                             an integer as a real
integer     a                             a finite real, truncated
sum         body; Axis
argmax      body; Axis                    the position of a largest entry, 0 on an empty axis
scatter     body, position, at, length;   the sum of `body` over the axes, where `position` equals
            axes                          `at`; both lie below `length`
inverse     body, i, j; (row, column)     entry (i, j) of the inverse of the matrix `body`
logdet det  body; (row, column)           logdet is of the absolute determinant
other       reals                         the row of that name in `core.primitives`
=========== ============================= ======================================================

An axis may be summed inside a node and free beside it, as in ``X[i,k] * sum_k(X[i,k] b[k])``.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

Kind = Literal["real", "int", "bool"]
Operand: TypeAlias = "Node | float"

COMPARISONS = ("lt", "le", "eq", "ne")
BINDERS = ("sum", "argmax", "scatter", "inverse", "logdet", "det")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((*COMPARISONS, "and", "or", "not"), "bool"),
    **dict.fromkeys(("size", "index", "integer", "argmax"), "int"),
}
_FOLDED = {name: getattr(operator, name) for name in ("add", "sub", "mul", *COMPARISONS)}
_FOLDED_FUNCTIONS = {
    **{name: getattr(math, name) for name in ("exp", "log", "log1p", "sqrt", "floor", "gamma")},
    "abs": abs,
    "loggamma": math.lgamma,
}
_FINITE_ON_FINITE = {"add", "sub", "mul", "neg", "select", "abs", "real", "load", *BINDERS}
_HARMLESS = {"acosh": 2.0, "log1mexp": -0.5, "zeta": 2.0, "reflected_zeta": 2.0}
_NO_AXES: frozenset[Axis] = frozenset()


@dataclass(frozen=True, eq=False)
class Axis:
    """An index from 0 to `size` - 1. The size has no axes and depends on no variable."""

    name: str
    size: Node
    number: int

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Array:
    """A named input, or one dimension of a result. Only a `variable` is differentiated by."""

    name: str
    shape: tuple[Node, ...] = ()
    role: Literal["variable", "direction", "data", "result"] = "data"
    kind: Kind = "real"


class Node:
    """One operation. `varies` says whether it depends on anything but data and sizes."""

    __slots__ = ("args", "attr", "axes", "graph", "kind", "number", "op", "varies")

    def __init__(self, graph: Graph, op: str, args: tuple[Node, ...], attr: Any, kind: Kind):
        self.graph, self.op, self.args, self.attr, self.kind = graph, op, args, attr, kind
        self.number = len(graph.nodes)
        axes, varies = _NO_AXES, op == "load" and attr.role != "data"
        for arg in args:
            varies = varies or arg.varies
            if arg.axes:
                axes = axes | arg.axes if axes else arg.axes
        if op == "index":
            axes = frozenset((attr,))
        elif op in BINDERS:
            inner, outer = args[: self.enclosed], args[self.enclosed :]
            axes = axes_of(inner).difference(self.bound) | axes_of(outer)
        self.axes: frozenset[Axis] = axes
        self.varies: bool = varies

    @property
    def bound(self) -> tuple[Axis, ...]:
        """The axes that this node runs over, within its first `enclosed` arguments."""
        if self.op not in BINDERS:
            return ()
        return self.attr if isinstance(self.attr, tuple) else (self.attr,)

    @property
    def enclosed(self) -> int:
        return 2 if self.op == "scatter" else 1

    def equals(self, number: float) -> bool:
        return self.op == "const" and self.attr == number

    def __add__(self, other: Operand) -> Node:
        return self.graph.add(self, self._like(other))

    def __sub__(self, other: Operand) -> Node:
        return self.graph.sub(self, self._like(other))

    def __rsub__(self, other: float) -> Node:
        return self.graph.sub(self._like(other), self)

    def __mul__(self, other: Operand) -> Node:
        return self.graph.mul(self, self._like(other))

    def __truediv__(self, other: Operand) -> Node:
        return self.graph.div(self, self._like(other))

    def __rtruediv__(self, other: float) -> Node:
        return self.graph.div(self._like(other), self)

    def __neg__(self) -> Node:
        return self.graph.neg(self)

    __radd__, __rmul__ = __add__, __mul__

    def _like(self, other: Operand) -> Node:
        if isinstance(other, Node):
            return other
        return self.graph.const(other if self.kind == "int" else float(other))

    def __repr__(self) -> str:
        return f"%{self.number}"


class Graph:
    """Makes nodes, each once. Any primitive is a method too: ``graph.exp(x)``."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[Any, ...], Node] = {}
        self._axes: dict[tuple[str, Node], Axis] = {}
        self.zero, self.one = self.const(0.0), self.const(1.0)

    def __getattr__(self, name: str) -> Callable[..., Node]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self.call, name)

    def _node(self, op: str, args: tuple[Node, ...], attr: Any = None, kind: Kind = "real") -> Node:
        key = (op, args, attr, kind)
        node = self.nodes.get(key)
        if node is None:
            node = self.nodes[key] = Node(self, op, args, attr, kind)
        return node

    def make(self, op: str, args: Sequence[Node], attr: Any = None) -> Node:
        """The node of any operation that has arguments, simplified."""
        if op == "load":
            return self.load(attr, *args)
        if op == "sum":
            return self.sum(args[0], attr)
        if op == "argmax" and attr not in args[0].axes:
            return self.const(0)
        if op in BINDERS:
            return self._node(op, tuple(args), attr, _KINDS.get(op, "real"))
        return getattr(self, op)(*args)

    def const(self, number: float) -> Node:
        if isinstance(number, float):
            return self._node("const", (), math.nan if number != number else number + 0.0)
        return self._node("const", (), number, "bool" if isinstance(number, bool) else "int")

    def size(self, name: str) -> Node:
        return self._node("size", (), name, "int")

    def axis(self, name: str, size: Node) -> Axis:
        return self._axes.setdefault((name, size), Axis(name, size, len(self._axes)))

    def fresh_axis(self, like: Axis) -> Axis:
        """An axis of the same size that no node uses yet."""
        return self.axis(f"{like.name}#{len(self._axes)}", like.size)

    def index(self, axis: Axis) -> Node:
        return self._node("index", (), axis, "int")

    def load(self, array: Array, *indices: Node) -> Node:
        return self._node("load", indices, array, array.kind)

    def call(self, op: str, *operands: Operand) -> Node:
        """A primitive, a comparison or a logical operation."""
        like = next((each for each in operands if isinstance(each, Node)), self.one)
        args = tuple(map(like._like, operands))
        if op in _FOLDED and args[0].op == args[1].op == "const":
            return self.const(_FOLDED[op](args[0].attr, args[1].attr))
        if op in _FOLDED_FUNCTIONS and args[0].op == "const":
            with suppress(ValueError, OverflowError):
                return self.const(float(_FOLDED_FUNCTIONS[op](args[0].attr)))
        if op in ("and", "or"):
            for known, other in (args, args[::-1]):
                if known.op == "const":
                    return other if known.attr == (op == "and") else known
        if op == "not" and args[0].op == "const":
            return self.const(not args[0].attr)
        if op == "abs" and args[0].op == "neg":
            args = args[0].args
        return self._node(op, args, None, _KINDS.get(op, "real"))

    def real(self, a: Node) -> Node:
        if a.kind == "real":
            return a
        return self.const(float(a.attr)) if a.op == "const" else self._node("real", (a,))

    def integer(self, a: Node) -> Node:
        if a.kind == "int" or a.op == "real":
            return a if a.kind == "int" else a.args[0]
        return (
            self.const(int(a.attr)) if a.op == "const" else self._node("integer", (a,), None, "int")
        )

    def add(self, a: Node, b: Node) -> Node:
        if b.op == "const" or (a.op != "const" and b.number < a.number):
            a, b = b, a
        if a.op == "const":
            if b.op == "const":
                return self.const(a.attr + b.attr)
            if a.attr == 0:
                return b
            if a.kind == "int" and b.op == "add" and b.args[0].op == "const":
                return self.add(a + b.args[0], b.args[1])
        if a is b:
            return a * 2
        if b.op == "neg":
            return self.sub(a, b.args[0])
        if a.op == "neg":
            return self.sub(b, a.args[0])
        return self._node("add", (a, b), None, a.kind)

    def sub(self, a: Node, b: Node) -> Node:
        if b.op == "const" or b.op == "neg":
            return self.add(a, self.neg(b))
        if a is b:
            return a._like(0)
        if a.equals(0):
            return self.neg(b)
        if a.op == "neg":
            return self.neg(self.add(a.args[0], b))
        return self._node("sub", (a, b), None, a.kind)

    def neg(self, a: Node) -> Node:
        if a.op == "const":
            return self.const(-a.attr)
        return a.args[0] if a.op == "neg" else self._node("neg", (a,), None, a.kind)

    def mul(self, a: Node, b: Node) -> Node:
        if a.op == "neg":
            return self.neg(self.mul(a.args[0], b))
        if b.op == "neg":
            return self.neg(self.mul(a, b.args[0]))
        if b.op == "const" or (a.op != "const" and b.number < a.number):
            a, b = b, a
        if a.op == "const":
            if b.op == "const":
                return self.const(a.attr * b.attr)
            if a.attr == 0 or a.attr == 1:
                return b if a.attr else a
            if a.attr < 0:
                return self.neg(self.mul(self.const(-a.attr), b))
            if b.op == "mul" and b.args[0].op == "const" and 1e-99 < a.attr * b.args[0].attr < 1e99:
                return self.mul(a * b.args[0], b.args[1])
        return self._node("mul", (a, b), None, a.kind)

    def div(self, a: Node, b: Node) -> Node:
        if a.op == "neg":
            return self.neg(self.div(a.args[0], b))
        if b.op == "neg":
            return self.neg(self.div(a, b.args[0]))
        if a.equals(0):
            return a
        if b.op == "const" and b.attr != 0:
            if a.op == "const":
                return self.const(a.attr / b.attr)
            if abs(math.frexp(b.attr)[0]) == 0.5:
                return a * (1 / b.attr)
        return self._node("div", (a, b))

    def select(self, condition: Node, then: Operand, otherwise: Operand) -> Node:
        like = next((each for each in (then, otherwise) if isinstance(each, Node)), self.one)
        a, b = like._like(then), like._like(otherwise)
        if condition.op == "const":
            return a if condition.attr else b
        if condition.op == "not":
            return self.select(condition.args[0], b, a)
        if a.op == "select" and a.args[0] is condition:
            a = a.args[1]
        if b.op == "select" and b.args[0] is condition:
            b = b.args[2]
        return a if a is b else self._node("select", (condition, a, b), None, a.kind)

    def branch(self, condition: Node, then: Node, otherwise: Node) -> Node:
        """A `select` between two forms of a function of what the condition is computed from."""
        if condition.op == "const":
            return then if condition.attr else otherwise
        given = set(reachable([condition]))
        otherwise = self.guarded(otherwise, self.call("not", condition), given)
        return self.select(condition, self.guarded(then, condition, given), otherwise)

    def guarded(self, root: Node, condition: Node, given: Container[Node] = ()) -> Node:
        """`root` where `condition` holds. Elsewhere its functions get harmless arguments.

        An idle branch then stays finite, and cannot spoil a derivative with 0 times infinity.
        The `given` nodes are left as they are.
        """
        new: dict[Node, Node] = {}
        for node in reachable([root], lambda node: node.kind == "real" and node not in given):
            args = [new.get(arg, arg) for arg in node.args]
            for at, arg in enumerate(args):
                risky = node.op not in _FINITE_ON_FINITE and (node.op, at) != ("div", 0)
                if arg.op != "const" and (risky or (node.op == "mul" and arg in given)):
                    args[at] = self.select(condition, arg, _HARMLESS.get(node.op, 0.5))
            new[node] = self.make(node.op, args, node.attr) if args else node
        return new.get(root, root)

    def series(self, length: int, term: Callable[[Node], Node]) -> Node:
        """The sum of term(k) for k below `length`, as a loop."""
        axis = self.fresh_axis(Axis("k", self.const(length), 0))
        return self.sum(term(self.real(self.index(axis))), axis)

    def sum(self, body: Node, axis: Axis) -> Node:
        """The sum over an axis, with the factors that do not depend on it outside."""
        if axis not in body.axes:
            return body * self.real(axis.size)
        if body.op == "neg":
            return -self.sum(body.args[0], axis)
        if body.op in ("mul", "div"):
            a, b = body.args
            if axis not in b.axes:
                return self.make(body.op, (self.sum(a, axis), b))
            if axis not in a.axes and body.op == "mul":
                return a * self.sum(b, axis)
        if body.op == "mul" and len(body.axes) > 2:
            for pair, c in (body.args, body.args[::-1]):
                for a, b in (pair.args, pair.args[::-1]) if pair.op == "mul" else ():
                    if axis not in a.axes and not a.axes <= b.axes | c.axes:
                        return a * self.sum(b * c, axis)
        return self._node("sum", (body,), axis)

    def sum_over(self, body: Node, axes: Iterable[Axis]) -> Node:
        for axis in reversed(in_order(axes)):
            body = self.sum(body, axis)
        return body

    def total(self, terms: Sequence[Node]) -> Node:
        """The sum of several nodes. Long lists are added in pairs, which rounds less."""
        if len(terms) <= 1:
            return terms[0] if terms else self.zero
        half = len(terms) - 1 if len(terms) <= 4 else len(terms) // 2
        return self.add(self.total(terms[:half]), self.total(terms[half:]))


def axes_of(nodes: Iterable[Node]) -> frozenset[Axis]:
    return _NO_AXES.union(*(node.axes for node in nodes))


def in_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    return tuple(sorted(axes, key=operator.attrgetter("number")))


def reachable(
    roots: Iterable[Node], enter: Callable[[Node], object] | None = None, with_sizes: bool = False
) -> list[Node]:
    """The nodes under `roots`, arguments first. Nodes that fail `enter` are left out, unopened."""
    seen: set[Node] = set()
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node not in seen and (enter is None or enter(node)):
            seen.add(node)
            stack.extend(node.args)
            if with_sizes:
                stack.extend(axis.size for axis in (*node.axes, *node.bound))
    return sorted(seen, key=operator.attrgetter("number"))
