"""Reads the adjustments that are about whole days: exclusions and events."""

from batchfc.domain import ids
from batchfc.domain.adjustments import Exclusion
from batchfc.ingest.parsing.layouts.spans import read_spans
from batchfc.periods.holidays import Event

from .table import AdjustmentTable

MAX_DAYS_AROUND = 60


def read_exclusions(table: AdjustmentTable) -> list[Exclusion]:
    first_days, last_days = read_spans(table.body)
    exclusions = []
    for i, name in enumerate(table.series()):
        is_for_all = name in ("", ids.ANY)
        if is_for_all or table.accepts_series(i, name):
            exclusions.append(Exclusion(None if is_for_all else name, int(first_days[i]), int(last_days[i])))
    return exclusions


def read_events(table: AdjustmentTable) -> list[Event]:
    days, _ = read_spans(table.body, (table.time_column, table.time_column))
    rows = zip(table.texts("name"), table.texts("before"), table.texts("after"), strict=True)
    events = []
    for i, (name, before, after) in enumerate(rows):
        if name and _is_day_count(before) and _is_day_count(after):
            events.append(Event(name, int(days[i]), int(before or 0), int(after or 0)))
        else:
            limits = f"whole days from 0 to {MAX_DAYS_AROUND}"
            table.refuse(i, f"an event needs a name, and `before` and `after` are {limits}")
    return events


def _is_day_count(text: str) -> bool:
    """An empty cell is 0."""
    return text == "" or (text.isdecimal() and len(text) <= 2 and int(text) <= MAX_DAYS_AROUND)
