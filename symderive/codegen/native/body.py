"""A program's code at one point, or at one point in each lane."""

from __future__ import annotations

import ctypes
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from symderive.calculus.expansion import following_recipes
from symderive.calculus.graph import BINDERS, Array, Node, reachable
from symderive.calculus.program import Block, Program, Result, flat_index, row_major
from symderive.calculus.rewriting import rebuilt
from symderive.codegen.native.assembly import POINTER, Module, Value
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.gram import with_merged_products
from symderive.codegen.native.hoisting import hoisted
from symderive.codegen.native.jit import MachineCode
from symderive.codegen.native.memory import Arena, Buffer
from symderive.codegen.native.operations import FUNCTIONS, PRIMITIVES
from symderive.codegen.native.schedule import run, run_ready
from symderive.codegen.native.scope import Frame, Scope
from symderive.codegen.native.statistics import reduced
from symderive.codegen.native.tasks import Task, longest_first, volume, work
from symderive.codegen.native.unrolling import unrolled
from symderive.core import limits
from symderive.core.errors import LimitError

_MOST_INLINED_FUNCTIONS, _BAND = 40, 32
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "fma")
# The last bit of these operations' arguments can decide a branch, a pole or the edge of a domain.
_SENSITIVE = ("lt", "le", "eq", "ne", "floor", "integer", "asin", "acos", "acosh", "atanh")
_SENSITIVE_AT_ZERO = ("sqrt", "log", "log1p", "pow")


def size_of(arrays: Sequence[Array]) -> int:
    return sum(math.prod(size.attr for size in array.shape) for array in arrays)


def _offsets(arrays: Sequence[Array]) -> dict[Array, int]:
    starts = accumulate((size_of([array]) for array in arrays), initial=0)
    return dict(zip(arrays, starts, strict=False))


@dataclass(frozen=True)
class Pointer:
    """``void f(const double *x, double *out, double *workspace)``, valid while this object lives.

    `out` takes the results end to end, which is `size` numbers. A direction follows the point in
    `x`. It starts no threads, and any number may call it at once, each with its own workspace.
    """

    address: int
    size: int
    words: int
    code: MachineCode

    def workspace(self) -> np.ndarray:
        return np.empty(self.words)


@dataclass(frozen=True)
class Body:
    """A program that is ready to schedule."""

    program: Program
    concrete: Concrete

    @classmethod
    def of(cls, program: Program, concrete: Concrete) -> Body:
        program = concrete.program(
            program, following_recipes(lambda node: node.op not in PRIMITIVES)
        )
        body = cls(program, concrete)
        arrays = [node.attr for node in body.nodes if node.op == "load"]
        has_data = any(array.shape or array.role == "data" for array in arrays)
        if not has_data and not body.has_loops:
            return body
        program = hoisted(reduced(program, concrete), concrete, partial(_run_once, concrete))
        return cls(unrolled(with_merged_products(_cheapened(program))), concrete)

    def __post_init__(self) -> None:
        if len(self.nodes) > limits.NATIVE_OPERATIONS:
            raise LimitError(
                f"This takes more than {limits.NATIVE_OPERATIONS:,} lines of machine code.",
                "Write repeated terms as sums over an index, as in sum_k(b[k]^2), "
                'or use compile(backend="numpy").',
            )

    @cached_property
    def nodes(self) -> list[Node]:
        return self.program.nodes()

    @property
    def has_loops(self) -> bool:
        return any(node.axes or node.op in BINDERS for node in self.nodes)

    @property
    def dimension(self) -> int:
        return size_of(self.program.variables)

    @property
    def arity(self) -> int:
        return 2 if any(result.name == "hvp" for result in self.program.results) else 1

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(map(size_of, result.dimensions)) for result in self.program.results]

    @cached_property
    def work(self) -> int:
        return work(self.nodes) + sum(map(math.prod, self.shapes))

    def pointer(self) -> Pointer:
        function = Module().function("kernel", POINTER, POINTER, POINTER)
        x, out, workspace = function.arguments
        inputs = [Buffer(x + at * self.dimension, self.dimension) for at in range(self.arity)]
        sizes = [math.prod(shape) for shape in self.shapes]
        outputs = [Buffer(out + sum(sizes[:at]), size) for at, size in enumerate(sizes)]
        arena = Arena(workspace)
        self.write(arena, inputs, outputs, None)
        function.finish()
        code = MachineCode(str(function.module), self.concrete.storage, self.work)
        return Pointer(code.address(function.name), sum(sizes), arena.workspace_words, code)

    def write(
        self,
        arena: Arena,
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer],
        threads: Value | None,
    ) -> None:
        """The buffers are the point, the direction if there is one, and the results."""
        if self.work > limits.NATIVE_WORK:
            raise LimitError(
                f"One call would take about {self.work:.0e} operations, and the limit is "
                f"{limits.NATIVE_WORK:.0e}.",
                "Narrow the ranges of the sums.",
            )
        program, lanes = self.program, inputs[0].lanes
        places = {
            array: (buffer, offset)
            for buffer, arrays in zip(inputs, (program.variables, program.directions), strict=False)
            for array, offset in _offsets(arrays).items()
        }
        functions = sum(n.op in FUNCTIONS and (lanes > 1 or bool(n.axes)) for n in self.nodes)
        frame = Frame(self.concrete.storage, places, threads, functions <= _MOST_INLINED_FUNCTIONS)
        with self.concrete.lock:
            writers = [
                _Writer(program, *each) for each in zip(program.results, outputs, strict=True)
            ]
            tasks = [task for writer in writers for task in writer.start()]
            (run if self.has_loops else run_ready)(Scope(frame, arena, lanes), tasks)
        for writer in writers:
            writer.finish()


def _run_once(concrete: Concrete, program: Program) -> np.ndarray:
    """The results of a program that has no variables."""
    pointer = Body(unrolled(program), concrete).pointer()
    out, workspace = np.empty(pointer.size), pointer.workspace()
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(pointer.address)
    function(None, out.ctypes.data, workspace.ctypes.data)
    return out


class _Writer:
    """Fills one result. Where every block has a fixed place, each entry is stored just once."""

    def __init__(self, program: Program, result: Result, target: Buffer) -> None:
        self._graph, self._target, self._symmetric = program.graph, target, result.symmetric
        self._shape = tuple(map(size_of, result.dimensions))
        starts = [_offsets(dimension) for dimension in result.dimensions]
        self._blocks: list[tuple[Block, list[Node]]] = []
        for block in result.blocks if target.size else ():
            pairs = zip(starts, block.places, strict=True)
            indices = [start[at.attr] + flat_index(at) for start, at in pairs]
            fixed = all(index.op == "const" for index in indices)
            if not (self._symmetric and fixed and indices[0].attr > indices[1].attr):
                self._blocks.append((block, indices))
        self._fixed = all(at.op == "const" for _, indices in self._blocks for at in indices)

    def start(self) -> list[Task]:
        if self._fixed:
            return self._stores()
        self._target.clear()
        return [self._addition(*each) for each in self._blocks]

    def _place(self, indices: list[Node]) -> Node:
        const = self._graph.const
        return row_major(indices, [*map(const, self._shape)]) if indices else const(0)

    def _stores(self) -> list[Task]:
        entries: dict[Node, list[Node]] = defaultdict(list)
        for block, indices in self._blocks:
            orders = (indices, indices[::-1]) if self._symmetric else (indices,)
            for place in dict.fromkeys(map(self._place, orders)):
                entries[place].append(block.value)
        if len(entries) < self._target.size:
            self._target.clear()
        return [
            Task(self._graph.total(terms), (), self._target, place, adds=False)
            for place, terms in entries.items()
        ]

    def _addition(self, block: Block, indices: list[Node]) -> Task:
        place, leading = self._place(indices), block.places[0].args[:1]
        owner = leading[0].attr if leading and leading[0].op == "index" else None
        return Task(block.value, longest_first(block.axes), self._target, place, True, owner)

    def finish(self) -> None:
        if self._symmetric and not self._fixed:
            code, size = self._target.pointer.code, self._shape[0]
            # In bands of rows, so that each cache line of the upper triangle is fetched once.
            with (
                code.loop(0, size, _BAND) as top,
                code.loop(0, bottom := (top + _BAND).at_most(size)) as column,
                code.loop(top.at_least(column + 1), bottom) as row,
            ):
                self._target.set(row * size + column, self._target.get(column * size + row))


def _cheapened(program: Program) -> Program:
    """Take slow operations out of loops.

    A divisor that is the same for a whole loop is inverted once, unless the last bit could matter.
    A function of a choice between two such values is a choice between two results.
    """
    nodes = program.nodes()
    arguments = [node.args[0] for node in nodes if node.op in _SENSITIVE_AT_ZERO]
    roots = [arg for arg in arguments if arg.op in ("add", "sub", "neg")]
    roots += [arg for node in nodes if node.op in _SENSITIVE for arg in node.args]
    exact = set(reachable(roots, lambda node: node.op in _ARITHMETIC))

    def rule(node: Node, args: list[Node]) -> Node:
        if node.op == "div" and node not in exact and volume(args[1].axes) * 8 <= volume(node.axes):
            return args[0] * (1 / args[1])
        if node.op in FUNCTIONS and len(args) == 1 and args[0].op == "select":
            condition, *sides = args[0].args
            if all(side.axes < node.axes for side in sides):
                return node.graph.select(condition, *(rebuilt(node, [side]) for side in sides))
        return rebuilt(node, args)

    return program.rewritten(rule)
