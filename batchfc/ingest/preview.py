"""Reads a dataset's sources without storing anything, to show how they are understood."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from batchfc.config import Config
from batchfc.errors import SourceError
from batchfc.periods.calendar import Calendar
from batchfc.store.datasets import Facts
from batchfc.store.deliveries import MAIN
from batchfc.util.arrays import starts_of

from .adjustments.reading import PLANS, fetch_plans, read_plan
from .load.afresh import what_it_takes
from .load.arrivals import Arrival, Failure, SourceReader, absent_drivers
from .load.calendars import changed_meaning
from .parsing.entries import Reading


@dataclass
class Preview:
    file: str
    notes: dict[str, Any]
    rejects: list[tuple[int, str]]
    series: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()
    span: tuple[str, ...] = ()
    gaps: int = 0
    values: int = 0
    stored_rows: int = 0
    first_rows: tuple[tuple[str, str, float], ...] = ()


def preview(config: Config, name: str, facts: Facts, now: datetime) -> Iterator[Preview | SourceError]:
    settings = config.datasets[name]
    if changed_meaning(settings, facts).keys() - {"timezone"}:
        yield SourceError(what_it_takes(name, settings, facts))
    reader = SourceReader(config, name, facts, now)
    drivers: set[str] = set()
    for found in reader:
        if isinstance(found, Failure):
            yield SourceError(found.message)
        elif isinstance(found, Arrival):
            drivers |= found.reading.flags.keys()
            yield _described(found.file, found.reading, found.calendar, found.role == MAIN)
    if reader.calendar:
        yield from map(SourceError, absent_drivers(settings, drivers))
    fetched = fetch_plans(config, settings)
    for plan_name in PLANS:
        try:
            plan = read_plan(plan_name, settings, fetched, reader.context(MAIN), None)
        except SourceError as error:
            yield error
            continue
        if plan:
            yield from (Preview(file, {"rows": len(plan.entries)}, rejects) for file, rejects in plan.rejects.items())


def _described(file: str, reading: Reading, calendar: Calendar, main: bool) -> Preview:
    own = np.array([bool(driver) != main for driver, _ in reading.streams], dtype=bool)[reading.stream]
    found = Preview(file, reading.notes, reading.rejects, drivers=tuple(reading.flags), stored_rows=len(reading.stamps))
    if own.any():
        stream, periods = reading.stream[own].astype(np.int64), calendar.period(reading.stamps[own])
        low, width = int(periods.min()), int(np.ptp(periods)) + 1
        cells = np.sort(stream * width + periods - low)
        cells = cells[starts_of(cells)]
        steps = np.diff(cells)[np.diff(cells // width) == 0]
        found.series = tuple(name for driver, name in reading.streams if not driver)
        found.span, found.gaps, found.values = (
            tuple(calendar.labels([low, low + width - 1])),
            int((steps - 1).sum()),
            len(cells),
        )
        labels = calendar.labels(periods[:3])
        names = [" ".join(reading.streams[i]).strip() for i in stream[:3]]
        found.first_rows = tuple(zip(names, labels, reading.values[own][:3].tolist(), strict=True))
    return found
