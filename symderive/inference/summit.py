"""What kind of point a descent has reached, judged so that no choice of units matters."""

from __future__ import annotations

from math import isfinite
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from symderive.inference.descent import End
from symderive.inference.entries import Named
from symderive.inference.surface import Surface

Status = Literal[
    "interior",
    "boundary",
    "flat",
    "degenerate",
    "kink",
    "unbounded",
    "at infinity",
    "saddle",
    "unfinished",
]
# Where an eigenvalue of the Hessian, scaled to a unit diagonal, counts as zero or is in doubt.
_ZERO, _DOUBTFUL = 3e-14, 1e-9
_LENGTHS = np.geomspace(1e-7, 1e4, 34)


class Summit(NamedTuple):
    """A point in free coordinates, and the curvature there.

    `covariance` inverts `hessian` in every direction but the columns of `null`. `heading` is the
    way to the boundary or to infinity. A saddle, an unfinished search, or the turn of a ridge has
    `exits` from which to go on.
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
    u, h = end.u, end.hessian
    if end.state == "converged" and surface.joint and not surface.may_break:
        covariance = dposv(h, surface.identity)[1]
        variances = covariance.diagonal()
        # A long descent may have followed a slope until it was lost in rounding.
        if variances.dot(h.diagonal()) < 1 / _DOUBTFUL and (
            (end.steps < 15 and min((u * u * h.diagonal()).tolist()) > 1e-6)
            or not (_wide(u, variances).any() or _hollow(surface, u, end.potential, h).any())
        ):
            return Summit(u, end.potential, "interior", h, covariance)
    unknown = np.full((len(u), len(u)), np.nan)
    if np.isnan(end.potential):
        return Summit(u, np.inf, "unfinished", unknown, unknown)
    gone = Summit(
        u, end.potential, "unbounded", unknown, unknown, heading=u - start * (u != start).any()
    )
    if end.state == "runaway" and not np.abs(surface.evaluate(u)[1] * u).max() < 1e-3:
        return gone
    u, (f, g, h) = _polished(surface, u)
    f = end.potential if np.isnan(f) else f
    error = surface.hessian_error(u)
    kink = Summit(u, f, "kink", h, unknown)
    # Rounding ends a fall into a funnel, with the slope of its log coordinate undiminished.
    falling = surface.space.bounded & (np.abs(u - start) > 12) & ~(np.abs(g) < 0.01)
    if surface.logs is not None and not np.isfinite(surface.space.to_declared(u)).all():
        return gone._replace(potential=f, status="at infinity")
    if not np.isfinite(h + error).all() or not np.isfinite(g).all():
        return gone._replace(potential=f) if falling.any() else kink
    solid = ~_hollow(surface, u, f, h)
    root, null = split(h * solid * solid[:, None], error)
    if exits := _exits(surface, u, f, null):
        return kink._replace(status="saddle", exits=exits)
    is_pulled = np.abs(g @ root).max(initial=0) > 0.01
    if falling.any() and (null.size or is_pulled):
        return gone
    if is_pulled and end.state == "tired":
        is_smooth = surface.joint and not surface.may_break
        if is_smooth or surface.values(u - 1e-3 * root @ (g @ root)) < f:
            return kink._replace(status="unfinished", exits=(u,))
    if is_pulled or _has_kink(surface, u, g, h, root, null):
        return kink
    return _by_curvature(surface, kink, g, Split(root, null))


def _wide(u: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return (variances > 1e6 * u * u) & (u != 0)


def _hollow(surface: Surface, u: np.ndarray, f: float, h: np.ndarray) -> np.ndarray:
    """The coordinates at zero whose curvature is only rounding, as of b on a ring a² + b² = 1.

    Scaling to a unit diagonal hides them, but the density falls far sooner than they promise.
    """
    hollow = (u * u * h.diagonal() < 1e-12) & (h.diagonal() > 0) & ~surface.space.bounded
    if hollow.any():
        steps = 1e-4 * surface.identity[hollow] / np.sqrt(h.diagonal()[hollow, None])
        hollow[hollow] = np.minimum(surface.values(u + steps), surface.values(u - steps)) > f + 1e-4
    return hollow


def _by_curvature(surface: Surface, at: Summit, g: np.ndarray, directions: Split) -> Summit:
    """Sort a stationary point that has nothing higher nearby."""
    u, step = at.u, -directions.root @ (g @ directions.root)
    root, unsteady = _steady(surface, u, g, step, directions.root)
    null = np.hstack([directions.null, unsteady])
    found = at._replace(status="flat", covariance=root @ root.T, null=null)
    variances = (directions.root**2).sum(axis=1)
    if limit := _limit(surface, found, step * bool(unsteady.size), _wide(u, variances)):
        return limit
    if not null.size:
        return found._replace(status="interior", null=None)
    along = [v for way in null.T if (v := _on_ridge(surface, found, root, way)) is not None]
    if len(along) == null.shape[1]:
        # Where a ridge turns, its tangent leaves out a coordinate that does move along it.
        still = np.abs(null).max(axis=1) <= 1e-6 * variances**0.5
        turns = (v for v in along if (np.abs(v - u) > 0.01 * variances**0.5)[still].any())
        exits = tuple(turns)[:1]
        return found._replace(status="saddle", exits=exits) if exits else found
    # Newton's steps towards a peak without curvature form a geometric series.
    _, slope, curvature = surface.evaluate(u + step)
    ratio = -(slope @ step) / max(step @ curvature @ step, 1e-300)
    top = u + step / (1 - ratio) if 0 < ratio < 0.95 else u
    return found._replace(status="degenerate", u=top if surface.values(top) <= at.potential else u)


def _polished(surface: Surface, u: np.ndarray) -> tuple[np.ndarray, tuple]:
    """Full Newton steps while they shrink the gradient, which outlasts noise in the values."""
    best, least = (u, surface.evaluate(u)), np.inf
    f, g, h = best[1]
    for _ in range(6):
        if not (np.isfinite(h).all() and f <= best[1][0] + 0.01):
            break
        root = split(h).root
        pull = float(np.linalg.norm(g @ root))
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


def _headings(
    surface: Surface, u: np.ndarray, step: np.ndarray, wide: np.ndarray
) -> list[np.ndarray]:
    """Ways in which the search may have been going on for ever."""
    space = surface.space
    emptying = np.where(space.bounded & (np.abs(step) > 0.05), step, 0.0)
    for each in space.declared.variables:
        if each.structure == "simplex":
            weights = Named(space.declared, space.to_declared(u))[each.name]
            small = 1.0 * (weights < 1e-9)
            emptying[space.free.slices[each.name]] = (small[..., -1:] - small[..., :-1]).ravel()
    moving = np.where(np.abs(step) > 1e-4 * np.abs(u), step, 0.0)
    far_out = np.where(space.bounded & (np.abs(u) > 20), np.sign(u), 0.0)
    found = emptying, far_out, moving, np.where(wide, u, 0.0)
    return [each for each in found if each.any()]


def _limit(surface: Surface, found: Summit, step: np.ndarray, wide: np.ndarray) -> Summit | None:
    """The summit as a limit on the boundary or at infinity, if some way on never leads down."""
    u, space = found.u, surface.space
    level = found.potential + _tolerance(found.potential)
    for heading in _headings(surface, u, step, wide):
        in_logs = not heading[~space.bounded].any()
        heading = heading / np.abs(heading).max() if in_logs else heading
        lengths = np.array([5.0, 40, 200]) if in_logs else np.geomspace(1, 1e26, 27)
        ahead = surface.values(u + lengths[:, None] * heading)
        behind = surface.values(u - 3 * lengths[:, None] * heading)
        # Far ahead the map may round to the boundary itself, where the formula is undefined.
        falls = np.isfinite(ahead) & (
            ahead > level + 1e-13 * np.nan_to_num(behind, posinf=0) * (not in_logs)
        )
        falls[0] |= ahead[0] == np.inf
        if falls.any() or not behind.max() > level:
            continue
        near, far = space.to_declared(u + np.array([[20], [40]]) * heading)
        if not in_logs or np.any(np.abs(far) > 2 * np.abs(near) + 1e-300):
            return found._replace(status="at infinity", heading=heading)
        return _held(surface, found._replace(status="boundary", heading=heading))
    return None


def _held(surface: Surface, found: Summit) -> Summit:
    """The curvature of the other coordinates, with those that go to the boundary held there."""
    assert found.null is not None and found.heading is not None
    if any(each.structure for each in surface.space.declared.variables):
        return found if found.null.size else found._replace(null=found.heading[:, None])
    held, rest = (surface.identity[:, each] for each in (found.heading != 0, found.heading == 0))
    if not rest.size:
        return found._replace(null=held)
    root, null = (rest @ each for each in split(rest.T @ found.hessian @ rest))
    g = surface.evaluate(found.u)[1]
    root, unsteady = _steady(surface, found.u, g, -root @ (g @ root), root)
    return found._replace(covariance=root @ root.T, null=np.hstack([held, null, unsteady]))


def _on_ridge(
    surface: Surface, found: Summit, root: np.ndarray, direction: np.ndarray
) -> np.ndarray | None:
    """Another point of a ridge, straight or curved, that runs this way from the summit, or None."""
    for length in (0.3, -0.3, 0.1):
        u = found.u + length * _unit(direction, found.u)
        for _ in range(12):
            f, g, h = surface.evaluate(u)
            if f <= found.potential + _tolerance(f) and isfinite(f):
                return u
            if not root.size or not np.isfinite(h).all():
                break
            u = u - root @ np.linalg.lstsq(root.T @ h @ root, g @ root)[0]
    return None
