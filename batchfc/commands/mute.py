"""Silences alerts for a while."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from batchfc.config import Config
from batchfc.errors import UsageError
from batchfc.monitor.findings import RULES
from batchfc.store import alerts, datasets, series
from batchfc.store.database import open_store

# Later days are cut to this, as the end of the year 9999 would overflow a datetime.
LAST_DAY = date(9000, 1, 1)


def mute(config: Config, dataset: str | None, name: str | None, rule: str | None, until: date) -> None:
    """Mutes the series `name`, a rule, or that rule for that series, through the end of the day `until`.

    Muted alerts are still recorded, but are not mailed and need no attention.
    """
    mutable = [known for known, severity in RULES.items() if severity != alerts.FAILURE]
    if rule is not None and rule not in mutable:
        raise UsageError(f"{rule!r} is not a rule that can be muted. Choose from {', '.join(mutable)}.")
    if name is None and rule is None:
        raise UsageError("Say what to mute: --series ID, --rule RULE, or both.")
    chosen = config.chosen([dataset] if dataset else [])
    if name is not None and len(chosen) > 1:
        raise UsageError("Say which dataset the series is in, with --dataset NAME.")
    zone = ZoneInfo(config.schedule.timezone) if config.schedule.timezone else UTC
    day_after = min(until, LAST_DAY) + timedelta(days=1)
    end = datetime.combine(day_after, time(), zone)
    with open_store(config) as store:
        store.require_data()
        with store.writing() as connection:
            for dataset_name in chosen:
                key = alerts.WHOLE_DATASET if name is None else series.key_of(connection, dataset_name, name)
                stored = datasets.ensure(connection, dataset_name)
                alerts.mute(connection, stored.id, key, rule or alerts.EVERY_RULE, end)
