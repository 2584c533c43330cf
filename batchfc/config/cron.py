"""When a crontab line next fires."""

from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

# Four years, so that they hold one leap day.
SAMPLE_YEARS = range(2000, 2004)


def next_fire(cron: str, timezone: str | None, after: datetime) -> datetime:
    """The first time after `after` at which the line fires, in UTC. Without a zone it is read in the machine's.

    As in cron, a fixed time fires once on a day when the clocks change, whether it is skipped or repeated.
    """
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
    """On average. Only the days are stepped through, as a line may fire every minute."""
    just_before = datetime(SAMPLE_YEARS.start - 1, 12, 31, 12)
    schedule = CronSim(cron, just_before)
    fires_a_day = len(schedule.minutes) * len(schedule.hours)
    day_fields = " ".join(cron.split()[2:])
    midnights = CronSim(f"0 0 {day_fields}", just_before)
    days = list(takewhile(lambda midnight: midnight.year in SAMPLE_YEARS, midnights))
    return fires_a_day * len(days) / len(SAMPLE_YEARS)
