"""The log of a density, taken through its products, powers and exponentials."""

from __future__ import annotations

import sympy
from sympy import Expr

from symderive.core.arrays import Det, LogDet, Prod, Total
from symderive.core.scope import Scope
from symderive.core.signs import is_nonnegative


def log_of(density: Expr, scope: Scope) -> Expr:
    """log |density| as a sum, which is the log wherever the density is not negative."""
    if density.is_Mul:
        return sympy.Add(*(log_of(factor, scope) for factor in density.args))
    if isinstance(density, sympy.exp):
        return density.args[0]
    if density.is_Pow:
        return density.exp * log_of(density.base, scope)
    if isinstance(density, Prod):
        return Total(log_of(density.body, scope), *density.args[1:])
    if isinstance(density, Det):
        return LogDet(density.matrix)
    return sympy.log(density if is_nonnegative(density, scope) else sympy.Abs(density))


def expand_logs(expr: Expr, scope: Scope) -> Expr:
    """`expr` with each log taken through the products, powers and exponentials inside it."""
    logs = {each: log_of(each.args[0], scope) for each in expr.atoms(sympy.log)}
    return expr.xreplace({old: new for old, new in logs.items() if not new.has(sympy.Abs)})
