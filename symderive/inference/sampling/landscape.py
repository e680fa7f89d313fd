"""The modes of a density in unconstrained space, with the Laplace fit at each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symderive.codegen.kernel import Kernel, compile_kernel
from symderive.core.errors import Unsupported
from symderive.core.problem import Problem
from symderive.inference.descent import descend
from symderive.inference.sampling.coordinates import Coordinates
from symderive.inference.sampling.loops.jumps import Modes

# The search is optional, so it is bounded: in dimensions, and roughly in nanoseconds.
_LARGEST, _BUDGET, _STEPS = 300, 3e9, 60
_RADII = (2.0, 10.0, 100.0, 1000.0)
_MOST_STARTS, _MOST_MODES = 200, 32
# A mode with less than exp(-this) of the best one's mass is left out.
_NEGLIGIBLE = 12.0


class Fit(NamedTuple):
    """A mode, the symmetric root of its covariance in standard units times those, and its mass."""

    centre: np.ndarray
    root: np.ndarray
    potential: float
    log_volume: float

    @property
    def log_mass(self) -> float:
        return self.log_volume - self.potential


class Landscape(NamedTuple):
    """The modes that matter, heaviest first, and whether the first is anything like its fit."""

    fits: tuple[Fit, ...] = ()
    gaussian: bool = False

    @property
    def modes(self) -> Modes | None:
        if len(self.fits) < 2:
            return None
        centres, roots, _, log_volumes = map(np.array, zip(*self.fits, strict=True))
        return Modes(centres, roots, np.linalg.inv(roots), log_volumes)


def _fit(kernel: Kernel, start: np.ndarray, logs: np.ndarray) -> Fit | None:
    if not np.isfinite(kernel.value(start)):
        return None
    end = descend(kernel.value_gradient_hessian, start, logs, _STEPS)
    units = np.diag(end.hessian) ** -0.5
    if end.state not in ("converged", "stalled") or not np.isfinite(units @ end.hessian @ units):
        return None
    curvatures, directions = np.linalg.eigh(end.hessian * units * units[:, None])
    if curvatures[0] < 1e-13:
        return None
    root = units[:, None] * (directions / np.sqrt(curvatures) @ directions.T)
    if not np.linalg.norm(kernel.gradient(end.u) @ root) < 0.1:
        return None
    return Fit(end.u, root, end.potential, np.log(units).sum() - np.log(curvatures).sum() / 2)


def _starts(rng: np.random.Generator, logs: np.ndarray, count: int) -> np.ndarray:
    """Opposite pairs, on scales from near to far."""
    radii = np.resize(_RADII, (count // 2, 1))
    points = rng.uniform(-1, 1, (count // 2, len(logs))) * np.where(logs, np.log(radii) + 1, radii)
    return np.stack([points, -points], axis=1).reshape(-1, len(logs))


def _is_like(kernel: Kernel, fit: Fit, rng: np.random.Generator) -> bool:
    noise = rng.standard_normal((32, len(fit.centre)))
    rise = kernel.value(fit.centre + noise @ fit.root.T) - fit.potential
    misses = np.nan_to_num(np.abs(rise - (noise**2).sum(axis=1) / 2), nan=np.inf)
    return bool(np.median(misses) < 1 + len(fit.centre) / 8)


def survey(coordinates: Coordinates, work: int) -> Landscape:
    """It takes no seed, so one survey serves every run. `work` is the cost of one gradient."""
    size, logs, rng = coordinates.size, coordinates.bounded, np.random.default_rng(0)
    affordable = int(min(_BUDGET / (_STEPS * (work * size + size**3)), _MOST_STARTS))
    if size > _LARGEST or not affordable:
        return Landscape()
    kernel = compile_kernel(Problem(-coordinates.log, coordinates.scope, coordinates.data))
    starts, fits = [np.zeros(size), *_starts(rng, logs, _MOST_STARTS)][:affordable], []
    # The search goes on for as long as it keeps finding new modes.
    patience = 1 + 2 * len(_RADII) * (3 if size <= 4 else 1)
    with np.errstate(all="ignore"):
        for tried, start in enumerate(starts):
            if tried >= patience:
                break
            try:
                fit = _fit(kernel, start, logs)
            except Unsupported:  # The formula has no second derivative that can be compiled.
                return Landscape()
            if fit and all(_apart(fit, other) for other in fits):
                fits.append(fit)
                patience = max(patience, (3 * tried + 24) * (len(fits) > 1))
        fits.sort(key=lambda fit: -fit.log_mass)
        kept = [fit for fit in fits[:_MOST_MODES] if fit.log_mass > fits[0].log_mass - _NEGLIGIBLE]
        return Landscape(tuple(kept), bool(kept) and _is_like(kernel, kept[0], rng))


def _apart(fit: Fit, other: Fit) -> bool:
    return bool(np.linalg.norm(np.linalg.solve(other.root, fit.centre - other.centre)) > 0.5)
