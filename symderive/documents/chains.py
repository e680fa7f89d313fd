"""The second reading: follow each chain of sides, and blame the first bad link."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from symderive.documents.facts import EQUALS, Tie, Value
from symderive.documents.findings import Finding
from symderive.documents.links import Linker, stated_finding
from symderive.documents.openings import Openings
from symderive.documents.passages import Page, Passage, Side
from symderive.documents.phrases import Cue
from symderive.documents.quantities import stems
from symderive.documents.readings import Link
from symderive.documents.scope import Scope
from symderive.documents.trials import Examiner, Trial
from symderive.documents.weighing import odd_one_out
from symderive.notation.tree import Node

Key = tuple[Passage, int]

_OPEN_CHAINS = 12
_RESUMPTIONS = 3


@dataclass(eq=False)
class Chain:
    """A run of sides, perhaps over several displays.

    `tie` is how the head stands to the last side, and `stray` the last link whose sides differed.
    """

    passage: Passage
    last: Side
    tie: Tie | None = "="
    links: int = 0
    latest: Key | None = None
    stray: Key | None = None
    bodies: list[tuple[Tie, Node]] = field(default_factory=list)

    @property
    def head(self) -> Side:
        return self.passage.sides[0]

    @property
    def is_worked(self) -> bool:
        return self.links > 1 and self.tie is not None and not self.passage.is_inline

    def extend(self, sign: str, side: Side) -> None:
        self.last, self.links = side, self.links + 1
        if sign not in EQUALS and self.tie:
            self.tie = "∝" if sign == "∝" else None
        if self.tie and side.tree:
            self.bodies.append((self.tie, side.tree))


class Attempt(NamedTuple):
    outcome: Trial | Finding
    returns: bool = False


def _is_untested(found: Finding) -> bool:
    return found.status in ("given", "undecided") and not found.fails


def _likeness(one: Side, other: Side) -> float:
    if one.tree is None or other.tree is None:
        return 0
    first, second = ({name.removesuffix("_prime") for name in stems(s.tree)} for s in (one, other))
    return len(first & second) / max(1, len(first | second))


class Judge:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.scope = Scope(page)
        self.linker = Linker(Examiner(self.scope))
        self.found: dict[Key, Finding] = {}
        self.openings = Openings(page, self.linker)
        self.chains: list[Chain] = []

    def findings(self) -> dict[Key, Finding]:
        for passage in self.page.passages:
            if passage.is_directive:
                continue
            if passage.is_skipped:
                skipped = Finding("given", "skipped at the author's request")
                self.found.update({(passage, k): skipped for k in range(len(passage.signs))})
            else:
                self.follow(passage)
        return self.found

    def follow(self, passage: Passage) -> None:
        sides = passage.sides[not passage.continues :]
        chain = Chain(passage, passage.sides[0])
        for number, (sign, side) in enumerate(zip(passage.signs, sides, strict=True)):
            key = (passage, number)
            if number:
                self.found[key] = self.settle(chain, self.attempt(chain, key, side))
            elif passage.continues:
                chain, self.found[key] = self.resume(passage)
            else:
                self.found[key] = self.openings.judge(passage)
            if self.found[key].fails and self.found[key].status != "given":
                chain.stray = key
            if self.found[key].is_flagged:
                self.scope.facts.doubted |= {passage, chain.passage}
            chain.latest = key
            chain.extend(sign.relation, side)
        if chain.passage is not passage and chain.head.tree and chain.bodies:
            self.scope.facts.add_value(Value(chain.head.tree, tuple(chain.bodies[-2:]), passage))
        if passage.signs or not passage.is_inline:
            others = [other for other in self.chains[-_OPEN_CHAINS:] if other is not chain]
            self.chains = [*others, chain]

    def attempt(self, chain: Chain, key: Key, right: Side) -> Attempt:
        passage, number = key
        sign = passage.signs[number]
        if stated := stated_finding(chain.last, sign, right):
            return Attempt(stated)
        link = self.linker.link(chain.last.readings, sign, right, passage, chain.head.tree)
        outcome = self.linker.examine(link)
        return Attempt(outcome, not outcome.holds and self.returns(chain, link))

    def returns(self, chain: Chain, link: Link) -> bool:
        """Whether a link's right side agrees with what stood before the chain went astray."""
        earlier = self.found[chain.stray].trial if chain.stray and chain.tie else None
        if earlier is None or link.relation not in ("=", "∝"):
            return False
        relation = "∝" if "∝" in (link.relation, earlier.link.relation) else "="
        bridge = replace(earlier.link, relation=relation, rights=link.rights, passage=link.passage)
        return self.linker.examiner.examine(bridge).holds

    def settle(self, chain: Chain, attempt: Attempt) -> Finding:
        """The finding for a link. If it mends an earlier slip, the blame goes to that."""
        if attempt.returns and chain.stray:
            (passage, number), chain.stray = chain.stray, None
            if slip := odd_one_out(self.found[passage, number], self.linker.examiner):
                return self.blame((passage, number), slip)
        if isinstance(attempt.outcome, Finding):
            return attempt.outcome
        found = self.linker.conclude(attempt.outcome, chain.head.tree, chain.tie)
        fix, before = found.repair, chain.latest
        if fix and fix.side == "left" and before and _is_untested(self.found[before]):
            reason = "this side differs from the one after it"
            return self.blame(
                before, replace(found, reason=reason, repair=replace(fix, side="right"))
            )
        return found

    def blame(self, key: Key, found: Finding) -> Finding:
        """Refute an earlier step. The result is the finding for the step that showed it up."""
        passage, number = key
        self.found[key] = found
        self.scope.facts.doubted.add(passage)
        line = passage.math.line_at(passage.signs[number].span.start)
        return Finding("undecided", f"it goes on from the slip on line {line}")

    def resume(self, passage: Passage) -> tuple[Chain, Finding]:
        """Go on with the chain that a leading sign belongs to. It may lie before an aside."""
        right = passage.sides[0]
        is_open = [c for c in self.chains if c.passage.place.section == passage.place.section]
        candidates = is_open or self.chains[-1:]
        if not candidates:
            return Chain(passage, right), Finding("unread", "nothing stands before the sign")

        def promise(chain: Chain) -> float:
            is_aside = chain.passage.is_inline or bool(chain.passage.cue & Cue.DEFINES)
            recency = candidates.index(chain) / len(candidates)
            return _likeness(chain.last, right) + recency / 2 - is_aside / 4

        # Any chain may bear a step out, but only one that no other derivation hides may refute it.
        worked = [at for at, chain in enumerate(candidates) if chain.is_worked]
        plausible = max(candidates[worked[-1] if worked else 0 :], key=promise)
        others = sorted((c for c in candidates if c is not plausible), key=promise, reverse=True)
        attempts = []
        for chain in [plausible, *others][:_RESUMPTIONS]:
            attempts.append(self.attempt(chain, (passage, 0), right))
            if attempts[-1].outcome.holds or attempts[-1].returns:
                return chain, self.settle(chain, attempts[-1])
        return plausible, self.settle(plausible, attempts[0])
