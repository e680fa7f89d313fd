"""Trace and corner plots of draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symderive.core.errors import InputError
from symderive.plots.canvas import APPROXIMATE, EXACT, label, panels

if TYPE_CHECKING:
    from symderive.inference.sampling.draws import Draws, Names

_DEFAULT_ENTRIES, _MOST_ENTRIES, _MOST_POINTS = 8, 24, 4000


def _chosen(draws: Draws, names: Names) -> dict[str, np.ndarray]:
    """The named entries, or else the first few, the smallest variables first."""
    if names is None:
        smallest = sorted(draws.plan, key=lambda name: draws[name].size)
        return dict(list(draws.entries(smallest[:_DEFAULT_ENTRIES]).items())[:_DEFAULT_ENTRIES])
    entries = draws.entries(names)
    if not 0 < len(entries) <= _MOST_ENTRIES:
        raise InputError(
            f"A plot shows from 1 to {_MOST_ENTRIES} entries, and these are {len(entries)}.",
            'Name single entries, as in ["b[0]", "sigma"].',
        )
    return entries


def _edges(values: np.ndarray) -> np.ndarray:
    """Bins that leave out the farthest thousandth on each side, and keep whole numbers apart."""
    low, high = np.quantile(values, [0.001, 0.999])
    if values.dtype.kind == "i" and high - low <= 60:
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    return np.histogram_bin_edges([low, high], 40)


def _diverged(draws: Draws, values: np.ndarray) -> np.ndarray:
    return np.zeros(values.shape, bool) if draws.diverging is None else draws.diverging


def trace(draws: Draws, names: Names = None) -> Any:
    """A matplotlib figure with each entry's path and histogram, chain by chain.

    Ticks along the bottom mark divergences.

    Examples
    --------
    >>> import symderive as sd
    >>> from symderive.plots.draws import trace
    >>> len(trace(sd.Density("exp(-x^2)", over="x").sample(seed=1)).axes)
    2
    """
    entries = _chosen(draws, names)
    figure, axes = panels(2 * len(entries), 2, (4.5, 1.6))
    for (name, values), path, spread in zip(entries.items(), axes[::2], axes[1::2], strict=True):
        shown, edges = (
            np.arange(0, values.shape[1], -(-values.shape[1] // _MOST_POINTS)),
            _edges(values),
        )
        path.plot(shown, values[:, shown].T, linewidth=0.5, alpha=0.7)
        for chain in values:
            spread.hist(chain, edges, histtype="step")
        ticks = np.nonzero(_diverged(draws, values))[1]
        path.plot(ticks, np.zeros(len(ticks)), "k|", transform=path.get_xaxis_transform())
        path.set_ylabel(label(name))
        spread.set_yticks([])
    axes[-2].set_xlabel("draw")
    return figure


def corner(draws: Draws, names: Names = None) -> Any:
    """A matplotlib figure with each entry's histogram, and the draws of each pair below it.

    Divergent draws stand out in orange.

    Examples
    --------
    >>> import symderive as sd
    >>> from symderive.plots.draws import corner
    >>> len(corner(sd.Density("exp(-x^2 - x y - y^2)", over="x, y").sample(seed=1)).axes)
    3
    """
    entries = _chosen(draws, names)
    count, titles, values = len(entries), list(map(label, entries)), list(entries.values())
    side = float(np.clip(9 / count, 1.3, 2.6))
    figure, axes = panels(count * count, count, (side, side))
    edges, diverged = list(map(_edges, values)), _diverged(draws, values[0])
    shown = np.s_[:, :: -(-values[0].size // _MOST_POINTS)]
    for (row, column), panel in zip(np.ndindex(count, count), axes, strict=True):
        x, y = values[column], values[row]
        if column > row:
            panel.remove()
            continue
        if row == column:
            panel.hist(x.ravel(), edges[row], color=EXACT, histtype="stepfilled", alpha=0.7)
            panel.set_yticks([])
        else:
            panel.plot(
                x[shown].ravel(),
                y[shown].ravel(),
                ".",
                color=EXACT,
                ms=2,
                mew=0,
                alpha=0.4,
                rasterized=True,
            )
            panel.plot(x[diverged], y[diverged], ".", color=APPROXIMATE, ms=4)
            panel.set(ylim=edges[row][[0, -1]], ylabel=titles[row] * (column == 0))
        panel.set(xlim=edges[column][[0, -1]], xlabel=titles[column] * (row == count - 1))
        panel.tick_params(labelbottom=row == count - 1, labelleft=column == 0, labelsize="small")
    return figure
