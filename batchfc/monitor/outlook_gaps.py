"""Our outlook for each fiscal year, the actuals so far plus the forecast, beside the budget or another forecast."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.panel import Panel
from batchfc.domain.series import SeriesInfo
from batchfc.evaluation.comparison import height
from batchfc.periods.calendar import Calendar, coarser
from batchfc.store import external, forecasts
from batchfc.store.accuracy import WHOLE_DATASET
from batchfc.store.bulk import batches, nullable
from batchfc.store.comparisons import Gap
from batchfc.store.vintages import Vintage
from batchfc.util.arrays import Bools, Floats, mean_of_known

MAX_VALUES_PER_CHUNK = 400_000


@dataclass
class OutlookGaps:
    connection: Connection
    dataset_id: int
    settings: Dataset
    panel: Panel
    vintage: Vintage
    """The current one."""

    def __iter__(self) -> Iterator[Gap]:
        heights = {info.key: height(info) for info in self._series}
        for model in self.settings.external_forecasts:
            for year, periods in _years(self.panel.calendar, self.vintage.cutoff, self._last_forecast):
                by_series = list(self._of_year(model, year, periods))
                if by_series:
                    lowest = min(heights[gap.series_id] for gap in by_series)
                    yield _summed([gap for gap in by_series if heights[gap.series_id] == lowest])
                    yield from by_series

    @property
    def _series(self) -> list[SeriesInfo]:
        return self.panel.series_at(self.vintage.cutoff, self.settings.periods_to_retire)

    @property
    def _last_forecast(self) -> int:
        return self.vintage.cutoff + self.vintage.steps

    def _of_year(self, model: str, year: int, periods: range) -> Iterator[Gap]:
        """For each series and period, their newest version counts."""
        versions = external.recent(self.connection, self.dataset_id, model, covering=periods)
        if not versions:
            return
        for chunk in batches(self._series, math.ceil(MAX_VALUES_PER_CHUNK / len(periods))):
            theirs = external.table(self.connection, versions, [info.key for info in chunk], periods)
            yield from self._of_chunk(model, year, periods, chunk, theirs)

    def _of_chunk(
        self, model: str, year: int, periods: range, chunk: Sequence[SeriesInfo], theirs: Floats
    ) -> Iterator[Gap]:
        """Over the periods that they have a number for, as far as our forecast reaches."""
        numbers = np.array(periods)
        firsts = np.array([[info.first] for info in chunk])
        lasts = np.array([[info.last] for info in chunk])
        actuals = self.panel.recorded(chunk, periods[0], periods[-1])
        ours = self._with_forecast(actuals, chunk, periods)
        is_past = numbers <= self.vintage.cutoff
        is_given = ~np.isnan(theirs)
        is_counted = is_given & (numbers <= self._last_forecast)
        is_missing = is_counted & is_past & np.isnan(ours) & (numbers > firsts) & (numbers < lasts)
        if not self.settings.adds_up_over_time:
            is_counted &= ~np.isnan(ours)

        is_so_far = is_counted & is_past
        actual_so_far = nullable(self._summed_up(ours, is_so_far))
        theirs_so_far = nullable(self._summed_up(theirs, is_so_far))
        our_outlook = self._summed_up(ours, is_counted).tolist()
        their_outlook = self._summed_up(theirs, is_counted).tolist()
        beyond_horizon = np.sum(is_given & (numbers > self._last_forecast), axis=1)
        for row in np.flatnonzero(is_counted.any(axis=1)).tolist():
            counted = numbers[is_counted[row]]
            yield Gap(
                model,
                year,
                chunk[row].key,
                first_period=int(counted[0]),
                last_period=int(counted[-1]),
                actual_so_far=actual_so_far[row],
                theirs_so_far=theirs_so_far[row],
                ours=our_outlook[row],
                theirs=their_outlook[row],
                missing_actuals=int(is_missing[row].sum()),
                whole=not beyond_horizon[row],
            )

    def _with_forecast(self, actuals: Floats, chunk: Sequence[SeriesInfo], periods: range) -> Floats:
        """The actuals up to the cutoff, and the published forecast from each series' origin on."""
        values = actuals.copy()
        values[:, max(self.vintage.cutoff + 1 - periods.start, 0) :] = np.nan
        row_of = {info.key: row for row, info in enumerate(chunk)}
        for step in forecasts.published(self.connection, [self.vintage.id], list(row_of)):
            period = step.origin + step.step
            if period in periods:
                values[row_of[step.series_id], period - periods.start] = step.forecast
        return values

    def _summed_up(self, values: Floats, counted: Bools) -> Floats:
        """By series. A period without a value, as after a series' end or on a closed day, adds nothing to a total."""
        chosen = np.where(counted, values, np.nan)
        return np.nansum(chosen, axis=1) if self.settings.adds_up_over_time else mean_of_known(chosen, axis=1)


def _years(calendar: Calendar, cutoff: int, last: int) -> Iterator[tuple[int, range]]:
    """Each fiscal year with any period after the cutoff and up to `last`, and all the periods that are dated in it."""
    over_a_year = 2 * math.ceil(calendar.frequency.per_year)
    periods = np.arange(cutoff - over_a_year, last + over_a_year + 1)
    years = coarser(calendar, "year").period(calendar.dated(periods).astype(np.int64))
    for year in np.unique(years[(periods > cutoff) & (periods <= last)]).tolist():
        in_year = periods[years == year]
        yield year, range(int(in_year[0]), int(in_year[-1]) + 1)


def _summed(parts: Sequence[Gap]) -> Gap:
    with_actuals = [gap for gap in parts if gap.actual_so_far is not None]
    return parts[0]._replace(
        series_id=WHOLE_DATASET,
        first_period=min(gap.first_period for gap in parts),
        last_period=max(gap.last_period for gap in parts),
        actual_so_far=sum(gap.actual_so_far or 0.0 for gap in with_actuals) if with_actuals else None,
        theirs_so_far=sum(gap.theirs_so_far or 0.0 for gap in with_actuals) if with_actuals else None,
        ours=sum(gap.ours for gap in parts),
        theirs=sum(gap.theirs for gap in parts),
        missing_actuals=sum(gap.missing_actuals for gap in parts),
        whole=all(gap.whole for gap in parts),
    )
