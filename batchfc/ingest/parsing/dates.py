"""Reads a column of dates, settling one format for all of it."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Texts, distinct
from batchfc.periods.calendar import Calendar, day_number, first_day, month_number
from batchfc.periods.frequency import DAILY, DAY, HOUR, YEARLY
from batchfc.util.arrays import Bools, Floats, Ints

from .date_forms import CERTAIN, DAY_FIRST, MONTH_FIRST, YEAR_FIRST, DateReader, Grain, Moment

NOT_A_DATE = -1
GRAINS = {"weekly": Grain.WEEK, "monthly": Grain.MONTH, "quarterly": Grain.QUARTER, "yearly": Grain.YEAR}
ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
# Forms that compete for the same texts. In each family one form is chosen for the whole column.
FAMILIES = (
    ORDERS,
    ("year-month", "fiscal", "year-week"),
    ("kw-week", "kw-quarter"),
    ("serial", "year-quarter"),
    ("unix",),
)
TIMESTAMP = r"(?is)^\s*(?P<date>.*?\d)(?:[\s,T_]+(?P<clock>\d\d?:\d\d.*?|\d\d? ?[ap]m))?\s*$"
CLOCK = re.compile(
    r"(\d\d?)(?::(\d\d))?(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt|(?:utc|gmt)? ?([+-])(\d\d?):?(\d\d)?|[a-z]{1,3}t|uhr|h)?"
)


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
        return (self.grain != NOT_A_DATE)[self.index]

    def last_days(self) -> Ints:
        """The last day that each entry covers: 30 June for "2021-06"."""
        days, months = self.wall // DAY, np.array([0, 0, 1, 3, 6, 12])[self.grain]
        return np.where(months > 0, first_day(month_number(days) + months) - 1, days + 6 * (self.grain == Grain.WEEK))


def read_clock(text: str) -> tuple[float, float]:
    """Seconds into the day, and the offset. NaN for what is missing or wrong."""
    # Of a range such as 00:00 - 01:00, the start.
    match = CLOCK.fullmatch(re.sub(r" [-–] .*| \(\w+\)$", "", " ".join(text.lower().split())))
    if not match:
        return (np.nan if text else 0, np.nan)
    hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
    if match[4]:
        hour = hour % 12 + 12 * (match[4] == "p") if hour <= 12 else 99
    seconds = hour * HOUR + minute * 60 + second
    offset = 0 if match[5] in ("z", "utc", "gmt") else np.nan
    if match[6]:
        offset = int(match[6] + "1") * (int(match[7]) * HOUR + int(match[8] or 0) * 60)
    return (seconds if seconds <= DAY and max(minute, second) < 60 and not abs(offset) > 16 * HOUR else np.nan, offset)


def looks_like_a_date(text: str, reader: DateReader) -> bool:
    match = re.match(TIMESTAMP, text)
    return bool(reader.readings(match["date"] if match and match["clock"] else text))


def read_dates(
    texts: Texts,
    calendar: Calendar,
    this_year: int,
    date_format: str | None = None,
    hint: str | None = None,
    finer_rows: bool = False,
) -> Dates:
    """`hint` is the order that the source's earlier files had. It decides only where this column cannot."""
    whole, index = distinct(texts)
    parts = pc.extract_regex(whole, TIMESTAMP)
    clock_texts = pc.fill_null(pc.struct_field(parts, "clock"), "")
    days, day_index = distinct(pc.if_else(pc.equal(clock_texts, ""), whole, pc.struct_field(parts, "date")))
    clocks, clock_index = distinct(clock_texts)
    seconds, offset = np.array([read_clock(text) for text in clocks.to_pylist()]).reshape(-1, 2)[clock_index].T
    reader, day_texts = DateReader(this_year, calendar.year_start), days.to_pylist()
    options = [reader.readings(text) if len(text) < 60 else {} for text in day_texts]
    pattern = date_format if date_format and "%" in date_format else None
    chosen = [CERTAIN]
    for family in () if pattern else FAMILIES:
        if family is ORDERS and date_format:
            chosen.append(date_format)
        elif form := _settle(family, options, day_texts, calendar, hint, finer_rows):
            chosen.append(form)
    unread = (0, NOT_A_DATE, False)
    moments = np.array([next((found[f] for f in chosen if f in found), unread) for found in options], dtype=float)
    day, grain, utc = moments.reshape(-1, 3)[day_index].T
    wall, grain = np.round(day * DAY + np.nan_to_num(seconds)), np.where(np.isnan(seconds), NOT_A_DATE, grain)
    dates = Dates(index, wall.astype(np.int64), np.where(utc > 0, 0, offset), grain.astype(np.int8))
    dates.order = next((form for form in chosen if form in ORDERS), None)
    if pattern:
        _apply_pattern(dates, whole.to_pylist(), pattern)
    return dates


def _apply_pattern(dates: Dates, texts: list[str], pattern: str) -> None:
    """What does not match keeps its reading if that is certain, as a workbook's true dates are."""
    grain = (
        Grain.DAY if re.search("%[djwuaA]", pattern) else Grain.MONTH if re.search("%[mbB]", pattern) else Grain.YEAR
    )
    for i, text in enumerate(texts):
        text, midnights = re.subn(r"(?<=[ T])24(?=:00)", "00", text.strip())
        try:
            when = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            continue
        offset = when.utcoffset()
        dates.wall[i] = (day_number(when.date()) + midnights) * DAY + when.hour * HOUR + when.minute * 60 + when.second
        dates.offset[i], dates.grain[i] = np.nan if offset is None else offset.total_seconds(), grain


def _settle(
    family: tuple[str, ...],
    options: list[dict[str, Moment]],
    texts: list[str],
    calendar: Calendar,
    hint: str | None,
    finer_rows: bool,
) -> str | None:
    counts = Counter(form for found in options for form in found if form in family)
    dated = sum(map(bool, options))
    # A stray number in a column of real dates is a mistake or a note, not a serial.
    if not counts or (family[0] in ("serial", "unix") and max(counts.values()) < 0.05 * dated):
        return None
    most = max(counts.values())
    # A typo or two must not decide the format, so nearly as good is good enough to be considered.
    forms = [form for form in family if counts[form] and counts[form] >= min(0.95 * most, most - 1)]
    whole = [form for form in forms if counts[form] == most]
    moments = {form: [found[form] for found in options if form in found] for form in forms}
    if family is not ORDERS:
        wanted = GRAINS.get(calendar.frequency.name, Grain.DAY)
        return next((form for form in whole if moments[form][0].grain == wanted), whole[0])
    days = {form: np.array([moment.day for moment in moments[form]], dtype=np.int64) for form in forms}
    fits = {form: _regularity(days[form], calendar, finer_rows) for form in forms}
    # Hardly anyone puts a two-digit year first, so that order needs to fit clearly better than the usual two.
    usual = [form for form in whole if form != YEAR_FIRST]
    if usual and hint != YEAR_FIRST and max(fits[form] for form in usual) >= fits.get(YEAR_FIRST, 0) - 0.4:
        forms, whole = [form for form in forms if form != YEAR_FIRST], usual
    ranked = sorted(forms, key=lambda form: -fits[form])
    if len(forms) == 1 or (fits[ranked[0]] >= 0.8 and fits[ranked[1]] <= fits[ranked[0]] - 0.4):
        return ranked[0]
    if len(whole) == 1:
        return whole[0]
    if hint in whole:
        return hint
    differing = [text for text, found in zip(texts, options, strict=True) if len({found.get(f) for f in whole}) > 1]
    if not differing:
        # Nothing is learnt from dates such as 01/01/2020, so no order is passed on to the next file.
        for found in options:
            found |= {CERTAIN: found[whole[0]]} if whole[0] in found else {}
        return None
    choices = " or ".join(f'date_format = "{form}"' for form in whole)
    raise SourceError(f"dates such as {differing[0].strip()!r} can be read in more than one order; set {choices}")


def _regularity(days: Ints, calendar: Calendar, finer_rows: bool) -> float:
    """From 0 to 1, how well these dates suit the frequency."""
    days = np.unique(days)
    frequency = DAILY if calendar.frequency.sub_daily else calendar.frequency
    steps = np.diff(
        Calendar(frequency, week_start=calendar.week_start, year_start=calendar.year_start).period(days * DAY)
    )
    regular = float(np.mean(steps == 1)) if len(steps) else 0.0
    if finer_rows and len(steps):
        return max(regular, float(np.mean(np.diff(days) <= 3)))
    if calendar.frequency.months and not (steps == 0).any():
        at_an_end = (month_number(days - 1) != month_number(days + 1)).all()
        return 1.0 if at_an_end else regular * (0.5 if frequency is YEARLY else 1)
    return regular
