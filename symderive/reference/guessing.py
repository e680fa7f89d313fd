"""Which names are vectors and matrices, where nothing says."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, pairwise

from symderive.reference import terms
from symderive.reference.shapes import LIKE_FIRST, Shapes, is_capital, slot_of
from symderive.reference.terms import Term
from symderive.reference.variables import Slot, Variable

_OF_ARRAYS = frozenset({"transpose", "det", "tr", "inv", "norm", "diag", "vec", "rank", "inner"})
_OF_ARRAYS |= {"entry", "slice", "length", "total", "kronecker", "hadamard"}
_ARRAYS = frozenset({"transpose", "identity", "ones", "zeros", "inv", "diag", "vec", "blocks"})
_ARRAYS |= {"slice", "tabulate", "kronecker", "hadamard"}
_MOST_TRIALS = 120


def _is_array(term: Term, arrays: set[Slot]) -> bool:
    """Whether a term is an array, as far as shows without working out its sizes."""
    if term.op == "mul":
        inside = [factor for factor in term.args if _is_array(factor, arrays)]
        return bool(inside) and not (len(inside) > 1 and _is_row(inside[0]))
    if term.op == "add":
        return any(_is_array(part, arrays) for part in term.args)
    if term.op in LIKE_FIRST or term.op in ("div", "pow"):
        return _is_array(term.args[0], arrays)
    return term.op in _ARRAYS or slot_of(term) in arrays


def _is_row(term: Term) -> bool:
    slot = slot_of(term.args[0]) if term.op == "transpose" else None
    return term.op == "transpose" and not (slot and is_capital(slot[0]))


def _evidence(parts: list[Term], variables: Mapping[str, Variable]) -> tuple[set, set]:
    """The slots that must be arrays, and those that must be scalars."""
    arrays: set[Slot | None] = set()
    scalars: set[Slot | None] = set()
    for part in parts:
        if part.op in _OF_ARRAYS:
            arrays.update(
                map(slot_of, part.args[:1] if part.op in ("entry", "slice") else part.args)
            )
        elif part.op in ("div", "pow", "sum", "prod", "var", "integral"):
            scalars.update(map(slot_of, part.args[part.op != "var" :]))
            scalars.add(
                slot_of(part.args[0]) if part.op == "pow" and part.args[1].op != "number" else None
            )
        if (slot := slot_of(part)) and part.op in ("var", "bound"):
            variable = variables[slot[0]]
            if variable.sizes is not None:
                is_whole = not slot[1] and variable.sizes
                (arrays if is_whole else scalars).add(slot)
            elif variable.counts or variable.indexes or variable.structure in ("sign", "event"):
                scalars.add(slot)
            elif variable.structure and not slot[1]:
                arrays.add(slot)
    return arrays - scalars - {None}, scalars - {None}


def _likely(groups: Sequence[Sequence[Term]], parts: list[Term], arrays: set, free: set) -> set:
    """Capitals are arrays, as is whatever is added to one or multiplies it from the right."""
    likely = arrays | {slot for slot in free if is_capital(slot[0]) and not slot[1]}
    for _ in range(2):
        for group in (*groups, *(part.args for part in parts if part.op == "add")):
            if any(_is_array(each, likely) for each in group):
                likely |= free & set(map(slot_of, group))
        for part in parts:
            if part.op == "mul":
                pairs = pairwise(part.args)
                followers = (b for a, b in pairs if _is_array(a, likely) and a.op != "ones")
                likely |= free & set(map(slot_of, followers))
                for a, b in pairwise(part.args):
                    if a.op == b.op == "blocks" and any(_is_array(x, likely) for x in a.args):
                        likely |= free & set(map(slot_of, b.args))
            elif part.op in _OF_ARRAYS and part.args[0].op == "add":
                likely |= free & set(map(slot_of, part.args[0].args))
    return likely


def _pinned(parts: list[Term], arrays: set[Slot]) -> set[Slot]:
    """Arrays that nobody would mean as scalars.

    Those are a name after a transpose, a capital after any array, and a capital in a product whose
    transpose, trace or determinant is taken.
    """
    pinned = set(arrays)
    for part in parts:
        is_of_product = part.op in _OF_ARRAYS and part.args[0].op == "mul"
        slots = filter(None, map(slot_of, part.args[0].args if is_of_product else ()))
        pinned.update(slot for slot in slots if is_capital(slot[0]) and not slot[1])
        for first, second in pairwise(part.args) if part.op == "mul" else ():
            if (slot := slot_of(second)) and not slot[1] and _is_array(first, pinned):
                pinned.update([slot] if first.op == "transpose" or is_capital(slot[0]) else ())
    return pinned


def infer_shapes(
    groups: Sequence[Sequence[Term]],
    variables: Mapping[str, Variable],
    bold: set[Slot],
    guess: bool,
) -> Shapes:
    """The likeliest shapes under which the terms of each group have one shape."""
    parts = list(terms.subterms(*(term for group in groups for term in group)))
    arrays, scalars = _evidence(parts, variables)
    slots = set(filter(None, map(slot_of, parts)))
    free = slots - arrays - scalars
    if not guess:
        return Shapes(groups, variables, arrays)
    likely = _likely(groups, parts, arrays | (bold & free), free)
    first = Shapes(groups, variables, likely)
    movable = free - _pinned(parts, arrays)
    best = _improved(first, sorted(movable), lambda chosen: Shapes(groups, variables, chosen))
    if best.conflicts and not (plainest := Shapes(groups, variables, likely - movable)).conflicts:
        return plainest
    # A matrix made a scalar makes false claims true, so that must buy a perfect fit.
    is_demoted = any(is_capital(name) for name, _ in likely - best.arrays)
    return first if best.conflicts and is_demoted else best


def _improved(best: Shapes, free: list[Slot], attempt: Callable[[set[Slot]], Shapes]) -> Shapes:
    """Change one or two slots at a time, for as long as that removes conflicts."""
    trials = 0
    while best.conflicts:
        before = best
        for count in (1, 2):
            for flipped in combinations(free, count):
                if (trials := trials + 1) > _MOST_TRIALS or not best.conflicts:
                    return best
                other = attempt(before.arrays ^ set(flipped))
                best = other if other.conflicts < best.conflicts else best
            if best is not before:
                break
        else:
            break
    return best
