"""Derive, check and compile the calculus of probability densities."""
