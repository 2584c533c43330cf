"""Rolling accuracy: the present figures of each series, and the dataset's own over time."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, select

from batchfc.domain.names import BACKTEST, LIVE

from .bulk import Record, delete_rows, insert_rows
from .datasets import StoredDataset
from .tables import accuracy, accuracy_history, tracks

WHOLE_DATASET, ALL_STEPS = 0, 0


def clear(connection: Connection, track_id: int) -> None:
    delete_rows(connection, accuracy, track_id=track_id)


def add(connection: Connection, track_id: int, rows: Iterable[Sequence[Any]]) -> None:
    insert_rows(connection, accuracy, ((track_id, *row) for row in rows))


def save_history(connection: Connection, track_id: int, since: int, rows: Iterable[Sequence[Any]]) -> None:
    connection.execute(delete(accuracy_history).filter_by(track_id=track_id).where(accuracy_history.c.period >= since))
    add_history(connection, track_id, rows)


def add_history(connection: Connection, track_id: int, rows: Iterable[Sequence[Any]]) -> None:
    insert_rows(connection, accuracy_history, ((track_id, *row) for row in rows))


def has_history(connection: Connection, track_id: int, kind: str, before: int) -> bool:
    query = select(accuracy_history.c.period).filter_by(track_id=track_id, kind=kind)
    return connection.scalar(query.where(accuracy_history.c.period < before).limit(1)) is not None


def current(connection: Connection, dataset: StoredDataset, **match: Any) -> Sequence[Record]:
    """From the live track, but for backtest figures from a replay while that is up to date."""
    live_track = select(tracks.c.id).filter_by(dataset_id=dataset.id, kind=LIVE).scalar_subquery()
    return [
        row
        for kind, track in ((LIVE, live_track), (BACKTEST, dataset.backtest_track_id or live_track))
        for row in connection.execute(
            select(accuracy).filter_by(track_id=track, kind=kind, **match).order_by(*accuracy.primary_key)
        )
    ]


def history(connection: Connection, track_id: int, since: int, **match: Any) -> Sequence[Record]:
    query = select(accuracy_history).filter_by(track_id=track_id, **match).where(accuracy_history.c.period >= since)
    return connection.execute(query.order_by(*accuracy_history.primary_key)).all()
