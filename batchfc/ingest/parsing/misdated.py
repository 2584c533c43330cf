"""Finds dates that can be read but cannot be right: skipped by the clocks, far off, or on a weekend."""

from typing import NamedTuple

import numpy as np

from batchfc.periods.calendar import is_weekend
from batchfc.periods.frequency import BUSINESS_DAILY, DAY, YEARLY
from batchfc.util.arrays import Bools, Ints

from .context import Context
from .stamps import NO_STAMP

YEAR = int(365.25 * DAY)
MAX_LONE_DATE_AHEAD = 10 * YEAR
"""For a table with a single date, which has no others to be compared with."""
ROWS_PER_STRAY = 20
"""At either end, up to one row in so many can be far from the bulk."""
MIN_DAYS_FOR_BULK = 5
"""With fewer distinct days, the middle one stands for the bulk."""


class Fault(NamedTuple):
    found: Bools
    """The stamps that have it, and are left out."""
    rejected: Bools
    """Those among them that are worth a reject."""
    reason: str


class _AllowedGaps(NamedTuple):
    """In seconds. Wider ones let more mistyped years through, and narrower ones reject real breaks in a history."""

    anywhere: float
    in_future: float
    """A date still to come needs less of a gap to be suspect."""


GAPS = _AllowedGaps(anywhere=5 * YEAR, in_future=1.9 * YEAR)
YEARLY_GAPS = _AllowedGaps(anywhere=50 * YEAR, in_future=2.5 * YEAR)


def misdated(stamps: Ints, filled: Bools, nonzero: Bools, context: Context) -> list[Fault]:
    """`filled` says which stamps come with any number, and `nonzero` which with a value other than 0."""
    calendar = context.calendar
    skipped = stamps == NO_STAMP
    judged = filled & ~skipped
    allowed = YEARLY_GAPS if calendar.frequency is YEARLY else GAPS
    far = np.zeros(len(stamps), dtype=bool)
    far[judged] = _far_off(stamps[judged], calendar.stamp_at(context.now), allowed)
    faults = [
        Fault(skipped, skipped & filled, f"does not exist in {calendar.timezone}, where the clocks skipped it"),
        Fault(far, far, "is far from all the other dates, so its year is probably mistyped"),
    ]
    if calendar.frequency is BUSINESS_DAILY:
        # An export may list closed weekends as zeros, or with drivers alone, and that is no mistake.
        weekend = is_weekend(stamps // DAY)
        reason = 'is on a weekend, which frequency = "business-daily" does not have'
        faults.append(Fault(weekend, weekend & nonzero, reason))
    return faults


def _far_off(stamps: Ints, now: int, allowed: _AllowedGaps) -> Bools:
    """Dates that stand apart from nearly all the others by more than those span, as a mistyped year does."""
    midnights, row_counts = np.unique(stamps // DAY * DAY, return_counts=True)
    if len(midnights) < 2:
        return stamps > now + MAX_LONE_DATE_AHEAD
    low, high = _bulk(row_counts)
    bulk_span = midnights[high] - midnights[low]

    gaps = np.diff(midnights)
    too_wide = gaps > max(bulk_span, allowed.anywhere)
    too_wide_for_future = (gaps > allowed.in_future) & (midnights[1:] > now + YEAR)
    breaks = np.flatnonzero(too_wide | too_wide_for_future)
    first = max((midnights[i + 1] for i in breaks if i < low), default=midnights[0])
    last = min((midnights[i] for i in breaks if i >= high), default=midnights[-1])
    return (stamps < first) | (stamps >= last + DAY)


def _bulk(row_counts: Ints) -> tuple[int, int]:
    """The positions of the first and the last day that are left without the few rows at either end."""
    if len(row_counts) < MIN_DAYS_FOR_BULK:
        middle = len(row_counts) // 2
        return middle, middle
    cumulative = np.cumsum(row_counts)
    rows = int(cumulative[-1])
    strays = max(1, rows // ROWS_PER_STRAY)
    low = int(np.searchsorted(cumulative, strays, side="right"))
    high = int(np.searchsorted(cumulative, rows - strays))
    return low, max(low, high)
