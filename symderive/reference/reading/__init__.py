"""From a syntax tree and its context to a term."""
