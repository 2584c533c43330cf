"""The record of what people withdrew, and of which withdrawals they undid."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select, update

from .bulk import Record, insert_one
from .tables import retractions, runs


def add(connection: Connection, dataset_id: int, run_id: int, what: str, key: int | None = None) -> int:
    """With a series' key, that series is withdrawn from all deliveries."""
    return insert_one(
        connection, retractions, dataset_id=dataset_id, run_id=run_id, what=what, series_id=key, row_count=0
    )


def change(connection: Connection, retraction_id: int, **values: Any) -> None:
    connection.execute(update(retractions).filter_by(id=retraction_id).values(**values))


def find(connection: Connection, retraction_id: int) -> Record | None:
    return connection.execute(select(retractions).filter_by(id=retraction_id)).first()


def of_series(connection: Connection, dataset_id: int) -> Sequence[Record]:
    """Those that withdraw a series and are in force."""
    query = select(retractions).filter_by(dataset_id=dataset_id, undone_in=None)
    return connection.execute(query.where(retractions.c.series_id.is_not(None)).order_by(retractions.c.id)).all()


def every(connection: Connection, dataset_id: int) -> Sequence[Record]:
    query = select(retractions, runs.c.started_at).join(runs).where(retractions.c.dataset_id == dataset_id)
    return connection.execute(query.order_by(retractions.c.id)).all()
