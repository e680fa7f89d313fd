"""The shape of a Gaussian: principal axes and ellipses."""

from __future__ import annotations

from math import atan2, degrees, log1p, sqrt
from typing import Any, NamedTuple

import numpy as np

from symderive.core.errors import InputError


class PrincipalAxes(NamedTuple):
    """The deviation along each axis, longest first, and the axes as rows of unit length."""

    sd: Any
    directions: Any


class Ellipse(NamedTuple):
    """The region that holds `probability` of a Gaussian in two entries.

    `angle` is that of the longer axis, in degrees from the first entry's axis towards the second's.
    """

    centre: np.ndarray
    semi_axes: np.ndarray
    angle: float
    probability: float

    @property
    def axes(self) -> np.ndarray:
        """The two semi-axes as rows."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return self.semi_axes[:, None] * np.array([[cos, sin], [-sin, cos]])

    def points(self, count: int = 200) -> np.ndarray:
        """Points around the outline, one a row."""
        turn = np.linspace(0, 2 * np.pi, count)
        return self.centre + np.column_stack([np.cos(turn), np.sin(turn)]) @ self.axes


def principal_axes(covariance: np.ndarray) -> PrincipalAxes:
    variances, vectors = np.linalg.eigh(covariance)
    rows = vectors.T[::-1]
    signs = np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])
    return PrincipalAxes(np.sqrt(np.maximum(variances[::-1], 0)), rows * signs[:, None] + 0.0)


def ellipse(centre: np.ndarray, covariance: np.ndarray, probability: float) -> Ellipse:
    if not 0 < probability < 1:
        raise InputError(f"A probability lies between 0 and 1, and {probability} does not.")
    (a, c), (_, b) = covariance
    major = (a + b) / 2 + np.hypot((a - b) / 2, c)
    # From the determinant, since a difference would lose a thin ellipse's width.
    variances = np.array([major, max(a * b - c * c, 0) / major])
    radius = sqrt(-2 * log1p(-probability))
    return Ellipse(
        centre, radius * np.sqrt(variances), degrees(atan2(2 * c, a - b)) / 2, probability
    )
