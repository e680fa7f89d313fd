"""The metric: a scale for each coordinate, and a stretch along a few orthogonal directions.

With no directions it is diagonal, and with all of them dense. Between the two it undoes strong
correlations at a cost that is linear in the dimension.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_MOST_ENTRIES, _FEWEST_DIRECTIONS = 40_000, 16
# Past this dimension the directions are sought within the span of this many draws and gradients.
_LARGEST_DENSE, _MOST_ROWS = 400, 100


class Metric(NamedTuple):
    scale: np.ndarray
    basis: np.ndarray
    stretch: np.ndarray

    @classmethod
    def diagonal(cls, scale: np.ndarray) -> Metric:
        return cls(scale, np.empty((0, len(scale))), np.empty(0))

    @classmethod
    def of_covariance(cls, covariance: np.ndarray) -> Metric:
        scale = np.sqrt(np.diag(covariance))
        return _stretched(scale, *np.linalg.eigh(covariance / scale / scale[:, None]))


def _stretched(scale: np.ndarray, variances: np.ndarray, directions: np.ndarray) -> Metric:
    """Keeps the columns of `directions` along which the variance is far enough from 1 to matter."""
    variances = variances.clip(1e-14, 1e14)
    distance = np.abs(np.log(variances))
    order = np.argsort(-distance)[: max(_FEWEST_DIRECTIONS, _MOST_ENTRIES // len(scale))]
    # Each direction slows every step, so after the first few one must matter more.
    least = np.where(np.arange(len(order)) < _FEWEST_DIRECTIONS, 1.3 if len(scale) <= 20 else 2, 5)
    kept = order[distance[order] > np.log(least)]
    return Metric(scale, np.ascontiguousarray(directions.T[kept]), np.sqrt(variances[kept]) - 1)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(1e-16 * values[-1]) ** exponent @ vectors.T


def estimate(points: np.ndarray, slopes: np.ndarray | None, previous: Metric) -> Metric:
    """The metric for centred draws and, if there are any, their centred gradients.

    With gradients it is the geometric mean of the draws' covariance and the inverse of the
    gradients'. For a Gaussian that is exact even if the draws have not yet spread out.
    """
    scale = (
        points.std(axis=0) if slopes is None else np.sqrt(points.std(axis=0) / slopes.std(axis=0))
    )
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, previous.scale)
    size = len(scale)
    step = -(-len(points) // _MOST_ROWS) if size > _LARGEST_DENSE else 1
    sets = [points[::step] / scale] + ([] if slopes is None else [slopes[::step] * scale])
    if not all(np.abs(each).max() < 1e50 for each in sets):
        return Metric.diagonal(scale)
    span = np.linalg.qr(np.concatenate(sets).T)[0] if size > _LARGEST_DENSE else np.eye(size)
    # The fewer draws there are to a dimension, the more a direction must stand out to count.
    crowding = size / len(sets[0])
    ridge = max(crowding if crowding > 1 else crowding**4, 1e-10) * np.eye(span.shape[1])
    spread, *steepness = ((each @ span).T @ (each @ span) / len(each) + ridge for each in sets)
    if steepness:
        root, inverse_root = _power(steepness[0], 0.5), _power(steepness[0], -0.5)
        covariance = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    else:
        covariance = spread / (1 + ridge[0, 0])
    variances, directions = np.linalg.eigh(covariance)
    return _stretched(scale, variances, span @ directions)
