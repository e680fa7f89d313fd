"""A quick, rough measure of mixing, by which to choose between samplers.

The diagnostics that users see come from arviz-stats, which takes longer to import than most
models take to sample.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

_ENTRIES_OF_A_VARIABLE, _LONGEST = 64, 1000


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` positions, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _correlation_times(draws: np.ndarray) -> np.ndarray:
    """For each entry of (chains, draws, entries), from its variogram at lags that double.

    Against the variance over all chains, so that chains which disagree never decorrelate.
    """
    lowest, highest = np.quantile(draws[:, :: -(-draws.shape[1] // 50)], [0.02, 0.98], axis=(0, 1))
    draws = draws.clip(lowest, highest) - lowest
    # The distance from the middle shows a chain that lingers in a tail.
    draws = np.concatenate([draws, np.abs(draws - draws.mean(axis=(0, 1)))], axis=2)
    draws = np.ascontiguousarray(np.moveaxis(draws, 2, 0))
    variance = draws.var(axis=(1, 2))
    times, lag, alive = (
        np.ones(len(variance)),
        1,
        variance > 1e-20 * np.tile(highest - lowest, 2) ** 2,
    )
    while alive.any() and lag < draws.shape[2]:
        gaps = draws[..., lag:] - draws[..., :-lag]
        correlation = 1 - np.einsum("ecd,ecd->e", gaps, gaps) / gaps[0].size / (2 * variance)
        alive &= correlation > 0.07
        times += np.where(alive, 1.5 * max(lag, 4 / 3) * correlation, 0)
        lag *= 2
    return times


def _efficiencies(arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[float, str]]:
    for name, array in arrays.items():
        flat = array.reshape(*array.shape[:2], -1)[:, :: -(-array.shape[1] // _LONGEST)]
        chosen = flat[..., spaced(flat.shape[2], _ENTRIES_OF_A_VARIABLE)].astype(float)
        frozen = array.dtype.kind == "f" and (np.ptp(chosen, axis=1) == 0).all(axis=1).any()
        if frozen or not np.abs(chosen).max(initial=0) < 1e140:
            yield 0.0, name
        elif chosen.size:
            yield 1 / float(_correlation_times(chosen).max()), name


def worst_efficiency(arrays: Mapping[str, np.ndarray]) -> tuple[float, str]:
    """The least share of draws that is effective, and the variable that has it.

    A long run is judged by evenly spaced draws.
    """
    with np.errstate(all="ignore"):
        return min(_efficiencies(arrays))
