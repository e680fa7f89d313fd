"""Derivatives and index algebra on SymPy expressions, for results that people read."""
