"""Whether a gradient can see the whole shape of a density."""

from __future__ import annotations

from collections.abc import Collection

import sympy

from symderive.core.arrays import Indicator, parts, symbol
from symderive.core.contractions import symbols_in
from symderive.core.problem import Joint

_STEPS = (Indicator, sympy.floor, sympy.ceiling, sympy.sign, sympy.Heaviside)


def has_walls(joint: Joint, names: Collection[str]) -> bool:
    """Whether the density, with the other variables held, has a step or an edge in these."""
    own = {symbol(name) for name in names}
    edges = [
        *joint.scope.facts,
        *(bound for each in joint.scope.parameters for bound in each.bounds),
    ]
    variables = {each.symbol for each in joint.scope.variables}
    for each in joint.scope.variables:
        edges += [
            bound
            for bound in each.bounds
            if symbols_in(bound.rhs) & variables and symbols_in(bound) & (variables - own)
        ]
    for part in parts(joint.log.expr):
        if isinstance(part, _STEPS):
            edges.append(part)
        elif isinstance(part, sympy.Piecewise) and any(v == -sympy.oo for v, _ in part.args):
            edges += [condition for _, condition in part.args]
    return any(symbols_in(each) & own for each in edges)
