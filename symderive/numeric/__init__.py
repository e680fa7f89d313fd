"""Derivatives of black-box functions by finite differences."""

from symderive.numeric.adaptive import Estimate, gradient, hessian, jacobian

__all__ = ["Estimate", "gradient", "hessian", "jacobian"]
