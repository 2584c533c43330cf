"""The settings that cannot change once a dataset has observations, and the calendar that follows from them."""

from typing import Any

from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.periods import WEEKDAYS, Calendar
from batchfc.store.datasets import Facts


def identity_of(settings: Dataset) -> dict[str, Any]:
    return {
        "frequency": settings.frequency,
        "id": [" ".join(str(column).casefold().replace("_", " ").split()) for column in settings.id or ["unique_id"]],
        "timezone": settings.timezone,
        "year_start": settings.year_start,
        "stamp": settings.stamp,
        "use of aggregate": settings.aggregate is not None,
    }


def calendar_for(name: str, settings: Dataset, facts: Facts) -> Calendar:
    week_start = WEEKDAYS.index(settings.week_start or "monday")
    if facts.calendar is None:
        return Calendar(settings.frequency, settings.timezone, week_start, year_start=settings.year_start)
    changed = {key: old for key, old in facts.identity.items() if identity_of(settings)[key] != old}
    if settings.week_start and week_start != facts.calendar.week_start:
        changed["week_start"] = WEEKDAYS[facts.calendar.week_start]
    if changed:
        were = ", ".join(f"{key} = {old!r}" for key, old in changed.items())
        raise SourceError(
            f"Its observations were stored with {were}, and would be misread under the new settings. Change them back, "
            f"or give [datasets.{name}] a new name to start afresh; the old data stays in the store."
        )
    return facts.calendar
