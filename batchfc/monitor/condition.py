"""The rules that are checked on every run, changed data or not."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.alerts import STALE, is_stale
from batchfc.store import files
from batchfc.store.datasets import StoredDataset
from batchfc.util.wording import counted, duration

from .findings import Finding

RULES_OF_FAILED_STAGES = ("source_failed", "awaiting_accept", "dataset_failed")
RULES_OF_LOAD_NOTES = ("renamed", "values_removed", "old_settings", "started_afresh")
RULES = (STALE, "frozen", "rejected_rows", *RULES_OF_FAILED_STAGES, *RULES_OF_LOAD_NOTES)

# How far some series may run ahead while the cutoff stands still. Over a long weekend, that is no fault.
MAX_FROZEN_PERIODS = 2
MAX_FROZEN_DAYS = 4
DAYS_PER_YEAR = 365.25


def findings(connection: Connection, dataset: StoredDataset, settings: Dataset, now: datetime) -> Iterator[Finding]:
    yield from _stale(dataset, settings, now)
    yield from _frozen(dataset)
    for note in dataset.facts.notes:
        yield Finding(note.rule, note.message, topic=str(dataset.facts.noted_in))
    yield from _rejected_rows(connection, dataset)


def _stale(dataset: StoredDataset, settings: Dataset, now: datetime) -> Iterator[Finding]:
    if dataset.arrived_at and is_stale(dataset.arrived_at, now, settings.stale_seconds):
        age = (now - dataset.arrived_at).total_seconds()
        message = (
            f"Nothing new has come since {dataset.arrived_at:%Y-%m-%d %H:%M} UTC, {duration(age)} ago. "
            "Check the export that feeds it, or raise `stale_after`."
        )
        yield Finding(STALE, message, period=dataset.facts.latest_cutoff)


def _frozen(dataset: StoredDataset) -> Iterator[Finding]:
    facts = dataset.facts
    if facts.newest is None or facts.newest_when_cutoff_moved is None:
        return
    calendar = dataset.calendar
    periods = facts.newest - facts.newest_when_cutoff_moved
    days = periods * DAYS_PER_YEAR / calendar.frequency.per_year
    if periods >= MAX_FROZEN_PERIODS and days >= MAX_FROZEN_DAYS:
        newest_name, cutoff_name = calendar.names([facts.newest, dataset.latest_cutoff])
        message = (
            f"The forecast is stuck at {cutoff_name}: data up to {newest_name} has come, but for too few of the "
            "series. Check the export. If the others have ended, withdraw them or lower `retire_after`."
        )
        yield Finding("frozen", message, period=dataset.latest_cutoff)


def _rejected_rows(connection: Connection, dataset: StoredDataset) -> Iterator[Finding]:
    count = files.count_rejected(connection, dataset.id)
    if count:
        (first,) = files.rejected(connection, dataset.id, most=1)
        message = (
            f"{counted(count, 'row')} could not be used. The first is row {first.row} of {first.file}: {first.reason}. "
            "`batchfc export rejects` lists them."
        )
        yield Finding("rejected_rows", message, size=count)
