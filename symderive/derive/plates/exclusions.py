"""A binary variable whose data can rule one value out, as a count above 0 does in y log(z)."""

from __future__ import annotations

from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S

from symderive.core.arrays import Indicator, substitute
from symderive.derive.plates.elements import ElementKernel
from symderive.derive.plates.switches import is_binary
from symderive.derive.tidy import exp_of


class Outcome(NamedTuple):
    """One value has the log weight `log`, unless it is `excluded`."""

    log: Expr
    excluded: Basic


def outcomes(kernel: ElementKernel) -> tuple[Outcome, Outcome] | None:
    """Those of 0 and of 1, where the kernel takes the log of 0 at either."""
    site, element = kernel.site, kernel.site.declared.element
    if not is_binary(element, site.scope) or kernel.cuts or kernel.is_entangled:
        return None
    found = []
    for at in (S.Zero, S.One):
        log, against = S.Zero, S.Zero
        for statistic, weight in kernel.weights.items():
            value = substitute(statistic, {element: at})
            if isinstance(statistic, sympy.log) and value is S.ComplexInfinity:
                against += weight
            else:
                log += weight * value
        found.append(Outcome(site.final(log), sympy.Gt(site.final(against), 0)))
    off, on = found
    return None if off.excluded is on.excluded is S.false else (off, on)


def probability(off: Outcome, on: Outcome) -> Expr:
    """That of the value 1."""
    otherwise = Indicator(~on.excluded) / (1 + exp_of(off.log - on.log))
    return sympy.Piecewise((1, off.excluded), (otherwise, True))


def log_total(off: Outcome, on: Outcome) -> Expr:
    """The log of the sum of the two weights."""
    return sympy.log(sum(Indicator(~each.excluded) * exp_of(each.log) for each in (off, on)))
