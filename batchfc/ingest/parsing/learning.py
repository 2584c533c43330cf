"""What the config leaves to the data: the day on which periods of whole weeks start, and the offsets of timestamps."""

from dataclasses import replace

import numpy as np

from batchfc.periods.calendar import Calendar, weekday
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Ints, starts_of

from .date_forms import Grain
from .dates import Dates
from .stamps import local_wall

USUAL_SHARE = 0.75
"""Rows are dated on a fixed weekday, or in a fixed week of their period, if more than this share of their dates are."""
# One zone's offset changes twice a year. These allow about twice that, and a few changes besides.
SECONDS_PER_OFFSET_CHANGE = 90 * DAY
SPARE_OFFSET_CHANGES = 4


def learn(calendar: Calendar, dates: Dates, used: Bools, first_load: bool, week_given: bool, at_end: bool) -> Calendar:
    """The calendar with what the `used` entries of the dates show."""
    if calendar.frequency.in_weeks and first_load and used.any():
        days = np.unique(local_wall(dates, used, calendar, calendar.timezone)[used] // DAY)
        dated_by_end = at_end and bool((dates.grain[used] == Grain.DAY).all())
        calendar = _with_weekdays(calendar, days, week_given, dated_by_end)
        return _with_phase(calendar, days, dated_by_end)
    goes_by_offsets = calendar.frequency.sub_daily and not calendar.timezone and (first_load or calendar.offsets)
    with_offset = used & dates.has_offset
    if goes_by_offsets and with_offset.any():
        return _with_offsets(calendar, dates, with_offset)
    return calendar


def _with_weekdays(calendar: Calendar, days: Ints, week_given: bool, dated_by_end: bool) -> Calendar:
    usual = _usual(weekday(days))
    if usual is None:
        return calendar
    if week_given:
        start = calendar.week_start
    elif dated_by_end:
        start = (usual + 1) % 7
    else:
        start = usual
    return replace(calendar, week_start=start, week_label=(usual - start) % 7)


def _with_phase(calendar: Calendar, days: Ints, dated_by_end: bool) -> Calendar:
    """Rows that are a period apart say which week begins one. Finer rows begin one in their first week."""
    length = calendar.frequency.weeks
    weeks = calendar.week_number(days)
    dated_week = _usual(weeks % length)
    if dated_week is None or _usual(weekday(days)) is None:
        return replace(calendar, week_phase=int(weeks[0]) % length)
    weeks_before = length - 1 if dated_by_end else 0
    label = calendar.week_label % 7 + 7 * weeks_before
    return replace(calendar, week_phase=(dated_week - weeks_before) % length, week_label=label)


def _usual(positions: Ints) -> int | None:
    """The commonest, if most are the same."""
    commonest = int(np.bincount(positions).argmax())
    return commonest if np.mean(positions == commonest) > USUAL_SHARE else None


def _with_offsets(calendar: Calendar, dates: Dates, used: Bools) -> Calendar:
    """Over the time that they cover, the dates' offsets replace those that the calendar had."""
    new_instants = dates.instants()[used]
    new = np.column_stack([new_instants, dates.offset[used].astype(np.int64)])
    first = new_instants.min()
    last = new_instants.max()
    kept = [(instant, offset) for instant, offset in calendar.offsets if not first <= instant <= last]
    pairs = np.concatenate([new, np.array(kept, dtype=np.int64).reshape(-1, 2)])
    instants, offsets = np.unique(pairs, axis=0).T

    is_change = starts_of(offsets)
    # Offsets that change more often than a zone's do are several zones, and UTC is all that they share.
    if is_change.sum() > SPARE_OFFSET_CHANGES + np.ptp(instants) / SECONDS_PER_OFFSET_CHANGE:
        # A part of a period is kept, so that periods still begin when the rows do.
        near_utc = (int(instants[0]), int(offsets[0]) % calendar.frequency.seconds)
        return replace(calendar, offsets=calendar.offsets or (near_utc,))
    changes = zip(instants[is_change].tolist(), offsets[is_change].tolist(), strict=True)
    return replace(calendar, offsets=tuple(changes))
