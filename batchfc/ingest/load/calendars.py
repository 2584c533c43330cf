"""A dataset's calendar, and the settings that say what its periods and series are."""

from dataclasses import replace
from typing import Any

from batchfc.config import Dataset
from batchfc.periods.calendar import WEEKDAYS, Calendar
from batchfc.periods.frequency import frequency_named
from batchfc.store.datasets import Facts


def calendar_for(settings: Dataset) -> Calendar:
    week_start = WEEKDAYS.index(settings.week_start or "monday")
    return Calendar(frequency_named(settings.frequency), settings.timezone, week_start, year_start=settings.year_start)


def id_columns(settings: Dataset) -> list[str]:
    return [" ".join(str(column).casefold().replace("_", " ").split()) for column in settings.id or ["unique_id"]]


def changed_meaning(settings: Dataset, facts: Facts) -> dict[str, Any]:
    """The earlier values of those settings under which the stored forecasts would be misread."""
    stored = facts.calendar
    if stored is None:
        return {}
    wanted = calendar_for(settings)
    changed: dict[str, Any] = {}
    if stored.frequency != wanted.frequency:
        changed["frequency"] = stored.frequency.name
    if facts.id_columns != id_columns(settings):
        changed["id"] = facts.id_columns
    if stored.frequency.months > 1 and stored.start(0) != wanted.start(0) and "frequency" not in changed:
        changed["year_start"] = stored.year_start
    if settings.week_start and stored.frequency.in_weeks and stored.week_start != wanted.week_start:
        changed["week_start"] = WEEKDAYS[stored.week_start]
    if stored.frequency.sub_daily and stored.timezone != wanted.timezone:
        changed["timezone"] = stored.timezone
    return changed


def kept_calendar(settings: Dataset, facts: Facts) -> Calendar | None:
    """The stored calendar, with what it has learnt, unless the settings give its periods another meaning."""
    if facts.calendar is None or changed_meaning(settings, facts):
        return None
    return replace(facts.calendar, timezone=settings.timezone, year_start=settings.year_start)
