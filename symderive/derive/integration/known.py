"""Integrals and sums with a standard value, whose kernels are no family's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul, S, oo

from symderive.core.families.positive import incomplete_gamma
from symderive.core.families.statistics import (
    LINEAR,
    LOG,
    LOG_FACTORIAL,
    Kernel,
    Statistic,
    statistic,
)
from symderive.core.signs import is_nonnegative
from symderive.derive.conditions import all_of, all_positive, nonzero
from symderive.derive.integration.task import Integrated, Solver, Task
from symderive.derive.matching import by_family
from symderive.derive.tidy import exp_of

_MOST_TERMS_WRITTEN = 64
_LONGEST_HEAD = 8


class Known(NamedTuple):
    """The kernel's `mass`, where `needs` are positive and `divisor` is not zero."""

    rule: str
    mass: Expr
    needs: tuple[Expr, ...] = ()
    divisor: Expr = S.One


def by_table(task: Task, _: Solver) -> Integrated | None:
    if (kernel := task.kernel) is None:
        return None
    for known in (_sums if task.support.integer else _integrals)(kernel, task):
        needed = all_positive((*kernel.assumed, *known.needs), task.scope)
        conditions = all_of([needed, nonzero(known.divisor, task.scope)], task.scope)
        value = kernel.factor * exp_of(kernel.offset) * known.mass
        if found := task.result(f"Use {known.rule}", value, conditions):
            return found
    return None


def _integrals(kernel: Kernel, task: Task) -> Iterator[Known]:
    lower, upper = kernel.lower, kernel.upper
    log = kernel.find("log")
    if log and log.slots[1] and (found := kernel.only(log)) and not (lower - upper).is_infinite:
        root, way = log.slots
        near, far = (way * (end - root) for end in (lower, upper)[::way])
        power = found[0] + 1
        if near != 0 and power == 0:
            yield Known("the integral of a reciprocal", sympy.log(far / near), (near,))
        elif near != 0:
            yield Known(
                "the integral of a power", (far**power - near**power) / power, (near,), power
            )
    if log and log.slots[1] and (found := kernel.only(log, LINEAR)) and found[1]:
        root, way = log.slots
        near, far = (e * way if e.is_infinite else way * (e - root) for e in (lower, upper)[::way])
        mass = exp_of(found[1] * root) * incomplete_gamma(found[0] + 1, -way * found[1], near, far)
        yield Known("the incomplete Gamma integral", mass, (near or found[0] + 1, -way * found[1]))
    yield from _over_turns(kernel)
    yield from _of_quantum_gases(kernel, task)
    pole = kernel.find("log", LOG)
    if (
        pole
        and pole.slots[1]
        and lower == 0
        and (found := kernel.only(LOG, pole))
        and upper is not oo
    ):
        (root, way), a = pole.slots, found[0] + 1
        b = found[1] + 1 if way < 0 else -found[1] - a
        reach = upper / root if way < 0 else upper / (upper - root)
        if not all(each.is_Integer for each in found):
            mass = (-way * root) ** (a + found[1]) * sympy.betainc(a, b, 0, reach)
            yield Known("the incomplete Beta integral", mass, (a, b))


def _over_turns(kernel: Kernel) -> Iterator[Known]:
    """exp(a cos nx + b sin nx) over whole periods, or with b = 0 over half periods from 0."""
    wave = kernel.find("cos") or kernel.find("sin")
    found = wave and kernel.only(statistic("cos", *wave.slots), statistic("sin", *wave.slots))
    if wave and found:
        length = kernel.upper - kernel.lower
        halves, start = (wave.slots[0] * each / sympy.pi for each in (length, kernel.lower))
        if halves.is_even or (halves.is_Integer and start.is_Integer and found[1] == 0):
            size = sympy.sqrt(found[0] ** 2 + found[1] ** 2)
            yield Known("Bessel's integral", length * sympy.besseli(0, size))


def _of_quantum_gases(kernel: Kernel, task: Task) -> Iterator[Known]:
    """x^(s - 1)/(exp(rx) ∓ 1) on the half line, as in Planck's law."""
    if (kernel.lower, kernel.upper) != (0, oo):
        return
    for base, power in (factor.as_base_exp() for factor in Mul.make_args(task.integrand)):
        sign, growth = base.as_coeff_Add()
        if power == -1 and abs(sign) == 1 and isinstance(growth, sympy.exp):
            rest, rate = task.of(task.integrand * base).kernel, growth.args[0] / task.x
            if rest and not rate.has(task.x) and (found := rest.only(LOG)) and found[0] != 0:
                s = found[0] + 1
                series = sympy.zeta(s) * (1 - 2 ** (1 - s) if sign > 0 else 1)
                constant = rest.factor * exp_of(rest.offset - kernel.offset) / kernel.factor
                mass = constant * sympy.gamma(s) * series / rate**s
                yield Known("a geometric series, term by term", mass, (rate, s - 1))


def _sums(kernel: Kernel, task: Task) -> Iterator[Known]:
    lower, upper = kernel.lower, kernel.upper
    if lower is -oo:
        return
    found = kernel.only(LINEAR)
    if found and upper is not oo:
        ratio = exp_of(found[0])
        if found[0] == 0:
            yield Known("the number of terms", upper - lower + 1)
        else:
            mass = (ratio**lower - ratio ** (upper + 1)) / (1 - ratio)
            yield Known("the geometric sum", mass, (), 1 - ratio)
    gammas = [(each, weight) for each, weight in kernel.terms.items() if each.kind == "loggamma"]
    if kernel.only(LINEAR, *(each for each, _ in gammas)) is None:
        return
    if gammas == [(LOG_FACTORIAL, -1)] and is_nonnegative(lower, task.scope):
        rate = exp_of(kernel.terms.get(LINEAR, S.Zero))
        above, below = (
            1 if n is oo else 0 if n == 0 else sympy.uppergamma(n, rate) / sympy.gamma(n)
            for n in (upper + 1, lower)
        )
        yield Known(
            "the partial exponential series", sympy.exp(rate) * (above - below), (lower or S.One,)
        )
    if len(gammas) == 2 and upper is oo:
        yield from _power_series(kernel, gammas)
    if len(gammas) == 4 and LINEAR not in kernel.terms and lower == 0 and upper is not oo:
        yield from _vandermonde(kernel, dict(gammas))


def _power_series(kernel: Kernel, gammas: list[tuple[Statistic, Expr]]) -> Iterator[Known]:
    """Sums of rᵏ (k + c)^-s, where the power has become a ratio of Gamma functions."""
    rising = gammas[1][0].slots[0] - gammas[0][0].slots[0] == 1
    (low, power), (high, opposite) = gammas if rising else gammas[::-1]
    if high.slots != (low.slots[0] + 1, 1) or low.slots[1] != 1 or power + opposite != 0:
        return
    start = kernel.lower + low.slots[0]
    if LINEAR not in kernel.terms:
        zeta = sympy.zeta(power) if start == 1 else sympy.zeta(power, start)
        yield Known("the zeta function", zeta, (power - 1,))
    elif power == 1 and start == 1:
        ratio = exp_of(kernel.terms[LINEAR])
        mass = -sympy.log(1 - ratio) * ratio ** -low.slots[0]
        yield Known("the logarithmic series", mass, (1 - ratio,))


def _vandermonde(kernel: Kernel, gammas: dict[Statistic, Expr]) -> Iterator[Known]:
    """Σ C(n, k) Γ(k + a) Γ(n - k + b), and the same with the two Gammas below the line."""
    n, gamma = kernel.upper, sympy.gamma
    if [gammas.pop(each, 0) for each in (LOG_FACTORIAL, statistic("loggamma", n + 1, -1))] != [
        -1,
        -1,
    ]:
        return
    offsets = {each.slots[1]: each.slots[0] for each in gammas}
    if len(offsets) != 2:
        return
    if set(gammas.values()) == {1}:
        a, b = offsets[1], offsets[-1] - n
        mass = gamma(a + b + n) * sympy.beta(a, b) / sympy.factorial(n)
        yield Known("the Chu–Vandermonde identity", mass, (a, b))
    elif set(gammas.values()) == {-1}:
        a, b = offsets[-1] - 1, offsets[1] + n - 1
        mass = sympy.binomial(a + b, n) / (gamma(a + 1) * gamma(b + 1))
        yield Known("Vandermonde's identity", mass, (a + 1, b + 1))


def term_by_term(task: Task, _: Solver) -> Integrated | None:
    """A short sum is written out."""
    count = task.upper - task.lower + 1
    if not (task.support.integer and count.is_Integer and count <= _MOST_TERMS_WRITTEN):
        return None
    constant, varying = task.expander.split(task.integrand, Mul)
    core = task.of(Mul(*varying))
    return task.result(
        "Add the terms", constant * Add(*(core.at(task.lower + n) for n in range(count)))
    )


def by_faulhaber(task: Task, _: Solver) -> Integrated | None:
    rows = task.expander.polynomial(task.integrand)
    if not task.support.integer or rows is None or (task.upper - task.lower).is_infinite:
        return None
    sums = (
        (sympy.bernoulli(n + 1, task.upper + 1) - sympy.bernoulli(n + 1, task.lower)) / (n + 1)
        for n in range(len(rows))
    )
    return task.result("Use the sums of powers", Add(*map(Mul, rows, sums)))


def less_its_head(task: Task, solve: Solver) -> Integrated | None:
    """A sum that starts late is the whole sum less its first terms."""
    if not (task.support.integer and task.lower.is_Integer and 0 < task.lower <= _LONGEST_HEAD):
        return None
    head = Add(*(task.at(S(n)) for n in range(task.lower)))
    whole = task.of(task.integrand, lower=S.Zero)
    if head.has(S.ComplexInfinity, S.NaN) or (found := by_family(whole)) is None:
        return None
    reason = f"Take away the terms before {task.x} = {task.lower}"
    return task.result(reason, found.value - head, found.conditions, found.steps)
