"""How much input is accepted."""

MAX_BYTES = 2 * 1024**3
"""Of one file or one query's result, after unpacking."""
MAX_SERIES = 1_000_000
"""In one dataset."""
MAX_PERIODS = 1_000_000
"""From the first date of a series to its last."""
TOO_BIG = "it is over the limit of 2 GB after unpacking; split it into files that a glob matches"
