"""The order in which a source's files apply: by name, and a new file after all that were archived before it came."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from batchfc.ingest.sources.locations import natural
from batchfc.store.deliveries import Delivery


@dataclass
class _OfSource:
    names: list[tuple[str | int, ...]] = field(default_factory=list)
    """The sort keys of the files that are present, in order."""
    positions: list[int] = field(default_factory=list)
    """Of each one's last version."""
    top: int = 0
    """The highest position of any delivery."""


class FileOrder:
    def __init__(self) -> None:
        self._by_role: defaultdict[str, _OfSource] = defaultdict(_OfSource)

    def add(self, delivery: Delivery) -> None:
        """Deliveries must come oldest first."""
        source = self._by_role[delivery.role]
        source.top = max(source.top, delivery.position)
        if delivery.gone_in is None:
            name = natural(delivery.file)
            same_name = slice(bisect_left(source.names, name), bisect_right(source.names, name))
            source.names[same_name] = [name]
            source.positions[same_name] = [delivery.position]

    def position_for(self, delivery: Delivery, last: Delivery | None) -> int:
        """`last` is the last version of its file."""
        source = self._by_role[delivery.role]
        name = natural(delivery.file)
        if last:
            of_earlier_names = source.positions[: bisect_left(source.names, name)]
            return max([last.position, *of_earlier_names])
        of_later_names = source.positions[bisect_right(source.names, name) :]
        return min([source.top + 1, *of_later_names])
