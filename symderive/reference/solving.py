"""Admissible points: drawn, put on their constraints, and redrawn where they have no value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from flint import arb, arb_mat, ctx, fmpq

from symderive.reference import matrices, terms
from symderive.reference.balls import (
    Imprecise,
    NoValue,
    Real,
    Undefined,
    entries,
    exact,
    precision,
    size,
)
from symderive.reference.model import Equation
from symderive.reference.points import Point
from symderive.reference.variables import Key

Result = TypeVar("Result")

_STEPS = 24
_STEP = fmpq(1, 2**96)
_SOLVED = fmpq(1, 2**84)


class Unsolved(Imprecise):
    """No root was found from this start. Looking is dear, so few starts are tried."""


def require_checks(point: Point, bounds: bool = False) -> None:
    """Drawn values keep to their bounds, so those need a look only after a move."""
    if bounds and not all(_is_within_bounds(point, key) for key in list(point.values)):
        raise Imprecise("a point is out of bounds")
    for check in point.model.checks:
        if point.evaluator.value(check) == 0:
            raise Imprecise("no point satisfies the conditions", check.names)


def search(start: Point, measure: Callable[[Point], Result], tries: int) -> tuple[Point, Result]:
    """The first admissible point that can be measured. Each failure redraws the names to blame."""
    point, model, unsolved = start, start.model, 0
    for attempt in range(1, tries + 1):
        try:
            settled = on_equations(point, model.equations) if model.equations else point
            require_checks(settled)
            return settled, measure(settled)
        except NoValue as failure:
            blamed = set(failure.names or ())
            for name in list(blamed):
                tie = model.variables[name].tie
                blamed.update(tie.names if tie else ())
                blamed.update(*(bound.value.names for bound in model.variables[name].bounds))
            if model.shapes and model.shapes.arrays and isinstance(failure, Imprecise):
                blamed.update(name for name, each in model.variables.items() if each.counts)
            unsolved += isinstance(failure, Unsolved)
            if attempt == tries or unsolved > 2 or not blamed:
                raise
            salts = point.salts | dict.fromkeys(blamed, attempt)
            point = replace(start, salts=salts, values={})
    raise AssertionError


def _residuals(point: Point, equations: Sequence[Equation]) -> list[Real]:
    value = point.evaluator.value
    return [x for a, b in equations for x in entries(matrices.add(value(a), -value(b)))]


def unknowns(point: Point, names: frozenset[str]) -> list[str]:
    """The names that could be solved for, the likeliest first."""
    variables = point.model.variables
    free = (
        name
        for name in names
        if not (variables[name].integer or variables[name].tie or variables[name].options)
        and variables[name].structure is None
    )
    return sorted(free, key=lambda name: (name.isidentifier(), "_hat" not in name, name))


def on_equations(point: Point, equations: Sequence[Equation], likely: Sequence[str] = ()) -> Point:
    """A nearby point at which the equations hold, found by moving as few names as will do."""
    everything = frozenset().union(*(side.names for pair in equations for side in pair))
    residuals = _residuals(point, equations)
    if all(residual == 0 for residual in residuals):
        return point
    if len(equations) == 1:
        choices = [[name] for name in dict.fromkeys([*likely, *unknowns(point, everything)])][:4]
    else:
        choices = [unknowns(point, everything)]
    for names in choices:
        keys = [key for key in point.values if key[0] in names]
        try:
            solved = _newton(point, equations, keys) if keys else None
        except (NoValue, ZeroDivisionError):
            solved = None
        if solved is not None and all(_is_within_bounds(solved, key) for key in keys):
            return solved
    raise Unsolved("the constraints could not be solved", everything)


def _is_within_bounds(point: Point, key: Key) -> bool:
    value = point.values[key]
    if point.assumes("positive", key[0]) and not value > 0:
        return False
    bounds = (b for b in point.model.variables[key[0]].bounds if b.value.level <= len(key[1]))
    ends = ((b, point.evaluator.at_indices(b.value, key[1])) for b in bounds)
    gaps = ((b, (value - end) * b.side) for b, end in ends if type(end) in (arb, fmpq))
    return all(gap > 0 or (bound.inclusive and gap == 0) for bound, gap in gaps)


def _newton(point: Point, equations: Sequence[Equation], keys: list[Key]) -> Point | None:
    """Gauss-Newton steps of least norm, from the point's own values."""
    traits = terms.add(*(side for pair in equations for side in pair)).traits
    if traits & terms.ROUGH and not point.abstract:
        raise Imprecise("an equation with an integral is not solved")

    count = len(_residuals(point, equations))

    def at(values: Sequence[Real]) -> Point:
        return replace(point.moved(dict(zip(keys, values, strict=True))), origin=None, solved=True)

    def residuals(values: Sequence[Real]) -> Real:
        found = _residuals(at(values), equations)
        if len(found) != count:
            raise Imprecise("an equation changes its shape")
        return arb_mat(len(found), 1, found).mid()

    def length(column: Real) -> Real:
        return sum(map(size, column.entries()), arb(0)).mid()

    def slopes_at(x: Real, r: Real) -> Real:
        columns = (
            [v + _STEP * (k == j) for k, v in enumerate(x.entries())] for j in range(len(keys))
        )
        return arb_mat([((residuals(each) - r) / _STEP).entries() for each in columns]).mid()

    with precision(ctx.prec + 64):
        x = arb_mat(len(keys), 1, [point.values[key] for key in keys]).mid()
        r, is_stale = residuals(x.entries()), True
        for turn in range(_STEPS):
            if length(r) < _SOLVED:
                break
            if is_stale:
                slopes = slopes_at(x, r)
                normal = slopes * slopes.transpose()
                if not length(normal) > 2.0**-70 or turn > _STEPS // 2:
                    return None
                normal = (normal + arb_mat(len(keys), len(keys), 1) * length(normal) * _STEP).mid()
            move = normal.solve(slopes * r, algorithm="approx")
            for halving in range(5):
                nearer = (x - move / 2**halving).mid()
                with suppress(Undefined):
                    if length(remaining := residuals(nearer.entries())) < length(r) * 0.85:
                        break
            else:
                return None
            x, r, is_stale = nearer, remaining, not length(remaining) < length(r) / 300
        else:
            return None
        values = list(map(_tidy, x.entries()))
    return at(values) if all(abs(value) < 10**6 for value in values) else None


def _tidy(value: Real) -> Real:
    """The simple rational that a root is, if it is one."""
    near = exact(Fraction(float(value)).limit_denominator(10_000))
    return near if abs(value - near) < 2.0**-70 else value
