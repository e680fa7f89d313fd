"""Graph nodes as C statements and loops.

Each sum gets a table over its free axes. Sums that wait on the same earlier ones share their
loops, and everything else is computed in the outermost loop that has its axes.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from symderive.calculus.graph import Axis, Node, axes_of, in_order, reachable
from symderive.calculus.program import row_major
from symderive.codegen.targets.expressions import (
    ATOM,
    LONGEST_INLINED,
    LOOSE,
    SUM,
    UNARY,
    Code,
    call,
    infix,
    number,
)
from symderive.codegen.targets.signature import Signature
from symderive.core.primitives import OPERATIONS

TYPES = {"real": "double", "int": "int64_t", "bool": "int"}


class Loop:
    """The body of a loop, or of the function itself. Its own lines come before its inner loops."""

    def __init__(self, outer: Loop | None = None, axis: Axis | None = None) -> None:
        self.outer = outer
        self.axes: frozenset[Axis] = outer.axes | {axis} if outer and axis else frozenset()
        self.lines: list[str] = []
        self.inner: dict[Axis, Loop] = {}
        self.codes: dict[Node, Code] = {}

    def home(self, node: Node) -> Loop:
        loop = self
        while loop.outer and node.axes <= loop.outer.axes:
            loop = loop.outer
        return loop


def _operands(node: Node) -> Sequence[Node]:
    """What the text of a node is made from. For a sum or its kin that is a cell of its table."""
    if node.op == "load":
        return [row_major(node.args, node.attr.shape)] if node.args else []
    if not node.bound:
        return node.args
    kept, own = _kept(node), node.args[node.enclosed :]
    if node.op == "scatter":
        return [_cell(node, kept, own[:1], own[1:])]
    return [_cell(node, kept, own, [axis.size for axis in node.bound][: len(own)])]


def _kept(node: Node) -> tuple[Axis, ...]:
    return in_order(axes_of(node.args[: node.enclosed]).difference(node.bound))


def _cell(node: Node, kept: Sequence[Axis], at: Sequence[Node], sizes: Sequence[Node]) -> Node:
    graph = node.graph
    indices, shape = [*map(graph.index, kept), *at], [*(axis.size for axis in kept), *sizes]
    return row_major(indices, shape) if indices else graph.const(0)


class LoopWriter:
    def __init__(self, signature: Signature, roots: Iterable[Node]) -> None:
        self.signature, self.top = signature, Loop()
        self.allocated: list[str] = []
        self._tables: dict[object, str] = {}
        self._count = 0
        roots = list(roots)
        nodes = reachable(roots, with_sizes=True)
        uses = Counter(roots + [arg for node in nodes for arg in node.args])
        hoisted = {arg for node in nodes for arg in node.args if arg.axes < node.axes}
        hoisted.update(node.args[0] for node in nodes if node.op == "argmax")
        self._named = {node for node, count in uses.items() if count > 1} | hoisted
        self._fill_tables(nodes)

    def loop(self, axes: Iterable[Axis]) -> Loop:
        loop = self.top
        for axis in in_order(axes):
            self.code(axis.size, self.top)
            loop = loop.inner.setdefault(axis, Loop(loop, axis))
        return loop

    def close_loops(self) -> None:
        self.top.lines += self._nested(self.top)
        self.top.inner = {}

    def _nested(self, loop: Loop) -> Iterator[str]:
        for axis, inner in loop.inner.items():
            name, size = self.signature.index(axis), self.code(axis.size, self.top).at_least(SUM)
            yield f"for (int64_t {name} = 0; {name} < {size}; {name}++) {{"
            yield from (f"    {line}" for line in (*inner.lines, *self._nested(inner)))
            yield "}"

    def code(self, root: Node, loop: Loop) -> Code:
        stack = [root]
        while stack:
            node = stack.pop()
            home = loop.home(node)
            if node in home.codes:
                continue
            operands = _operands(node)
            if missing := [each for each in operands if each not in loop.home(each).codes]:
                stack += [node, *reversed(missing)]
                continue
            code = self._expression(node, [loop.home(each).codes[each] for each in operands])
            is_plain = not node.args or code.text.isidentifier()
            if not is_plain and (node in self._named or len(code.text) > LONGEST_INLINED):
                name = self._temporary()
                home.lines.append(f"const {TYPES[node.kind]} {name} = {code.text};")
                code = Code(name)
            home.codes[node] = code
        return loop.home(root).codes[root]

    def _temporary(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _expression(self, node: Node, args: list[Code]) -> Code:
        op, signature = node.op, self.signature
        if op == "const":
            return number(int(node.attr) if node.kind == "bool" else node.attr, "INFINITY", "NAN")
        if op in ("size", "index"):
            return Code(signature.sizes[node] if op == "size" else signature.index(node.attr))
        if op == "load":
            return Code(signature.names[node.attr] + (f"[{args[0].text}]" if args else ""))
        if node.bound:
            return self._read(node, args[0])
        if op in ("real", "integer", "not"):
            prefix = "!" if op == "not" else f"({TYPES[node.kind]})"
            return Code(prefix + args[0].at_least(ATOM), UNARY)
        if op in ("and", "or", "select"):
            template = {"and": "{} && {}", "or": "{} || {}", "select": "{} ? {} : {}"}[op]
            return Code(template.format(*(arg.at_least(SUM) for arg in args)), LOOSE)
        return infix(op, args) or call(OPERATIONS[op].spellings.get("c", f"sd_{op}"), *args)

    def _read(self, node: Node, cell: Code) -> Code:
        if node.op in ("inverse", "logdet", "det"):
            return Code(f"{self._tables[node.op, node.args[0], node.attr]}[{cell.text}]")
        text = self._tables[node] + (f"[{cell.text}]" if node.axes or node.op == "scatter" else "")
        return Code(f"(int64_t){text}", UNARY) if node.op == "argmax" else Code(text)

    def _fill_tables(self, nodes: Sequence[Node]) -> None:
        depth: dict[Node, int] = {}
        stages = defaultdict(list)
        for node in nodes:
            sizes = [axis.size for axis in (*node.bound, *node.axes)] if node.bound else []
            before = (depth[each] for each in (*node.args, *sizes))
            depth[node] = max(before, default=0) + bool(node.bound)
            if node.bound:
                stages[depth[node]].append(node)
        for _, stage in sorted(stages.items()):
            afterwards = [line for node in stage for line in self._fill(node)]
            self.close_loops()
            self.top.lines += afterwards

    def _table(self, node: Node, *sizes: Node) -> str:
        """A new table of zeros, over the node's kept axes and `sizes`."""
        shape, name = [*(axis.size for axis in _kept(node)), *sizes], self._temporary()
        if not shape:
            self.top.lines.append(f"double {name} = 0.0;")
            return name
        count = self.code(math.prod(shape[1:], start=shape[0]), self.top)
        self.top.lines.append(f"double *{name} = sd_zeros({count.text});")
        self.allocated.append(name)
        return name

    def _fill(self, node: Node) -> list[str]:
        """Write the loop that fills a node's table, and give the lines that must follow it."""
        if node.op not in ("sum", "argmax", "scatter"):
            return self._factorise(node)
        kept = _kept(node)
        loop = self.loop((*kept, *node.bound))
        table = self._tables[node] = self._table(node, *node.args[3:])
        cell = self.code(_cell(node, kept, node.args[1:2], node.args[3:]), loop).text
        cell = f"[{cell}]" if kept or node.op == "scatter" else ""
        body = self.code(node.args[0], loop).at_least(SUM if node.op == "argmax" else LOOSE)
        if node.op == "argmax":
            best, at = self._table(node) + cell, self.signature.index(node.attr)
            update = f"{best} = {body}, {table}{cell} = (double){at};"
            loop.lines.append(f"if ({at} == 0 || {body} > {best}) {update}")
        else:
            loop.lines.append(f"{table}{cell} += {body};")
        return []

    def _factorise(self, node: Node) -> list[str]:
        graph, body, kept = node.graph, node.args[0], _kept(node)
        if ("inverse", body, node.attr) in self._tables:
            return []
        sizes = [axis.size for axis in node.bound]
        tables = {op: self._table(node, graph.const(1)) for op in ("logdet", "det")}
        tables["inverse"] = self._table(node, *sizes)
        self._tables.update({(op, body, node.attr): name for op, name in tables.items()})
        loop = self.loop((*kept, *node.bound))
        cell = self.code(_cell(node, kept, list(map(graph.index, node.bound)), sizes), loop)
        loop.lines.append(f"{tables['inverse']}[{cell.text}] = {self.code(body, loop).text};")
        count = math.prod((axis.size for axis in kept), start=graph.const(1))
        lengths = (self.code(each, self.top) for each in (count, sizes[0]))
        return [call("sd_invert", *lengths, *tables.values()).text + ";"]
