"""Straighten a funnel or a curved ridge, by measuring a variable from its own conditional.

Where the terms that are Gaussian in x give it a mean m and a deviation s in the other variables,
the sampler moves (x - m)/s in its place. If those are all of its terms, that is exactly a standard
Normal, and the others see their marginal. The rest of its terms are stood in for by a fixed
Gaussian, fitted to earlier draws, which chooses between the centred and non-centred forms for
each element. Any m and s give the same distribution: they only decide how well the chains mix.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add, Expr, oo

from symderive.core.arrays import Binder, Element, MatrixFunction, Total, parts
from symderive.core.contractions import symbols_in
from symderive.core.errors import Divergent, Unsupported
from symderive.core.problem import Joint
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditionals import conditional
from symderive.derive.plates.gaussian import degree
from symderive.derive.plates.summands import Summand, apart, occurrences
from symderive.inference.sampling.coordinates import coordinates
from symderive.inference.sampling.plan import TOGETHER, Update
from symderive.inference.sampling.routines import Routine
from symderive.inference.sampling.scheme import Scheme
from symderive.inference.sampling.screening import spaced
from symderive.inference.transforms import whole, with_values

_MOST_VARIABLES, _DRAWS_FITTED = 40, 100
# A stand-in must gain this much deviance, times the log of the number of elements, since among
# many of them the chance fits would add up to harm.
_EVIDENCE = 4.0


class Gaussian(NamedTuple):
    """What a variable's Gaussian terms say of it, and whether it has no others."""

    variable: Declaration
    mean: Expr
    variance: Expr
    complete: bool


def _degree(expr: Expr, variable: Declaration) -> float:
    as_array = {} if variable.axes else {variable.symbol: Element(variable.symbol, 0)}
    return degree(expr.xreplace(as_array), variable.symbol)


def _is_elementwise_gaussian(term: Summand, variable: Declaration) -> bool:
    inner = (part for part in parts(term.core) if isinstance(part, Binder | MatrixFunction))
    coupled = variable.axes and any(variable.symbol in symbols_in(part) for part in inner)
    # A gathered term would put a pass over the data into each element's mean.
    gathered = any(
        not at.is_Symbol for each in occurrences(term.core, variable.symbol) for at in each.indices
    )
    return not coupled and not gathered and _degree(term.core, variable) <= 2


def _gaussian(joint: Joint, variable: Declaration, taken: set[sympy.Symbol]) -> Gaussian | None:
    terms, _ = apart(joint.log.expr, variable.symbol)
    own = [
        t
        for t in terms
        if _is_elementwise_gaussian(t, variable) and not symbols_in(t.whole) & taken
    ]
    if not own:
        return None
    part = Joint(Add(*(term.whole for term in own)), joint.scope, True, joint.data)
    try:
        found = conditional(part, variable.name)
    except (Unsupported, Divergent):
        return None
    if found.family != "Normal" or not getattr(found, "independent", True):
        return None
    mean, variance = map(sympy.S, (found.arguments["mean"], found.arguments["variance"]))
    others = {each.symbol for each in joint.scope.variables}
    curved = any(_degree(mean, each) > 1 for each in joint.scope.variables)
    return (
        Gaussian(variable, mean, variance, len(own) == len(terms))
        if curved or symbols_in(variance) & others
        else None
    )


def _from_prior(joint: Joint, variable: Declaration, taken: set[sympy.Symbol]) -> Gaussian | None:
    """A heavier-tailed prior with a varying scale makes the same funnel, and has the same cure."""
    others = {each.symbol for each in joint.scope.variables}
    for statement in joint.statements:
        is_own = statement.target == variable.element and not statement.limits
        if is_own and statement.family in ("StudentT", "Laplace"):
            location, scale = (dict(statement.parameters)[name] for name in ("location", "scale"))
            used = symbols_in(location) | symbols_in(scale)
            if symbols_in(scale) & others and not used & {variable.symbol, *taken}:
                alone = len(apart(joint.log.expr, variable.symbol)[0]) == 1
                return Gaussian(variable, location, scale**2, alone)
    return None


def gaussians(joint: Joint) -> list[Gaussian]:
    """The variables that are worth standardising, largest first. None mentions an earlier one."""
    edges = [*joint.scope.facts, *(bound for each in joint.scope for bound in each.bounds)]
    bounded = set().union(*map(symbols_in, edges))
    loose = [
        each
        for each in joint.scope.variables
        if (each.lower, each.upper, each.structure) == (-oo, oo, None)
        and each.symbol not in bounded
    ]
    # Of scalars the later come first, as a model declares a variable after those it depends on.
    loose = sorted(loose, key=lambda each: prod(joint.data.shape(each)))[::-1]
    found: list[Gaussian] = []
    # Beside arrays, a scalar's conditional would sum over them and gain little.
    for variable in ([each for each in loose if each.axes] or loose)[:_MOST_VARIABLES]:
        taken = {each.variable.symbol for each in found}
        if one := _gaussian(joint, variable, taken) or _from_prior(joint, variable, taken):
            found.append(one)
    return found


def _stand_in(
    joint: Joint, gaussian: Gaussian, arrays: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The precision, and precision times mean, that best explain the draws of each element."""
    variable = gaussian.variable
    rows = spaced(arrays[variable.name].shape[1], _DRAWS_FITTED)
    flat = {name: a[:, rows].reshape(a.shape[0] * len(rows), -1) for name, a in arrays.items()}
    formulas = [whole(each, variable.axes) for each in (gaussian.mean, gaussian.variance)]
    routine = Routine(formulas, joint.scope, joint.data)
    mean, variance = np.hsplit(np.array([routine(x) for x in np.hstack(list(flat.values()))]), 2)
    x = flat[variable.name]
    best, least = np.zeros((2, x.shape[1])), np.full(x.shape[1], np.inf)
    with np.errstate(all="ignore"):
        for share in (0, *np.logspace(-2, 3, 21)):
            added = share / x.var(axis=0)
            precision = 1 / variance + added
            gap = x - mean / variance / precision
            linear = gap.sum(axis=0) / (1 / precision).sum(axis=0) * bool(share)
            misfit = (precision * (gap - linear / precision) ** 2 - np.log(precision)).sum(axis=0)
            misfit += _EVIDENCE * np.log(x.shape[1] + 1) * bool(share)
            better = misfit < least
            best[:, better], least[better] = (added[better], linear[better]), misfit[better]
    shape = joint.data.shape(variable)
    return best[0].reshape(shape), best[1].reshape(shape)


def standardised(
    joint: Joint, found: list[Gaussian], arrays: Mapping[str, np.ndarray], method: str
) -> Scheme:
    """The scheme that moves every variable together, and each of `found` in standard units."""
    log = joint.log.expr
    meanings: dict[Declaration, Expr] = {}
    tables: dict[Declaration, np.ndarray] = {}
    updates = dict.fromkeys(joint.scope.names, Update(method, TOGETHER))
    for gaussian in found:
        variable, mean, variance, complete = gaussian
        if not complete:
            added, linear = (Declaration(f"{variable.name} {part}", variable.axes) for part in "ab")
            tables |= zip((added, linear), _stand_in(joint, gaussian, arrays), strict=True)
            shrinkage = 1 + added.element * variance
            mean, variance = (mean + linear.element * variance) / shrinkage, variance / shrinkage
        change = {variable: mean + sympy.sqrt(variance) * variable.element}
        log = with_values(log, change) + Total.over(sympy.log(variance), *variable.axes) / 2
        meanings = {each: with_values(value, change) for each, value in meanings.items()} | change
        updates[variable.name] = Update(
            method, "in standard units of its conditional, which straightens a funnel or a ridge"
        )
    scope = Scope(joint.scope.variables, (*joint.scope.parameters, *tables), joint.scope.facts)
    data = replace(
        joint.data, values={**joint.data.values, **{d.name: t for d, t in tables.items()}}
    )
    changed = coordinates(Joint(log, scope, True, data), joint.scope.names, meanings)
    return Scheme(joint, updates, flowing=changed)
