"""Unconstrained coordinates for some of a joint's variables, with the others held."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy import Add, Basic, Expr, oo

from symderive.core.arrays import Total, symbol
from symderive.core.contractions import symbols_in
from symderive.core.problem import Data, Joint
from symderive.core.scope import Declaration, Scope
from symderive.inference.transforms import FreeSpace, whole, with_values


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The `log` density of the `scope`'s variables, and the declared variables' `values` in them.

    `relaxed` is the density that was mapped. There the `whole` numbers are real, and a bound that
    crosses between these variables and the others has become a wall. `bounded` marks the
    coordinates that are logs or logits.
    """

    names: tuple[str, ...]
    whole: frozenset[str]
    scope: Scope
    data: Data
    log: Expr
    values: tuple[Basic, ...]
    relaxed: Joint
    bounded: np.ndarray

    @property
    def size(self) -> int:
        return len(self.bounded)


def wall(condition: Basic, declared: Declaration) -> Expr:
    return Total.over(sympy.Piecewise((0, condition), (-oo, True)), *declared.axes)


def _relaxed(joint: Joint, names: Collection[str]) -> tuple[Joint, dict[Declaration, Expr]]:
    own = {symbol(name) for name in names}
    held = {each.symbol for each in joint.scope.variables} - own
    # A bound in an integer would jump as its real stand-in moves, so it is a wall as well.
    held |= {each.symbol for each in joint.scope.variables if each.integer}
    terms = [term for term in Add.make_args(joint.log.expr) if symbols_in(term) & own]
    variables, others, floors = [], [], {}
    for each in joint.scope.variables:
        loose = each
        for bound in each.bounds:
            if symbols_in(bound.rhs) & (held if each.name in names else own):
                terms.append(wall(bound, each))
                is_lower = bound.rel_op in (">", ">=")
                loose = replace(loose, lower=-oo) if is_lower else replace(loose, upper=oo)
        if each.name not in names:
            others.append(loose)
        elif each.integer:
            variables.append(replace(loose, upper=loose.upper + 1, integer=False))
            floors[each] = sympy.floor(each.element)
        else:
            variables.append(loose)
    given = joint.scope.mapped(lambda expr: with_values(expr, floors))
    scope = Scope(tuple(variables), (*others, *given.parameters), given.facts)
    return Joint(with_values(Add(*terms), floors), scope, True, joint.data), floors


def coordinates(
    joint: Joint, names: Collection[str], meanings: dict[Declaration, Expr] | None = None
) -> Coordinates:
    """`meanings` give a declared variable in the joint's own, where the joint has changed it."""
    relaxed, floors = _relaxed(joint, names)
    space = FreeSpace(relaxed)
    chosen = [each for each in joint.scope.variables if each.name in names]
    meanings = floors | (meanings or {})
    values = [whole(meanings.get(each, each.element), each.axes) for each in chosen]
    # The coordinates stand in one vector beside the variables, so they need names of their own.
    free = tuple(replace(each, name=f"{each.name} free") for each in space.scope.variables)
    renamed = {
        symbol(name): each.symbol for name, each in zip(space.scope.names, free, strict=True)
    }
    return Coordinates(
        relaxed.scope.names,
        frozenset(each.name for each in floors),
        replace(space.scope, variables=free),
        space.data,
        space.joint(jacobian=True).expr.xreplace(renamed),
        tuple(space.problem(value).expr.xreplace(renamed) for value in values),
        relaxed,
        space.bounded,
    )
