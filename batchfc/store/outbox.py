"""Messages that wait to be delivered, and the record of those that were."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, insert, select, update

from .bulk import Record
from .tables import outbox

WAITING = "waiting"
SENT = "sent"
REFUSED = "refused"
MERGED = "merged"
DROPPED = "dropped"
UNDELIVERED = (WAITING, REFUSED)


def add(connection: Connection, **message: Any) -> None:
    connection.execute(insert(outbox).values(**message, status=WAITING, served=[]))


def change(connection: Connection, message: int, **values: Any) -> None:
    connection.execute(update(outbox).filter_by(id=message).values(**values))


def undelivered(connection: Connection, datasets: Collection[str], **match: str) -> list[Record]:
    """Those about any of these datasets. The others belong to another config that shares the database."""
    query = select(outbox).filter_by(**match).where(outbox.c.status.in_(UNDELIVERED))
    return [message for message in connection.execute(query.order_by(outbox.c.id)) if _is_about(message, datasets)]


def last_sent_at(connection: Connection, datasets: Collection[str], channel: str, audience: str) -> datetime | None:
    query = select(outbox).filter_by(channel=channel, audience=audience, status=SENT).order_by(outbox.c.id.desc())
    with connection.execute(query.execution_options(yield_per=10)) as messages:
        return next((message.sent_at for message in messages if _is_about(message, datasets)), None)


def rename_dataset(connection: Connection, old: str, new: str | None) -> None:
    """In the messages that still wait. Without a new name, its news is taken out of them."""
    for message in undelivered(connection, [old]):
        notices = []
        for dataset, *news in message.notices:
            if dataset != old:
                notices.append([dataset, *news])
            elif new is not None:
                notices.append([new, *news])
        audience = new if new and message.audience == old else message.audience
        status = message.status if notices else DROPPED
        change(connection, message.id, notices=notices, audience=audience, status=status)


def _is_about(message: Record, datasets: Collection[str]) -> bool:
    return any(name in datasets for name, *_ in message.notices)
