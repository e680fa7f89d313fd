"""Primitives replaced by their recipes."""

from __future__ import annotations

from collections.abc import Callable, Collection

from symderive.calculus.graph import Node
from symderive.calculus.program import Program
from symderive.calculus.rewriting import Rule, rebuilt, rewrite
from symderive.core.primitives import OPERATIONS


def expanded(program: Program, keep: Collection[str]) -> Program:
    """`program` with a recipe in place of each primitive that has one and is not in `keep`."""
    return program.rewritten(following_recipes(lambda node: node.op not in keep))


def following_recipes(wanted: Callable[[Node], bool]) -> Rule:
    """The rule that expands the `wanted` nodes, and those in their expansions."""
    done: dict[Node, Node] = {}

    def rule(old: Node, args: list[Node]) -> Node:
        node = rebuilt(old, args)
        row = OPERATIONS.get(node.op)
        if row is None or row.recipe is None:
            return node
        if node not in done:
            done[node] = node
            if wanted(node):
                steps = row.recipe(node.graph, *node.args)
                done[node] = rewrite([steps], rule, kept=node.args)[steps]
        return done[node]

    return rule
