"""Derivatives of black-box functions, with error bounds."""
