"""Changing variables, one at a time, with the Jacobian and the new support."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise, permutations
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, S, oo, pi
from sympy.simplify.fu import TR5

from symderive.core.arrays import Partial, substitute, symbol
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError, Unsupported
from symderive.core.inequalities import NEGATIVE, POSITIVE, ZERO
from symderive.core.logs import expand_logs, log_of
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.rational import simplest, size
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_integer, side, signs
from symderive.derive.conditions import all_of
from symderive.derive.integration.ends import singular_arguments
from symderive.derive.integration.series import Unknown
from symderive.derive.integration.substitution import image
from symderive.derive.integration.task import Task
from symderive.derive.solving import solve_positive, zeros
from symderive.derive.supports import including, solved_for
from symderive.derive.tidy import KINKS, extreme, settled, tidy

_MOST_ORDERS = 24


class Branch(NamedTuple):
    """On part of the old variable's range: the new variable, and the old one in terms of it."""

    new: Declaration
    backward: Expr
    slope: Expr


class Place(NamedTuple):
    """The old variables in the new, with the Jacobian, for the new values that are `covered`."""

    point: dict[Expr, Expr]
    jacobian: Expr
    covered: Basic = S.true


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
            "be monotone in one old variable between known points. Narrower declarations may help."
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
        cut, support, rest, _ = solved_for(each, S.One, joint.scope)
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
    """The formula on each stretch between its turning points, kinks and poles."""
    formula, x = task.integrand, task.x
    slope = simplest(formula.diff(x))
    if not slope.has(x) and (task.lower, task.upper) == (-oo, oo) and not task.support.integer:
        backward = simplest((symbol(name) - formula.subs(x, 0)) / slope)
        return [Branch(Declaration(name), backward, tidy(1 / abs(slope), task.scope))]
    switches = [*singular_arguments(task), *(each.args[0] for each in formula.atoms(sympy.Abs))]
    if not formula.has(sympy.Abs):
        switches.append(slope)
    ends = [task.lower, task.upper]
    for switch in switches:
        points = None if switch is None else zeros(switch, task.support, task.inside)
        if points is None or not all(_place(point, ends, task) for point in points):
            return None
    if task.support.integer and len(ends) > 2:
        return None
    found = [_branch(task.of(formula, lower=a, upper=b), name) for a, b in pairwise(ends)]
    return None if None in found else [each for each in found if each]


def _place(point: Expr, ends: list[Expr], task: Task) -> bool:
    """Put a point in its place among the ends, unless it is outside. False if that is not known."""
    for position, end in enumerate(ends):
        found = signs(end if end.is_infinite else end - point, task.scope)
        if found == ZERO or (found & NEGATIVE and found & POSITIVE):
            return found == ZERO
        if found & POSITIVE:
            ends[position:position] = [point] if position else []
            break
    return True


def _branch(task: Task, name: str) -> Branch | None:
    formula, x, u = settled(task.integrand, task.inside), task.x, symbol(name)
    if formula.has(sympy.floor, sympy.ceiling, sympy.Mod, *KINKS):
        return None
    slope, integer = simplest(formula.diff(x)), task.support.integer
    way = side(slope, task.inside) if slope != 0 else 0
    if not way or (integer and not (slope == way and is_integer(formula, task.inside))):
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
    x, steps, places = task.x, [*joint.steps], []
    lower = extreme((each.new.lower for each in branches), -1, task.scope)
    upper = extreme((each.new.upper for each in branches), 1, task.scope)
    new = replace(branches[0].new, lower=lower, upper=upper)
    scope = including(task.scope, new)
    for own, backward, slope in branches:
        within = including(task.scope, own)
        reason = f"Solve {new.name} = {to_text(task.integrand)}: {x} = {to_text(backward)}"
        there = substitute(task.integrand, {x: backward})
        steps.append(Step(reason, Claim(there, new.symbol, within)))
        if not new.integer:
            jacobian = sympy.Abs(Partial(backward, new.symbol), evaluate=False)
            steps.append(Step("Find the Jacobian", Claim(jacobian, slope, within)))
        covered = all_of(own.bounds, scope)
        places.append(Place({x: backward}, slope * substitute(cut, {x: backward}), covered))
    # The two sides of a pole share one formula, as for 1/x.
    if len(places) == 2 and places[0][:2] == places[1][:2] and _abut(*branches):
        places = [places[0]._replace(covered=S.true)]
    return _weighted(joint, scope, places, steps)


def _abut(first: Branch, second: Branch) -> bool:
    return first.new.upper == second.new.lower or first.new.lower == second.new.upper


def _weighted(joint: Joint, scope: Scope, places: list[Place], steps: list[Step]) -> Joint:
    """The sum, over the old points that share a new one, of the density times the Jacobian."""
    conditions = sympy.And(*(substitute(joint.conditions, each.point) for each in places))
    if joint.in_logs and len(places) == 1:
        raw = substitute(joint.expr, places[0].point) + sympy.log(places[0].jacobian)
        expr = expand_logs(raw, scope)
    else:
        terms = ((substitute(joint.density, p.point) * p.jacobian, p.covered) for p in places)
        raw = Add(*(sympy.Piecewise(term, (0, True)) for term in terms))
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
        return _weighted(joint, scope, [Place(point, r)], steps)
    return None
