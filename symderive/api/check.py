"""`check`: a verdict on one claim, with a witness and a repair if it is false."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any

import sympy

from symderive.api.claim_context import claim_context
from symderive.api.claim_spellings import (
    joined_names,
    split,
    transposes_apart,
    with_subscripts,
    with_transposes,
)
from symderive.checker.decide import decide
from symderive.checker.verdict import Verdict
from symderive.core.errors import InputError
from symderive.documents.calls import Usage
from symderive.notation import tree
from symderive.notation.from_sympy import from_sympy
from symderive.notation.parser import readings, syntax_of
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference.context import Context
from symderive.repair.search import repair

Spelling = Callable[[Node], Node]
Pair = tuple[Node, Node]

_WORST_FIRST = ("refuted", "undecided", "confirmed", "proved")
_WORK = 4_000_000
_MOST_READINGS = 6


def check(
    claim: str | sympy.Basic,
    where: str = "",
    define: Mapping[str, Any] | None = None,
    syntax: str | None = None,
    over: str | Sequence[str] = (),
) -> Verdict:
    """Prove, confirm or refute a claim, or say why it is undecided.

    Parameters
    ----------
    claim
        A relation or a chain of them, in plain text or LaTeX, or a SymPy relation.
    where
        Declarations and conditions, such as ``"x > 0, A[n,n] symmetric, X random"``.
    define
        Names, indexed names or calls (``"f(x, y)"``), each with its text, SymPy, number, Formula
        or Density.
    syntax
        "text" or "latex". By default a backslash or a brace means LaTeX.
    over
        The names in which the ratio of a ∝, or an unknown constant, must be constant.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.check("(x + 1)^2 = x^2 + 2x + 1").status
    'proved'
    >>> verdict = sd.check("(x + 1)^2 = x^2 - 2x + 1")
    >>> verdict.status, verdict.witness.point, verdict.repair.text
    ('refuted', {'x': '2'}, 'x^2 + 2x + 1')
    """
    if isinstance(claim, str):
        source, syntax = claim, syntax or syntax_of(claim)
        spaced = transposes_apart(claim, f"{where} {define}") if syntax == "text" else claim
        chains = readings(spaced, syntax)
    elif isinstance(claim, sympy.core.relational.Relational):
        source, syntax, chains = "", "latex", (from_sympy(claim),)
    else:
        hint = 'Give text such as "x^2 = x x", or SymPy\'s Eq(left, right, evaluate=False).'
        raise InputError(f"A claim cannot be a {type(claim).__name__}.", hint)
    if not isinstance(first := chains[0], tree.Chain):
        hint = "Write one chain of relations, such as a = b ≤ c, and put conditions in `where`."
        raise InputError("This is not a claim.", hint, first.span, source)
    context, known = claim_context(claim, with_subscripts(first), where, define or {}, over)
    spellings = _spellings(first, context) if syntax == "text" else [lambda node: node]
    verdicts = []
    for at, sign in enumerate(first.signs):
        links = [c.sides[at : at + 2] for c in chains if getattr(c, "signs", ()) == first.signs]  # type: ignore[attr-defined]
        usage = Usage([*map(spellings[0], first.sides), *known])
        pairs = (pair for link in links for pair in _pairs(usage, link, spellings))
        verdict, left, right = _likeliest(pairs, sign.relation, context)
        if verdict.status == "refuted":
            mended = repair(
                left, sign.relation, right, context, source, syntax, spellings[0], _WORK // 8
            )
            verdict = replace(verdict, repair=mended)
        verdicts.append(verdict)
    return min(verdicts, key=lambda each: _WORST_FIRST.index(each.status))


def _spellings(claim: Node, context: Context) -> list[Spelling]:
    """The ways to take plain text, likeliest first."""
    stated = {*context.shapes, *(tree.flat_name(d.target) or "" for d in context.definitions)}
    has_transposes = "T" not in stated and with_transposes(claim) != claim

    def spelled(node: Node, joined: frozenset[str]) -> Node:
        return split(with_subscripts(with_transposes(node) if has_transposes else node), joined)

    choices = dict.fromkeys([joined_names(claim, stated), frozenset()])
    return [partial(spelled, joined=joined) for joined in choices]


def _pairs(usage: Usage, link: tuple[Node, ...], spellings: list[Spelling]) -> Iterator[Pair]:
    for spelling in spellings:
        lefts, rights = (usage.readings(spelling(side)) for side in link)
        likeliest = [(lefts[0], rights[0]), (lefts[-1], rights[-1])]
        yield from dict.fromkeys([*likeliest, *product(lefts, rights)])


def _likeliest(
    pairs: Iterator[Pair], relation: str, context: Context
) -> tuple[Verdict, Node, Node]:
    """The first reading that holds, or else the likeliest."""
    failed: list[tuple[Verdict, Node, Node]] = []
    for left, right in islice(pairs, _MOST_READINGS):
        verdict = decide(left, relation, right, context, _WORK)
        if verdict.holds:
            meant = [f"it means {to_text(left)} {relation} {to_text(right)}"] if failed else []
            return replace(verdict, assumed=(*verdict.assumed, *meant)), left, right
        failed.append((verdict, left, right))
    return failed[0]
