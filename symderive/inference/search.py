"""The numeric search for modes, and what it tries when the quick way fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from symderive.core.errors import Divergent, InputError, Unsupported
from symderive.inference.algebra import one_thread
from symderive.inference.descent import End, descend, trust_region
from symderive.inference.starts import default_starts, hops, is_cheap
from symderive.inference.summit import Summit, examine
from symderive.inference.surface import Surface

_MOST_CLIMBS = 12
# A search this long has wandered, and a second opinion is worth its cost.
_WANDERED = 25
# The evaluations that a trust region may spend on one of many guesses, and on the best start.
_GUESS, _IN_EARNEST = 100, 3000
# A mode this far below in log density holds no mass, and is left to `Mode.others`.
NEGLIGIBLE_DROP = 50
_ROUNDS, _HOPS = 12, 32
_ADRIFT = ("flat", "saddle", "unfinished", "at infinity")
_NO_MODE = ("unbounded", "at infinity")


def _quick(surface: Surface, u: np.ndarray, most_steps: int = 100) -> End:
    steps = 0
    if surface.all_squares and surface.squares:
        end = descend(surface.squares.evaluate, u, surface.logs, 2 * _WANDERED, near=0.02)
        u, steps = end.u, end.steps
    end = descend(surface.evaluate, u, surface.logs, most_steps)
    return end._replace(steps=end.steps + steps) if steps else end


def _patient(surface: Surface, u: np.ndarray, quick: End, effort: int) -> Iterator[End]:
    if squares := surface.squares:
        # A region that is round in the declared units is the safer, and a scaled one the faster.
        yield (end := descend(surface.evaluate, squares.trust_region(u, 1.0, effort), surface.logs))
        if end.state == "tired":
            yield descend(
                surface.evaluate, squares.trust_region(end.u, "jac", effort), surface.logs
            )
    if quick.state == "tired":
        further = trust_region(surface.evaluate, quick.u, surface.logs, effort // 5)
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


def _climb(surface: Surface, u: np.ndarray, end: End, effort: int) -> list[Summit]:
    """The ends of the searches from one start. Of equally high ones, the first is preferred."""
    summit = examine(surface, end, u)
    if summit.status == "interior" and end.steps < _WANDERED:
        return [summit]
    if summit.status == "flat":
        # Full steps slide along a ridge. Damped ones stop at its nearest point.
        nearest = examine(surface, descend(surface.evaluate, u, surface.logs, 100, 0, 1e-9), u)
        if nearest.status == "flat" and nearest.potential < summit.potential + 1e-7:
            summit = nearest
    others = [examine(surface, each, u) for each in _patient(surface, u, end, effort)]
    best = _in_order([summit, *others] if summit.status == "flat" else [*others, summit])
    if best[0].status == "kink":
        best[0] = _into_the_corner(surface, best[0], u)
    return [best[0], *(each for each in best[1:] if each.status == "interior")]


def _is_above(one: End | Summit, other: End | Summit) -> bool:
    """Whether the density is higher there, by more than rounding."""
    size = abs(one.potential)
    margin = 1e-7 * min(1, max(1e3 * size, 1e-7)) + 1e-11 * size if np.isfinite(size) else 0
    return bool(other.potential > one.potential + margin)


def _in_order(summits: list[Summit]) -> list[Summit]:
    """Highest first. Heights that differ by rounding alone keep their order."""
    ordered, rest = [], list(summits)
    while rest:
        top = min(rest, key=lambda each: each.potential)
        ordered.append(rest.pop(next(k for k, s in enumerate(rest) if not _is_above(top, s))))
    return ordered


def _distinct(summits: list[Summit]) -> list[Summit]:
    kept = summits[:1]
    for each in summits[1:]:
        gaps = (each.u - other.u for other in kept)
        apart = 1e-2 * np.clip(abs(each.potential), 1e-12, 1)
        is_new = all(gap @ each.hessian @ gap > apart for gap in gaps)
        if each.status == "interior" and is_new:
            kept.append(each)
    return kept


def _explored(surface: Surface, waiting: list[np.ndarray], effort: int = _GUESS) -> list[Summit]:
    """The ends from every start. Only the most promising starts get the slow methods."""
    found: list[Summit] = []
    for _ in range(_MOST_CLIMBS if effort == _IN_EARNEST else 2):
        ends = [_quick(surface, u) for u in waiting]
        promising = sorted(range(len(ends)), key=lambda k: ends[k].potential)[:2]
        seen = len(found)
        for k, (u, end) in enumerate(zip(waiting, ends, strict=True)):
            found += (
                _climb(surface, u, end, effort) if k in promising else [examine(surface, end, u)]
            )
        if not any(each.exits for each in found[seen:]):
            break
        top = _in_order(found)[0]
        # A search that creeps on below a higher one is not worth waiting for.
        going = [s for s in found[seen:] if s.status == "saddle" or not _is_above(top, s)]
        if not (waiting := [u for each in _in_order(going) for u in each.exits][:4]):
            break
    return found


def _hopped(surface: Surface, found: list[Summit]) -> list[Summit]:
    """Go on from points around the best end, for as long as that leads higher."""
    top, idle = _in_order(found)[0], 0
    for seed in range(_ROUNDS):
        starts = hops(surface, top.u, _HOPS, seed)
        ends = [_quick(surface, u, _WANDERED) for u in starts]
        # One that ran away may owe its height to rounding, or to an alias of a frequency.
        better = [end for end in ends if end.state != "runaway" and _is_above(end, top)]
        if better:
            found = found + _explored(surface, [min(better, key=lambda end: end.potential).u])
        near = [e for e in ends if e.state == "converged" and _is_above(top, e)]
        near = [e for e in near if e.potential < top.potential + NEGLIGIBLE_DROP]
        found = found + [
            s for e in near[:4] if (s := examine(surface, e, e.u)).status == "interior"
        ]
        last, top = top, _in_order(found)[0]
        idle = 0 if _is_above(top, last) else idle + 1
        if idle == (3 if top.status == "interior" else 5):
            break
    return found


def _unguided(surface: Surface, given: Any = np.nan) -> list[Summit]:
    found = _explored(surface, default_starts(surface, given))
    top = _in_order(found)[0]
    # A smooth sum of squares is bounded and has no kinks, so a search that ends so is lost.
    is_tame = surface.all_squares and not surface.may_break
    if is_cheap(surface) and (is_tame or top.status not in ("unbounded", "kink")):
        # A poor start often ends on a plateau, which must not be taken for a ridge.
        if _is_adrift(top):
            found += _explored(surface, default_starts(surface, given, 1))
        if np.isnan(given).all() and (
            _is_adrift(top) or any(_is_above(top, each) for each in found)
        ):
            found = _hopped(surface, found)
        top = _in_order(found)[0]
    return found + _explored(surface, list(top.exits), _IN_EARNEST) if top.exits else found


def _is_adrift(summit: Summit) -> bool:
    """Whether a search lost hold of some variable, as when a peak has left the data."""
    if summit.status == "boundary":
        assert summit.null is not None and summit.heading is not None
        return summit.null.shape[1] > np.count_nonzero(summit.heading)
    return summit.status in _ADRIFT


def _guided(surface: Surface, start: Any) -> list[Summit]:
    space = surface.space
    u = space.start_at(start)
    found = _explored(surface, [u], _IN_EARNEST)
    if isinstance(start, Mapping) and len(start) < len(space.declared.slices):
        wanted, given = space.declared.filled(start, "The start"), u.copy()
        for name, part in space.declared.slices.items():
            if np.isnan(wanted[part]).all():
                given[space.free.slices[name]] = np.nan
        found += _unguided(surface, given)
    elif len(found) == 1 and found[0].status == "interior":
        return found
    elif surface.values(u) == np.inf:
        raise InputError("The density is zero or undefined at the start.", "Choose another.")
    top = _in_order(found)[0]
    if is_cheap(surface) and _is_adrift(top):
        with suppress(InputError):  # Nowhere but near the start has any density.
            found += [s for s in _unguided(surface) if _is_above(s, top)]
    return found


def search(surface: Surface, start: Any) -> tuple[list[Summit], Summit | None, str]:
    """The modes that were met, highest first, any way to rise above them for ever, and a doubt."""
    size = surface.space.free.size
    # The threads of a black box are its own affair.
    with np.errstate(all="ignore"), one_thread(size if surface.joint else 0):
        found = _unguided(surface) if start is None else _guided(surface, start)
        if len(found) == 1 and found[0].status == "interior":
            return found, None, ""
        if any(each.status == "interior" for each in found):
            found = [each for each in found if not _is_noise(surface, each)]
        found = _in_order(found)
        modes, above = _judged(surface, found)
        if start is not None:
            return modes, above, ""
        if modes[0].status == "interior":
            modes = _in_order(sorted(modes, key=lambda each: _magnitude(surface, each)))
        return modes, above, _doubt(modes)


def _magnitude(surface: Surface, summit: Summit) -> float:
    """Of equally high peaks the smallest is meant: the lowest alias, and the phase nearest 0."""
    return np.log(np.abs(surface.space.to_declared(summit.u)) + 1e-300).sum().round(3)


def _doubt(modes: list[Summit]) -> str:
    top = modes[0]
    rivals = [s for s in modes if s.potential < top.potential + NEGLIGIBLE_DROP]
    if len(rivals) > 2 and _is_above(top, rivals[-1]):
        return "The density has many peaks, and the search may have missed a higher one."
    if _is_adrift(top) and top.null is not None and (np.count_nonzero(top.null, axis=0) == 1).any():
        return "The search may have ended on a plateau below the mode. Give a start to make sure."
    return ""


def _is_outdone(mode: Summit, top: Summit) -> bool:
    return top.status == "unfinished" or (top.status == "saddle" and _is_above(top, mode))


def _is_noise(surface: Surface, summit: Summit) -> bool:
    """Whether a supposed kink is only rounding, as at an enormous frequency or phase."""
    if summit.status != "kink" or surface.may_break or not surface.joint:
        return False
    nearby = surface.values(summit.u * (1 + 2e-16 * np.arange(-4, 5)[:, None]))
    return bool(np.inf > np.ptp(nearby) > 1e-10 * (1 + abs(summit.potential)))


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
        if surface.all_squares and surface.squares and surface.work > surface.space.free.size:
            text = f"The search found no mode: the fit keeps improving as {way}. Try a start."
        else:
            text = f"The density has no mode: it {rising_text(above)} as {way}."
        raise Divergent(text, way)
    if not modes or (modes[0].status != "interior" and _is_outdone(modes[0], found[0])):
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
