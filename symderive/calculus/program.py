"""What a backend compiles: results, each the sum of blocks of graph nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from symderive.calculus.graph import Array, Axis, Graph, Node, axes_of, in_order, reachable
from symderive.calculus.rewriting import Rule, rewrite


class Block(NamedTuple):
    """``result[places] += value``, at every position along the axes of `places`.

    There is one place for each dimension of the result: a load node that names an entry of one of
    that dimension's arrays, such as b[k] or a[g[i]]. `value` has no other axes, and may lack some.
    """

    value: Node
    places: tuple[Node, ...] = ()

    @property
    def axes(self) -> tuple[Axis, ...]:
        return in_order(axes_of(self.places))


@dataclass(frozen=True)
class Result:
    """An array that starts at zero. Each dimension is some arrays, flattened and laid end to end.

    The blocks of a `symmetric` result are right on and above the diagonal only: a backend may skip
    what falls below it, and finishes by copying the upper triangle over the lower.
    """

    name: str
    dimensions: tuple[tuple[Array, ...], ...]
    blocks: tuple[Block, ...]
    symmetric: bool = False


@dataclass(frozen=True)
class Program:
    """The results of one call. A Hessian-vector product also reads `directions`, one a variable."""

    graph: Graph
    variables: tuple[Array, ...]
    results: tuple[Result, ...]
    directions: tuple[Array, ...] = ()

    def roots(self) -> Iterator[Node]:
        """The value of every block, and the indices of its places."""
        for result in self.results:
            for block in result.blocks:
                yield block.value
                for place in block.places:
                    yield from place.args

    def nodes(self) -> list[Node]:
        return reachable(self.roots())

    def rewritten(self, rule: Rule) -> Program:
        new = rewrite(self.roots(), rule)

        def moved(block: Block) -> Block:
            places = (
                self.graph.load(at.attr, *map(new.__getitem__, at.args)) for at in block.places
            )
            return Block(new[block.value], tuple(places))

        results = (replace(each, blocks=tuple(map(moved, each.blocks))) for each in self.results)
        return replace(self, results=tuple(results))

    def offsets(self, dimension: tuple[Array, ...]) -> list[Node]:
        """Where each array starts along a dimension, and then the dimension's length."""
        starts = [self.graph.const(0)]
        for array in dimension:
            starts.append(starts[-1] + math.prod(array.shape))
        return starts

    def placed(self, result: Result) -> Iterator[tuple[Block, list[Node]]]:
        """Each block, with its position along every dimension of the result."""
        starts = [dict(zip(each, self.offsets(each), strict=False)) for each in result.dimensions]
        for block in result.blocks:
            pairs = zip(starts, block.places, strict=True)
            yield block, [start[place.attr] + flat_index(place) for start, place in pairs]


def flat_index(place: Node) -> Node:
    """The row-major position of a load within its own array."""
    return row_major(place.args, place.attr.shape) if place.args else place.graph.const(0)


def row_major(indices: Sequence[Node], shape: Sequence[Node]) -> Node:
    position = indices[0]
    for index, length in zip(indices[1:], shape[1:], strict=True):
        position = position * length + index
    return position
