"""Starts a dataset afresh when its periods or series change. The old one stays stored under another name."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.ingest.ledger import rows as ops
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.contributions import contributions
from batchfc.periods.calendar import Calendar
from batchfc.store import datasets, deliveries, files, retractions
from batchfc.store.datasets import Facts, Note, StoredDataset
from batchfc.store.deliveries import MAIN, Delivery, Stray
from batchfc.util.arrays import Ints

from .arrivals import sources_by_role
from .calendars import changed_meaning


def can_carry_over(settings: Dataset, facts: Facts) -> bool:
    """Whether the stored rows still mean the same: they are finer than any period, or only the zone has changed."""
    changed = changed_meaning(settings, facts)
    keeps_stamps = facts.calendar is not None and not (
        facts.calendar.frequency.sub_daily or settings.frequency == "hourly"
    )
    return changed.keys() == {"timezone"} or ("id" not in changed and facts.finer_rows and keeps_stamps)


def what_it_takes(name: str, settings: Dataset, facts: Facts) -> str:
    were = ", ".join(f"{key} = {old!r}" for key, old in changed_meaning(settings, facts).items())
    lost = "" if can_carry_over(settings, facts) else " and the rows of files that are gone"
    return (
        f"The settings: {name} was stored with {were}. Change them back, or run `batchfc run --accept` to start it "
        f"afresh. Its forecasts so far{lost} then stay stored under another name."
    )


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
        _carry_over(Ledger(connection, old), Ledger(connection, new), settings)
        for (role, file), state in files.known(connection, old.id).items():
            files.remember(connection, new.id, role, file, state)
    return new


def _carry_over(old: Ledger, new: Ledger, settings: Dataset) -> None:
    """Copies what counts of each delivery, and each file's last one, which may be withdrawn."""
    parts = {part.delivery.id: part for part in contributions(old.standing, list(sources_by_role(settings)))}
    last_versions = {(delivery.role, delivery.file): delivery.id for delivery in old.deliveries}
    streams = old.names.streams
    old_keys = np.array(list(streams))
    new_keys = new.keys_for([(stream.driver, stream.written) for stream in streams.values()])
    # Without offsets, the files' times were those of the wall clock, and stay so in the new zone.
    on_wall_clock = (
        old.dataset.calendar.frequency.sub_daily and old.dataset.facts.hints[MAIN].get("stamps") != "with offsets"
    )

    def keyed(keys: Ints) -> Ints:
        return new_keys[np.searchsorted(old_keys, keys)]

    def stamped(stamps: Ints) -> Ints:
        return new.dataset.calendar.instant(old.dataset.calendar.wall(stamps)) if on_wall_clock else stamps

    def stamp(one: int) -> int:
        return int(stamped(np.array([one]))[0])

    chains: dict[int, int] = {}
    for delivery in old.deliveries:
        part = parts.get(delivery.id)
        if not part and not (delivery.retraction_id and last_versions[delivery.role, delivery.file] == delivery.id):
            continue
        rows = old.rows_of(delivery)
        rows = ops.last_of_each(ops.make_rows(stamped(rows["stamp"]), keyed(rows["key"]), rows["value"], rows["count"]))
        details = delivery.details.model_copy()
        details.covers = [(stamp(first), stamp(last)) for first, last in details.covers]
        details.strays = [Stray(int(keyed(np.array(key))), stamp(at), row) for key, at, row in details.strays]
        copy_id = deliveries.next_id(new.connection)
        copy: Delivery = replace(
            delivery,
            id=copy_id,
            dataset_id=new.dataset.id,
            chain=chains.setdefault(delivery.chain, copy_id),
            content=delivery.content and ops.content_of(rows),
            packed_keys=deliveries.pack_keys(ops.distinct_keys(rows)),
            low_stamp=int(rows["stamp"][0]) if len(rows) else delivery.low_stamp,
            high_stamp=int(rows["stamp"][-1]) if len(rows) else delivery.high_stamp,
            first_stamp=stamp(delivery.first_stamp),
            last_stamp=stamp(delivery.last_stamp),
            undoes_from=None if delivery.undoes_from is None else stamp(delivery.undoes_from),
            voids=None,
            details=details,
        )
        new.add(copy, rows)
    for withdrawal in old.withdrawn_series:
        if withdrawal.lapsed_at is None:
            key = int(keyed(np.array(withdrawal.series_id)))
            retractions.add(new.connection, new.dataset.id, withdrawal.run_id, withdrawal.what, key)
