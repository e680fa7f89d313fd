"""LaTeX's habits in a plain-text claim: x_i, A^T, and xy for a product."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

from symderive.core.errors import Span
from symderive.core.names import GREEK
from symderive.notation import tree
from symderive.notation.tree import Node

_INDEXED = re.compile(r"([^\W_]+)_(\d+|[ijk]{1,3}|[a-z])")
_T = tree.Name("T")


def with_subscripts(node: Node) -> Node:
    """Plain text's x_i and x_1 as LaTeX's, so that a sum over i reaches them."""
    if isinstance(node, tree.Name) and (match := _INDEXED.fullmatch(node.text)):
        stem, label = match.groups()
        start, end = node.span
        place = Span(end - len(label), end)
        scripts = (
            [tree.Number(Fraction(label), span=place)]
            if label.isdigit()
            else [tree.Name(c, span=place) for c in label]
        )
        if not (label.isdigit() and label != str(int(label))):
            return tree.Subscript(
                tree.Name(stem, span=Span(start, place.start - 1)), (*scripts,), span=node.span
            )
    return tree.rebuild(node, with_subscripts)


def transposes_apart(claim: str, stated: str) -> str:
    """x^Ty and (a + b)^T(a + b) with their transposes marked, and every offset kept."""

    def marked(raised: re.Match[str]) -> str:
        is_a_name = re.search(rf"(?<!\^)\b(T|T{raised[1]})\b", f"{claim} {stated}")
        return raised[0] if is_a_name or f"T{raised[1]}" in GREEK else "ᵀ "

    return re.sub(r"(?<!\be)(?<!\d)\^T(?=\(|([A-Za-z]{1,3})\b)", marked, claim)


def with_transposes(node: Node) -> Node:
    """A raised T as a transpose, if T is written nowhere else."""

    def is_raised(part: Node) -> bool:
        is_power = isinstance(part, tree.Power) and part.exponent == _T
        return is_power and part.base != tree.Name("e") and not isinstance(part.base, tree.Number)  # type: ignore[attr-defined]

    def changed(part: Node) -> Node:
        part = tree.rebuild(part, changed)
        return tree.Transpose(tree.children(part)[0], span=part.span) if is_raised(part) else part

    parts = list(tree.walk(node))
    return changed(node) if sum(map(is_raised, parts)) == parts.count(_T) else node


def joined_names(node: Node, stated: Collection[str]) -> frozenset[str]:
    """The undeclared names, such as xy, whose letters are all names too."""
    names = {part.text for part in tree.walk(node) if isinstance(part, tree.Name)}
    longer = (name for name in names - GREEK - {*stated, "oo"} if len(name) > 1)
    return frozenset(name for name in longer if set(name) <= {*names, *stated})


def split(node: Node, joined: frozenset[str]) -> Node:
    """`node` with each of the `joined` names as a product. A script belongs to the last letter."""
    is_raised = isinstance(node, tree.Power | tree.Transpose)
    is_raised = is_raised and tree.children(node)[0].span.start == node.span.start  # Not (xy)^2.
    base = tree.children(node)[0] if is_raised else node
    if not isinstance(base, tree.Name) or base.text not in joined:
        return tree.rebuild(node, lambda child: split(child, joined))
    *first, last = (
        tree.Name(letter, span=Span(at, at + 1))
        for at, letter in enumerate(base.text, base.span.start)
    )
    final: Node = last
    if is_raised:
        final = tree.rebuild(node, lambda child: last if child is base else split(child, joined))
        final = replace(final, span=Span(last.span.start, node.span.end))
    return tree.Product((*first, final), ("",) * len(first), span=node.span)
