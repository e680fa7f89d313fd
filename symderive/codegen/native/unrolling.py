"""Short axes written out term by term, so that their entries live in registers."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product

from symderive.calculus.graph import Axis, Node
from symderive.calculus.program import Block, Program
from symderive.calculus.rewriting import rebuilt, substitute
from symderive.codegen.native.tasks import MATRIX_OPS, length, volume

# The longest axes to write out, tried in turn until the graph grows by no more than the budget.
_LIMITS, _BUDGET = (12, 8, 4, 2), 3000
_FILLS_A_VECTOR = 8


def unrolled(program: Program) -> Program:
    """Axes of no or one position always go, so no loop of a sum is empty."""
    nodes = program.nodes()
    short = _short_axes(nodes)
    if not short and not any(map(_is_empty, nodes)):
        return program

    def rule(old: Node, args: list[Node]) -> Node:
        graph = old.graph
        if _is_empty(old):
            return graph.const(0 if old.kind == "int" else float(old.op == "det"))
        if old.op not in ("sum", "argmax") or old.attr not in short:
            return rebuilt(old, args)
        terms = [substitute(args[0], {old.attr: graph.const(at)}) for at in range(length(old.attr))]
        if not terms:
            return graph.zero if old.op == "sum" else graph.const(0)
        return _total(terms) if old.op == "sum" else _position_of_largest(terms)

    program = program.rewritten(rule)
    results = (
        replace(
            result, blocks=tuple(each for block in result.blocks for each in _cells(block, short))
        )
        for result in program.results
    )
    return replace(program, results=tuple(results))


def _is_empty(node: Node) -> bool:
    """Whether it reads an array or a matrix that has no entries."""
    if node.op == "load":
        return any(size.attr == 0 for size in node.attr.shape)
    return node.op in (*MATRIX_OPS, "scatter") and volume(node.bound) == 0


def _short_axes(nodes: list[Node]) -> set[Axis]:
    uses: dict[frozenset[Axis], int] = {}
    for node in nodes:
        uses[node.axes] = uses.get(node.axes, 0) + 1
    axes = {axis for each in uses for axis in each}.union(*(node.bound for node in nodes))
    inner = {axis for each in uses for axis in each if length(axis) < max(map(length, each))}
    candidates = [axis for axis in axes if axis in inner or length(axis) < _FILLS_A_VECTOR]
    trivial = {axis for axis in axes if length(axis) <= 1}
    # A large table of sums is quicker in tiles than term by term.
    tables = (node.axes for node in nodes if node.op == "sum" and _is_table(node))
    candidates = list(set(candidates).difference(*tables))
    for limit in _LIMITS:
        short = {axis for axis in candidates if length(axis) <= limit} | trivial
        if sum(count * (volume(each & short) - 1) for each, count in uses.items()) <= _BUDGET:
            return short
    return trivial


def _is_table(node: Node) -> bool:
    outermost = all(length(axis) <= length(node.attr) for axis in node.axes)
    return outermost and len(node.axes) > 1 and volume(node.axes) > _LIMITS[0] ** 2


def _total(terms: list[Node]) -> Node:
    """A sum in chains of fused multiply-adds."""
    graph, chains = terms[0].graph, []
    for start in range(0, len(terms), step := math.ceil(len(terms) / (1 + (len(terms) > 6)))):
        total = terms[start]
        for term in terms[start + 1 : start + step]:
            fused = term.op == "mul" and term.axes and term.axes >= total.axes
            total = graph.fma(*term.args, total) if fused else total + term
        chains.append(total)
    return graph.total(chains)


def _position_of_largest(terms: list[Node]) -> Node:
    graph = terms[0].graph
    position, largest = graph.const(0), terms[0]
    for at, term in enumerate(terms[1:], 1):
        larger = graph.lt(largest, term)
        position, largest = graph.select(larger, at, position), graph.select(larger, term, largest)
    return position


def _cells(block: Block, short: set[Axis]) -> list[Block]:
    graph, axes = block.value.graph, [axis for axis in block.axes if axis in short]
    cells = []
    for positions in product(*(range(length(axis)) for axis in axes)):
        at = dict(zip(axes, map(graph.const, positions), strict=True))
        places = tuple(substitute(place, at) for place in block.places)
        cells.append(Block(substitute(block.value, at), places))
    return cells
