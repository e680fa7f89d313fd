"""Sets that sums and integrals run over, of which nothing is known but how they are written.

Evaluation stands one measure in for all of them, so it cannot tell two such sets apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from symderive.checker.verdict import Verdict
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference.reading.sets import interval_of


def _unknown_sets(side: Node) -> Iterator[tuple[Node | None, str]]:
    for over in (part for part in tree.walk(side) if isinstance(part, tree.Range)):
        is_listed = isinstance(over.domain, tree.Listing) and over.domain.brackets == "{}"
        if over.domain and not is_listed and not interval_of(over.domain):
            yield over.variable, to_text(over.domain)
        elif over.lower and not over.upper and not isinstance(over.lower, tree.Number):
            yield over.variable, to_text(over.lower)


def unless_sets_differ(verdict: Verdict, left: Node, right: Node) -> Verdict:
    """An agreement stands only if it does not rest on two unknown sets being the same."""
    if not verdict.holds or left == right:
        return verdict
    ours, theirs = set(_unknown_sets(left)), set(_unknown_sets(right))
    first, second = ({name for _, name in found} for found in (ours, theirs))
    is_reused = len(ours | theirs) > len({variable for variable, _ in ours | theirs})
    if is_reused or (first - second and second - first):
        return Verdict("undecided", "it runs over different sets, whose relation is not known")
    if whole := [f"{name} is the whole range" for name in sorted(first ^ second)]:
        return replace(verdict, status="confirmed", assumed=(*verdict.assumed, *whole))
    return verdict
