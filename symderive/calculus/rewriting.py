"""New nodes from old ones: by a rule, or by putting positions in place of axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from symderive.calculus.graph import Axis, Node, axes_of, reachable

Rule = Callable[[Node, list[Node]], Node]


def rebuilt(node: Node, args: list[Node]) -> Node:
    """`node` with other arguments."""
    return node if tuple(args) == node.args else node.graph.make(node.op, args, node.attr)


def rewrite(roots: Iterable[Node], rule: Rule, kept: Iterable[Node] = ()) -> dict[Node, Node]:
    """Each node's replacement, which is `rule(node, its arguments' replacements)`."""
    new = {node: node for node in kept}
    for node in reachable(roots, lambda node: node not in new):
        new[node] = rule(node, [new[arg] for arg in node.args])
    return new


def substitute(root: Node, positions: Mapping[Axis, Node]) -> Node:
    """`root` at the given positions along its free axes, all at once and without capture."""
    new: dict[Node, Node] = {}
    for node in reachable([root], lambda node: not node.axes.isdisjoint(positions)):
        args = [new.get(arg, arg) for arg in node.args]
        if node.op == "index":
            new[node] = positions[node.attr]
        elif node.bound:
            new[node] = _substitute_in_binder(node, args, positions)
        else:
            new[node] = rebuilt(node, args)
    return new.get(root, root)


def _substitute_in_binder(node: Node, args: list[Node], positions: Mapping[Axis, Node]) -> Node:
    graph, inner = node.graph, node.args[: node.enclosed]
    free = axes_of(inner).difference(node.bound)
    live = {axis: position for axis, position in positions.items() if axis in free}
    incoming = axes_of(live.values())
    if incoming.isdisjoint(node.bound) and positions.keys().isdisjoint(node.bound):
        return rebuilt(node, args)
    bound = tuple(graph.fresh_axis(axis) if axis in incoming else axis for axis in node.bound)
    live |= {
        old: graph.index(new) for old, new in zip(node.bound, bound, strict=True) if old != new
    }
    args[: node.enclosed] = [substitute(arg, live) for arg in inner]
    return graph.make(node.op, args, bound if isinstance(node.attr, tuple) else bound[0])
