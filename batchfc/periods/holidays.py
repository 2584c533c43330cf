"""Public holidays and the user's own events, as days."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from .calendar import EPOCH, day_number

# Holidays are looked up only between these days, which are in 1805 and 2189.
MIN_DAY = -60_000
MAX_DAY = 80_000
# Subdivisions are compared in one fixed year, so that which holidays count does not depend on the dates asked for.
YEAR_OF_COMPARISON = 2025
USUAL_WEEKEND = (5, 6)


class Event(NamedTuple):
    """One occurrence of something that recurs on days of the user's choosing."""

    name: str
    day: int
    before: int
    """How many days before it are affected."""
    after: int


def public_holidays(region: str | None, first_day: int, last_day: int) -> dict[str, list[int]]:
    """The days of each holiday. A country also has those that most of its subdivisions share."""
    if not region:
        return {}
    country, _, subdivision = region.partition("-")
    first_year = _year_of(max(first_day, MIN_DAY))
    last_year = _year_of(min(last_day, MAX_DAY))
    years = range(first_year, last_year + 1)
    days = _listed(country, subdivision or None, years)
    if subdivision:
        return days
    for name, example in _widely_shared(country).items():
        if dates := _listed(country, example, years).get(name):
            days[name] = dates
    return days


def weekend(region: str | None, day: int) -> tuple[int, ...]:
    """The weekdays off in that day's year, where Monday is 0."""
    if not region:
        return USUAL_WEEKEND
    import holidays

    country, _, subdivision = region.partition("-")
    year = _year_of(min(max(day, MIN_DAY), MAX_DAY))
    return tuple(sorted(holidays.country_holidays(country, subdiv=subdivision or None, years=year).weekend))


@cache
def _widely_shared(country: str) -> dict[str, str]:
    """The holidays that are not national but kept by most subdivisions, each with one of those."""
    import holidays

    years = range(YEAR_OF_COMPARISON, YEAR_OF_COMPARISON + 1)
    national = {day for days in _listed(country, None, years).values() for day in days}
    subdivisions = holidays.country_holidays(country).subdivisions
    kept_by: dict[tuple[str, int], list[str]] = {}
    for subdivision in subdivisions:
        for name, days in _listed(country, subdivision, years).items():
            if days[0] not in national:
                kept_by.setdefault((name, days[0]), []).append(subdivision)
    return {name: keepers[0] for (name, _), keepers in kept_by.items() if len(keepers) > len(subdivisions) / 2}


def _listed(country: str, subdivision: str | None, years: range) -> dict[str, list[int]]:
    """A day off in lieu counts as the holiday that it stands for."""
    import holidays

    # Left to itself, the package would name them in the language of the machine's locale.
    national = holidays.country_holidays(country)
    language = "en_US" if "en_US" in national.supported_languages else national.default_language
    calendar = holidays.country_holidays(country, subdiv=subdivision, years=years, language=language)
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
