"""The record of runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, insert, select, update

from .bulk import Record
from .tables import runs


def start(connection: Connection, command: str, now: datetime) -> int:
    """Only the lock's holder starts a run, so any other that is still marked as running was cut off."""
    connection.execute(update(runs).filter_by(status="running").values(status="interrupted"))
    started = insert(runs).values(command=command, started_at=now, status="running").returning(runs.c.id)
    return connection.execute(started).scalar_one()


def finish(connection: Connection, run_id: int, status: str, now: datetime, summary: Any) -> None:
    connection.execute(update(runs).filter_by(id=run_id).values(status=status, finished_at=now, summary=summary))


def note(connection: Connection, run_id: int, summary: Any) -> None:
    connection.execute(update(runs).filter_by(id=run_id).values(summary=summary))


def newest(connection: Connection, count: int | None = None, command: str | None = None) -> Sequence[Record]:
    query = select(runs).order_by(runs.c.id.desc()).limit(count)
    return connection.execute(query.filter_by(command=command) if command else query).all()
