"""What depends on the data alone is computed once, when the kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from symderive.calculus.graph import Array, Node, reachable
from symderive.calculus.program import Block, Program, Result
from symderive.calculus.rewriting import rebuilt
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.operations import FUNCTIONS
from symderive.codegen.native.storage import PIECE, SMALL, aligned_empty
from symderive.codegen.native.tasks import length, longest_first, volume


def _is_slow(node: Node) -> bool:
    """Whether it takes longer than a load."""
    return bool(node.bound) or node.op in FUNCTIONS or node.op in ("sqrt", "div")


def hoisted(program: Program, concrete: Concrete, run: Callable[[Program], np.ndarray]) -> Program:
    """Data-only numbers become constants, and slow data-only arrays become data.

    Large ones go to `run`, which compiles them, because NumPy would need large temporaries.
    """
    known, slow = _data_only(program, concrete)
    wanted, chosen = set(program.roots()), dict[Node, Node]()
    for node in reversed(program.nodes()):
        if node not in wanted or node.op == "const":
            continue
        worthwhile = not node.axes or (node in slow and 0 < volume(node.axes) <= SMALL)
        if node in known and node.kind == "real" and worthwhile:
            if node not in concrete.results:
                concrete.results[node] = _evaluated(node, concrete, run)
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
            if node.axes and (_is_slow(node) or not slow.isdisjoint(node.args)):
                slow.add(node)
    return known, slow


def _evaluated(node: Node, concrete: Concrete, run: Callable[[Program], np.ndarray]) -> Node:
    graph, axes = node.graph, longest_first(node.axes)
    indices, values = [*map(graph.index, axes)], aligned_empty(tuple(map(length, axes)))
    if max(volume(part.axes) for part in reachable([node])) <= PIECE:
        values[...] = concrete.evaluate(node, axes)
    else:
        sides = [Array(axis.name, (axis.size,), "result") for axis in axes]
        block = Block(node, tuple(map(graph.load, sides, indices)))
        result = Result("value", tuple((side,) for side in sides), (block,))
        values[...] = run(Program(graph, (), (result,))).reshape(values.shape)
    return graph.load(concrete.array(values), *indices) if axes else graph.const(float(values))
