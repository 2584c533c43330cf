"""Observations at the source's grain. Rows are only ever added; a retraction marks them and removes nothing."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, insert, select, update

from .bulk import Record, insert_rows, nullable
from .tables import loads, observations, retractions, runs, series

ROW = np.dtype([("stamp", "i8"), ("key", "i4"), ("load", "i4"), ("value", "f8"), ("count", "i4"), ("withdrawn", "?")])
"""`value` is the sum of `count` source rows, or the last of them. NaN says that the source no longer has the row."""
Rows = NDArray[Any]
BATCH = 100_000


def between(connection: Connection, dataset_id: int, first: int, last: int) -> Rows:
    """Every version of every row with a stamp from first to last, by stamp, series and load."""
    c = observations.c
    query = select(c.stamp, c.series_id, c.load_id, c.value, c.row_count, c.retraction_id.is_not(None))
    query = query.where(c.dataset_id == dataset_id, c.stamp.between(first, last)).order_by(
        c.stamp, c.series_id, c.load_id
    )
    # Straight from the driver's cursor, as there can be millions.
    cursor = connection.connection.cursor()
    cursor.execute(str(query.compile(connection, compile_kwargs={"literal_binds": True})))
    parts = [np.array(rows, dtype=ROW) for rows in iter(lambda: cursor.fetchmany(BATCH), [])]
    cursor.close()
    return np.concatenate(parts) if parts else np.empty(0, ROW)


def add(connection: Connection, dataset_id: int, rows: Rows) -> None:
    def tuples(part: Rows) -> Iterator[tuple[Any, ...]]:
        stamps, keys, load, counts = (part[name].tolist() for name in ("stamp", "key", "load", "count"))
        return zip(repeat(dataset_id), stamps, keys, load, nullable(part["value"]), counts)

    for start in range(0, len(rows), BATCH):
        insert_rows(connection, observations, tuples(rows[start : start + BATCH]))


def span(connection: Connection, dataset_id: int, role: str | None = None) -> tuple[int, int] | None:
    query = select(func.min(loads.c.first_stamp), func.max(loads.c.last_stamp)).filter_by(dataset_id=dataset_id)
    first, last = connection.execute(query if role is None else query.filter_by(role=role)).one()
    return None if first is None else (first, last)


def add_load(connection: Connection, **load: Any) -> int:
    return connection.execute(insert(loads).values(**load).returning(loads.c.id)).scalar_one()


def loads_between(connection: Connection, dataset_id: int, first: int, last: int) -> Sequence[Record]:
    overlapping = (loads.c.last_stamp >= first, loads.c.first_stamp <= last)
    return connection.execute(select(loads).filter_by(dataset_id=dataset_id).where(*overlapping)).all()


def loads_with(connection: Connection, dataset_id: int, **match: Any) -> Sequence[Record]:
    return connection.execute(select(loads).filter_by(dataset_id=dataset_id, **match).order_by(loads.c.id)).all()


def retract(
    connection: Connection, dataset_id: int, run_id: int, what: str, of_run: int | None, key: int | None
) -> tuple[int, int]:
    """Withdraw what one run loaded, or one series. Returns the record's id and the number of rows."""
    record = insert(retractions).values(dataset_id=dataset_id, run_id=run_id, what=what, row_count=0)
    retraction_id = connection.execute(record.returning(retractions.c.id)).scalar_one()
    c = observations.c
    which = c.series_id == key if of_run is None else c.load_id.in_(select(loads.c.id).filter_by(run_id=of_run))
    marked = update(observations).where(c.dataset_id == dataset_id, c.retraction_id.is_(None), which)
    count = connection.execute(marked.values(retraction_id=retraction_id)).rowcount
    connection.execute(update(retractions).filter_by(id=retraction_id).values(row_count=count))
    return retraction_id, count


def all_retractions(connection: Connection, dataset_id: int) -> Sequence[Record]:
    query = select(retractions, runs.c.started_at).join(runs).where(retractions.c.dataset_id == dataset_id)
    return connection.execute(query.order_by(retractions.c.id)).all()


def versions(connection: Connection, dataset_id: int) -> Sequence[Record]:
    """Every version of each value that has more than one, or was withdrawn, with when it was learnt."""
    c = observations.c
    copies = func.count().over(partition_by=(c.stamp, c.series_id)).label("copies")
    rows = select(observations, copies).filter_by(dataset_id=dataset_id).subquery()
    query = select(series.c.name, series.c.driver, rows.c.stamp, rows.c.value, rows.c.row_count, rows.c.retraction_id)
    query = query.add_columns(loads.c.file, loads.c.run_id, runs.c.started_at).select_from(rows)
    query = query.join(series, series.c.id == rows.c.series_id).join(loads, loads.c.id == rows.c.load_id)
    query = query.join(runs, runs.c.id == loads.c.run_id).where((rows.c.copies > 1) | rows.c.retraction_id.is_not(None))
    return connection.execute(query.order_by(series.c.name, series.c.driver, rows.c.stamp, loads.c.id)).all()
