"""The ways to put a link to the checker: with which definitions, values and conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from symderive.documents import phrases
from symderive.documents.customs import in_other_units, standard_meanings, unstated_dimensions
from symderive.documents.facts import Value, is_definable, is_moment
from symderive.documents.gradients import spelled_out
from symderive.documents.passages import Passage
from symderive.documents.quantities import (
    arguments,
    contains,
    is_constant,
    is_name,
    is_named,
    letter,
    parts,
    relation,
    replaced,
    stem,
    stems,
    subject,
)
from symderive.documents.scope import Scope, as_definition, explains, is_nearby, ranked
from symderive.notation import tree
from symderive.notation.tree import Node
from symderive.reference.context import Definition

_OTHER_READINGS = 3
_OTHER_DEFINITIONS = 4
_DERIVATIVES = (tree.Derivative, tree.Nabla)
_CONSTRAINTS = 3
_SUBSTITUTION_DEPTH = 3


@dataclass(frozen=True)
class Link:
    """A claim that a passage makes. Each side has its readings, likeliest first.

    `varies` are the names that a constant may not depend on. The page's values of `ignoring` are
    not used. A link `is_tentative` if it is most likely a definition, and worth little effort.
    """

    lefts: tuple[Node, ...]
    relation: str
    rights: tuple[Node, ...]
    passage: Passage
    note: str = ""
    varies: tuple[str, ...] = ()
    ignoring: Node | None = None
    is_tentative: bool = False


@dataclass(frozen=True)
class Reading:
    """One way to put a link: two trees, the facts that it leans on, and further definitions."""

    left: Node
    right: Node
    sources: tuple[Value, ...] = ()
    definitions: tuple[Definition, ...] = ()
    conditions: tuple[Node, ...] = ()
    squares: tuple[tuple[str, Node], ...] = ()


class Readings:
    def __init__(self, scope: Scope, is_identity: Callable[[Value], bool]) -> None:
        self.scope, self.is_identity = scope, is_identity

    def defined(self, link: Link, left: Node, right: Node, fully: bool = True) -> Reading:
        """The trees under the nearest definitions: of all their names, or of the one-sided."""
        rivals = self.scope.definitions((left, right), link.passage, link.ignoring)
        values = [each[0] for each in rivals if not _is_out_of_scope(each, link)]
        if not any(contains(side, _DERIVATIVES) for side in (left, right)):
            values = [value for value in values if not is_conceptual(value)]
        values = [value for value in values if tree.flat_name(value.target) not in link.varies]
        formals = {name for value in values for group in arguments(value.target) for name in group}
        values = [value for value in values if not _is_outcome(value, link, formals)]
        held_free = _free_variables(values, left, right)
        values = [value for value in values if value.target not in held_free]
        needed = _needed(values, left, right)
        sources = tuple(v for v in values if v in needed or (fully and _stands(v, link.passage)))
        definitions = tuple(map(as_definition, reversed(sources)))
        return Reading(
            left, right, sources, (*_as_functions(definitions, left, right), *definitions)
        )

    def informed(self, link: Link, left: Node, right: Node) -> Iterator[Reading]:
        """Readings that know more and more of the page."""
        known: list[Value] = []
        left = spelled_out(left, right, self.scope.facts, link.passage.number)
        is_defining = left == link.ignoring and is_named(left) and letter(left) not in stems(right)
        if not (is_defining or contains(left, tree.Integral) or contains(right, tree.Integral)):
            yield Reading(left, right)
        for _ in range(_SUBSTITUTION_DEPTH + 1):
            for fully in (False, True):
                reading = self.defined(link, left, right, fully)
                yield replace(reading, sources=(*reading.sources, *known))
            values = self._known_values(link, left, right, known)
            if not values:
                break
            known += values
            table = {value.target: value.bodies[-1][1] for value in values}
            left, right = replaced(left, table), replaced(right, table)

    def _known_values(
        self, link: Link, left: Node, right: Node, used: Sequence[Value]
    ) -> list[Value]:
        """The page's values for what only one side has, such as E[X], Σ ε_i or P²."""
        found, spent = [], {link.ignoring, *(value.target for value in used)}
        one_sided = parts(left) ^ parts(right)
        for part in dict.fromkeys([*tree.walk(left), *tree.walk(right)]):
            if part in spent or part not in one_sided or is_constant(part):
                continue
            for value in ranked(self.scope.facts.values, part, link.passage):
                if not value.bodies or value.bodies[-1][0] != "=":
                    continue
                if is_definable(part, value.bodies[-1][1]):
                    break
                if self._may_use(value, link) and not self.is_identity(value):
                    found.append(value)
                    break
        return found

    @staticmethod
    def _may_use(value: Value, link: Link) -> bool:
        source, passage = value.passage, link.passage
        if source.is_directive or set(source.labels) & cited(link):
            return True
        if source.number > passage.number:
            return is_nearby(source, passage) and bool(source.cue & phrases.Cue.DEFINES)
        is_general = is_moment(value.target) or isinstance(value.target, _DERIVATIVES)
        is_general &= not value.is_particular
        return source.place.section == passage.place.section or is_general

    def rescues(self, link: Link, informed: Reading) -> Iterator[Reading]:
        """Less likely readings: of the notation, of a definition, or under a nearby condition."""
        yield Reading(link.lefts[0], link.rights[0])
        if is_constant(link.lefts[0]):
            yield Reading(*in_other_units(link.lefts[0], link.rights[0]))
        written = self.defined(link, link.lefts[0], link.rights[0], fully=False)
        for squares in islice(unstated_dimensions(written.left, written.right), 2):
            yield replace(written, squares=squares)
        for left, right in islice(product(link.lefts, link.rights), 1, 1 + _OTHER_READINGS):
            yield [*self.informed(link, left, right)][-1]
        yield from islice(self._redefined(link, informed), _OTHER_DEFINITIONS)
        nodes = [informed.left, informed.right]
        names = frozenset[str]().union(*map(stems, nodes))
        nodes += [one.body for one in informed.definitions if one.body]
        reached = frozenset[str]().union(*map(stems, nodes))
        if special := self.scope.particulars(reached, link.passage):
            yield _with(informed, special, map(as_definition, special))
        for divisor in ("n - 1", "n"):
            if standard := standard_meanings(nodes, divisor):
                yield _with(informed, (), standard)
                yield Reading(link.lefts[0], link.rights[0], (), tuple(standard))
        written = self.defined(link, link.lefts[0], link.rights[0])
        for value in islice(self._constraints(link, names, reached), _CONSTRAINTS):
            condition = relation(value.target, "=", value.bodies[-1][1])
            yield replace(written, sources=(*written.sources, value), conditions=(condition,))

    def _redefined(self, link: Link, informed: Reading) -> Iterator[Reading]:
        sides = (informed.left, informed.right)
        written = frozenset[str]().union(*map(stems, sides))
        rivals = self.scope.definitions(sides, link.passage, link.ignoring)
        rivals = [values for values in rivals if values[0] in informed.sources and values[0].bodies]
        for values in sorted(rivals, key=lambda values: not stems(values[0].target) <= written):
            tried = {as_definition(values[0])}
            section = values[0].passage.place.section
            local = [value for value in values[:3] if value.passage.place.section == section]
            for value, which in product(local, (-1, 0)):
                if (other := as_definition(value, which)) not in tried:
                    tried.add(other)
                    kept = [one for one in informed.definitions if one.target != other.target]
                    yield _with(replace(informed, definitions=tuple(kept)), [value], [other])

    def _constraints(
        self, link: Link, names: frozenset[str], reached: frozenset[str]
    ) -> Iterator[Value]:
        """Equations among the link's own names that the page states and that are no identities."""
        facts, passage = self.scope.facts, link.passage
        near = [value for name in sorted(names) for value in ranked(facts.equations, name, passage)]
        near.sort(
            key=lambda v: (not v.passage.is_directive, abs(v.passage.number - passage.number))
        )
        quoted = [value for label in sorted(cited(link)) for value in facts.labelled.get(label, [])]
        for value in dict.fromkeys([*quoted, *near]):
            if not value.bodies or value.bodies[-1][0] != "=" or value.passage is passage:
                continue
            body = value.bodies[-1][1]
            is_relevant = stems(value.target) | stems(body) <= reached | {"I"}
            is_own = value.target in (link.ignoring, link.lefts[0])
            is_own |= value.passage in facts.settled or isinstance(value.target, tree.Apply)
            if is_relevant and not is_own and not is_definable(value.target, body):
                if self._may_use(value, link) and not self.is_identity(value):
                    yield value


def cited(link: Link) -> frozenset[str]:
    return phrases.references(f"{link.note} {link.passage.before}")


def _with(reading: Reading, sources: Sequence[Value], definitions: Iterable[Definition]) -> Reading:
    return replace(
        reading,
        sources=(*reading.sources, *sources),
        definitions=(*reading.definitions, *definitions),
    )


def _needed(values: Sequence[Value], left: Node, right: Node) -> list[Value]:
    """The fewest definitions that bring the sides to the same names, functions first."""
    sides = [set(parts(left)), set(parts(right))]
    derived = {subject(part.body) for part in sides[0] | sides[1] if isinstance(part, _DERIVATIVES)}
    pending = sorted(values, key=lambda v: is_name(v.target) and subject(v.target) not in derived)
    needed: list[Value] = []
    while True:
        lonely = [set(map(subject, own - other)) for own, other in (sides, sides[::-1])]
        name = next((n for v in pending if (n := subject(v.target)) in lonely[0] | lonely[1]), None)
        if name is None:
            return needed
        for value in [value for value in pending if subject(value.target) == name]:
            pending.remove(value)
            needed.append(value)
            for side, names in zip(sides, lonely, strict=True):
                if value.bodies and name in names and (value.target in side or _is_general(value)):
                    side |= parts(value.bodies[-1][1])


def _is_out_of_scope(rivals: Sequence[Value], link: Link) -> bool:
    """A claim with f on both sides is about any f, if other sections each had an f of their own."""
    name = subject(rivals[0].target)
    is_shared = all(name in map(letter, tree.walk(side[0])) for side in (link.lefts, link.rights))
    is_elsewhere = rivals[0].passage.place.section != link.passage.place.section
    return is_shared and is_elsewhere and (len(rivals) > 1 or name in ("f", "g", "h"))


def _as_functions(definitions: Sequence[Definition], *sides: Node) -> Iterator[Definition]:
    """A page may define V by a formula in x and y, and then write V(x, y)."""
    bodies = {one.target: one for one in definitions if type(one.target) is tree.Name and one.body}
    defined = {subject(one.target) for one in definitions if isinstance(one.target, tree.Apply)}
    trees = [*sides, *(one.body for one in definitions if one.body)] if bodies else []
    for call in dict.fromkeys(part for node in trees for part in tree.walk(node)):
        if isinstance(call, tree.Apply) and call.head in bodies and subject(call) not in defined:
            body = bodies[call.head].body
            if body and set(call.arguments) <= parts(body) and all(map(is_name, call.arguments)):
                yield replace(bodies[call.head], target=call)


def _is_outcome(value: Value, link: Link, formals: set[Node]) -> bool:
    """Whether a later value may have been solved for, and so cannot bear its own equation out."""
    source, passage = value.passage, link.passage
    if source.number <= passage.number or explains(source, passage):
        return False
    is_equation = link.ignoring is None and link.lefts == passage.sides[0].readings
    return (
        is_equation or value.target in formals or source.is_implied or source.math is passage.math
    )


def _free_variables(values: Sequence[Value], left: Node, right: Node) -> set[Node]:
    """What a defined function is differentiated by is a variable, whatever value it gets later."""
    defined = {subject(value.target) for value in values}
    derivatives = (part for part in parts(left) | parts(right) if isinstance(part, tree.Derivative))
    return {
        name
        for one in derivatives
        if stems(one.body) & defined - set(map(stem, one.variables))
        for name in one.variables
    }


def _stands(value: Value, passage: Passage) -> bool:
    """Whether a definition is in force even if nothing calls for it. A solution is not."""
    source = value.passage
    if source.number > passage.number:
        return explains(source, passage)
    return not source.cue & phrases.Cue.SOLVES or not isinstance(value.target, tree.Name)


def _is_general(value: Value) -> bool:
    """Whether a definition may speak of more than its very target, as that of f(x) or r_i does."""
    target = value.target
    is_indexed = isinstance(target, tree.Subscript) and set(map(stem, target.indices)) & {*"ijk"}
    return bool(is_indexed) or not is_name(target)


def is_conceptual(value: Value) -> bool:
    """Whether it says what a coefficient means, as A = ∂²L/∂x² does. Algebra needs none of that."""
    body = value.bodies[-1][1] if value.bodies else None
    return isinstance(body, tree.Evaluated) and isinstance(body.body, _DERIVATIVES)
