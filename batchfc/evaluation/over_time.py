"""Totals over months, quarters or years: the actuals so far plus the forecast, with intervals for the sum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batchfc.domain.series import PeriodSeries
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named
from batchfc.util.arrays import Floats, window

UNITS = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}


class Total(NamedTuple):
    period: int
    """In the coarser calendar."""
    actual: float
    forecast: float
    """The actuals included."""
    bounds: list[float]
    """Lower and upper, for each level."""
    counted: int
    """Its periods that have an actual or a forecast."""
    gaps: int
    """Its past periods that have no actual, and so add nothing."""
    whole: bool
    """False if the horizon stops short of its end."""


def coarser(calendar: Calendar, unit: str) -> Calendar:
    return Calendar(frequency_named(UNITS[unit]), year_start=calendar.year_start)


def persistence(spread: Floats) -> float:
    """The share of an error that stays for good: alpha of the local level model whose variance grows as this does."""
    if len(spread) < 2 or not spread[0] > 0:
        return 0.5
    slope, start = np.polyfit(np.arange(len(spread)), (spread / spread[0]) ** 2, 1)
    # Errors in the estimates themselves are shared by every step, so there is always some.
    return float(np.clip(np.sqrt(max(slope, 0) / max(start, 0.3)), 0.15, 1.5))


def spread_of_sum(widths: Floats, steps: np.ndarray, alpha: float) -> float:
    """Under that model the errors at steps i < j have the covariance alpha + (i - 1) alpha^2."""
    variance = 1 + steps * alpha**2
    weights = widths / np.sqrt(variance)
    later = np.cumsum(weights[::-1])[::-1] - weights
    return float(min(np.sqrt(widths @ widths + 2 * (weights * (alpha + steps * alpha**2)) @ later), widths.sum()))


def totals(
    calendar: Calendar, unit: str, actuals: PeriodSeries, origin: int, path: Floats, bounds: Floats, ends: bool
) -> Iterator[Total]:
    """`bounds` is by bound and step. A week counts in the month of its date. `ends`: the series is delisted."""
    reach = int(calendar.frequency.per_year) + 8
    periods = np.arange(origin - reach, origin + len(path) + 2)
    groups = coarser(calendar, unit).period(calendar.dated(periods).astype(np.int64))
    known, ahead = window(actuals.values, actuals.first, origin - reach, origin), groups[reach + 1 : -1]
    # A series that began within the period lacks nothing before its start.
    begun = periods[: reach + 1] >= actuals.first
    alpha = persistence((bounds[1] - bounds[0]) / 2)
    for group in np.unique(ahead).tolist():
        steps, so_far = np.flatnonzero(ahead == group), known[begun & (groups[: reach + 1] == group)]
        actual, total = float(np.nansum(so_far)), float(np.nansum(so_far) + path[steps].sum())
        sides = [(bound[steps] - path[steps]) for bound in bounds]
        limits = [
            total + (1 if i % 2 else -1) * spread_of_sum(np.abs(side), steps, alpha) for i, side in enumerate(sides)
        ]
        counted, gaps = len(steps) + int(np.isfinite(so_far).sum()), int(np.isnan(so_far).sum())
        yield Total(group, actual, total, limits, counted, gaps, bool(ends or group != groups[-1]))
