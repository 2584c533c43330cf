"""The record of runs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice, pairwise
from statistics import median_low
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from .bulk import Record, insert_one
from .tables import runs

RUNNING = "running"
OK = "ok"
FAILED = "failed"
INTERRUPTED = "interrupted"

# However far the clock moves between two runs, no more than this many usual intervals are taken to have passed.
MAX_INTERVALS = 4
RUNS_FOR_THE_USUAL_INTERVAL = 50
MIN_INTERVALS_TO_TELL_AGE = 2


class _Interval(NamedTuple):
    """From the start of a run to that of the next."""

    run_id: int
    seconds: float


def start(connection: Connection, command: str, datasets: Sequence[str], now: datetime) -> int:
    """Records a new run, and returns its id."""
    # Only the lock's holder starts a run, so any other that is still marked as running was cut off.
    connection.execute(update(runs).filter_by(status=RUNNING).values(status=INTERRUPTED))
    return insert_one(connection, runs, command=command, datasets=datasets, started_at=now, status=RUNNING)


def finish(connection: Connection, run_id: int, status: str, now: datetime, summary: Any) -> None:
    connection.execute(update(runs).filter_by(id=run_id).values(status=status, finished_at=now, summary=summary))


def note(connection: Connection, run_id: int, summary: Any) -> None:
    connection.execute(update(runs).filter_by(id=run_id).values(summary=summary))


def newest(connection: Connection, count: int | None = None) -> Sequence[Record]:
    return connection.execute(select(runs).order_by(runs.c.id.desc()).limit(count)).all()


def newest_of(
    connection: Connection, datasets: Collection[str], count: int, command: str | None = None
) -> list[Record]:
    """Without the runs of other configs that share the database."""
    query = select(runs).order_by(runs.c.id.desc()).execution_options(yield_per=count)
    if command:
        query = query.filter_by(command=command)
    with connection.execute(query) as rows:
        ours = (run for run in rows if run.datasets is None or any(name in datasets for name in run.datasets))
        return list(islice(ours, count))


def last_older_than(connection: Connection, age: float) -> int:
    """The id of the newest run that began more than this many seconds ago, or 0.

    What is pruned by age cannot come back, so a clock that jumps ahead must not make anything old.
    """
    if age == float("inf"):
        return 0
    query = select(runs.c.id, runs.c.started_at).order_by(runs.c.id.desc()).execution_options(yield_per=1000)
    with connection.execute(query) as rows:
        intervals = _intervals(rows)
        recent = list(islice(intervals, RUNS_FOR_THE_USUAL_INTERVAL))
        if len(recent) < MIN_INTERVALS_TO_TELL_AGE:
            return 0
        longest = MAX_INTERVALS * median_low(abs(interval.seconds) for interval in recent)
        elapsed = 0.0
        for interval in chain(recent, intervals):
            elapsed += min(max(interval.seconds, 0), longest)
            if elapsed > age:
                return interval.run_id
    return 0


def _intervals(newest_first: Iterable[Record]) -> Iterator[_Interval]:
    for later, earlier in pairwise(newest_first):
        yield _Interval(earlier.id, (later.started_at - earlier.started_at).total_seconds())
