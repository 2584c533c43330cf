"""Totals over months, quarters or years: the actuals so far together with the forecast, and intervals for that."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from batchfc.domain.batch import Bands, ForecastBatch, quantile_name, tail_probabilities
from batchfc.domain.names import PUBLISHED
from batchfc.domain.series import PeriodSeries
from batchfc.periods.calendar import Calendar, coarser
from batchfc.periods.frequency import DAY
from batchfc.periods.months import early_shares
from batchfc.util.arrays import Bools, Floats, Ints, ratio

from .distribution import Steps
from .sums import Sum, peak_draws

MAX_DAYS_IN_A_YEAR = 366
EXTREMES = {"max": np.fmax, "min": np.fmin}
# A peak or a last value cannot be divided, so a week counts in the month that has this share of its days.
MIN_SHARE_UNDIVIDED = 0.5


class Total(NamedTuple):
    """A series' sum over a month, quarter or year; or its mean, peak or last value, if that is how it combines."""

    key: int
    origin: int
    period: int
    """In the coarser calendar."""
    actual: float
    """Of the actuals so far. Without any it is NaN, or 0 for a sum."""
    forecast: float
    """The actuals included."""
    bounds: dict[str, float]
    """By their columns' names, such as `lo_80` or `q50`."""
    gaps: int
    """Its past periods that have no actual, and so add nothing."""
    whole: bool
    """False if the horizon stops short of its end."""


class _Span(NamedTuple):
    """A month, quarter or year, as far as the first period after the horizon."""

    period: int
    """In the coarser calendar."""
    periods: Ints
    shares: Floats
    """Of each period's days."""
    is_late: Bools
    """Whether the period began before the span did."""


class _Figures(NamedTuple):
    """Of one month, quarter or year, by series."""

    actual: Floats
    forecast: Floats
    quantile: Callable[[float], Floats]


class _Covered(NamedTuple):
    """What one month, quarter or year covers of some series. Each share is that of a period's days."""

    actuals: Floats
    """By series and period."""
    actual_shares: Floats
    steps: Steps
    step_shares: Floats
    forecast_shares: Floats
    """By series and step: the share of the forecast, which an override can make differ from that of the days."""


@dataclass(frozen=True)
class OverTime:
    """Makes the totals of one vintage."""

    calendar: Calendar
    unit: str
    how: str
    """The dataset's `over_time`."""
    last: int
    """The last period of the horizon."""
    ends: Mapping[int, int]
    """The last period of each series that is delisted, by key."""

    def totals(
        self, batch: ForecastBatch, actuals: Mapping[int, PeriodSeries], forecaster: str = PUBLISHED
    ) -> Iterator[Total]:
        """One for each month, quarter or year that a series' forecast reaches. Each series' are in order."""
        has_forecast = ~np.isnan(batch.point(forecaster)).all(axis=1)
        for origin in np.unique(batch.origins[has_forecast]).tolist():
            yield from self._from_origin(batch.rows(has_forecast & (batch.origins == origin)), actuals, forecaster)

    def _from_origin(
        self, batch: ForecastBatch, actuals: Mapping[int, PeriodSeries], forecaster: str
    ) -> Iterator[Total]:
        origin = int(batch.origins[0])
        keys = batch.keys.tolist()
        steps = Steps.of(batch, forecaster)
        early_share = batch.early_share if forecaster == PUBLISHED else np.full(steps.mean.shape, np.nan)
        not_launched = PeriodSeries(origin + 1, np.empty(0))
        histories = [actuals.get(key, not_launched) for key in keys]
        firsts = np.array([history.first for history in histories])
        ends = np.array([self.ends.get(key, np.inf) for key in keys])

        for span in self._spans(origin):
            past = span.periods <= origin
            known = np.array([history.between(int(span.periods[0]), origin) for history in histories])
            ahead = ~past & (span.periods <= origin + batch.steps)
            first_step = int(span.periods[~past][0]) - origin - 1
            run = slice(first_step, first_step + int(ahead.sum()))
            uneven = np.where(span.is_late[ahead], 1 - early_share[:, run], early_share[:, run])
            shares = span.shares[ahead]
            forecast_shares = np.where(np.isnan(uneven) | (shares == 1), shares, uneven)
            figures = self._figures(_Covered(known, span.shares[past], steps.part(steps=run), shares, forecast_shares))

            # A series that began within a month lacks nothing before its start.
            gaps = (np.isnan(known) & (span.periods[past] >= firsts[:, None])).sum(axis=1).tolist()
            is_whole = (np.minimum(ends, span.periods[-1]) <= self.last).tolist()
            bounds = _bounds(figures, batch.bands)
            for row in np.flatnonzero((ends > origin + first_step) & ~np.isnan(figures.forecast)).tolist():
                yield Total(
                    key=keys[row],
                    origin=origin,
                    period=span.period,
                    actual=float(figures.actual[row]),
                    forecast=float(figures.forecast[row]),
                    bounds={name: values[row] for name, values in bounds.items()},
                    gaps=gaps[row],
                    whole=is_whole[row],
                )

    def _spans(self, origin: int) -> Iterator[_Span]:
        """Those that the periods from after the origin to the end of the horizon have days in."""
        calendar = self.calendar
        coarse = coarser(calendar, self.unit)
        first = calendar.first_of_day(calendar.days(origin) - MAX_DAYS_IN_A_YEAR)
        periods = np.arange(first, self.last + 2)
        starts = calendar.days(periods)
        last_days = starts + max(7 * calendar.frequency.weeks - 1, 0)
        at_start = coarse.period(starts * DAY)
        at_end = coarse.period(last_days * DAY)
        early = np.where(at_start == at_end, 1, early_shares(calendar, periods))
        for period in range(at_start[origin + 1 - first], at_end[self.last - first] + 1):
            is_late = (at_end == period) & (at_start != period)
            within = (at_start == period) | is_late
            yield _Span(period, periods[within], np.where(is_late, 1 - early, early)[within], is_late[within])

    def _figures(self, covered: _Covered) -> _Figures:
        if self.how == "sum":
            return _summed(covered)
        if self.how == "mean":
            return _averaged(covered)
        is_one_period = len(covered.actual_shares) + len(covered.step_shares) == 1
        if self.how == "last" or is_one_period:
            return _last(covered)
        return _extreme(covered, EXTREMES[self.how])


def _summed(covered: _Covered) -> _Figures:
    actual = np.nan_to_num(covered.actuals) @ covered.actual_shares
    ahead = Sum(covered.steps, covered.forecast_shares)
    return _Figures(actual, actual + ahead.mean, lambda probability: actual + ahead.quantile(probability))


def _averaged(covered: _Covered) -> _Figures:
    summed = _summed(covered)
    periods_known = np.isfinite(covered.actuals) @ covered.actual_shares
    periods = periods_known + covered.steps.is_forecast @ covered.step_shares
    return _Figures(
        ratio(summed.actual, periods_known),
        ratio(summed.forecast, periods),
        lambda probability: ratio(summed.quantile(probability), periods),
    )


def _last(covered: _Covered) -> _Figures:
    is_last_actual = _is_last(np.isfinite(covered.actuals) & (covered.actual_shares >= MIN_SHARE_UNDIVIDED))
    actual = np.fmax.reduce(covered.actuals, axis=1, where=is_last_actual, initial=np.nan)
    is_last_step = _is_last(covered.steps.is_forecast & (covered.step_shares >= MIN_SHARE_UNDIVIDED))
    is_ahead = is_last_step.any(axis=1)
    ahead = Sum(covered.steps, is_last_step.astype(float))
    return _Figures(
        actual,
        np.where(is_ahead, ahead.mean, actual),
        lambda probability: np.where(is_ahead, ahead.quantile(probability), actual),
    )


def _is_last(flags: Bools) -> Bools:
    """In each row, only the last that is set."""
    return flags & (np.cumsum(flags, axis=1) == flags.sum(axis=1, keepdims=True))


def _extreme(covered: _Covered, extreme: np.ufunc) -> _Figures:
    """The peak to expect is beyond the peak of the forecasts, as any of the periods may turn out to have it."""
    actual = extreme.reduce(covered.actuals[:, covered.actual_shares >= MIN_SHARE_UNDIVIDED], axis=1, initial=np.nan)
    counts = covered.steps.is_forecast & (covered.step_shares >= MIN_SHARE_UNDIVIDED)
    draws = extreme(peak_draws(replace(covered.steps, is_forecast=counts), extreme), actual[:, None])
    of_forecasts = extreme.reduce(covered.steps.mean, axis=1, where=counts, initial=np.nan)
    return _Figures(
        actual, extreme(draws.mean(axis=1), of_forecasts), lambda probability: np.quantile(draws, probability, axis=1)
    )


def _bounds(figures: _Figures, bands: Bands) -> dict[str, list[float]]:
    """Intervals are widened where needed to hold the forecast, as those of a step are."""
    bounds = {}
    for level in bands.levels:
        low, high = tail_probabilities(level)
        bounds[f"lo_{level:g}"] = np.minimum(figures.quantile(low), figures.forecast).tolist()
        bounds[f"hi_{level:g}"] = np.maximum(figures.quantile(high), figures.forecast).tolist()
    for probability in bands.quantiles:
        bounds[quantile_name(probability)] = figures.quantile(probability).tolist()
    return bounds
