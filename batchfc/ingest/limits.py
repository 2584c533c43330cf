"""How much input is accepted."""

MAX_BYTES = 2 * 1024**3
MAX_SERIES = 1_000_000
MAX_PERIODS = 1_000_000
TOO_BIG = "it is over the limit of 2 GB after unpacking; split it into files that a glob matches"
