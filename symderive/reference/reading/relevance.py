"""The part of a context that a claim reaches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symderive.notation import tree
from symderive.notation.tree import Node
from symderive.reference.context import Context, Definition
from symderive.reference.reading.census import (
    INDEX_LETTERS,
    Census,
    head_stem,
    moment_of,
    stem_of,
    survey,
)


def _needs(target: Node) -> set[str]:
    """The stems that must all be written somewhere for a definition of `target` to matter."""
    if isinstance(target, tree.Apply) and not moment_of(target):
        stem = head_stem(target.head)
    else:
        stem = None if moment_of(target) else stem_of(target)
    return {stem} if stem else survey(target)[1].stems - INDEX_LETTERS


def gather(sides: Sequence[Node], context: Context) -> tuple[Census, list[Definition], list[Node]]:
    """The census of the sides and all that they reach; those definitions; those conditions."""
    parts = [survey(side)[1] for side in sides]
    stems = set().union(*(part.stems for part in parts))
    pending = {at: _needs(each.target) for at, each in enumerate(context.definitions)}
    unmet = {at: survey(each)[1].stems for at, each in enumerate(context.conditions)}
    definitions: dict[int, Definition] = {}
    conditions: dict[int, Node] = {}
    while True:
        before = len(parts)
        for at in [at for at, needs in pending.items() if needs <= stems]:
            del pending[at]
            definition = context.definitions[at]
            parts.append(_of_target(definition.target))
            if definition.body is not None:
                body, census = survey(definition.body)
                definition = replace(definition, body=body)
                parts.append(census)
            definitions[at] = definition
        for at in [at for at, used in unmet.items() if (used - INDEX_LETTERS or used) & stems]:
            del unmet[at]
            conditions[at], census = survey(context.conditions[at])
            parts.append(census if _is_equation(conditions[at]) else _of_bound(census))
        if len(parts) == before:
            break
        stems.update(*(part.stems for part in parts[before:]))
    parts += [Census(indexed=survey(law.target)[1].indexed) for law in context.laws]
    ordered = [definitions[at] for at in sorted(definitions)]
    return Census.merged(parts), ordered, [conditions[at] for at in sorted(conditions)]


def _is_equation(condition: Node) -> bool:
    return tree.keyword(condition) is not None


def _of_bound(census: Census) -> Census:
    """A bound says nothing of whether its names are loose, scalar or random in the claim."""
    return Census(stems=census.stems, indexed=census.indexed)


def _of_target(target: Node) -> Census:
    census = survey(target)[1]
    return Census(indexed=census.indexed, calls=census.calls)
