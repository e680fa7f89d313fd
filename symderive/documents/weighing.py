"""Whether sides that differ are a mistake, or only lean on something that we could not read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from symderive.checker.verdict import Repair
from symderive.documents.conventions import customary_totals
from symderive.documents.facts import COMPUTATIONS, is_moment
from symderive.documents.findings import Finding, held
from symderive.documents.phrases import Cue
from symderive.documents.quantities import contains, is_constant, is_name, stem, stems
from symderive.documents.scope import as_definition
from symderive.documents.trials import Examiner, Trial
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.repair.search import repair

_EQUALITIES = ("=", "∝")


def _reached(side: Node, trial: Trial) -> list[Node]:
    """Every part of `side`, and of the definitions that it leads to."""
    parts, pending = list(tree.walk(side)), list(trial.reading.definitions)
    names = set(stems(side))
    while hits := [one for one in pending if _subjects(one.target) & names and one.body]:
        pending = [one for one in pending if one not in hits]
        for body in (one.body for one in hits if one.body):
            parts += tree.walk(body)
            names |= stems(body)
    return parts


def _subjects(target: Node) -> frozenset[str]:
    return stems(target.head if isinstance(target, tree.Apply) else target)


def _spellings(parts: Iterable[Node]) -> set[str]:
    names = [part for part in parts if is_name(part)]
    return {
        spelling for name in names for spelling in (stem(name), tree.flat_name(name)) if spelling
    }


def _functions(parts: Iterable[Node]) -> set[str]:
    """The names that stand for functions: those that are called or differentiated."""
    heads = []
    for part in parts:
        if isinstance(part, tree.Apply):
            heads += tree.walk(part.head)
        elif isinstance(part, tree.Derivative | tree.Nabla) and is_name(part.body):
            heads.append(part.body)
    return _spellings(heads)


def _lonely(trial: Trial) -> tuple[set[str], set[str]]:
    """The one-sided names: those that nothing accounts for, and variables that merely drop out."""
    left, right = (_reached(side, trial) for side in (trial.reading.left, trial.reading.right))
    one_sided = set(trial.verdict.one_sided)
    lost = one_sided & _spellings(left) - _spellings(right) - _functions(left)
    return one_sided - lost, lost


def mended(trial: Trial) -> Repair | None:
    link, reading, context = trial.link, trial.reading, trial.context
    if reading.right != link.rights[0]:
        known = tuple(map(as_definition, trial.used))
        context = replace(context, definitions=(*context.definitions, *known))
    return repair(reading.left, link.relation, link.rights[0], context, link.passage.math.text)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def _is_concrete(trial: Trial) -> bool:
    """Whether all its names are plain numbers, which have no properties to leave unsaid."""
    parts = [
        part for side in (trial.reading.left, trial.reading.right) for part in _reached(side, trial)
    ]
    is_abstract = bool(trial.verdict.assumed and "arrays" in "".join(trial.verdict.assumed)) or any(
        is_moment(part) or isinstance(part, tree.Transpose) for part in parts
    )
    return not is_abstract and not _functions(parts) & trial.verdict.free


def _excuse(trial: Trial) -> str:
    """What else might make a failing step right."""
    link, passage = trial.link, trial.link.passage
    if trial.verdict.unless:
        return f"it holds if {' and '.join(map(str, trial.verdict.unless))}"
    if trial.loose_ends:
        return f"it may rest on line {trial.loose_ends[0].passage.line}, which could not be used"
    if re.sub(r"\\\w*ref\{[^{}]*\}|\W", "", link.note):
        return "it may rest on what is written over the sign"
    if passage.cue & Cue.ROUGH and not contains(link.rights[0], tree.Call):
        return "it may be meant as an approximation"
    return ""


def _unstated_total(trial: Trial, examiner: Examiner) -> Node | None:
    """A sum whose customary value, such as 1 for weights, would make the step hold."""
    reading = trial.reading
    for condition in customary_totals((reading.left, reading.right)):
        assuming = replace(reading, conditions=(*reading.conditions, condition))
        if examiner.trial(trial.link, assuming).holds:
            return condition
    return None


def weigh(trial: Trial, examiner: Examiner) -> Finding:
    """The finding for a link whose author claims that it is an identity."""
    if trial.holds:
        return held(trial)
    verdict, link = trial.verdict, trial.link
    if not trial.fails:
        return Finding("undecided", verdict.reason, trial)
    if link.passage.cue & Cue.DENIES and link.passage.is_inline:
        return Finding("given", "the text says that it does not hold")
    unknown, lost = _lonely(trial)
    if unknown:
        return Finding(
            "undecided", f"nothing on the page ties {_listed(unknown)} to the rest", trial
        )
    if link.relation not in (*_EQUALITIES, "≈"):
        return Finding("undecided", "the bound fails without further conditions", trial)
    if excuse := _excuse(trial):
        return Finding("suspect", excuse, trial)
    if lost and is_constant(link.rights[0]) and not contains(link.lefts[0], COMPUTATIONS):
        return Finding("undecided", "it is no identity, and its grounds were not read", trial)
    if total := _unstated_total(trial, examiner):
        return Finding("suspect", f"it holds if {to_text(total)}", trial)
    fix, is_concrete = mended(trial), _is_concrete(trial)
    doubted = [value for value in trial.used if value.passage in examiner.scope.facts.doubted]
    if doubted and not fix:
        return Finding(
            "undecided", f"it rests on line {doubted[0].passage.line}, which is in doubt"
        )
    # A term that is left out may be one that vanishes for a reason given in words.
    is_slip = fix is not None and (fix.change != "a missing term" or (is_concrete and not lost))
    if is_slip or (is_concrete and not lost):
        return Finding(
            "refuted", verdict.reason + f" [lost {_listed(lost)}; {fix and fix.change}]", trial, fix
        )
    if lost:
        return Finding(
            "undecided", f"{_listed(lost)} drops out for a reason that was not read", trial
        )
    return Finding("suspect", "it fails unless its names have a property that was not read", trial)


def certain(found: Finding) -> Finding:
    """`found`, once its neighbours have shown that its right side is the odd one out."""
    if found.status == "refuted" or found.trial is None:
        return found
    reason = "the sides before and after this one agree with each other"
    return Finding("refuted", reason, found.trial, found.repair or mended(found.trial))
