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


def can_carry_over(settings: Dataset, facts: Facts) -> bool:
    """Whether the stored rows still mean the same: they are finer than any period, or only the zone has changed."""
    changed = changed_meaning(settings, facts)
    if changed.keys() == {"timezone"}:
        return True
    if facts.calendar is None or "id" in changed or not facts.finer_rows:
        return False
    # Periods shorter than a day have stamps of another kind.
    return not (facts.calendar.frequency.sub_daily or frequency_named(settings.frequency).sub_daily)


def needs_accept(settings: Dataset, facts: Facts) -> bool:
    """Whether the settings start the dataset afresh in a way that a person must agree to. A new zone does not."""
    return bool(changed_meaning(settings, facts).keys() - {"timezone"})


def what_it_takes(name: str, settings: Dataset, facts: Facts) -> str:
    were = ", ".join(f"{key} = {old!r}" for key, old in changed_meaning(settings, facts).items())
    lost = "" if can_carry_over(settings, facts) else " and the rows of files that are gone"
    return (
        f"The settings: {name} was stored with {were}. Change them back, or run `batchfc run --accept` to start it "
        f"afresh. Its forecasts so far{lost} then stay stored under another name."
    )
