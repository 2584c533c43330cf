"""Public holidays and the user's own events, as days."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from .calendar import EPOCH, day_number


class Event(NamedTuple):
    """One occurrence of something that recurs on days of the user's choosing."""

    name: str
    day: int
    before: int
    """How many days before it are affected."""
    after: int


def public_holidays(region: str | None, first_day: int, last_day: int) -> dict[str, list[int]]:
    """The days of each holiday. A day off in lieu counts as the holiday that it stands for."""
    if not region:
        return {}
    import holidays

    country, _, subdivision = region.partition("-")
    years = range(
        (EPOCH + timedelta(max(first_day, -60_000))).year, (EPOCH + timedelta(min(last_day, 80_000))).year + 1
    )
    # Left to itself, the package would name them in the language of the machine's locale.
    plain = holidays.country_holidays(country)
    language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
    calendar = holidays.country_holidays(country, subdiv=subdivision or None, years=years, language=language)
    days: dict[str, list[int]] = {}
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            days.setdefault(name.partition(" (")[0], []).append(day_number(day))
    return days


def closed_days(region: str | None, events: Sequence[Event], first_day: int, last_day: int) -> set[int]:
    """Days on which it is no surprise to have no rows."""
    days = {day for days in public_holidays(region, first_day, last_day).values() for day in days}
    return days | {day + shift for _, day, before, after in events for shift in range(-before, after + 1)}
