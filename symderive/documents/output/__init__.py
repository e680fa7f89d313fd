"""Reports laid out for a terminal, for CI and for a browser."""
