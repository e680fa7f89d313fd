"""Name what the parameters of a distribution repeat, as in "where Lambda = X'X + A"."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy
from sympy import Basic

from symderive.core.arrays import Axis, InverseEntry, Tabulated
from symderive.core.contractions import indices_in
from symderive.core.rational import size
from symderive.core.scope import Declaration, Scope

_WORTH_A_NAME = 9


def abbreviated(
    arguments: Mapping[str, Basic], scope: Scope, plate: Sequence[Axis]
) -> tuple[dict[str, Basic], list[tuple[Basic, Basic]], Scope]:
    """The arguments in new names, what those stand for, and a scope that declares them."""
    shown, definitions = dict(arguments), []
    while (repeated := _longest_repeated(shown, plate)) is not None:
        event = repeated.axes if isinstance(repeated, Tabulated) else ()
        spare = (n for n in _names(event, shown) if scope.get(n) is None)
        taken = {axis.size.name for each in scope for axis in each.axes if axis.size.is_Symbol}
        if (name := next((n for n in spare if n not in taken), None)) is None:
            break
        axes = (*(axis for axis in plate if axis.index in indices_in(repeated)), *event)
        declared = Declaration(name, axes, structure="symmetric" if event else None)
        scope = replace(scope, parameters=(*scope.parameters, declared))
        short = Tabulated(declared.element, *event) if event else declared.element
        shown = {key: value.xreplace({repeated: short}) for key, value in shown.items()}
        definitions.append((short, repeated))
    return shown, definitions, scope


def _names(event: Sequence[Axis], arguments: Mapping[str, Basic]) -> tuple[str, ...]:
    """By custom a precision is Lambda or P, and the covariance of an observation is S."""
    if not event:
        return "P", "Q", "D"
    updated = "covariance" in arguments and arguments["covariance"].body.is_Add
    return ("S", "C", "M") if updated else ("Lambda", "L", "M")


def _longest_repeated(arguments: Mapping[str, Basic], plate: Sequence[Axis]) -> Basic | None:
    """A matrix that is inverted, or a sum that divides, more than once."""
    counts = Counter(
        part.args[0]
        for value in arguments.values()
        for part in sympy.preorder_traversal(value)
        if (isinstance(part, InverseEntry) and part.matrix.body.is_Add)
        or (part.is_Pow and part.exp == -1 and part.base.is_Add)
    )
    own = {axis.index for axis in plate}
    found = [
        part
        for part, count in counts.items()
        if count > 1 and size(part) >= _WORTH_A_NAME and indices_in(part) <= own
    ]
    return max(found, key=size, default=None)
