"""Reads a dataset's sources without storing anything, to show how they are understood."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from batchfc.config import Config
from batchfc.errors import SourceError
from batchfc.store.datasets import Facts
from batchfc.store.deliveries import MAIN
from batchfc.util.arrays import Ints, starts_of

from .adjustments.reading import KINDS, AdjustmentSources
from .load.arrivals import Arrival, Failure, SourceReader, absent_drivers
from .load.calendars import needs_accept, what_it_takes
from .parsing.body import Context

FIRST_ROWS_SHOWN = 3


@dataclass
class Preview:
    """How one file was understood."""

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
    """Each file as the next run would read it, or why it could not."""
    settings = config.datasets[name]
    if needs_accept(settings, facts):
        yield SourceError(what_it_takes(name, settings, facts))
    reader = SourceReader(config, name, facts, now)
    drivers: set[str] = set()
    for found in reader:
        if isinstance(found, Failure):
            yield SourceError(found.message)
        elif isinstance(found, Arrival):
            drivers |= found.reading.flags.keys()
            yield _described(found)
    if reader.calendar:
        yield from map(SourceError, absent_drivers(settings, drivers))
    yield from _adjustments(AdjustmentSources(config, name), reader.context(MAIN))


def _adjustments(sources: AdjustmentSources, context: Context) -> Iterator[Preview | SourceError]:
    for kind in KINDS:
        try:
            read = sources.read(kind, context, known=None)
        except SourceError as error:
            yield error
            continue
        if read:
            notes = {"rows": len(getattr(read.adjustments, kind))}
            for file, rejects in read.rejects.items():
                yield Preview(file, notes, rejects)


def _described(arrival: Arrival) -> Preview:
    reading = arrival.reading
    calendar = arrival.calendar
    described = Preview(arrival.file, reading.notes, reading.rejects)
    described.drivers = tuple(reading.flags)
    described.stored_rows = len(reading.stamps)
    # The main source is described by its values, and a driver source by its drivers.
    is_driver = np.array([bool(driver) for driver, _ in reading.streams], dtype=bool)[reading.stream]
    counted = ~is_driver if arrival.role == MAIN else is_driver
    if not counted.any():
        return described

    streams = reading.stream[counted]
    periods = calendar.period(reading.stamps[counted])
    described.series = tuple(name for driver, name in reading.streams if not driver)
    described.span = tuple(calendar.labels([periods.min(), periods.max()]))
    described.values, described.gaps = _count_values_and_gaps(streams, periods)
    names = [" ".join(reading.streams[stream]).strip() for stream in streams[:FIRST_ROWS_SHOWN]]
    labels = calendar.labels(periods[:FIRST_ROWS_SHOWN])
    values = reading.values[counted][:FIRST_ROWS_SHOWN].tolist()
    described.first_rows = tuple(zip(names, labels, values, strict=True))
    return described


def _count_values_and_gaps(streams: Ints, periods: Ints) -> tuple[int, int]:
    """How many periods of all streams have a row, and how many between those have none."""
    width = int(np.ptp(periods)) + 1
    cells = np.sort(streams.astype(np.int64) * width + periods - periods.min())
    cells = cells[starts_of(cells)]
    is_same_stream = np.diff(cells // width) == 0
    steps = np.diff(cells)[is_same_stream]
    return len(cells), int((steps - 1).sum())
