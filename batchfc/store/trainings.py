"""What each global model last learnt. A run that misses it trains the model again, to the same effect."""

from sqlalchemy import Connection, select

from batchfc.domain.fits import KeptTraining

from . import tables as t
from .bulk import replace_rows


def find(connection: Connection, track_id: int, model: str, version: str) -> KeptTraining | None:
    row = connection.execute(select(t.trainings).filter_by(track_id=track_id, model=model, version=version)).first()
    return KeptTraining(row.version, row.packed, row.reason) if row else None


def save(connection: Connection, track_id: int, model: str, training: KeptTraining) -> None:
    replace_rows(connection, t.trainings, [(track_id, model, *training)], track_id=track_id, model=model)
