"""What every plot needs: matplotlib, which is optional, and one set of colours."""

from __future__ import annotations

from typing import Any

from symderive.core.extras import require

EXACT, APPROXIMATE, ACCENT, FAINT = "#1f5fa8", "#d9541e", "#2a8a5b", "#777777"


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Any, list[Any]]:
    """A new figure with `count` axes, each of `size` inches."""
    pyplot = require("matplotlib.pyplot", "plot")
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def label(name: str) -> str:
    """A user's name as plain text: a pair of dollars would start matplotlib's mathematics."""
    return name.replace("$", r"\$")
