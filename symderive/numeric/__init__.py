"""Derivatives of black-box functions by finite differences."""

from symderive.numeric.adaptive import Estimate, gradient, hessian, jacobian
from symderive.numeric.stencils import central, forward, mixed, second

__all__ = ["Estimate", "central", "forward", "gradient", "hessian", "jacobian", "mixed", "second"]
