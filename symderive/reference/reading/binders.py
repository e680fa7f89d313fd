"""Sums, integrals, derivatives, limits and evaluation bars."""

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
from symderive.reference.reading.census import head_stem, stem_of, survey
from symderive.reference.reading.frames import Argument, Bump, Frame, Meaning
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

KINDS = (tree.Reduction, tree.Integral, tree.Derivative, tree.Nabla, tree.Evaluated, tree.Limit)
NUMERATOR_LAYOUT = "matrix derivatives are in numerator layout"
_USUAL_VARIABLES = ("x", "t", "y", "z", "u", "v", "w", "s", "theta", "r")
_EXTREMES = {"max": "largest", "sup": "largest", "min": "smallest", "inf": "smallest"}
_LINE = (terms.negate(terms.INFINITY), terms.INFINITY)


def read_binder(reader: Reader, node: Node, frame: Frame) -> Term:
    match node:
        case tree.Reduction():
            return _reduction(reader, node, frame)
        case tree.Integral():
            return _integral(reader, node, frame)
        case tree.Derivative(body, variables, orders):
            return _derivative(reader, body, list(zip(variables, orders, strict=True)), frame)
        case tree.Nabla(body, variable, order):
            by = variable or _variable_of(reader, body)
            if order == 2 and not reader.has_matrices:
                reader.doubt("∇² may be a Hessian or a Laplacian")
            return _derivative(reader, body, [(by, number(1))] * order, frame)
        case tree.Evaluated(body, at, None):
            return _evaluated(reader, body, at, frame, 0)
        case tree.Evaluated(body, at, upper):
            if (named := tree.keyword(at)) and not tree.keyword(upper):
                upper = tree.Chain((named[0], upper), (tree.Sign("="),))
            ends = (_evaluated(reader, body, *end) for end in ((upper, frame, -1), (at, frame, 1)))
            return terms.subtract(*ends)
    assert isinstance(node, tree.Limit)
    side = {"+": 1, "-": -1, "": 0}[node.side]
    return _limit(reader, node.body, node.variable, node.target, frame, side)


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
    first = reader.read(lower, frame) if lower else _LINE[0] if interval else terms.ONE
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


def _reduction(reader: Reader, node: tree.Reduction, frame: Frame) -> Term:
    over, kind = node.over, _EXTREMES.get(node.kind, node.kind)
    if over.variable is None:
        if kind == "sum" and reader.has_matrices and over == tree.Range():
            return term("total", reader.read(node.body, frame))
        over = replace(over, variable=_index_of(node.body))
    assert over.variable is not None
    is_index = _is_index(reader, over.variable, node.body)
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
        return _reduction(reader, replace(node, body=node, over=tree.Range(other)), frame)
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
        return term("integral", body, *_LINE, data=(*bound.data, "abstract"))
    rest = [to_text(part) for part in (over.domain, over.condition) if part is not None]
    name = " ".join([node.kind, *rest])
    reader.doubt(f"{node.kind} over {to_text(over.variable)} is not evaluated", name)
    inside = [reader.opaque(part, inner) for part in (over.condition,) if part is not None]
    return term("functional", terms.add(body, *inside), data=(name, bound.data[1], bound.data[0]))


def _variable_of(reader: Reader, body: Node) -> Node:
    """The variable that a formula leaves unsaid."""
    if isinstance(body, tree.Apply) and len(body.arguments) == 1:
        return body.arguments[0]
    for definition in reader.glossary.functions.get(stem_of(body) or "", ()):
        return _variable_of(reader, definition.target)
    written = survey(body)[1].whole
    integrals = (part for side in reader.sides for part in tree.walk(side))
    used = [
        stem_of(p.over.variable)
        for p in integrals
        if isinstance(p, tree.Integral) and p.over.variable
    ]
    for candidates in (
        used,
        _USUAL_VARIABLES,
        written - {"e", "pi"} if len(written - {"e", "pi"}) == 1 else (),
    ):
        if found := [name for name in dict.fromkeys(candidates) if name in written]:
            if len(found) > 1 and reader.flipped(f"the variable left unsaid is {found[1]}"):
                return tree.Name(str(found[1]))
            return tree.Name(str(found[0]))
    raise Unreadable(f"the variable of {to_text(body)} is not stated")


def _integral(reader: Reader, node: tree.Integral, frame: Frame) -> Term:
    over, body = node.over, node.body
    variable = over.variable or _variable_of(reader, body)
    if not stem_of(variable.base if isinstance(variable, tree.Power) else variable):
        inside = _variable_of(reader, tree.Sum((variable,)))
        slope = tree.Derivative(variable, (inside,), (number(1),))
        reader.doubt(f"the limits may be those of {to_text(inside)} or of {to_text(variable)}")
        body, variable = tree.Product((body, slope), ("*",)), inside
    inner, bound = bind(reader, variable, frame)
    integrand = reader.read(body, inner)
    is_variate = any(p.op == "density" and bound in p.args for p in terms.subterms(integrand))
    if is_variate and over.lower == number(0) and over.upper == tree.Name("oo"):
        if not reader.flipped(f"{to_text(variable)} may be negative"):
            reader.doubt(f"the support of {to_text(variable)} is not stated")
            return term("integral", integrand, *_LINE, data=(*bound.data, "abstract"))
    if over.lower is not None and over.upper is not None:
        return term(
            "integral", integrand, *reader.each((over.lower, over.upper), frame), data=bound.data
        )
    has_density = any(part.op == "density" for part in terms.subterms(integrand))
    if over.domain is None and not has_density and stem_of(variable) in reader.census.loose:
        here = reader.read(variable, frame)
        if here.op == "var" and not reader.flipped("an integral with no limits is definite"):
            reader.antiderivatives.add(here.data[0])
            return term("integral", integrand, term("anchor", here), here, data=bound.data)
    interval = sets.interval_of(over.domain) if over.domain else None
    if interval is None and over.lower is None and not has_density:
        interval = sets.support_of(reader, variable)
        if interval is None:
            reader.doubt(f"the range of {to_text(variable)} is not stated")
    if interval is None or interval.integer:
        is_abstract = any(part.op in ("density", "unknown") for part in terms.subterms(integrand))
        return term(
            "integral", integrand, *_LINE, data=(*bound.data, "abstract")[: 2 + is_abstract]
        )
    return definite(reader, integrand, bound, interval, frame)


def definite(
    reader: Reader, body: Term, bound: Term, interval: sets.Interval, frame: Frame
) -> Term:
    ends = (
        reader.read(end, frame) if end else far
        for end, far in zip(interval[:2], _LINE, strict=True)
    )
    return term("sum" if interval.integer else "integral", body, *ends, data=bound.data)


def _derivative(reader: Reader, body: Node, by: list[tuple[Node, Node]], frame: Frame) -> Term:
    if not by:
        return reader.read(body, frame)
    (variable, order), rest = by[0], by[1:]
    if moved := _by_formal(reader, body, variable):
        rewritten = tree.Derivative(moved[0], *map(tuple, zip(*by, strict=True)))
        return reader.read(
            rewritten,
            frame.binding(bindings_for(reader, variable, Argument(moved[1], frame), frame)),
        )
    count = reader.read(order, frame)
    names.mark_integers(reader, count, "indexes")
    inner, bound = bind(reader, variable, frame)
    inside = _derivative(reader, body, rest, inner)
    is_unmoved = not inside.free >> bound.data[1] & 1 and not reader.context.complete
    if is_unmoved and inside.names and (isinstance(body, tree.Apply) or stem_of(body)):
        if (
            any(part.op in ("unknown", "density") for part in terms.subterms(inside))
            or inside.op == "var"
        ):
            raise Unreadable(f"how {to_text(body)} depends on {to_text(variable)} is not stated")
    is_transposed = reader.has_matrices and reader.flipped(NUMERATOR_LAYOUT)
    at = reader.read(variable, frame)
    return term("derivative", inside, at, count, data=(*bound.data, is_transposed))


def _by_formal(reader: Reader, body: Node, variable: Node) -> tuple[Node, Node] | None:
    """∂f(b̂)/∂b is the derivative of f(b), taken at b̂. Gives that call, and b̂."""
    if not isinstance(body, tree.Apply) or variable in tree.walk(body):
        return None
    plain = [_without_hat(argument) for argument in body.arguments]
    for definition in reader.glossary.functions.get(head_stem(body.head) or "", ()):
        formals = definition.target.arguments  # type: ignore[attr-defined]
        plain = list(formals) if len(formals) == len(plain) and variable in formals else plain
    if variable not in plain:
        return None
    at = plain.index(variable)
    arguments = (*body.arguments[:at], variable, *body.arguments[at + 1 :])
    return replace(body, arguments=arguments), body.arguments[at]


def _without_hat(node: Node) -> Node:
    return node.base if isinstance(node, tree.Accent) else tree.rebuild(node, _without_hat)


def _limit(
    reader: Reader,
    body: Node,
    variable: Node,
    target: Node,
    frame: Frame,
    side: int,
    op: str = "limit",
) -> Term:
    inner, bound = bind(reader, variable, frame, shaped=False)
    inside, towards = reader.read(body, inner), reader.read(target, frame)
    return term("limit", inside, towards, data=(*bound.data, side, op == "bar"))


def _evaluated(reader: Reader, body: Node, at: Node, frame: Frame, side: int) -> Term:
    """`body` at a place. At an end of an interval, `side` is the way in."""
    places = at.items if isinstance(at, tree.Listing) and at.brackets in ("", "()") else (at,)
    pairs = [
        tree.keyword(place) or (_meant_by(reader, body, place, len(places)), place)
        for place in places
    ]
    if side and len(pairs) == 1:
        return _limit(reader, body, *pairs[0], frame, side, "bar")
    bindings: dict[str, Meaning] = {}
    for variable, value in pairs:
        if stem_of(variable) and names.split(reader, variable)[1]:
            raise Unreadable("a bar that sets one element is not evaluated")
        bindings |= bindings_for(reader, variable, Argument(value, frame), frame)
    return reader.read(body, frame.binding(bindings))


def _meant_by(reader: Reader, body: Node, place: Node, count: int) -> Node:
    """The variable that is set to `place`: x for x_0, else the one that `body` suggests."""
    stem = tree.Name((stem_of(place) or "").partition("_")[0])
    if place != stem and stem.text and (count > 1 or stem in tree.walk(body)):
        return stem
    if count > 1:
        raise Unreadable("a bar does not say which variables it sets")
    return (
        body.variables[0]
        if isinstance(body, tree.Derivative)
        else _variable_of(reader, tree.Sum((body,)))
    )
