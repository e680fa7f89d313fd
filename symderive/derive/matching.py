"""Naming the family of a kernel, and the integral that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Mul, S

from symderive.core.claims import Claim, Step
from symderive.core.errors import LimitError
from symderive.core.families.family import Family
from symderive.core.families.statistics import LINEAR, LOG, SQUARE, Kernel, Reading
from symderive.core.families.table import families
from symderive.core.limits import EXACT_POWER
from symderive.core.rational import simplest
from symderive.derive.conditions import all_positive, assuming
from symderive.derive.integration.task import Integrated, Solver, Task
from symderive.derive.squares import square_of
from symderive.derive.tidy import exp_of

_MOST_STEPS_BY_PARTS = 4


class Match(NamedTuple):
    """`kernel` is in the variable less `shift`, and `reading` holds its integral."""

    family: Family
    parameters: dict[str, Expr]
    conditions: Basic
    kernel: Kernel
    reading: Reading
    shift: Expr


def match(task: Task) -> Match | None:
    """The most specific family that the integrand is a member of, for some values at least."""
    if task.kernel is None:
        return None
    shifted = None
    if task.lower != 0 and not task.lower.is_infinite:
        shifted = task.of(task.at(task.x + task.lower), lower=S.Zero, upper=task.upper - task.lower)
    for family in families():
        if family.discrete != task.support.integer:
            continue
        found = _read(family, task.kernel, S.Zero, task)
        if shifted and family.shifts and not (found and found.conditions is S.true):
            moved = _read(family, shifted.kernel, task.lower, task)
            found = min(filter(None, (found, moved)), key=_strictness, default=None)
        if found:
            return found
    return None


def _strictness(found: Match) -> int:
    return 0 if found.conditions is S.true else len(sympy.And.make_args(found.conditions))


def _read(family: Family, kernel: Kernel | None, shift: Expr, task: Task) -> Match | None:
    if kernel is None or family.read is None or (reading := family.read(kernel)) is None:
        return None
    values, needs = reading.parameters, reading.needs
    if needs is None:
        given = (each for each in family.parameters if each.name in values)
        needs = tuple(margin for each in given for margin in each.margins(values[each.name]))
    conditions = all_positive((*kernel.assumed, *needs), task.scope)
    if conditions is S.false:
        return None
    values = values | ({"shift": shift} if shift else {})
    return Match(family, values, conditions, kernel, reading, shift)


def by_family(task: Task, _: Solver | None = None) -> Integrated | None:
    """The integral of a member of a family is its normalising constant."""
    if (found := match(task)) is None:
        return None
    kernel, reading, conditions = found.kernel, found.reading, found.conditions
    _check_powers(kernel)
    exponent = simplest(kernel.offset + reading.exponent)
    value = _side_by_side(kernel.factor, reading.mass(), exp_of(exponent))
    return task.result(f"Use {found.family.rule}", value, conditions, _working(task, found))


def _check_powers(kernel: Kernel) -> None:
    """Refuse the factorials and powers that would take minutes to write out."""
    for each, weight in kernel.terms.items():
        power = (
            each.slots[0] if each.kind == "loggamma" else weight if "log" in each.kind else S.One
        )
        if power.is_Rational and abs(power) > EXACT_POWER:
            raise LimitError(
                f"An exact integral takes powers and counts up to {EXACT_POWER:,}.",
                f"Write a name in place of {abs(power)}, and give its value with .given(...).",
            )


def _side_by_side(*exprs: Expr) -> Expr:
    """A product that SymPy does not work on: it spends a millisecond on each new exponential."""
    factors = [each for expr in exprs for each in Mul.make_args(expr) if each != 1]
    return Mul(*factors, evaluate=False)


def in_statistics(found: Match) -> Expr:
    """The log kernel in the variable itself."""
    x = found.kernel.variable
    return found.kernel.log.xreplace({x: x - found.shift}) if found.shift else found.kernel.log


def _working(task: Task, found: Match) -> Iterator[Step]:
    kernel, conditions, name = found.kernel, found.conditions, task.support.name
    constant = _side_by_side(kernel.factor, exp_of(kernel.offset))
    if constant != 1 and kernel.terms:
        reason = f"Collect in {name} and take out the rest: a {found.family.name} kernel is left"
        core = task.over(exp_of(in_statistics(found)))
        yield task.step(reason, _side_by_side(constant, core), conditions)
    yield from square_steps(found, task)
    if found.family.name == "Gamma" and not found.shift:
        yield from _by_parts(task, found)


def square_steps(found: Match, task: Task) -> Iterator[Step]:
    terms = found.kernel.terms
    if terms.keys() == {LINEAR, SQUARE}:
        scope = assuming(task.inside, found.conditions)
        square = square_of([S.Zero, terms[LINEAR], terms[SQUARE]], task.x)
        yield square.step(found.kernel.log, scope)


def _by_parts(task: Task, found: Match) -> Iterator[Step]:
    """A small whole power of x is lowered one step at a time, as it is done by hand."""
    power, rate, x = found.kernel.terms.get(LOG, S.Zero), found.parameters["rate"], task.x
    if not (power.is_Integer and 0 < power <= _MOST_STEPS_BY_PARTS):
        return
    decay = sympy.exp(-rate * x)
    for n in range(power, 0, -1):
        sides = task.over(x**n * decay), Mul(n, 1 / rate, task.over(x ** (n - 1) * decay))
        claim = Claim(*sides, task.scope, conditions=found.conditions)
        yield Step("Integrate by parts: the boundary terms vanish", claim)
