"""Conditions on a matrix, tested in floating point.

A determinant is no test: it underflows for a sound matrix, and round-off gives a singular one
either sign.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy import Basic

from symderive.core.arrays import Det

_ROUND_OFF_PER_ROW = 8 * np.finfo(float).eps


def is_about_rank(condition: Basic) -> bool:
    """Whether it says that a matrix is positive definite, or has a positive determinant."""
    if isinstance(condition, sympy.Gt | sympy.Lt):
        return isinstance(condition.gts, Det) and condition.lts == 0
    return isinstance(condition, sympy.AppliedPredicate)


def rank_holds(condition: Basic, value: Callable[[Basic], Any]) -> Any:
    """Whether it holds by more than round-off, for each matrix of a stack."""
    definite = isinstance(condition, sympy.AppliedPredicate)
    matrix = np.asarray(value(condition.arguments[0] if definite else condition.gts.matrix), float)
    if not np.isfinite(matrix).all():
        return np.False_
    # A unit diagonal takes the units of the columns out of the test.
    units = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    units = np.where(units > 0, units, 1)
    matrix = matrix / units[..., None] / units[..., None, :]
    sizes = np.linalg.eigvalsh(matrix) if definite else np.linalg.svdvals(matrix)
    clear = sizes.min(axis=-1) > _ROUND_OFF_PER_ROW * matrix.shape[-1] * sizes.max(axis=-1)
    return clear & (np.linalg.slogdet(matrix).sign > 0)
