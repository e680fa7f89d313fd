"""Expectations, variances and the probabilities of events."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Apply, Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.reading import densities, laws, sets
from symderive.reference.reading.census import moment_of, stem_of, survey
from symderive.reference.reading.frames import Frame
from symderive.reference.reading.glossary import slot_of
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_NEVER_RANDOM = frozenset({"pi", "e", "oo", "I", "i", "j", "n", "1", "0"})
_USUALLY_RANDOM = frozenset({"X", "Y", "Z", "U", "V", "W", "T", "S", "epsilon"})


def _letter(name: str) -> str:
    return name.partition("_")[0]


def _named_under(node: Node) -> str | None:
    """The X of E_X[g(X)]."""
    if isinstance(node, Apply) and isinstance(node.head, tree.Subscript) and moment_of(node):
        stem = stem_of(node.head.indices[0])
        is_alone = len(node.head.indices) == 1 and stem in survey(node.arguments[0])[1].stems
        return stem if is_alone else None
    return None


def random_names(reader: Reader) -> set[str]:
    """The random variables: those stated, and those that are written only inside expectations."""
    census, context = reader.census, reader.context
    stated = {*context.random, *(name for group in context.independent for name in group)}
    stated |= {tree.flat_name(law.target) or "" for law in context.laws}
    stated |= {stem_of(law.target) or "" for law in context.laws}
    stated |= {name[:-2] for name in stated if name.endswith(("_i", "_j"))}
    stated |= set(filter(None, map(_named_under, census.calls)))
    heads = {stem_of(call.head) for call in census.calls}
    averaged = census.averaged - heads - _NEVER_RANDOM
    if not averaged:
        return stated
    usual = {name for name in averaged if _letter(name) in _USUALLY_RANDOM or "_hat" in name}
    inside = averaged - census.outside
    if stated & averaged:
        guessed = (usual & inside) - stated
    else:
        guessed = (usual & inside) or inside or usual
        # A name that stands alone in an expectation is random, or nobody would write that.
        alone = (a for call in census.calls if moment_of(call) for a in call.arguments)
        guessed |= {stem for each in alone if (stem := stem_of(each)) in inside} if usual else set()
    guessed = {name for name in guessed if name.isupper() or not usual or name in usual | inside}
    if guessed:
        reader.assumed[f"random: {', '.join(sorted(guessed))}"] = None
    if inside - stated - guessed and reader.flipped("every name inside E is random"):
        guessed |= inside
    if (usual - stated - guessed) and reader.flipped(f"{', '.join(sorted(usual))} all random"):
        guessed |= usual
    return stated | guessed


def assign_sources(reader: Reader) -> None:
    """Give each random variable that is stated to be independent a source of its own."""
    for group in reader.context.independent:
        for name in group:
            family = name[:-2] if name.endswith(("_i", "_j")) else name
            variable = reader.variables[family]
            variable.source = family
            variable.spread = variable.spread or len(group) == 1 or family != name
    for law in reader.context.laws:
        written = survey(law.family)[1].stems
        if isinstance(law.target, tree.Subscript) and not written & {
            *map(stem_of, law.target.indices)
        }:
            reader.variables[str(stem_of(law.target))].identical = True


def moment(reader: Reader, node: Node, frame: Frame) -> Term:
    kind, under, raised = moment_of(node), None, None
    given: tuple[Node, ...] = ()
    if isinstance(node, Apply):
        arguments, given = densities.sides_of(node)
        under = node.head.indices[0] if isinstance(node.head, tree.Subscript) else None
        raised = node.head.exponent if isinstance(node.head, tree.Power) else None
    elif isinstance(node, tree.Index):
        arguments = node.indices
    else:
        under = node.indices[0] if isinstance(node, tree.Subscript) else None
        arguments = (node.base if isinstance(node, tree.Subscript) else node).items  # type: ignore[attr-defined]
    if len(arguments) > 1 + (kind in ("Cov", "Corr")) or raised:
        raise Unreadable(f"{to_text(node)} cannot be evaluated")
    if (named := _named_under(node)) and survey(arguments[0])[1].stems & reader.random == {named}:
        under = None
    if isinstance(under, tree.Chain) and isinstance(under.sides[-1], Apply):
        under = under.sides[-1]
    if kind == "E" and not given and (found := _by_density(reader, arguments[0], under, frame)):
        return found
    if under is not None:
        others = {to_text(call.head) for call in reader.census.calls if moment_of(call)}
        reader.doubt(f"what {to_text(node)} averages over is not plain")
        if not isinstance(node, Apply) or any(to_text(node.head) != each for each in others):
            raise Unreadable(f"what {to_text(node)} averages over is not plain")

    def mean(body: Node) -> Node:
        marks = ("|", *[","] * (len(given) - 1)) if given else ()
        return Apply(tree.Name("E", "bb"), (body, *given), marks, "[")

    if kind == "E":
        return expectation(reader, arguments[0], given, frame)

    def covariance(first: Node, second: Node) -> Term:
        pair = [tree.Sum((each, tree.Negate(mean(each)))) for each in (first, second)]
        if reader.has_matrices:
            return expectation(reader, tree.Listing("outer", (*pair,)), given, frame)
        return reader.read(mean(tree.Product((*pair,), ("*",))), frame)

    first, second = arguments[0], arguments[-1]
    if kind == "std":
        return terms.call("sqrt", covariance(first, first))
    if kind == "Corr":
        spread = terms.multiply(covariance(first, first), covariance(second, second))
        return term("div", covariance(first, second), terms.call("sqrt", spread))
    return covariance(first, second)


def _by_density(reader: Reader, body: Node, under: Node | None, frame: Frame) -> Term | None:
    """An expectation as an integral, where a density for it is written or stated."""
    if isinstance(under, Apply):
        return densities.averaged(reader, body, under, frame)
    random = sorted(survey(body)[1].whole & reader.random)
    calls = sorted(reader.census.calls, key=to_text) if len(random) == 1 else ()
    for call in calls:
        if len(call.arguments) == 1 and densities.is_density(reader, call) and not frame.outcome:
            variate = named[1] if (named := tree.keyword(call.arguments[0])) else call.arguments[0]
            if isinstance(variate, tree.Name) and slot_of(call.arguments[0]) == random[0].lower():
                renamed = _renamed(body, tree.Name(random[0]), variate)
                return densities.averaged(reader, renamed, call, frame)
    return laws.mean_by_law(reader, body, frame) if under is None else None


def _renamed(node: Node, old: Node, new: Node) -> Node:
    if moment_of(node):
        return node
    return new if node == old else tree.rebuild(node, lambda child: _renamed(child, old, new))


def expectation(reader: Reader, body: Node, given: tuple[Node, ...], frame: Frame) -> Term:
    """The mean of `body` over the outcomes that agree with what is `given`."""
    inner, outcome = frame.deeper()
    inner = replace(inner, outcome=outcome)
    if isinstance(body, tree.Listing) and body.brackets == "outer":
        inside = term("outer", *reader.each(body.items, inner))
    else:
        inside = reader.read(body, inner)
    if not inside.free >> outcome.data[1] & 1 and inside.names - reader.context.shapes.keys():
        reader.doubt(f"nothing in {to_text(body)} is known to be random")
    test = terms.ONE
    for condition in given:
        if isinstance(condition, tree.Chain) and not tree.keyword(condition):
            test = term("and", test, sets.truth(reader, condition, inner))
            continue
        variable = named[0] if (named := tree.keyword(condition)) else condition
        if named:
            reader.doubt(f"{to_text(condition)} is taken to be one of the outcomes")
        outer = replace(frame, outcome=frame.outcome or terms.ZERO)
        test = term("and", test, term("same", *(reader.read(variable, f) for f in (inner, outer))))
    return term("expect", term("given", inside, test), data=outcome.data)


def probability(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    """The probability of an event made of inequalities or of named events, else None."""
    if not isinstance(node.head, tree.Name) or node.head.text not in ("P", "Pr", "p"):
        return None
    events, given = densities.sides_of(node)
    is_inequality = (isinstance(e, tree.Chain | tree.Logic) and not tree.keyword(e) for e in events)
    if not any(is_inequality) and not _has_sets(reader):
        return None
    if len(events) == 1 and not given and (found := laws.mean_by_law(reader, events[0], frame)):
        return found
    inner, outcome = frame.deeper()
    inner = replace(inner, outcome=outcome)
    happens, test = (
        term("and", *(_event(reader, each, inner) for each in side)) for side in (events, given)
    )
    if not _has_sets(reader):
        reader.doubt("probabilities of inequalities are tested on discrete variables only")
    return term("expect", term("given", happens, test), data=(*outcome.data, "event"))


def _is_complement(node: Node) -> bool:
    if isinstance(node, tree.Power):
        return stem_of(node.exponent) in ("c", "C")
    return isinstance(node, tree.Accent) and node.kind == "bar"


def _has_sets(reader: Reader) -> bool:
    calls = (call for call in reader.census.calls if stem_of(call.head) in ("P", "Pr"))
    complements = (a for call in calls for a in call.arguments if isinstance(a, tree.Power))
    return "sets" in reader.census.marks or any(map(_is_complement, complements))


def _event(reader: Reader, node: Node, frame: Frame) -> Term:
    assert frame.outcome is not None
    if _is_complement(node):
        return term("not", _event(reader, tree.children(node)[0], frame))
    if isinstance(node, tree.Product):
        found = _event(reader, node.factors[0], frame)
        for operator, factor in zip(node.operators, node.factors[1:], strict=True):
            other = _event(reader, factor, frame)
            other = term("not", other) if operator == "∖" else other
            found = term("or" if operator == "∪" else "and", found, other)
        return found
    if not stem_of(node):
        return sets.truth(reader, node, frame)
    name = to_text(node)
    if name in ("Omega", "∅"):
        return terms.number(int(name == "Omega"))
    if not isinstance(node, tree.Name):
        raise Unreadable(f"the event {name} cannot be evaluated")
    reader.variables[name].structure = "event"
    return term("chance", terms.variable(name), frame.outcome)
