"""Sums over rows that reduce to sufficient statistics.

A product of two forms that are linear in some columns of data has the same sum over the rows of
those columns as over the rows of their triangular factor R. The columns are centred before they
are factorised, and the forms are never multiplied out, so a large offset costs no digits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symderive.calculus.graph import Axis, Node, in_order, reachable
from symderive.calculus.program import Program
from symderive.calculus.rewriting import rebuilt
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.householder import triangular_factor
from symderive.codegen.native.operations import FUNCTIONS
from symderive.codegen.native.storage import PIECE
from symderive.codegen.native.tasks import cell, length, volume

# Shorter sums are done sooner than they are reduced.
_FEWEST_ROWS, _ROWS_FOR_EACH_COLUMN, _MOST_COLUMNS = 64, 8, 512
_MOST_STEPS = 400

# Gives the node that stands for a column of data.
Columns = Callable[[Node], Node]


class _NotLinear(Exception):
    pass


class _Product(NamedTuple):
    """``scale * (weight * left) * right``. The weight is data, and the two forms are linear."""

    scale: Node
    weight: Node
    left: Node
    right: Node


class _Term(NamedTuple):
    """`scale` times `node`, which is `product` if it has that form."""

    scale: Node
    node: Node
    product: _Product | None


def reduced(program: Program, concrete: Concrete) -> Program:
    """Reduce each long sum that can be. From the others, take out slow terms of data alone."""

    def rule(old: Node, args: list[Node]) -> Node:
        node = rebuilt(old, args)
        if node.op != "sum" or not node.varies or length(node.attr) < _FEWEST_ROWS:
            return node
        return _Sum(node, concrete).reduced()

    return program.rewritten(rule)


class _Sum:
    def __init__(self, node: Node, concrete: Concrete) -> None:
        self.node, self.axis, self.graph, self.concrete = node, node.attr, node.graph, concrete
        self._steps = 0

    def reduced(self) -> Node:
        try:
            terms = self._terms(self.node.args[0], self.graph.one)
        except _NotLinear:
            return self.node
        varying = [term for term in terms if term.node.varies and self.axis in term.node.axes]
        if not varying:
            return self._separately(terms)
        if all(term.product for term in varying) and (total := self._from_statistics(varying)):
            apart = [term for term in terms if term not in varying]
            return total + self._separately(apart)
        apart = [term for term in terms if self._is_slow_data(term.node)]
        if not apart:
            return self.node
        rest = self.graph.total([term.scale * term.node for term in terms if term not in apart])
        return self.graph.sum(rest, self.axis) + self._separately(apart)

    def _separately(self, terms: Sequence[_Term]) -> Node:
        return self.graph.total([self.graph.sum(node, self.axis) * by for by, node, _ in terms])

    def _is_slow_data(self, node: Node) -> bool:
        moving = reachable([node], lambda each: self.axis in each.axes and not each.varies)
        return any(each.op in FUNCTIONS for each in moving)

    def _count_step(self) -> None:
        """Shared nodes are visited again on each path, so the search is cut short."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _NotLinear

    def _terms(self, node: Node, scale: Node) -> list[_Term]:
        """The summand, split no further than it must be."""
        self._count_step()
        if self.axis not in node.axes or not node.varies:
            return [_Term(scale, node, None)]
        if product := self._product(node):
            if product.left is self.graph.one:
                return [_Term(scale * product.scale, product.right, None)]
            return [_Term(scale, node, product)]
        a, b = node.args[0], node.args[-1]
        if node.op in ("add", "sub"):
            return self._terms(a, scale) + self._terms(b, scale if node.op == "add" else -scale)
        if node.op == "neg":
            return self._terms(a, -scale)
        if node.op in ("mul", "div") and self.axis not in b.axes:
            return self._terms(a, self.graph.make(node.op, (scale, b)))
        if node.op == "mul" and self.axis not in a.axes:
            return self._terms(b, scale * a)
        return [_Term(scale, node, None)]

    def _product(self, node: Node) -> _Product | None:
        graph, axis = self.graph, self.axis
        scale, weight, forms, stack = graph.one, graph.one, list[Node](), [node]
        while stack and len(forms) <= 2:
            self._count_step()
            part = stack.pop()
            if axis not in part.axes:
                scale = scale * part
            elif not part.varies:
                weight = weight * part
            elif part.op == "mul":
                stack.extend(part.args)
            elif part.op == "div" and not (part.args[1].varies and axis in part.args[1].axes):
                stack.extend((part.args[0], 1 / part.args[1]))
            else:
                forms.append(part)
        if len(forms) > 2:
            return None
        if len(forms) < 2:
            forms, weight = [*(forms or [graph.one]), weight], graph.one
        product = _Product(scale, weight, *forms)
        return product if self._columns(product) else None

    def _columns(self, product: _Product) -> list[Node]:
        """The columns that both forms are linear in. Empty if they are not."""
        found = [self.graph.one]

        def note(column: Node) -> Node:
            found.append(column)
            return column

        try:
            _Linear(self.axis, note).form(product.left, product.weight)
            _Linear(self.axis, note).form(product.right, self.graph.one)
        except _NotLinear:
            return []
        return found

    def _from_statistics(self, terms: Sequence[_Term]) -> Node | None:
        graph, rows = self.graph, length(self.axis)
        products = [(term.scale, term.product) for term in terms if term.product]
        found = {column for _, product in products for column in self._columns(product)}
        columns = sorted(found - {graph.one}, key=lambda column: column.number)
        width = 1 + sum(volume(column.axes - {self.axis}) for column in columns)
        if not 1 < width <= min(_MOST_COLUMNS, rows // _ROWS_FOR_EACH_COLUMN):
            return None
        if (key := (self.axis, *columns)) not in self.concrete.results:
            self.concrete.results[key] = _factorise(columns, self.axis, width, self.concrete)
        if (statistics := self.concrete.results[key]) is None:
            return None
        short, first, means, centred = statistics

        def on_short_rows(form: Node, weight: Node) -> Node:
            at_means = _Linear(self.axis, means.__getitem__).form(form, weight)
            return first * at_means + _Linear(self.axis, centred.__getitem__).form(form, weight)

        sums = [
            graph.sum(on_short_rows(left, weight) * on_short_rows(right, graph.one), short)
            * (scale * outer)
            for outer, (scale, weight, left, right) in products
        ]
        return graph.total(sums)


class _Linear:
    """Rewrites forms that are linear in columns of data, with `columns` in place of those."""

    def __init__(self, axis: Axis, columns: Columns) -> None:
        self._axis, self._columns, self._steps = axis, columns, 0

    def form(self, node: Node, weight: Node) -> Node:
        """`node` times `weight`, where the weight goes into the columns."""
        graph, axis = node.graph, self._axis
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _NotLinear
        if axis not in node.axes:
            return node * self._columns(weight)
        if not node.varies:
            return self._columns(node * weight)
        if node.op in ("add", "sub", "neg") or (node.op == "sum" and node.attr not in weight.axes):
            return graph.make(node.op, [self.form(arg, weight) for arg in node.args], node.attr)
        orders = {"mul": (node.args, node.args[::-1]), "div": (node.args,)}
        for a, b in orders.get(node.op, ()):
            if axis not in b.axes:
                return graph.make(node.op, (self.form(a, weight), b))
            if not b.varies:
                return self.form(a, graph.make(node.op, (weight, b)))
        raise _NotLinear


def _factorise(
    columns: Sequence[Node], axis: Axis, width: int, concrete: Concrete
) -> tuple[Axis, Node, dict[Node, Node], dict[Node, Node]] | None:
    """R's axis, R's column for a constant, and each column's mean and centred column of R."""
    graph, step = concrete.graph, max(4 * width, PIECE // width)
    others = [in_order(column.axes - {axis}) for column in columns]
    sources = [
        concrete.pieces(c, (axis, *axes), step) for c, axes in zip(columns, others, strict=True)
    ]
    triangle, centre = np.zeros((0, width)), None
    for pieces in zip(*sources, strict=True):
        rows = np.hstack([np.ones((len(pieces[0]), 1)), *(p.reshape(len(p), -1) for p in pieces)])
        largest = np.maximum(rows.max(axis=0), -rows.min(axis=0))
        if not np.all((largest == 0) | ((largest > 1e-100) & (largest < 1e100))):
            return None
        # Any point near the mean will do, since R's first row holds what is left of it.
        centre = np.r_[0, rows[:, 1:].mean(axis=0)] if centre is None else centre
        rows -= centre
        triangle = triangular_factor(np.vstack([triangle, triangular_factor(rows)]))
    short = graph.axis("statistic", graph.const(width))
    factor, centres = concrete.array(triangle.T.copy()), concrete.array(np.asarray(centre))
    means, centred, start = {graph.one: graph.one}, {graph.one: graph.zero}, 1
    for column, axes in zip(columns, others, strict=True):
        at = cell(graph, axes) + start
        means[column] = graph.load(centres, at)
        centred[column] = graph.load(factor, at, graph.index(short))
        start += volume(axes)
    return short, graph.load(factor, graph.const(0), graph.index(short)), means, centred
