"""Judge one sign between two neighbouring sides."""

from __future__ import annotations

from dataclasses import replace

from symderive.documents import densities
from symderive.documents.facts import EQUALS, Tie
from symderive.documents.findings import Finding, held
from symderive.documents.passages import Passage, Side
from symderive.documents.phrases import Cue
from symderive.documents.quantities import (
    ZERO,
    arguments,
    is_constant,
    is_quantity,
    is_slope,
    stems,
)
from symderive.documents.readings import Link
from symderive.documents.symptoms import symptom
from symderive.documents.traits import listed_names
from symderive.documents.trials import Examiner, Trial
from symderive.documents.weighing import weigh
from symderive.notation import tree
from symderive.notation.tree import Node, Sign

INEQUALITIES = frozenset({"<", "≤", ">", "≥"})
_STATING_NOTES = ("def", "!", "triangle", "Delta", "set")


def is_claim(sign: Sign) -> bool:
    is_stated = any(word in sign.note for word in _STATING_NOTES) and "ref" not in sign.note
    return not is_stated and sign.relation in {"=", "∝", "≈", "∼", *INEQUALITIES}


def is_bound(passage: Passage) -> bool:
    """Whether a passage only says where a name lies, as ``0 < x < 1`` does."""
    has_name = any(listed_names(side.tree) for side in passage.sides[:2])
    return has_name and all(sign.relation in INEQUALITIES for sign in passage.signs)


def stated_finding(left: Side, sign: Sign, right: Side) -> Finding | None:
    """The finding for a sign that needs no test: it cannot be read, or it claims nothing."""
    for side in (right, left):
        if side.tree is None:
            return Finding("unread", side.problem.rstrip("."))
    if is_claim(sign):
        return None
    is_definition = sign.relation in EQUALS and "!" not in sign.note
    return Finding("given", "a definition" if is_definition else "a condition")


def _varying(head: Node | None, right: Node) -> tuple[str, ...]:
    """The variates of the density that heads a chain, as far as `right` still shows any."""
    call = densities.density_in(head)
    own = arguments(call)[0] if call else ()
    shown = {name.removesuffix("_prime") for name in stems(right)}
    kept = [one for one in own if stems(one) & shown] or own
    names = (one.base if isinstance(one, tree.Power) else one for one in kept)
    return tuple(filter(None, map(tree.flat_name, names)))


def _parameter_pairs(left: Node, right: Node) -> list[tuple[Node, Node]]:
    """The parameters that differ between two laws of one family."""
    if not (isinstance(left, tree.Apply) and isinstance(right, tree.Apply)):
        return []
    if left.head != right.head or left.separators != right.separators:
        return []
    return [
        pair for pair in zip(left.arguments, right.arguments, strict=True) if len(set(pair)) > 1
    ]


def _is_log_density(side: Node) -> bool:
    terms = side.terms if isinstance(side, tree.Sum) else ()
    return any(type(p) is tree.Call and p.function == "log" for t in terms for p in tree.walk(t))


class Linker:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner, self.scope = examiner, examiner.scope

    def link(
        self, lefts: tuple[Node, ...], sign: Sign, right: Side, passage: Passage, head: Node | None
    ) -> Link:
        relation = "=" if sign.relation in EQUALS else sign.relation
        varies = _varying(head, right.readings[0])
        return Link(lefts, relation, right.readings, passage, sign.note, varies)

    def examine(self, link: Link) -> Trial | Finding:
        """A later link of a chain, put to the checker unless it claims nothing."""
        passage = link.passage
        if is_bound(passage):
            return Finding("given", "a condition")
        if "∼" in (link.relation, passage.signs[0].relation):
            return self.between_laws(link)
        return self.examiner.examine(link)

    def conclude(self, trial: Trial, head: Node | None, tie: Tie | None) -> Finding:
        link, passage = trial.link, trial.link.passage
        if trial.holds:
            return held(trial)
        if found := symptom(link, head, self.examiner):
            return found
        last = link.rights[0]
        is_stationary = last == ZERO and head is not None and is_slope(head)
        is_imposed = is_constant(last) and passage.cue & (Cue.SOLVES | Cue.ASSUMES)
        if trial.fails and (is_stationary or is_imposed):
            return Finding("given", "a condition")
        is_new = last not in set(tree.walk(link.lefts[0]))
        if (
            is_new
            and is_quantity(last)
            and not self.scope.facts.values.before(last, passage.number)
        ):
            if not trial.fails or trial.verdict.one_sided:
                return Finding("given", "it gives the value a name")
        return self.up_to_constant(trial, tie) or weigh(trial, self.examiner)

    def between_laws(self, link: Link) -> Finding:
        """``N(a, b) = N(c, d)`` holds if the parameters agree."""
        found = Finding("given", "a distribution")
        for left, right in _parameter_pairs(link.lefts[0], link.rights[0]):
            pair = replace(link, lefts=(left,), relation="=", rights=(right,), varies=())
            found = weigh(self.examiner.examine(pair), self.examiner)
            if not found.holds:
                break
        return found

    def up_to_constant(self, trial: Trial, tie: Tie | None) -> Finding | None:
        """An equals sign that drops a constant, where the page has said that it may."""
        link = trial.link
        is_announced = bool(link.passage.cue & Cue.UP_TO_CONSTANT)
        if not trial.fails or link.relation not in ("=", "∝") or not link.varies:
            return None
        loose = []
        if link.relation == "=" and (is_announced or tie == "∝"):
            loose.append(replace(link, relation="∝"))
        # Many write ∝ between logarithms for "equal up to a term", or a term and a factor.
        if is_announced or link.relation == "∝":
            exponentials = [(tree.Call("exp", (side[0],)),) for side in (link.lefts, link.rights)]
            loose.append(replace(link, lefts=exponentials[0], relation="∝", rights=exponentials[1]))
        if link.relation == "∝" and _is_log_density(link.lefts[0]):
            variable = (tree.Name(link.varies[0]),)
            slopes = [
                (tree.Derivative(s[0], variable, (tree.one(),)),) for s in (link.lefts, link.rights)
            ]
            loose += [replace(link, lefts=slopes[0], rights=slopes[1])] * (len(link.varies) == 1)
        for other in map(self.examiner.examine, loose):
            if other.holds and (is_announced or link.relation == "∝"):
                return held(other, "up to a constant")
            if other.holds:
                return Finding("suspect", "it holds with ∝ in place of =", trial)
        return None
