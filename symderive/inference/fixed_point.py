"""Coordinate iteration: solve each variable's own equation in turn, with the others held."""

from __future__ import annotations

from typing import Any

import numpy as np

from symderive.core.errors import Unsupported
from symderive.inference.descent import End, descend
from symderive.inference.starts import default_starts
from symderive.inference.summit import Summit, examine
from symderive.inference.surface import Surface

_MOST_SWEEPS = 500


def _fails(reason: str) -> Unsupported:
    return Unsupported(
        f'The fixed-point iteration does not converge: {reason} Try method="numeric".'
    )


def _solved(surface: Surface, u: np.ndarray, name: str) -> np.ndarray:
    """The point at which one variable is best, given the others."""
    part, moved = surface.space.free.slices[name], u.copy()

    def evaluate(own: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        moved[part] = own
        f, g, h = surface.evaluate(moved)
        return f, g[part], h[part, part]

    end = descend(evaluate, u[part], None if surface.logs is None else surface.logs[part])
    if end.state == "runaway":
        raise _fails(f"with the others held, the density has no maximum in {name}.")
    moved[part] = end.u
    return moved


def contraction(surface: Surface, hessian: np.ndarray) -> float:
    """The factor by which one sweep multiplies the error: Gauss-Seidel's spectral radius."""
    later = np.zeros_like(hessian)
    for part in surface.space.free.slices.values():
        later[part, part.stop :] = hessian[part, part.stop :]
    units = np.where(hessian.diagonal(), np.abs(hessian.diagonal()), 1)[:, None] ** -0.5
    solved, later = ((each * units * units.T) for each in (hessian - later, later))
    return float(np.abs(np.linalg.eigvals(np.linalg.lstsq(solved, later)[0])).max())


def iterate(surface: Surface, start: Any) -> tuple[Summit, str]:
    """The mode, and a sentence on the rate. Raises `Unsupported` with the cause of a failure."""
    with np.errstate(all="ignore"):
        first = u = default_starts(surface)[0] if start is None else surface.space.start_at(start)
        for sweep in range(1, _MOST_SWEEPS + 1):
            before = u
            for name in surface.space.free.slices:
                u = _solved(surface, u, name)
            f, _, h = surface.evaluate(u)
            if not np.isfinite(h).all():
                raise _fails(f"in sweep {sweep} it leaves the domain of the density.")
            if np.abs(u).max() > 1e30:
                break
            move = np.abs(u - before)
            if np.all((move * np.abs(h.diagonal()) ** 0.5 < 1e-12) | (move <= 1e-14 * np.abs(u))):
                return _arrived(surface, End(u, f, h, "stalled", sweep), first)
        rate = contraction(surface, h)
    if rate > 1 or sweep < _MOST_SWEEPS:
        raise _fails(f"each sweep multiplies the error by {rate:.4g}, so the points run away.")
    raise _fails(
        f"the variables are so strongly coupled that each sweep keeps {rate:.6g} of the error, "
        f"and {_MOST_SWEEPS} sweeps were not enough."
    )


def _arrived(surface: Surface, end: End, start: np.ndarray) -> tuple[Summit, str]:
    summit = examine(surface, end, start)
    obstacles = {
        "saddle": "it stops at a saddle, where no one variable can improve the density.",
        "kink": "it stops at a kink or an edge, where no one variable can improve the density.",
        "unbounded": "the density grows without bound.",
        "at infinity": "the density keeps rising towards infinity.",
    }
    if summit.status in obstacles:
        raise _fails(obstacles[summit.status])
    rate = contraction(surface, end.hessian)
    return summit, f"Converged in {end.steps} sweeps, each of which keeps {rate:.3g} of the error."
