"""What kind of point a descent has reached, judged so that no choice of units matters."""

from __future__ import annotations

from math import isfinite
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from symderive.inference.descent import End, has_left
from symderive.inference.surface import Surface

Status = Literal[
    "interior", "boundary", "flat", "degenerate", "kink", "unbounded", "at infinity", "saddle"
]
# Eigenvalues of the Hessian scaled to a unit diagonal: zero below one, and in doubt below the other.
_ZERO, _DOUBTFUL = 3e-14, 1e-9
_LENGTHS = np.geomspace(1e-7, 1e4, 34)


class Summit(NamedTuple):
    """A point in free coordinates, and the curvature there.

    `covariance` inverts `hessian` in every direction but the columns of `null`. `heading` is the
    way to the boundary or to infinity. A saddle has `exits`, which are higher points.
    """

    u: np.ndarray
    potential: float
    status: Status
    hessian: np.ndarray
    covariance: np.ndarray
    null: np.ndarray | None = None
    heading: np.ndarray | None = None
    exits: tuple[np.ndarray, ...] = ()


class Split(NamedTuple):
    """Directions of unit curvature, and directions of none or less."""

    root: np.ndarray
    null: np.ndarray


def split(hessian: np.ndarray, error: np.ndarray | float = 0.0) -> Split:
    curvatures = np.abs(hessian.diagonal())
    units = np.where(curvatures > 1e-290, curvatures, 1.0) ** -0.5
    scale = units * units[:, None]
    spectrum, vectors = np.linalg.eigh(hessian * scale)
    blur = np.einsum("ik,ik->k", np.abs(vectors), (error * scale) @ np.abs(vectors))
    kept = spectrum > _ZERO * max(spectrum[-1], 1) + blur
    directions = vectors * units[:, None]
    return Split(directions[:, kept] / np.sqrt(spectrum[kept]), directions[:, ~kept])


def examine(surface: Surface, end: End, start: np.ndarray) -> Summit:
    if end.state == "converged" and surface.joint and not surface.may_break:
        h = end.hessian
        covariance = dposv(h, surface.identity)[1]
        if covariance.diagonal().dot(h.diagonal()) < 1 / _DOUBTFUL:
            return Summit(end.u, end.potential, "interior", h, covariance)
    u = end.u
    unknown = np.full((len(u), len(u)), np.nan)
    gone = Summit(u, end.potential, "unbounded", unknown, unknown, heading=u - start)
    if end.state == "runaway" or has_left(u, surface.logs):
        return gone
    u, (f, g, h) = _polished(surface, u)
    error = surface.hessian_error(u)
    kink = Summit(u, f, "kink", h, unknown)
    if not np.isfinite(h + error).all() or not np.isfinite(g).all():
        return kink
    root, null = split(h, error)
    if exits := _exits(surface, u, f, null):
        return kink._replace(status="saddle", exits=exits)
    if surface.logs is not None and (null.size or np.abs(g @ root).max() > 0.01):
        # Rounding ends a fall into a funnel, with the slope of its log coordinate undiminished.
        if (surface.logs & (np.abs(u - start) > 12) & (np.abs(g) > 0.01)).any():
            return gone
    if np.abs(g @ root).max(initial=0) > 0.01 or _has_kink(surface, u, g, h, root, null):
        return kink
    step = -root @ (g @ root)
    root, unsteady = _steady(surface, u, g, step, root)
    null = np.hstack([null, unsteady])
    if not null.size:
        return Summit(u, f, "interior", h, root @ root.T)
    found = Summit(u, f, "flat", h, root @ root.T, null)
    if unsteady.size and (drifting := _drift(surface, found, step)):
        return drifting
    if all(_is_level(surface, found, root, direction) for direction in null.T):
        return found
    return found._replace(status="degenerate")


def _polished(surface: Surface, u: np.ndarray) -> tuple[np.ndarray, tuple]:
    """Full Newton steps while they shrink the gradient, which outlasts noise in the values."""
    best, least = (u, surface.evaluate(u)), np.inf
    f, g, h = best[1]
    for _ in range(6):
        if not (np.isfinite(h).all() and f <= best[1][0] + 0.01):
            break
        root = split(h).root
        pull = np.linalg.norm(g @ root)
        if not pull < least / 2:
            break
        best, least = (u, (f, g, h)), pull
        if pull < 1e-12 or pull > 1:
            break
        u = u - root @ (g @ root)
        f, g, h = surface.evaluate(u)
    return best


def _unit(direction: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The direction, as long as the point is large."""
    return direction / np.abs(direction / np.maximum(np.abs(u), 1)).max()


def _tolerance(potential: float) -> float:
    return 1e-8 + 1e-11 * abs(potential)


def _exits(surface: Surface, u: np.ndarray, f: float, null: np.ndarray) -> tuple[np.ndarray, ...]:
    """The nearest low point on each side, along the first direction that leads down."""
    for direction in null.T[:8]:
        exits = []
        for sign in (1, -1):
            points = u + sign * _LENGTHS[:, None] * _unit(direction, u)
            values = surface.values(points)
            lower = values < f - _tolerance(f) * (1 + _LENGTHS)
            turning = lower & (np.append(values[1:], np.inf) >= values)
            if turning.any():
                exits.append(points[turning.argmax()])
        if exits:
            return tuple(exits)
    return ()


def _has_kink(
    surface: Surface,
    u: np.ndarray,
    g: np.ndarray,
    h: np.ndarray,
    root: np.ndarray,
    null: np.ndarray,
) -> bool:
    """Whether the gradient jumps, or still points down where there is no curvature to stop it."""
    if any(abs(g @ _unit(direction, u)) > 1e-3 for direction in null.T):
        return True
    if not surface.may_break:
        return False
    directions = np.hstack([root, *(1e-3 * _unit(each, u)[:, None] for each in null.T)])
    nudge = 1e-7 * directions @ np.random.default_rng(0).uniform(0.5, 1, directions.shape[1])
    for move in (nudge, -nudge):
        f, moved, _ = surface.evaluate(u + move)
        if not (isfinite(f) and np.abs((moved - g - h @ move) @ directions).max() < 1e-5):
            return True
    return False


def _steady(
    surface: Surface, u: np.ndarray, g: np.ndarray, step: np.ndarray, root: np.ndarray
) -> Split:
    """Set aside the directions whose curvature is an accident of rounding or of where we stopped.

    At a true peak one more Newton step leaves the Hessian as it is. On the way to a boundary, or
    to the top of a quartic, every step takes a fixed share off it.
    """
    if not root.size:
        return Split(root, root)
    h = surface.evaluate(u + step)[2]
    if not np.isfinite(h).all():
        return Split(root, root[:, :0])
    ratios, turns = np.linalg.eigh(root.T @ h @ root)
    changed = np.abs(ratios - 1) > 0.1
    if changed.any():
        root, null = root @ turns[:, ~changed], root @ turns[:, changed]
    else:
        null = root[:, :0]
    # Summing many terms can leave a small eigenvalue where the gradient shows there is none.
    doubtful = np.flatnonzero(np.abs(h.diagonal()) @ root**2 > 1 / _DOUBTFUL)
    slopes = [surface.evaluate(u + 1e-3 * root[:, k])[1] - g for k in doubtful]
    level = [k for k, slope in zip(doubtful, slopes, strict=True) if abs(slope @ root[:, k]) < 2e-4]
    return Split(np.delete(root, level, axis=1), np.hstack([null, root[:, level]]))


def _drift(surface: Surface, found: Summit, step: np.ndarray) -> Summit | None:
    """The summit as a limit, if the steps never shrink: on the boundary, or at infinity."""
    u, space = found.u, surface.space
    heading = np.where(space.bounded & (np.abs(step) > 0.05), step, 0.0)
    if heading.any():
        near, far = (space.to_declared(u + length * heading) for length in (20, 40))
        finite = np.all(np.abs(far) <= 2 * np.abs(near) + 1e-300)
        return found._replace(status="boundary" if finite else "at infinity", heading=heading)
    relative = np.abs(step) / np.maximum(np.abs(u), 1e-300)
    heading = np.where(relative > 1e-4, step, 0.0)
    values = surface.values(u + np.geomspace(1e2, 1e9, 8)[:, None] * heading)
    rises = np.isfinite(values) & (values > found.potential + _tolerance(found.potential))
    behind = surface.values(u - np.array([[1e2], [1e4]]) * heading).max()
    if heading.any() and not rises.any() and behind > found.potential + 1e-6:
        return found._replace(status="at infinity", heading=heading)
    return None


def _is_level(surface: Surface, found: Summit, root: np.ndarray, direction: np.ndarray) -> bool:
    """Whether a ridge, straight or curved, runs this way at the height of the summit."""
    for length in (0.3, -0.3, 0.1):
        u = found.u + length * _unit(direction, found.u)
        for _ in range(12):
            f, g, h = surface.evaluate(u)
            if f <= found.potential + _tolerance(f) and isfinite(f):
                return True
            if not root.size or not np.isfinite(h).all():
                break
            u = u - root @ np.linalg.lstsq(root.T @ h @ root, g @ root)[0]
    return False
