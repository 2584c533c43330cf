"""What a rule reports, and how findings become alerts that open once, stay open without repeating, and resolve."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from batchfc.domain.alerts import FAILURE, INFO, WARNING
from batchfc.domain.names import LIVE
from batchfc.store import alerts
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.util import secrets

RULES = {
    "source_failed": FAILURE,
    "awaiting_accept": FAILURE,
    "dataset_failed": FAILURE,
    "stale": FAILURE,
    "frozen": FAILURE,
    "shock": WARNING,
    "sudden_miss": WARNING,
    "bias": WARNING,
    "accuracy_drop": WARNING,
    "worse_than_naive": WARNING,
    "coverage": WARNING,
    "forecast_jump": INFO,
    "revision": WARNING,
    "series_missing": WARNING,
    "late": INFO,
    "retired": INFO,
    "missing_days": WARNING,
    "missing_driver": WARNING,
    "rejected_rows": WARNING,
    "model_failed": WARNING,
    "renamed": WARNING,
    "values_removed": WARNING,
    "old_settings": WARNING,
    "started_afresh": WARNING,
}
"""Each rule's severity."""


@dataclass
class Finding:
    rule: str
    message: str
    key: int = WHOLE_DATASET
    period: int | None = None
    size: float = 0.0
    """In the series' units, for ranking."""
    topic: str = ""
    """Tells apart the dataset's own alerts of one rule, such as two failing models."""
    ended: int | None = None
    """The period at which it was over, for one that came and went within the periods of one run."""
    may_open: bool = True
    """False if it is only enough to keep an alert open, which stops one at the limit from opening again and again."""


def settle(
    connection: Connection,
    dataset_id: int,
    rules: Collection[str],
    findings: Iterable[Finding],
    now: datetime,
    kind: str = LIVE,
) -> None:
    """`findings` are all that hold under these rules. An open alert of theirs that is not among them resolves."""
    standing = {
        (a.rule, a.series_id, a.topic): a for a in alerts.open_now(connection, dataset_id, kind) if a.rule in rules
    }
    new, reworded = [], []
    for finding in findings:
        message, size = secrets.scrub(finding.message).replace("\0", ""), float(finding.size)
        alert = standing.pop((finding.rule, finding.key, finding.topic), None) if finding.ended is None else None
        if alert is not None:
            reworded += [{"alert": alert.id, "message": message, "size": size}] if message != alert.message else []
        elif finding.may_open:
            where = {
                "dataset_id": dataset_id,
                "kind": kind,
                "series_id": finding.key,
                "topic": finding.topic,
                "period": finding.period,
            }
            what = {"rule": finding.rule, "severity": RULES[finding.rule], "size": size, "message": message}
            new.append(where | what | {"opened_at": now, "resolved_at": None if finding.ended is None else now})
    alerts.change(connection, [alert.id for alert in standing.values()], resolved_at=now)
    alerts.reword(connection, reworded)
    alerts.add(connection, new)
