"""Plain text, LaTeX and SymPy, read into a syntax tree and given a meaning."""
