"""The table of families. `table` finds rows, and `family` says what a row holds."""
