"""Silences alerts for a while."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from batchfc.config import Config
from batchfc.errors import UsageError
from batchfc.monitor.findings import RULES
from batchfc.store import alerts, datasets, series
from batchfc.store.database import open_store


def mute(config: Config, dataset: str | None, name: str | None, rule: str | None, until: date) -> None:
    """Through the end of that day. Muted alerts are still recorded, but are not mailed and need no attention."""
    mutable = [known for known, severity in RULES.items() if severity != alerts.FAILURE]
    if rule is not None and rule not in mutable:
        raise UsageError(f"{rule!r} is not a rule that can be muted. Choose from {', '.join(mutable)}.")
    if name is None and rule is None:
        raise UsageError("Say what to mute: --series ID, --rule RULE, or both.")
    chosen = config.chosen([dataset] if dataset else [])
    if name is not None and len(chosen) > 1:
        raise UsageError("Say which dataset the series is in, with --dataset NAME.")
    zone = ZoneInfo(config.schedule.timezone) if config.schedule.timezone else UTC
    end = datetime.combine(min(until, date(9000, 1, 1)) + timedelta(1), time(), zone)
    with open_store(config) as store:
        store.require_data()
        with store.writing() as connection:
            for own in chosen:
                key = alerts.WHOLE_DATASET if name is None else series.key_of(connection, own, name)
                alerts.mute(connection, datasets.ensure(connection, own).id, key, rule or alerts.EVERY_RULE, end)
