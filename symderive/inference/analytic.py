"""The mode in closed form: real stationary points inside the support, sorted by curvature."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import sympy
from sympy import Expr, ImmutableMatrix, S, Symbol

from symderive.calculus.symbolic.derivative import differentiate
from symderive.checker.verify import verify
from symderive.core import limits
from symderive.core.arrays import Partial, fresh_index, names_in, parts, substitute, symbol
from symderive.core.claims import Claim, Step
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.problem import Joint
from symderive.core.rational import is_zero, simplest
from symderive.core.signs import bound_margins, margins
from symderive.derive.conditions import all_positive, assuming
from symderive.derive.tidy import tidy
from symderive.inference.exact_mode import ExactMode, Stationary
from symderive.inference.modes import Mode, numeric_mode
from symderive.inference.stationary import candidates, no_closed_form, outside_sums
from symderive.inference.summit import split
from symderive.inference.surface import compiled, unbound_names

Gradient = dict[Symbol, Expr]


def _minors(matrix: ImmutableMatrix) -> list[Expr]:
    """The leading minors, which are all positive just when the matrix is positive definite."""
    return [simplest(matrix[:k, :k].det(method="berkowitz")) for k in range(1, matrix.rows + 1)]


def _to_be_real(found: Stationary) -> list[Expr]:
    """What must be positive for the point to be real."""
    return [
        part.args[0]
        for part in parts(sympy.Tuple(*found.point.values()))
        if isinstance(part, sympy.log) or (part.is_Pow and not part.exp.is_integer)
    ]


def _to_be_inside(found: Stationary) -> list[Expr]:
    """What must be positive for the point to be inside the support."""
    scope, point = found.joint.scope, found.point
    bounds = [margin for each in scope.variables for margin in bound_margins(each)]
    walls = [m for fact in scope.facts if symbols_in(fact) & {*point} for m in margins(fact)]
    return [substitute(margin.expr, point) for margin in bounds + walls]


def _judged_in_numbers(found: Stationary) -> Stationary | None:
    if not np.isfinite([found.number(each) for each in found.point.values()]).all():
        return None
    if not all(found.number(each) > 0 for each in _to_be_inside(found)):
        return None
    curvature = np.reshape([found.number(each) for each in found.hessian], found.hessian.shape)
    if not np.isfinite(curvature).all():
        return None
    down, up = (split(sign * curvature).root.shape[1] for sign in (-1, 1))
    kinds = {(len(curvature), 0): "maximum", (0, len(curvature)): "minimum"}
    return replace(found, kind=kinds.get((down, up), "saddle" if down and up else "singular"))


def _judged_in_symbols(found: Stationary) -> Stationary | None:
    if sympy.Tuple(*found.point.values(), *found.hessian).has(sympy.I, sympy.zoo, sympy.nan):
        return None
    needs = [*_minors(-found.hessian), *_to_be_real(found), *_to_be_inside(found)]
    requires = all_positive(needs, found.scope)
    if requires is S.false:
        return None
    scope = assuming(found.scope, requires)
    point = {x: tidy(value, scope) for x, value in found.point.items()}
    hessian = found.hessian.applyfunc(lambda entry: tidy(entry, scope))
    return replace(found, point=point, hessian=hessian, requires=requires)


def _vanishing(gradient: Gradient, found: Stationary) -> list[Step]:
    return [
        Step(
            f"Solve the equations together: at the solution, the slope in {x} vanishes",
            Claim(substitute(slope, found.point), S.Zero, found.scope, conditions=found.conditions),
        )
        for x, slope in gradient.items()
    ]


def _is_stationary(gradient: Gradient, found: Stationary) -> bool:
    def vanishes(step: Step) -> bool:
        slope = step.claim.left
        if symbols_in(slope) <= {*found.roots}:
            return abs(found.number(slope)) < 1e-25
        return is_zero(slope) or verify([step]).holds

    return all(map(vanishes, _vanishing(gradient, found)))


def _stationary(joint: Joint, gradient: Gradient, hessian: ImmutableMatrix) -> Iterator[Stationary]:
    judged = _judged_in_symbols if unbound_names(joint) else _judged_in_numbers
    name = symbol(fresh_index("r", {*names_in(joint.expr), *(d.name for d in joint.scope)}).name)
    for values in candidates(list(gradient.values()), list(gradient)):
        written = dict.fromkeys(sympy.Tuple(*values).atoms(sympy.CRootOf), name)
        if len(written) > 1:
            continue
        point = {x: value.xreplace(written) for x, value in zip(gradient, values, strict=True)}
        there = ImmutableMatrix(*hessian.shape, [substitute(each, point) for each in hessian])
        roots = {own: root for root, own in written.items()}
        found = judged(Stationary(joint, point, roots, there))
        if found and _is_stationary(gradient, found):
            yield found


def _ranked(found: list[Stationary], searched: Mode) -> list[Stationary]:
    """The points, highest maximum first, unless a search finds that the density rises higher."""

    def rank(each: Stationary) -> tuple[bool, float]:
        height = each.number(substitute(each.joint.log.expr, each.point))
        return each.kind not in ("maximum", "singular"), -height

    found, top = sorted(found, key=rank), searched.log_density
    if not found or not rank(found[0]) <= (False, 1e-6 * (1 + abs(top)) - top):
        cause = "No stationary point that solving found is the mode."
        raise Unsupported(" ".join([cause, *searched.notes[:1], 'Use method="numeric".']))
    return found


def _derivation(gradient: Gradient, hessian: ImmutableMatrix, top: Stationary) -> Iterator[Step]:
    joint = top.joint

    def derivative(reason: str, value: Expr, *by: Symbol) -> Step:
        left = Partial(joint.log.expr, *by)
        return Step(reason, Claim(left, value, joint.scope, conditions=joint.conditions))

    yield from joint.log.steps
    for x, slope in gradient.items():
        yield derivative(f"Differentiate the log density by {x}", slope, x)
    yield from _vanishing(gradient, top)
    for (i, x), (j, y) in combinations_with_replacement(enumerate(gradient), 2):
        yield derivative(f"Take the curvature in {x} and {y}", hessian[i, j], x, y)
        if (there := substitute(hessian[i, j], top.point)) != top.hessian[i, j]:
            claim = Claim(there, top.hessian[i, j], top.scope, conditions=top.conditions)
            yield Step("Put in the solution", claim)


def solve_mode(joint: Joint) -> ExactMode:
    """Raises `Unsupported` where no maximum is found in closed form."""
    variables, unbound = joint.scope.variables, unbound_names(joint)
    try:
        if any(each.axes or each.integer for each in variables):
            raise no_closed_form("only continuous scalars are solved for (see .conditional)")
        if not 0 < len(variables) <= limits.SOLVED_VARIABLES:
            raise no_closed_form(f"up to {limits.SOLVED_VARIABLES} variables are solved for")
        unknowns, scope = [each.symbol for each in variables], joint.scope
        opened = outside_sums(joint.log.expr, frozenset(unknowns))
        gradient = {x: differentiate(opened, x, scope=scope) for x in unknowns}
        rows = ([differentiate(g, x, scope=scope) for x in unknowns] for g in gradient.values())
        hessian = ImmutableMatrix(list(rows))
        found = list(_stationary(joint, gradient, hessian))
        if unbound and not found:
            raise no_closed_form("no maximum was found inside the support")
    except Unsupported as error:
        bind = f"Give {', '.join(unbound)} a value with .given(...), and it is found numerically."
        raise Unsupported(f"{error} {bind if unbound else 'Search for it numerically.'}") from None
    if not unbound:
        searched = numeric_mode(compiled(joint), None)
        found, note = _ranked(found, searched), searched.only_local
    elif all_positive(_minors(-hessian), assuming(scope, found[0].requires)) is S.true:
        note = ""
    else:
        note = "This is a local maximum. The density is not shown to be lower everywhere else."
    top = found[0]
    steps, requires = tuple(_derivation(gradient, hessian, top)), joint.conditions & top.requires
    return ExactMode(tuple(found), top.scope, requires, steps, (note,) if note else ())
