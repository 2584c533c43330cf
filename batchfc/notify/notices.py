"""What is news since people were last told."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from batchfc.domain.alerts import FAILURE, INFO, WARNING
from batchfc.domain.summary import DatasetOutcome
from batchfc.store import alerts, vintages
from batchfc.store.alerts import OPENED, SETTLED
from batchfc.store.datasets import StoredDataset
from batchfc.util.wording import counted
from batchfc.views.alerts import AlertView, alert_view

from .direct import ONCE_A_DAY

FAILED = "failed"
RECOVERED = "recovered"
ALERT = "alert"
NOTE = "note"
RESOLVED = "resolved"
FORECAST = "forecast"
ROUTINE = "routine"
WEIGHTIEST_FIRST = (FAILED, RECOVERED, ALERT, NOTE, RESOLVED, FORECAST, ROUTINE)
URGENT = (FAILED, RECOVERED, ALERT)
KIND_BY_SEVERITY = {FAILURE: FAILED, WARNING: ALERT, INFO: NOTE}

MAX_OF_A_KIND = 10
MAX_IN_A_DIGEST = 120


class Notice(NamedTuple):
    """The outbox stores its fields in this order."""

    dataset: str
    kind: str
    text: str
    at: str


class _News(NamedTuple):
    kind: str
    text: str


def routine(outcome: DatasetOutcome, now: datetime) -> Notice:
    return _notice(outcome.name, ROUTINE, f"The run finished: {outcome.sentence()}.", now)


def collect(connection: Connection, dataset: StoredDataset, now: datetime) -> list[Notice]:
    """A dataset's news. It marks what it takes as told, so it belongs in the transaction that fills the outbox."""
    texts_by_kind: dict[str, list[str]] = {}
    for kind, text in _alert_news(connection, dataset, now):
        texts_by_kind.setdefault(kind, []).append(text)
    vintage = vintages.current(connection, vintages.track(connection, dataset.id))
    if vintage and dataset.watermarks.get("notify") != str(vintage.id):
        dataset.watermarks["notify"] = str(vintage.id)
        texts_by_kind[FORECAST] = [f"New forecasts, from data to {dataset.calendar.name(vintage.cutoff)}."]
    notices = []
    for kind, texts in texts_by_kind.items():
        notices += [_notice(dataset.name, kind, text, now) for text in _shortened(texts)]
    return notices


def digest(notices: Sequence[Notice]) -> list[Notice]:
    """The weightiest first. Of a dataset's routine notices, and of any that repeat, only the last is kept."""
    latest = {}
    for notice in notices:
        topic = "" if notice.kind in (FORECAST, ROUTINE) else notice.text
        latest[notice.dataset, notice.kind, topic] = notice
    ranked = sorted(latest.values(), key=lambda notice: WEIGHTIEST_FIRST.index(notice.kind))
    return ranked[:MAX_IN_A_DIGEST]


def _notice(dataset: str, kind: str, text: str, now: datetime) -> Notice:
    return Notice(dataset, kind, text, f"{now:%Y-%m-%d %H:%M}")


def _shortened(texts: list[str]) -> list[str]:
    left_out = len(texts) - MAX_OF_A_KIND
    if left_out <= 0:
        return texts
    return [*texts[:MAX_OF_A_KIND], f"And {counted(left_out, 'other')} like these."]


def _alert_news(connection: Connection, dataset: StoredDataset, now: datetime) -> list[_News]:
    news = []
    told = []
    settled = []
    for row in alerts.unsettled(connection, dataset.id, now):
        alert = alert_view(dataset.name, row)
        if alert.resolved_at:
            settled.append(row.id)
            if ending := _ending(alert, was_told=bool(row.told)):
                news.append(ending)
        elif not alert.muted and _is_due(connection, row, now):
            told.append(row.id)
            news.append(_News(KIND_BY_SEVERITY[alert.severity], alert.text))
    alerts.change(connection, told, told=OPENED, told_at=now)
    alerts.change(connection, settled, told=SETTLED)
    return news


def _ending(alert: AlertView, was_told: bool) -> _News | None:
    """What there is to say of an alert that has resolved."""
    if alert.muted:
        return None
    if alert.severity == FAILURE:
        return _News(RECOVERED, f"This is over: {alert.text}") if was_told else None
    if was_told:
        return _News(RESOLVED, alert.text)
    return _News(KIND_BY_SEVERITY[alert.severity], f"{alert.text} It has since resolved.")


def _is_due(connection: Connection, row: Any, now: datetime) -> bool:
    """An open alert is told once. A failure is told once a day, also one that comes and goes."""
    if row.severity != FAILURE:
        return not row.told
    last_told = alerts.last_told(connection, row.dataset_id, row.rule, row.topic, now)
    return last_told is None or now - last_told >= ONCE_A_DAY
