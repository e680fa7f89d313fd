"""Modes, Laplace approximations and samplers."""
