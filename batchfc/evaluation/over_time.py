"""Totals over months, quarters or years: the actuals so far plus the forecast, with intervals for the sum."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from batchfc.domain.series import PeriodSeries
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named
from batchfc.util.arrays import Floats, Ints

UNITS = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
MAX_DAYS_IN_A_YEAR = 366

# For a forecast of one step, or one without any spread.
DEFAULT_PERSISTENCE = 0.5
# Errors in the estimates themselves are shared by every step, so there is always some.
MIN_PERSISTENCE = 0.15
MAX_PERSISTENCE = 1.5
# As a share of the first step's variance. A line through variances that curve upwards could start at or below 0.
MIN_FITTED_VARIANCE = 0.3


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
        return DEFAULT_PERSISTENCE
    # In that model the variance grows by alpha^2 times the first step's with each step.
    variance = (spread / spread[0]) ** 2
    slope, intercept = np.polyfit(np.arange(len(spread)), variance, 1)
    alpha = np.sqrt(max(slope, 0) / max(intercept, MIN_FITTED_VARIANCE))
    return float(np.clip(alpha, MIN_PERSISTENCE, MAX_PERSISTENCE))


def spread_of_sum(widths: Floats, steps: Ints, alpha: float) -> float:
    """Of the errors at these steps, which count from 0 and have these spreads, under the local level model.

    There the errors at steps i < j have the covariance alpha + i alpha^2, in units of the first step's variance.
    """
    model_variance = 1 + steps * alpha**2
    covariance_with_later = alpha + steps * alpha**2
    weights = widths / np.sqrt(model_variance)
    later_weights = np.cumsum(weights[::-1])[::-1] - weights
    variance = widths @ widths + 2 * (weights * covariance_with_later) @ later_weights
    if_fully_correlated = widths.sum()
    return float(min(np.sqrt(variance), if_fully_correlated))


def on_every_step(steps: Sequence[int], values: Floats, last_step: int) -> Floats:
    """`values`, which are by step and column, by column and every step. A step without a forecast adds nothing."""
    filled = np.zeros((values.shape[1], max(last_step, *steps)))
    filled[:, np.array(steps) - 1] = values.T
    return filled


def totals(
    calendar: Calendar, unit: str, actuals: PeriodSeries, origin: int, path: Floats, bounds: Floats, ends: bool
) -> Iterator[Total]:
    """One for each month, quarter or year that the forecast reaches. A week counts in the month of its date.

    `bounds` has the lower and then the upper bound of each level, by step. `ends` says that the series is delisted.
    """
    coarse = coarser(calendar, unit)
    a_year_back = int(calendar.first_of_day(calendar.days(origin) - MAX_DAYS_IN_A_YEAR))
    # A series that began within a month lacks nothing before its start.
    first = max(a_year_back, actuals.first)
    known = actuals.between(first, origin)
    periods = np.arange(origin + 1 - len(known), origin + len(path) + 2)
    groups = coarse.period(calendar.dated(periods).astype(np.int64))
    past_groups = groups[: len(known)]
    future_groups = groups[len(known) : -1]
    group_after_horizon = groups[-1]

    alpha = persistence((bounds[1] - bounds[0]) / 2)
    for group in np.unique(future_groups).tolist():
        steps = np.flatnonzero(future_groups == group)
        so_far = known[past_groups == group]
        actual = float(np.nansum(so_far))
        forecast = actual + float(path[steps].sum())
        margins = np.abs(bounds[:, steps] - path[steps])
        summed_bounds = []
        for below, above in zip(margins[::2], margins[1::2], strict=True):
            summed_bounds.append(forecast - spread_of_sum(below, steps, alpha))
            summed_bounds.append(forecast + spread_of_sum(above, steps, alpha))
        yield Total(
            period=group,
            actual=actual,
            forecast=forecast,
            bounds=summed_bounds,
            counted=len(steps) + int(np.isfinite(so_far).sum()),
            gaps=int(np.isnan(so_far).sum()),
            whole=bool(ends or group != group_after_horizon),
        )
