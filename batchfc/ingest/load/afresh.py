"""Starts a dataset afresh when its periods or series change. The old one stays stored under another name."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.ingest.ledger import rows as ops
from batchfc.ingest.ledger.contributions import contributions
from batchfc.ingest.ledger.stored import StoredLedger
from batchfc.periods.calendar import Calendar
from batchfc.store import datasets, deliveries, files, retractions
from batchfc.store.datasets import Note, StoredDataset
from batchfc.store.deliveries import MAIN, Delivery, Issues, Rows, Stray
from batchfc.util.arrays import Ints

from .arrivals import sources_by_role
from .calendars import can_carry_over, changed_meaning


def start_afresh(
    connection: Connection, old: StoredDataset, settings: Dataset, calendar: Calendar, run_id: int
) -> StoredDataset:
    name = old.name
    old.name = f"{name} until run {run_id}"
    old.left_in = run_id
    datasets.save(connection, old)
    new = datasets.ensure(connection, name)
    new.listed_by = old.listed_by
    new.facts.calendar = calendar
    changed = " and ".join(f"`{key}`" for key in changed_meaning(settings, old.facts))
    message = f"As {changed} changed, it was started afresh. Its forecasts so far are stored as {old.name!r}."
    new.facts.tell(run_id, [Note("started_afresh", message)])
    if can_carry_over(settings, old.facts):
        new.facts.renames = old.facts.renames
        new.facts.reading_versions = old.facts.reading_versions
        _carry_over(StoredLedger(connection, old), StoredLedger(connection, new), settings)
        for (role, file), state in files.known(connection, old.id).items():
            files.remember(connection, new.id, role, file, state)
    return new


def _carry_over(old: StoredLedger, new: StoredLedger, settings: Dataset) -> None:
    """Copies what counts of each delivery, and each file's last one, which may be withdrawn."""
    counting = {part.delivery.id for part in contributions(old.standing, list(sources_by_role(settings)))}
    last_versions = {(delivery.role, delivery.file): delivery.id for delivery in old.deliveries}
    translation = _Translation(old, new)
    new_chains: dict[int, int] = {}
    for delivery in old.deliveries:
        is_last_version = last_versions[delivery.role, delivery.file] == delivery.id
        if delivery.details.issues:
            rows = translation.issued_rows(old.issued_rows([delivery], delivery.low_stamp, delivery.high_stamp))
            add = new.add_changes
        elif delivery.id in counting or (delivery.retraction_id and is_last_version):
            rows = translation.rows(old.rows_of(delivery))
            add = new.add
        else:
            continue
        copy_id = new.next_id()
        chain = new_chains.setdefault(delivery.chain, copy_id)
        add(replace(translation.delivery(delivery, rows), id=copy_id, dataset_id=new.dataset.id, chain=chain), rows)
    for withdrawal in old.withdrawn_series:
        if withdrawal.lapsed_at is None:
            key = translation.key(withdrawal.series_id)
            retractions.add(new.connection, new.dataset.id, withdrawal.run_id, withdrawal.what, key)


class _Translation:
    """From the old dataset's keys and stamps to the new one's."""

    def __init__(self, old: StoredLedger, new: StoredLedger) -> None:
        streams = old.names.streams
        self._old_keys = np.array(list(streams))
        self._new_keys = new.keys_for([(stream.driver, stream.written) for stream in streams.values()])
        self._old_calendar = old.dataset.calendar
        self._new_calendar = new.dataset.calendar
        # Without offsets, the files' times were those of the wall clock, and stay so in the new zone.
        self._on_wall_clock = (
            self._old_calendar.frequency.sub_daily and old.dataset.facts.hints[MAIN].get("stamps") != "with offsets"
        )

    def keys(self, keys: Ints) -> Ints:
        return self._new_keys[np.searchsorted(self._old_keys, keys)]

    def key(self, key: int) -> int:
        return int(self.keys(np.array(key)))

    def stamps(self, stamps: Ints) -> Ints:
        return self._new_calendar.instant(self._old_calendar.wall(stamps)) if self._on_wall_clock else stamps

    def stamp(self, stamp: int) -> int:
        return int(self.stamps(np.array([stamp]))[0])

    def rows(self, rows: Rows) -> Rows:
        moved = ops.make_rows(self.stamps(rows["stamp"]), self.keys(rows["key"]), rows["value"], rows["count"])
        return ops.last_of_each(moved)

    def issued_rows(self, rows: Rows) -> Rows:
        moved = rows.copy()
        moved["key"] = self.keys(rows["key"])
        moved["stamp"] = self.stamps(rows["stamp"])
        moved["issued"] = self.stamps(rows["issued"])
        return ops.in_order(moved)

    def delivery(self, delivery: Delivery, new_rows: Rows) -> Delivery:
        details = delivery.details.model_copy()
        details.covers = [(self.stamp(first), self.stamp(last)) for first, last in details.covers]
        details.strays = [Stray(self.key(stray.key), self.stamp(stray.stamp), stray.row) for stray in details.strays]
        if details.issues:
            details.issues = Issues(self.stamp(details.issues.first), self.stamp(details.issues.last))
        return replace(
            delivery,
            content=delivery.content and ops.content_of(new_rows),
            packed_keys=deliveries.pack_keys(ops.distinct_keys(new_rows)),
            low_stamp=int(new_rows["stamp"][0]) if len(new_rows) else delivery.low_stamp,
            high_stamp=int(new_rows["stamp"][-1]) if len(new_rows) else delivery.high_stamp,
            first_stamp=self.stamp(delivery.first_stamp),
            last_stamp=self.stamp(delivery.last_stamp),
            undoes_from=None if delivery.undoes_from is None else self.stamp(delivery.undoes_from),
            voids=None,
            details=details,
        )
