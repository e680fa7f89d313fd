"""Evaluating nodes inside nested loops, each in the outermost loop that can hold it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from symderive.calculus.graph import BINDERS, Array, Axis, Node
from symderive.codegen.native import operations
from symderive.codegen.native.assembly import INTEGER, POINTER, REAL, Operand, Value
from symderive.codegen.native.memory import Arena, Buffer, flat, plus
from symderive.codegen.native.storage import Storage
from symderive.codegen.native.tasks import MATRIX_OPS, length, outer_arguments, source, strides

if TYPE_CHECKING:
    from symderive.codegen.native.rows import Rows
    from symderive.codegen.native.threads import Closure


@dataclass(frozen=True)
class Frame:
    """What one call works on. Without `threads`, long loops are not split into chunks."""

    storage: Storage
    inputs: dict[Array, tuple[Buffer, int]]
    threads: Value | None
    inline: bool


class Table(NamedTuple):
    """A node's values along `axes`, `width` entries each, while the `fixed` loops stand still."""

    buffer: Buffer
    axes: tuple[Axis, ...]
    width: int
    fixed: dict[Axis, Scope | None]


class Scope:
    """The body of a function, or of a loop that holds `axis` at `position`.

    Every loop inside a vector loop is scalar, and works on `lanes` rows at once.
    """

    def __init__(self, frame: Frame, arena: Arena, lanes: int = 1) -> None:
        self.frame, self.arena, self.code, self.lanes = frame, arena, arena.code, lanes
        self.lines = self.code.lines
        self.parent: Scope | None = None
        self.axis: Axis | None = None
        self.position: Operand = None
        self.rows: Rows | None = None
        self.closure: Closure | None = None
        self.fixed: dict[Axis, Scope] = {}
        self.values: dict[Node, Operand] = {}
        self.tables: dict[Node, list[Table]] = {}

    def within(self, closure: Closure) -> Scope:
        """This scope, as seen from the function that threads run."""
        inner = Scope(replace(self.frame, threads=None), closure.arena)
        inner.parent, inner.closure = self, closure
        return inner

    def inside(self, axis: Axis, position: Operand, rows: Rows | None = None) -> Scope:
        """The scope of a loop's body. Open the loop itself within `Function.aside`."""
        inner = Scope(self.frame, self.arena, rows.lanes if rows else self.lanes)
        inner.parent, inner.axis, inner.position = self, axis, position
        inner.rows, inner.closure = rows or self.rows, self.closure
        inner.fixed = self.fixed | {axis: inner}
        return inner

    def local(self, item: Any) -> Any:
        """A value or a buffer, usable in this scope's function."""
        if self.closure is None:
            return item
        if isinstance(item, Buffer) and item.pointer.code is not self.code:
            return replace(item, pointer=self.local(item.pointer))
        if isinstance(item, Value) and item.code is not self.code:
            return self.closure.capture(item)
        return item

    def table(self, node: Node, fixed: frozenset[Axis] | None = None) -> Table | None:
        """The table of `node` that is valid here, where only the `fixed` axes stand still."""
        scope: Scope | None = self
        while scope:
            for table in scope.tables.get(node, ()):
                still = all(self.fixed.get(axis) is loop for axis, loop in table.fixed.items())
                if still and (fixed is None or fixed.issuperset(table.fixed)):
                    return table
            scope = scope.parent
        return None

    def home(self, node: Node) -> Scope:
        scope = self
        while scope.parent and scope.axis not in node.axes:
            scope = scope.parent
        return scope

    def value(self, root: Node) -> Operand:
        """The node's value. Every table that it reads must be filled."""
        stack = [(root, self.home(root))]
        while stack:
            node, home = stack[-1]
            if node not in home.values:
                table = home.table(source(node)) if node.axes or node.op in BINDERS else None
                args = () if table and not node.bound else outer_arguments(node)
                homes = [(arg, home.home(arg)) for arg in args]
                if missing := [pair for pair in homes if pair[0] not in pair[1].values]:
                    stack.extend(reversed(missing))
                    continue
                code, operands = home.code, [home.local(scope.values[arg]) for arg, scope in homes]
                current, code.lines = code.lines, home.lines
                home.values[node] = home._compute(node, operands, table)
                code.lines = current
            stack.pop()
        return self.local(self.home(root).values[root])

    def _compute(self, node: Node, args: list[Operand], table: Table | None) -> Operand:
        if table:
            return self._look_up(node, args, table)
        if node.op == "const":
            return node.attr if node.kind == "int" else self.code.value(node.attr)
        if node.op == "index":
            return self.position
        if node.op == "load":
            return self._load(node, args)
        return operations.apply(node, args, self.code, self.frame.inline)

    def _look_up(self, node: Node, args: list[Operand], table: Table) -> Value:
        entry: Operand = 0
        if node.op == "scatter":
            entry = args[0]
        elif node.op == "inverse":
            entry = flat(args, (length(node.bound[0]), 1), self.code)
        elif node.op in (*MATRIX_OPS, "argmax"):
            entry = table.width - (2 if node.op == "logdet" else 1)
        positions = [self.fixed[axis].position for axis in table.axes]
        start = flat(positions, strides([*map(length, table.axes), table.width])[:-1], self.code)
        found = self.local(table.buffer).get(plus(start, entry, self.code))
        return found.to(INTEGER) if node.kind == "int" else found

    def _load(self, node: Node, indices: list[Operand]) -> Value:
        array = node.attr
        if array in self.frame.inputs:
            buffer, offset = self.frame.inputs[array]
            position = flat(indices, strides([size.attr for size in array.shape]), self.code)
            return self.local(buffer).get(plus(position, offset, self.code))
        if self.rows and (found := self.rows.load(node, indices, self)):
            return found
        values = self.frame.storage.plain(array.name)
        data = Buffer(self.code.value(values.ctypes.data, POINTER), values.size, kind=kind_of(node))
        return data.get(flat(indices, [stride // 8 for stride in values.strides], self.code))


def kind_of(node: Node) -> str:
    return INTEGER if node.kind == "int" else REAL
