"""Deletes all that is stored of a dataset."""

from sqlalchemy import Connection, delete, select

from . import tables as t
from . import vintages
from .bulk import delete_rows


def drop_dataset(connection: Connection, dataset_id: int) -> None:
    for track in vintages.tracks(connection, dataset_id):
        vintages.clear_track(connection, track)
    series_keys = select(t.series.c.id).filter_by(dataset_id=dataset_id)
    for cached in (t.series_read, t.series_released):
        connection.execute(delete(cached).where(cached.c.series_id.in_(series_keys)))
    delivery_ids = select(t.deliveries.c.id).filter_by(dataset_id=dataset_id)
    connection.execute(delete(t.delivered_rows).where(t.delivered_rows.c.delivery_id.in_(delivery_ids)))
    for table in reversed(t.metadata.sorted_tables):
        if "dataset_id" in table.c:
            delete_rows(connection, table, dataset_id=dataset_id)
    delete_rows(connection, t.datasets, id=dataset_id)
