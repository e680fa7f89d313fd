"""Whether sides that differ are a mistake, or only lean on something that we could not read."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from symderive.checker.verdict import Repair
from symderive.documents.customs import customary_totals, rounding_allowance
from symderive.documents.facts import COMPUTATIONS
from symderive.documents.findings import Finding, held
from symderive.documents.phrases import Cue
from symderive.documents.quantities import (
    as_ones,
    contains,
    is_constant,
    is_name,
    is_order,
    is_quantity,
    letter,
    parts,
    replaced,
    stem,
    stems,
    subject,
)
from symderive.documents.readings import Reading
from symderive.documents.scope import as_definition, explains
from symderive.documents.trials import Examiner, Trial
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference.context import Assumption
from symderive.repair.search import repair

_ONE_SYMBOL = re.compile("sign|number|exponent|^a factor|index|label|lost|rate")
_ROUNDING = 0.01
_CITATION = re.compile(r"\\\w*ref\{[^{}]*\}|\\(?:text|mathrm)|\d|\W")


def _reached(side: Node, trial: Trial) -> list[Node]:
    """Every part of `side`, and of the definitions that it leads to."""
    nodes, names = list(tree.walk(side)), set(stems(side))
    pending = {one.body: subject(one.target) for one in trial.reading.definitions if one.body}
    while bodies := [body for body, name in pending.items() if name in names]:
        for body in bodies:
            del pending[body]
            nodes += tree.walk(body)
            names |= stems(body)
    return nodes


def _spellings(nodes: Iterable[Node]) -> set[str]:
    spellings = (way(part) for part in nodes if is_name(part) for way in (stem, tree.flat_name))
    return set(filter(None, spellings))


def _functions(nodes: Iterable[Node]) -> set[str]:
    """The names that stand for functions: those that are called or differentiated."""
    heads: list[Node] = []
    for part in nodes:
        if isinstance(part, tree.Apply):
            heads += tree.walk(part.head)
        elif isinstance(part, tree.Derivative | tree.Nabla) and is_name(part.body):
            heads.append(part.body)
    return _spellings(heads)


def _sets(nodes: Iterable[Node]) -> set[str]:
    domains = (part.domain for part in nodes if isinstance(part, tree.Range))
    return {to_text(domain) for domain in domains if domain and is_name(domain)}


def _unaccented(name: str) -> str:
    return re.sub("_(?:hat|tilde)", "", name)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


class Failure:
    """A trial whose sides differ, and the evidence for and against its being a mistake.

    `lost` names drop out on the way from left to right. `unknown` ones come from nowhere.
    """

    def __init__(self, trial: Trial, examiner: Examiner) -> None:
        self.trial, self.link, self.examiner = trial, trial.link, examiner
        left, right = (_reached(side, trial) for side in (trial.reading.left, trial.reading.right))
        self.parts = left + right
        one_sided = set(trial.verdict.one_sided) - self._dimensions()
        self.lost = one_sided & _spellings(left) - _spellings(right) - _functions(left)
        self.unknown = one_sided - self.lost | _sets(left) ^ _sets(right)

    def _dimensions(self) -> set[str]:
        """Sizes of arrays and steps of differences, which the other side need not show."""
        sizes = [size for shape in self.trial.context.shapes.values() for size in shape.sizes]
        if any(isinstance(part, tree.Transpose | tree.Norm) for part in self.parts):
            sizes += [part.upper for part in self.parts if isinstance(part, tree.Range)]
        steps = [one for part in self.parts if is_order(part) for one in tree.walk(part)]
        return _spellings(size for size in [*sizes, *steps] if size)

    @cached_property
    def repair(self) -> Repair | None:
        link, reading, context = self.link, self.trial.reading, self.trial.context
        if reading.right != link.rights[0]:
            known = tuple(map(as_definition, self.trial.used))
            context = replace(context, definitions=(*context.definitions, *known))
        rest = (link.relation, link.rights[0], context, link.passage.math.text)
        found = repair(reading.left, *rest)
        # What is asked for cannot be the slip, unless it has a stray sign.
        if found and found.side == "left" and is_quantity(reading.left):
            return found if re.search("sign|name", found.change) else None
        if found and found.side == "left":
            # A side with no place in the source is not edited.
            return repair(replace(reading.left, span=tree.NOWHERE), *rest) or found
        return found

    @property
    def has_unknown_function(self) -> bool:
        return bool(_functions(self.parts) & self.trial.verdict.free)

    @property
    def is_random(self) -> bool:
        """Whether the witness rests on a made-up distribution."""
        return "probabilities" in str(self.trial.verdict.witness)

    @property
    def is_glaring(self) -> bool:
        """Whether the repair changes one symbol."""
        return self.repair is not None and bool(_ONE_SYMBOL.search(self.repair.change))

    @property
    def is_slip(self) -> bool:
        """Whether the repair is of a kind that no unread reason would explain as well.

        Terms vanish, and factors cancel, for reasons that are often given in words alone.
        """
        if (len(self.lost) > 1 and self.has_unknown_function) or self.repair is None:
            return False
        change, cue = self.repair.change, self.link.passage.cue
        if self.is_glaring or (self.is_plain and contains(self.link.lefts[0], COMPUTATIONS)):
            return True
        if cue & (Cue.ASSUMES | Cue.SPECIAL | Cue.BECAUSE) and (self.lost or not self.is_plain):
            return False
        return "term" not in change and (change == "a name" or not self.lost)

    @property
    def is_plain(self) -> bool:
        """Whether it is about plain numbers, which have no properties to leave unsaid."""
        is_abstract = any(type(part) is tree.Transpose for part in self.parts) or self.is_random
        has_arrays = any(note.startswith("arrays") for note in self.trial.verdict.assumed)
        return not (is_abstract or has_arrays or self.has_unknown_function or self.trial.is_partial)

    def misprint(self) -> str:
        """A stray name that stands for another: it lacks a hat, or is nowhere else on the page."""
        mentions = self.examiner.scope.facts.mentions
        strays = self.unknown | self.lost
        if len(strays) > 2 or len(self.trial.verdict.free) < 4:
            return ""
        reading = self.trial.reading
        written = [part for side in (reading.left, reading.right) for part in tree.walk(side)]
        names = {tree.flat_name(part) or "": part for part in written if is_name(part)}
        for stray in sorted(name for name in names if stem(names[name]) in self.unknown):
            for meant in [] if self.lost else sorted(set(names) - {stray}):
                is_twin = _unaccented(meant) == _unaccented(stray)
                if is_twin and self._holds_with(names[stray], names[meant]):
                    return f"it holds with {meant} in place of {stray}"
        for stray in sorted(name for name in strays if mentions[name] == 1 and name in names):
            others = sorted(self.trial.verdict.free & set(names) - {stray})
            for meant in sorted(others, key=lambda name: name not in strays)[:6]:
                if self._holds_with(names[stray], names[meant]):
                    return f"{stray} is nowhere else on the page, and it holds with {meant} instead"
        return ""

    def _holds_with(self, written: Node, meant: Node) -> bool:
        reading = self.trial.reading
        left, right = (replaced(side, {written: meant}) for side in (reading.left, reading.right))
        return self.examiner.trial(self.link, replace(reading, left=left, right=right)).holds

    @property
    def was_to_cancel(self) -> bool:
        """Whether an unknown function on the left would cancel, but for one symbol."""
        calls = [part for part in tree.walk(self.link.lefts[0]) if isinstance(part, tree.Apply)]
        is_twice = any(_functions([c]) & _functions(c.arguments) & self.unknown for c in calls)
        is_gone = not self.unknown & _spellings(tree.walk(self.link.rights[0]))
        return is_twice and is_gone and len(self.unknown) == 1 and self.repair is not None

    @property
    def is_out_of_context(self) -> bool:
        """Whether words may have changed the setting since the things that it uses were said."""
        passage, facts = self.link.passage, self.examiner.scope.facts
        if passage.continues and passage.cue & (Cue.SPECIAL | Cue.ASSUMES):
            return self.link.lefts[0] not in {side.tree for side in passage.sides}
        return any(
            value.passage.place.section != passage.place.section
            and facts.values.around(value.target, value.passage.number)
            and not contains(self.link.lefts[0], COMPUTATIONS)
            for value in self.trial.used
        )

    def excuse(self) -> str:
        """What else might make the step right."""
        trial, link = self.trial, self.link
        # Data that are independent of a model are too much to ask, to excuse one symbol.
        is_overruled = trial.verdict.unless == (Assumption("independent"),)
        is_overruled = is_overruled and not self.is_random and self.is_slip
        if trial.verdict.unless and not is_overruled:
            return f"it holds if {' and '.join(map(str, trial.verdict.unless))}"
        if trial.loose_ends:
            return (
                f"it may rest on line {trial.loose_ends[0].passage.line}, which could not be used"
            )
        if _CITATION.sub("", link.note):
            return "it may rest on what is written over the sign"
        is_inexact = isinstance(link.rights[0], tree.Sum) and link.relation == "="
        if link.passage.cue & Cue.ROUGH and is_inexact and not _has_order(link.rights[0]):
            return "it may be meant as an approximation"
        if link.passage.cue & Cue.TWO_VALUED and not (self.repair and "sign" in self.repair.change):
            return "it may rest on a variable having two values only"
        for total in customary_totals((trial.reading.left, trial.reading.right)):
            assuming = replace(trial.reading, conditions=(*trial.reading.conditions, total))
            if self.examiner.trial(link, assuming).holds:
                return f"it holds if {to_text(total)}"
        return ""

    def obstacle(self) -> str:
        """Why the failure says nothing."""
        link = self.link
        if self.unknown and not self.was_to_cancel:
            return f"nothing that was read ties {_listed(self.unknown)} to the rest"
        for value in self.trial.used:
            source = value.passage
            is_substituted = all(
                one.target != value.target for one in self.trial.reading.definitions
            )
            if is_substituted and source in self.examiner.scope.facts.doubted:
                return f"it rests on line {source.line}, which is in doubt"
            is_later = source.number > link.passage.number and not explains(source, link.passage)
            if is_later and not link.passage.place.in_theorem and not self.is_slip:
                return f"it fails with line {source.line}, which may not apply here"
        written = parts(link.lefts[0]) | parts(link.rights[0])
        copies = [
            p for p in written if type(p) is tree.Subscript and type(p.indices[0]) is tree.Number
        ]
        alone = {child for p in written if not is_name(p) for child in tree.children(p)}
        if self.is_random and any(copy.base in alone for copy in copies):
            return "a name without its number may stand for any of its copies"
        if link.relation not in ("=", "∝", "≈"):
            return "the bound does not hold without further conditions"
        if self.lost and is_constant(link.rights[0]) and not contains(link.lefts[0], COMPUTATIONS):
            return "it is no identity, and its grounds were not read"
        return ""

    def rounded(self) -> Finding | None:
        """Sides with decimals in them may differ by what was rounded off on the way."""
        reading, witness = self.trial.reading, self.trial.verdict.witness
        allowance = rounding_allowance(reading.left, reading.right)
        if witness is None or not allowance:
            return None
        try:
            left, right = float(Fraction(witness.left)), float(Fraction(witness.right))
        except ValueError:
            return None
        if abs(left - right) < allowance and not self.trial.verdict.free - {"±"}:
            return Finding("confirmed", "the sides agree to the digits written")
        if math.isclose(left, right, rel_tol=_ROUNDING):
            return Finding("undecided", "the sides differ by what may be rounding")
        return None

    def finding(self) -> Finding:
        trial = self.trial
        if found := self.rounded():
            return found
        if reason := self.misprint():
            return self.refuted(reason)
        if reason := self.obstacle():
            return Finding("undecided", reason, trial)
        if reason := self.excuse():
            return Finding("suspect", reason, trial)
        is_certain = self.is_plain and not self.lost and not self.is_out_of_context
        if self.is_slip or ((is_certain or self.unknown) and self.repair):
            return self.refuted()
        doubted = [v.passage for v in trial.used if v.passage in self.examiner.scope.facts.doubted]
        if doubted:
            return Finding("undecided", f"it rests on line {doubted[0].line}, which is in doubt")
        is_certain &= not self.link.passage.cue & Cue.BECAUSE
        if is_certain or (self.is_plain and contains(self.link.lefts[0], COMPUTATIONS)):
            return self.refuted()
        if (_has_order(self.link.rights[0]) and not self.lost) or self.fails_without_matrices():
            return self.refuted()
        if self.lost:
            reason = f"{_listed(self.lost)} drops out for a reason that was not read"
            return Finding("undecided", reason, trial)
        reason = "it holds only if its names have a property that was not read"
        return Finding("undecided" if self.has_unknown_function else "suspect", reason, trial)

    def fails_without_matrices(self) -> bool:
        """Whether it fails with 1 for each matrix, which is symmetric, orthogonal and the rest."""
        reading, link = self.trial.reading, self.link
        is_explained = link.passage.cue & (Cue.BECAUSE | Cue.ASSUMES) or link.note
        if self.lost or self.is_random or self.has_unknown_function or is_explained:
            return False
        if self.repair and "term" in self.repair.change:
            return False
        capitals = {p for p in self.parts if is_name(p) and (letter(p) or "")[:1].isupper()}
        left, right = (as_ones(side, capitals) for side in (reading.left, reading.right))
        trial = self.examiner.trial(link, Reading(left, right))
        return trial.fails and not trial.verdict.unless and not self.is_out_of_context

    def refuted(self, reason: str = "") -> Finding:
        return Finding(
            "refuted",
            reason or self.trial.verdict.reason,
            self.trial,
            self.repair,
        )


def _has_order(side: Node) -> bool:
    return any(map(is_order, tree.walk(side)))


def weigh(trial: Trial, examiner: Examiner) -> Finding:
    """The finding for a link whose author claims that it is an identity."""
    if trial.holds:
        return held(trial)
    if not trial.fails:
        return Finding("undecided", trial.verdict.reason, trial)
    passage = trial.link.passage
    if passage.cue & Cue.DENIES and (passage.is_inline or len(passage.signs) == 1):
        return Finding("given", "the text says that it does not hold")
    return Failure(trial, examiner).finding()


def odd_one_out(found: Finding, examiner: Examiner) -> Finding | None:
    """`found` as a refutation, now that the sides before and after its right side agree."""
    if found.status == "refuted" or found.trial is None:
        return found
    failure = Failure(found.trial, examiner)
    # X may stand for any of X_1, X_2, ...
    if failure.unknown & {name.partition("_")[0] for name in failure.lost}:
        return None
    if any(one.kind != "symmetric" for one in found.trial.verdict.unless) or (
        failure.unknown and not (len(failure.unknown) == 1 and failure.is_slip)
    ):
        return None
    return failure.refuted("the sides before and after this one agree with each other")
