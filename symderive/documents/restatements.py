"""Two places that give one quantity a value: a derivation taken up again, or a theorem's proof."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from symderive.documents.facts import Tie, Value
from symderive.documents.findings import Finding, held
from symderive.documents.links import Linker
from symderive.documents.passages import Page, Passage
from symderive.documents.phrases import Cue
from symderive.documents.quantities import is_constant, size
from symderive.documents.readings import Link
from symderive.documents.scope import is_nearby
from symderive.documents.trials import Trial
from symderive.documents.weighing import weigh
from symderive.notation.tree import Apply, Node

_RIVALS = 3
_NEW_SETTING = Cue.SPECIAL | Cue.ASSUMES | Cue.ROUGH | Cue.DENIES
# Shorter formulas than these differ by one edit whether or not they are meant to agree.
_TELLING_SIZE = 12


class Restatements:
    def __init__(self, page: Page, linker: Linker) -> None:
        self.passages, self.linker = page.passages, linker
        self.examiner, self.values = linker.examiner, linker.scope.facts.values
        self._trials: dict[Link, Trial] = {}

    def _rivals(self, link: Link) -> list[Value]:
        """The other values of the left side. A theorem answers to the end of its proof."""
        passage, target = link.passage, link.lefts[0]
        if is_constant(target):
            return []
        rivals = self.values.before(target, passage.number)
        if passage.place.in_theorem:
            later = self.values.after(target, passage.number)[::-1]
            rivals = [v for v in later if v.passage.place.section == passage.place.section]
        return [value for value in rivals if value.bodies][:_RIVALS]

    def _was_flagged(self, value: Value) -> bool:
        return value.passage in self.linker.scope.facts.doubted

    def _bodies(self, value: Value, link: Link) -> Iterator[tuple[Tie, Node]]:
        yield value.bodies[-1]
        if value.bodies[1:] and (self._was_flagged(value) or link.passage.place.in_theorem):
            yield value.bodies[0]

    def _comparisons(self, link: Link) -> Iterator[tuple[Value, Trial]]:
        rivals = self._rivals(link)
        exact = [value for value in rivals if value.bodies[-1][1] == link.rights[0]]
        for value in dict.fromkeys([*exact, *rivals]):
            for tie, body in self._bodies(value, link):
                relation = link.relation if tie == "=" else "∝"
                compared = replace(link, lefts=(body,), relation=relation)
                if link.varies and isinstance(link.rights[0], Apply) and tie == "∝":
                    # N(m, v) learns its variate from the density on the left.
                    compared = replace(link, relation=relation, ignoring=None)
                if compared not in self._trials:
                    is_near = is_nearby(value.passage, link.passage) or _is_theorem(link)
                    is_likely = is_near and value is rivals[0] and body == value.bodies[-1][1]
                    tentative = replace(compared, is_tentative=not is_likely)
                    self._trials[compared] = self.examiner.examine(tentative)
                yield value, self._trials[compared]

    def agreement(self, link: Link) -> Finding | None:
        """The finding if the right side agrees with a sound value of the left."""
        self._trials.clear()
        for value, trial in self._comparisons(link):
            is_copy = len(value.bodies) == 1 and value.bodies[0][1] == link.rights[0]
            is_sound = not self._was_flagged(value) or trial.link.lefts[0] != value.bodies[-1][1]
            if trial.holds and is_sound:
                if is_copy and not (_is_theorem(link) or value.passage.place.in_theorem):
                    return Finding("given", f"it repeats line {value.passage.line}")
                return held(trial, f"it agrees with line {value.passage.line}")
        return None

    def finding(self, link: Link) -> Finding | None:
        """The finding if it agrees with none, though the page has some."""
        comparisons = list(self._comparisons(link))
        for value, trial in comparisons:
            if trial.holds:
                return Finding(
                    "undecided", f"it follows from line {value.passage.line}, which is in doubt"
                )
        proofs = [pair for pair in comparisons if not pair[0].passage.place.in_theorem]
        return self._conflict(*proofs[0]) if proofs else None

    def _is_qualified(self, passage: Passage) -> bool:
        """Whether a value is given for one case only, as in "... for y = 1"."""
        following = self.passages[passage.number + 1 : passage.number + 2]
        return any(
            other.math is passage.math and other.lead.startswith(("for", "if", "when"))
            for other in following
        ) or passage.after.startswith(("if", "when"))

    def _conflict(self, value: Value, trial: Trial) -> Finding | None:
        link, source = trial.link, value.passage
        passage = link.passage
        if source.place.section != passage.place.section or value.is_particular:
            return None
        if self._is_qualified(passage) or self._is_qualified(source):
            return None
        if loose := self.linker.up_to_constant(trial, "="):
            return loose
        is_resumed = is_nearby(source, passage) and not (source.is_inline or passage.is_inline)
        if not trial.fails:
            return weigh(trial, self.examiner) if is_resumed else None
        length = size(link.lefts[0]) + size(link.rights[0])
        if length < _TELLING_SIZE and not _is_theorem(link):
            return None
        found = weigh(trial, self.examiner)
        if not found.is_flagged:
            return found if is_resumed else None
        reason = f"line {source.line} gives the same quantity another value"
        if passage.cue & _NEW_SETTING or (source.cue & Cue.ASSUMES and not is_resumed):
            return Finding("undecided", f"{reason}, perhaps in another setting", trial)
        is_worked_on = is_resumed and length > 3 * _TELLING_SIZE
        if found.status == "refuted" and (found.repair or is_worked_on):
            return replace(found, reason=reason)
        if is_resumed or passage.place.in_theorem:
            return replace(found, status="suspect", reason=reason)
        return None


def _is_theorem(link: Link) -> bool:
    return link.passage.place.in_theorem
