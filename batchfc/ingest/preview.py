"""Reads a dataset's sources without storing anything, to show how they are understood."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from batchfc.arrays import starts_of
from batchfc.config import Config
from batchfc.errors import SourceError
from batchfc.periods import Calendar
from batchfc.store.datasets import Facts

from .identity import calendar_for
from .loading import MAIN
from .plans import PLANS, read_plan
from .query import run_query
from .reading.body import Context
from .reading.containers import tables_in
from .reading.entries import Reading
from .reading.request import Request
from .reading.table import read_table
from .sources import StillChanging, fetch, locate
from .stage import roles_of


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
    try:
        context = Context(calendar_for(name, settings, facts), now, facts.calendar is None)
    except SourceError as error:
        yield error
        return
    drivers: set[str] = set()
    for role, source in roles_of(settings):
        context.hints = dict(facts.hints.get(role, {}))
        try:
            located = locate(source.source, config.folder)
        except SourceError as error:
            yield error
            continue
        for file in located:
            try:
                groups = (
                    [[run_query(source, config.folder, None)]]
                    if source.query
                    else tables_in(fetch(file, source), source)
                )
                reading = read_table(groups, Request(name, settings, source), context)
            except (SourceError, StillChanging) as error:
                yield SourceError(f"{file.name}: {str(error) or 'it is being written'}.")
                continue
            context.hints, context.first_load = context.hints | reading.hints, False
            drivers |= reading.flags.keys()
            yield _described(file.name, reading, context.calendar, role == MAIN)
    for driver in settings.all_drivers if not context.first_load else []:
        if driver not in drivers:
            yield SourceError(f"No source has a column for the driver {driver!r}. Add it, or correct the config.")
    for plan_name in PLANS:
        try:
            plan = read_plan(plan_name, settings, config.folder, context, None)
        except SourceError as error:
            yield error
            continue
        for file_name, rejects in plan.rejects.items():
            yield Preview(file_name, {"rows": len(plan.entries)}, rejects)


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
