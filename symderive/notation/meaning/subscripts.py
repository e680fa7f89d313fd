"""LaTeX subscripts settled: a label is part of a name, and an index counts from 0."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.meaning.namespace import Namespace, index_names


def settle_subscripts(root: tree.Node, names: Namespace) -> tree.Node:
    """`root` with each Subscript turned into an Index or a Name."""

    def visit(node: tree.Node, running: frozenset[str]) -> tree.Node:
        if isinstance(node, tree.Reduction) and isinstance(node.over.variable, tree.Name):
            running |= {node.over.variable.text}
        if isinstance(node, tree.Subscript) and _is_indexed(node, running, names):
            indices = tuple(visit(each, running) for each in node.indices)
            return tree.Index(visit(node.base, running), indices, span=node.span)
        if not isinstance(node, tree.Name) and (name := tree.flat_name(node)):
            joined = name.replace("_", "")
            if joined in names.declared and name not in names.declared:
                name = joined
            return tree.Name(name, span=node.span)
        return tree.rebuild(node, lambda child: visit(child, running))

    settled = visit(root, frozenset(names.axis_names))
    return settled if _reaches_zero(settled) else _counted_from_zero(settled, frozenset())


def _is_indexed(node: tree.Subscript, running: Collection[str], names: Namespace) -> bool:
    if tree.flat_name(node) in names.declared:
        return False
    mentioned = (each for at in node.indices for each in tree.walk(at))
    return tree.flat_name(node.base) in names.ranks or any(
        isinstance(each, tree.Name) and each.text in running for each in mentioned
    )


def _shift(position: tree.Node) -> int:
    terms = position.terms if isinstance(position, tree.Sum) else (position,)
    shift = 0
    for term in terms:
        match term:
            case tree.Number(value):
                shift += int(value)
            case tree.Negate(tree.Number(value)):
                shift -= int(value)
    return shift


def _reaches_zero(root: tree.Node) -> bool:
    """Whether some subscript is 0, which shows that this author counts from 0."""
    for node in tree.walk(root):
        match node:
            case tree.Index(indices=positions) if number(0) in positions:
                return True
            case tree.Reduction(body=body, over=tree.Range(tree.Name(name), tree.Number(first))):
                inner = (each for each in tree.walk(body) if isinstance(each, tree.Index))
                positions = tuple(at for each in inner for at in each.indices)
                if any(name in index_names(at) and first + _shift(at) == 0 for at in positions):
                    return True
    return False


def _plus(node: tree.Node, amount: int) -> tree.Node:
    return tree.Sum((node, number(amount)), span=node.span)


def _counted_from_zero(node: tree.Node, moved: frozenset[str]) -> tree.Node:
    """Sums from 1 become sums from 0, and every subscript that counts from 1 drops by one."""
    match node:
        case tree.Name(name) if name in moved:
            return _plus(node, 1)
        case tree.Reduction(body=body, over=tree.Range(tree.Name(name), lower, upper) as over) if (
            lower and upper and any(name in index_names(at) for at in _positions(body))
        ):
            lower, upper = (_plus(_counted_from_zero(end, moved), -1) for end in (lower, upper))
            body = _counted_from_zero(body, moved | {name})
            return replace(node, body=body, over=replace(over, lower=lower, upper=upper))
        case tree.Index(indices=positions):
            lowered = (
                _plus(_counted_from_zero(at, moved), -1)
                if isinstance(at, tree.Number) or moved.intersection(index_names(at))
                else _counted_from_zero(at, moved)
                for at in positions
            )
            return replace(node, indices=tuple(lowered))
    return tree.rebuild(node, lambda child: _counted_from_zero(child, moved))


def _positions(root: tree.Node) -> list[tree.Node]:
    return [at for each in tree.walk(root) if isinstance(each, tree.Index) for at in each.indices]
