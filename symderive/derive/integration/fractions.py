"""Rational functions, by partial fractions."""

from __future__ import annotations

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.errors import Divergent
from symderive.core.rational import atoms, factors, simplest
from symderive.core.signs import is_positive, side
from symderive.derive.conditions import all_of, assuming, nonzero
from symderive.derive.integration.ends import convergence
from symderive.derive.integration.task import Integrated, Solver, Task

_HIGHEST_DEGREE = 10


def by_partial_fractions(task: Task, _: Solver) -> Integrated | None:
    """For a denominator that splits into lines and quadratics with no zero in the range."""
    constant, varying = task.expander.split(task.integrand, Mul)
    fraction = Mul(*varying)
    if any(task.expander.varies(atom) and atom != task.x for atom in atoms([fraction])):
        return None
    below = [(task.expander.polynomial(b), -p) for b, p in factors(fraction)[1] if p < 0]
    degrees = [(len(rows or ()) - 1, power) for rows, power in below]
    if not 0 < sum(map(Mul, *zip(*degrees, (0, 0), strict=True))) <= _HIGHEST_DEGREE:
        return None
    if any(degree > 2 for degree, _ in degrees) or (conditions := _converges(task)) is None:
        return None
    summed = _apart(fraction, task)
    inside = Task(fraction, task.support, assuming(task.scope, conditions))
    rule = _summed if task.support.integer else _integrated
    values = [rule(term, inside) for term in Add.make_args(summed)]
    if None in values:
        return None
    divisors = (
        task.expander.split(term, Mul)[0].as_numer_denom()[1] for term in Add.make_args(summed)
    )
    conditions = all_of(
        [conditions, *(nonzero(each, inside.scope) for each in divisors)], task.scope
    )
    first = task.step("Split into partial fractions", constant * task.over(summed), conditions)
    reason = "Take each fraction in turn" + (
        "; the logs cancel at infinity" if (task.upper - task.lower).is_infinite else ""
    )
    return task.result(reason, constant * Add(*values), conditions, [first])


def _converges(task: Task) -> Basic | None:
    try:
        return convergence(task)
    except Divergent:
        return None


def _apart(fraction: Expr, task: Task) -> Expr:
    masks = {atom: sympy.Dummy() for atom in atoms([fraction]) if atom.args or atom.is_number}
    split = sympy.apart(fraction.xreplace(masks), task.x)
    return split.xreplace({mask: atom for atom, mask in masks.items()})


def _parts(term: Expr, task: Task) -> tuple[list[Expr] | None, list[Expr] | None, int]:
    """The numerator's coefficients, those of the denominator's base, and its power."""
    below = [f for f in Mul.make_args(term) if task.expander.varies(f) and f.is_Pow and f.exp < 0]
    base, power = below[0].args if below else (S.One, S.Zero)
    return task.expander.polynomial(term / base**power), task.expander.polynomial(base), int(-power)


def _summed(term: Expr, task: Task) -> Expr | None:
    top, base, power = _parts(term, task)
    if not (top and base and len(top) == 1 and len(base) == 2 and task.upper is S.Infinity):
        return None
    start = task.lower + base[0] / base[1]
    if not is_positive(start, task.scope):
        return None
    return (
        top[0]
        / base[1] ** power
        * (sympy.zeta(power, start) if power > 1 else -sympy.digamma(start))
    )


def _integrated(term: Expr, task: Task) -> Expr | None:
    """The integral, less any part that grows at infinity: in the whole sum those cancel."""
    top, base, power = _parts(term, task)
    if top is None or base is None:
        return None
    ends = [(task.lower, -1), (task.upper, 1)]
    finite = [(end, way) for end, way in ends if not end.is_infinite]
    if power == 0:
        rises = (
            row * way * e ** (n + 1) / (n + 1) for n, row in enumerate(top) for e, way in finite
        )
        return Add(*rises)
    top = [row / base[-1] ** power for row in (*top, S.Zero)]
    if len(base) == 2:
        return _over_line(top[0], -base[0] / base[1], power, finite, task)
    centre = simplest(-base[1] / base[2] / 2)
    spread = simplest(base[0] / base[2] - centre**2)
    if not is_positive(spread, task.scope):
        return None
    weights = top[0] + top[1] * centre, top[1]
    return Add(
        *(
            way * _over_square(*weights, end if end.is_infinite else end - centre, spread, power)
            for end, way in ends
        )
    )


def _over_line(
    weight: Expr, root: Expr, power: int, ends: list[tuple[Expr, int]], task: Task
) -> Expr | None:
    if not (sign := side(task.x - root, task.inside)):
        return None
    if power == 1:
        return weight * Add(*(way * sympy.log(sign * (end - root)) for end, way in ends))
    return weight * Add(*(way * (end - root) ** (1 - power) / (1 - power) for end, way in ends))


def _over_square(even: Expr, odd: Expr, u: Expr, spread: Expr, power: int) -> Expr:
    """An antiderivative of (even + odd·u)/(u² + spread)^power."""
    width, square = sympy.sqrt(spread), u**2 + spread
    plain = sympy.atan(u if u.is_infinite else u / width) / width
    for n in range(1, power):
        plain = ((0 if u.is_infinite else u / square**n) + (2 * n - 1) * plain) / (2 * n * spread)
    if u.is_infinite:
        return even * plain
    return even * plain + odd / 2 * (
        sympy.log(square) if power == 1 else square ** (1 - power) / (1 - power)
    )
