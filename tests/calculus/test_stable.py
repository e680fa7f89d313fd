"""Formulas that naive code gets wrong, against SymPy's derivatives at 1,200 digits."""
