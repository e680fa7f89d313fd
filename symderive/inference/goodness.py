"""Whether data with known Gaussian errors scatter about a fit as much as those errors say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symderive.core.contractions import symbols_in
from symderive.inference.modes import Mode


class ChiSquare(NamedTuple):
    """The sum of squared standardised residuals, and the chance of a larger one."""

    value: float
    degrees_of_freedom: int
    p_value: float

    def sentence(self) -> str:
        chance = f"= {self.p_value:.2g}" if self.p_value > 1e-9 else "< 1e-09"
        text = f"χ² = {self.value:.5g} on {self.degrees_of_freedom} degrees of freedom, p {chance}."
        if self.p_value < 1e-3:
            text += (
                " THE FIT IS BAD, so its deviations mean little: the model is wrong, the error "
                "bars are too small, or the search needs a better start."
            )
        return text


def chi_square(mode: Mode) -> ChiSquare | None:
    """None unless the model is Normal data with known deviations, and has no priors."""
    from scipy.special import chdtrc

    surface, joint = mode.surface, mode.surface.joint
    if not (joint and joint.statements and joint.other_terms == 0 and surface.all_squares):
        return None
    variables = {each.symbol for each in joint.scope.variables}
    if any(s.family != "Normal" or symbols_in(s.target) & variables for s in joint.statements):
        return None
    assert surface.squares is not None
    u, null = mode.summit.u, mode.summit.null
    residuals = surface.squares.residuals(u)
    degrees = len(residuals) - len(u) + (0 if null is None else null.shape[1])
    value = float(np.dot(residuals, residuals))
    return ChiSquare(value, degrees, float(chdtrc(degrees, value))) if degrees > 0 else None
