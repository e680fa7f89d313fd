"""Integrate an array, or a scalar inside sums, out of a joint. Constants are kept."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, S, log, pi

from symderive.calculus.symbolic.naming import index_for
from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import Indicator, Total, names_in, substitute
from symderive.core.claims import Claim, Step
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.logs import log_of
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.scope import Declaration
from symderive.derive import marginals as scalar
from symderive.derive.conditions import all_of
from symderive.derive.plates.blocks import block_of
from symderive.derive.plates.conditionals import of_block, of_element
from symderive.derive.plates.distributions import PlateConditional
from symderive.derive.plates.elements import Cut, ElementKernel
from symderive.derive.plates.reduction import Blanket, Site, count_constraints, without
from symderive.derive.tidy import exp_of, extreme


class Mass(NamedTuple):
    """The log of the integral of a site's kernel."""

    log: Expr
    conditions: Basic = S.true
    steps: tuple[Step, ...] = ()


def integrate(joint: Joint, variable: Declaration, standing: bool = True) -> Joint:
    """The joint of the other variables. With `standing`, a scalar integral may be left as it is."""
    if variable.symbol in symbols_in(joint.conditions):
        raise Unsupported(
            f"An earlier step needs {to_text(joint.conditions, joint.scope)}, and it is not known "
            f"whether that holds for every {variable.name}. Integrate in another order."
        )
    blanket = Blanket(joint, variable)
    site = Site(blanket, blanket.independent)
    mass, law = _of_block(site) if site.event else _of_element(site, standing)
    scope = without(joint.scope, variable)
    others = {each.symbol for each in scope.variables}
    counts = [each for each in count_constraints(joint, others) if not each.has(variable.symbol)]
    total = blanket.rest + Total.over(mass.log, *site.plate) + Add(*counts)
    expr = simplify_sums(total, scope)
    conditions = all_of([joint.conditions, mass.conditions], scope)
    steps = (*law.derivation, *mass.steps)
    if law.row is not None:
        given = Total.over(law.log_density, *site.plate)
        whole = blanket.log + Add(*counts) - given
        reason = f"Divide the joint by this {law.row.name} density: {variable.name} cancels"
        steps += (Step(reason, Claim(whole, expr, joint.scope, conditions=conditions)),)
    return Joint(expr, scope, True, joint.data, conditions, steps)


def _of_block(site: Site) -> tuple[Mass, PlateConditional]:
    if (block := block_of(site)) is None:
        raise Unsupported(
            f"{site.label} cannot be integrated out in closed form: given the rest, it belongs to "
            "no family of vectors or matrices. Use .laplace() or .sample()."
        )
    return Mass(block.log_integral(), block.requires), of_block(site, block)


def _of_element(site: Site, standing: bool) -> tuple[Mass, PlateConditional]:
    kernel = ElementKernel(site)
    law, element = of_element(kernel), site.declared.element
    if law.family == "Normal" and kernel.constant.has(Total):
        mean, variance = law.arguments.values()
        if site.is_stable_at(mean):
            peak = substitute(site.kernel, {element: mean})
            width = log(2) + log(pi) + log_of(variance, site.scope)
            return Mass(peak + width / 2, law.requires), law
    if kernel.is_enumerated:
        support = law.support
        own = index_for(support.upper + 1, site.scope, names_in(kernel.log, element), "k")
        weight = exp_of(substitute(kernel.log, {element: own}))
        mass = Mass(log(Total(weight, own, support.lower, support.upper)))
    else:
        mass = _by_cases(kernel, kernel.cuts, site.declared)
    if mass.log.has(sympy.Integral) and not standing:
        raise Unsupported(f"No closed form was found for the integral over {site.label}.")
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
    rivals = [cut for cut in others if not cut.excludes(applies, scope)]
    inside, outside = _by_cases(kernel, rivals, narrow), _by_cases(kernel, others, support)
    value = sympy.Piecewise((inside.log, applies), (outside.log, True))
    conditions = all_of([inside.conditions, outside.conditions], scope)
    return Mass(value, conditions, inside.steps + outside.steps)


def _over(kernel: ElementKernel, support: Declaration) -> Mass:
    alone = kernel.alone(support)
    (variable,) = alone.scope.variables
    if kernel.is_entangled:
        limits = variable.symbol, support.lower, support.upper
        density = sympy.exp(alone.expr)
        return Mass(
            log(Total(density, *limits) if support.integer else sympy.Integral(density, limits))
        )
    found = scalar.integrate(alone, [variable.name], ask_sympy=False)
    needs = (log(Indicator(fact)) for fact in found.scope.facts if fact not in alone.scope.facts)
    return Mass(found.expr + Add(*needs), found.conditions, found.steps)
