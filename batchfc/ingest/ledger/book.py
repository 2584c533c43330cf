"""A dataset's deliveries and their rows.

Most exports repeat nearly all of the last one. So a delivery stores only how its rows differ from those delivered
before it for the same series and stamps, and any version can be put together again. That is only compression: which
delivery counts is decided elsewhere.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchfc.store.bulk import Record
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import ISSUED_ROW, MAIN, ROW, Delivery, Rows
from batchfc.store.series import Stream
from batchfc.util.arrays import Ints

from . import rows as ops
from .names import Names
from .rows import ABSENT


class Ledger:
    """Kept in memory, which is all that a first run needs. `stored.StoredLedger` keeps it in the store."""

    def __init__(
        self, dataset: StoredDataset, deliveries: Sequence[Delivery] = (), streams: Sequence[Stream] = ()
    ) -> None:
        self.dataset = dataset
        self.deliveries: list[Delivery] = []
        # A load may bring thousands of files, so none of them must cost a pass over all the deliveries.
        self.by_id: dict[int, Delivery] = {}
        self._by_file: dict[str, list[Delivery]] = {}
        self._low_stamps = array("q")
        self._high_stamps = array("q")
        for delivery in deliveries:
            self._append(delivery)
        self.withdrawn_series: Sequence[Record] = ()
        self.names = Names(streams)
        self._rows_by_delivery: dict[int, Rows] = {}
        self.follow_renames()

    @property
    def standing(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.retraction_id is None]

    def versions_of(self, role: str, file: str) -> list[Delivery]:
        """Oldest first."""
        return [delivery for delivery in self._by_file.get(file, []) if delivery.role == role]

    def overlapping(self, first: int, last: int) -> list[Delivery]:
        overlaps = (np.asarray(self._low_stamps) <= last) & (first <= np.asarray(self._high_stamps))
        return [self.deliveries[position] for position in np.flatnonzero(overlaps).tolist()]

    def follow_renames(self) -> None:
        self.names.link(self.standing, self.dataset.facts.renames)

    def future_from(self, now: int) -> int:
        """The start of the period after the newest value's, or after the clock's if there is no value."""
        calendar = self.dataset.calendar
        newest = max((delivery.last_stamp for delivery in self.standing if delivery.role == MAIN), default=now)
        return int(calendar.start(calendar.period(newest) + 1))

    def keys_for(self, streams: Sequence[tuple[str, str]]) -> Ints:
        """The key of each (driver, id as written). One that is new gets a key."""
        if new := sorted(set(streams) - self.names.key_of.keys()):
            self.names.add(self._add_streams(new))
            self.follow_renames()
        return np.array([self.names.key_of[stream] for stream in streams], dtype=np.int32)

    def stored_rows(self, first: int, last: int, keys: Ints | None = None) -> Rows:
        """By address and then by delivery. With keys, only the rows of those series. None has an issue time."""
        chosen = [delivery for delivery in self.overlapping(first, last) if not delivery.details.issues]
        if keys is not None:
            chosen = [delivery for delivery in chosen if _share_any(delivery.keys, keys)]
        rows = self._read_rows([delivery.id for delivery in chosen], first, last, ROW)
        if keys is not None:
            rows = ops.where(rows, np.isin(rows["key"], keys))
        return ops.in_order(rows)

    def issued_rows(self, of: Sequence[Delivery], first: int, last: int) -> Rows:
        """What these deliveries, which have issue times, stored from one stamp to another."""
        overlapping = [delivery.id for delivery in of if delivery.overlaps(first, last)]
        return self._read_rows(overlapping, first, last, ISSUED_ROW)

    def rows_of(self, delivery: Delivery) -> Rows:
        stored = self.stored_rows(delivery.low_stamp, delivery.high_stamp, delivery.keys)
        latest = ops.last_of_each(ops.where(stored, stored["delivery"] <= delivery.id))
        return ops.where(latest, latest["count"] != ABSENT)

    def add(self, delivery: Delivery, rows: Rows) -> None:
        before = ops.last_of_each(self.stored_rows(delivery.low_stamp, delivery.high_stamp, delivery.keys))
        self.add_changes(delivery, _differences(before, rows))

    def add_changes(self, delivery: Delivery, rows: Rows) -> None:
        """`rows` are stored as they are."""
        self._write_rows(delivery, rows)
        self._append(delivery)

    def _append(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        self.by_id[delivery.id] = delivery
        self._by_file.setdefault(delivery.file, []).append(delivery)
        self._low_stamps.append(delivery.low_stamp)
        self._high_stamps.append(delivery.high_stamp)

    def end_withdrawals(self, delivery: Delivery, rows: Rows) -> None:
        """Called before a delivery is added. Only a stored ledger has series that are withdrawn."""

    def next_id(self) -> int:
        return len(self.deliveries) + 1

    def _add_streams(self, new: Sequence[tuple[str, str]]) -> list[Stream]:
        first_key = len(self.names.streams) + 1
        return [Stream(key, driver, written) for key, (driver, written) in enumerate(new, first_key)]

    def _write_rows(self, delivery: Delivery, rows: Rows) -> None:
        kept = rows.copy()
        kept["delivery"] = delivery.id
        self._rows_by_delivery[delivery.id] = kept

    def _read_rows(self, delivery_ids: Sequence[int], first: int, last: int, dtype: np.dtype[Any]) -> Rows:
        parts = [ops.between(self._rows_by_delivery[delivery_id], first, last) for delivery_id in delivery_ids]
        return np.concatenate([np.empty(0, dtype), *parts])


def _differences(before: Rows, rows: Rows) -> Rows:
    if not len(before):
        return rows
    found, old = ops.lookup(rows, before)
    changed = rows[~(found & ops.same_value(rows, old))]
    gone = before[(before["count"] != ABSENT) & ~ops.is_among(before, rows)]
    gone["value"] = 0
    gone["count"] = ABSENT
    return ops.in_order(np.concatenate([changed, gone]))


def _share_any(keys: Ints, others: Ints) -> bool:
    """Both are in order."""
    if not len(keys) or not len(others) or keys[-1] < others[0] or others[-1] < keys[0]:
        return False
    return bool(keys[0] == others[0] or np.isin(keys, others).any())
