"""Going down a potential: a lean damped Newton loop, and SciPy's trust regions for hard cases."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from math import inf, isfinite
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

# The potential, its gradient and its Hessian.
Evaluate = Callable[[np.ndarray], tuple[Any, np.ndarray, np.ndarray]]
# Past this, a coordinate or the potential has left for infinity. A log coordinate needs its log.
HUGE, HUGE_LOG = 1e60, 300.0
_ROUNDING = 1e-15


class End(NamedTuple):
    """Where a descent stopped. It has "converged" if Newton's steps left the curvature fixed."""

    u: np.ndarray
    potential: float
    hessian: np.ndarray
    state: Literal["converged", "stalled", "runaway", "tired"]
    steps: int


def descend(
    evaluate: Evaluate,
    u: np.ndarray,
    logs: np.ndarray | None,
    most_steps: int = 100,
    near: float = 0.0,
    least_damping: float = 0.0,
) -> End:
    """Newton's method, damped in each coordinate's own units when a full step fails.

    `logs` marks the coordinates that are logarithms, whose steps are kept short. With `near`, it
    stops once a full step would gain less than that fraction of the potential.
    """
    f, g, h = evaluate(u)
    size = min(abs(f), 1.0) if abs(f) > 1e-30 else 1.0
    damping, last_damping, idle, last_gain = least_damping, 1e-3, 0, inf
    pivots = units = None
    for count in range(most_steps):
        factor, step, failed = dposv(h, g)
        gain = inf if failed else g.dot(step) / 2
        if gain < near * f:
            return End(u - step, f, h, "converged", count)
        if gain < 1e-12 * size and pivots is not None:
            changes = (factor.diagonal() / pivots.diagonal()).tolist()
            if min(changes) > 1 - 1e-5 and max(changes) < 1 + 1e-5:
                return End(u - step, f, h, "converged", count)
        full = not (failed or damping)
        if not full:
            curvatures = np.abs(h.diagonal())
            units = curvatures if units is None else np.maximum(curvatures, units / 2)
            step, damping = _damped(g, h, u, units, damping or last_damping)
        if logs is not None and (excess := (np.abs(step) * logs / (4 + np.abs(u) / 4)).max()) > 1:
            step, full = step / excess, False
        if not full:
            gain = g.dot(step) - step.dot(h.dot(step)) / 2
        if not isfinite(gain) or (gain < 1e-24 * size and (pivots is not None or not full)):
            return End(u, f, h, "stalled", count)
        trial = u - step
        new = evaluate(trial)
        drop, rounding = f - new[0], _ROUNDING * abs(f)
        if drop == inf:
            return End(trial, -inf, h, "runaway", count)
        # A gain too small for the values to show is taken on trust.
        if drop > 0.01 * gain or (
            gain < 1e4 * rounding + 1e-14 * size and drop > -1e-9 * size - 1e4 * rounding
        ):
            idle = idle + 1 if drop <= rounding and gain > last_gain / 2 else 0
            u, (f, g, h), pivots, last_gain = trial, new, factor if full else None, gain
            if damping and drop > 0.5 * gain:
                last_damping = max(damping / 5, 1e-15)
                damping = max(last_damping * (abs(drop - gain) > 0.1 * gain), least_damping)
            if count > 8 and (f < -(HUGE**2) or has_left(u, logs)):
                return End(u, f, h, "runaway", count)
        else:
            idle += gain < 1e4 * rounding
            damping, pivots = 8 * damping or last_damping, None
        if idle > 3 or damping > 1e20:
            return End(u, f, h, "stalled", count)
    return End(u, f, h, "tired", most_steps)


def has_left(u: np.ndarray, logs: np.ndarray | None) -> bool:
    sizes = np.abs(u)
    return bool(sizes.max() > HUGE or (logs is not None and (sizes * logs).max() > HUGE_LOG))


def _damped(
    g: np.ndarray, h: np.ndarray, u: np.ndarray, units: np.ndarray, damping: float
) -> tuple[np.ndarray, float]:
    """A step from the least damping, at or above the one given, that makes the model convex."""
    if not units.all():
        # With no curvature, the first try moves a coordinate by about its own size.
        units = np.where(units, units, 1e3 * np.abs(g) / np.maximum(np.abs(u), 1) + 1e-290)
    while damping < 1e30:
        shifted = h.copy()
        shifted.ravel()[:: len(g) + 1] += damping * units
        _, step, failed = dposv(shifted, g)
        if not failed:
            return step, damping
        damping *= 4
    return g * np.nan, damping


def trust_region(
    evaluate: Evaluate, u: np.ndarray, logs: np.ndarray | None, most_steps: int
) -> np.ndarray:
    """SciPy's nearly exact trust region, in the units of the curvature at the start."""
    from scipy.optimize import minimize

    curvatures = np.abs(evaluate(u)[2].diagonal())
    units = np.minimum(curvatures**-0.5, 1e3 * np.maximum(np.abs(u), 1))
    last: dict[bytes, tuple[Any, ...]] = {}

    def scaled(z: np.ndarray) -> tuple[Any, ...]:
        if z.tobytes() not in last:
            f, g, h = evaluate(u + units * z)
            found = f, g * units, h * units * units[:, None]
            usable = isfinite(f) and np.abs(found[2]).max() + np.abs(found[1]).max() < HUGE**2
            last.clear()
            last[z.tobytes()] = found if usable else (inf, np.ones(len(z)), np.eye(len(z)))
        return last[z.tobytes()]

    reached = [u]

    def record(z: np.ndarray) -> None:
        reached[0] = u + units * z
        if has_left(reached[0], logs):
            raise StopIteration

    # SciPy's subproblem ends in this error when no shift makes the Hessian factorise.
    with suppress(UnboundLocalError):
        minimize(
            lambda z: scaled(z)[:2],
            np.zeros(len(u)),
            method="trust-exact",
            jac=True,
            hess=lambda z: scaled(z)[2],
            callback=record,
            options={"gtol": 1e-8, "maxiter": most_steps, "max_trust_radius": HUGE},
        )
    return reached[0]
