"""Symbols, axes and the expression nodes that carry them.

Every expression is a SymPy scalar. An array is its typical element, with free indices, wrapped in
`Tabulated` where it is needed whole. Matrix notation is sugar for `Total` over a shared index.
SymPy's own Sum, Indexed and MatrixSymbol are avoided, because they capture indices and
differentiate wrongly.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import sympy
from sympy import Basic, Expr, Symbol


def symbol(name: str) -> Symbol:
    """The one symbol of a variable, parameter or data array. Its sign and type are in a Scope."""
    return Symbol(name, real=True)


def index(name: str) -> Symbol:
    """The symbol of an index that runs over an axis."""
    return Symbol(name, integer=True)


def size(name: str) -> Symbol:
    """The symbol of an axis's size."""
    return Symbol(name, integer=True, positive=True)


class Axis(NamedTuple):
    """An index that runs from 0 to `size` - 1. Axes of one size symbol are interchangeable."""

    index: Symbol  # type: ignore[assignment]
    size: Expr


class Node(Expr):
    """A real scalar that SymPy's algebra treats as an opaque factor."""

    is_commutative = True
    is_real = True
    is_number = False


class Element(Node):
    """``Element(symbol("X"), i, k)`` is X[i,k]. An index may be a shift or another Element."""

    @property
    def array(self) -> Symbol:
        return self.args[0]

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.args[1:]

    def __new__(cls, array: Symbol, *indices: Expr | int) -> Element:
        return Expr.__new__(cls, array, *map(sympy.S, indices))


class Binder(Node):
    """A node whose first argument is a body in which `bound` indices are its own."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def bound(self) -> tuple[Symbol, ...]:
        raise NotImplementedError

    @property
    def free_symbols(self) -> set[Basic]:
        return set().union(*(arg.free_symbols for arg in self.args)) - set(self.bound)

    def _eval_subs(self, old: Basic, new: Basic) -> Expr | None:
        return self if old.free_symbols & set(self.bound) else None


class Reduction(Binder):
    """A body reduced as `index` runs from `first` to `last`, inclusive. May be empty."""

    def __new__(cls, body: Expr, index: Symbol, first: Expr | int, last: Expr | int) -> Reduction:
        return Expr.__new__(cls, sympy.S(body), index, sympy.S(first), sympy.S(last))

    @classmethod
    def over(cls, body: Expr, *axes: Axis) -> Expr:
        """The reduction over whole axes, the first outermost."""
        for axis in reversed(axes):
            body = cls(body, axis.index, 0, axis.size - 1)
        return body

    @property
    def index(self) -> Symbol:
        return self.args[1]

    @property
    def first(self) -> Expr:
        return self.args[2]

    @property
    def last(self) -> Expr:
        return self.args[3]

    @property
    def bound(self) -> tuple[Symbol, ...]:
        return (self.index,)

    def with_body(self, body: Expr) -> Expr:
        return self.func(body, *self.args[1:])


class Total(Reduction):
    """A sum. Its limits may be infinite or depend on other names."""


class Prod(Reduction):
    """A product."""


class Tabulated(Binder):
    """``Tabulated(body, Axis(i, n), Axis(j, m))`` is the n by m array whose entries are `body`."""

    def __new__(cls, body: Expr, *axes: Iterable[Expr]) -> Tabulated:
        return Expr.__new__(cls, sympy.S(body), *(sympy.Tuple(*axis) for axis in axes))

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(Axis(*axis) for axis in self.args[1:])

    @property
    def bound(self) -> tuple[Symbol, ...]:
        return tuple(axis[0] for axis in self.args[1:])

    def at(self, *indices: Expr) -> Expr:
        return substitute(self.body, dict(zip(self.bound, indices, strict=True)))


class MatrixFunction(Node):
    """A function of a square Tabulated matrix, whose body may have further free indices."""

    @property
    def matrix(self) -> Tabulated:
        return self.args[0]


class InverseEntry(MatrixFunction):
    """``InverseEntry(matrix, i, j)`` is entry (i, j) of the inverse. Contracted, it is a solve."""

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.args[1:]


class LogDet(MatrixFunction):
    """The log of the absolute determinant."""


class Det(MatrixFunction):
    """The determinant."""


class Indicator(Node):
    """1 where a SymPy Boolean holds and 0 elsewhere. KroneckerDelta is for indices."""

    is_nonnegative = True

    def __new__(cls, condition: Basic) -> Expr:  # type: ignore[misc]
        condition = sympy.S(condition)
        if condition in (sympy.true, sympy.false):
            return sympy.Integer(bool(condition))
        return Expr.__new__(cls, condition)

    @property
    def condition(self) -> Basic:
        return self.args[0]

    def _eval_derivative(self, variable: Symbol) -> Expr:
        return sympy.S.Zero


class Partial(Node):
    """``Partial(body, x, b[k])`` is an unevaluated derivative, for stating claims."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def by(self) -> tuple[Expr, ...]:
        return self.args[1:]


def parts(expr: Basic) -> Iterator[Basic]:
    """Each distinct subexpression once, children first, in time linear in the shared graph."""
    seen: set[Basic] = set()
    stack = [(expr, False)]
    while stack:
        part, expanded = stack.pop()
        if expanded:
            yield part
        elif part not in seen:
            seen.add(part)
            stack.append((part, True))
            stack.extend((arg, False) for arg in reversed(part.args))


def names_in(*exprs: Basic) -> set[str]:
    """The name of every symbol, free or bound."""
    return {part.name for expr in exprs for part in parts(expr) if isinstance(part, Symbol)}


def fresh_index(preferred: str, taken: Iterable[str]) -> Symbol:
    """An index called `preferred`, or else a usual letter that is not taken."""
    taken = set(taken)
    for name in (preferred, *"ijklrst"):
        if name not in taken:
            return index(name)
    return next(index(name) for n in count(1) if (name := f"{preferred}{n}") not in taken)


def substitute(expr: Basic, values: Mapping[Basic, Any]) -> Basic:
    """Replace subexpressions simultaneously, renaming any bound index that would capture."""
    replacements = {old: sympy.S(new) for old, new in values.items()}
    done: dict[Basic, Basic] = dict(replacements)

    def visit(part: Basic) -> Basic:
        if part not in done:
            done[part] = visit_binder(part) if isinstance(part, Binder) else rebuilt(part)
        return done[part]

    def rebuilt(part: Basic) -> Basic:
        args = tuple(map(visit, part.args))
        return part if args == part.args else part.func(*args)

    def visit_binder(binder: Binder) -> Basic:
        free = binder.free_symbols
        live = {old: new for old, new in replacements.items() if old.free_symbols <= free}
        if not live:
            return binder
        incoming = {s.name for new in live.values() for s in new.free_symbols}
        for bound in binder.bound:
            if bound.name in incoming:
                live[bound] = fresh_index(bound.name, names_in(binder, *live.values()))
        return binder.func(*(substitute(arg, live) for arg in binder.args))

    return visit(expr) if replacements else expr
