"""Combines a series' rows into one value for each period."""

import numpy as np

from batchfc.domain.series import PeriodSeries
from batchfc.ingest.extremes import EXTREMES
from batchfc.store.deliveries import Rows
from batchfc.util.arrays import Floats, Ints, starts_of, trim


def with_periods_replaced(
    old: PeriodSeries, low: int, high: int, periods: Ints, rows: Rows, aggregate: str | None
) -> PeriodSeries:
    """The series with its periods from low to high worked out anew from these rows, which are in order of time."""
    first = min(old.first, low)
    last = max(old.last, int(periods[-1]) if len(periods) else low)
    values = old.between(first, last)
    values[low - first : high - first + 1] = np.nan
    if len(periods):
        starts = np.flatnonzero(starts_of(periods))
        values[periods[starts] - first] = _combined(rows, starts, aggregate)
    return PeriodSeries(*trim(values, first))


def _combined(rows: Rows, starts: Ints, aggregate: str | None) -> Floats:
    """One value for each run of rows."""
    if aggregate in (None, "last"):
        lasts = np.append(starts[1:], len(rows)) - 1
        return rows["value"][lasts] / rows["count"][lasts]
    if aggregate in EXTREMES:
        return EXTREMES[aggregate].reduceat(rows["value"], starts)
    totals = np.add.reduceat(rows["value"], starts)
    if aggregate == "sum":
        return totals
    return totals / np.add.reduceat(rows["count"], starts)
