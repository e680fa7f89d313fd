"""Rewrites that keep a formula accurate in its tails, applied before it is differentiated."""
