"""The one failure of mail, the webhook and the heartbeat."""

from batchfc.util import secrets


class Undelivered(Exception):
    def __init__(self, cause: str, for_good: bool = False) -> None:
        super().__init__(secrets.scrub(cause))
        self.for_good = for_good
        """The same message would be refused again."""
