"""The error of finite differences against the step."""

from __future__ import annotations

from typing import Any

import numpy as np

from symderive.core.errors import InputError
from symderive.numeric.audit import Audit
from symderive.plots.canvas import ACCENT, APPROXIMATE, EXACT, FAINT, panels


def audit(result: Audit) -> Any:
    """Each formula's error against h, with its two causes and ε^(2/3). Returns the figure."""
    if not isinstance(result, Audit):
        raise InputError("This plot takes the result of sd.audit.")
    figure, axes = panels(len(result.sweeps), 2, (4.6, 3.5))
    for ax, (name, sweep) in zip(axes, result.sweeps.items(), strict=True):
        curves = np.array([sweep.truncation, sweep.roundoff, sweep.total])
        truncation, roundoff, total = np.where(curves > 0, curves, np.nan)
        ax.loglog(sweep.steps, truncation, color=EXACT, label="truncation")
        ax.loglog(sweep.steps, roundoff, color=APPROXIMATE, lw=1, label="round-off")
        ax.loglog(sweep.steps, total, ".", color="black", ms=3, label="total")
        ax.axhline(result.two_thirds, color=ACCENT, ls="--", lw=1, label="ε^(2/3) as an error")
        ax.axvline(result.two_thirds, color=FAINT, ls=":", lw=1.2, label="ε^(2/3) as a step")
        least = min(sweep.floor or result.epsilon, result.two_thirds)
        ax.set_ylim(least / 1e3, 30 * max(sweep.total.max(), result.two_thirds))
        if sweep.truncation.any():
            title = f"{name}: least error {sweep.floor:.0e} at h = {sweep.best_step:.0e}"
        else:
            title = f"{name}: no truncation error"
        ax.set(xlabel="step h", ylabel="absolute error")
        ax.set_title(title, fontsize=10)
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False, title=result.dtype)
    return figure
