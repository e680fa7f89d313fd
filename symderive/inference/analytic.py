"""The mode in closed form: real stationary points inside the support, sorted by curvature."""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np
import sympy
from sympy import Expr, ImmutableMatrix, S, Symbol

from symderive.calculus.symbolic.derivative import differentiate
from symderive.checker.verify import verify
from symderive.core import limits
from symderive.core.arrays import Partial, parts, substitute
from symderive.core.claims import Claim, Step
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.problem import Joint
from symderive.core.rational import is_zero
from symderive.core.scope import Scope
from symderive.core.signs import bound_margins, margins
from symderive.derive.conditions import all_positive, assuming
from symderive.derive.tidy import tidy
from symderive.inference.exact_mode import ExactMode, Point, Stationary, number
from symderive.inference.modes import Mode, numeric_mode
from symderive.inference.stationary import candidates, no_closed_form, outside_sums
from symderive.inference.summit import split
from symderive.inference.surface import compiled, unbound_names


def minors(matrix: ImmutableMatrix) -> list[Expr]:
    """The leading minors, which are all positive just when the matrix is positive definite."""
    return [matrix[:k, :k].det(method="berkowitz") for k in range(1, matrix.rows + 1)]


def _to_be_real(point: Point) -> list[Expr]:
    """What must be positive for the point to be real."""
    return [
        part.args[0]
        for part in parts(sympy.Tuple(*point.values()))
        if isinstance(part, sympy.log) or (part.is_Pow and not part.exp.is_integer)
    ]


def _to_be_inside(point: Point, scope: Scope) -> list[Expr]:
    """What must be positive for the point to be inside the support."""
    bounds = [margin for each in scope.variables for margin in bound_margins(each)]
    walls = [m for fact in scope.facts if symbols_in(fact) & {*point} for m in margins(fact)]
    return [substitute(margin.expr, point) for margin in bounds + walls]


def _in_numbers(point: Point, hessian: ImmutableMatrix, joint: Joint) -> Stationary | None:
    values = [number(each, joint) for each in point.values()]
    if not np.isfinite(values).all():
        return None
    if not all(number(each, joint) > 0 for each in _to_be_inside(point, joint.scope)):
        return None
    curvature = np.reshape([number(each, joint) for each in hessian], hessian.shape)
    if not np.isfinite(curvature).all():
        return None
    down, up = (split(sign * curvature).root.shape[1] for sign in (-1, 1))
    kinds = {(len(point), 0): "maximum", (0, len(point)): "minimum"}
    kind = kinds.get((down, up), "saddle" if down and up else "singular")
    return Stationary(point, kind, hessian, S.true)


def _in_symbols(point: Point, hessian: ImmutableMatrix, joint: Joint) -> Stationary | None:
    scope = _parameters_of(joint)
    if sympy.Tuple(*point.values()).has(sympy.I):
        return None
    needs = [*_to_be_real(point), *_to_be_inside(point, joint.scope), *minors(-hessian)]
    requires = all_positive(needs, scope)
    if requires is S.false:
        return None
    scope = assuming(scope, requires)
    point = {x: tidy(value, scope) for x, value in point.items()}
    return Stationary(point, "maximum", hessian.applyfunc(lambda e: tidy(e, scope)), requires)


def _parameters_of(joint: Joint) -> Scope:
    variables = {each.symbol for each in joint.scope.variables}
    facts = tuple(fact for fact in joint.scope.facts if not symbols_in(fact) & variables)
    return assuming(Scope((), joint.scope.parameters, facts), joint.conditions)


def _vanishing(gradient: list[Expr], found: Stationary, joint: Joint) -> list[Step] | None:
    """The steps that say the point is stationary, or None if that could not be confirmed."""
    scope, steps = _parameters_of(joint), []
    for x, slope in zip(found.point, gradient, strict=True):
        there = substitute(slope, found.point)
        reason = f"Solve the equations together: at the solution, the slope in {x} vanishes"
        steps.append(Step(reason, Claim(there, S.Zero, scope, conditions=found.requires)))
        if there.is_number:
            vanishes = abs(complex(there.evalf(40, maxn=120))) < 1e-30
        else:
            vanishes = is_zero(there) or verify(steps[-1:]).holds
        if not vanishes:
            return None
    return steps


def _ranked(found: list[Stationary], searched: Mode, joint: Joint) -> list[Stationary]:
    """The points, highest maximum first, unless a search finds that the density rises higher."""

    def rank(each: Stationary) -> tuple[bool, float]:
        height = number(substitute(joint.log.expr, each.point), joint)
        return each.kind not in ("maximum", "singular"), -height

    found, top = sorted(found, key=rank), searched.log_density
    if not found or rank(found[0]) > (False, 1e-6 * (1 + abs(top)) - top):
        raise Unsupported(
            f"No stationary point that solving found is the mode. {' '.join(searched.notes[:1])} "
            'Use method="numeric".'
        )
    return found


def solve_mode(joint: Joint) -> ExactMode:
    """Raises `Unsupported` where no maximum is found in closed form."""
    variables, log = joint.scope.variables, joint.log.expr
    unknowns, unbound = [each.symbol for each in variables], unbound_names(joint)
    missing = f" ({', '.join(unbound)} still needs a value)" if unbound else ""
    if any(each.axes or each.integer for each in variables):
        raise no_closed_form(f"only continuous scalars are solved for{missing}")
    if not 0 < len(variables) <= limits.SOLVED_VARIABLES:
        raise no_closed_form(f"up to {limits.SOLVED_VARIABLES} variables are solved for{missing}")
    opened = outside_sums(log, frozenset(unknowns))
    gradient = [differentiate(opened, x, scope=joint.scope) for x in unknowns]
    hessian = ImmutableMatrix(
        [[differentiate(g, x, scope=joint.scope) for x in unknowns] for g in gradient]
    )
    found, steps = [], {}
    for values in candidates(gradient, unknowns):
        point = dict(zip(unknowns, values, strict=True))
        there = hessian.applyfunc(lambda entry, at=point: substitute(entry, at))
        judged = (_in_symbols if unbound else _in_numbers)(point, there, joint)
        if judged and (vanishing := _vanishing(gradient, judged, joint)):
            found.append(judged)
            steps[id(judged)] = vanishing
    notes = []
    if not unbound:
        searched = numeric_mode(compiled(joint), None)
        found, notes = _ranked(found, searched, joint), [searched.only_local]
    elif not found:
        raise no_closed_form(f"no maximum was found inside the support{missing}")
    elif all_positive(minors(-hessian), assuming(joint.scope, found[0].requires)) is not S.true:
        notes = ["This is a local maximum. The density is not shown to be lower everywhere else."]

    def derivative(reason: str, by: tuple[Symbol, ...], value: Expr) -> Step:
        return Step(
            reason, Claim(Partial(log, *by), value, joint.scope, conditions=joint.conditions)
        )

    slopes = [
        derivative(f"Differentiate the log density by {x}", (x,), g)
        for x, g in zip(unknowns, gradient, strict=True)
    ]
    curvatures = [
        derivative("Take the curvature, which must be negative definite", (x, y), hessian[i, j])
        for (i, x), (j, y) in combinations_with_replacement(enumerate(unknowns), 2)
    ]
    derivation = (*joint.log.steps, *slopes, *steps[id(found[0])], *curvatures)
    requires = sympy.And(joint.conditions, found[0].requires)
    return ExactMode(
        joint, tuple(found), _parameters_of(joint), requires, derivation, tuple(filter(None, notes))
    )
