"""Slow and trustworthy evaluation: balls, quadrature and admissible points."""
