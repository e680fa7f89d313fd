"""Programs for a formula's value, gradient, Hessian, Hessian-vector product and Jacobian."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from symderive.calculus.expansion import following_recipes
from symderive.calculus.graph import Array, Node, reachable
from symderive.calculus.lowering import Lowered
from symderive.calculus.program import Block, Program, Result
from symderive.calculus.rewriting import rewrite
from symderive.calculus.sweeps import Forward, is_active, partials, reverse
from symderive.core.errors import Unsupported


def program(lowered: Lowered, *wanted: str, by: Collection[str] | None = None) -> Program:
    """The program whose results are `wanted`: value, gradient, hessian, hvp or jacobian.

    The derivatives are by the variables named in `by`, or by all. The program reads them all.
    """
    chosen = tuple(each for each in lowered.variables if by is None or each.name in by)
    derivatives = _Derivatives(lowered, chosen)
    results = tuple(getattr(derivatives, name) for name in wanted)
    directions = derivatives.directions if "hvp" in wanted else ()
    return Program(lowered.graph, lowered.variables, results, directions)


def _lacks_partials(node: Node) -> bool:
    pairs = zip(node.args, partials(node), strict=True) if node.varies else ()
    return any(partial is None and is_active(arg) for arg, partial in pairs)


def _differentiable(blocks: Sequence[Block]) -> list[Block]:
    new = rewrite((block.value for block in blocks), following_recipes(_lacks_partials))
    return [block._replace(value=new[block.value]) for block in blocks]


def _merged(blocks: Iterable[Block]) -> tuple[Block, ...]:
    values: dict[tuple[Node, ...], list[Node]] = defaultdict(list)
    for value, places in blocks:
        values[places].append(value)
    merged = (Block(terms[0].graph.total(terms), places) for places, terms in values.items())
    return tuple(block for block in merged if not block.value.equals(0))


class _Derivatives:
    def __init__(self, lowered: Lowered, variables: tuple[Array, ...]) -> None:
        self.lowered, self.variables = lowered, variables

    def _gradient(self, root: Node) -> tuple[Block, ...]:
        chosen = set(self.variables)
        return _merged(block for block in reverse(root) if block.places[0].attr in chosen)

    @cached_property
    def _blocks(self) -> list[Block]:
        return _differentiable(self.lowered.value.blocks)

    @cached_property
    def value(self) -> Result:
        return self.lowered.value

    @cached_property
    def directions(self) -> tuple[Array, ...]:
        return tuple(
            replace(each, name=f"d{each.name}", role="direction") for each in self.variables
        )

    @cached_property
    def gradient(self) -> Result:
        if self.lowered.value.dimensions:
            raise Unsupported(
                "This formula is an array, and only a scalar has a gradient and a Hessian. "
                "Use its Jacobian."
            )
        return Result("gradient", (self.variables,), self._gradient(self._blocks[0].value))

    @cached_property
    def hvp(self) -> Result:
        graph = self.lowered.graph
        along = dict(zip(self.variables, self.directions, strict=True))
        terms = [
            graph.sum_over(value * graph.load(along[place.attr], *place.args), place.axes)
            for value, (place,) in _differentiable(self.gradient.blocks)
        ]
        return Result("hvp", (self.variables,), self._gradient(graph.total(terms)))

    @cached_property
    def jacobian(self) -> Result:
        if not self.lowered.value.dimensions:
            return replace(self.gradient, name="jacobian")
        chosen = set(self.variables)
        forward = Forward([each.value for each in self._blocks], lambda _, at: at.attr in chosen)
        blocks = _merged(each for block in self._blocks for each in forward.blocks(block))
        return Result("jacobian", (*self.lowered.value.dimensions, self.variables), blocks)

    @cached_property
    def hessian(self) -> Result:
        """The gradient's Jacobian, without the work that only the lower triangle would need."""
        rows = _differentiable(self.gradient.blocks)
        order = {variable: at for at, variable in enumerate(self.variables)}
        first_row: dict[Node, int] = {}
        for value, (place,) in sorted(rows, key=lambda block: order[block.places[0].attr]):
            for node in reachable([value], lambda node: node not in first_row):
                first_row[node] = order[place.attr]
        forward = Forward(
            [row.value for row in rows],
            lambda node, place: order.get(place.attr, -1) >= first_row[node],
        )
        entries = (entry for row in rows for entry in forward.blocks(row))
        upper = (
            each for each in entries if order[each.places[0].attr] <= order[each.places[1].attr]
        )
        return Result("hessian", (self.variables, self.variables), _merged(upper), symmetric=True)
