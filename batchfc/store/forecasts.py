"""What an issue holds for each series: the published rows, the packed paths of all models, and the fits."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

from batchfc.domain.fits import SeriesFit

from . import tables as t
from .bulk import Record, batches, delete_rows, insert_rows, replace_rows

Tuples = Iterable[Sequence[Any]]

# With a batch of issues, within the 999 parameters that SQLite allowed before 3.32.
KEYS_PER_QUERY = 490


def add(connection: Connection, published: Tuples, paths: Tuples) -> None:
    insert_rows(connection, t.forecasts, published)
    insert_rows(connection, t.paths, paths)


def add_fits(connection: Connection, rows: Tuples) -> None:
    insert_rows(connection, t.fits, rows)


def published(connection: Connection, issue_ids: Sequence[int], keys: Sequence[int] | None = None) -> list[Record]:
    return _standing_rows(connection, t.forecasts, issue_ids, keys)


def paths(connection: Connection, issue_ids: Sequence[int], keys: Sequence[int] | None = None) -> list[Record]:
    return _standing_rows(connection, t.paths, issue_ids, keys)


def fits(connection: Connection, issue_id: int, keys: Sequence[int] | None = None) -> dict[int, SeriesFit]:
    rows = _standing_rows(connection, t.fits, [issue_id], keys)
    return {row.series_id: SeriesFit.from_json(row.state) for row in rows}


def inputs_seen(connection: Connection, track_id: int, keys: Sequence[int]) -> dict[int, bytes]:
    query = select(t.inputs_seen).filter_by(track_id=track_id).where(t.inputs_seen.c.series_id.in_(keys))
    return {row.series_id: row.packed for row in connection.execute(query)}


def save_inputs_seen(connection: Connection, track_id: int, seen: dict[int, bytes]) -> None:
    connection.execute(
        delete(t.inputs_seen).filter_by(track_id=track_id).where(t.inputs_seen.c.series_id.in_(list(seen)))
    )
    insert_rows(connection, t.inputs_seen, ((track_id, *item) for item in seen.items()))


def changes(connection: Connection, track_id: int) -> dict[int, Record]:
    return {row.series_id: row for row in connection.execute(select(t.changes).filter_by(track_id=track_id))}


def save_changes(connection: Connection, track_id: int, rows: Tuples) -> None:
    replace_rows(connection, t.changes, ((track_id, *row) for row in rows), track_id=track_id)


def finished_chunks(connection: Connection, track_id: int, version: str) -> set[int]:
    """Those that a run which was cut off left for this same work. Any others are dropped."""
    c = t.finished_chunks.c
    connection.execute(delete(t.finished_chunks).where(c.track_id == track_id, c.version != version))
    return set(connection.scalars(select(c.number).filter_by(track_id=track_id)))


def add_chunk(connection: Connection, track_id: int, number: int, version: str, packed: bytes) -> None:
    insert_rows(connection, t.finished_chunks, [(track_id, number, version, packed)])


def chunk(connection: Connection, track_id: int, number: int) -> bytes:
    return connection.execute(
        select(t.finished_chunks.c.packed).filter_by(track_id=track_id, number=number)
    ).scalar_one()


def drop_chunks(connection: Connection, track_id: int) -> None:
    delete_rows(connection, t.finished_chunks, track_id=track_id)


def _standing_rows(
    connection: Connection, table: Table, issue_ids: Sequence[int], keys: Sequence[int] | None
) -> list[Record]:
    """Without those of a series that was retracted after they were issued."""
    standing = (t.series.c.id == table.c.series_id) & (table.c.issue_id > t.series.c.withdrawn_through)
    query = select(table).join(t.series, standing).order_by(*table.primary_key)
    chosen: list[list[ColumnElement[bool]]] = (
        [[]] if keys is None else [[table.c.series_id.in_(k)] for k in batches(keys, KEYS_PER_QUERY)]
    )
    return [
        row
        for ids in batches(issue_ids)
        for condition in chosen
        for row in connection.execute(query.where(table.c.issue_id.in_(ids), *condition)).all()
    ]


def origins(connection: Connection, issue_id: int) -> dict[int, int]:
    rows = connection.execute(select(t.paths.c.series_id, t.paths.c.origin).filter_by(issue_id=issue_id))
    return {row.series_id: row.origin for row in rows}


def sizes(connection: Connection, issue_id: int) -> dict[int, Record]:
    """For each series of an issue: the `total` and absolute `size` of its forecast."""
    c = t.forecasts.c
    columns = (
        func.sum(c.forecast).label("total"),
        func.sum(func.abs(c.forecast)).label("size"),
    )
    return {
        row.series_id: row
        for row in connection.execute(select(c.series_id, *columns).filter_by(issue_id=issue_id).group_by(c.series_id))
    }


def for_period(connection: Connection, issue_id: int, period: int) -> dict[int, float]:
    c = t.forecasts.c
    rows = connection.execute(
        select(c.series_id, c.forecast).where(c.issue_id == issue_id, c.origin + c.step == period)
    )
    return {row.series_id: row.forecast for row in rows}


def biggest_changes(connection: Connection, track_id: int, count: int) -> Sequence[Record]:
    c = t.changes.c
    moved = select(t.changes).where(c.track_id == track_id, func.abs(c.total) > 1e-6 * func.abs(c.earlier))
    return connection.execute(moved.order_by(func.abs(c.total).desc(), c.series_id).limit(count)).all()
