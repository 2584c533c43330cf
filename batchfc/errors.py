"""Expected failures. Each message names the place, the cause and the fix, and is shown without a traceback."""


class BatchfcError(Exception):
    """The base of every expected failure. The command line exits with its `exit_status`."""

    exit_status = 1


class UsageError(BatchfcError):
    """A bad config or command line."""

    exit_status = 2


class Locked(BatchfcError):
    """Another run holds the database's lock. The status is EX_TEMPFAIL of sysexits.h: try again later."""

    exit_status = 75


class StoreError(BatchfcError):
    """The database cannot be reached, written or understood."""


class SourceError(BatchfcError):
    """A source cannot be read, or is refused."""
