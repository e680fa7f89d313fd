"""From a file of mathematics to a verdict on each of its steps."""
