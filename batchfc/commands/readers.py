"""Shares work on the stored series among a run's workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.store.bulk import batches
from batchfc.store.database import open_store

if TYPE_CHECKING:
    from batchfc.forecasting.fit.workers import Workers

T = TypeVar("T")

# Fewer would take less time than a worker does to start and load the code.
MIN_SERIES_PER_WORKER = 2000
# Each job takes one of the database's connections.
MAX_JOBS_AT_ONCE = 16


@dataclass(frozen=True)
class Readers:
    """Each worker has a connection of its own. All see the same, as the run holds the database's lock."""

    config: Config
    workers: "Callable[[], Workers] | None" = None
    """Without them, all is done in this process."""

    def count_for(self, series_count: int) -> int:
        """How many processes would share work on this many series."""
        worthwhile = min(series_count // MIN_SERIES_PER_WORKER, MAX_JOBS_AT_ONCE)
        # A Dask worker can reach neither a SQLite file nor the report's folder.
        if worthwhile < 2 or self.workers is None or self.config.compute.dask:
            return 1
        return min(worthwhile, self.workers().count)

    def share(
        self, connection: Connection, jobs: Sequence[Callable[[Connection], T]], series_count: int
    ) -> Iterator[T]:
        """What the jobs return, in their order. They may read only what is committed."""
        if self.workers is None or self.count_for(series_count) == 1:
            yield from (job(connection) for job in jobs)
            return
        for some_jobs in batches(jobs, MAX_JOBS_AT_ONCE):
            numbered = [partial(_in_a_worker, self.config, number, job) for number, job in enumerate(some_jobs)]
            yield from _in_order(self.workers().each(numbered))


def _in_a_worker(config: Config, number: int, job: Callable[[Connection], T]) -> tuple[int, T]:
    with open_store(config) as store, store.reading() as connection:
        return number, job(connection)


def _in_order(numbered: Iterator[tuple[int, T]]) -> Iterator[T]:
    early: dict[int, T] = {}
    due = 0
    for number, result in numbered:
        early[number] = result
        while due in early:
            yield early.pop(due)
            due += 1
