"""The conditional of an array, or of a scalar inside sums: by element, by row or whole."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields, replace

import sympy
from sympy import Add, Expr

from symderive.core.arrays import Axis, Tabulated, Total, names_in, substitute
from symderive.core.claims import Step
from symderive.core.errors import Unsupported
from symderive.core.families.discrete import BERNOULLI, CATEGORICAL
from symderive.core.naming import index_for
from symderive.core.problem import Joint
from symderive.core.scope import Declaration
from symderive.derive.conditionals import from_log_kernel
from symderive.derive.conditions import all_of
from symderive.derive.distributions import Conditional
from symderive.derive.plates.blocks import Block, block_of
from symderive.derive.plates.distributions import PlateConditional
from symderive.derive.plates.elements import ElementKernel
from symderive.derive.plates.exclusions import outcomes, probability
from symderive.derive.plates.reduction import Blanket, Site, count_constraints, for_identities


def conditional(joint: Joint, variable: Declaration, site: bool = False) -> PlateConditional:
    """The conditional of the largest parts of an array that have a family.

    With `site`, it is that of one position along the first axis, given the other positions too.
    """
    blanket = Blanket(joint, variable)
    plate = sorted({*blanket.independent, *[0] * site})
    whole = Site(blanket, plate)
    if len(whole.event) < blanket.event_rank:
        raise Unsupported(
            f"A constraint ties the elements of {variable.name}, so one has no conditional alone. "
            f"Ask for that of {variable.name}."
        )
    if (found := _named(whole)).row or not whole.event:
        return found
    # Failing the whole: each row of a chain of vectors given the others, and then each element.
    coupled = [axis for axis in blanket.coupled if axis not in plate]
    for kept in dict.fromkeys((max(1, blanket.event_rank), blanket.event_rank)):
        if kept < len(coupled):
            with suppress(Unsupported):
                part = _named(Site(blanket, plate + coupled[: len(coupled) - kept]))
                if part.row or part.transformed:
                    return part
    return found


def _named(site: Site) -> PlateConditional:
    found = of_block(site, block_of(site)) if site.event else of_element(ElementKernel(site))
    earlier = len(site.blanket.joint.steps)

    def restated(law: PlateConditional) -> PlateConditional:
        own = map(site.apart_from_others, law.derivation[earlier:])
        inner = law.transformed and restated(law.transformed)
        return replace(law, derivation=(*law.derivation[:earlier], *own), transformed=inner)

    return restated(found)


def _unnamed(site: Site, kernel: Expr, support: Declaration, steps: list[Step]) -> PlateConditional:
    joint = site.blanket.joint
    return PlateConditional(
        support,
        site.given,
        site.final(kernel),
        data=joint.data,
        requires=joint.conditions,
        derivation=(*joint.steps, *steps),
        variable=site.declared,
        plate=site.plate,
        independent=site.independent,
    )


def of_block(site: Site, block: Block | None) -> PlateConditional:
    if block is None:
        ties = count_constraints(site.blanket.joint, {site.name}) if not site.plate else []
        return _unnamed(site, site.kernel + Add(*ties), site.declared, [site.first_step()])
    start = _unnamed(site, site.kernel, site.declared, [site.first_step()])
    requires = all_of([start.requires, site.final(block.requires)], site.given)
    arguments = {name: site.final(value) for name, value in block.arguments.items()}
    found = replace(start, row=block.family, arguments=arguments, requires=requires)
    reason = f"This is the {block.family.name} log density, up to a constant"
    last = site.step(reason, site.kernel, found.log_density, "=+c")
    steps = (
        replace(step, claim=replace(step.claim, conditions=for_identities(requires)))
        for step in (*block.steps, last)
    )
    return replace(found, derivation=(*start.derivation, *steps))


def of_element(kernel: ElementKernel) -> PlateConditional:
    site, support = kernel.site, kernel.support()
    start = _unnamed(site, kernel.log, support, kernel.steps())
    if kernel.extremes:
        scope = replace(kernel.others, variables=(support,))
        start = replace(start, extremes=tuple(kernel.extremes), scope=scope)
    if kernel.is_enumerated:
        return _enumerated(start, site)
    if kernel.is_entangled:
        return start
    if both := outcomes(kernel):
        return replace(start, row=BERNOULLI, arguments={"p": probability(*both)})
    found = from_log_kernel(start.log_kernel, support, kernel.others, start.data, start.derivation)
    if found.row is None:
        found = replace(found, log_kernel=start.log_kernel)
    elif found.family == "Normal":
        found = replace(found, arguments=kernel.by_precision() or found.arguments)
    return _in_plate(found, start)


def _in_plate(found: Conditional, start: PlateConditional) -> PlateConditional:
    """A scalar's conditional, as that of each position."""
    own = {each.name: getattr(found, each.name) for each in fields(Conditional)}
    own["requires"] = all_of([start.requires, found.requires], start.scope)
    own["transformed"] = found.transformed and _in_plate(found.transformed, start)
    return replace(start, **own)


def _enumerated(start: PlateConditional, site: Site) -> PlateConditional:
    """A variable with finitely many values, each as likely as its kernel says."""
    support = start.support
    count = support.upper - support.lower + 1
    taken = names_in(start.log_kernel, *(axis.index for axis in site.plate))
    axis = Axis(index_for(count, site.given, taken, "k"), count)
    weight = sympy.exp(substitute(start.log_kernel, {support.element: support.lower + axis.index}))
    arguments = {"p": Tabulated(weight / Total.over(weight, axis), axis)}
    arguments |= {"shift": support.lower} if support.lower != 0 else {}
    return replace(start, row=CATEGORICAL, arguments=arguments)
