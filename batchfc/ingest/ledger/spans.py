"""The dates that a file speaks for. One mistyped date must not widen them over a year."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from batchfc.config import Dataset
from batchfc.ingest.parsing.entries import Reading
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAY, YEARLY
from batchfc.util.arrays import Bools, Ints, starts_of

# At each end of a file, no more than these can be slips.
MAX_ODD_DATES = 5
MAX_ODD_SHARE = 0.25
MAX_STRAYS = 1000
# With fewer rows than this between the ends, one end is judged against the other too.
MIN_ROWS_BETWEEN = 5

MIN_DAYS_APART = 7
MIN_PERIODS_APART = 3
# A mistyped year lies nearly a year from the others; in yearly data, a mistyped decade nearly ten.
DAYS_OF_A_WRONG_YEAR = 300
DAYS_OF_A_WRONG_DECADE = 9 * 365
# A file does not speak for a hole this long, unless its dates are seldom much closer.
MIN_DAYS_OF_A_HOLE = 180
MIN_STEPS_OF_A_HOLE = 10


@dataclass
class Span:
    first: int
    last: int
    """Stamps, without the dates that stand apart from the others."""
    covers: list[tuple[int, int]]
    """Within those, and without end dates that have far fewer rows than the others."""
    strays: Ints
    """The entries that must not overwrite or complete anything."""


def span_of_file(reading: Reading, counted: Bools, settings: Dataset, calendar: Calendar, now: int) -> Span:
    """`counted` are the entries that give the file its dates: its values, or a driver file's drivers."""
    stamps = reading.stamps[counted]
    counts = reading.counts[counted]
    starts = np.flatnonzero(starts_of(calendar.wall(stamps) // DAY))
    ends = np.append(starts[1:], len(stamps)) - 1
    days = calendar.wall(stamps[starts]) // DAY
    rows = np.add.reduceat(counts, starts)
    period_days = calendar.frequency.average_days
    low, high = _attached(days, rows, 1 if settings.aggregate else period_days)
    # After a closure, the first day's rows stand apart too. They are as new as the clock, which a slip seldom is.
    if now // DAY - max(2 * period_days, MIN_DAYS_APART) <= days[-1] <= now // DAY:
        high = len(days) - 1

    first = int(stamps[starts[low]])
    last = int(stamps[ends[high]])
    whole_days = not (calendar.frequency.sub_daily or (stamps % DAY).any())
    covers = []
    for begin, end in _full_runs(days, rows, low, high):
        covers.append((int(stamps[starts[begin]]), _end_of(int(stamps[ends[end]]), settings, calendar, whole_days)))

    # Any other row that stands apart by less than a wrong year is a late revision, or follows a gap.
    far = DAYS_OF_A_WRONG_DECADE if calendar.frequency is YEARLY else DAYS_OF_A_WRONG_YEAR
    is_part_of_a_day = bool(settings.aggregate) and (settings.load_mode == "append" or counts.mean() >= 2)
    before = first if is_part_of_a_day else first - far * DAY
    after = last if settings.aggregate or settings.fills_zeros else last + far * DAY
    stray_rows = reading.rows[counted][(stamps < before) | (stamps > after)][:MAX_STRAYS]
    outside = (reading.stamps < before) | (reading.stamps > after)
    return Span(first, last, covers, np.flatnonzero(outside)[np.isin(reading.rows[outside], stray_rows)])


def _usual_rows(rows: Ints) -> int:
    """How many rows the date of a typical row has."""
    ordered = np.sort(rows)
    return int(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])


def _odd_dates(rows: Ints, most_on_a_date: float) -> int:
    """How many of the first dates have so few rows that they could be slips."""
    few = (rows <= most_on_a_date) & (np.cumsum(rows) <= max(1, MAX_ODD_SHARE * rows.sum()))
    return int(np.logical_and.accumulate(few[: min(MAX_ODD_DATES, len(rows) - 1)]).sum())


def _attached(days: Ints, rows: Ints, days_a_step: float) -> tuple[int, int]:
    """The positions of the first and the last date that do not stand apart."""
    last = len(days) - 1
    if rows.sum() < 3:
        return 0, last
    thin = max(_usual_rows(rows) / 2, 1)
    leading = _odd_dates(rows, thin)
    trailing = _odd_dates(rows[::-1], thin)
    gaps = np.diff(days)
    floor = max(MIN_DAYS_APART, MIN_PERIODS_APART * days_a_step)
    if rows[leading : last - trailing + 1].sum() >= MIN_ROWS_BETWEEN:
        leading_limit = trailing_limit = _widest_ordinary_gap(gaps[leading : last - trailing], floor)
    else:
        leading_limit = _widest_ordinary_gap(gaps[leading:], floor)
        trailing_limit = _widest_ordinary_gap(gaps[: last - trailing], floor)
    low = max((i + 1 for i in range(leading) if gaps[i] > leading_limit), default=0)
    high = min((i for i in range(last - trailing, last) if gaps[i] > trailing_limit), default=last)
    return low, max(low, high)


def _widest_ordinary_gap(gaps: Ints, floor: float) -> float:
    """Three steps for regular dates. Of random ones, under 1 in 500 gaps is wider, however few there are to go by."""
    if not len(gaps):
        return floor
    spread = gaps.std() * (7 + 42 / len(gaps))
    return max(floor, 3 * gaps.mean() + spread, 1.2 * gaps.max())


def _full_runs(days: Ints, rows: Ints, low: int, high: int) -> list[tuple[int, int]]:
    """The first and last position of each run of dates that the file plainly holds in full."""
    thin = _usual_rows(rows) / 3
    attached = rows[low : high + 1]
    first = low + _odd_dates(attached, thin)
    last = max(first, high - _odd_dates(attached[::-1], thin))
    gaps = np.diff(days[first : last + 1])
    hole = max(MIN_DAYS_OF_A_HOLE, MIN_STEPS_OF_A_HOLE * np.median(gaps)) if len(gaps) else 0
    bounds = [first, *(first + 1 + np.flatnonzero(gaps > hole)).tolist(), last + 1]
    return [(begin, end - 1) for begin, end in pairwise(bounds)]


def _end_of(stamp: int, settings: Dataset, calendar: Calendar, whole_days: bool) -> int:
    """The last stamp that a row with this one stands for."""
    if not settings.aggregate:
        return int(calendar.start(calendar.period(stamp) + 1)) - 1
    return stamp + DAY - 1 if whole_days else stamp
