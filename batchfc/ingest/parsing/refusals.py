"""Why a whole table is turned away."""

from batchfc.errors import SourceError


class Refused(SourceError):
    """The whole table is turned away, for the bad rows that this lists."""

    def __init__(self, message: str, rejects: list[tuple[int, str]]) -> None:
        super().__init__(message)
        self.rejects = rejects


class CutShort(Refused):
    """The file seems to stop in mid-row, and waits for a person."""
