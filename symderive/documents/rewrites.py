"""Whole equations that are rearranged from one line to the next."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from symderive.checker.decide import WORK
from symderive.checker.equations import same_solutions
from symderive.documents.findings import Finding, held
from symderive.documents.links import INEQUALITIES
from symderive.documents.passages import Page, Passage
from symderive.documents.phrases import Cue
from symderive.documents.quantities import (
    ZERO,
    contains,
    is_constant,
    is_name,
    is_quantity,
    relation,
    size,
    stems,
    unmarked,
)
from symderive.documents.readings import Link, Reading
from symderive.documents.scope import as_definition, is_nearby
from symderive.documents.trials import Examiner, Trial
from symderive.notation import tree
from symderive.notation.tree import Node

_WORK = WORK // 3
_LOOK_BACK = 8
_JOINING_LEADS = ("", "so", "or", "hence", "thus", "i.e", "therefore")


class Equation(NamedTuple):
    left: Node
    relation: str
    right: Node

    @property
    def names(self) -> frozenset[str]:
        return stems(self.left) | stems(self.right)

    def parts(self) -> set[Node]:
        return {*tree.walk(self.left), *tree.walk(self.right)}


class Rewrite(NamedTuple):
    source: Passage
    trial: Trial


def _equation(passage: Passage, is_premise: bool) -> Equation | None:
    """What a passage comes to: as a premise, in its most worked-out form."""
    sides = [side.tree for side in passage.sides if side.tree is not None]
    signs = [sign.relation for sign in passage.signs]
    if passage.tree is None or not signs:
        return None
    if signs == [signs[0]] and signs[0] in INEQUALITIES:
        return Equation(sides[0], signs[0], sides[1])
    if set(signs) != {"="}:
        return None
    fixed = [side for side in sides if is_constant(side)]
    if is_premise and len(fixed) == 1:
        return Equation([side for side in sides if side not in fixed][-1], "=", fixed[0])
    return Equation(sides[0], "=", sides[-1 if is_premise or is_quantity(sides[1]) else 1])


def _as_unknown(result: Equation, premise: Equation) -> Equation:
    """The solution for θ is often called θ_0 or θ_ML."""
    bare = tree.stem(result.left)
    if bare in premise.parts() and result.left not in premise.parts():
        if bare and bare not in set(tree.walk(result.right)) and is_name(result.left):
            return result._replace(left=bare)
    return result


def _without_hats(first: Equation, second: Equation) -> tuple[Equation, Equation]:
    """A solution often gains a hat on the way. Drop it, if that confuses no two names."""
    parts = first.parts(), second.parts()
    marked = [
        part
        for part in parts[0] ^ parts[1]
        if isinstance(part, tree.Accent) and part.kind in ("hat", "star")
    ]
    marks = {
        part
        for part in marked
        if not any(stems(part) | stems(part.base) <= one.names for one in (first, second))
    }
    first, second = (
        Equation(unmarked(one.left, marks), one.relation, unmarked(one.right, marks))
        for one in (first, second)
    )
    return first, second


class Rewrites:
    def __init__(self, page: Page, examiner: Examiner) -> None:
        self.passages, self.examiner = page.passages, examiner
        self._known: dict[Passage, Rewrite | None] = {}

    def _earlier(self, passage: Passage) -> list[Passage]:
        """The equations just before `passage` that share a name with it, nearest first."""
        equation = _equation(passage, False)
        found = []
        for other in reversed(self.passages[max(0, passage.number - _LOOK_BACK) : passage.number]):
            premise = _equation(other, True) if is_nearby(other, passage) else None
            if equation and premise and premise.names & _unhatted(equation.names):
                if (premise.relation == "=") == (equation.relation == "="):
                    found.append(other)
        return found

    def _sources(self, passage: Passage) -> list[Passage]:
        earlier = self._earlier(passage)
        is_joined = passage.is_implied or passage.lead in _JOINING_LEADS
        same_formula = [other for other in earlier if other.math is passage.math]
        if same_formula:
            return (
                same_formula[:1]
                if is_joined and not _are_siblings(same_formula[0], passage)
                else []
            )
        if passage.is_inline and not (passage.is_implied or passage.cue & Cue.REWRITES):
            return []
        earlier = [other for other in earlier if not _are_siblings(other, passage)]
        return sorted(earlier, key=lambda other: other.is_inline)[:2]

    def of(self, passage: Passage) -> Rewrite | None:
        """How `passage` stands to the equation that it may have been made from."""
        if passage not in self._known:
            self._known[passage] = None
            for source in self._sources(passage):
                rewrite = self._compare(source, passage)
                if rewrite and rewrite.trial.holds:
                    self._known[passage] = rewrite
                    break
                self._known[passage] = self._known[passage] or rewrite
        return self._known[passage]

    def _compare(self, source: Passage, passage: Passage) -> Rewrite | None:
        premise, result = _equation(source, True), _equation(passage, False)
        if premise is None or result is None or premise == result:
            return None
        premise, result = _without_hats(premise, _as_unknown(result, premise))
        if 2 * len(premise.names & result.names) < len(premise.names | result.names):
            return None
        if is_quantity(result.left) and not passage.is_implied:
            # A quantity is solved for, or else simply given a value.
            if result.left == premise.left or not stems(result.left) <= premise.names:
                return None
            if is_quantity(premise.left) and contains(result.left, tree.Apply):
                return None
        link = Link((result.left,), result.relation, (result.right,), passage)
        sides = (premise.left, premise.right, result.left, result.right)
        scope = self.examiner.scope
        one_sided = premise.parts() ^ result.parts()
        values = [
            rivals[0]
            for rivals in scope.definitions(sides, passage)
            + [[v] for v in scope.particulars(premise.names, passage)]
            if rivals[0].target in one_sided and rivals[0].passage.math is not passage.math
            if rivals[0].passage is not source
        ]
        for sources in ((), tuple(values))[: 1 + bool(values)]:
            reading = Reading(result.left, result.right, sources, (*map(as_definition, sources),))
            context = scope.context(sides, passage, reading.definitions)
            verdict = same_solutions(premise, result, context, _WORK)
            zeros = (
                [n for n, at in verdict.witness.point.items() if at == "0"]
                if verdict.witness
                else []
            )
            if zeros:
                # Cancelling a factor takes for granted that it is not 0.
                bounds = (
                    relation(part, ">", ZERO)
                    for part in premise.parts()
                    if tree.flat_name(part) in zeros
                )
                context = replace(
                    context, conditions=(*context.conditions, *sorted(bounds, key=repr))
                )
                verdict = same_solutions(premise, result, context, _WORK)
            if verdict.holds:
                break
        return Rewrite(source, Trial(link, reading, context, verdict))

    def _follows(self, passage: Passage | None, source: Passage | None = None) -> bool:
        rewrite = passage and self.of(passage)
        return bool(rewrite and rewrite.trial.holds and source in (None, rewrite.source))

    def is_used_on(self, passage: Passage) -> bool:
        """Whether the next equation is a rearrangement of this one."""
        following = self.passages[passage.number + 1 : passage.number + 4]
        return any(self._follows(other, passage) for other in following)

    def finding(self, passage: Passage) -> Finding | None:
        """A verdict, unless `passage` may as well be a new equation."""
        rewrite = self.of(passage)
        if rewrite is None:
            return None
        source, trial = rewrite
        if trial.holds:
            return held(trial, f"it follows from line {source.line}")
        if not trial.fails or passage.cue & (Cue.ROUGH | Cue.DENIES):
            return None
        is_announced = passage.is_implied or (
            passage.cue & Cue.REWRITES and source.math is not passage.math
        )
        in_run = source.math is passage.math and (
            self._follows(source) or (self.is_used_on(passage) and _are_alike(source, passage))
        )
        if not (is_announced or in_run):
            return None
        reason = f"it does not follow from line {source.line}"
        premise, result = _equation(source, True), _equation(passage, False)
        only_loses = passage.lead == "⇔" and premise and result and result.names <= premise.names
        only_loses = only_loses and result and not is_constant(result.right)
        if trial.verdict.one_sided and not only_loses:
            return None
        others = [
            other
            for other in self._earlier(passage)
            if other is not source and not other.is_inline and not self.is_used_on(other)
            if not is_quantity(left := other.sides[0].readings[0])
            or (other.math is passage.math and not contains(left, tree.Derivative))
        ]
        if others or passage.signs[0].note:
            return Finding("suspect", f"{reason} alone", trial)
        return Finding("refuted", reason, trial)


def _are_siblings(one: Passage, other: Passage) -> bool:
    """Whether two rows give two derivatives, and so stand side by side."""
    lefts = [passage.sides[0].tree for passage in (one, other)]
    is_recast = other.is_implied or (other.cue & Cue.REWRITES and other.math is not one.math)
    return not is_recast and all(
        left and is_quantity(left) and contains(left, (tree.Derivative, tree.Nabla))
        for left in lefts
    )


def _unhatted(names: frozenset[str]) -> frozenset[str]:
    return names | {name.removesuffix("_hat").removesuffix("_star") for name in names}


def _are_alike(one: Passage, other: Passage) -> bool:
    first, second = _equation(one, True), _equation(other, False)
    return bool(
        first and second and any(size(part) >= 3 for part in first.parts() & second.parts())
    )
