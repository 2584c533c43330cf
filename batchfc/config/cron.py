"""When a crontab line next fires."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_fire(cron: str, timezone: str | None, after: datetime) -> datetime:
    """As in cron, a fixed time fires once on a day when the clocks change, whether it is skipped or repeated."""
    if timezone:
        zone = ZoneInfo(timezone)
    else:
        from tzlocal import get_localzone

        zone = get_localzone()
    # Times in one zone compare by their wall clock, which in the repeated hour runs backwards. UTC does not.
    instants = (moment.astimezone(UTC) for moment in CronSim(cron, after.astimezone(zone)))
    return next(instant for instant in instants if instant > after)


@cache
def fires_a_year(cron: str) -> float:
    fields = CronSim(cron, datetime(2000, 1, 1))
    days = CronSim("0 0 " + " ".join(cron.split()[2:]), datetime(1999, 12, 31, 12))
    count = next(i for i, day in enumerate(days) if day.year >= 2004)
    return len(fields.minutes) * len(fields.hours) * count / 4
