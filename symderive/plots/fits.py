"""Pictures of a Laplace fit beside the density that it approximates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symderive.core.errors import InputError
from symderive.inference.laplace import Laplace
from symderive.inference.quality import marginal
from symderive.plots.canvas import APPROXIMATE, EXACT, FAINT, label, panels

_MOST_PANELS = 12


def _numeric(fit: Any) -> Laplace:
    if not isinstance(fit, Laplace):
        raise InputError("This plot takes a fit in numbers.", "Use density.given(...).laplace().")
    return fit


def contours(
    fit: Laplace, x: object = None, y: object = None, probability: float = 0.95, ax: Any = None
) -> Any:
    """The density's contours in two entries, with the Laplace ellipse and its axes.

    Further entries follow the line of their conditional means. The heavy contour is at the height
    that the ellipse would have if the density were Gaussian. Returns the figure.
    """
    pair, ellipse = _numeric(fit).pair(x, y), fit.ellipse(x, y, probability)
    ax = ax or panels(1, 1, (5.6, 4.8))[1][0]
    surface, covariance = fit.mode.surface, np.nan_to_num(fit.covariance[:, pair], posinf=0)
    reach = 1.6 * np.abs(ellipse.points() - ellipse.centre).max(axis=0)
    if max(reach) < 3 * min(reach):
        # The axes look perpendicular only on equal scales.
        reach[:] = max(reach)
        ax.set_aspect("equal")
    side = 161 if surface.work < 5_000 else 61
    gaps = np.stack(np.meshgrid(*(np.linspace(-r, r, side) for r in reach)), axis=-1)
    points = fit.mode.vector + gaps @ np.linalg.lstsq(covariance[pair], covariance.T)[0]
    with np.errstate(all="ignore"):
        u = surface.space.to_free(points)
        drop = np.where(
            np.isfinite(u).all(axis=-1), surface.values(u) + fit.mode.log_density, np.inf
        )
    across, up = np.moveaxis(ellipse.centre + gaps, -1, 0)
    height = -np.log1p(-probability)
    levels = height * np.array([0.04, 0.15, 0.35, 0.62, 1, 1.5, 2.2])
    shown = np.minimum(drop, 10 * height)
    ax.pcolormesh(across, up, np.exp(-shown), cmap="Blues", vmin=0, vmax=1.8, shading="gouraud")
    ax.contour(
        across, up, shown, levels, colors=EXACT, linewidths=np.where(levels == height, 1.8, 0.5)
    )
    ax.plot([], [], color=EXACT, label="density")
    ax.plot(
        *ellipse.points().T, color=APPROXIMATE, lw=1.8, label=f"Laplace, {100 * probability:g}%"
    )
    for axis in ellipse.axes:
        ax.plot(*(ellipse.centre + np.outer([-1, 1], axis)).T, color=APPROXIMATE, lw=0.9, ls="--")
    ax.plot(*ellipse.centre, "o", color=APPROXIMATE, ms=4)
    ax.set(xlabel=label(fit.names[pair[0]]), ylabel=label(fit.names[pair[1]]))
    ax.legend(loc="best", framealpha=0.9)
    return ax.figure


def marginals(fit: Laplace, names: str | Sequence[str] | None = None) -> Any:
    """Each entry's exact marginal beside its Gaussian one. Returns the figure.

    The exact one comes from quadrature or importance sampling, as in `Laplace.quality`.
    """
    quality, entries = _numeric(fit).quality(), fit.mode.surface.space.declared
    chosen = [names] if isinstance(names, str) else names or fit.names
    positions = [at for name in chosen for at in entries.positions(name)][:_MOST_PANELS]
    figure, axes = panels(len(positions), 3, (3.8, 3.0))
    for ax, at in zip(axes, positions, strict=True):
        centre, sd = fit.mode.vector[at], np.asarray(fit.sd)[at]
        grid, density = marginal(fit, at)
        seen = grid[density > 2e-3 * density.max()]
        span = np.linspace(min(centre - 4 * sd, seen.min()), max(centre + 4 * sd, seen.max()), 400)
        gaussian = np.exp(-(((span - centre) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        doubt = ", in doubt" if quality.verdict == "undecided" else ""
        ax.fill_between(grid, density, color=EXACT, alpha=0.15, lw=0)
        ax.plot(grid, density, color=EXACT, label=f"by {quality.method}{doubt}")
        ax.plot(span, gaussian, color=APPROXIMATE, ls="--", label="Laplace")
        ax.axvline(centre, color=FAINT, lw=0.6)
        ax.set(xlabel=label(fit.names[at]), xlim=(span[0], span[-1]), ylim=(0, None))
    axes[0].set_ylabel("density")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure
