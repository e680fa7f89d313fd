"""Changing variables, one at a time, with the Jacobian and the new support."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from typing import NamedTuple

import sympy
from sympy import Add, Expr, S, pi
from sympy.simplify.fu import TR5

from symderive.core.arrays import Partial, substitute, symbol
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError, Unsupported
from symderive.core.logs import expand_logs, log_of
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.rational import simplest, size
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_integer, is_nonnegative, side
from symderive.derive.integration.series import Unknown
from symderive.derive.integration.substitution import image
from symderive.derive.integration.task import Task
from symderive.derive.solving import solve_positive, zeros
from symderive.derive.supports import including, solved_for
from symderive.derive.tidy import settled, tidy

_MOST_ORDERS = 24


class Branch(NamedTuple):
    """On part of the old variable's range: the new variable, and the old one in terms of it."""

    new: Declaration
    backward: Expr
    slope: Expr


def change_variables(joint: Joint, new: Mapping[str, Expr]) -> Joint:
    """The density of new variables, each given as a formula in the old.

    Each takes the place of one old variable, the last that it can be solved for.
    """
    _check(joint, new)
    # A new variable may reuse the name of the old one that it replaces.
    names = {name: f"{name}′" if joint.scope.get(name) else name for name in new}
    formulas = {names[name]: formula for name, formula in new.items()}
    found = _polar(joint, formulas) or next(_in_any_order(joint, formulas), None)
    if found is None:
        raise Unsupported(
            f"The change to {', '.join(new)} could not be inverted: each formula must be shown to "
            "be monotone in one old variable, or to fold it evenly. Narrower declarations may help."
        )
    if kept := [name for name in new if name != names[name] and found.scope.get(name)]:
        raise InputError(f"The name {kept[0]} is still in use.", "Choose another name.")
    if names.keys() != formulas.keys():
        found = _renamed(found, {temporary: name for name, temporary in names.items()})
    places = [*new, *joint.scope.names]
    added = iter(sorted(found.scope.variables, key=lambda each: places.index(each.name)))
    chosen = [next(added) for _ in new]
    survivors = {each.name: each for each in added}
    ordered = (survivors.get(name) or chosen.pop(0) for name in joint.scope.names)
    return replace(found, scope=replace(found.scope, variables=tuple(ordered)))


def _check(joint: Joint, new: Mapping[str, Expr]) -> None:
    if not new:
        raise InputError("No new variable is given.", 'Write change_variables(u="log(x)").')
    used = set()
    for name, formula in new.items():
        own = [each for each in joint.scope.variables if each.symbol in formula.free_symbols]
        if not name.isidentifier():
            raise InputError(f"{name!r} is not a name.", "Name the new variable, as in u=...")
        if not own:
            raise InputError(
                f"The formula for {name} holds no variable.", "Give it in the old ones."
            )
        if any(each.axes for each in own):
            raise Unsupported("Only scalar variables can be changed.")
        used |= set(own)
    if len(used) < len(new):
        raise InputError(
            f"There are {len(new)} new variables, but their formulas hold only {len(used)}.",
            "Give one new variable for each that it replaces.",
        )


def _renamed(joint: Joint, names: Mapping[str, str]) -> Joint:
    symbols = {symbol(old): symbol(new) for old, new in names.items()}
    joint = joint.mapped(lambda expr: expr.xreplace(symbols))
    variables = (replace(v, name=names.get(v.name, v.name)) for v in joint.scope.variables)
    return replace(joint, scope=replace(joint.scope, variables=tuple(variables)))


def _in_any_order(joint: Joint, formulas: Mapping[str, Expr]) -> Iterator[Joint]:
    orders = permutations(formulas.items())
    for order in islice(orders, _MOST_ORDERS):
        yield from _in_turn(joint, list(order), list(joint.scope.names))


def _in_turn(joint: Joint, formulas: list[tuple[str, Expr]], old: list[str]) -> Iterator[Joint]:
    if not formulas:
        yield joint
        return
    (name, formula), *later = formulas
    for each in reversed(old):
        if symbol(each) not in formula.free_symbols:
            continue
        cut, support, rest = solved_for(each, S.One, joint.scope)
        task = Task(formula, support, rest)
        branches = None
        with suppress(Unknown):
            branches = _branches(task, name)
        if not branches:
            continue
        rewritten = [
            {tidy(substitute(f, {task.x: b.backward}), including(rest, b.new)) for b in branches}
            for _, f in later
        ]
        if all(len(forms) == 1 for forms in rewritten):
            pending = [(n, forms.pop()) for (n, _), forms in zip(later, rewritten, strict=True)]
            changed = _replaced(joint, task, cut, branches)
            yield from _in_turn(changed, pending, [other for other in old if other != each])


def _branches(task: Task, name: str) -> list[Branch] | None:
    """One branch where the formula is monotone, or two that cover the same range."""
    formula, x = task.integrand, task.x
    if whole := _branch(task, name):
        return [whole]
    if task.support.integer:
        return None
    kinks = [each.args[0] for each in formula.atoms(sympy.Abs) if each.has(x)]
    turns = zeros(kinks[0] if kinks else formula.diff(x), task.support, task.inside) or []
    if len(turns) != 1:
        return None
    halves = task.of(formula, upper=turns[0]), task.of(formula, lower=turns[0])
    if not all(is_nonnegative(half.upper - half.lower, task.scope) for half in halves):
        return None
    left, right = (_branch(half, name) for half in halves)
    return [left, right] if left and right and left.new == right.new else None


def _branch(task: Task, name: str) -> Branch | None:
    formula, x, u = settled(task.integrand, task.inside), task.x, symbol(name)
    slope = simplest(formula.diff(x))
    way = side(slope, task.inside) if slope != 0 else 0
    integer = task.support.integer
    if not way or formula.has(sympy.floor, sympy.ceiling, sympy.Max, sympy.Min, sympy.Piecewise):
        return None
    if integer and not (slope == way and is_integer(formula, task.inside)):
        return None
    lower, upper = image(formula, task)[::way]
    new = Declaration(name, (), lower, upper, integer, integer, integer)
    solved = solve_positive(formula - u, task.support, including(task.inside, new))
    inverses = (solved.lower if way > 0 else solved.upper) if solved else ()
    if len(inverses) != 1:
        return None
    scope = including(task.scope, new)
    backward = tidy(inverses[0], scope)
    return Branch(new, backward, tidy(way * backward.diff(u), scope))


def _replaced(joint: Joint, task: Task, cut: Expr, branches: list[Branch]) -> Joint:
    new, x = branches[0].new, task.x
    scope, steps = including(task.scope, new), [*joint.steps]
    for branch in branches:
        there = substitute(task.integrand, {x: branch.backward})
        reason = f"Solve {new.name} = {to_text(task.integrand)}: {x} = {to_text(branch.backward)}"
        steps.append(Step(reason, Claim(there, new.symbol, scope)))
        if not new.integer:
            jacobian = sympy.Abs(Partial(branch.backward, new.symbol), evaluate=False)
            steps.append(Step("Find the Jacobian", Claim(jacobian, branch.slope, scope)))
    places = [
        ({x: branch.backward}, branch.slope * cut.subs(x, branch.backward)) for branch in branches
    ]
    return _weighted(joint, scope, places, steps)


def _weighted(
    joint: Joint, scope: Scope, places: list[tuple[dict[Expr, Expr], Expr]], steps: list[Step]
) -> Joint:
    """The sum, over the old points that share a new one, of the density times the Jacobian."""
    conditions = sympy.And(*(substitute(joint.conditions, point) for point, _ in places))
    if joint.in_logs and len(places) == 1:
        ((point, jacobian),) = places
        raw = substitute(joint.expr, point) + sympy.log(jacobian)
        expr = expand_logs(raw, scope)
    else:
        raw = Add(*(substitute(joint.density, point) * jacobian for point, jacobian in places))
        expr = min((tidy(each, scope) for each in (raw, TR5(raw))), key=size)
        raw, expr = (sympy.log(raw), log_of(expr, scope)) if joint.in_logs else (raw, expr)
    reason = "Substitute, and multiply by the Jacobian" + ", on each branch" * (len(places) > 1)
    steps.append(Step(reason, Claim(raw, expr, scope, conditions=conditions)))
    return Joint(expr, scope, joint.in_logs, joint.data, conditions, tuple(steps))


def _polar(joint: Joint, formulas: Mapping[str, Expr]) -> Joint | None:
    """The radius and the angle of a whole plane, which no single variable is monotone in."""
    if len(formulas) != 2:
        return None
    for (radial, length), (angular, angle) in permutations(formulas.items()):
        if not isinstance(angle, sympy.atan2) or length != sympy.sqrt(
            Add(*(a**2 for a in angle.args))
        ):
            continue
        plane = [Declaration(str(each)) for each in angle.args]
        others = [v for v in joint.scope.variables if replace(v, written=None) not in plane]
        bounds = sympy.Tuple(*(bound for each in joint.scope for bound in each.bounds))
        if len(others) + 2 != len(joint.scope.variables) or bounds.has(*angle.args):
            return None
        added = Declaration(radial, lower=S.Zero), Declaration(angular, lower=-pi, upper=pi)
        scope = replace(joint.scope, variables=(*others, *added))
        (r, t), (y, x) = (each.symbol for each in added), angle.args
        point = {x: r * sympy.cos(t), y: r * sympy.sin(t)}
        rows = sympy.Matrix([[Partial(each, by) for by in (r, t)] for each in point.values()])
        determinant = rows[0, 0] * rows[1, 1] - rows[0, 1] * rows[1, 0]
        steps = [*joint.steps, Step("Find the Jacobian", Claim(determinant, r, scope))]
        return _weighted(joint, scope, [(point, r)], steps)
    return None
