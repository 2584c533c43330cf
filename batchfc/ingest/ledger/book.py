"""A dataset's deliveries and their rows.

Most exports repeat nearly all of the last one. So a delivery stores only how its rows differ from those delivered
before it for the same series and stamps, and any version can be put together again. That is only compression: which
delivery counts is decided elsewhere.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from batchfc.store import deliveries, retractions, series
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import Delivery, Rows
from batchfc.util.arrays import Ints

from . import rows as ops
from .names import Names
from .rows import ABSENT


class Ledger:
    def __init__(self, connection: Connection, dataset: StoredDataset) -> None:
        self.connection = connection
        self.dataset = dataset
        self.deliveries = deliveries.of_dataset(connection, dataset.id)
        self.withdrawn_series = retractions.of_series(connection, dataset.id)
        self.names = Names(series.streams(connection, dataset.id))
        self.follow_renames()

    @property
    def standing(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries if delivery.retraction_id is None]

    def follow_renames(self) -> None:
        self.names.link(self.standing, self.dataset.facts.renames)

    def keys_for(self, streams: Sequence[tuple[str, str]]) -> Ints:
        """The key of each (driver, id as written). One that is new gets a key."""
        if new := sorted(set(streams) - self.names.key_of.keys()):
            self.names.add(series.add_streams(self.connection, self.dataset.id, new))
            self.follow_renames()
        return np.array([self.names.key_of[stream] for stream in streams], dtype=np.int32)

    def stored_rows(self, first: int, last: int, keys: Ints | None = None) -> Rows:
        """By address and then by delivery. With keys, only the rows of those series."""
        chosen = [delivery for delivery in self.deliveries if delivery.overlaps(first, last)]
        if keys is not None:
            chosen = [delivery for delivery in chosen if _share_any(delivery.keys, keys)]
        rows = deliveries.rows_between(self.connection, [delivery.id for delivery in chosen], first, last)
        if keys is not None:
            rows = ops.where(rows, np.isin(rows["key"], keys))
        return ops.in_order(rows)

    def rows_of(self, delivery: Delivery) -> Rows:
        stored = self.stored_rows(delivery.low_stamp, delivery.high_stamp, delivery.keys)
        latest = ops.last_of_each(ops.where(stored, stored["delivery"] <= delivery.id))
        return ops.where(latest, latest["count"] != ABSENT)

    def add(self, delivery: Delivery, rows: Rows) -> None:
        before = ops.last_of_each(self.stored_rows(delivery.low_stamp, delivery.high_stamp, delivery.keys))
        deliveries.add(self.connection, delivery, _differences(before, rows))
        self.deliveries.append(delivery)


def _differences(before: Rows, rows: Rows) -> Rows:
    if not len(before):
        return rows
    found, old = ops.lookup(rows, before)
    changed = rows[~(found & ops.same_value(rows, old))]
    gone = before[(before["count"] != ABSENT) & ~ops.lookup(before, rows)[0]]
    gone["value"] = 0
    gone["count"] = ABSENT
    return ops.in_order(np.concatenate([changed, gone]))


def _share_any(keys: Ints, others: Ints) -> bool:
    """Both are in order."""
    if not len(keys) or not len(others) or keys[-1] < others[0] or others[-1] < keys[0]:
        return False
    return bool(keys[0] == others[0] or np.isin(keys, others).any())
