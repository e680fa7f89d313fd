"""The modes of a density in unconstrained space, with the Laplace fit at each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Add

from symderive.codegen.kernel import Kernel, compile_kernel
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.logs import log_of
from symderive.core.problem import Problem
from symderive.inference.algebra import one_thread
from symderive.inference.descent import descend
from symderive.inference.sampling.coordinates import Coordinates
from symderive.inference.sampling.loops.jumps import Modes

# The search is optional, so it is bounded: in dimensions, and roughly in nanoseconds.
_LARGEST, _BUDGET, _STEPS = 300, 1e9, 60
_RADII = (2.0, 10.0, 100.0, 1000.0)
_MOST_CLIMBS, _MOST_PROBES, _MOST_COMPONENTS, _MOST_MODES = 300, 4096, 12, 64
# A mode with less than exp(-this) of the best one's mass is left out.
_NEGLIGIBLE = 12.0


class Fit(NamedTuple):
    """A mode, a root of its covariance, minus the log density there, and the root's log volume."""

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
        with one_thread(centres.shape[1]):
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


def _other_slopes(kernel: Kernel, fits: list[Fit], points: np.ndarray) -> np.ndarray:
    """The points at which the density rises away from every known mode, highest first."""
    potentials, slopes = kernel.value_and_gradient(points)
    away = np.all([((points - fit.centre) * slopes).sum(axis=1) < 0 for fit in fits], axis=0)
    away &= np.isfinite(potentials)
    return points[away][np.argsort(potentials[away])]


def _component_modes(problem: Problem, logs: np.ndarray) -> Iterator[np.ndarray]:
    """Where each term peaks, in a density written as a sum. A narrow one is easily missed."""
    variables = {each.symbol for each in problem.scope.variables}
    for term in Add.make_args(problem.expr):
        weight, mixture = term.as_coeff_Mul()
        if weight < 0 and isinstance(mixture, sympy.log) and mixture.args[0].is_Add:
            parts = [each for each in mixture.args[0].args if each.has(sympy.exp)]
            for part in parts[:_MOST_COMPONENTS] if len(parts) > 1 else ():
                if symbols_in(part) & variables:
                    alone = problem.expr - term + weight * log_of(part, problem.scope)
                    kernel = compile_kernel(replace(problem, expr=alone))
                    yield descend(
                        kernel.value_gradient_hessian, np.zeros(len(logs)), logs, _STEPS
                    ).u


class _Search:
    def __init__(self, kernel: Kernel, logs: np.ndarray, climbs: int) -> None:
        self.kernel, self.logs, self.climbs = kernel, logs, climbs
        self.fits: list[Fit] = []

    def climb(self, starts: Iterable[np.ndarray]) -> bool:
        """Whether any of the starts led to a new mode."""
        known = len(self.fits)
        for start in islice(starts, self.climbs):
            self.climbs -= 1
            fit = _fit(self.kernel, start, self.logs)
            if fit and all(_apart(fit, other) for other in self.fits):
                self.fits.append(fit)
        return len(self.fits) > known


def survey(coordinates: Coordinates, work: int) -> Landscape:
    """It takes no seed, so one survey serves every run. `work` is the cost of one gradient."""
    size, logs, rng = coordinates.size, coordinates.bounded, np.random.default_rng(0)
    # With much data, a small part of the gradients that the chains will take.
    budget = max(_BUDGET, 4000 * work)
    climbs = int(min(budget / (_STEPS * (work * size / 2 + size**3 / 2)), _MOST_CLIMBS))
    if size > _LARGEST or not climbs:
        return Landscape()
    problem = Problem(-coordinates.log, coordinates.scope, coordinates.data)
    kernel = compile_kernel(problem)
    search, probes = _Search(kernel, logs, climbs), int(min(budget / 30 / work, _MOST_PROBES))
    with np.errstate(all="ignore"), one_thread(size):
        try:
            search.climb([np.zeros(size), *_component_modes(problem, logs), *_starts(rng, logs, 8)])
        except Unsupported:  # The formula has no second derivative that can be compiled.
            return Landscape()
        # The search goes on for as long as it keeps finding new modes.
        points = _starts(rng, logs, probes)
        while (
            search.fits
            and probes > 1
            and search.climb(_other_slopes(kernel, search.fits, points)[:4])
        ):
            pass
        while len(search.fits) != 1 and search.climb(_starts(rng, logs, 24 + 4 * len(search.fits))):
            pass
        fits = sorted(search.fits, key=lambda fit: -fit.log_mass)
        kept = [fit for fit in fits[:_MOST_MODES] if fit.log_mass > fits[0].log_mass - _NEGLIGIBLE]
        return Landscape(tuple(kept), bool(kept) and _is_like(kernel, kept[0], rng))


def _apart(fit: Fit, other: Fit) -> bool:
    return bool(np.linalg.norm(np.linalg.solve(other.root, fit.centre - other.centre)) > 0.5)
