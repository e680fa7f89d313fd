"""Graph nodes as whole-array statements, for NumPy, JAX and PyTorch.

A node's array has the batch's dimensions, if it has any, and then its own axes in order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from string import ascii_letters

from symderive.calculus.graph import COMPARISONS, Axis, Node, axes_of, in_order, reachable
from symderive.calculus.program import row_major
from symderive.codegen.targets.dialects import Dialect
from symderive.codegen.targets.expressions import (
    ATOM,
    LONGEST_INLINED,
    LOOSE,
    PRODUCT,
    SUM,
    UNARY,
    Code,
    call,
    infix,
    number,
)
from symderive.codegen.targets.signature import Signature
from symderive.core.primitives import OPERATIONS

_PLAIN_PYTHON = {"add", "sub", "mul", "neg", "select", "and", "or", "not", *COMPARISONS}


def run_along(index: Node) -> tuple[Axis, Node] | None:
    """The axis and the start of an index that counts upwards by one, as t - 1 does."""
    if index.op == "index":
        return index.attr, index.graph.const(0)
    if index.op == "add":
        for start, run in (index.args, index.args[::-1]):
            if run.op == "index" and start.op in ("const", "size"):
                return run.attr, start
    return None


class ArrayWriter:
    """Writes `statements` as nodes are asked for. A node used once is written in its place."""

    def __init__(self, dialect: Dialect, signature: Signature, roots: Iterable[Node]) -> None:
        self.dialect, self.xp, self.signature = dialect, dialect.xp, signature
        self.statements: list[tuple[str, str]] = []
        self.batched: set[Node] = set()
        self.static: set[Node] = set()  # Python's own integers and booleans, which may be shapes
        self._codes: dict[Node, Code] = {}
        self._tables: dict[tuple[object, ...], Code] = {}
        self.roots = list(roots)
        nodes = reachable(self.roots)
        self.has_axes = any(node.axes for node in nodes)
        self._uses = Counter(self.roots + [arg for node in nodes for arg in node.args])
        self._write(nodes)

    def code(self, node: Node) -> Code:
        if node not in self._codes:
            self._write(reachable([node], lambda each: each not in self._codes))
        return self._codes[node]

    def _write(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node in self._codes:
                continue
            is_number = node.op == "load" and not node.args
            if (
                node.varies
                or (is_number and node.kind == "real")
                or not self.batched.isdisjoint(node.args)
            ):
                self.batched.add(node)
            elif node.kind != "real" and (
                node.op in ("const", "size")
                or is_number
                or (node.op in _PLAIN_PYTHON and self.static.issuperset(node.args))
            ):
                self.static.add(node)
            code = self._expression(node)
            shared = self._uses[node] > 1 and node.op != "const"
            self._codes[node] = (
                self.named(code) if shared or len(code.text) > LONGEST_INLINED else code
            )

    def named(self, code: Code) -> Code:
        if code.text.isidentifier():
            return code
        name = f"v{len(self.statements) + 1}"
        self.statements.append((name, code.text))
        return Code(name)

    def length(self, size: Node) -> str:
        text = self.code(size).text
        return text if size in self.static else f"int({text})"

    def shape(self, sizes: Iterable[Node]) -> str:
        lengths = [self.length(size) for size in sizes]
        return f"({', '.join(lengths)}{',' * (len(lengths) == 1)})"

    def aligned(self, node: Node, axes: Sequence[Axis]) -> Code:
        """A node, ready to broadcast against an array that has `axes`."""
        code, own = self.code(node), [axis for axis in axes if axis in node.axes]
        if len(own) > 1:
            code = self._permuted(code, in_order(own), own)
        marks = [":" if axis in node.axes else "None" for axis in axes]
        if node not in self.batched:
            marks = marks[marks.index(":") :] if own else []
        if "None" not in marks:
            return code
        return Code(f"{code.at_least(ATOM)}[{'..., ' * (node in self.batched)}{', '.join(marks)}]")

    def as_array(self, node: Node, axes: Sequence[Axis]) -> Code:
        """`aligned`, for functions that refuse a plain Python number."""
        code = self.aligned(node, axes)
        if node.kind == "real":
            return call(self.dialect.real, code) if node.op == "const" else code
        if node in self.static:
            return call("_whole" if node.kind == "int" else f"{self.xp}.asarray", code)
        return code

    def _permuted(self, code: Code, held: Sequence[Axis], wanted: Sequence[Axis]) -> Code:
        if tuple(held) == tuple(wanted):
            return code
        if len(held) == 2:
            return Code(f"{code.at_least(ATOM)}.mT")
        return call(f"{self.xp}.einsum", _subscripts([held], wanted), code)

    def _expression(self, node: Node) -> Code:
        op, xp = node.op, self.xp
        if not node.args:
            return self._leaf(node)
        if op == "load":
            array = Code(self.signature.names[node.attr])
            return self._entries(array, node.attr.role != "data", node.args, node.attr.shape)
        if node.bound:
            return getattr(self, f"_{op}" if op in ("sum", "argmax", "scatter") else "_of_matrix")(
                node
            )
        axes = in_order(node.axes) if node.axes else ()
        args = [self.aligned(arg, axes) if axes else self._codes[arg] for arg in node.args]
        if op == "div" and node.args[1].equals(0):
            args[1] = call(self.dialect.real, args[1])
        if (code := infix(op, args)) is not None:
            return code
        if node in self.static:
            return _plain_logic(op, args)
        if op in ("real", "integer"):
            return call(self.dialect.real if op == "real" else "_whole", *args)
        if op == "select":
            return self._select(node, args, axes)
        if op == "not":
            return Code(f"~{args[0].at_least(ATOM)}", UNARY)
        if op in ("and", "or"):
            sign = " & " if op == "and" else " | "
            return Code(sign.join(arg.at_least(UNARY) for arg in args), LOOSE)
        spelling = OPERATIONS[op].spellings.get(self.dialect.name, f"_{op}")
        if xp == "np" and not spelling.startswith("_"):
            return call(spelling, *args)
        return call(spelling, *(self.as_array(arg, axes) for arg in node.args))

    def _leaf(self, node: Node) -> Code:
        if node.op == "const":
            return number(node.attr, "math.inf", "math.nan")
        if node.op == "index":
            return call(f"{self.xp}.arange", self.length(node.attr.size))
        is_size = node.op == "size"
        return Code(self.signature.sizes[node] if is_size else self.signature.names[node.attr])

    def _select(self, node: Node, args: list[Code], axes: Sequence[Axis]) -> Code:
        condition, then, otherwise = node.args
        if self.xp == "np":
            if condition.op == "lt" and condition.args == (otherwise, then) and otherwise.equals(0):
                return call("np.maximum", *args[1:])
        elif self.xp == "torch":
            args[0] = self.as_array(condition, axes)
            args[1] = self.as_array(then, axes) if otherwise.op == "const" else args[1]
        return call(f"{self.xp}.where", *args)

    def _entries(
        self, array: Code, is_batched: bool, indices: Sequence[Node], shape: Sequence[Node]
    ) -> Code:
        """`array[indices]`, by slices where they serve."""
        axes, base = in_order(axes_of(indices)), array.at_least(ATOM)
        if (sliced := self.slices(indices, shape)) is not None:
            marks, held = sliced
            if set(marks) != {":"}:
                array = Code(f"{base}[{'..., ' * is_batched}{', '.join(marks)}]")
            return self._permuted(array, held, axes)
        for index in indices:
            self.code(index)
        if self.batched.isdisjoint(indices):
            marks = [self.aligned(index, axes).text for index in indices]
            return Code(f"{base}[{'..., ' * is_batched}{', '.join(marks)}]")
        if len(shape) > 1:
            base = f"{base}.reshape({base}.shape[:-{len(shape)}] + (-1,))"
        return call("_take", base, self.code(row_major(indices, shape)), str(len(axes)))

    def slices(
        self, indices: Sequence[Node], shape: Sequence[Node]
    ) -> tuple[list[str], list[Axis]] | None:
        """Subscripts that need no index array, and the axes of what they select."""
        marks, held = [], []
        for index, length in zip(indices, shape, strict=True):
            code, run = self.code(index), run_along(index)
            if index in self.static:
                marks.append(code.text)
            elif run is None or run[0] in held:
                return None
            else:
                (axis, start), end = run, run[0].size + run[1]
                ends = (
                    "" if start.equals(0) else self.length(start),
                    "" if end is length else self.length(end),
                )
                marks.append(":".join(ends))
                held.append(axis)
        return marks, held

    def _sum(self, node: Node) -> Code:
        body, axis = node.args[0], node.attr
        if body.op == "mul" and all(axis in factor.axes for factor in body.args):
            a, b = sorted(body.args, key=lambda each: len(each.axes))
            return self._product(a, b, node)
        return self._reduced("sum", body, axis)

    def _argmax(self, node: Node) -> Code:
        return self._reduced("argmax", node.args[0], node.attr)

    def _reduced(self, method: str, body: Node, axis: Axis) -> Code:
        at = in_order(body.axes).index(axis) - len(body.axes)
        return Code(f"{self.code(body).at_least(ATOM)}.{method}({at})")

    def _product(self, a: Node, b: Node, node: Node) -> Code:
        """The sum over one axis of a * b, where `a` has no more axes than `b`."""
        axis, axes = node.attr, in_order(node.axes)
        if not axes:
            return call(self.dialect.vecdot.format(xp=self.xp), self.code(a), self.code(b))
        if a.axes & b.axes != {axis} or len(b.axes) > 2:
            held = [in_order(each.axes) for each in (a, b)]
            operands = f"{self.code(a).text}, {self.code(b).text}{self.dialect.einsum_options}"
            return call(f"{self.xp}.einsum", _subscripts(held, axes), operands)
        a, b = (a, b) if axes[-1] in b.axes else (b, a)
        right = self.aligned(b, (axis, axes[-1])).at_least(UNARY)
        if len(axes) == 1 and b in self.batched:
            return Code(f"({self.code(a).at_least(ATOM)}[..., None, :] @ {right})[..., 0, :]")
        left = self.aligned(a, (*axes[:-1], axis)).at_least(PRODUCT)
        return Code(f"{left} @ {right}", PRODUCT)

    def scattered(
        self, value: Node, position: Node, kept: Sequence[Axis], summed: Sequence[Axis], shape: str
    ) -> Code:
        arrays = (self.as_array(each, (*kept, *summed)) for each in (value, position))
        return call("_scatter", *arrays, str(len(summed)), shape)

    def _scatter(self, node: Node) -> Code:
        value, position, at, length = node.args
        kept = in_order((value.axes | position.axes).difference(node.bound))
        table = self.scattered(value, position, kept, node.bound, self.shape([length]))
        return self._from_table(self.named(table), node, kept, [at], [length])

    def _of_matrix(self, node: Node) -> Code:
        body, xp = node.args[0], self.xp
        kept = in_order(body.axes.difference(node.bound))
        sizes = [axis.size for axis in node.bound]
        matrix = self.as_array(body, (*kept, *node.bound))
        if not body.axes.issuperset(node.bound):
            matrix = Code(f"{matrix.at_least(SUM)} + {self.zeros(self.shape(sizes))}", SUM)
        if node.op != "inverse":
            template = "{}.linalg.det({})" if node.op == "det" else "{}.linalg.slogdet({})[1]"
            return Code(template.format(xp, matrix.text))
        if (body, node.attr) not in self._tables:
            self._tables[body, node.attr] = self.named(call("_inverse", matrix))
        return self._from_table(self._tables[body, node.attr], node, kept, node.args[1:], sizes)

    def _from_table(
        self, table: Code, node: Node, kept: Sequence[Axis], at: Sequence[Node], sizes: list[Node]
    ) -> Code:
        indices = [*map(node.graph.index, kept), *at]
        shape = [*(axis.size for axis in kept), *sizes]
        return self._entries(table, node in self.batched, indices, shape)

    def zeros(self, shape: str) -> str:
        return f"{self.xp}.zeros({shape}{', dtype=torch.float64' * (self.xp == 'torch')})"


def _plain_logic(op: str, args: Sequence[Code]) -> Code:
    texts = [arg.at_least(SUM) for arg in args]
    template = {"select": "{1} if {0} else {2}", "not": "not {0}"}.get(op, f"{{0}} {op} {{1}}")
    return Code(f"({template.format(*texts)})")


def _subscripts(operands: Sequence[Sequence[Axis]], result: Sequence[Axis]) -> str:
    axes = in_order({axis for operand in operands for axis in operand})
    letters = dict(zip(axes, ascii_letters[8:], strict=False))
    *inputs, output = (
        "..." + "".join(map(letters.__getitem__, each)) for each in (*operands, result)
    )
    return f'"{",".join(inputs)}->{output}"'
