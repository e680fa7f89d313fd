"""Conditionals and marginals of arrays, and of scalars inside sums, for symbolic sizes."""
