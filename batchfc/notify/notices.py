"""What is news since people were last told."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from batchfc.domain.alerts import FAILURE, INFO
from batchfc.store import alerts, vintages
from batchfc.store.alerts import OPENED, SETTLED
from batchfc.store.datasets import StoredDataset
from batchfc.util.wording import counted

from .direct import ONCE_A_DAY

FAILED, RECOVERED, ALERT, NOTE, RESOLVED, FORECAST, ROUTINE = (
    "failed",
    "recovered",
    "alert",
    "note",
    "resolved",
    "forecast",
    "routine",
)
ORDER = (FAILED, RECOVERED, ALERT, NOTE, RESOLVED, FORECAST, ROUTINE)
URGENT = (FAILED, RECOVERED, ALERT)
MAX_OF_A_KIND, MAX_IN_A_DIGEST = 10, 120


class Notice(NamedTuple):
    dataset: str
    kind: str
    text: str
    at: str


def collect(connection: Connection, dataset: StoredDataset, now: datetime) -> list[Notice]:
    """It marks what it takes as told, so it belongs in the transaction that fills the outbox."""
    texts: dict[str, list[str]] = {}
    for kind, text in _alert_news(connection, dataset, now):
        texts.setdefault(kind, []).append(text)
    issue = vintages.current(connection, vintages.track(connection, dataset.id))
    if issue and dataset.watermarks.get("notify") != str(issue.id):
        dataset.watermarks["notify"] = str(issue.id)
        texts[FORECAST] = [f"New forecasts, from data to {dataset.calendar.name(issue.cutoff)}."]
    for own in texts.values():
        if len(own) > MAX_OF_A_KIND:
            own[MAX_OF_A_KIND:] = [f"And {counted(len(own) - MAX_OF_A_KIND, 'other')} like these."]
    return [Notice(dataset.name, kind, text, f"{now:%Y-%m-%d %H:%M}") for kind, own in texts.items() for text in own]


def _alert_news(connection: Connection, dataset: StoredDataset, now: datetime) -> Iterator[tuple[str, str]]:
    told, settled = [], []
    for alert in alerts.unsettled(connection, dataset.id, now):
        text, failure = (f"{alert.name}: " if alert.name else "") + alert.message, alert.severity == FAILURE
        kind = FAILED if failure else NOTE if alert.severity == INFO else ALERT
        if alert.resolved_at:
            settled.append(alert.id)
            if alert.told and not alert.muted:
                yield (RECOVERED, f"This is over: {text}") if failure else (RESOLVED, text)
            elif not alert.muted and not failure:
                yield kind, f"{text} It has since resolved."
        elif not alert.muted and (_failure_is_due(connection, alert, now) if failure else not alert.told):
            told.append(alert.id)
            yield kind, text
    alerts.change(connection, told, told=OPENED, told_at=now)
    alerts.change(connection, settled, told=SETTLED)


def _failure_is_due(connection: Connection, alert: Any, now: datetime) -> bool:
    """Once a day, also for a failure that comes and goes."""
    last = alerts.last_told(connection, alert.dataset_id, alert.rule, alert.topic, now)
    return last is None or now - last >= ONCE_A_DAY


def digest(notices: Sequence[Notice]) -> list[Notice]:
    """The weightiest first. Of a dataset's routine notices, and of any that repeat, only the last is kept."""
    latest = {(n.dataset, n.kind, "" if n.kind in (FORECAST, ROUTINE) else n.text): n for n in notices}
    return sorted(latest.values(), key=lambda notice: ORDER.index(notice.kind))[:MAX_IN_A_DIGEST]
