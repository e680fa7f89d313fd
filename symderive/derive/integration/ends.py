"""Whether an integral or a sum converges absolutely, judged at each end and at each pole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Basic, Expr, Mul, S

from symderive.core.arrays import MatrixFunction, Reduction, parts
from symderive.core.errors import Divergent
from symderive.core.inequalities import NEGATIVE, POSITIVE
from symderive.core.logs import as_gammas
from symderive.core.printing import to_text
from symderive.core.signs import is_nonnegative, is_nonpositive, is_positive, signs
from symderive.derive.conditions import all_of, assuming, positive
from symderive.derive.integration.growth import Growth
from symderive.derive.integration.series import (
    BOUNDED,
    LOG_LOG_T,
    LOG_T,
    Series,
    T,
    Unknown,
    constant,
)
from symderive.derive.integration.task import Task
from symderive.derive.solving import zeros

_WITH_POLES = (sympy.cot, sympy.sec, sympy.csc, sympy.coth, sympy.atanh, sympy.zeta)
_SINGULAR_AT_ZERO = (sympy.log, sympy.besselk, sympy.uppergamma, sympy.expint, sympy.polygamma)


def convergence(task: Task) -> Basic | None:
    """The conditions under which the task converges, or None if that is not decided.

    Raises `Divergent` where it diverges for all that the declarations allow.
    """
    found: list[Basic | None] = []
    for point, way in _approaches(task):
        try:
            found.append(None if point is None else _towards(task, point, way))
        except Unknown:
            found.append(None)
    if None in found:
        return None
    conditions = all_of(found, task.scope)
    if conditions is S.false:
        ends = " and ".join(_boundary(task, end) for end in (task.lower, task.upper))
        raise Divergent(
            f"{_subject(task)} cannot converge at both {ends}.", ends.replace("and", "or")
        )
    return conditions


def is_needed(condition: Basic, task: Task) -> bool:
    """Whether the task diverges where an inequality is reversed."""
    if not isinstance(condition, sympy.Gt | sympy.Lt):
        return False
    reverse = sympy.Lt(condition.gts, condition.lts, evaluate=False)
    try:
        convergence(replace(task, scope=assuming(task.scope, reverse)))
    except Divergent:
        return True
    return False


def _subject(task: Task) -> str:
    return f"The {'sum' if task.support.integer else 'integral'} over {task.support.name}"


def _boundary(task: Task, point: Expr) -> str:
    return f"{task.support.name} {'->' if point.is_infinite else '='} {to_text(point, task.scope)}"


def _divergent(task: Task, point: Expr, why: str) -> Divergent:
    boundary = _boundary(task, point)
    place = f"{'as' if point.is_infinite else 'at'} {boundary}"
    return Divergent(f"{_subject(task)} diverges {place}: {why}.", boundary)


def _approaches(task: Task) -> Iterator[tuple[Expr | None, int]]:
    """Each point to be tested, with the side it is approached from. None is a pole not found."""
    for end, way in ((task.lower, 1), (task.upper, -1)):
        if end.is_infinite or not task.support.integer:
            yield end, way
        elif task.at(end).has(S.ComplexInfinity):
            raise _divergent(task, end, "that term is infinite")
    for argument in dict.fromkeys(singular_arguments(task)):
        points = None if argument is None else zeros(argument, task.support, task.inside)
        if points is None or (points and task.support.integer):
            yield None, 0
            continue
        for point in points:
            gaps = [
                way * (point - end)
                for end, way in ((task.lower, 1), (task.upper, -1))
                if not end.is_infinite
            ]
            if all(is_positive(gap, task.scope) for gap in gaps):
                yield from ((point, 1), (point, -1))
            elif not any(is_nonpositive(gap, task.scope) for gap in gaps):
                yield None, 0


def singular_arguments(task: Task) -> Iterator[Expr | None]:
    """What makes the integrand unbounded by vanishing. None stands for any other way."""
    for part in parts(task.integrand):
        if not (isinstance(part, Expr) and part.args and task.expander.varies(part)):
            continue
        if part.is_Pow:
            if not is_nonnegative(part.exp, task.inside):
                yield part.base
        elif isinstance(part, _SINGULAR_AT_ZERO):
            yield part.args[-1]
        elif isinstance(part, sympy.tan):
            yield sympy.cos(part.args[0])
        elif isinstance(part, (*_WITH_POLES, sympy.Integral, MatrixFunction)) or (
            isinstance(part, Reduction) and part.last.is_infinite
        ):
            yield None
        else:
            gammas = ((part.args[0], 1),) if isinstance(part, sympy.loggamma) else as_gammas(part)
            if not all(is_positive(argument, task.inside) for argument, _ in gammas):
                yield None


def approach(task: Task, point: Expr, way: int) -> Growth:
    """Growth as the variable nears a point from above (way 1) or from below (-1)."""
    near = {**constant(point).terms, (S.Zero, -S.One, S.Zero, S.Zero): S(way)}
    path = Series({T: S(-way)} if point.is_infinite else near)
    return Growth(task.x, path, task.scope, task.inside)


def _towards(task: Task, point: Expr, way: int) -> Basic:
    growth, stretch = approach(task, point, way), S(1 if point.is_infinite else -1)
    log, exact = _log_size(task, growth)
    # The mass per unit of log log t, which has to fall for the integral to be finite.
    mass = growth.sum(log, Series({LOG_T: stretch, LOG_LOG_T: S.One}), BOUNDED)
    condition = _falls(mass, growth)
    if condition is S.false and exact:
        raise _divergent(task, point, _behaviour(task, point, growth.sum(log, BOUNDED), growth))
    if condition is S.false:
        raise Unknown
    return condition


def _log_size(task: Task, growth: Growth) -> tuple[Series, bool]:
    """The log of the integrand's size, and whether it is that and not only an upper bound."""
    logs, exact = [], True
    for factor in filter(task.expander.varies, Mul.make_args(task.integrand)):
        base, power = factor.as_base_exp()
        exact &= not task.expander.varies(power) or is_nonnegative(base, task.inside)
        try:
            logs.append(growth.log_of(factor))
        except Unknown:
            if task.expander.varies(power) or not is_positive(power, task.scope):
                raise
            bound = growth.log_of_order(growth.order(growth.of(base)))
            logs.append(growth.scaled(bound, power))
            exact &= _is_held_off_zero(base, task)
    return growth.sum(*logs), exact


def _is_held_off_zero(expr: Expr, task: Task) -> bool:
    """Whether a bounded oscillation such as 2 + sin x keeps away from 0."""
    waves = {wave: sympy.cos(sympy.Dummy(real=True)) for wave in expr.atoms(sympy.sin, sympy.cos)}
    frozen = expr.xreplace(waves)
    return task.x not in frozen.free_symbols and is_positive(frozen, task.scope)


def _falls(series: Series, growth: Growth) -> Basic:
    """The condition that a series tends to minus infinity, or false if it never does."""
    if not growth.is_unbounded(series):
        return S.false
    order = growth.order(series)
    if order not in series.terms:
        raise Unknown
    value = series.terms[order]
    possible = signs(value, growth.scope)
    if possible in (NEGATIVE, POSITIVE):
        return S(possible == NEGATIVE)
    if possible & NEGATIVE and possible & POSITIVE:
        return positive(-value, growth.scope)
    rest = Series({o: v for o, v in series.terms.items() if o != order}, series.errors)
    try:
        otherwise = _falls(rest, growth)
    except Unknown:
        otherwise = None
    if possible & NEGATIVE:
        return S.true if otherwise is S.true else positive(-value, growth.scope)
    if otherwise is not S.false:
        growth.leading(series)
    return S.false


def _behaviour(task: Task, point: Expr, log: Series, growth: Growth) -> str:
    noun = "the terms go" if task.support.integer else "the integrand goes"
    if not log.terms.keys() <= {LOG_T}:
        if not point.is_infinite:
            return f"{noun} to infinity too fast"
        falls = is_nonpositive(log.terms.get(growth.order(log), S.Zero), task.scope)
        return f"{noun} to {'0 too slowly' if falls else 'infinity'}"
    power = log.terms.get(LOG_T, S.Zero)
    like = task.x**power if point.is_infinite else (task.x - point) ** -power
    return f"{noun} as {'a constant' if like == 1 else to_text(like, task.scope)}"
