"""p(x), p(y|x) and their kin, which obey the sum and product rules whatever else is known."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Apply, Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.context import Definition
from symderive.reference.reading import binders, calls, names, sets
from symderive.reference.reading.census import head_stem, scripts_of, stem_of
from symderive.reference.reading.frames import Frame
from symderive.reference.reading.glossary import is_open, slot_of
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_HEADS = frozenset({"p", "q", "P", "Pr"})
_POSSIBLE_HEADS = frozenset({"f", "g", "pi", "Q"})


def _variates(head: Node) -> list[str]:
    """The random variables in the subscript of f_X or f_{X|Y}."""
    inside = [part for script in scripts_of(head) for part in tree.walk(script)]
    letters = [part.text for part in inside if isinstance(part, tree.Name)]
    is_capital = all(len(letter) == 1 and letter.isupper() for letter in letters)
    return letters if is_capital and not any(isinstance(p, tree.Number) for p in inside) else []


def is_density(reader: Reader, node: Apply) -> bool:
    stem = stem_of(node.head)
    if stem not in _POSSIBLE_HEADS:
        return stem in _HEADS
    if len(_variates(node.head)) == len(node.arguments):
        return stem == "f"
    kin = (call for call in reader.census.calls if stem_of(call.head) == stem)
    definitions = reader.glossary.functions.get(stem, ())
    return any("|" in call.separators for call in kin) or any(
        d.relation == "∝" for d in definitions
    )


def sides_of(node: Apply) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The arguments before and after the bar or semicolon."""
    cut = next((at + 1 for at, mark in enumerate(node.separators) if mark in "|;"), None)
    return node.arguments[:cut], node.arguments[cut:] if cut else ()


def _joined(head: Node, variates: list[Node], given: list[Node]) -> Apply:
    marks = [","] * (len(variates) - 1) + ["|"] * bool(given) + [","] * (len(given) - 1)
    return Apply(head, (*variates, *given), tuple(marks))


def read_density(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    if not is_density(reader, node):
        return None
    definitions = reader.glossary.functions.get(str(stem_of(node.head)), [])
    definitions = [d for d in definitions if d.target.head == node.head]  # type: ignore[attr-defined]
    if definitions and (derived := _derived(reader, node, definitions, frame)):
        return derived
    variates = _variates(node.head)
    by_subscript = len(variates) == len(node.arguments)
    name, scripts = (
        (str(stem_of(node.head)), []) if by_subscript else names.split(reader, node.head)
    )
    name = "P" if name == "Pr" else name
    if definitions:
        reader.doubt(f"{to_text(node)} has no definition, though its kin have", f"{name}(·)")
    slots, values = [], []
    for at, argument in enumerate(node.arguments):
        slot, indices = _slot(reader, argument, frame)
        slots.append(variates[at].lower() if by_subscript else slot)
        identity = terms.add(*indices, *names.read_indices(reader, node.head, scripts, frame))
        values += [identity, calls.argument_value(reader, argument, frame)]
    if len(set(zip(slots, values[::2], strict=True))) < len(slots) or "" in slots:
        reader.doubt(f"the variables of {to_text(node)} are not plain", f"{name}(·)")
    if any(identity is not terms.ZERO for identity in values[::2]):
        reader.doubt(
            f"how the indexed variables of {to_text(node)} are related is not known", f"{name}(·)"
        )
    return term("density", *values, data=(f"{name}(·)", tuple(slots), len(sides_of(node)[0])))


def _slot(reader: Reader, argument: Node, frame: Frame) -> tuple[str, list[Term]]:
    """The variable that an argument is a value of, and its indices, each at its own scale."""
    named = tree.keyword(argument)
    variable = named[0] if named else argument
    if isinstance(variable, tree.Chain):
        return to_text(variable), []
    if not stem_of(variable):
        return slot_of(argument), []
    name, scripts = names.split(reader, variable)
    indices = names.read_indices(reader, variable, scripts, frame)
    scaled = [terms.multiply(terms.number(16**k), index) for k, index in enumerate(indices)]
    together = (call.arguments for call in reader.census.calls)
    is_own = any(
        variable in each and sum(slot_of(other) == slot_of(variable) for other in each) > 1
        for each in together
    )
    return (name if is_own else slot_of(argument)), scaled


def _derived(
    reader: Reader, node: Apply, definitions: list[Definition], frame: Frame
) -> Term | None:
    """A marginal or a conditional of a joint density that is defined."""
    variates, given = sides_of(node)
    written = {slot_of(argument): argument for argument in node.arguments}
    if len(written) < len(node.arguments):
        return None
    for definition in definitions:
        assert isinstance(definition.target, Apply)
        joint, fixed = ([*map(slot_of, side)] for side in sides_of(definition.target))
        covers = set(map(slot_of, variates)) <= set(joint) and set(written) <= {*joint, *fixed}
        is_same = set(map(slot_of, variates)) == set(joint)
        if not covers or not set(fixed) <= set(written) or is_open(definition, frame):
            continue
        if (
            any(scripts_of(each) for each in (*definition.target.arguments, *variates))
            and not is_same
        ):
            continue
        formals = definition.target.arguments
        call = replace(
            definition.target, arguments=tuple(written.get(slot_of(f), f) for f in formals)
        )
        if call == node:
            continue
        hidden = [formal for formal in formals if slot_of(formal) not in written]
        whole = _integrated(reader, call, hidden, frame)
        if not set(map(slot_of, given)) & set(joint):
            return whole
        return term("div", whole, _integrated(reader, call, [*hidden, *variates], frame))
    return _chained(reader, node, definitions, frame)


def _chained(
    reader: Reader, node: Apply, definitions: list[Definition], frame: Frame
) -> Term | None:
    """p(y, θ) as p(y|θ) p(θ), when p(y|θ) is defined."""
    variates, given = sides_of(node)
    for definition in definitions if len(variates) > 1 else ():
        assert isinstance(definition.target, Apply)
        first, after = ({*map(slot_of, side)} for side in sides_of(definition.target))
        leading = [each for each in variates if slot_of(each) in first]
        rest = [each for each in variates if slot_of(each) not in first]
        if leading and rest and after == set(map(slot_of, (*rest, *given))):
            if is_open(definition, frame):
                continue
            factors = (
                _joined(node.head, leading, [*rest, *given]),
                _joined(node.head, rest, [*given]),
            )
            return terms.multiply(*reader.each(factors, frame))
    return None


def _integrated(reader: Reader, body: Node, variables: list[Node], frame: Frame) -> Term:
    if not variables:
        return reader.read(body, frame)
    inner, bound = binders.bind(reader, variables[0], frame)
    support = sets.support_of(reader, variables[0])
    if support is None:
        reader.assumed[f"{to_text(variables[0])} ranges over the line"] = None
        if to_text(variables[0]) not in ("x", "y", "z"):
            reader.doubt(f"the range of {to_text(variables[0])} is not stated")
    inside = _integrated(reader, body, variables[1:], inner)
    return binders.definite(reader, inside, bound, support or sets.Interval(), frame)


def averaged(reader: Reader, body: Node, density: Apply, frame: Frame) -> Term:
    """The mean of `body` under a density, whose variates it binds."""
    variates = [named[1] if (named := tree.keyword(a)) else a for a in sides_of(density)[0]]
    if not is_density(reader, density) or not all(map(stem_of, variates)):
        raise Unreadable(f"a mean under {to_text(density)} cannot be evaluated")
    whole: Node = tree.Product((density, body), ("*",))
    if reader.glossary.functions.get(head_stem(density.head) or ""):
        return _integrated(reader, whole, list(variates), frame)
    for variable in reversed(variates):
        whole = tree.Integral(whole, tree.Range(variable))
    return reader.read(whole, frame)
