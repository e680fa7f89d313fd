"""Read one product under sums as a matrix product.

The indices of a product are the nodes of a graph. A factor with two of them is an edge, and one
with a single index sits on a node. A path is then a matrix product and a cycle is a trace.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from sympy import Expr, Mul, Symbol

from symderive.core.arrays import (
    Axis,
    InverseEntry,
    Partial,
    Total,
)
from symderive.core.contractions import (
    Contraction,
    is_whole_axis,
    symbols_in,
)
from symderive.core.typesetting import shapes
from symderive.core.typesetting.shapes import Chain, Form, Transposed, Whole, is_array

if TYPE_CHECKING:
    from symderive.core.typesetting.matrix_view import View

Axes = tuple[Axis, ...]


class NoView(Exception):
    """Indices say this better, or matrices cannot say it."""


def is_linear(shown: Expr, broadcast: bool = False) -> bool:
    """Whether a vector is a combination of vectors, with nothing done to each entry."""
    if shown.is_Add:
        return all(is_linear(t, broadcast) or (broadcast and not is_array(t)) for t in shown.args)
    if shown.is_Mul:
        arrays = list(filter(is_array, shown.args))
        return len(arrays) == 1 and is_linear(arrays[0], broadcast)
    if isinstance(shown, Total):
        return is_linear(shown.body, broadcast)
    return isinstance(shown, shapes.Array | Partial)


class Network:
    """One product as a graph. Walking along it uses up its edges and nodes."""

    def __init__(self, view: View, term: Contraction, axes: Axes) -> None:
        self.view, self.open, self.scalars = view, axes, [term.number]
        if not all(is_whole_axis(each, view.scope) for each in term.limits):
            raise NoView
        self.axes = {each.index: Axis(each.index, each.last + 1) for each in term.limits}
        self.unvisited = list(self.axes)
        self.axes |= {axis.index: axis for axis in axes}
        self.vectors: dict[Symbol, list[Expr]] = defaultdict(list)
        self.edges: list[tuple[frozenset[Symbol], Expr]] = []
        for factor in term.factors:
            nodes = set(self.axes) & symbols_in(factor)
            if len(nodes) > 2:
                raise NoView
            if len(nodes) == 2:
                self.edges.append((frozenset(nodes), factor))
            elif nodes:
                self.vectors[nodes.pop()].append(factor)
            else:
                self.scalars.append(view.scalar(factor))
        self.solves = any(isinstance(factor, InverseEntry) for _, factor in self.edges)

    def shown(self) -> Expr:
        whole = [self._vector(self.open[0].index)] if len(self.open) == 1 else []
        whole += [self._matrix(*(axis.index for axis in self.open))] if len(self.open) == 2 else []
        while self.unvisited:
            self.scalars.append(self._number())
        if self.edges:
            raise NoView
        return Mul(*self.scalars, *whole)

    def _at(self, node: Symbol) -> list[tuple[frozenset[Symbol], Expr]]:
        return [edge for edge in self.edges if node in edge[0]]

    def _weights(self, node: Symbol) -> Expr:
        """The vector on a node, which must be there."""
        factors = self.vectors.pop(node, [])
        if not factors:
            raise NoView
        return self.view.vector(factors, self.axes[node], listed=self.solves)

    def _diagonal(self, node: Symbol) -> list[Expr]:
        factors = self.vectors.pop(node, [])
        return [self.view.diagonal(factors, self.axes[node])] if factors else []

    def _walk(self, start: Symbol) -> tuple[list[Expr], Symbol]:
        """The matrices along the path from `start`, and the node at which it ends."""
        links, node = [], start
        while edges := self._at(node):
            if node != start:
                if len(edges) > 1 or node not in self.unvisited:
                    raise NoView
                self.unvisited.remove(node)
                links += self._diagonal(node)
            self.edges.remove(edges[0])
            (following,) = edges[0][0] - {node}
            links.append(self.view.link(edges[0][1], (self.axes[node], self.axes[following])))
            if (node := following) == start:
                break
        return links, node

    def _column(self, start: Symbol) -> list[Expr]:
        links, end = self._walk(start)
        return self._closed(links, end)

    def _closed(self, links: list[Expr], end: Symbol) -> list[Expr]:
        if links and end not in self.unvisited:
            raise NoView
        if links:
            self.unvisited.remove(end)
        return [*links, self._weights(end)]

    def _vector(self, node: Symbol) -> Expr:
        return self._scaled(node, self._column(node))

    def _scaled(self, node: Symbol, links: list[Expr]) -> Expr:
        return _chain(links) * (self._weights(node) if self.vectors.get(node) else 1)

    def _matrix(self, row: Symbol, column: Symbol) -> Expr:
        direct = [edge for edge in self.edges if edge[0] == {row, column}]
        if len(direct) > 1:
            self.edges = [edge for edge in self.edges if edge not in direct]
            links, end = [Mul(*(self.view.array(f, self.open) for _, f in direct))], column
        else:
            links, end = self._walk(row)
        if end != column:
            return shapes.Outer(self._scaled(row, self._closed(links, end)), self._vector(column))
        return _chain([*self._diagonal(row), *links, *self._diagonal(column)])

    def _number(self) -> Expr:
        start = min(self.unvisited, key=lambda node: len(self._at(node)))
        self.unvisited.remove(start)
        edges = self._at(start)
        if not edges:
            return self._dot(start)
        if len(edges) > 1:
            links, end = self._walk(start)
            if end != start:
                raise NoView
            return shapes.Trace(_chain([*self._diagonal(start), *links]))
        nodes, factor = edges[0]
        (other,) = nodes - {start}
        bare = not (self.vectors.get(start) or self.vectors.get(other)) and self._at(other) == edges
        if bare and factor.is_Pow and factor.exp == 2 and other in self.unvisited:
            self.edges.remove(edges[0])
            self.unvisited.remove(other)
            matrix = self.view.array(factor.base, (self.axes[start], self.axes[other]))
            return shapes.FrobeniusNorm(matrix) ** 2
        row, column = Transposed(self._weights(start)), _chain(self._column(start))
        return Form(row, *(column.args if isinstance(column, Chain) else [column]))

    def _dot(self, node: Symbol) -> Expr:
        factors = self.vectors.get(node, [])
        if len(factors) == 1 and factors[0].is_Pow and factors[0].exp == 2:
            factors = [factors[0].base] * 2
        vectors = [self.view.array(factor, (self.axes[node],)) for factor in factors]
        if len(vectors) == 1 and isinstance(vectors[0], shapes.Diagonal):
            return shapes.Trace(vectors[0].args[0])
        if len(vectors) != 2 or not all(map(is_linear, vectors)):
            raise NoView
        named = all(isinstance(each, Whole) for each in vectors)
        rows = named and any(len(each.args) > 1 for each in vectors)
        if not (self.view.dots or rows or any(each.has(Chain) for each in vectors)):
            raise NoView
        if vectors[0] == vectors[1]:
            return shapes.Norm(vectors[0]) ** 2
        left, right = sorted(vectors, key=lambda each: -len(each.args)) if named else vectors
        return Form(Transposed(left), right)


def _chain(links: list[Expr]) -> Expr:
    links = [each for link in links for each in (link.args if isinstance(link, Chain) else [link])]
    links = [link for link in links if not isinstance(link, shapes.Identity)] or links[:1]
    return links[0] if len(links) == 1 else Chain(*links)
