"""From a syntax tree to an expression over named axes, with its scope."""
