"""A named family in a model's ``~`` line or in a formula: its parameters, plates and support."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Axis, Element, substitute
from symderive.core.contractions import indices_in
from symderive.core.errors import InputError
from symderive.core.families.family import Family, Parameter
from symderive.core.families.table import bind, lookup
from symderive.core.scope import Declaration
from symderive.notation import tree
from symderive.notation.meaning.matrices import Value, rank_in_words
from symderive.notation.meaning.names import located
from symderive.notation.meaning.namespace import Reshaped, index_names
from symderive.notation.meaning.shapes import carriers

if TYPE_CHECKING:
    from symderive.notation.meaning.reader import Reader


class Argument(NamedTuple):
    """One parameter as written. `constraint` is None where its spelling is free, as logit= is."""

    keyword: str | None
    node: tree.Node
    rank: int
    constraint: Parameter | None


class Distributed(NamedTuple):
    """`target` follows `family`, once for each position along the `broadcast` axes."""

    target: Value
    family: Family
    parameters: dict[str, Basic]
    broadcast: tuple[Axis, ...]
    event_indices: tuple[Expr, ...]
    constrained: list[tuple[tree.Node, Value, Parameter]]
    is_partial: bool = False


def _arguments(name: str, nodes: tuple[tree.Node, ...], family: Family) -> list[Argument]:
    found = []
    for position, node in enumerate(nodes):
        left, value = tree.keyword(node) or (None, node)
        keyword = tree.flat_name(left) if left else None
        candidates = [
            each
            for at, each in enumerate(family.parameters)
            if keyword in (each.name, *each.spellings) or (keyword is None and at == position)
        ]
        parameter = candidates[0] if candidates and name == family.name else None
        if name != family.name and keyword in ("sd", "variance", "precision", "rate", "scale"):
            parameter = Parameter(keyword, "positive")
        rank = parameter.rank if parameter else 0
        found.append(Argument(keyword, value, rank, None if keyword == "logit" else parameter))
    return found


def distributed(
    reader: Reader, target: tree.Node, name: str, nodes: tuple[tree.Node, ...]
) -> Distributed:
    family = lookup(name) or bind(name, (), {})[0]
    arguments = _arguments(name, nodes, family)
    if not reader.names.uses_matrices and any(each.rank == 2 for each in arguments):
        reader.names.uses_matrices = True
        raise Reshaped
    drawn, event_indices = _target(reader, target, family, arguments)
    plates = reader.value(target).body.free_symbols - set(event_indices)
    split = drawn.rank - family.rank
    broadcast, event = drawn.axes[:split], drawn.axes[split:]

    values = []
    for argument in arguments:
        with located(argument.node):
            if argument.rank:
                values.append(_array_parameter(reader, argument, plates, event))
            else:
                values.append(_scalar_parameter(reader, argument.node, target, broadcast))
    written = list(zip(arguments, values, strict=True))
    family, parameters = bind(
        name,
        [value.whole for argument, value in written if not argument.keyword],
        {argument.keyword: value.whole for argument, value in written if argument.keyword},
    )
    constrained = [
        (each.node, value, each.constraint) for each, value in written if each.constraint
    ]
    one = Value(drawn.body, event)
    return Distributed(one, family, parameters, broadcast, event_indices, constrained)


def _target(
    reader: Reader, node: tree.Node, family: Family, arguments: list[Argument]
) -> tuple[Value, tuple[Expr, ...]]:
    """One draw or an array of them. In p[k] ~ Dirichlet(...), k runs within the draw."""
    drawn = reader.value(node)
    missing = family.rank - drawn.rank
    if missing <= 0:
        return drawn, ()
    if not isinstance(node, tree.Index):
        if (drawn := reader.array(node, family.rank)).rank < family.rank:
            raise InputError(
                f"{family.name} draws {rank_in_words(family.rank)}.", "Declare its axes."
            )
        return drawn, ()
    name, last = str(tree.flat_name(node.base)), node.indices[-missing:]
    letters = [next(index_names(each), "") for each in last]
    declared = reader.names.declared.get(name)
    if not (declared and declared.axes) and len(node.indices) <= missing:
        if len(last) < missing or not _within_a_draw(reader, arguments).issuperset(letters):
            raise reader.names.reshape(name, len(node.indices) + missing)
    axes = tuple(reader.axis(letter) for letter in letters)
    if len(last) < missing or any(not isinstance(each, tree.Name) for each in last):
        raise InputError(f"{family.name} draws {rank_in_words(family.rank)}.", "Declare its axes.")
    return Value(drawn.body, axes + drawn.axes), tuple(axis.index for axis in axes)


def _within_a_draw(reader: Reader, arguments: list[Argument]) -> set[str]:
    """The axes that the parameters run along: k in Dirichlet(a[k]), but not t in C @ x[t]."""
    found = set()
    for each in (each for each in arguments if each.rank):
        value = reader.value(each.node)
        found |= {name for axis in value.axes for name in reader.axes.names_of(axis.size)}
        if value.rank < each.rank:
            found |= {axis.index.name for axis in reader.free_axes(each.node, True)}
    return found


def _scalar_parameter(
    reader: Reader, node: tree.Node, target: tree.Node, broadcast: tuple[Axis, ...]
) -> Value:
    found = reader.value(node)
    if found.rank > len(broadcast):
        reader.array(target, found.rank)
    if found.axes and found.rank != len(broadcast):
        raise InputError(
            f"This is {rank_in_words(found.rank)}, and the left side is "
            f"{rank_in_words(len(broadcast))}.",
            "Give both sides their indices, as in y[i] ~ Normal(m[i], sd=s).",
        )
    return Value(reader.matrices.along(found, broadcast)) if found.axes else found


def _array_parameter(
    reader: Reader, argument: Argument, plates: set[Basic], event: tuple[Axis, ...]
) -> Value:
    """A vector or matrix, given whole, by its typical element, or by one number for all of it."""
    found = reader.value(argument.node)
    loose = [a for a in reader.free_axes(argument.node, True) if a.index not in plates]
    found = reader.matrices.apart(Value(found.body, (*loose, *found.axes)))
    if not found.axes:
        for name in carriers(argument.node, reader.names, added=bool(event)):
            raise reader.names.reshape(name, argument.rank)
        if event and argument.rank == 2:
            unit = reader.matrices.identity(event[0].size)
            found = unit._replace(body=found.body * unit.body)
        elif event:
            found = Value(found.body, (reader.axes.fresh(event[0].size),))
    if found.rank < argument.rank and isinstance(argument.node, tree.Index):
        raise InputError("This needs another axis.", "Declare the array's axes, as in p[j,k].")
    if found.rank != argument.rank:
        wanted = rank_in_words(argument.rank)
        raise InputError(f"This is {rank_in_words(found.rank)}, not {wanted}.", "Check its shape.")
    for axis in (*found.axes, *event) if event else ():
        reader.axes.unify(event[0].size, axis.size)
    return found


def constraint_on(value: Value, support: Declaration) -> Declaration | None:
    """`support` as a declaration of the name, where `value` is a bare name or its elements."""
    body = value.body
    if body.is_Symbol and body.is_integer is None and not support.structure:
        return replace(support, name=body.name)
    if not isinstance(body, Element):
        return None
    own = [axis.index for axis in value.axes]
    if support.structure and list(body.indices[len(body.indices) - len(own) :]) != own:
        return None
    if indices_in(sympy.Tuple(support.lower, support.upper)) - set(body.indices):
        return None
    axes = tuple(Axis(at, sympy.S.One) for at in body.indices)
    return replace(support, name=body.array.name, axes=axes)


def support_of(found: Distributed) -> Declaration:
    family = found.family
    lower, upper = family.support(found.parameters)
    # Data may sit on the edge of a continuous support only where the density is finite there.
    below, above = [
        bool(end.is_finite) and (family.discrete or _is_finite_at(found, end))
        for end in (lower, upper)
    ]
    return Declaration("", (), lower, upper, below, above, family.discrete, family.structure)


def _is_finite_at(found: Distributed, end: Expr) -> bool:
    if found.family.rank:
        return False
    point = sympy.Dummy(real=True)
    there = substitute(found.family.log_density(point, found.parameters), {point: end})
    return not there.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo)
