"""Source text for each target."""
