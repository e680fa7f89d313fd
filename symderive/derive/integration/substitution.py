"""Changes of variable that bring a kernel nearer to a family."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import sympy
from sympy import Expr, Mul, S, oo

from symderive.core.arrays import parts, substitute
from symderive.core.families.statistics import LINEAR, LOG, PLACEHOLDER
from symderive.core.printing import to_text
from symderive.core.rational import simplest, size
from symderive.core.signs import is_nonnegative, side
from symderive.derive.expansion import EXP, Monomial, written
from symderive.derive.integration.ends import approach
from symderive.derive.integration.series import Unknown
from symderive.derive.integration.task import Integrated, Solver, Task
from symderive.derive.tidy import tidy

_LETTERS = "utswvz"


class Substitution(NamedTuple):
    """The new variable is `forward` of the old, and `task` is the same integral in it."""

    forward: Expr
    backward: Expr
    task: Task


def substitutions(task: Task, rising: bool = False) -> Iterator[Substitution]:
    """Monotone changes worth trying. With `rising`, σ² is preferred to 1/σ²."""
    new = task.unused(*_LETTERS)
    for forward, backward, way in _candidates(task, new, rising):
        with suppress(Unknown):
            yield _changed(task, forward, backward, new, way)


def _candidates(task: Task, new: Expr, rising: bool) -> Iterator[tuple[Expr, Expr, int]]:
    """The new variable in the old, the old in the new, and whether they rise together."""
    x, lower, upper = task.x, task.lower, task.upper
    bases = [pair for key in _inner_monomials(task.integrand, task) for pair in key]
    powers, rates = ([p for base, p in bases if base == wanted] for wanted in (LINEAR, EXP))
    if not task.support.integer:
        if rates and (rate := _common(rates)) and (way := side(rate, task.scope)):
            yield sympy.exp(rate * x), sympy.log(new) / rate, way
        if is_nonnegative(x, task.inside):
            if powers and (power := _common(powers)) and (way := side(power, task.scope)):
                if rising and way < 0 and power != -1:
                    power, way = -power, 1
                if rising and power == 1 and -1 in powers:
                    power, way = -power, -1
                if power != 1:
                    yield x**power, new ** (1 / power), way
            if any(base == LOG for base, _ in bases):
                yield sympy.log(x), sympy.exp(new), 1
    if lower != 0 and not lower.is_infinite:
        yield x - lower, new + lower, 1
    elif lower is -oo and not upper.is_infinite:
        yield upper - x, upper - new, -1
    if not task.support.integer and not (lower.is_infinite or upper.is_infinite):
        ratio = ((x - lower) / (upper - x), (lower + upper * new) / (1 + new))
        if any(base.kind == "log" and base.slots[0] == upper for base, _ in bases):
            log_odds = sympy.log(ratio[0]), ratio[1].xreplace({new: sympy.exp(new)})
            yield *log_odds, 1


def _inner_monomials(expr: Expr, task: Task) -> Iterator[Monomial]:
    """How the variable occurs inside exponentials, sums and functions. A bare power is free."""
    for factor in filter(task.expander.varies, Mul.make_args(expr)):
        base, power = factor.as_base_exp()
        if task.expander.varies(power):
            inner = [power]
        elif base.is_Mul or base.is_Pow:
            yield from _inner_monomials(base, task)
            continue
        else:
            inner = [base] if base.is_Add or isinstance(base, sympy.log) else list(base.args)
        if isinstance(base, sympy.cosh | sympy.sinh | sympy.sech | sympy.tanh):
            inner = [sympy.exp(2 * base.args[0])]
        for each in inner:
            yield from _opened(each, task)


def _opened(expr: Expr, task: Task) -> Iterator[Monomial]:
    for key in task.expander.terms(expr) if isinstance(expr, Expr) else ():
        for base, _ in key:
            if base.kind == "other":
                form = base.slots[0].xreplace({PLACEHOLDER: task.x})
                inside = form.args[0] if isinstance(form, sympy.log) else form
                yield from _inner_monomials(inside, task) if inside != expr or form.is_Pow else ()
        yield key


def _common(values: list[Expr]) -> Expr | None:
    """The largest step of which all the values are whole multiples, negative if they all are."""
    ratios = [simplest(value / values[0]) for value in values]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    step = values[0] * reduce(sympy.gcd, ratios)
    mixed = any(ratio < 0 for ratio in ratios)
    return -step if mixed and step.could_extract_minus_sign() else step


def _changed(task: Task, forward: Expr, backward: Expr, new: Expr, way: int) -> Substitution:
    lower, upper = image(forward, task)[::way]
    slope = S.One if task.support.integer else simplest(way * backward.diff(new))
    changed = task.of(task.at(backward) * slope, name=new.name, lower=lower, upper=upper)
    integrand = _unnested(changed.integrand, changed)
    return Substitution(
        forward, backward, Task(integrand, changed.support, task.scope, changed.depth)
    )


def _unnested(expr: Expr, task: Task) -> Expr:
    """Undo (t^(1/k))^k and its like, which SymPy leaves because it does not know the signs."""
    if not task.expander.varies(expr) or not expr.args:
        return expr
    if expr.is_Pow or isinstance(expr, sympy.exp | sympy.log):
        terms = task.expander.terms(expr)
        if len(terms) == 1 and all(base in (LINEAR, LOG) for key in terms for base, _ in key):
            ((key, weight),) = terms.items()
            return weight * written(key, task.x)
    return expr.func(*(_unnested(arg, task) for arg in expr.args))


def image(function: Expr, task: Task) -> list[Expr]:
    """The limits of a function at the two ends of the range. Raises `Unknown`."""
    ends = (task.lower, 1), (task.upper, -1)
    return [tidy(approach(task, end, way).limit(function), task.scope) for end, way in ends]


def by_substitution(task: Task, solve: Solver) -> Integrated | None:
    for forward, _, changed in substitutions(task):
        reason = f"Substitute {changed.x} = {to_text(forward, task.scope)}"
        if found := task.by_pieces(reason, [(S.One, changed)], solve):
            return found
    return None


def by_inner_function(task: Task, solve: Solver) -> Integrated | None:
    """∫ g(u(x)) u′(x) dx is ∫ g(u) du, for a smooth u that stands inside the integrand."""
    x, new = task.x, task.unused(*_LETTERS)
    smooth = (sympy.sin, sympy.cos, sympy.erf, sympy.erfc, sympy.atan, sympy.tanh)
    inner = [part for part in parts(task.integrand) if isinstance(part, smooth) and part.has(x)]
    for u in sorted(inner, key=size):
        line = task.expander.polynomial(u.args[0])
        if not line or len(line) != 2 or not (way := side(line[1], task.scope)):
            continue
        rest = tidy(task.integrand / u.diff(x), task.inside)
        if isinstance(u, sympy.sin | sympy.cos):
            partner = (sympy.cos if isinstance(u, sympy.sin) else sympy.sin)(u.args[0])
            rest = _by_partner(rest, partner, u, task)
        rest = substitute(rest, {u: new})
        limits = [
            u.func(way * end if end.is_infinite else line[0] + line[1] * end)
            for end in (task.lower, task.upper)
        ]
        if rest.has(x) or any(end.has(sympy.AccumBounds) for end in limits):
            continue
        if not (sign := side(limits[1] - limits[0], task.scope)) or limits[0] == limits[1]:
            continue
        lower, upper = limits[::sign]
        changed = task.of(rest, name=new.name, lower=lower, upper=upper)
        reason = f"Substitute {new} = {to_text(u, task.scope)}"
        if found := task.by_pieces(reason, [(S(sign), changed)], solve):
            return found
    return None


def _by_partner(expr: Expr, partner: Expr, u: Expr, task: Task) -> Expr:
    """Write a cosine by its sine, or the reverse: anywhere if it is positive, else if squared."""
    ends = [partner.args[0].xreplace({task.x: end}) for end in (task.lower, task.upper)]
    start = 0 if isinstance(partner, sympy.sin) else -sympy.pi / 2
    if all(end.is_number and start <= end <= start + sympy.pi for end in ends):
        return expr.xreplace({partner: sympy.sqrt(1 - u**2)})
    even = (
        part for part in parts(expr) if part.is_Pow and part.base == partner and part.exp.is_even
    )
    return expr.xreplace({part: (1 - u**2) ** (part.exp / 2) for part in even})
