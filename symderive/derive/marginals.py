"""Integrating and summing variables out of a joint density, in a good order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy
from sympy import Add, And, Basic, Expr, S, oo

from symderive.core.arrays import Binder, Element, Indicator, parts
from symderive.core.errors import Divergent, InputError, Unsupported
from symderive.core.logs import log_by_primes, log_of
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.rational import size
from symderive.core.scope import Declaration
from symderive.core.signs import is_integer, is_nonnegative, is_positive, margins
from symderive.derive.conditions import (
    all_of,
    all_positive,
    almost_everywhere,
    assuming,
    decided,
    inequality,
)
from symderive.derive.integrals import closed_form, left_standing, mentions_variables
from symderive.derive.integration.task import Integrated, Task
from symderive.derive.matching import match
from symderive.derive.solving import solve_positive
from symderive.derive.supports import solved_for
from symderive.derive.tidy import exp_of
from symderive.derive.values import beyond_the_data

_MOST_DEAD_ENDS = 12


class Isolated(NamedTuple):
    """One variable's part of a joint. `outside` are the other terms of a density given in logs."""

    joint: Joint
    task: Task
    outside: Expr
    conditions: Basic

    def with_value(self, found: Integrated) -> Joint:
        """The joint of the other variables, given the value of the task."""
        joint, given = self.joint, And.make_args(self.conditions)
        facts = (fact for fact in self.task.scope.facts if fact not in given)
        scope = replace(self.task.scope, facts=tuple(facts))
        conditions = all_of([self.conditions, found.conditions], scope)
        expr = found.value
        if joint.in_logs:
            expr = self.outside + log_of(expr, assuming(scope, conditions))
            constants = (each for each in expr.atoms(sympy.log) if each.args[0].is_Rational)
            merged = expr.xreplace({each: log_by_primes(each.args[0]) for each in constants})
            expr = min(expr, merged, key=size)
        return Joint(expr, scope, joint.in_logs, joint.data, conditions, joint.steps + found.steps)


def in_plates(joint: Joint, variable: Declaration) -> bool:
    """Whether the variable is an array, or stands inside a sum over data or in an index."""
    x = variable.symbol
    holders = (part for part in parts(joint.expr) if isinstance(part, Binder | Element))
    bounds = (end for each in joint.scope if each.axes for end in (each.lower, each.upper))
    return bool(variable.axes) or any(x in part.free_symbols for part in (*holders, *bounds))


def isolated(joint: Joint, variable: Declaration) -> Isolated:
    """The task in one variable. Earlier conditions must hold for all its values."""
    x, density, outside = variable.symbol, joint.expr, S.Zero
    if joint.in_logs:
        terms = Add.make_args(joint.expr)
        outside = Add(*(term for term in terms if x not in term.free_symbols))
        density = exp_of(Add(*(term for term in terms if x in term.free_symbols)))
    density, support, rest, needs = solved_for(variable.name, density, joint.scope)
    earlier = [part for part in And.make_args(joint.conditions) if part is not S.true]
    kept = [*needs, *(part for part in earlier if x not in part.free_symbols)]
    task = Task(density, support, assuming(rest, *kept))
    added = [_convergent_throughout(part, task) for part in earlier if part not in kept]
    added += _real_throughout(task)
    conditions = all_of([*kept, *added], replace(rest, facts=joint.scope.facts))
    task = replace(task, scope=assuming(rest, conditions)) if added else task
    return Isolated(joint, task, outside, conditions)


def _convergent_throughout(condition: Basic, task: Task) -> Basic:
    needed = throughout(condition, task)
    if needed is S.false:
        boundary = to_text(condition.negated, task.scope)
        raise Divergent(f"The inner integral diverges where {boundary}.", boundary)
    if needed is None:
        raise Unsupported(
            f"An earlier step needs {to_text(condition, task.scope)}, and it is not known whether "
            f"that holds for every {task.x}. Declare it, or integrate in another order."
        )
    return needed


def _real_throughout(task: Task) -> Iterator[Basic]:
    """What keeps the roots and logs real. A density that is not real somewhere is refused."""
    if task.integrand.has(sympy.Piecewise, Indicator, Binder, sympy.Integral):
        return
    for part in parts(task.integrand):
        is_root = part.is_Pow and not is_integer(part.exp, task.inside)
        if not (is_root or isinstance(part, sympy.log)) or not task.expander.varies(part.args[0]):
            continue
        needed = throughout(inequality(part.args[0], strict=False), task)
        if needed is S.false or (needed is not None and mentions_variables(needed, task.scope)):
            raise InputError(
                f"{to_text(part, task.scope)} is not real on all of the support of {task.x}.",
                f"Declare bounds that keep {to_text(part.args[0], task.scope)} > 0, or use abs.",
            )
        if needed is not None and needed is not S.true:
            yield needed


def throughout(condition: Basic, task: Task) -> Basic | None:
    """What makes an inequality hold all along the variable's range. None if that is not known."""
    if decided(condition, task.inside):
        return S.true
    for margin in margins(condition):
        holds = solve_positive(margin.expr, task.support, task.inside)
        if holds is not None:
            if (holds.lower and task.lower is -oo) or (holds.upper and task.upper is oo):
                return S.false
            gaps = [task.lower - end for end in holds.lower] + [e - task.upper for e in holds.upper]
            # An end is a null set of an interval, but one of the terms of a sum.
            is_enough = is_positive if task.support.integer and margin.strict else is_nonnegative
            open_gaps = [gap for gap in gaps if not is_enough(gap, task.scope)]
            return all_positive([*holds.needs, *open_gaps], task.scope)
        fails = solve_positive(-margin.expr, task.support, task.inside)
        if fails is not None and len(fails.needs) == 1:
            needed = all_positive([-fails.needs[0]], task.scope)
            if needed is not S.false and not mentions_variables(needed, task.scope):
                return needed
        if fails is not None and not fails.needs and (task.lower, task.upper) == (-oo, oo):
            return S.false
    return None


def integrate(joint: Joint, names: Sequence[str], ask_sympy: bool = True) -> Joint:
    """The joint of the other variables, with its conditions and steps. Raises `Divergent`."""
    left = list(dict.fromkeys(joint.scope.variable(name).name for name in names))
    while left:
        joint, left = in_closed_form(joint, left)
        if left:
            name, joint = _without_closed_form(joint, left, ask_sympy and len(left) == 1)
            left.remove(name)
    scope, conditions = beyond_the_data(joint.conditions, joint.scope, joint.data)
    return replace(joint, scope=scope, conditions=conditions)


def integrate_in_place(joint: Joint) -> Joint:
    """Every variable out, with the sums over data left whole. The integrand may change sign."""
    for variable in easiest_first(joint, list(joint.scope.names)):
        part = isolated(joint, joint.scope.variable(variable.name))
        joint = part.with_value(closed_form(part.task) or left_standing(part.task, False))
    return joint


def in_closed_form(
    joint: Joint, names: list[str], largest: float = math.inf
) -> tuple[Joint, list[str]]:
    """The joint with as many of the variables out as our rules allow, and those that are left.

    Raises `Unsupported` rather than go on from a result whose size is above `largest`.
    """
    return _Order(largest).furthest(joint, names)


class _Order:
    """A search for the order that leaves the fewest integrals with no closed form."""

    def __init__(self, largest: float) -> None:
        self.largest, self.dead_ends = largest, 0
        self.seen: set[frozenset[str]] = set()

    def furthest(self, joint: Joint, names: list[str]) -> tuple[Joint, list[str]]:
        if self.seen and size(joint.expr) > self.largest:
            raise Unsupported("The integrals grow too large to follow.")
        best = joint, names
        for name, reduced in self._moves(joint, names):
            rest = [each for each in names if each != name]
            self.seen.add(frozenset(rest))
            found = self.furthest(reduced, rest) if rest else (reduced, rest)
            best = min(best, found, key=lambda pair: len(pair[1]))
            self.dead_ends += bool(found[1])
            if not best[1] or self.dead_ends > _MOST_DEAD_ENDS:
                break
        return best

    def _moves(self, joint: Joint, names: list[str]) -> Iterator[tuple[str, Joint]]:
        """Each variable that has a closed form, those that are members of a family first."""
        later = []
        for variable in easiest_first(joint, names):
            if frozenset(names) - {variable.name} in self.seen:
                continue
            with suppress(Unsupported):
                if in_plates(joint, variable):
                    yield variable.name, _collapsed(joint, variable, standing=False)
                    continue
                part = isolated(joint, variable)
                if len(names) > 1 and not ((fit := match(part.task)) and fit.conditions is S.true):
                    later.append(part)
                elif found := closed_form(part.task):
                    yield variable.name, part.with_value(found)
        for part in later:
            if found := closed_form(part.task):
                yield part.task.support.name, part.with_value(found)


def easiest_first(joint: Joint, names: list[str]) -> list[Declaration]:
    """Variables that bound no other, and then those that occur in the fewest factors."""
    variables = [joint.scope.variable(name) for name in names]
    if len(variables) == 1:
        return variables
    bounding = set().union(*(e.free_symbols for v in joint.scope for e in (v.lower, v.upper)))
    terms = [term.free_symbols for term in Add.make_args(joint.log.expr)]

    def difficulty(variable: Declaration) -> tuple[bool, int]:
        neighbours = set().union(*(each for each in terms if variable.symbol in each))
        return variable.symbol in bounding, sum(v.symbol in neighbours for v in variables)

    return sorted(variables, key=difficulty)


def _without_closed_form(joint: Joint, names: list[str], ask_sympy: bool) -> tuple[str, Joint]:
    variables = easiest_first(joint, names)
    variable = next((each for each in variables if not in_plates(joint, each)), variables[0])
    if in_plates(joint, variable):
        return variable.name, _collapsed(joint, variable)
    part = isolated(joint, variable)
    return variable.name, part.with_value(left_standing(part.task, ask_sympy))


def _collapsed(joint: Joint, variable: Declaration, standing: bool = True) -> Joint:
    from symderive.derive.plates import marginals

    found = marginals.integrate(joint, variable.name, standing)
    return replace(found, conditions=almost_everywhere(found.conditions, found.scope))
