"""Pictures of results. Drawing one needs matplotlib."""

from symderive.plots.audits import audit
from symderive.plots.draws import corner, trace
from symderive.plots.fits import contours, marginals

__all__ = ["audit", "contours", "corner", "marginals", "trace"]
