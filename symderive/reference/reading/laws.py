"""Named distributions: their densities, from the table of families or the page's conventions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import sympy

from symderive.core.arrays import Axis, Element, Tabulated, index, size, symbol
from symderive.core.families import table
from symderive.core.families.family import Family
from symderive.notation import tree
from symderive.notation.from_sympy import from_sympy, number
from symderive.notation.printer import to_text
from symderive.notation.tree import Apply, Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.context import Definition
from symderive.reference.reading import binders, densities, names, sets
from symderive.reference.reading.census import stem_of, survey
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.reading.glossary import is_open
from symderive.reference.shapes import is_capital
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_ROWS = {
    "Normal": "N_cal N Gaussian Norm",
    "Gamma": "Gam Ga G_cal",
    "InverseGamma": "InvGamma IG InvGam",
    "Beta": "Bet Be",
    "Binomial": "Bin Binom",
    "Bernoulli": "Bern Ber",
    "Poisson": "Poiss Pois Poi Po",
    "Exponential": "Exp",
    "Uniform": "U_cal Unif",
    "Dirichlet": "Dir",
    "Multinomial": "Mult Multi",
    "Wishart": "W_cal",
    "InverseWishart": "IW IW_cal",
    "MultivariateNormal": "MVN",
}
_SPELLINGS = {spelling: row for row, spellings in _ROWS.items() for spelling in spellings.split()}
# The keyword that a parameter's usual letter stands for.
_LETTERS = {"mu": "mean", "sigma": "sd", "tau": "precision", "theta": "scale", "k": "shape"}
_LETTERS |= {"alpha": "shape", "beta": "rate", "lambda": "rate"}


class Form(NamedTuple):
    """A family's log density at "x", and its support, in parameters named "a0", "a1"..."""

    log_density: Node
    support: sets.Interval
    requires: tuple[Node, ...]


@cache
def _form(row: str, keywords: tuple[str, ...]) -> Form:
    x, *symbols = sympy.symbols(["x", *(f"a{k}" for k in range(len(keywords)))], real=True)
    family, parameters = table.bind(row, (), dict(zip(keywords, symbols, strict=True)))
    if family.rank or any(each.rank for each in family.parameters):
        raise Unreadable(f"the {row} density is not evaluated")
    lower, upper = (
        None if end.is_infinite else from_sympy(end) for end in family.support(parameters)
    )
    margins = (
        m for p in family.parameters if p.name in parameters for m in p.margins(parameters[p.name])
    )
    return Form(
        from_sympy(family.log_density(x, parameters)),
        sets.Interval(lower, upper, "[]" if family.discrete else "()", family.discrete),
        tuple(map(from_sympy, margins)),
    )


def _keywords(reader: Reader, row: str, arguments: tuple[Node, ...]) -> tuple[str, ...]:
    """Which parameter each argument gives. Where textbooks disagree, both are tried."""
    found = []
    for parameter, argument in zip(table.parameters(row), arguments, strict=False):
        choices = list(dict.fromkeys([parameter.name, *parameter.spellings]))
        if named := tree.keyword(argument):
            written = "variance" if isinstance(named[0], tree.Power) else str(stem_of(named[0]))
            known = {k for each in table.parameters(row) for k in (each.name, *each.spellings)}
            keyword = written if written in known else _LETTERS.get(written, "")
            found.append(keyword if keyword in known else parameter.name)
            continue
        other = next((each for each in ("scale", "sd") if each in choices[1:]), None)
        if "variance" in choices:
            choices[0] = "variance"
        is_square = any(isinstance(part, tree.Power) for part in tree.walk(argument))
        if other and not (other == "sd" and is_square):
            likelier = stem_of(argument) in ("theta", "sigma")
            pair = (other, choices[0]) if likelier else (choices[0], other)
            choices[0] = pair[reader.flipped(f"{row} takes its {pair[1]}")]
        found.append(choices[0])
    return tuple(found)


def _value(argument: Node) -> Node:
    return named[1] if (named := tree.keyword(argument)) else argument


def _row_of(node: Apply) -> str | None:
    stem = stem_of(node.head) or ""
    row = _SPELLINGS.get(stem, stem)
    return row if row in table.names() and not isinstance(node.head, tree.Subscript) else None


def _needed(row: str) -> int:
    return sum(parameter.default is None for parameter in table.parameters(row))


def named_density(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    """N(x; μ, σ²), or N(μ, σ²) where the other side of the claim names the variate."""
    for convention in reversed(reader.context.conventions):
        if found := _by_convention(reader, convention, node, frame):
            return found
    if stem_of(node.head) in ("MN", "MN_cal") and len(node.arguments) == 4:
        return _normal(reader, *reader.each(node.arguments, frame))
    if (row := _row_of(node)) is None:
        return None
    variates, parameters = densities.sides_of(node)
    if not parameters:
        is_function = stem_of(node.head) in ("Gamma", "Beta") and not tree.keyword(variates[0])
        if len(variates) == _needed(row) + 1:
            variates, parameters = variates[:1], variates[1:]
        elif (
            reader.variate is not None
            and len(variates) == _needed(row)
            and not (is_function and node not in reader.sides)
        ):
            variates, parameters = (reader.variate,), variates
        elif is_function or stem_of(node.head) == "N":
            return None
    if len(variates) != 1 or len(parameters) != _needed(row):
        raise Unreadable(f"{to_text(node)} does not have the arguments of a {row} density")
    return _density(reader, row, reader.read(variates[0], frame), parameters, frame)


def _density(reader: Reader, row: str, x: Term, parameters: tuple[Node, ...], frame: Frame) -> Term:
    if (family := table.lookup(row)) and family.rank:
        return _of_arrays(reader, family, x, parameters, frame)
    values = reader.each(map(_value, parameters), frame)
    keywords = _keywords(reader, row, parameters)
    if row == "Normal" and reader.has_matrices and keywords == ("mean", "variance"):
        return _normal(reader, x, *values)
    form = _form(row, keywords)
    bindings: dict[str, Meaning] = {"x": x, **{f"a{k}": value for k, value in enumerate(values)}}
    if form.support.integer:
        names.mark_integers(reader, x, "integer")
        for keyword, value in zip(keywords, values, strict=True):
            names.mark_integers(reader, value if keyword == "n" else terms.ONE, "counts")
    bounds = sets.bounds_of(tree.Name("x"), form.support)
    inside = tree.Logic("and", tuple(tree.Chain((a, b), (tree.Sign(r),)) for a, r, b in bounds))
    density = tree.Cases((tree.Call("exp", (form.log_density,)), number(0)), (inside, None))
    positive = [reader.template(margin, bindings, frame) for margin in form.requires]
    # Outside a sum or an integral, a formula for a density speaks of its support alone.
    positive += [] if x.free else [reader.template(inside, bindings, frame)]
    return term("provided", reader.template(density, bindings, frame), *positive)


@cache
def _array_form(family: Family) -> Node:
    """A family's log density at "x", in parameters "a0", "a1"... whose axes have the size "d"."""

    def whole(name: str, rank: int) -> sympy.Basic:
        axes = [Axis(index(letter), size("d")) for letter in "ij"[:rank]]
        element = Element(symbol(name), *(axis.index for axis in axes))
        return Tabulated(element, *axes) if rank else symbol(name)

    parameters = {p.name: whole(f"a{k}", p.rank) for k, p in enumerate(family.parameters)}
    return from_sympy(family.log_density(whole("x", family.rank), parameters))


def _of_arrays(
    reader: Reader, family: Family, x: Term, written: tuple[Node, ...], frame: Frame
) -> Term:
    first = stem_of(written[0]) or ""
    if family.rank == 2 and is_capital(first):
        written = written[::-1]  # The scale matrix is written first as often as last.
    values = reader.each(map(_value, written), frame)
    arrays = [
        value
        for value, each in zip(values, family.parameters, strict=False)
        if each.rank == family.rank
    ]
    bindings: dict[str, Meaning] = {f"a{k}": value for k, value in enumerate(values)}
    _make_definite(reader, [x, *arrays] if family.rank == 2 else ())
    length = term("length", x, *arrays, data=family.rank)
    bindings |= {"x": x, "d": length}
    density = terms.call("exp", reader.template(_array_form(family), bindings, frame))
    if family.rank == 1:
        return density
    return term("provided", density, terms.add(values[0], terms.ONE, terms.negate(length)))


def _normal(reader: Reader, x: Term, mean: Term, *covariances: Term) -> Term:
    _make_definite(reader, covariances)
    return term("normal", x, mean, *covariances)


def _make_definite(reader: Reader, matrices: Iterable[Term]) -> None:
    for matrix in matrices:
        inner = matrix.args[0] if matrix.op in ("pow", "inv") else matrix
        if inner.op == "var" and not inner.args and is_capital(inner.data[0]):
            reader.variables[inner.data[0]].structure = "positive definite"


def _by_convention(
    reader: Reader, convention: Definition, node: Apply, frame: Frame
) -> Term | None:
    target = convention.target
    if not isinstance(target, Apply) or stem_of(target.head) != stem_of(node.head):
        return None
    if is_open(convention, frame):
        return None
    arguments, formals = node.arguments, target.arguments
    if len(arguments) == len(formals) - 1 and reader.variate is not None:
        arguments = (reader.variate, *arguments)
    if len(arguments) != len(formals) or convention.body is None:
        return None
    bindings: dict[str, Meaning] = {}
    for formal, argument in zip(formals, arguments, strict=True):
        named = tree.keyword(argument)
        value = Argument(_value(argument), frame)
        bindings |= binders.bindings_for(reader, named[0] if named else formal, value, frame)
    reader.used.add(to_text(target))
    inner = replace(frame.binding(bindings), open=(*frame.open, convention))
    return reader.read(survey(convention.body)[0], inner)


def _law_of(reader: Reader, name: str) -> tuple[str, tuple[Node, ...]] | None:
    """The row and the parameters of a scalar's stated distribution, if they are not random."""
    for law in reversed(reader.context.laws):
        if stem_of(law.target) == name and isinstance(law.target, tree.Name):
            row = _row_of(law.family) if isinstance(law.family, Apply) else None
            parameters = getattr(law.family, "arguments", ())
            is_fixed = not survey(law.family)[1].stems & reader.random
            return (
                (row, parameters) if row and len(parameters) == _needed(row) and is_fixed else None
            )
    return None


def mean_by_law(reader: Reader, body: Node, frame: Frame) -> Term | None:
    """The mean of a function of one or two independent scalars whose distributions are stated."""
    stems = survey(body)[1].stems
    random = sorted(stems & reader.random)
    laws = [law for name in random if (law := _law_of(reader, name))]
    is_apart = len(random) == 1 or any(set(random) <= group for group in reader.context.independent)
    is_defined = any((stem, 0) in reader.glossary.names for stem in stems)
    if not 0 < len(laws) == len(random) <= 2 or not is_apart or is_defined:
        return None
    if (
        reader.has_matrices
        or frame.outcome
        or not reader.flipped("the stated distributions are used", informs=True)
    ):
        return None

    def integrated(at: int, frame: Frame) -> Term:
        if at == len(laws):
            return reader.read(body, frame)
        row, parameters = laws[at]
        inner, bound = binders.bind(reader, tree.Name(random[at]), frame, shaped=False)
        weight = _density(reader, row, bound, parameters, frame.under(inner))
        support = _form(row, _keywords(reader, row, parameters)).support
        values = {f"a{k}": Argument(_value(each), frame) for k, each in enumerate(parameters)}
        weighted = terms.multiply(weight, integrated(at + 1, inner))
        return binders.definite(reader, weighted, bound, support, frame.binding(values))

    return integrated(0, frame)
