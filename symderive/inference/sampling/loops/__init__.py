"""The inner loops. Numba compiles them once for all models, which they call by pointer."""
