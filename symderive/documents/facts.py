"""The first reading: everything that a page states, before any step is judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from symderive.documents import traits
from symderive.documents.passages import Page, Passage
from symderive.documents.phrases import Cue
from symderive.documents.quantities import (
    INFINITY,
    arguments,
    contains,
    is_constant,
    is_name,
    is_named,
    is_order,
    is_quantity,
    stem,
    stems,
    subject,
)
from symderive.documents.timeline import Timeline
from symderive.documents.traits import Trait
from symderive.notation import tree
from symderive.notation.tree import Node

EQUALS = frozenset({"=", ":=", "=:", "≡"})
MOMENTS = frozenset({"E", "Var", "Cov", "Corr", "var", "cov", "corr", "V", "SD", "sd"})
COMPUTATIONS = (tree.Integral, tree.Derivative, tree.Nabla, tree.Limit, tree.Evaluated)
Tie = Literal["=", "∝"]


@dataclass(frozen=True, eq=False)
class Value:
    """The page equates `target` with each of `bodies`. The last is the most worked out.

    No bodies means that what it is equated with could not be read.
    """

    target: Node
    bodies: tuple[tuple[Tie, Node], ...]
    passage: Passage

    @property
    def is_particular(self) -> bool:
        """Whether it picks one case, as "when x = 0" does, and so holds only nearby."""
        if self.passage.is_directive:
            return False
        if self.passage.cue & Cue.ASSUMES and not self.passage.cue & Cue.DEFINES:
            return is_name(self.target) and self.passage.is_inline
        return len(self.bodies) == 1 and is_constant(self.bodies[0][1])


class Stated(NamedTuple):
    trait: Trait
    passage: Passage


def is_moment(node: Node) -> bool:
    return isinstance(node, tree.Apply) and stem(node) in MOMENTS


def _is_energy(call: Node, body: Node | None) -> bool:
    """An italic E or V is an ordinary function where it is a formula in its own small arguments."""
    own, _ = arguments(call)
    is_italic = isinstance(call, tree.Apply) and call.head in (tree.Name("E"), tree.Name("V"))
    is_small = all((stem(one) or "").islower() for one in own)
    return (
        is_italic
        and is_small
        and body is not None
        and stems(call) - {"E", "V"} <= stems(body)
        and not any(stem(part) == stem(call) for part in tree.walk(body))
    )


def is_definable(target: Node, body: Node | None) -> bool:
    """Whether `target` is a name, or a function of formal arguments that `body` spells out."""
    if not is_named(target) or (is_moment(target) and not _is_energy(target, body)):
        return False
    if isinstance(target, tree.Apply):
        own, given = arguments(target)
        if (stem(target) or "").endswith("_prime"):
            return False
        if not all(is_named(one) and not isinstance(one, tree.Apply) for one in own + given):
            return False
        return body is None or any(stems(one) & stems(body) for one in own)
    return body is None or all(part != target for part in tree.walk(body))


def _is_inexact(body: Node) -> bool:
    """Whether `body` trails off in "+ ..." or "+ O(h)", or leaves a sign open."""
    last = body.terms[-1] if isinstance(body, tree.Sum) else None
    return is_order(last) or isinstance(last, tree.Dots) or contains(body, tree.PlusMinus)


def _enumerated(body: Node) -> tuple[Node, ...] | None:
    """The items of a list with an ellipsis, such as ``{y_1, ..., y_n}`` or ``1, ..., n``."""
    body = body.base if isinstance(body, tree.Transpose) else body
    is_list = isinstance(body, tree.Listing) and tree.Dots() in body.items
    return body.items if isinstance(body, tree.Listing) and is_list else None


def with_variate(density: Node, family: Node) -> Node:
    """``N(m, v)`` as ``N(y; m, v)``, if it is equated with a density of y."""
    own, _ = arguments(density)
    if not isinstance(family, tree.Apply) or len(own) != 1 or arguments(family)[1]:
        return family
    if stem(family) == stem(density) or not family.separators or stems(own[0]) & stems(family):
        return family
    return replace(
        family, arguments=(*own, *family.arguments), separators=(";", *family.separators)
    )


def tied(sides: list[Node | None], signs: list[str], tie: Tie = "=") -> Iterator[tuple[Tie, Node]]:
    """The sides that are equal or proportional to what stands before the first sign."""
    for sign, side in zip(signs, sides, strict=True):
        if sign not in EQUALS and sign != "∝":
            return
        tie = "∝" if sign == "∝" else tie
        if side is not None:
            yield tie, side


class Facts:
    """Values by their target and by its stem, equations by their names, traits by kind and stem."""

    def __init__(self, page: Page) -> None:
        self.values: Timeline[Value] = Timeline()
        self.definitions: Timeline[Value] = Timeline()
        self.equations: Timeline[Value] = Timeline()
        self.traits: Timeline[Stated] = Timeline()
        self.labelled: dict[str, list[Value]] = {}
        self.mentions: Counter[str] = Counter()
        self.quantities: set[str] = set()
        # Statements that have been judged to follow from the others, or to be wrong.
        self.settled: set[Passage] = set()
        self.doubted: set[Passage] = set()
        for passage in page.passages:
            self.read(passage)
        for paragraph in page.paragraphs:
            for passage, trait in traits.in_prose(paragraph):
                self.add_trait(trait, passage)
        for passage in page.passages:
            self._complete_support(passage)

    def _complete_support(self, passage: Passage) -> None:
        """If a joint density bounds some of its variates, the others range over the line."""
        joint = passage.sides[0].tree
        if joint is None or [sign.relation for sign in passage.signs] != ["∝"]:
            return
        variates = arguments(joint)[0]
        unbounded = [name for name in variates if stem(name) not in self.traits]
        if len(unbounded) < len(variates):
            for name in filter(is_name, unbounded):
                line = tree.Chain((tree.Negate(INFINITY), name, INFINITY), (tree.Sign("<"),) * 2)
                self.add_trait(Trait("bound", name, (line,)), passage)

    def add_trait(self, trait: Trait, passage: Passage) -> None:
        self.traits.add(stem(trait.name), passage.number, Stated(trait, passage))

    def read(self, passage: Passage) -> None:
        sides = [side.tree for side in passage.sides]
        for part in (part for side in sides if side for part in tree.walk(side)):
            if is_name(part):
                self.mentions[tree.flat_name(part) or ""] += 1
            elif isinstance(part, tree.Range | tree.Power | tree.Transpose | tree.Call):
                self.quantities.update(stem(one) or "" for one in tree.children(part))
        if not passage.signs or passage.continues or passage.is_skipped:
            return
        signs = [sign.relation for sign in passage.signs]
        if statement := passage.tree:
            is_assumed = passage.is_directive or bool(passage.cue & Cue.ASSUMES)
            for trait in traits.in_formula(statement, is_assumed):
                self.add_trait(trait, passage)
        if sides[0] is not None and (signs[0] in EQUALS or signs[0] == "∝"):
            bodies = [(tie, with_variate(sides[0], body)) for tie, body in tied(sides[1:], signs)]
            self._read_values(sides[0], bodies, passage)

    def _read_values(self, first: Node, bodies: list[tuple[Tie, Node]], passage: Passage) -> None:
        if bodies and (items := _enumerated(bodies[0][1])):
            if isinstance(items[-1], tree.Subscript) and is_name(first):
                self.add_trait(Trait("shape", first, items[-1].indices[-1:]), passage)
            return
        self.add_value(Value(first, tuple(bodies), passage))
        if not bodies or bodies[-1][0] != "=":
            return
        for at, (_, middle) in enumerate(bodies[:-1], 1):
            if is_definable(middle, bodies[-1][1]) and not arguments(middle)[1]:
                self.add_value(Value(middle, tuple(bodies[at:]), passage))
        last = bodies[-1][1]
        is_christening = passage.signs[-1].relation == "=:" or not is_named(first)
        if is_quantity(last) and is_christening and last not in self.values:
            self.add_value(Value(last, (("=", bodies[-2][1] if bodies[1:] else first),), passage))

    def add_value(self, value: Value) -> None:
        at, target = value.passage.number, value.target
        body = value.bodies[-1][1] if value.bodies else None
        if body and _is_inexact(body):
            return
        self.values.add(target, at, value)
        for label in value.passage.labels:
            self.labelled.setdefault(label, []).append(value)
        if is_definable(target, body):
            self.definitions.add(subject(target), at, value)
        elif body is not None and not contains(target, COMPUTATIONS):
            for name in stems(target) | stems(body):
                self.equations.add(name, at, value)
