"""The second opinion on a derivation: each step is evaluated, with none of the deriver's rules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import sympy

from symderive.checker.decide import decide
from symderive.checker.verdict import Verdict
from symderive.core.arrays import Tabulated, fresh_index, names_in
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError
from symderive.notation.from_sympy import from_sympy
from symderive.reference.scopes import context_of

_WORK = 6_000_000


def check_claim(claim: Claim) -> Verdict:
    left, right, conditions = claim.left, claim.right, [claim.conditions]
    if isinstance(left, Tabulated) and isinstance(right, Tabulated) and len(left.axes) > 2:
        taken, indices = names_in(left, right), []
        for axis in left.axes:
            indices.append(index := fresh_index("i", taken))
            taken.add(index.name)
            conditions += [index >= 0, index < axis.size]
        left, right = left.at(*indices), right.at(*indices)
    try:
        context = context_of(claim.scope, sympy.And(*conditions), left, right)
        sides = from_sympy(left), from_sympy(right)
    except InputError as obstacle:
        return Verdict("undecided", obstacle.cause.rstrip("."))
    verdict = decide(sides[0], claim.relation, sides[1], context, _WORK)
    return replace(verdict, unless=())


def verify(steps: Iterable[Step]) -> Verdict:
    """Refuted if any step is, else undecided if any step is; proved only if all are."""
    verdicts = []
    for number, step in enumerate(steps, 1):
        verdict = check_claim(step.claim)
        if not verdict.holds:
            reason = ": ".join(filter(None, (f"step {number} ({step.reason})", verdict.reason)))
            verdict = replace(verdict, reason=reason)
        if verdict.status == "refuted":
            return verdict
        verdicts.append(verdict)
    if undecided := [verdict for verdict in verdicts if not verdict.holds]:
        return undecided[0]
    count = {0: "there are no steps", 1: "the one step holds"}.get(len(verdicts))
    is_proved = all(verdict.status == "proved" for verdict in verdicts)
    return Verdict(
        "proved" if is_proved else "confirmed", count or f"all {len(verdicts)} steps hold"
    )
