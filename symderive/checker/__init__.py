"""From a claim to a verdict, by evaluation alone."""
