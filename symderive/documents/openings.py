"""The first sign of a statement: a definition, a condition, a restatement or a claim?"""

from __future__ import annotations

from dataclasses import replace

from symderive.checker.decide import WORK
from symderive.documents import densities
from symderive.documents.facts import COMPUTATIONS, is_definable
from symderive.documents.findings import Finding, held
from symderive.documents.links import INEQUALITIES, Linker, is_bound, stated_finding
from symderive.documents.passages import Page, Passage
from symderive.documents.phrases import Cue
from symderive.documents.quantities import (
    ZERO,
    arguments,
    contains,
    is_constant,
    is_name,
    is_quantity,
    is_slope,
    letter,
    parts,
    replaced,
    size,
    stem,
    stems,
)
from symderive.documents.readings import Link, Reading
from symderive.documents.restatements import Restatements
from symderive.documents.rewrites import Rewrites
from symderive.documents.trials import Trial
from symderive.documents.weighing import weigh
from symderive.notation import tree
from symderive.notation.tree import Node

_OPERATORS = (*COMPUTATIONS, tree.Reduction)
_TELLING_SIZE = 12


class Openings:
    def __init__(self, page: Page, linker: Linker) -> None:
        self.linker, self.examiner, self.scope = linker, linker.examiner, linker.scope
        self.rewrites = Rewrites(page, self.examiner)
        self.restatements = Restatements(page, linker)

    def judge(self, passage: Passage) -> Finding:
        (left, right), sign = passage.sides[:2], passage.signs[0]
        if stated := stated_finding(left, sign, right):
            return stated
        link = self.linker.link(left.readings, sign, right, passage, left.tree)
        if sign.relation == "∼":
            return self._law(link)
        first, second = link.lefts[0], link.rights[0]
        if contains(second, tree.Dots) and isinstance(second, tree.Listing):
            return Finding("given", "a definition")
        if sign.relation in INEQUALITIES:
            return self._inequality(link)
        if is_name(first) and is_constant(second) and passage.is_inline:
            return Finding("given", "a particular value")
        if found := self._partial(link):
            return found
        return self._equality(replace(link, ignoring=first if is_quantity(first) else None))

    def _partial(self, link: Link) -> Finding | None:
        """``V_{xy}`` is a derivative if V is a function of x and y, and that nearly fits."""
        left = link.lefts[0]
        name = left.head if isinstance(left, tree.Apply) else left
        if not (isinstance(name, tree.Subscript) and isinstance(name.base, tree.Name)):
            return None
        earlier = self.scope.facts.definitions.before(name.base.text, link.passage.number)
        bodies = [v.bodies[-1][1] for v in earlier if v.bodies and type(v.target) is not type(name)]
        variables = stems(bodies[0]) - set("ijkn") if bodies else set()
        if not all(type(one) is tree.Name and one.text in variables for one in name.indices):
            return None
        derivative = tree.Derivative(name.base, name.indices, (tree.one(),) * len(name.indices))
        trial = self.examiner.examine(replace(link, lefts=(derivative,), ignoring=left))
        if trial.holds or not is_constant(link.rights[0]):
            found = weigh(trial, self.examiner)
            return (
                found
                if found.holds or found.repair or (name.indices[1:] and found.is_flagged)
                else None
            )
        return None

    def _law(self, link: Link) -> Finding:
        left, right = link.lefts[0], link.rights[0]
        if density := densities.conditional_law(left, right, self.scope, link.passage.number):
            varies = (tree.flat_name(density.arguments[0]) or "",)
            link = replace(link, lefts=(density,), relation="=", varies=varies, ignoring=density)
            found = self._equality(link)
            if found.holds or found.is_flagged:
                return found
        return Finding("given", "a distribution")

    def _inequality(self, link: Link) -> Finding:
        rewrite = self.rewrites.finding(link.passage)
        if rewrite and rewrite.holds:
            return rewrite
        if is_bound(link.passage) or link.passage.cue & Cue.ASSUMES:
            return Finding("given", "a condition")
        reading = self.examiner.readings.defined(link, link.lefts[0], link.rights[0], fully=False)
        trial = self.examiner.trial(link, reading, WORK // 4)
        if trial.holds:
            return held(trial)
        return rewrite or Finding("given", "a bound that depends on its conditions")

    def _equality(self, link: Link) -> Finding:
        passage, left = link.passage, link.lefts[0]
        if not is_quantity(left) and not contains(left, tree.Integral):
            identity = self.examiner.trial(link, Reading(left, link.rights[0]))
            if identity.holds:
                self.scope.facts.settled.add(passage)
                return held(identity)
        rewrite = self.rewrites.finding(passage) if link.relation == "=" else None
        if rewrite and rewrite.holds:
            return rewrite
        restated = self.restatements.agreement(link)
        if restated and not rewrite:
            return self._normalised(link, restated.trial, restated) if restated.trial else restated
        direct = self._direct(replace(link, is_tentative=is_quantity(left)))
        if direct and direct.holds and not (rewrite and direct.used):
            self.scope.facts.settled.add(passage)
            return self._normalised(link, direct, held(direct))
        computed = self._computed(direct) if direct else None
        if not (computed and computed.repair):
            restated = self.restatements.finding(link)
        candidates = [one for one in (computed, rewrite, restated) if one]
        for status in ("refuted", "suspect"):
            for one in sorted(candidates, key=lambda found: found.repair is None):
                if one.status == status:
                    self.scope.facts.settled.add(passage)
                    return one
        if candidates:
            return candidates[0]
        return Finding(
            "given", "a definition or a result" if is_quantity(left) else "an assumption"
        )

    def _direct(self, link: Link) -> Trial | None:
        """The claim by itself. A posterior may also be held against its likelihood and prior."""
        left = link.lefts[0]
        trial = None if self._is_new(link) else self.examiner.examine(link)
        if trial and (trial.holds or (trial.fails and not trial.verdict.one_sided)):
            return trial
        joint = densities.by_bayes(left, self.scope, link.passage)
        return (
            self.examiner.examine(replace(link, lefts=(joint,), relation="∝")) if joint else trial
        )

    def _is_new(self, link: Link) -> bool:
        """Whether the left side names something that nothing else on the page leads to."""
        left, right = link.lefts[0], link.rights[0]
        if not is_definable(left, right):
            return False
        definitions = self.examiner.readings.defined(link, left, right).definitions
        trees = [right, *(node for one in definitions for node in (one.target, one.body) if node)]
        return letter(left) not in {letter(part) for node in trees for part in parts(node)}

    def _normalised(self, link: Link, trial: Trial, found: Finding) -> Finding:
        """An equals sign says more than a ∝ that held: that the density has mass 1."""
        right, call = link.rights[0], densities.density_in(link.lefts[0])
        if link.relation != "=" or trial.link.relation != "∝" or isinstance(right, tree.Apply):
            return found
        shape_only = Finding("undecided", "it is right up to a factor, which was not checked")
        if call is None or call is not link.lefts[0] or len(link.varies) != 1:
            return shape_only
        variable = call.arguments[0]
        stated = densities.support(variable, self.scope, link.passage)
        mass = tree.Integral(right, stated or densities.whole_line(variable))
        total = self.examiner.examine(replace(link, lefts=(mass,), rights=(tree.one(),)))
        if total.holds:
            return found
        if total.fails and stated and not contains(right, tree.Apply):
            return Finding("suspect", "it has the right shape, but its mass is not 1", total)
        return shape_only

    def _computed(self, trial: Trial) -> Finding | None:
        """A verdict, if the left side is worked out by the right and not merely equated with it."""
        link = trial.link
        left = link.lefts[0]
        if not _is_worked_out(trial):
            return None
        if not trial.fails:
            return None if is_quantity(left) else weigh(trial, self.examiner)
        if not is_quantity(left) and self.rewrites.is_used_on(link.passage):
            return None
        is_algebra = not (is_quantity(left) or is_constant(left) or contains(left, _OPERATORS))
        if is_algebra and trial.verdict.one_sided and not link.passage.cue & Cue.IDENTITY:
            return None
        found = self.linker.up_to_constant(trial, "=") or weigh(trial, self.examiner)
        if is_algebra and found.is_flagged and not _is_meant_as_identity(link, found):
            return None
        return found if found.is_flagged or found.holds else None


def _is_worked_out(trial: Trial) -> bool:
    """Whether an equation is neither a definition nor a condition, as far as its form shows."""
    link = trial.link
    left, right = link.lefts[0], link.rights[0]
    is_imposed = bool(link.passage.cue & (Cue.ASSUMES | Cue.SOLVES))
    if is_name(left) or (is_name(right) and not contains(left, COMPUTATIONS)):
        return False
    if is_definable(left, right):
        return any(_is_kin(left, value.target) for value in trial.used)
    if is_constant(left) == is_constant(right):
        return is_quantity(left) or not is_imposed
    is_curvature = contains(left, tree.Derivative) and not is_slope(left)
    is_telling = right not in (ZERO, tree.one()) or is_curvature or not trial.verdict.free
    return contains(left, COMPUTATIONS) and is_telling and not is_imposed


def _is_meant_as_identity(link: Link, found: Finding) -> bool:
    """A curve or a constraint is an equation too, but its sides are not two forms of one thing."""
    sides = (link.lefts[0], link.rights[0])
    length = sum(map(size, sides))
    if link.passage.cue & Cue.IDENTITY or (found.repair and length >= _TELLING_SIZE):
        return True
    if any(_is_opened(*pair) for pair in (sides, sides[::-1])):
        return True
    is_square_completed = any(
        _has_completed_square(one) and isinstance(other, tree.Sum)
        for one, other in (sides, sides[::-1])
    )
    return is_square_completed and length >= 2 * _TELLING_SIZE


def _is_opened(closed: Node, other: Node) -> bool:
    """Whether `other` applies to a term what `closed` applies to a bracket: (a + b)² and a²."""
    if not isinstance(closed, tree.Power | tree.Call | tree.Quotient):
        return False
    return any(
        replaced(closed, {bracket: term}) in parts(other)
        for bracket in tree.children(closed)
        if isinstance(bracket, tree.Sum | tree.Product)
        for term in tree.children(bracket)
        if not is_constant(term)
    )


def _has_completed_square(side: Node) -> bool:
    """Whether some name of `side` occurs in one squared sum and nowhere else."""
    squares = (p for p in parts(side) if type(p) is tree.Power and type(p.base) is tree.Sum)
    return any(stems(square) - stems(replaced(side, {square: ZERO})) for square in squares)


def _is_kin(call: Node, other: Node) -> bool:
    """Whether `call` is a marginal or a conditional of the density `other`."""
    is_wider = set(arguments(call)[0]) < set(arguments(other)[0])
    return is_wider and stem(call) == stem(other)
