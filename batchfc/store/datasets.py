"""A dataset's row: what has been learnt about it, and how far each stage has got."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, delete, func, insert, select, update

from batchfc.domain.adjustments import Adjustments
from batchfc.domain.names import PERCENTAGES
from batchfc.periods.calendar import Calendar
from batchfc.util.arrays import Ints

from .bulk import delete_rows, insert_rows
from .deliveries import MAIN
from .tables import datasets, periods, plans


class RejectedStray(NamedTuple):
    delivery: int
    stamp: int
    row: int
    overwrites: bool
    """Otherwise it lies beyond the ends of the data."""


class Note(NamedTuple):
    """Something about the last load that people should know. It becomes an alert."""

    rule: str
    message: str


class Listing(BaseModel):
    """The config that last ran a dataset."""

    host: str
    path: str
    source: str
    """A fingerprint of the dataset's source."""


class Facts(BaseModel):
    """What ingest has learnt about a dataset. It is stored as one JSON text."""

    calendar: Calendar | None = None
    id_columns: list[str] = []
    finer_rows: bool = False
    """Whether rows are stored at their own stamps, to be combined, and not at their periods'."""
    reading_versions: dict[str, str] = {}
    """For each source, a fingerprint of the settings under which it was last read."""
    hints: dict[str, dict[str, str]] = {}
    """What earlier files of each source settled, such as the date order and the decimal mark."""
    renames: list[tuple[str, str]] = []
    """(old id, new id) of a series that is named after its dataset."""
    strays: list[RejectedStray] = []
    notes: list[Note] = []
    noted_in: int = 0
    flags: dict[str, bool] = {}
    """For each driver, whether it is 0 where it is absent."""
    first_issued: dict[str, int] = {}
    """For each driver that has issue times, the first period that has an issue."""
    drivers_dated_from: int | None = None
    """The first cutoff from which on it is known when the other drivers' values came."""
    spacing: int = 0
    """The usual seconds between the newest rows."""
    latest_cutoff: int | None = None
    newest: int | None = None
    """The last complete period of any series, which may be ahead of the latest cutoff."""
    newest_when_cutoff_moved: int | None = None
    held_back: int | None = None
    """The newest period that has rows but is not complete."""
    silent_days: list[int] = []
    """Trading days, or periods' first days, without a single row."""
    shortfalls: dict[int, float] = {}
    """For each period that has silent days, the share of its rows that those would usually have."""
    restated: int = 0
    """Counts the loads that changed what the history means, after which earlier backtests say nothing."""
    loaded: int = 0
    """Counts the changes to observations."""
    released: int = 0
    """Counts the changes to complete periods and to drivers."""
    released_in: int = 0
    """The run that last changed them."""
    adjustment_versions: dict[str, str] = {}
    """For each kind of adjustment that has files, a fingerprint of their last reading."""
    overrides_read: list[str] = []
    """The digest of each file of overrides that was last read without a reject."""

    @property
    def is_percentage(self) -> bool:
        return self.hints.get(MAIN, {}).get(PERCENTAGES) == "yes"

    def tell(self, run_id: int, notes: list[Note]) -> None:
        """Adds to this run's notes, and drops those of earlier runs."""
        self.notes = [*self.notes, *notes] if self.noted_in == run_id else notes
        self.noted_in = run_id


@dataclass
class StoredDataset:
    id: int
    name: str
    facts: Facts
    watermarks: dict[str, str] = field(default_factory=dict)
    """For each stage, the version of the input that it last consumed."""
    arrived_at: datetime | None = None
    last_run_at: datetime | None = None
    backtest_track_id: int | None = None
    listed_by: Listing | None = None
    left_in: int | None = None
    """The run that found it gone from the config."""

    @property
    def calendar(self) -> Calendar:
        assert self.facts.calendar, "set by the first load"
        return self.facts.calendar

    @property
    def latest_cutoff(self) -> int:
        assert self.facts.latest_cutoff is not None, "set once a period is complete"
        return self.facts.latest_cutoff


def every(connection: Connection, name: str | None = None) -> dict[str, StoredDataset]:
    columns = [column for column in datasets.c if column.name != "coverage"]
    query = select(*columns).order_by(datasets.c.name)
    if name is not None:
        query = query.where(datasets.c.name == name)
    return {row["name"]: _stored(**row) for row in connection.execute(query).mappings()}


def _stored(facts: dict[str, Any], listed_by: dict[str, str] | None, **columns: Any) -> StoredDataset:
    listing = Listing(**listed_by) if listed_by else None
    return StoredDataset(facts=Facts(**facts), listed_by=listing, **columns)


def find(connection: Connection, name: str) -> StoredDataset | None:
    return every(connection, name).get(name)


def get(connection: Connection, name: str) -> StoredDataset:
    return every(connection, name)[name]


def ensure(connection: Connection, name: str) -> StoredDataset:
    if not find(connection, name):
        connection.execute(insert(datasets).values(name=name, facts={}, watermarks={}))
    return get(connection, name)


def save(connection: Connection, dataset: StoredDataset) -> None:
    connection.execute(update(datasets).filter_by(id=dataset.id).values(**vars(dataset)))


def coverage(connection: Connection, dataset_id: int) -> bytes:
    return connection.scalar(select(datasets.c.coverage).filter_by(id=dataset_id)) or b""


def save_coverage(connection: Connection, dataset_id: int, packed: bytes) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id).values(coverage=packed))


def adjustments(connection: Connection, dataset_id: int) -> Adjustments:
    rows = connection.execute(select(plans.c.name, plans.c.entries).filter_by(dataset_id=dataset_id))
    return Adjustments(**{row.name: row.entries for row in rows})


def save_plan(connection: Connection, dataset_id: int, name: str, entries: Any) -> None:
    delete_rows(connection, plans, dataset_id=dataset_id, name=name)
    connection.execute(insert(plans).values(dataset_id=dataset_id, name=name, entries=entries))


def date_periods(
    connection: Connection, dataset: StoredDataset, first: int, last: int, again_from: int | None = None
) -> None:
    """Gives the views a timestamp for each of these periods.

    Those from `again_from` on are dated anew, as a future hour's offset can change once data shows it.
    """
    of_dataset = periods.c.dataset_id == dataset.id
    first_dated = connection.scalar(select(func.min(periods.c.period)).where(of_dataset))
    last_dated = connection.scalar(select(func.max(periods.c.period)).where(of_dataset))
    if first_dated is None or last_dated is None:
        wanted = np.arange(first, last + 1)
    else:
        last_kept = last_dated
        if again_from is not None:
            last_kept = min(last_dated, max(again_from, first_dated) - 1)
        connection.execute(delete(periods).where(of_dataset, periods.c.period > last_kept))
        earlier = np.arange(first, first_dated)
        later = np.arange(last_kept + 1, max(last, last_dated) + 1)
        wanted = np.concatenate([earlier, later])
    insert_rows(connection, periods, _period_rows(dataset, wanted))


def _period_rows(dataset: StoredDataset, wanted: Ints) -> Iterator[tuple[int, int, str, str | None]]:
    calendar = dataset.calendar
    local_times = calendar.dated(wanted).tolist()
    stamps = calendar.start(wanted).tolist()
    for period, local_time, stamp in zip(wanted.tolist(), local_times, stamps, strict=True):
        in_utc = f"{datetime.fromtimestamp(stamp, UTC):%Y-%m-%d %H:%M:%S}" if calendar.zoned else None
        yield dataset.id, period, str(local_time), in_utc
