"""What names and their indices stand for while a syntax tree is read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Axis, Element, index, symbol
from symderive.core.errors import InputError
from symderive.notation import tree
from symderive.notation.meaning import numbers
from symderive.notation.meaning.axes import Axes, is_unnamed
from symderive.notation.meaning.matrices import Matrices, Value, rank_in_words
from symderive.notation.meaning.namespace import Namespace, index_names

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "oo": sympy.oo, "inf": sympy.oo}
_RELATIONS = {
    "=": sympy.Eq,
    "≠": sympy.Ne,
    "<": sympy.Lt,
    "≤": sympy.Le,
    ">": sympy.Gt,
    "≥": sympy.Ge,
}
_CONNECTIVES = {"and": sympy.And, "or": sympy.Or, "not": sympy.Not}


class Limited(NamedTuple):
    """An index with explicit limits that ran along an array's dimension."""

    dimension: Expr
    first: Expr
    last: Expr


@contextmanager
def located(node: tree.Node | None = None, source: str | None = None) -> Iterator[None]:
    """Give an error that has no place yet the span of `node` and the text `source`."""
    try:
        yield
    except InputError as error:
        if error.span is None and node is not None and node.span != tree.NOWHERE:
            error.span = node.span
        error.source = error.source or source
        raise


class NameReader:
    """Names and their indices. `Reader` adds the operations."""

    def __init__(self, names: Namespace) -> None:
        self.names = names
        self.axes = Axes()
        self.matrices = Matrices(self.axes)
        self.latex = False
        self.used: dict[str, None] = {}
        self.limited: list[Limited] = []
        self.gathers: list[tuple[Expr, str, str]] = []
        self._dimensions: dict[str, list[Expr]] = {}
        self._local: dict[str, Expr] = {}
        self._limits: dict[Expr, tuple[Expr, Expr]] = {}
        self._known: dict[int, tuple[tree.Node, Value]] = {}
        self._defined: dict[str, Value | None] = {}

    def read(self, node: tree.Node) -> Value:
        raise NotImplementedError

    def value(self, node: tree.Node) -> Value:
        if id(node) not in self._known:
            try:
                found = self.read(node)
            except InputError:
                with located(node):
                    raise
            self._known[id(node)] = node, found
        return self._known[id(node)][1]

    def scalar(self, node: tree.Node) -> Expr:
        found = self.value(node)
        if found.axes:
            raise InputError(
                f"This is {rank_in_words(found.rank)}, and a scalar is needed.",
                "Index it, or sum it with sum(...).",
                node.span,
            )
        return found.body

    def condition(self, node: tree.Node) -> Value:
        """A Value whose body is a SymPy Boolean."""
        if isinstance(node, tree.Logic):
            operands = [self.condition(each) for each in node.operands]
            return self.matrices.elementwise(_CONNECTIVES[node.connective], operands)
        if not isinstance(node, tree.Chain) or any(
            s.relation not in _RELATIONS for s in node.signs
        ):
            raise InputError("This is not a condition.", "Compare, as in z > 0.", node.span)

        def links(*sides: Expr) -> Basic:
            pairs = zip(node.signs, sides, sides[1:], strict=False)
            return sympy.And(*(_RELATIONS[sign.relation](a, b) for sign, a, b in pairs))

        return self.matrices.elementwise(links, [self.value(side) for side in node.sides])

    @contextmanager
    def binding(
        self,
        local: Mapping[str, Expr],
        limits: tuple[Expr, Expr] | None = None,
        afresh: bool = False,
    ) -> Iterator[None]:
        """Read with these names standing for indices or arguments."""
        saved = self._local, self._limits, self._known
        self._local = dict(local) if afresh else self._local | dict(local)
        kept = {} if afresh else self._limits
        self._limits = {
            running: ends for running, ends in kept.items() if running.name not in local
        }
        self._limits |= dict.fromkeys(local.values(), limits) if limits else {}
        self._known = {}
        try:
            yield
        finally:
            self._local, self._limits, self._known = saved

    def axis(self, name: str) -> Axis:
        """The axis of this name, as something runs over it."""
        self.axes.running.add(name)
        return Axis(index(name), self.axes.named(name))

    def as_size(self, length: Expr) -> Expr:
        whole = length.xreplace(dict.fromkeys(length.free_symbols, sympy.Dummy(integer=True)))
        if not whole.is_integer or (length.is_number and length < 1):
            raise InputError("An axis has a positive whole size.", "Correct its range.")
        for each in length.free_symbols:
            if not each.is_integer:
                raise self.names.make_size(each.name)
        return length

    def free_axes(self, root: tree.Node, even_running: bool = False) -> list[Axis]:
        """The axes of the indices that nothing binds, in order of appearance."""
        done: dict[int, dict[str, None]] = {}

        def free(node: tree.Node) -> dict[str, None]:
            if id(node) not in done:
                found: dict[str, None] = {}
                if isinstance(node, tree.Index):
                    found = {name: None for at in node.indices for name in index_names(at)}
                for child in tree.children(node):
                    found |= free(child)
                for child in tree.children(node):
                    if isinstance(child, tree.Range) and child.variable:
                        found.pop(tree.flat_name(child.variable) or "", None)
                done[id(node)] = found
            return done[id(node)]

        if not self.names.axis_names:
            return []
        unbound = (name for name in free(root) if even_running or name not in self._local)
        return [self.axis(name) for name in unbound if self.names.is_index(name)]

    def dimensions(self, name: str) -> list[Expr]:
        if name not in self._dimensions:
            rank = self.names.ranks.get(name, 0)
            self._dimensions[name] = [self.axes.anonymous() for _ in range(rank)]
        return self._dimensions[name]

    def name(self, name: str) -> Value:
        names = self.names
        if name in self._local:
            return Value(self._local[name])
        if name in names.definitions:
            return self.defined(name)
        if name not in names.declared and name not in names.ranks:
            axis_name = name.removeprefix("n_") if name not in names.axis_names else name
            if axis_name in names.axis_names:
                return Value(self.axes.named(axis_name))
            if name not in names.written_symbols:
                if name in _CONSTANTS:
                    return Value(_CONSTANTS[name])
                if name == "I" and names.uses_matrices:
                    return self.matrices.identity(self.axes.anonymous())
        if name not in self.used and name not in names.declared:
            self._refuse_ambiguous(name)
        self.used[name] = None
        axes = tuple(map(self.axes.fresh, self.dimensions(name)))
        return Value(
            Element(symbol(name), *(a.index for a in axes)) if axes else symbol(name), axes
        )

    def _refuse_ambiguous(self, name: str) -> None:
        if not self.latex and name not in self.names.written_symbols:
            if factors := self.names.other_reading(name):
                raise InputError(
                    f"{name} could be one name, or the product {' * '.join(factors)}.",
                    f"Write {' '.join(factors)} for the product, or declare it: where {name}.",
                )

    def defined(self, name: str, *arguments: Expr) -> Value:
        definition = self.names.definitions[name]
        if len(arguments) != len(definition.arguments):
            called = f"{name}({', '.join(definition.arguments)})"
            raise InputError(f"{name} is defined as {called}.", "Give it those arguments.")
        if name in self._defined:
            if found := self._defined[name]:
                return found
            raise InputError(
                f"{name} is defined in terms of itself.", "Write the recursion with ~."
            )
        self._defined[name] = None
        axes = tuple(map(self.axis, definition.indices))
        local = {axis.index.name: axis.index for axis in axes}
        with self.binding(
            local | dict(zip(definition.arguments, arguments, strict=True)), afresh=True
        ):
            unbound = {axis.index.name: axis.index for axis in self.free_axes(definition.body)}
            with self.binding(unbound):
                body = self.value(definition.body)
        found = self.matrices.apart(body._replace(axes=axes + body.axes)) if axes else body
        self._defined[name] = found
        if arguments:
            del self._defined[name]
        return found

    def indexed(self, base: tree.Node, positions: tuple[tree.Node, ...]) -> Value:
        array = self.value(base)
        if len(positions) > array.rank:
            raise InputError(
                f"This is {rank_in_words(array.rank)}, so it cannot take {len(positions)} indices.",
                "Check its declaration. Round brackets are for grouping.",
            )
        kept: list[Axis] = []
        places = []
        for node, axis in zip(positions, array.axes, strict=False):
            place = self.matrices.apart(self.value(node))
            with located(node):
                self._runs_along(place.body, axis.size, tree.flat_name(base) or "")
            places.append(place.body)
            kept += place.axes
        element = array.at(*places)
        return Value(element.body, (*kept, *element.axes))

    def _runs_along(self, position: Expr, dimension: Expr, array: str) -> None:
        if position in self._limits:
            if not is_unnamed(position):
                self.axes.suggested.setdefault(dimension, position.name)
            self.limited.append(Limited(dimension, *self._limits[position]))
        elif position.is_Symbol and position.is_integer and position.name in self._local:
            self.axes.unify(self.axes.named(position.name), dimension)
        elif position.is_Symbol or isinstance(position, Element):
            self.gathers.append((dimension, array, getattr(position, "array", position).name))
        for term in sympy.Add.make_args(sympy.expand_mul(position)):
            weight, atom = term.as_coeff_Mul()
            factors = sympy.Mul.make_args(atom)
            plain = all(f == 1 or f.is_Symbol or isinstance(f, Element) for f in factors)
            if not (weight.is_Integer and plain):
                raise InputError(
                    "An index must be a whole number.", "Use an index, a shift or an index array."
                )

    def number(self, value: tree.Number) -> Value:
        return Value(numbers.real(sympy.Rational(value.value.numerator, value.value.denominator)))
