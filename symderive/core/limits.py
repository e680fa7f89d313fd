"""Every stated limit on input. Past one of these, symderive refuses with a LimitError."""

FORMULA_CHARACTERS = 1_000_000
NESTING_DEPTH = 100
NUMBER_DIGITS = 4_000
DOCUMENT_BYTES = 20_000_000
MACRO_EXPANSION_CHARACTERS = 100_000
INPUT_FILE_DEPTH = 20
