"""A weight times a kernel: by parts, under the integral sign, and by known expectations."""

from __future__ import annotations

from dataclasses import replace

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.families.line import log_beta
from symderive.core.families.statistics import LINEAR, SQUARE
from symderive.core.rational import simplest
from symderive.core.scope import Declaration
from symderive.core.signs import is_positive
from symderive.derive.conditions import all_of, all_positive, nonzero
from symderive.derive.integration.task import Integrated, Solver, Task
from symderive.derive.kernels import as_single_waves
from symderive.derive.matching import Match, by_family, match
from symderive.derive.tidy import exp_of

_HIGHEST_DERIVATIVE = 8
# These have no closed derivative in some argument.
_OPAQUE = (
    sympy.besselk,
    sympy.lowergamma,
    sympy.uppergamma,
    sympy.expint,
    sympy.betainc,
    sympy.Abs,
    sympy.Piecewise,
    sympy.zeta,
)


def by_parts(task: Task, solve: Solver) -> Integrated | None:
    """A polynomial P times exp(q), for q of degree two at most.

    Repeated integration by parts finds Q and c with P = Q′ + Q q′ + c.
    """
    constant, varying = task.expander.split(task.integrand, Mul)
    weights = [each for each in varying if task.expander.polynomial(each) is not None]
    core = task.of(Mul(*(each for each in varying if each not in weights)))
    rows = task.expander.polynomial(Mul(*weights))
    kernel = core.kernel
    if task.support.integer or not rows or not kernel or not (q := kernel.only(LINEAR, SQUARE)):
        return None
    if q[1] and len(rows) == 1:
        return None
    boundary, left = _reduced(rows, q[0], q[1], task.x)
    decay = [
        -(q[1] or way * q[0]) for end, way in ((task.lower, -1), (task.upper, 1)) if end.is_infinite
    ]
    needs = [all_positive((*kernel.assumed, *decay), task.scope)]
    needs += [nonzero(q[1] or q[0], task.scope)] if any(q) else []
    whole = boundary * core.integrand
    ends = ((task.lower, -1), (task.upper, 1))
    edges = Add(*(way * whole.xreplace({task.x: e}) for e, way in ends if not e.is_infinite))
    rest = solve(core) if left != 0 else Integrated(S.Zero)
    if rest is None:
        return None
    conditions = all_of([*needs, rest.conditions], task.scope)
    reason = "Integrate by parts until no power is left" if any(q) else "Integrate each power"
    value = constant * (edges + left * rest.value)
    if left == 0:
        return task.result(reason, value, conditions)
    first = task.step(reason, constant * (edges + left * core.stated), conditions)
    return task.result("Put this back", value, conditions, [first, *rest.steps])


def _reduced(rows: list[Expr], linear: Expr, square: Expr, x: Expr) -> tuple[Expr, Expr]:
    if linear == 0 and square == 0:
        return Add(*(row * x ** (n + 1) / (n + 1) for n, row in enumerate(rows))), S.Zero
    rows, found = [*rows], []
    drop = 1 if square else 0
    for n in range(len(rows) - 1 - drop, -1, -1):
        coefficient = simplest(rows[n + drop] / (2 * square if square else linear))
        found.append(coefficient * x**n)
        if square:
            rows[n] -= linear * coefficient
        if n:
            rows[n - 1] -= n * coefficient
    return Add(*found), simplest(rows[0]) if square else S.Zero


def under_the_integral(task: Task, solve: Solver) -> Integrated | None:
    """∫ Tⁿ f is the n-th derivative at 0 of ∫ exp(θT) f, for T the variable or a log."""
    for factor in Mul.make_args(task.integrand):
        weight, order = factor.as_base_exp()
        if not (order.is_Integer and 0 < order <= _HIGHEST_DERIVATIVE):
            continue
        if weight != task.x and not (isinstance(weight, sympy.log) and weight.has(task.x)):
            continue
        tilt = task.unused("theta", "lambda")
        tilted = task.of(task.integrand / factor * exp_of(tilt * weight))
        if (found := _near_zero(tilted, tilt, solve)) is None:
            continue
        conditions = _at_zero(found.conditions, tilt, task)
        value = found.value.replace(sympy.beta, lambda a, b: exp_of(log_beta(a, b)))
        if any(each.has(tilt) for each in value.atoms(*_OPAQUE)):
            continue
        value = value.diff(tilt, order).xreplace({tilt: S.Zero})
        reason = f"Differentiate under the {'sum' if task.support.integer else 'integral'} sign"
        times = "once" if order == 1 else f"{order} times"
        if result := task.result(
            f"{reason}, {times}, at {tilt} = 0", value, conditions, found.steps
        ):
            return result
    return None


def _near_zero(tilted: Task, tilt: Expr, solve: Solver) -> Integrated | None:
    declared = Declaration(tilt.name)
    scope = replace(tilted.scope, parameters=(*tilted.scope.parameters, declared))
    return solve(replace(tilted, scope=scope))


def _at_zero(conditions: Basic, tilt: Expr, task: Task) -> Basic:
    """Strict inequalities that hold at θ = 0 hold near it, which is all a derivative needs."""
    found = []
    for part in sympy.And.make_args(conditions):
        if isinstance(part, sympy.Gt | sympy.Lt):
            found.append(all_positive([(part.gts - part.lts).xreplace({tilt: 0})], task.scope))
        else:
            found.append(part.xreplace({tilt: S.Zero}))
    return all_of(found, task.scope)


def by_known_expectation(task: Task, solve: Solver) -> Integrated | None:
    """A wave or an error function of a line, times a family whose mean of that is known."""
    varying = task.expander.split(task.integrand, Mul)[1]
    waves = [each for each in varying if isinstance(each.as_base_exp()[0], sympy.sin | sympy.cos)]
    if waves and (len(waves) > 1 or waves[0].is_Pow):
        summed = as_single_waves(Mul(*waves), task.x)
        if summed != Mul(*waves):
            rest = task.integrand / Mul(*waves)
            pieces = [(S.One, task.of(rest * term)) for term in Add.make_args(summed)]
            return task.by_pieces("Write the product of waves as a sum", pieces, solve)
    for weight in varying:
        if not isinstance(weight, sympy.sin | sympy.cos | sympy.erf | sympy.erfc):
            continue
        line = task.expander.polynomial(weight.args[0])
        rest = task.of(task.integrand / weight)
        found = match(rest) if line and len(line) == 2 else None
        if not (line and found) or (mean := _mean_of(weight, line, found, task)) is None:
            continue
        if mass := by_family(rest):
            reason = f"Use the mean of {weight.func.__name__} under a {found.family.name}"
            return task.result(reason, mass.value * mean, mass.conditions, mass.steps)
    return None


def _mean_of(weight: Expr, line: list[Expr], found: Match, task: Task) -> Expr | None:
    (phase, slope), p, name = line, found.parameters, found.family.name
    if isinstance(weight, sympy.erf | sympy.erfc):
        if name != "Normal":
            return None
        return weight.func(
            (phase + slope * p["mean"]) / sympy.sqrt(1 + 2 * slope**2 * p["variance"])
        )
    if name == "Normal":
        size, angle = sympy.exp(-(slope**2) * p["variance"] / 2), slope * p["mean"]
    elif name == "Laplace":
        size, angle = 1 / (1 + (slope * p["scale"]) ** 2), slope * p["location"]
    elif name == "StudentT" and p["df"] == 1:
        size, angle = sympy.exp(-abs(slope) * p["scale"]), slope * p["location"]
    elif name == "Gamma":
        ratio, shift = slope / p["rate"], slope * found.shift
        size, angle = (1 + ratio**2) ** (-p["shape"] / 2), p["shape"] * sympy.atan(ratio) + shift
        if p["shape"].is_Integer:
            return size * sympy.expand_trig(weight.func(phase + angle))
    elif name == "VonMises" and slope.is_Integer:
        size = sympy.besseli(abs(slope), p["concentration"]) / sympy.besseli(0, p["concentration"])
        angle = slope * p["location"]
    elif name == "Uniform":
        half = slope * (p["upper"] - p["lower"]) / 2
        size, angle = sympy.sin(half) / half, slope * (p["upper"] + p["lower"]) / 2
        if not is_positive(slope**2, task.scope):
            return None
    else:
        return None
    return size * weight.func(phase + angle)
