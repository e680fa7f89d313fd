"""Which of a page's facts are in force at a place. The nearest shadows the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar, cast

from symderive.documents.conventions import conventions
from symderive.documents.customs import supports
from symderive.documents.facts import Facts, Stated, Value
from symderive.documents.passages import Page, Passage
from symderive.documents.phrases import Cue
from symderive.documents.quantities import stem, stems
from symderive.documents.timeline import Timeline
from symderive.notation import tree
from symderive.notation.tree import Node
from symderive.reference.context import Context, Definition, Law, Shape, Structure

Fact = TypeVar("Fact", Value, Stated)

NEARBY_BLOCKS = 2
_MOST_DEFINITIONS = 24


def is_nearby(one: Passage, other: Passage, blocks: int = NEARBY_BLOCKS) -> bool:
    is_close = abs(one.place.number - other.place.number) <= blocks
    return is_close and one.place.section == other.place.section


def explains(later: Passage, passage: Passage) -> bool:
    """Whether `later` is the "where ..." or the side condition of `passage`."""
    if later.math is passage.math:
        is_aside = bool(later.lead) and not later.is_implied
        return is_aside or not any(sign.relation == "=" for sign in later.signs)
    return is_nearby(later, passage) and later.before.startswith(("where", "with", "for", "using"))


def ranked(facts: Timeline[Fact], subject: Hashable, passage: Passage) -> list[Fact]:
    """Directives, then what explains the passage, then earlier facts, then later ones."""

    def rank(fact: Fact) -> int:
        source = fact.passage
        is_earlier = source.number < passage.number
        is_local = source.place.section == passage.place.section
        if source.is_directive and is_earlier and is_local:
            return 0
        if not is_earlier and explains(source, passage):
            return 1
        return 2 if is_earlier else 3 if is_local else 4

    return sorted(facts.around(subject, passage.number), key=rank)


def as_definition(value: Value, which: int = -1) -> Definition:
    if not value.bodies:
        return Definition(value.target, None)
    tie, body = value.bodies[which]
    return Definition(value.target, body, tie)


def _key(name: Node) -> str:
    """An element such as ``y_i`` speaks for the whole of ``y``; ``y_1`` only for itself."""
    if isinstance(name, tree.Subscript) and all(
        isinstance(index, tree.Name) and index.text in "ijklt" for index in name.indices
    ):
        name = name.base
    return tree.flat_name(name) or stem(name) or ""


class Scope:
    def __init__(self, page: Page) -> None:
        self.facts = Facts(page)
        self.conventions: Timeline[Definition] = Timeline()
        for passage, convention in conventions(page):
            self.conventions.add(stem(convention.target), passage.number, convention)

    def definitions(
        self, nodes: Iterable[Node], passage: Passage, ignoring: Node | None = None
    ) -> list[list[Value]]:
        """For each thing that `nodes` lead to, the page's definitions of it, best first."""
        found: dict[Node, list[Value]] = {}
        pending = sorted(frozenset[str]().union(*map(stems, nodes)))
        seen = set(pending)
        while pending and len(found) < _MOST_DEFINITIONS:
            name = pending.pop(0)
            reached = {name.removesuffix("_prime"), name.removesuffix("_bar")}
            for value in ranked(self.facts.definitions, name, passage):
                if value.target == ignoring or value.is_particular:
                    continue
                is_later = value.passage.number > passage.number
                if is_later and ignoring and stem(ignoring) == name:
                    continue
                if is_later and any(_is_namesake(value.target, other) for other in found):
                    continue
                rivals = found.setdefault(value.target, [])
                rivals.append(value)
                if len(rivals) <= 2:
                    reached.update(*(stems(body) for _, body in value.bodies))
            pending += sorted(reached - seen)
            seen |= reached
        return list(found.values())

    def particulars(self, names: Iterable[str], passage: Passage) -> list[Value]:
        """The special values, such as "with n = 2", that are in force."""
        found: dict[Node, Value] = {}
        for name in sorted(names):
            for value in ranked(self.facts.definitions, name, passage):
                source = value.passage
                is_standing = source.cue & Cue.DEFINES and source.number < passage.number
                is_before = source.number < passage.number or explains(source, passage)
                is_near = is_nearby(source, passage, 40 if is_standing else NEARBY_BLOCKS)
                if value.is_particular and is_before and is_near:
                    found.setdefault(value.target, value)
        return list(found.values())

    def stated(self, names: Iterable[str], passage: Passage) -> list[Stated]:
        """The nearest trait of each kind for each name. Bounds stated together stay together."""
        found: dict[tuple[str, Node], list[Stated]] = {}
        for name in sorted(names):
            for fact in ranked(self.facts.traits, name, passage):
                source = fact.passage
                is_elsewhere = source.place.section != passage.place.section
                if is_elsewhere and source.cue & Cue.ASSUMES and not source.is_directive:
                    continue
                kept = found.setdefault((fact.trait.kind, fact.trait.name), [])
                if not kept or (fact.trait.kind == "bound" and _adds_to(kept, fact)):
                    kept.append(fact)
        return [fact for kept in found.values() for fact in kept]

    def context(
        self,
        nodes: Sequence[Node],
        passage: Passage,
        definitions: Sequence[Definition] = (),
        conditions: Sequence[Node] = (),
    ) -> Context:
        """All that the checker should know in order to decide a claim about `nodes`."""
        everything = [*nodes, *conditions]
        everything += [part for one in definitions for part in (one.target, one.body) if part]
        names = frozenset[str]().union(*map(stems, everything))
        names |= {name.removesuffix("_bar") for name in names}
        traits = [fact.trait for fact in self.stated(names, passage)]

        def of(kind: str) -> dict[str, tuple[Node, ...]]:
            return {_key(t.name): cast(tuple, t.value) for t in traits if t.kind == kind}

        bounds = [cast(Node, trait.value[0]) for trait in traits if trait.kind == "bound"]
        bounds += supports(everything)
        shapes = {name: Shape(sizes) for name, sizes in of("shape").items()}
        for name, structure in of("structure").items():
            rank = 1 if cast(Structure, structure) == "simplex" else 2
            sizes = shapes[name].sizes if name in shapes else (None,) * rank
            shapes[name] = Shape(sizes, cast(Structure, structure))
        return Context(
            conditions=(*conditions, *bounds),
            definitions=tuple(definitions),
            conventions=tuple(
                one
                for name in sorted(names)
                for one in self.conventions.around(name, passage.number)[:1]
            ),
            shapes=shapes,
            integers=frozenset(of("integer")),
            constants=frozenset(of("constant")),
            random=frozenset(of("random")) - frozenset(of("fixed")),
            independent=tuple(
                dict.fromkeys(frozenset(map(_key, group)) for group in of("independent").values())
            ),
            laws=tuple(Law(t.name, cast(Node, t.value[0])) for t in traits if t.kind == "law"),
        )


def _is_namesake(target: Node, other: Node) -> bool:
    """Whether a name is spelled as a function is, as a Hessian H and a Hamiltonian H(q, p) are."""
    is_pair = isinstance(target, tree.Name) and isinstance(other, tree.Apply)
    return is_pair and stem(target) == stem(other)


def _adds_to(kept: Sequence[Stated], fact: Stated) -> bool:
    """A second bound counts unless it is another case of the first, as x < 0 is of x ≥ 0."""

    def ends(stated: Stated) -> set[Node]:
        return set(cast(tree.Chain, stated.trait.value[0]).sides) - {stated.trait.name}

    is_together = fact.passage.place.number == kept[0].passage.place.number
    return is_together and not any(ends(fact) & ends(one) for one in kept)
