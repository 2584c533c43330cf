"""Public holidays and the user's own events, as days."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from .calendar import EPOCH, day_number

# Holidays are looked up only between these days, which are in 1805 and 2189.
MIN_DAY = -60_000
MAX_DAY = 80_000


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
    first_year = _year_of(max(first_day, MIN_DAY))
    last_year = _year_of(min(last_day, MAX_DAY))
    years = range(first_year, last_year + 1)
    # Left to itself, the package would name them in the language of the machine's locale.
    national = holidays.country_holidays(country)
    language = "en_US" if "en_US" in national.supported_languages else national.default_language
    calendar = holidays.country_holidays(country, subdiv=subdivision or None, years=years, language=language)
    days: dict[str, list[int]] = {}
    for day in sorted(calendar):
        for full_name in calendar.get_list(day):
            # As in "Christmas Day (observed)".
            name, _, _ = full_name.partition(" (")
            days.setdefault(name, []).append(day_number(day))
    return days


def _year_of(day: int) -> int:
    return (EPOCH + timedelta(days=day)).year


def closed_days(region: str | None, events: Sequence[Event], first_day: int, last_day: int) -> set[int]:
    """Days on which it is no surprise to have no rows."""
    closed: set[int] = set()
    for days in public_holidays(region, first_day, last_day).values():
        closed.update(days)
    for _, day, before, after in events:
        closed.update(range(day - before, day + after + 1))
    return closed
