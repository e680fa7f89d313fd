"""What depends on the data alone is computed once, when the kernel is compiled."""

from __future__ import annotations

import numpy as np

from symderive.calculus.graph import Axis, Node
from symderive.calculus.program import Program
from symderive.calculus.rewriting import rebuilt
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.operations import FUNCTIONS
from symderive.codegen.native.storage import SMALL, aligned_empty
from symderive.codegen.native.tasks import length, longest_first, volume


def is_slow(node: Node) -> bool:
    """Whether it takes longer than a load."""
    return bool(node.bound) or node.op in FUNCTIONS or node.op in ("sqrt", "div")


def hoisted(program: Program, concrete: Concrete) -> Program:
    """Data-only numbers become constants, and slow data-only arrays become data."""

    def scalar_sums(old: Node, args: list[Node]) -> Node:
        node = rebuilt(old, args)
        if node.op == "sum" and not node.axes and old in known:
            pieces = concrete.pieces(node.args[0], node.bound)
            with np.errstate(all="ignore"):
                return node.graph.const(float(sum(piece.sum() for piece in pieces)))
        return node

    known, _ = _data_only(program, concrete)
    if any(node.op == "sum" for node in known):
        program = program.rewritten(scalar_sums)
    known, slow = _data_only(program, concrete)
    wanted, chosen = set(program.roots()), dict[Node, Node]()
    for node in reversed(program.nodes()):
        if node not in wanted or node.op == "const":
            continue
        worthwhile = not node.axes or (node in slow and 0 < volume(node.axes) <= SMALL)
        if node in known and node.kind == "real" and worthwhile:
            if node not in concrete.results:
                concrete.results[node] = _evaluated(node, longest_first(node.axes), concrete)
            chosen[node] = concrete.results[node]
        else:
            wanted.update(node.args)
    if not chosen:
        return program
    return program.rewritten(lambda node, args: chosen.get(node) or rebuilt(node, args))


def _data_only(program: Program, concrete: Concrete) -> tuple[set[Node], set[Node]]:
    """The nodes that the bound data determine, and those of them that are slow."""
    known, slow = set[Node](), set[Node]()
    for node in program.nodes():
        derived = node.op == "load" and node.attr in concrete.derived
        if not node.varies and not derived and known.issuperset(node.args):
            known.add(node)
            if node.axes and (is_slow(node) or not slow.isdisjoint(node.args)):
                slow.add(node)
    return known, slow


def _evaluated(node: Node, axes: tuple[Axis, ...], concrete: Concrete) -> Node:
    graph = node.graph
    if not axes:
        return graph.const(float(concrete.evaluate(node, ())))
    values = aligned_empty(tuple(map(length, axes)))
    values[...] = concrete.evaluate(node, axes)
    return graph.load(concrete.array(values), *map(graph.index, axes))
