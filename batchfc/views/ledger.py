"""The rows of the `revisions`, `loads` and `retractions` exports: what was delivered, and what was withdrawn.

This is the only view that imports from ingest. Which values a delivery contributed is not stored: the ledger works it
out, and a second way of doing so could disagree with it.
"""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.ingest.ledger.contributions import contributions
from batchfc.ingest.ledger.stored import StoredLedger
from batchfc.ingest.ledger.versions import versions
from batchfc.store import deliveries, retractions, runs
from batchfc.store.datasets import StoredDataset

from .table_rows import iso_time


class RevisionRow(NamedTuple):
    unique_id: str
    driver: str
    stamp: str
    value: float | None
    rows: int
    file: str
    run_id: int
    learnt_at: str | None
    retraction_id: int | None


class LoadRow(NamedTuple):
    run_id: int
    file: str
    first_stamp: str | None
    last_stamp: str | None
    rows: int
    corrects_run: int | None
    retraction_id: int | None


class RetractionRow(NamedTuple):
    retraction_id: int
    run_id: int
    retracted_at: str | None
    what: str
    rows: int
    undone_in: int | None


def revision_rows(connection: Connection, dataset: StoredDataset) -> list[RevisionRow]:
    ledger = StoredLedger(connection, dataset)
    roles = list(dict.fromkeys(delivery.role for delivery in ledger.deliveries))
    by_id = {delivery.id: delivery for delivery in ledger.deliveries}
    started_at = {run.id: iso_time(run.started_at) for run in runs.newest(connection)}
    withdrawals = {withdrawal.series_id: withdrawal for withdrawal in ledger.withdrawn_series}
    every_version = versions(ledger, contributions(ledger.standing, roles))
    rows = []
    for stamp, key, delivery_id, value, count in every_version.tolist():
        delivery = by_id[delivery_id]
        retraction_id = delivery.retraction_id
        withdrawal = withdrawals.get(key)
        if withdrawal and (withdrawal.lapsed_at is None or delivery_id < withdrawal.lapsed_at):
            retraction_id = withdrawal.id
        row = RevisionRow(
            unique_id=ledger.names.name(key),
            driver=ledger.names.streams[key].driver,
            stamp=_iso_stamp(dataset, stamp),
            value=value if count else None,
            rows=count,
            file=delivery.file,
            run_id=delivery.run_id,
            learnt_at=started_at[delivery.run_id],
            retraction_id=retraction_id,
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (row.unique_id, row.driver, row.stamp))


def load_rows(connection: Connection, dataset: StoredDataset) -> list[LoadRow]:
    rows = []
    last_run_of_chain: dict[int, int] = {}
    for delivery in deliveries.of_dataset(connection, dataset.id):
        row = LoadRow(
            run_id=delivery.run_id,
            file=delivery.file,
            first_stamp=_iso_stamp(dataset, delivery.first_stamp) if delivery.row_count else None,
            last_stamp=_iso_stamp(dataset, delivery.last_stamp) if delivery.row_count else None,
            rows=delivery.row_count,
            corrects_run=last_run_of_chain.get(delivery.chain),
            retraction_id=delivery.retraction_id,
        )
        rows.append(row)
        last_run_of_chain[delivery.chain] = delivery.run_id
    return rows


def retraction_rows(connection: Connection, dataset: StoredDataset) -> list[RetractionRow]:
    return [
        RetractionRow(row.id, row.run_id, iso_time(row.started_at), row.what, row.row_count, row.undone_in)
        for row in retractions.every(connection, dataset.id)
    ]


def _iso_stamp(dataset: StoredDataset, stamp: int) -> str:
    text = str(np.datetime64(stamp, "s"))
    return f"{text}Z" if dataset.calendar.zoned else text
