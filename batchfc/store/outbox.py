"""Messages that wait to be delivered, and the record of those that were."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, insert, select, update

from .bulk import Record
from .tables import outbox

WAITING, SENT, REFUSED, MERGED, DROPPED = "waiting", "sent", "refused", "merged", "dropped"


def add(connection: Connection, **message: Any) -> None:
    connection.execute(insert(outbox).values(**message, status=WAITING, served=[]))


def change(connection: Connection, message: int, **values: Any) -> None:
    connection.execute(update(outbox).filter_by(id=message).values(**values))


def undelivered(connection: Connection, **match: str) -> Sequence[Record]:
    query = select(outbox).filter_by(**match).where(outbox.c.status.in_([WAITING, REFUSED]))
    return connection.execute(query.order_by(outbox.c.id)).all()


def last_sent_at(connection: Connection, channel: str, audience: str) -> datetime | None:
    query = select(outbox.c.sent_at).filter_by(channel=channel, audience=audience, status=SENT)
    return connection.scalar(query.order_by(outbox.c.id.desc()).limit(1))
