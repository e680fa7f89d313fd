"""How far a Laplace approximation is from the density: by quadrature, or importance sampling.

Both put weighted nodes around each mode in free coordinates, where the density is smooth and has
no boundary. The modes share the work by a partition of unity.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import lgamma, log, pi
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symderive.core.display import Block, Described, Text
from symderive.inference.entries import Named
from symderive.inference.surface import Surface

if TYPE_CHECKING:
    from symderive.inference.laplace import Laplace

QUADRATURE_DIMENSION = 3
# A grid is even in asinh of the distance in deviations, and reaches this far.
_REACH = {1: 9.0, 2: 6.5, 3: 4.5}
_TERMS = 3e8


class Nodes(NamedTuple):
    """Declared points, the log density at each, and the log of its weight in an integral.

    `coarse` marks the grid of twice the spacing, and `rim` the grid's outer edge.
    """

    x: np.ndarray
    log_density: np.ndarray
    log_weight: np.ndarray
    coarse: np.ndarray
    rim: np.ndarray


def _degrees(d: int) -> int:
    """Tails are heavy in few dimensions. In many, heavy tails would waste most of the draws."""
    return max(5, d)


def _student(u: np.ndarray, centre: np.ndarray, root: np.ndarray) -> np.ndarray:
    d, squares = len(centre), (np.linalg.solve(root, (u - centre).T) ** 2).sum(axis=0)
    df = _degrees(d)
    constant = lgamma((df + d) / 2) - lgamma(df / 2) - d / 2 * log(df * pi)
    return constant - np.linalg.slogdet(root)[1] - (df + d) / 2 * np.log1p(squares / df)


def _side(d: int, count: int) -> int:
    return min(int(count ** (1 / d)), 1200) // 2 * 2 + 1


def _grid(d: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    side = _side(d, count)
    places = np.indices((side,) * d).reshape(d, -1).T
    t = (2 * places / (side - 1) - 1) * _REACH[d]
    log_volume = np.log(np.cosh(t) * 2 * _REACH[d] / (side - 1)).sum(axis=1)
    return (
        np.sinh(t),
        log_volume,
        (places % 2 == 0).all(axis=1),
        (places % (side - 1) == 0).any(axis=1),
    )


def _draws(d: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rng, none = np.random.default_rng(0), np.zeros(count, bool)
    df = _degrees(d)
    z = rng.standard_normal((count, d)) / np.sqrt(rng.chisquare(df, (count, 1)) / df)
    return z, -_student(z, np.zeros(d), np.eye(d)) - log(count), none, none


def node_count(surface: Surface) -> int:
    """As many nodes as a fraction of a second allows."""
    return int(
        np.clip(_TERMS / surface.work / 10, 400, 200_000 / max(surface.space.free.size / 10, 1))
    )


def uses_grid(surface: Surface, count: int) -> bool:
    d = surface.space.free.size
    return d <= QUADRATURE_DIMENSION and count >= 41**d


def nodes(fit: Laplace, count: int, first: int = 0, scattered: bool = False) -> Nodes:
    """Nodes around every mode. Coordinate `first` is constant across each slice of a grid."""
    surface, summits = fit.mode.surface, fit.mode.summits[:4]
    space, d = surface.space, surface.space.free.size
    z, log_volume, coarse, rim = (_draws if scattered or not uses_grid(surface, count) else _grid)(
        d, count
    )
    order = np.roll(np.arange(d), -first)
    roots = [
        np.linalg.cholesky(s.covariance[np.ix_(order, order)])[np.argsort(order)] for s in summits
    ]
    pieces = []
    for own, (summit, root) in enumerate(zip(summits, roots, strict=True)):
        u = summit.u + z @ root.T
        shares = (
            [_student(u, s.u, r) for s, r in zip(summits, roots, strict=True)]
            if len(roots) > 1
            else [0.0]
        )
        log_weight = (
            log_volume + np.linalg.slogdet(root)[1] + shares[own] - np.logaddexp.reduce(shares)
        )
        x, log_density = space.to_declared(u), -surface.values(u)
        log_weight += log_density + (0 if space.is_identity else space.log_jacobian(u))
        # Far out, a map overflows or rounds to the boundary, and the node is dropped.
        lost = ~(
            np.isfinite(x).all(axis=1) & (log_weight < np.inf) & (np.abs(x).max(axis=1) < 1e150)
        )
        x[lost], log_weight[lost] = fit.mode.vector, -np.inf
        pieces.append(
            Nodes(x, log_density, log_weight, coarse, rim | np.roll(lost, 1) | np.roll(lost, -1))
        )
    return Nodes(*map(np.concatenate, zip(*pieces, strict=True)))


@dataclass(frozen=True, repr=False, eq=False)
class Quality(Described):
    """A Laplace approximation beside the density itself. Only the modes that were met count.

    Attributes
    ----------
    verdict
        "good", "fair" or "poor", or "undecided" where the integral itself cannot be trusted.
    distance
        The total variation distance: the most by which any event's probability is wrong.
    log_evidence, error
        The log of the density's integral, and an estimate of the error in it.
    evidence_gap
        Laplace's log evidence less this one.
    mean, sd
        The density's own moments.
    method, effective_size
        "quadrature" or "importance sampling", and what the weighted nodes are worth as draws.
    """

    verdict: str
    distance: float
    log_evidence: float
    error: float
    evidence_gap: float
    mean: Named
    sd: Named
    method: str
    effective_size: float

    def describe(self) -> list[Block]:
        if self.verdict == "undecided":
            cause = (
                "the density has mass far from the mode, and may have no finite integral"
                if self.method == "quadrature"
                else f"its draws are worth only {self.effective_size:.0f}"
            )
            return [
                Text(f"The approximation is in doubt: {self.method} cannot check it, as {cause}.")
            ]
        return [
            Text(
                f"The approximation is {self.verdict}: by {self.method}, probabilities are off by "
                f"at most {max(self.distance, 1e-3):.2g}, and the log evidence is "
                f"{round(self.log_evidence, 6) + 0} ± {max(self.error, 1e-6):.1g}."
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"mean": self.mean.to_dict(), "sd": self.sd.to_dict()}


def assess(fit: Laplace, count: int | None) -> Quality:
    surface = fit.mode.surface
    count = count or node_count(surface)
    with np.errstate(all="ignore"):
        found = nodes(fit, count)
        log_evidence = float(np.logaddexp.reduce(found.log_weight))
        weights = np.exp(found.log_weight - log_evidence)
        ratio = fit.log_gaussian(found.x) - (found.log_density - log_evidence)
        distance = float(weights @ np.where(weights > 0, -np.expm1(np.minimum(ratio, 0)), 0))
    size, grid = float(1 / (weights @ weights)), uses_grid(surface, count)
    if grid:
        coarse = weights[found.coarse].sum() * 2**surface.space.free.size
        beyond = 10 * weights[found.rim].sum()
        error = float(abs(coarse - 1) + beyond + 1e-14 * (10 + abs(log_evidence)))
        trusted = beyond < 0.01 and error < 0.1
    else:
        error, trusted = 2 * max(1 / size - 1 / len(weights), 0) ** 0.5, size >= 100
    mean = weights @ found.x
    sd = np.sqrt(weights @ (found.x - mean) ** 2)
    return Quality(
        ("good" if distance < 0.05 else "fair" if distance < 0.25 else "poor")
        if trusted
        else "undecided",
        distance,
        log_evidence,
        error,
        fit.log_evidence - log_evidence,
        Named(surface.space.declared, mean),
        Named(surface.space.declared, sd),
        "quadrature" if grid else "importance sampling",
        size,
    )


def marginal(fit: Laplace, at: int) -> tuple[np.ndarray, np.ndarray]:
    """Values of one entry, and the density's own marginal at each."""
    surface = fit.mode.surface
    count, d = node_count(surface), surface.space.free.size
    with np.errstate(all="ignore"):
        found = nodes(fit, count, min(at, d - 1))
    x, weights = found.x[:, at], np.exp(found.log_weight - np.logaddexp.reduce(found.log_weight))
    values, slices = np.unique(x[weights > 0], return_inverse=True)
    if uses_grid(surface, count) and len(values) <= _side(d, count) and len(fit.mode.summits) == 1:
        return values, np.bincount(slices, weights[weights > 0]) / np.gradient(values)
    if uses_grid(surface, count):
        # The entry varies across the grid's slices, and bins would beat against the grid.
        with np.errstate(all="ignore"):
            found = nodes(fit, count, scattered=True)
        x, weights = found.x[:, at], np.exp(found.log_weight - found.log_weight.max())
    ends = np.quantile(x, [5e-4, 1 - 5e-4], weights=weights, method="inverted_cdf")
    density, edges = np.histogram(x, 50, tuple(ends), weights=weights, density=True)
    return (edges[:-1] + edges[1:]) / 2, density
