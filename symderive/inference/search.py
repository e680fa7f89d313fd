"""The numeric search for modes: where to start, and what to try when the quick way fails."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from symderive.core.errors import Divergent, InputError, Unsupported
from symderive.inference.algebra import one_thread
from symderive.inference.descent import End, descend, trust_region
from symderive.inference.summit import Summit, examine
from symderive.inference.surface import Surface

_MOST_CLIMBS = 12
# A search this long has wandered, and a second opinion is worth its cost.
_WANDERED = 25
_NO_MODE = ("unbounded", "at infinity")


def _is_cheap(surface: Surface) -> bool:
    size = surface.space.free.size
    return size <= 50 and surface.work * size < 100_000


def default_starts(surface: Surface, seed: int = 0) -> list[np.ndarray]:
    """The middle of the support, and the best of some points on many scales and among the data."""
    space, rng = surface.space, np.random.default_rng(seed)
    size, cheap = space.free.size, _is_cheap(surface)
    count = 512 if cheap else 16
    points = rng.standard_normal((count, size)) * 10 ** rng.uniform(-1, 1, (count, 1))
    wide = points[count // 2 :]
    wide *= 10 ** rng.uniform(-3, 3, wide.shape)
    data = [a for a in space.data.values.values() if a.ndim == 1 and a.dtype == float and a.size]
    if data:
        pool = np.concatenate([rng.choice(each, 64) for each in data])
        wide[::2] = np.where(
            rng.random(wide[::2].shape) < 0.6, rng.choice(pool, wide[::2].shape), wide[::2]
        )
    wide[:, space.bounded] = np.log(np.abs(wide[:, space.bounded]) + 1e-9)
    points[0] = 0
    values = surface.values(points)
    usable = np.flatnonzero(values < np.inf)
    if not usable.size:
        raise InputError(
            "The density is zero or undefined at every point tried.",
            "Give a start, and declare the support in `over`.",
        )
    ranked = usable[np.argsort(values[usable], kind="stable")]
    if not cheap:
        return list(points[list(dict.fromkeys([usable[0], ranked[0]]))])
    chosen = [usable[0], *ranked[:4], *ranked[4 : len(ranked) // 2 : len(ranked) // 8 + 1]]
    return list(points[list(dict.fromkeys(chosen))])


def _quick(surface: Surface, u: np.ndarray) -> End:
    steps = 0
    if surface.all_squares and surface.squares:
        end = descend(surface.squares.evaluate, u, surface.logs, 2 * _WANDERED, near=0.02)
        u, steps = end.u, end.steps
    end = descend(surface.evaluate, u, surface.logs)
    return end._replace(steps=end.steps + steps) if steps else end


def _patient(surface: Surface, u: np.ndarray, quick: End) -> Iterator[End]:
    if squares := surface.squares:
        # A region that is round in the declared units is the safer, and a scaled one the faster.
        yield (end := descend(surface.evaluate, squares.trust_region(u, 1.0), surface.logs))
        if end.state == "tired":
            yield descend(surface.evaluate, squares.trust_region(end.u, "jac"), surface.logs)
    if quick.state == "tired":
        further = trust_region(surface.evaluate, quick.u, surface.logs)
        yield descend(surface.evaluate, further, surface.logs)


def _into_the_corner(surface: Surface, summit: Summit, start: np.ndarray) -> Summit:
    """Newton's method sticks at the first kink that it meets, which is seldom the top."""
    from scipy.optimize import minimize

    u, smoothed = summit.u, False
    for evaluate in surface.smoothed():
        u, smoothed = descend(evaluate, u, surface.logs).u, True
    if not smoothed and len(u) <= 20:
        tight = {"xatol": 1e-11, "fatol": 1e-13, "adaptive": True, "maxfev": 1000 * len(u)}
        for _ in range(2):
            u = minimize(surface.values, u, method="Nelder-Mead", options=tight).x
    potential = float(surface.values(u))
    if not potential < summit.potential:
        return summit
    again = examine(surface, descend(surface.evaluate, u, surface.logs), start)
    if again.status != "kink" and again.potential <= potential + 1e-9:
        return again
    return summit._replace(u=u, potential=potential)


def _climb(surface: Surface, u: np.ndarray) -> list[Summit]:
    """The ends of the searches from one start. Of equally high ones, the first is preferred."""
    end = _quick(surface, u)
    summit = examine(surface, end, u)
    if summit.status == "interior" and end.steps < _WANDERED:
        return [summit]
    if summit.status == "flat":
        # Full steps slide along a ridge. Damped ones stop at its nearest point.
        nearest = examine(surface, descend(surface.evaluate, u, surface.logs, 100, 0, 1e-9), u)
        if nearest.status == "flat" and nearest.potential < summit.potential + 1e-7:
            summit = nearest
    others = [examine(surface, each, u) for each in _patient(surface, u, end)]
    best = _in_order([summit, *others] if summit.status == "flat" else [*others, summit])
    if best[0].status == "kink":
        best[0] = _into_the_corner(surface, best[0], u)
    return [best[0], *(each for each in best[1:] if each.status == "interior")]


def _in_order(summits: list[Summit]) -> list[Summit]:
    """Highest first. Heights that differ by rounding alone keep their order."""
    ordered, rest = [], list(summits)
    while rest:
        top = min(each.potential for each in rest)
        margin = 1e-7 + 1e-11 * abs(top) if np.isfinite(top) else 0
        ordered.append(
            rest.pop(next((k for k, s in enumerate(rest) if not s.potential > top + margin)))
        )
    return ordered


def _distinct(summits: list[Summit]) -> list[Summit]:
    kept = summits[:1]
    for each in summits[1:]:
        gaps = (each.u - other.u for other in kept)
        is_new = all(
            gap @ each.hessian @ gap > 1e-2 * min(1, abs(each.potential) or 1) for gap in gaps
        )
        if each.status == "interior" and is_new:
            kept.append(each)
    return kept


def _explored(surface: Surface, waiting: list[np.ndarray]) -> list[Summit]:
    found = []
    for _ in range(len(waiting) + _MOST_CLIMBS):
        for summit in _climb(surface, waiting.pop(0)):
            waiting += summit.exits
            found.append(summit)
        if not waiting:
            break
    return found


def search(surface: Surface, start: Any) -> tuple[list[Summit], Summit | None]:
    """The modes that were met, highest first, and any way to rise above them all for ever."""
    # The threads of a black box are its own affair.
    with np.errstate(all="ignore"), one_thread(surface.space.free.size if surface.joint else 0):
        if start is None:
            found = _explored(surface, default_starts(surface))
            # A poor start often ends on a plateau, which must not be taken for a ridge.
            for seed in (1, 2) if _is_cheap(surface) else ():
                if _in_order(found)[0].status in ("flat", "saddle", "unfinished"):
                    found += _explored(surface, default_starts(surface, seed)[1:] or [found[0].u])
            return _judged(surface, _in_order(found))
        found = _explored(surface, [u := surface.space.start_at(start)])
        if len(found) == 1 and found[0].status == "interior":
            return found, None
        if surface.values(u) == np.inf:
            raise InputError("The density is zero or undefined at the start.", "Choose another.")
        return _judged(surface, _in_order(found))


def _judged(surface: Surface, found: list[Summit]) -> tuple[list[Summit], Summit | None]:
    modes = [each for each in found if each.status not in (*_NO_MODE, "saddle", "unfinished")]
    highest = min(each.potential for each in modes) + 1e-6 if modes else np.inf
    above = next((s for s in found if s.status in _NO_MODE and not s.potential > highest), None)
    if above:
        # A point as high as the limit is on the way to it, where rounding hides the slope.
        modes = [
            s for s in modes if s.status == "interior" and s.potential > above.potential + 1e-6
        ]
    if above and not modes:
        way = heading_text(surface, above)
        raise Divergent(f"The density has no mode: it {rising_text(above)} as {way}.", way)
    if not modes or (found[0].status == "unfinished" and modes[0].status != "interior"):
        raise Unsupported("The search for a mode was still climbing when it ran out. Give a start.")
    return _distinct(modes), above


def rising_text(summit: Summit) -> str:
    return "grows without bound" if summit.status == "unbounded" else "keeps rising"


def heading_text(surface: Surface, summit: Summit) -> str:
    """Where the entries that move most are going, as in "tau → 0"."""
    space, heading = surface.space, summit.heading
    assert heading is not None
    pace = np.abs(heading)
    if summit.status == "unbounded" and (pace * space.bounded).max() > 12:
        pace = pace * space.bounded
    heading = np.where(pace >= 0.1 * pace.max(), heading / pace.max(), 0.0)
    u = np.where(space.bounded & (heading != 0), 0.0, summit.u)
    step = heading * np.where(space.bounded, 1, np.abs(u) + 1)
    here, near, far = space.to_declared(u + np.array([[0], [300], [600]]) * step)
    words = []
    for at in np.flatnonzero(here != far)[:4]:
        gone = abs(far[at] - near[at]) > 1e-6 * abs(near[at] - here[at])
        end = (
            ("∞" if far[at] > here[at] else "-∞")
            if gone
            else f"{far[at] * (abs(far[at]) > 1e-12):g}"
        )
        words.append(f"{space.declared.names[at]} → {end}")
    return " and ".join(words)
