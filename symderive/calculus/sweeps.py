"""The reverse sweep, for gradients, and the sparse forward sweep, for Jacobians of blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from symderive.calculus.graph import Axis, Node, axes_of, in_order, reachable
from symderive.calculus.program import Block
from symderive.calculus.rewriting import substitute
from symderive.core.primitives import OPERATIONS

# A differential is the sum of coefficient * basis * d(place), as {(place, basis): coefficient}.
# The place's primed axes are summed over. Only the basis has those, so the chain rule touches only
# the coefficient, and a row of X'WX stays one weight times two entries of X.
Differential = dict[tuple[Node, Node], Node]
Scaling = Callable[[Node], Node]


def is_active(node: Node) -> bool:
    return node.varies and node.kind == "real"


def partials(node: Node) -> Sequence[Node | None]:
    """A primitive's partial derivatives. None is one that only its recipe can give."""
    rule = OPERATIONS[node.op].partials
    found = rule(node.graph, *node.args) if rule else (None,) * len(node.args)
    return found if isinstance(found, tuple) else (found,)


def _times(factor: Node) -> Scaling:
    """Multiplication, in which the zero side of a kink stays zero even against an infinity."""
    graph = factor.graph

    def plain(d: Node) -> Node:
        if factor.op == "div" and factor.args[0].equals(1) and not factor.axes < d.axes:
            return d / factor.args[1]
        return d * factor

    def scaled(d: Node) -> Node:
        if factor.op == "select" and factor.args[1].equals(0):
            return graph.select(factor.args[0], 0, d * factor.args[2])
        if d.op == "select" and d.args[1].equals(0):
            return graph.select(d.args[0], 0, plain(d.args[2]))
        return plain(d)

    return scaled


def _local_rules(node: Node) -> Iterator[tuple[Node, Scaling]]:
    """Each active argument of an elementwise node, with multiplication by its partial."""
    graph, args = node.graph, node.args
    rules: Sequence[Scaling]
    if node.op in ("add", "sub", "neg"):
        rules = {"add": (_same, _same), "sub": (_same, graph.neg), "neg": (graph.neg,)}[node.op]
    elif node.op == "mul" and args[0] is args[1]:
        args, rules = args[:1], ((args[0] * 2).__mul__,)
    elif node.op == "mul":
        rules = (args[1].__mul__, args[0].__mul__)
    elif node.op == "div":
        rules = (lambda d: d / args[1], lambda d: -(d / args[1] * node))
    elif node.op == "select":
        rules = (
            _same,
            lambda d: graph.select(args[0], d, 0),
            lambda d: graph.select(args[0], 0, d),
        )
    elif node.op == "real":
        return iter(())
    else:
        rules = [_times(each or graph.zero) for each in partials(node)]
    return ((arg, rule) for arg, rule in zip(args, rules, strict=True) if is_active(arg))


def _same(node: Node) -> Node:
    return node


def _inverse(node: Node, i: Node, j: Node) -> Node:
    """An entry of the inverse of the matrix that `node` is a function of."""
    return node.graph.make("inverse", (node.args[0], i, j), node.attr)


def _determinant_partial(node: Node) -> Node:
    row, column = map(node.graph.index, node.attr)
    return _inverse(node, column, row) * (node if node.op == "det" else 1)


def reverse(root: Node) -> list[Block]:
    """The gradient of a node that has no axes."""
    graph, blocks = root.graph, []
    pending: dict[Node, list[Node]] = defaultdict(list, {root: [graph.one]})
    for node in reversed(reachable([root], is_active)):
        adjoint = graph.total(pending.pop(node, ()))
        if adjoint.equals(0):
            continue
        if node.op == "load":
            blocks.append(Block(adjoint, (node,)))
        elif node.bound:
            pending[node.args[0]].append(_adjoint_of_body(node, adjoint))
        else:
            for arg, scaled in _local_rules(node):
                extra = node.axes - arg.axes
                share = scaled(adjoint)
                pending[arg].append(graph.sum_over(share, extra) if extra else share)
    return blocks[::-1]


def _adjoint_of_body(node: Node, adjoint: Node) -> Node:
    graph, body = node.graph, node.args[0]
    if node.op == "sum":
        return adjoint
    if node.op == "scatter":
        return graph.sum_over(_gathered_back(node, adjoint), axes_of(node.args[:2]) - body.axes)
    if node.op in ("logdet", "det"):
        return graph.sum_over(adjoint * _determinant_partial(node), set(node.bound) - body.axes)
    batch = body.axes.difference(node.bound)
    inner = [graph.fresh_axis(axis) for axis in node.bound]
    (row, column), (i, j) = map(graph.index, inner), node.args[1:]
    right = graph.sum_over(adjoint * _inverse(node, column, j), j.axes - i.axes - batch)
    share = -graph.sum_over(_inverse(node, i, row) * right, i.axes - batch)
    share = substitute(share, dict(zip(inner, map(graph.index, node.bound), strict=True)))
    return graph.sum_over(share, set(node.bound) - body.axes)


def _gathered_back(node: Node, adjoint: Node) -> Node:
    """A scatter's adjoint, at the position to which each entry of its body went."""
    graph, (body, position, at, length) = node.graph, node.args
    read_along = at.axes - (body.axes | position.axes).difference(node.bound)
    if not read_along:
        return graph.select(graph.eq(position, at), adjoint, 0)
    if at.op == "index":
        return substitute(adjoint, {at.attr: position})
    return graph.make("scatter", (adjoint, at, position, length), in_order(read_along))


class Forward:
    """Differentials of nodes, by the variables for which `needed(node, place)` holds."""

    def __init__(self, roots: Sequence[Node], needed: Callable[[Node, Node], bool]) -> None:
        self._primed: set[Axis] = set()
        self._differentials: dict[Node, Differential] = {}
        for node in reachable(roots, is_active):
            self._differentials[node] = self._differential(node, needed)

    def blocks(self, block: Block) -> Iterator[Block]:
        """The derivatives of a block, each with one more place."""
        for (place, basis), coefficient in self._differentials.get(block.value, {}).items():
            yield Block(coefficient * basis, (*block.places, place))

    def _differential(self, node: Node, needed: Callable[[Node, Node], bool]) -> Differential:
        graph = node.graph
        if node.op == "load":
            return {(node, graph.one): graph.one} if needed(node, node) else {}
        found: Differential = {}

        def add(key: tuple[Node, Node], coefficient: Node) -> None:
            if not coefficient.equals(0):
                found[key] = graph.add(found[key], coefficient) if key in found else coefficient

        if not node.bound:
            for arg, scaled in _local_rules(node):
                for key, coefficient in self._differentials[arg].items():
                    if needed(node, key[0]):
                        add(key, scaled(coefficient))
            return found
        for (place, basis), coefficient in self._differentials[node.args[0]].items():
            if needed(node, place):
                place, term = self._through_binder(node, place, coefficient * basis)
                if term.axes.isdisjoint(self._primed):
                    add((place, graph.one), term)
                else:
                    add((place, term), graph.one)
        return found

    def _through_binder(self, node: Node, place: Node, term: Node) -> tuple[Node, Node]:
        graph = node.graph
        if node.op in ("sum", "logdet", "det"):
            weight = graph.one if node.op == "sum" else _determinant_partial(node)
            return self._summed(place, term * weight, node.bound)
        inner = [graph.fresh_axis(axis) for axis in node.bound]
        moved = dict(zip(node.bound, map(graph.index, inner), strict=True))
        place, term = substitute(place, moved), substitute(term, moved)
        if node.op == "scatter":
            position, at, length = substitute(node.args[1], moved), *node.args[2:]
            if place.axes.isdisjoint(inner):
                return place, graph.make("scatter", (term, position, at, length), tuple(inner))
            return self._summed(place, graph.select(graph.eq(position, at), term, 0), inner)
        (row, column), (i, j) = map(graph.index, inner), node.args[1:]
        place, term = self._summed(place, term * _inverse(node, column, j), inner[1:])
        return self._summed(place, -(_inverse(node, i, row) * term), inner[:1])

    def _summed(self, place: Node, term: Node, axes: Sequence[Axis]) -> tuple[Node, Node]:
        """A sum over axes of a differential's term. Those that move the place become primed."""
        graph = term.graph
        term = graph.sum_over(term, set(axes) - place.axes)
        for axis in axes:
            if axis in place.axes:
                place, term = self._prime(place, term, axis)
        return place, term

    def _prime(self, place: Node, term: Node, axis: Axis) -> tuple[Node, Node]:
        graph = term.graph
        moving = [at for at, index in enumerate(place.args) if axis in index.axes]
        index = place.args[moving[0]]
        gathers = any(each.op == "load" for each in reachable([index]))
        if len(moving) == 1 and gathers and index.axes == {axis}:
            # Gathered entries are collected first, or a second derivative would be n by n.
            target = graph.axis(f"{place.attr.name}_{moving[0]}'", place.attr.shape[moving[0]])
            if target not in place.axes:
                self._primed.add(target)
                indices = [graph.index(target) if each is index else each for each in place.args]
                collected = (term, index, graph.index(target), target.size)
                return graph.load(place.attr, *indices), graph.make("scatter", collected, (axis,))
        primed = graph.axis(f"{axis.name}'", axis.size)
        if primed in place.axes:
            primed = graph.fresh_axis(primed)
        self._primed.add(primed)
        moved = {axis: graph.index(primed)}
        return substitute(place, moved), substitute(term, moved)
