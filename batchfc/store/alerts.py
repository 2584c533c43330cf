"""Alerts, and the mutes that silence them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, insert, select, update

from batchfc.domain.alerts import BIAS, FAILURE, SHOCK, SUDDEN_MISS
from batchfc.domain.names import LIVE

from .bulk import Record, batches, delete_rows
from .tables import alerts, mutes, series

DRIFT_RULES = (SUDDEN_MISS, BIAS, SHOCK)
WHOLE_DATASET, EVERY_RULE = 0, ""
OPENED, SETTLED = "opened", "settled"
"""How much of an alert's life has been passed to the outbox."""


def _named(dataset_id: int, now: datetime | None = None) -> Select[Any]:
    """With its series' name and, given the time, whether it is muted. A failure never is."""
    query = select(alerts, series.c.name).outerjoin(series, series.c.id == alerts.c.series_id)
    if now:
        silenced = select(mutes).where(
            mutes.c.dataset_id == dataset_id,
            mutes.c.until > now,
            (mutes.c.series_id == WHOLE_DATASET) | (mutes.c.series_id == alerts.c.series_id),
            (mutes.c.rule == EVERY_RULE) | (mutes.c.rule == alerts.c.rule),
            alerts.c.severity != FAILURE,
        )
        query = query.add_columns(silenced.exists().label("muted"))
    return query.where(alerts.c.dataset_id == dataset_id)


def open_now(
    connection: Connection, dataset_id: int, kind: str = LIVE, now: datetime | None = None
) -> Sequence[Record]:
    """Failures first, then the dataset's own, then by the size of the error."""
    query = _named(dataset_id, now).where(alerts.c.kind == kind, alerts.c.resolved_at.is_(None))
    ranked = (alerts.c.severity != FAILURE, alerts.c.severity == "info", alerts.c.series_id != WHOLE_DATASET)
    return connection.execute(query.order_by(*ranked, alerts.c.size.desc(), alerts.c.id)).all()


def unmuted(connection: Connection, dataset_id: int, now: datetime) -> list[Record]:
    """The open live alerts that need attention, ranked as by `open_now`."""
    return [alert for alert in open_now(connection, dataset_id, now=now) if not alert.muted]


def every(
    connection: Connection, dataset_id: int, now: datetime, most: int | None = None, **match: Any
) -> Sequence[Record]:
    """Newest first."""
    query = _named(dataset_id, now).where(*(alerts.c[key] == value for key, value in match.items()))
    return connection.execute(query.order_by(alerts.c.id.desc()).limit(most)).all()


def unsettled(connection: Connection, dataset_id: int, now: datetime) -> Sequence[Record]:
    query = _named(dataset_id, now).where(alerts.c.kind == LIVE, alerts.c.told.is_(None) | (alerts.c.told == OPENED))
    return connection.execute(query.order_by(alerts.c.size.desc(), alerts.c.id)).all()


def last_told(connection: Connection, dataset_id: int, rule: str, topic: str, now: datetime) -> datetime | None:
    """A time in the future came from a wrong clock, and must not silence anything."""
    own = select(func.max(alerts.c.told_at)).filter_by(dataset_id=dataset_id, rule=rule, topic=topic)
    return connection.scalar(own.where(alerts.c.told_at <= now))


def add(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(insert(alerts), rows)


def change(connection: Connection, ids: Sequence[int], **values: Any) -> None:
    for batch in batches(ids):
        connection.execute(update(alerts).where(alerts.c.id.in_(batch)).values(**values))


def reword(connection: Connection, rows: list[dict[str, Any]]) -> None:
    """Each row holds `alert`, its id, and the new `message` and `size`."""
    if rows:
        connection.execute(update(alerts).where(alerts.c.id == bindparam("alert")), rows)


def mute(connection: Connection, dataset_id: int, key: int, rule: str, until: datetime) -> None:
    delete_rows(connection, mutes, dataset_id=dataset_id, series_id=key, rule=rule)
    connection.execute(insert(mutes).values(dataset_id=dataset_id, series_id=key, rule=rule, until=until))
