"""Reads a column of dates, settling one format for all of it."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from batchfc.ingest.sources.cells import Texts, distinct
from batchfc.periods.calendar import Calendar, day_number, first_day, month_number
from batchfc.periods.frequency import DAY, HOUR
from batchfc.util.arrays import Bools, Floats, Ints

from .clocks import read_clock
from .date_choice import ORDERS, FormChooser
from .date_forms import CERTAIN, MONTHS_IN_GRAIN, DateReader, Grain, Moment

NOT_A_DATE = -1
"""In place of a grain."""
MAX_DATE_LENGTH = 59
TIMESTAMP = r"(?is)^\s*(?P<date>.*?\d)(?:[\s,T_]+(?P<clock>\d\d?:\d\d.*?|\d\d? ?[ap]m))?\s*$"


@dataclass
class Dates:
    """One entry for each distinct text; `index` says which entry each cell has."""

    index: Ints
    wall: Ints
    """Seconds since 1970 on the clock as written."""
    offset: Floats
    """Seconds ahead of UTC, or NaN where the text gives none."""
    grain: Ints
    order: str | None = None
    """The order of day and month that was settled, if the column needed one."""

    @cached_property
    def valid(self) -> Bools:
        """Which cells are dates."""
        return (self.grain != NOT_A_DATE)[self.index]

    @property
    def has_offset(self) -> Bools:
        return ~np.isnan(self.offset)

    def instants(self) -> Ints:
        """Seconds since 1970 in UTC. An entry without an offset stays as it is written."""
        return self.wall - np.nan_to_num(self.offset).astype(np.int64)

    def used_by(self, index: Ints) -> Bools:
        """Which entries these cells have."""
        return np.bincount(index, minlength=len(self.wall)) > 0

    def last_days(self) -> Ints:
        """The last day that each entry covers: 30 June for "2021-06"."""
        days = self.wall // DAY
        last = np.where(self.grain == Grain.WEEK, days + 6, days)
        for grain, months in MONTHS_IN_GRAIN.items():
            chosen = self.grain == grain
            last[chosen] = first_day(month_number(days[chosen]) + months) - 1
        return last


def looks_like_a_date(text: str, reader: DateReader) -> bool:
    match = re.match(TIMESTAMP, text)
    if match and match["clock"]:
        text = match["date"]
    return bool(reader.readings(text))


def read_dates(
    texts: Texts,
    calendar: Calendar,
    this_year: int,
    date_format: str | None = None,
    hint: str | None = None,
    finer_rows: bool = False,
) -> Dates:
    """Reads each distinct text once.

    `date_format` is an order of day and month, or a pattern for strptime. `hint` is the order that the source's
    earlier files had. It decides only where this column cannot.
    """
    entries, index = distinct(texts)
    day_texts, clock_texts = _split_timestamps(entries)
    days, day_index = distinct(day_texts)
    seconds, offset = _read_clocks(clock_texts)

    reader = DateReader(this_year, calendar.year_start)
    written = days.to_pylist()
    readings = [reader.readings(text) if len(text) <= MAX_DATE_LENGTH else {} for text in written]
    pattern = date_format if date_format and "%" in date_format else None
    chooser = FormChooser(written, readings, calendar, finer_rows)
    forms = [CERTAIN] if pattern else chooser.choose(date_format, hint)
    day, grain, is_utc = _as_rows(readings, forms)[day_index].T

    dates = Dates(
        index=index,
        wall=np.round(day * DAY + np.nan_to_num(seconds)).astype(np.int64),
        offset=np.where(is_utc > 0, 0, offset),
        grain=np.where(np.isnan(seconds), NOT_A_DATE, grain).astype(np.int8),
        order=next((form for form in forms if form in ORDERS), None),
    )
    if pattern:
        _apply_pattern(dates, entries.to_pylist(), pattern)
    return dates


def _split_timestamps(texts: Texts) -> tuple[Texts, Texts]:
    """The date and the clock of each. Apart, they have far fewer distinct texts to be read."""
    parts = pc.extract_regex(texts, TIMESTAMP)
    clocks = pc.fill_null(pc.struct_field(parts, "clock"), "")
    days = pc.if_else(pc.equal(clocks, ""), texts, pc.struct_field(parts, "date"))
    return days, clocks


def _read_clocks(texts: Texts) -> tuple[Floats, Floats]:
    """The seconds into the day, and the offset, of each."""
    entries, index = distinct(texts)
    clocks = [read_clock(text) for text in entries.to_pylist()]
    seconds = np.array([clock.seconds for clock in clocks], dtype=float)
    offsets = np.array([clock.offset for clock in clocks], dtype=float)
    return seconds[index], offsets[index]


def _as_rows(readings: list[dict[str, Moment]], forms: list[str]) -> Floats:
    """For each text, the fields of its Moment in the first of the forms that reads it."""
    unread = (0, NOT_A_DATE, False)
    moments = []
    for found in readings:
        fitting = (found[form] for form in forms if form in found)
        moments.append(next(fitting, unread))
    return np.array(moments, dtype=float).reshape(-1, len(Moment._fields))


def _apply_pattern(dates: Dates, texts: list[str], pattern: str) -> None:
    """Reads the entries that match the pattern. Others keep a certain reading, as a workbook's true dates have."""
    grain = _grain_of_pattern(pattern)
    for i, text in enumerate(texts):
        # strptime knows no 24:00, which is 00:00 a day later.
        text, days_later = re.subn(r"(?<=[ T])24(?=:00)", "00", text.strip())
        try:
            when = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            continue
        day = day_number(when.date()) + days_later
        offset = when.utcoffset()
        dates.wall[i] = day * DAY + when.hour * HOUR + when.minute * 60 + when.second
        dates.offset[i] = np.nan if offset is None else offset.total_seconds()
        dates.grain[i] = grain


def _grain_of_pattern(pattern: str) -> Grain:
    if re.search("%[djwuaA]", pattern):
        return Grain.DAY
    if re.search("%[mbB]", pattern):
        return Grain.MONTH
    return Grain.YEAR
