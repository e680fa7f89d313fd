"""What goes without saying: the usual meanings, signs, sizes and supports of common symbols."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache

from symderive.documents.passages import Passage
from symderive.documents.quantities import (
    ZERO,
    arguments,
    bound_variable,
    is_name,
    letter,
    parts,
    product,
    relation,
    stem,
    stems,
)
from symderive.notation import tree
from symderive.notation.parser import parse
from symderive.notation.resolve import resolve
from symderive.notation.tree import Node
from symderive.reference.context import Assumption, Definition

_SPREAD = r"\frac{1}{DIVISOR} \sum_{i=1}^{n} (FIRST_i - \bar{FIRST}) (SECOND_i - \bar{SECOND})"


@cache
def _template(latex: str) -> Node:
    return resolve(parse(latex, "latex"), lambda call: stem(call) in ("E", "Var", "Cov"))


def _meaning(name: Node, divisor: str) -> str | None:
    match name:
        case tree.Subscript(tree.Name(base), indices) if all(
            isinstance(index, tree.Name) and len(index.text) == 1 for index in indices
        ):
            first, second = letter(indices[0]) or "", letter(indices[-1]) or ""
        case _:
            return None
    is_pair = len(indices) == 2
    spread = _SPREAD.replace("DIVISOR", divisor).replace("FIRST", first).replace("SECOND", second)
    if first.isupper():
        if base == "sigma":
            covariance = rf"\mathrm{{Cov}}({first}, {second})"
            return covariance if is_pair else rf"\sqrt{{\mathrm{{Var}}({first})}}"
        return rf"\mathrm{{E}}({first})" if base == "mu" and not is_pair else None
    if first not in "xyz" or second not in "xyz":
        return None
    if base == "s":
        return spread if is_pair else rf"\sqrt{{{spread}}}"
    if base == "r" and is_pair:
        return rf"\frac{{s_{{{first}{second}}}}}{{s_{first} s_{second}}}"
    return None


def standard_meanings(nodes: Sequence[Node], divisor: str) -> list[Definition]:
    """Sample moments such as ``s_x`` and ``r_{xy}``, and ``μ_X`` and ``σ_{XY}``, among `nodes`."""
    found: dict[Node, Definition] = {}
    pending = list(nodes)
    while pending:
        for part in tree.walk(pending.pop()):
            if isinstance(part, tree.Subscript) and part not in found:
                if latex := _meaning(part, divisor):
                    found[part] = Definition(part, _template(latex))
                    pending.append(_template(latex))
    return list(found.values())


_SCALES = {"sigma", "tau", "lambda", "nu", "n", "N", "T", "s", "hbar", "omega", "kappa"}
_OFTEN_POSITIVE = {"alpha", "beta", "gamma", *"abmkpqrv"}
_SYMMETRIC_LETTERS = {"Sigma", "Lambda", "Omega", "Psi", *"VPSKCTUHW"}


def is_customary(assumption: Assumption, sides: Sequence[Node], passage: Passage) -> bool:
    """Whether an author would take `assumption` for granted, as that a scale is positive."""
    initial = assumption.name.partition("_")[0]
    match assumption.kind:
        case "positive":
            name = tree.Name(assumption.name)
            signless = {tree.Bars(name), tree.Power(name, tree.Number(Fraction(2)))}
            is_at_issue = any(signless & parts(side) for side in sides)
            return initial in _SCALES or (initial in _OFTEN_POSITIVE and not is_at_issue)
        case "symmetric":
            return initial in _SYMMETRIC_LETTERS or "symmetr" in passage.before
        case "independent":
            return bool(re.search(r"independen|uncorrelated|i\.i\.d", passage.before))
    return assumption.kind in ("rounded", "converges")


_TOTALS = {
    "w p q pi theta alpha gamma lambda omega r": tree.one(),
    "e epsilon varepsilon r u d": ZERO,
    "y x n m k N": tree.Name("n"),
    "n m N": tree.Name("N"),
}


def customary_totals(sides: Sequence[Node]) -> list[Node]:
    """Equations that often go unsaid: weights add up to 1, residuals to 0 and counts to n."""
    names = frozenset[str]().union(*map(stems, sides))
    found: dict[Node, None] = {}
    for total in (part for side in sides for part in tree.walk(side)):
        if not (isinstance(total, tree.Reduction) and total.kind == "sum"):
            continue
        for term in tree.walk(total.body):
            if isinstance(term, tree.Subscript) and total.over.variable in term.indices:
                for letters, value in _TOTALS.items():
                    is_plausible = stems(value) <= names and value != total.over.upper
                    if letter(term) in letters.split() and is_plausible:
                        found[relation(replace(total, body=term), "=", value)] = None
    return list(found)[:4]


_ON_HALF_LINE = re.compile(r"Ga(?:m|mma)?|I(?:nv)?G(?:am|amma)?|Exp(?:onential)?")
_ON_UNIT_INTERVAL = re.compile(r"Be(?:t|ta)?")


def supports(nodes: Sequence[Node]) -> list[Node]:
    """A formula equated with Gam(x; a, b) or Beta(x; a, b) is meant where that density is not 0."""
    bound = {bound_variable(part) for node in nodes for part in tree.walk(node)}
    found = []
    for part in (part for node in nodes for part in tree.walk(node)):
        own, given = arguments(part)
        if given and is_name(own[0]) and own[0] not in bound:
            family = stem(part) or ""
            if _ON_UNIT_INTERVAL.fullmatch(family):
                found.append(relation(own[0], "<", tree.one()))
            if _ON_UNIT_INTERVAL.fullmatch(family) or _ON_HALF_LINE.fullmatch(family):
                found.append(relation(own[0], ">", ZERO))
    return found


def unstated_dimensions(*sides: Node) -> Iterator[tuple[tuple[str, Node], ...]]:
    """Ways to take an n or a d that stands near a determinant as the size of its matrix."""
    parts = [part for side in sides for part in tree.walk(side)]
    inside = [one for part in parts if isinstance(part, tree.Bars) for one in tree.walk(part)]
    matrices = {tree.flat_name(one) or "" for one in inside if (letter(one) or "")[:1].isupper()}
    for size in map(tree.Name, "ndpkDN"):
        if size in parts and matrices - {size.text}:
            yield tuple((name, size) for name in sorted(matrices - {size.text}))


def _in_other_units(node: Node) -> Node:
    node = tree.rebuild(node, _in_other_units)
    match node:
        case tree.Call("log", (argument,)):
            return tree.Call("log2", (argument,))
        case tree.Call("sin" | "cos" | "tan" as name, (tree.Number(angle),)):
            return tree.Call(name, (product(tree.Number(angle / 180), tree.Name("pi")),))
    return node


def in_other_units(left: Node, right: Node) -> tuple[Node, Node]:
    """A sum in plain numbers may be done in bits, or in degrees."""
    if stems(left) | stems(right):
        return left, right
    return _in_other_units(left), _in_other_units(right)


def rounding_allowance(left: Node, right: Node) -> float:
    """How far apart the sides may be if their decimals were rounded, or cut off."""
    for side in (right, left):
        numbers = [part for part in tree.walk(side) if isinstance(part, tree.Number)]
        if places := [number.decimals for number in numbers if number.decimals]:
            return len(places) * 10.0 ** -max(places)
    return 0
