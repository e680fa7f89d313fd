"""SymPy's own answer, under a time limit, and only if the checker agrees with it."""

from __future__ import annotations

from functools import lru_cache

import sympy
from sympy import Basic, Expr, Mul, S

from symderive.core import worker
from symderive.core.arrays import Node, parts
from symderive.core.inequalities import NEGATIVE, POSITIVE
from symderive.core.rational import size
from symderive.core.signs import is_integer, signs
from symderive.derive.conditions import assuming
from symderive.derive.integration.task import Integrated, Task

_SECONDS = 2.0
_LARGEST = 150
_UNWANTED = (
    *(sympy.Integral, sympy.Sum, sympy.Piecewise, sympy.meijerg, sympy.hyper, sympy.RootSum),
    *(sympy.exp_polar, sympy.polar_lift, sympy.AccumBounds, sympy.re, sympy.im, sympy.arg),
    *(S.ImaginaryUnit, S.Infinity, S.NegativeInfinity, S.ComplexInfinity, S.NaN),
)


def candidate(
    integrand: Expr, limits: tuple[Expr, Expr, Expr], discrete: bool, converges: bool
) -> Expr:
    """Runs in the worker. If the task converges, the first of several cases is the usual one."""
    if discrete:
        found = sympy.summation(integrand, limits)
    else:
        infinite = any(end.is_infinite for end in limits[1:])
        found = sympy.integrate(integrand, limits, meijerg=infinite or None)
    if converges:
        found = found.replace(sympy.Piecewise, lambda first, *_: first[0])
    return found if found.has(sympy.Integral, sympy.Sum) else sympy.simplify(found)


@lru_cache(maxsize=500)
def by_sympy(task: Task, conditions: Basic, known: bool) -> Integrated | None:
    """If `known`, the task converges wherever `conditions` hold."""
    from symderive.checker.verify import verify

    constant, varying = task.expander.split(task.integrand, Mul)
    core = Mul(*varying)
    if core.has(sympy.Integral) or any(isinstance(part, Node) for part in parts(core)):
        return None
    signed = {}
    for each in task.over(core).free_symbols | {task.x}:
        sign = signs(each, assuming(task.inside, conditions))
        facts = {POSITIVE: {"positive": True}, NEGATIVE: {"negative": True}}.get(sign, {})
        kind = "integer" if is_integer(each, task.inside) else "real"
        signed[each] = sympy.Symbol(each.name, **{kind: True}, **facts)
    job = sympy.Tuple(core, (task.x, task.lower, task.upper)).xreplace(signed)
    try:
        found = worker.run(
            candidate, job[0], tuple(job[1]), task.support.integer, known, seconds=_SECONDS
        )
    except Exception:  # SymPy fails in many ways, and each means that it has no answer.
        return None
    if found.has(*_UNWANTED) or size(found) > _LARGEST:
        return None
    value = constant * found.xreplace({new: old for old, new in signed.items()})
    result = task.result("Use SymPy's closed form, checked numerically", value, conditions)
    return result if result and verify(result.steps).holds else None
