"""A Python module of functions, one for each program, on NumPy, JAX or PyTorch."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from types import MappingProxyType
from typing import Any

import numpy as np

from symderive.calculus.contractions import pairwise
from symderive.calculus.expansion import following_recipes
from symderive.calculus.graph import Array, Axis, Node, reachable
from symderive.calculus.program import Block, Program, Result, flat_index
from symderive.calculus.rewriting import rebuilt, rewrite
from symderive.codegen.targets.array_code import ArrayWriter
from symderive.codegen.targets.dialects import DIALECTS, NUMPY, Dialect
from symderive.codegen.targets.expressions import SUM, with_helpers, wrapped
from symderive.codegen.targets.signature import Signature, recipe_program

_MOST_TIDIED = 500
_TEMPORARY = re.compile(r"\bv\d+\b")


def module(dialect: Dialect, functions: Sequence[str], docstring: str = "") -> str:
    """The functions, after the imports and the helpers that they need."""

    def define(name: str) -> str:
        return dialect.helpers.get(name) or _recipe(dialect.name, name[1:])

    body = "\n\n\n".join(with_helpers(functions, r"\b(_\w+)\(", define))
    used = body + dialect.setup
    imports = "\n".join(line for name, line in dialect.imports.items() if f"{name}." in used)
    head = [f'"""{docstring}"""' if docstring else "", imports, dialect.setup]
    return "\n\n".join(filter(None, head)) + f"\n\n\n{body}\n"


def loaded(function: str) -> Any:
    """The NumPy function that this text defines. The text is ours: it holds no user's words."""
    namespace: dict[str, Any] = {}
    exec(compile(module(NUMPY, [function]), "<symderive>", "exec"), namespace)
    return np.errstate(all="ignore")(namespace[re.findall(r"def (\w+)", function)[0]])


def function(
    name: str,
    program: Program,
    signature: Signature,
    dialect: Dialect,
    summary: str = "",
    defaults: Mapping[str, object] = MappingProxyType({}),
) -> str:
    """A function of the signature's arguments that returns the program's results."""
    program = _prepared(program, dialect)
    writer = ArrayWriter(dialect, signature, _roots(program))
    assembly = _Assembly(writer, program)
    values = [assembly.result(result) for result in program.results]
    ending = [*assembly.lines, "return " + ", ".join(values)]
    lines = _body(writer, ending)
    return _definition(name, lines, signature, dialect, summary, defaults)


def function_of_node(
    node: Node, axes: Sequence[Axis], signature: Signature, dialect: Dialect
) -> str:
    """A function that returns any node, ready to broadcast against an array with `axes`."""
    writer = ArrayWriter(dialect, signature, [rewrite([node], pairwise)[node]])
    ending = [f"return {writer.aligned(writer.roots[0], axes).text}"]
    return _definition("node", _body(writer, ending), signature, dialect)


def _definition(
    name: str,
    lines: Sequence[str],
    signature: Signature,
    dialect: Dialect,
    summary: str = "",
    defaults: Mapping[str, object] = MappingProxyType({}),
) -> str:
    names = [*signature.names.values(), *map(signature.sizes.__getitem__, signature.loose_sizes)]
    arguments = [each for each in names if each not in defaults]
    arguments += [f"{each}={defaults[each]!r}" for each in names if each in defaults]
    body = [
        *([f'"""{summary}"""'] if summary else []),
        *_preamble(signature, dialect, lines),
        *lines,
    ]
    return _with_head(name, arguments, body, dialect)


def _with_head(name: str, arguments: Sequence[str], lines: Sequence[str], dialect: Dialect) -> str:
    body = "\n".join(lines).replace("\n", "\n    ")
    decorator = dialect.quiet if "where(" in body or "expm1(" in body else ""
    return f"{decorator}{wrapped(f'def {name}(', arguments, '):')}\n    {body}"


def _prepared(program: Program, dialect: Dialect) -> Program:
    ops = {node.op for node in program.nodes()}
    if ops.intersection(dialect.inlined):
        program = program.rewritten(following_recipes(lambda node: node.op in dialect.inlined))
    return program.rewritten(pairwise) if "sum" in ops else program


def _roots(program: Program) -> Iterator[Node]:
    """The roots, with the entries that a symmetric result holds twice counted twice."""
    yield from program.roots()
    for result in program.results:
        if result.symmetric:
            yield from (value for value, places in result.blocks if places[0] is not places[1])


@cache
def _recipe(target: str, name: str) -> str:
    dialect, program = DIALECTS[target], recipe_program(name)
    if dialect.is_differentiated:
        program = program.rewritten(_with_one_sided_abs)
    signature = Signature(program.graph, program.variables)
    (value,) = _prepared(program, dialect).roots()
    writer = ArrayWriter(dialect, signature, [value])
    ending = [f"return {writer.code(value).text}"]
    return _with_head(f"_{name}", list(signature.names.values()), _body(writer, ending), dialect)


def _with_one_sided_abs(node: Node, args: list[Node]) -> Node:
    """A recipe is smooth across 0 only if its absolute value takes the side that its tests do."""
    if node.op == "abs":
        return node.graph.select(node.graph.lt(0, args[0]), args[0], -args[0])
    return rebuilt(node, args)


def _body(writer: ArrayWriter, ending: Sequence[str]) -> list[str]:
    """The statements that the ending needs, and the ending. Slices and products leave some unused.

    A name is used again once its array is finished with, which hands the memory back.
    """
    if not writer.has_axes and len(writer.statements) > _MOST_TIDIED:
        return [*(f"{name} = {text}" for name, text in writer.statements), *ending]
    needed, kept = set(_TEMPORARY.findall("\n".join(ending))), []
    for name, text in reversed(writer.statements):
        if name in needed:
            last_uses = sorted(set(_TEMPORARY.findall(text)) - needed)
            needed.update(last_uses)
            kept.append((name, text, last_uses))
    names: dict[str, str] = {}
    free, fresh, lines = list[str](), (f"v{k}" for k in count(1)), []

    def renamed(text: str) -> str:
        return _TEMPORARY.sub(lambda found: names[found[0]], text)

    for name, text, last_uses in reversed(kept):
        free += [names[each] for each in last_uses]
        names[name] = free.pop() if free else next(fresh)
        lines.append(f"{names[name]} = {renamed(text)}")
    return [*lines, *map(renamed, ending)]


def _preamble(signature: Signature, dialect: Dialect, lines: Sequence[str]) -> Iterator[str]:
    words = set(re.findall(r"\b(?:batch|n_\w*)", "\n".join(lines)))
    shapes = []
    for array, name in signature.names.items():
        if array.kind == "real" or array.shape:
            yield f"{name} = {dialect.real if array.kind == 'real' else '_whole'}({name})"
        if _may_be_batched(array):
            shapes.append(f"{name}.shape" + (f"[:-{len(array.shape)}]" if array.shape else ""))
    for size, (array, at) in signature.shaped.items():
        if signature.sizes[size] in words:
            yield f"{signature.sizes[size]} = {signature.names[array]}.shape[{at}]"
    scalars = [shape.removesuffix(".shape") for shape in shapes if shape.endswith(".shape")]
    if "batch" in words and dialect is NUMPY and 1 < len(shapes) == len(scalars) <= 32:
        yield wrapped("batch = np.broadcast(", scalars, ").shape")
    elif "batch" in words and len(shapes) > 1:
        yield wrapped(f"batch = {dialect.xp}.broadcast_shapes(", shapes, ")")
    elif "batch" in words:
        yield f"batch = {shapes[0] if shapes else '()'}"


def _may_be_batched(array: Array) -> bool:
    return array.role != "data" or (array.kind == "real" and not array.shape)


class _Assembly:
    """The statements that put blocks together into results."""

    def __init__(self, writer: ArrayWriter, program: Program) -> None:
        self.writer, self.program = writer, program
        self.lines: list[str] = []

    def result(self, result: Result) -> str:
        writer = self.writer
        if not result.dimensions:
            return self._scalar(result.blocks[0].value)
        lengths = [self.program.offsets(dimension)[-1] for dimension in result.dimensions]
        placed = list(self.program.placed(result))
        is_listed = all(node.op == "const" for _, at in placed for node in at + lengths)
        if is_listed and placed and math.prod(n.attr for n in lengths) <= 4 * len(placed) + 64:
            return self._listed(placed, lengths, result.symmetric)
        self.lines.append(f"out = {writer.zeros(f'batch + {writer.shape(lengths)}')}")
        for block, positions in placed:
            self._add(block, positions, lengths, result.dimensions)
        value = "_mirror(out)" if result.symmetric else "out"
        if len(self.program.results) > 1:
            self.lines.append(f"{result.name} = {value}")
        return result.name if len(self.program.results) > 1 else value

    def _scalar(self, value: Node) -> str:
        """The value, as a new array with the whole batch's shape."""
        code, signature = self.writer.code(value), self.writer.signature
        read = {node.attr for node in reachable([value]) if node.op == "load"}
        if (
            value.args
            and value.op != "load"
            and all(each in read for each in signature.arrays if _may_be_batched(each))
        ):
            return code.text
        return f"{code.at_least(SUM)} + {self.writer.zeros('batch')}"

    def _listed(
        self, placed: list[tuple[Block, list[Node]]], lengths: list[Node], symmetric: bool
    ) -> str:
        shape = [length.attr for length in lengths]
        entries = ["0.0"] * math.prod(shape)
        for block, positions in placed:
            at = [position.attr for position in positions]
            if symmetric and at[0] > at[1]:
                continue
            for indices in (at, at[::-1]) if symmetric else (at,):
                flat = 0
                for index, length in zip(indices, shape, strict=True):
                    flat = flat * length + index
                entries[flat] = self.writer.code(block.value).text
        return wrapped(f"_stack(batch, {self.writer.shape(lengths)}, [", entries, "])")

    def _add(
        self,
        block: Block,
        positions: list[Node],
        lengths: list[Node],
        dimensions: Sequence[tuple[Array, ...]],
    ) -> None:
        writer = self.writer
        if (sliced := writer.slices(positions, lengths)) is not None:
            marks, held = sliced
            value = writer.aligned(block.value, held)
        else:
            marks, sizes, flat = [], [], self.program.graph.const(0)
            for place, dimension in zip(block.places, dimensions, strict=True):
                first = self.program.offsets(dimension)[dimension.index(place.attr)]
                sizes.append(math.prod(place.attr.shape, start=first.graph.const(1)))
                marks.append(f"{writer.length(first)}:{writer.length(first + sizes[-1])}")
                flat = flat * sizes[-1] + flat_index(place)
            value = writer.scattered(block.value, flat, (), block.axes, writer.shape(sizes))
        at = ", ".join(["...", *marks])
        self.lines.append(writer.dialect.add_to.format(at=at, value=value.text))
