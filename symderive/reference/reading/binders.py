"""Binding a name, and the sums, products and tables that run over one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.reading import names, sets
from symderive.reference.reading.census import INDEX_LETTERS, stem_of
from symderive.reference.reading.dots import GUESSED
from symderive.reference.reading.frames import Argument, Bump, Frame, Meaning
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_EXTREMES = {"max": "largest", "sup": "largest", "min": "smallest", "inf": "smallest"}
LINE = (terms.negate(terms.INFINITY), terms.INFINITY)


def bindings_for(
    reader: Reader, variable: Node, value: Meaning, frame: Frame
) -> dict[str, Meaning]:
    """What makes `variable`, a name or a power of one, stand for `value`."""
    if isinstance(variable, tree.Power) and isinstance(variable.exponent, tree.Number):
        root = tree.Power(tree.Name("ξ"), number(1 / variable.exponent.value))
        inverse = Argument(root, replace(frame, bindings={"ξ": value}))
        return bindings_for(reader, variable.base, inverse, frame)
    if not stem_of(variable):
        raise Unreadable(f"{to_text(variable)} is not a variable")
    return {names.split(reader, variable)[0]: value}


def bind(reader: Reader, variable: Node, frame: Frame, shaped: bool = True) -> tuple[Frame, Term]:
    """The frame in which `variable` is a binder's own, and the term that stands for it."""
    name, scripts = names.split(reader, variable) if stem_of(variable) else ("", [])
    inner, bound = frame.deeper(name if shaped and not scripts else "")
    if not scripts:
        return inner.binding(bindings_for(reader, variable, bound, inner)), bound
    indices = tuple(names.read_indices(reader, variable, scripts, frame))
    moved = terms.subtract(bound, reader.read(variable, frame))
    return replace(inner, bumps=(*inner.bumps, Bump(name, indices, moved))), bound


def _is_index(reader: Reader, variable: Node, body: Node) -> bool:
    scripted = (part for part in tree.walk(body) if hasattr(part, "indices"))
    return any(variable in tree.walk(index) for part in scripted for index in part.indices)  # type: ignore[attr-defined]


def _limits(reader: Reader, over: tree.Range, frame: Frame) -> tuple[Term, Term]:
    """The first and last value of an index. With none written it runs over its whole axis."""
    letter = str(stem_of(over.variable or over))
    interval = over.domain and sets.interval_of(over.domain)
    lower, upper = interval[:2] if interval else (over.lower, over.upper)
    if upper is None and (interval or lower is not None):
        upper = tree.Name("oo") if interval else None
    if upper is None and over.domain is None and (usual := reader.census.ranges.get(letter)):
        lower, upper = lower or usual.lower, usual.upper
    first = reader.read(lower, frame) if lower else LINE[0] if interval else terms.ONE
    if upper is None:
        return first, term("axis", data=to_text(over.domain) if over.domain else letter)
    last = reader.read(upper, frame)
    names.mark_integers(reader, first, "indexes")
    names.mark_integers(reader, last, "counts")
    return first, last


def _counted(
    reader: Reader, over: tree.Range, body: Node, frame: Frame
) -> tuple[Frame, Term, Term, Term]:
    assert over.variable is not None
    first, last = _limits(reader, over, frame)
    inner, bound = bind(reader, over.variable, frame, shaped=False)
    picks = (part for part in tree.walk(body) if isinstance(part, tree.Index))
    if (
        last.op == "axis"
        and over.lower is None
        and any(_is_index(reader, over.variable, p) for p in picks)
    ):
        from_zero = terms.add(bound, terms.MINUS_ONE)
        inner = inner.binding(bindings_for(reader, over.variable, from_zero, inner))
    return inner, bound, first, last


def tabulate(reader: Reader, node: tree.Call, frame: Frame) -> Term:
    body, *ranges = node.arguments
    if len(ranges) > 2:
        raise Unreadable("an array of more than two axes is not evaluated whole")

    def table(ranges: list[Node], frame: Frame, across: bool) -> Term:
        if not ranges:
            return reader.read(body, frame)
        assert isinstance(ranges[0], tree.Range)
        inner, bound, first, last = _counted(reader, ranges[0], body, frame)
        rest = table(ranges[1:], inner, True)
        return term("tabulate", rest, first, last, data=("across" * across, bound.data[1]))

    return table(ranges, frame, False)


def reduction(reader: Reader, node: tree.Reduction, frame: Frame) -> Term:
    over, kind = node.over, _EXTREMES.get(node.kind, node.kind)
    if over.variable is None:
        if kind == "sum" and reader.has_matrices and over == tree.Range():
            return term("total", reader.read(node.body, frame))
        over = replace(over, variable=_index_of(node.body))
    assert over.variable is not None
    if over.variable == GUESSED:
        reader.doubt("how the series goes on is a guess")
    is_index = _is_index(reader, over.variable, node.body) or (
        stem_of(over.variable) in INDEX_LETTERS
        and any(_is_index(reader, over.variable, side) for side in reader.sides)
    )
    interval = over.domain and sets.interval_of(over.domain)
    is_counted = is_index or over.upper is not None or bool(interval and interval.integer)
    if isinstance(over.domain, tree.Listing) and over.domain.brackets == "{}" and not interval:
        if kind in ("sum", "prod") and not over.condition:
            each = [
                bindings_for(reader, over.variable, Argument(item, frame), frame)
                for item in over.domain.items
            ]
            items = [reader.read(node.body, frame.binding(bindings)) for bindings in each]
            return terms.add(*items) if kind == "sum" else terms.multiply(*items)
    if not is_counted or kind not in ("sum", "prod", "largest", "smallest"):
        return _over_a_set(reader, replace(node, over=over), frame)
    if (other := _second_index(reader, node, frame)) and not reader.flipped(
        f"{other.text} is fixed"
    ):
        return reduction(reader, replace(node, body=node, over=tree.Range(other)), frame)
    inner, bound, first, last = _counted(reader, over, node.body, frame)
    test = terms.ONE
    if over.condition is not None:
        test = sets.truth(reader, over.condition, inner)
        for name in test.names:
            reader.variables[name].integer = reader.variables[name].indexes = True
        if last.op == "axis" and test.names - reader.census.outside:
            reader.doubt(f"the range of {to_text(over.variable)} is not stated")
    body = reader.read(node.body, inner)
    if test is not terms.ONE:
        if kind not in ("sum", "prod"):
            raise Unreadable(f"{to_text(node)} cannot be evaluated")
        body = term("cases", test, body, terms.ONE, terms.ZERO if kind == "sum" else terms.ONE)
    for part in terms.subterms(body) if kind == "sum" and not is_index else ():
        if part.op == "density" and bound in part.args[1::2]:
            slot = part.data[1][part.args[1::2].index(bound)]
            known = reader.variables[part.data[0]].supports.setdefault(slot, (first, last))
            if known != (first, last) or first.free or last.free or last.traits & terms.INFINITE:
                reader.doubt("the support of a summed distribution is not known")
                del reader.variables[part.data[0]].supports[slot]
    return term(kind, body, first, last, data=bound.data)


def _second_index(reader: Reader, node: tree.Reduction, frame: Frame) -> tree.Name | None:
    """The j of a sum over i < j, if nothing else gives it a value."""
    for part in tree.walk(node.over.condition) if node.over.condition else ():
        if isinstance(part, tree.Name) and part != node.over.variable and part.text in "ijkl":
            uses = [sum(each == part for each in tree.walk(root)) for root in (node, *reader.sides)]
            if part.text not in frame.bindings and uses[0] == sum(uses[1:]):
                return part
    return None


def _index_of(body: Node) -> Node:
    """The index of a bare Σ: the one usual letter that its body uses as a subscript."""
    scripts = {
        i for part in tree.walk(body) if isinstance(part, tree.Subscript) for i in part.indices
    }
    found = [each for each in scripts if isinstance(each, tree.Name) and each.text in "ijkt"]
    if len(found) != 1:
        raise Unreadable("a sum does not say what it runs over")
    return found[0]


def _over_a_set(reader: Reader, node: tree.Reduction, frame: Frame) -> Term:
    """A reduction whose range is not known. A sum is an integral by some measure."""
    over = node.over
    assert over.variable is not None
    inner, bound = bind(reader, over.variable, frame)
    body = reader.read(node.body, inner)
    if node.kind == "sum" and over.condition is None:
        if not any(part.op == "density" for part in terms.subterms(body)):
            reader.doubt(f"the range of {to_text(over.variable)} is not stated")
        return term("integral", body, *LINE, data=(*bound.data, "abstract"))
    rest = [to_text(part) for part in (over.domain, over.condition) if part is not None]
    name = " ".join([node.kind, *rest])
    reader.doubt(f"{node.kind} over {to_text(over.variable)} is not evaluated", name)
    inside = [reader.opaque(part, inner) for part in (over.condition,) if part is not None]
    return term("functional", terms.add(body, *inside), data=(name, bound.data[1], bound.data[0]))


def definite(
    reader: Reader, body: Term, bound: Term, interval: sets.Interval, frame: Frame
) -> Term:
    ends = (
        reader.read(end, frame) if end else far for end, far in zip(interval[:2], LINE, strict=True)
    )
    return term("sum" if interval.integer else "integral", body, *ends, data=bound.data)
