"""A parsed tree made ready for the reader: calls told from products, and subscripts settled."""

from __future__ import annotations

from collections.abc import Iterable

from symderive.core.families.table import lookup
from symderive.notation import tree
from symderive.notation.meaning.namespace import CONSTANTS, Namespace
from symderive.notation.meaning.subscripts import settle_subscripts
from symderive.notation.parser import syntax_of
from symderive.notation.resolve import resolve


def bare_names(roots: Iterable[tree.Node]) -> set[str]:
    """The names that stand somewhere with no round bracket after them."""
    found, pending = set(), list(roots)
    while pending:
        node = pending.pop()
        if name := tree.flat_name(node):
            found.add(name)
        if isinstance(node, tree.Apply) and tree.flat_name(node.head):
            pairs = (tree.keyword(each) or (each, each) for each in node.arguments)
            pending += (value for _, value in pairs)
        elif not isinstance(node, tree.Name):
            pending += tree.children(node)
    return found


def prepared(node: tree.Node, names: Namespace, text: str, products: bool = False) -> tree.Node:
    """`node`, which was parsed from `text`. With `products`, no unknown name is a function."""

    def is_function(application: tree.Apply) -> bool:
        name = tree.flat_name(application.head)
        if name is None:
            return False
        if name in names.definitions:
            return bool(names.definitions[name].arguments)
        known = name in names.declared or name in names.bare or name in CONSTANTS
        return bool(lookup(name)) or not (known or products)

    node = resolve(node, is_function)
    is_latex = (names.syntax or syntax_of(text)) == "latex"
    return settle_subscripts(node, names) if is_latex else node
