"""Put one link to the checker under every plausible reading, cheapest first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from symderive.checker.decide import WORK, decide
from symderive.checker.verdict import Verdict
from symderive.documents.customs import is_customary
from symderive.documents.facts import Value, is_definable
from symderive.documents.quantities import (
    contains,
    is_name,
    letter,
    parts,
    stem,
    stems,
)
from symderive.documents.readings import Link, Reading, Readings
from symderive.documents.scope import Scope
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference.context import Assumption, Context, Shape

_MISFIT = re.compile("shape|square|array")


@dataclass(frozen=True)
class Trial:
    """The reading that holds, or else the best informed one that the checker could decide.

    `loose_ends` are facts that might bear on a failure but could not be brought to bear. A
    failure `is_partial` if the claim could not be decided with all of the page's definitions, or
    only with meanings that the page does not give.
    """

    link: Link
    reading: Reading
    context: Context
    verdict: Verdict
    loose_ends: tuple[Value, ...] = ()
    is_partial: bool = False

    @property
    def holds(self) -> bool:
        return self.verdict.holds

    @property
    def used(self) -> list[Value]:
        """The facts that the verdict rests on."""
        return [
            value
            for value in self.reading.sources
            if to_text(value.target) in self.verdict.used
            or not is_definable(value.target, value.bodies[-1][1] if value.bodies else None)
        ]

    @property
    def is_exhausted(self) -> bool:
        return "budget" in self.verdict.reason

    @property
    def fails(self) -> bool:
        return self.verdict.status == "refuted"


def _outer_names(side: Node) -> Iterator[Node]:
    """The names that multiply, divide or are added to the whole of `side`."""
    if isinstance(side, tree.Product | tree.Quotient | tree.Negate):
        for child in tree.children(side):
            yield from _outer_names(child)
    elif isinstance(side, tree.Integral):
        yield from _outer_names(side.body)
    elif isinstance(side, tree.Sum):
        yield from filter(is_name, side.terms)
    elif is_name(side):
        yield side


class Examiner:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.readings = Readings(scope, self.is_identity)
        self._identities: dict[Value, bool] = {}

    def context(self, link: Link, reading: Reading) -> Context:
        sides = (reading.left, reading.right)
        context = self.scope.context(sides, link.passage, reading.definitions, reading.conditions)
        constants = context.constants | self._constants(reading)
        squares = {name: Shape((n, n), "positive definite") for name, n in reading.squares}
        shapes = {**context.shapes, **squares}
        return replace(context, varies=link.varies, constants=constants, shapes=shapes)

    def _constants(self, reading: Reading) -> frozenset[str]:
        """A K, C or Z that only one side has, and that the page never pins down, is unknown."""
        facts, shared = self.scope.facts, parts(reading.left) & parts(reading.right)
        return frozenset(
            tree.flat_name(name) or ""
            for side in (reading.left, reading.right)
            for name in _outer_names(side)
            if letter(name) in ("K", "C", "Z") and name is not side and name not in shared
            if name not in facts.values and stem(name) not in facts.quantities
        )

    def trial(self, link: Link, reading: Reading, work: int = WORK) -> Trial:
        context = self.context(link, reading)
        verdict = decide(reading.left, link.relation, reading.right, context, work)
        if context.shapes and not verdict.holds and _MISFIT.search(verdict.reason):
            # A name may have had another shape where its shape was stated.
            context = replace(context, shapes={})
            verdict = decide(reading.left, link.relation, reading.right, context, work)
        sides = (reading.left, reading.right)
        has_limit = any(contains(side, tree.Limit) for side in sides)
        if has_limit and Assumption("converges") in verdict.unless:
            verdict = replace(verdict, unless=())
        if verdict.unless and all(is_customary(one, sides, link.passage) for one in verdict.unless):
            granted = " and ".join(map(str, verdict.unless))
            verdict = Verdict("confirmed", f"it holds given, as is usual, that {granted}")
        return Trial(link, reading, context, verdict)

    def examine(self, link: Link) -> Trial:
        tried: list[Reading] = []
        trials: list[Trial] = []
        for informed in self.readings.informed(link, link.lefts[0], link.rights[0]):
            if informed not in tried:
                tried.append(informed)
                trials.append(self.trial(link, informed, WORK // (1 + link.is_tentative)))
                if trials[-1].holds:
                    return trials[-1]
                is_fruitless = link.is_tentative and len(trials) > 1 and not trials[-1].fails
                if is_fruitless or trials[-1].is_exhausted:
                    break
        failures = [trial for trial in reversed(trials) if trial.fails]
        best = min(failures, key=lambda trial: len(trial.verdict.one_sided), default=trials[-1])
        loose: list[Value] = []
        is_partial = not trials[-1].fails
        written = stems(link.lefts[0]) | stems(link.rights[0])
        rescues = self.readings.rescues(link, informed)
        is_hopeless = link.is_tentative and (best.verdict.one_sided or not best.fails)
        effort = 0 if is_hopeless else None if best.fails else 1 if best.is_exhausted else 3
        for reading in islice(rescues, effort):
            if reading not in tried:
                tried.append(reading)
                trial = self.trial(link, reading, WORK // 3)
                if trial.holds:
                    return trial
                is_standard = (
                    len(reading.definitions) > len(reading.sources) and not reading.squares
                )
                if (
                    is_standard
                    and trial.fails
                    and best.verdict.one_sided
                    and not trial.verdict.one_sided
                ):
                    best, is_partial = trial, True
                if reading.conditions and not trial.fails and stems(*reading.conditions) <= written:
                    loose += reading.sources[-1:]
        return replace(best, loose_ends=tuple(loose), is_partial=is_partial)

    def is_identity(self, value: Value) -> bool:
        """Whether an equation holds whatever its names are, and so tells nothing about them."""
        if value not in self._identities:
            tie, body = value.bodies[-1]
            link = Link((value.target,), tie, (body,), value.passage)
            self._identities[value] = self.trial(link, Reading(value.target, body)).holds
        return self._identities[value]
