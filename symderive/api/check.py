"""`check`: a verdict on one claim, with a witness and a repair if it is false."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any

import sympy

from symderive.api.claim_context import claim_context, with_subscripts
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
        chains = [with_subscripts(each) for each in readings(claim, syntax)]
    elif isinstance(claim, sympy.core.relational.Relational):
        source, chains = "", [from_sympy(claim)]
    else:
        hint = 'Give text such as "x^2 = x x", or SymPy\'s Eq(left, right, evaluate=False).'
        raise InputError(f"A claim cannot be a {type(claim).__name__}.", hint)
    if not isinstance(chains[0], tree.Chain):
        hint = "Write one chain of relations, such as a = b ≤ c, and put conditions in `where`."
        raise InputError("This is not a claim.", hint, chains[0].span, source)
    context, known = claim_context(claim, chains[0], where, define or {}, over)
    chains = [each for each in chains if len(getattr(each, "signs", ())) == len(chains[0].signs)]
    usage = Usage([*chains[0].sides, *known])
    verdicts = []
    for at, sign in enumerate(chains[0].signs):
        pairs = _pairs(
            usage, [each.sides[at : at + 2] for each in chains], syntax == "text", context
        )  # type: ignore[attr-defined]
        mend = partial(
            repair, context=context, source=source, syntax=syntax or "text", prepare=with_subscripts
        )
        verdicts.append(_of_link(pairs, sign.relation, context, mend))
    return min(
        verdicts,
        key=lambda each: ["refuted", "undecided", "confirmed", "proved"].index(each.status),
    )


def _pairs(
    usage: Usage, written: list, is_text: bool, context: Context
) -> Iterator[tuple[Node, Node]]:
    """Each plausible reading of two sides, likeliest first."""
    for sides in written:
        lefts, rights = map(usage.readings, sides)
        yield from dict.fromkeys(
            [(lefts[0], rights[0]), (lefts[-1], rights[-1]), *product(lefts, rights)]
        )
        names = {
            part.text for side in sides for part in tree.walk(side) if isinstance(part, tree.Name)
        }
        stated = {*context.shapes, *(tree.flat_name(each.target) for each in context.definitions)}
        joined = {name for name in names - stated if len(name) > 1 and set(name) <= names | stated}
        if is_text and joined:
            yield _split(lefts[0], joined), _split(rights[0], joined)


def _split(node: Node, joined: set[str]) -> Node:
    """`node` with each name like xy read as x y. A power then belongs to the last letter."""
    base = node.base if isinstance(node, tree.Power) else node
    if not isinstance(base, tree.Name) or base.text not in joined:
        return tree.rebuild(node, lambda child: _split(child, joined))
    *first, last = map(tree.Name, base.text)
    final = (
        tree.Power(last, _split(node.exponent, joined)) if isinstance(node, tree.Power) else last
    )
    return tree.Product((*first, final), ("",) * len(first))


def _of_link(
    pairs: Iterator[tuple[Node, Node]], relation: str, context: Context, mend: Any
) -> Verdict:
    failed = []
    for left, right in islice(pairs, _MOST_READINGS):
        verdict = decide(left, relation, right, context, _WORK)
        if verdict.holds:
            return (
                verdict
                if not failed
                else replace(verdict, assumed=(*verdict.assumed, _read_as(left, relation, right)))
            )
        failed.append((verdict, left, right))
    verdict, left, right = failed[0]
    if verdict.status != "refuted":
        return verdict
    return replace(verdict, repair=mend(left, relation, right))


def _read_as(left: Node, relation: str, right: Node) -> str:
    return f"it means {to_text(left)} {relation} {to_text(right)}"
