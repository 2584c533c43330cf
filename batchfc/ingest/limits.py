"""How much input is accepted."""

MOST_BYTES = 2 * 1024**3
MOST_SERIES = 1_000_000
MOST_PERIODS = 1_000_000
TOO_BIG = "it is over the limit of 2 GB after unpacking; split it into files that a glob matches"
