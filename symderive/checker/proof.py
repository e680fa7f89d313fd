"""Exact reduction: an identity of rational functions, with everything else as opaque atoms."""

from __future__ import annotations

from typing import Any

from flint import fmpq_mpoly_ctx

from symderive.reference.terms import Term

_MOST_ATOMS = 40
_MOST_PRODUCTS = 40_000


class _TooLarge(Exception):
    pass


def _is_rational(term: Term) -> bool:
    if term.op == "pow":
        exponent = term.args[1]
        return exponent.op == "number" and exponent.data.q == 1 and abs(exponent.data) <= 64
    return term.op in ("number", "add", "neg", "mul", "div")


def _times(first: Any, second: Any) -> Any:
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise _TooLarge
    return first * second


def is_identity(left: Term, right: Term) -> bool:
    """Whether two scalars are the same wherever both are defined, by arithmetic alone."""
    atoms: dict[Term, None] = {}
    pending, seen = [left, right], set()
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if _is_rational(term):
                pending += term.args
            else:
                atoms[term] = None
    if len(atoms) > _MOST_ATOMS:
        return False
    ring = fmpq_mpoly_ctx.get(("x", max(len(atoms), 1)))
    one = ring.constant(1)
    known = {atom: (symbol, one) for atom, symbol in zip(atoms, ring.gens(), strict=False)}

    def fraction(term: Term) -> tuple[Any, Any]:
        if term not in known:
            known[term] = (ring.constant(term.data), one) if term.op == "number" else combined(term)
        return known[term]

    def combined(term: Term) -> tuple[Any, Any]:
        (above, below), *others = map(fraction, term.args)
        if term.op == "neg":
            return -above, below
        if term.op == "pow":
            count = int(term.args[1].data)
            others, above, below = (
                [(above, below)[:: 1 if count > 0 else -1]] * abs(count),
                one,
                one,
            )
        for top, bottom in others:
            if term.op == "add" and bottom == below:
                above += top
            elif term.op == "add":
                above, below = _times(above, bottom) + _times(top, below), _times(below, bottom)
            elif term.op == "div":
                above, below = _times(above, bottom), _times(below, top)
            else:
                above, below = _times(above, top), _times(below, bottom)
        return above, below

    try:
        (a, b), (c, d) = fraction(left), fraction(right)
        return bool(_times(a, d) == _times(c, b))
    except _TooLarge:
        return False
