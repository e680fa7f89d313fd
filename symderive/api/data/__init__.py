"""Users' data: read from files and frames, checked, and bound to a formula."""
