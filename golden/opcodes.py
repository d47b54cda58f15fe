"""What compiled.py can run, by its number there. It stands apart so that asking loads no Numba."""

NAMES = "add", "subtract", "multiply", "divide", "negative", "absolute", "minimum", "maximum"
NAMES += "less", "less_equal", "equal", "logical_and", "logical_or", "logical_not", "where", "carry"
