"""Points to search from, when the user names none or leaves some variables out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import sympy

from symderive.core.arrays import Element, parts
from symderive.core.errors import InputError
from symderive.core.problem import Joint
from symderive.inference.surface import Surface

Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def is_cheap(surface: Surface) -> bool:
    """Whether many searches can be afforded."""
    size = surface.space.free.size
    return surface.joint is not None and size <= 50 and surface.work * size < 100_000


def _name(term: sympy.Basic) -> str:
    return str(term.array if isinstance(term, Element) else term)


def _roles(joint: Joint, columns: dict[str, np.ndarray]) -> Iterator[tuple[str, Draw]]:
    """Variables whose place in the formula says how large they are, and a way to draw each."""
    for part in parts(joint.expr):
        if isinstance(part, sympy.Add) and len(part.args) == 2:
            # A place along a column, as in x[i] - m.
            for one, other in permutations(_name(each.as_coeff_Mul()[1]) for each in part.args):
                if other in columns:
                    yield one, partial(_place, columns[other])
        elif isinstance(part, sympy.exp | sympy.sin | sympy.cos):
            for term in sympy.Add.make_args(part.args[0]):
                # A rate, a frequency or their inverse, as in exp(-x[i]/tau).
                number, product = term.as_independent(sympy.Symbol, as_Add=False)
                powers = {_name(base): power for base, power in product.as_powers_dict().items()}
                if len(powers) == 1 and part.func != sympy.exp and term != part.args[0]:
                    yield _name(product), partial(_place, np.linspace(-3, 3, 13))
                for one, other in permutations(powers) if len(powers) == 2 else ():
                    if other in columns and powers[other] == 1 and powers[one] in (1, -1):
                        phases = columns[other] * abs(complex(number))
                        yield one, partial(_rate, phases, int(powers[one]), part.func != sympy.exp)


def _place(column: np.ndarray, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.choice(column, shape)


def _rate(
    column: np.ndarray, power: int, periodic: bool, rng: np.random.Generator, shape: tuple[int, ...]
) -> np.ndarray:
    """Rates that the column's span resolves. Frequencies stay under Nyquist's, to avoid aliases."""
    fastest = np.pi * len(column) if periodic else 30
    return (fastest ** rng.uniform(0 if periodic else -0.3, 1, shape) / _span(column)) ** power


def _span(column: np.ndarray) -> float:
    return float(np.ptp(column)) or 1.0


def _landmarks(joint: Joint, columns: dict[str, np.ndarray], rng: np.random.Generator) -> Any:
    """Sizes that any variable may have: those of the data, their spans and rates, and constants."""
    pool = [np.ones(1)]
    for column in columns.values():
        spans = _span(column) * 10 ** rng.uniform(-2, 0, 64)
        pool += [rng.choice(column, 48), spans, 1 / spans[:16]]
    if constants := sorted(float(n) for n in joint.expr.atoms(sympy.Number) if n.is_finite):
        pool.append(rng.choice(constants, 32) * rng.choice([-1, 1], 32))
    return np.concatenate(pool)


def _scattered(surface: Surface, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points near the middle of the support, then on many scales and among the landmarks."""
    space, joint = surface.space, surface.joint
    points = rng.standard_normal((count, space.free.size)) * 10 ** rng.uniform(-1, 1, (count, 1))
    wide = points[count // 2 :]
    wide *= 10 ** rng.uniform(-3, 3, wide.shape)
    if joint:
        columns = {k: v for k, v in joint.data.values.items() if v.ndim == 1 and v.size}
        marked = wide[len(wide) // 3 :]
        marks = rng.choice(_landmarks(joint, columns, rng), marked.shape)
        np.copyto(marked, marks, where=rng.random(marked.shape) < 0.8)
        for name, draw in _roles(joint, columns):
            if name in space.free.slices:
                own = wide[len(wide) // 8 :, space.free.slices[name]]
                own[:] = draw(rng, own.shape)
    wide[:, space.bounded] = np.log(np.abs(wide[:, space.bounded]) + 1e-99)
    for diagonal, row in space.factor_rows:
        # A diagonal matrix, whose variances have the sizes drawn.
        points[:, row] = 0
        points[:, diagonal] = np.clip(points[:, diagonal], -99, 99)
    return points


def default_starts(surface: Surface, given: Any = np.nan, seed: int = 0) -> list[np.ndarray]:
    """The middle of the support and the best of many points, where `given` is NaN."""
    cheap = is_cheap(surface)
    points = _scattered(surface, 512 if cheap else 16, np.random.default_rng(seed))
    points[0] = 0
    np.copyto(points, given, where=~np.isnan(given))
    values = surface.values(points)
    usable = np.flatnonzero(values < np.inf)
    if not usable.size:
        raise InputError(
            "The density is zero or undefined at every point tried.",
            "Give a start for every variable, and declare the support in `over`.",
        )
    ranked = usable[np.argsort(values[usable], kind="stable")]
    spread = ranked[4 : len(ranked) // 2 : len(ranked) // 8 + 1]
    chosen = [usable[0], *ranked[:4], *spread] if cheap else [usable[0], ranked[0]]
    return list(points[list(dict.fromkeys(chosen))])


def hops(surface: Surface, u: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Points that keep most of a peak's coordinates, and rescale or redraw the others."""
    rng, shape = np.random.default_rng(seed), (count, len(u))
    shifts = rng.standard_normal(shape) * rng.choice([0.3, 1, 2], (count, 1))
    signs = rng.choice([1, 1, 1, -1], shape)
    rescaled = np.where(surface.space.bounded, u + shifts, u * signs * np.exp(shifts))
    redrawn = _scattered(surface, 2 * count, rng)[count:]
    moved = np.where(rng.random((count, 1)) < 0.5, rescaled, redrawn)
    chosen = rng.random(shape) < rng.choice([0.15, 0.5, 0.9], (count, 1))
    chosen[np.arange(count), rng.integers(len(u), size=count)] = True
    points = np.where(chosen, moved, u)
    # The peak itself may be so far astray that nothing of it is worth keeping.
    points[::4] = redrawn[::4]
    return points[surface.values(points) < np.inf]
