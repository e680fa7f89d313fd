"""Conditions, and the sets that names range over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.reading.census import stem_of
from symderive.reference.reading.frames import Frame
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

COMPARISONS = frozenset("=≠<≤>≥")
MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤", "=": "=", "≠": "≠"}
Link = tuple[Node, str, Node]


class Interval(NamedTuple):
    """An end that is None is infinite."""

    lower: Node | None = None
    upper: Node | None = None
    brackets: str = "[]"
    integer: bool = False


def interval_of(domain: Node) -> Interval | None:
    """A set as an interval of reals or of integers, if it is one."""
    match domain:
        case tree.Listing("()" | "[]" | "(]" | "[)" as brackets, (lower, upper)):
            return Interval(lower, upper, brackets)
        case tree.Listing(".." | ":", (lower, *upper)):
            return Interval(lower, upper[0] if upper else None, integer=True)
        case tree.Listing("{}" | "", (first, *later)) if _counts_up(first, later):
            last = later[-1] if later else first
            return Interval(first, None if isinstance(last, tree.Dots) else last, integer=True)
        case tree.Call("tabulate", (body, tree.Range(index, first, last))) if body == index:
            return Interval(first, last, integer=True)
        case tree.Name("R" | "Z" | "N" as letter, "bb" | "bold"):
            return Interval(number(1) if letter == "N" else None, integer=letter != "R")
        case tree.Subscript(tree.Name(_, "bb") as base, (mark,)) | tree.Superscript(
            tree.Name(_, "bb") as base, (mark,)
        ) if (whole := interval_of(base)) and (text := to_text(mark)) in ("+", "++", "0"):
            return whole._replace(lower=number(0), brackets="[]" if text == "0" else "(]")
    return None


def _counts_up(first: Node, later: list[Node]) -> bool:
    if not isinstance(first, tree.Number):
        return False
    for step, item in enumerate(later, 1):
        if isinstance(item, tree.Dots):
            return True
        if item != number(first.value + step):
            return False
    return first.value.denominator == 1


def links(condition: Node) -> Iterator[Link]:
    """A conjunction as its single relations."""
    if isinstance(condition, tree.Logic) and condition.connective == "and":
        for operand in condition.operands:
            yield from links(operand)
    elif isinstance(condition, tree.Chain):
        for at, sign in enumerate(condition.signs):
            yield condition.sides[at], sign.relation, condition.sides[at + 1]
    else:
        yield condition, "", condition


def is_infinite(node: Node) -> bool:
    return stem_of(node.body if isinstance(node, tree.Negate) else node) == "oo"


def bounds_of(member: Node, interval: Interval) -> Iterator[Link]:
    for end, closed, signs in zip(interval[:2], interval.brackets, (">≥", "<≤"), strict=True):
        if end is not None and not is_infinite(end):
            yield member, signs[closed in "[]"], end


def holds(reader: Reader, link: Link, frame: Frame) -> Term:
    left, relation, right = link
    if relation in COMPARISONS:
        return terms.compare(reader.read(left, frame), relation, reader.read(right, frame))
    if relation == "≻" and right == number(0):
        return term("definite", reader.read(left, frame))
    if relation == "∉":
        return term("not", holds(reader, (left, "∈", right), frame))
    if relation == "∈" and (interval := interval_of(right)):
        tests = [holds(reader, each, frame) for each in bounds_of(left, interval)]
        if interval.integer:
            tests.append(holds(reader, (left, "=", tree.Call("floor", (left,))), frame))
        return term("and", *tests)
    if relation == "∈" and isinstance(right, tree.Listing) and right.brackets == "{}":
        return term("or", *(holds(reader, (left, "=", item), frame) for item in right.items))
    raise Unreadable(f"the condition on {to_text(left)} cannot be tested")


def truth(reader: Reader, condition: Node, frame: Frame) -> Term:
    """A term that is 1 where `condition` holds and 0 elsewhere."""
    if isinstance(condition, tree.Logic) and condition.connective != "and":
        operands = (truth(reader, operand, frame) for operand in condition.operands)
        return term(condition.connective, *operands)
    if isinstance(condition, tree.Logic):
        return term("and", *(truth(reader, operand, frame) for operand in condition.operands))
    tests = [holds(reader, link, frame) for link in links(condition)]
    return term("and", *tests) if len(tests) > 1 else tests[0]


def size_of(reader: Reader, node: Node, frame: Frame) -> Term | None:
    """The number of members, if some sum runs over this set."""
    for nest in reader.census.nests.values():
        for over in nest:
            if over is not None and over.domain == node:
                return reader.read(tree.Reduction("sum", number(1), over), frame)
    return None


def support_of(reader: Reader, variable: Node) -> Interval | None:
    """The range that the context's conditions give a name, if they give it one."""
    found = Interval()
    for left, relation, right in (link for each in reader.conditions for link in links(each)):
        if (
            right == variable
            and relation in MIRRORED
            and isinstance(left, tree.Number | tree.Negate)
        ):
            left, relation, right = right, MIRRORED[relation], left
        if left != variable:
            continue
        if relation == "∈":
            found = interval_of(right) or found
        elif relation in ("<", "≤", ">", "≥"):
            found = found._replace(upper=right) if relation in "<≤" else found._replace(lower=right)
    return found if found != Interval() else None
