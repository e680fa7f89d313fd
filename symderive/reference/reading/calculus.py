"""Integrals, derivatives, limits and evaluation bars."""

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
from symderive.reference.reading.binders import LINE, bind, bindings_for, definite, reduction
from symderive.reference.reading.census import head_stem, stem_of, survey
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

KINDS = (tree.Reduction, tree.Integral, tree.Derivative, tree.Nabla, tree.Evaluated, tree.Limit)
NUMERATOR_LAYOUT = "matrix derivatives are in numerator layout"
_USUAL_VARIABLES = ("x", "t", "y", "z", "u", "v", "w", "s", "theta", "r")


def read_operator(reader: Reader, node: Node, frame: Frame) -> Term:
    match node:
        case tree.Reduction():
            return reduction(reader, node, frame)
        case tree.Integral():
            return _integral(reader, node, frame)
        case tree.Derivative(body, variables, orders):
            return _derivative(reader, body, list(zip(variables, orders, strict=True)), frame)
        case tree.Nabla(body, variable, order):
            by = variable or variable_of(reader, body)
            if order == 2 and not reader.has_matrices:
                reader.doubt("∇² may be a Hessian or a Laplacian")
            return _derivative(reader, body, [(by, number(1))] * order, frame)
        case tree.Evaluated(body, at, None):
            return _evaluated(reader, body, at, frame, 0)
        case tree.Evaluated(body, at, Node() as upper):
            if (named := tree.keyword(at)) and not tree.keyword(upper):
                upper = tree.Chain((named[0], upper), (tree.Sign("="),))
            ends = (_evaluated(reader, body, *end) for end in ((upper, frame, -1), (at, frame, 1)))
            return terms.subtract(*ends)
    assert isinstance(node, tree.Limit)
    side = {"+": 1, "-": -1, "": 0}[node.side]
    return _limit(reader, node.body, node.variable, node.target, frame, side)


def variable_of(reader: Reader, body: Node) -> Node:
    """The variable that a formula leaves unsaid."""
    if isinstance(body, tree.Apply) and len(body.arguments) == 1:
        return body.arguments[0]
    for definition in reader.glossary.functions.get(stem_of(body) or "", ()):
        return variable_of(reader, definition.target)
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
    variable = over.variable or variable_of(reader, body)
    if not stem_of(variable.base if isinstance(variable, tree.Power) else variable):
        inside = variable_of(reader, tree.Sum((variable,)))
        slope = tree.Derivative(variable, (inside,), (number(1),))
        reader.doubt(f"the limits may be those of {to_text(inside)} or of {to_text(variable)}")
        body, variable = tree.Product((body, slope), ("*",)), inside
    inner, bound = bind(reader, variable, frame)
    integrand = reader.read(body, inner)
    is_variate = any(p.op == "density" and bound in p.args for p in terms.subterms(integrand))
    if is_variate and over.lower == number(0) and over.upper == tree.Name("oo"):
        if not reader.flipped(f"{to_text(variable)} may be negative"):
            reader.doubt(f"the support of {to_text(variable)} is not stated")
            return term("integral", integrand, *LINE, data=(*bound.data, "abstract"))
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
        return term("integral", integrand, *LINE, data=(*bound.data, "abstract")[: 2 + is_abstract])
    return definite(reader, integrand, bound, interval, frame)


def _derivative(reader: Reader, body: Node, by: list[tuple[Node, Node]], frame: Frame) -> Term:
    if not by:
        return reader.read(body, frame)
    (variable, order), rest = by[0], by[1:]
    if moved := _by_formal(reader, body, variable):
        rewritten = tree.Derivative(moved[0], tuple(v for v, _ in by), tuple(n for _, n in by))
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
        if any(part.op in ("unknown", "density") for part in terms.subterms(inside)) or (
            inside.op == "var" and not stem_of(body)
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
        else variable_of(reader, tree.Sum((body,)))
    )
