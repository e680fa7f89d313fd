"""Integrate an array, or a scalar inside sums, out of a joint. Constants are kept."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul, S, log, pi

from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import Indicator, LogDet, Total, names_in, substitute
from symderive.core.claims import Claim, Step
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.logs import log_of
from symderive.core.naming import index_for
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.rational import factors, simplest
from symderive.core.scope import Declaration
from symderive.derive.conditions import all_of, assuming, decided, inequality
from symderive.derive.distributions import as_scalar
from symderive.derive.integrals import closed_form
from symderive.derive.integration.task import Integrated, Task
from symderive.derive.plates.blocks import block_of
from symderive.derive.plates.conditionals import of_block, of_element
from symderive.derive.plates.distributions import PlateConditional
from symderive.derive.plates.elements import Cut, ElementKernel, signed
from symderive.derive.plates.exclusions import log_total, outcomes
from symderive.derive.plates.reduction import (
    Blanket,
    Site,
    count_constraints,
    for_identities,
    without,
)
from symderive.derive.tidy import exp_of, extreme

_LARGE = (log, sympy.loggamma, LogDet, Total)


class Mass(NamedTuple):
    """The log of the integral of a site's kernel."""

    log: Expr
    conditions: Basic = S.true
    steps: tuple[Step, ...] = ()


def integrate(joint: Joint, name: str, standing: bool = True) -> Joint:
    """The joint of the other variables. With `standing`, an element's integral may stay."""
    variable = joint.scope.variable(name)
    if variable.symbol in symbols_in(joint.conditions):
        raise Unsupported(
            f"An earlier step needs {to_text(joint.conditions, joint.scope)}, and it is not known "
            f"whether that holds for every {variable.name}. Integrate in another order."
        )
    blanket = Blanket(joint, variable)
    site = Site(blanket, blanket.independent)
    mass, law = _of_block(site) if site.event else _of_element(site)
    if mass.log.has(sympy.Integral) and not standing:
        raise Unsupported(f"No closed form was found for the integral over {site.label}.")
    scope = without(joint.scope, variable)
    others = {each.symbol for each in scope.variables}
    counts = [each for each in count_constraints(joint, others) if not each.has(variable.symbol)]
    total = blanket.rest + Total.over(mass.log, *site.plate) + Add(*counts)
    expr = _collected(simplify_sums(total, scope))
    conditions = all_of([joint.conditions, mass.conditions], scope)
    steps = (*law.derivation, *mass.steps)
    if law.row is not None:
        given = Total.over(law.log_density, *site.plate)
        whole = blanket.log + Add(*counts) - given
        reason = f"Divide the joint by this {law.row.name} density: {variable.name} cancels"
        steps += (
            Step(reason, Claim(whole, expr, joint.scope, conditions=for_identities(conditions))),
        )
    return Joint(expr, scope, True, joint.data, conditions, steps)


def _collected(expr: Expr) -> Expr:
    """A sum with one term for each log and each sum in it, so that constants cancel."""
    weights: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    apart = expr.xreplace({log(2 * pi): log(2) + log(pi)})
    pending = [(S.One, term) for term in Add.make_args(apart)]
    while pending:
        weight, term = pending.pop()
        large, small = sympy.sift(Mul.make_args(term), lambda f: f.has(*_LARGE), binary=True)
        if len(large) == 1 and large[0].is_Add:
            pending += [(Mul(weight, *small), each) for each in large[0].args]
        else:
            weights[Mul(*large)] += Mul(weight, *small)
    weights = {part: w if part == 1 else simplest(w) for part, w in weights.items()}
    if (turns := weights.get(log(pi))) and turns == weights.get(log(2)):
        weights |= {log(pi): S.Zero, log(2): S.Zero, log(2 * pi): turns}
    return Add(*(signed(weight, part) for part, weight in weights.items()))


def _of_block(site: Site) -> tuple[Mass, PlateConditional]:
    if (block := block_of(site)) is None:
        raise Unsupported(
            f"{site.label} cannot be integrated out in closed form: given the rest, it belongs to "
            "no family of vectors or matrices. Use .laplace() or .sample()."
        )
    return Mass(block.log_integral(), block.requires), of_block(site, block)


def _of_element(site: Site) -> tuple[Mass, PlateConditional]:
    kernel = ElementKernel(site)
    if kernel.extremes:
        raise Unsupported(
            f"The range of {site.label} ends at an extreme of the data. Bind them with .given(...)."
        )
    law, element = of_element(kernel), site.declared.element
    if law.family == "Normal":
        mean, variance = law.arguments.values()
        has_sums = site.kernel.has(Total)
        if not has_sums or site.is_stable_at(mean):
            peak = substitute(site.kernel, {element: mean})
            number, powers = factors(2 * pi * variance)
            width = log_of(Mul(number, *(base**power for base, power in powers)), site.scope)
            return Mass((peak if has_sums else simplest(peak)) + width / 2, law.requires), law
    if kernel.is_enumerated:
        support = law.support
        own = index_for(support.upper + 1, site.scope, names_in(kernel.log, element), "k")
        weight = exp_of(substitute(kernel.log, {element: own}))
        mass = Mass(log(Total(weight, own, support.lower, support.upper)))
    elif both := outcomes(kernel):
        mass = Mass(log_total(*both))
    else:
        mass = _by_cases(kernel, kernel.cuts, site.declared)
    return mass._replace(log=mass.log + kernel.constant), law


def _by_cases(kernel: ElementKernel, cuts: list[Cut], support: Declaration) -> Mass:
    """One integral for each way in which the cuts can narrow the support."""
    if not cuts:
        return _over(kernel, support)
    (applies, way, end), *others = cuts
    side, scope = "lower" if way > 0 else "upper", kernel.site.scope
    narrow = replace(support, **{side: extreme([getattr(support, side), end], way, scope)})
    if applies is S.true:
        return _by_cases(kernel, others, narrow)
    if applies is S.false:
        return _by_cases(kernel, others, support)
    inside, outside = (
        _by_cases(kernel, [cut.given(fact, scope) for cut in others], range_)
        for fact, range_ in ((applies, narrow), (~applies, support))
    )
    value = sympy.Piecewise((inside.log, applies), (outside.log, True))
    conditions = all_of([inside.conditions, outside.conditions], scope)
    return Mass(value, conditions, inside.steps + outside.steps)


def _over(kernel: ElementKernel, support: Declaration) -> Mass:
    variable, scope = as_scalar(support), kernel.others
    exponent = substitute(kernel.log, {support.element: variable.symbol})
    task = Task(exp_of(exponent), variable, scope)
    found = None if kernel.is_entangled else closed_form(task)
    found = found or Integrated(task.stated)
    value = log_of(found.value, assuming(scope, found.conditions))
    if not (support.lower.is_infinite or support.upper.is_infinite):
        # Bounds that come from other variables may leave no room.
        room = inequality(support.upper - support.lower, strict=not support.integer)
        value += 0 if decided(room, scope) else log(Indicator(room))
    return Mass(value, found.conditions, found.steps)
