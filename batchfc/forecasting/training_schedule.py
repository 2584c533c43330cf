"""When the global models are trained again. Until then they forecast from new data with what they learnt before."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.series import SeriesInfo
from batchfc.periods.frequency import DAY, WEEK, Frequency
from batchfc.util.arrays import Ints

# How far the data may have grown since a training. A backtest only measures errors, which age does little to.
MAX_GROWTH = 0.05
MAX_GROWTH_IN_BACKTESTS = 1 / 3
# However long the history, a training lasts a week at most, held between these numbers of periods.
MIN_PERIODS_KEPT = 4
MAX_PERIODS_KEPT = 168


class TrainingSchedule:
    def __init__(self, frequency: Frequency, series: Sequence[SeriesInfo], last: int | None) -> None:
        """`last` is the cutoff of the training that the last run forecast with."""
        self._frequency = frequency
        self._firsts = np.array([info.first for info in series], dtype=int)
        self._lasts = np.array([info.last for info in series], dtype=int)
        self._last = last

    def of(self, backtests: Sequence[Cutoff], live: Cutoff) -> dict[int, int]:
        """For each cutoff's period, that of its training, which is never later. Only a refit brings a new one."""
        return self._of_backtests(backtests) | {live.period: self._of_live(live)}

    def _of_backtests(self, backtests: Sequence[Cutoff]) -> dict[int, int]:
        trained_at = {}
        newest = None
        for backtest in backtests:
            if self._last is not None and self._last <= backtest.period:
                newest = self._last if newest is None else max(newest, self._last)
            if newest is None or (backtest.refit and self._has_grown(newest, backtest.period, MAX_GROWTH_IN_BACKTESTS)):
                newest = backtest.period
            trained_at[backtest.period] = newest
        return trained_at

    def _of_live(self, live: Cutoff) -> int:
        if self._last is None:
            return live.period
        week = round(WEEK / DAY / self._frequency.average_days)
        is_old = live.period - self._last >= min(max(week, MIN_PERIODS_KEPT), MAX_PERIODS_KEPT)
        is_due = is_old or self._has_grown(self._last, live.period, MAX_GROWTH)
        return live.period if is_due and live.refit else self._last

    def _has_grown(self, since: int, until: int, share: float) -> bool:
        before = self._lengths(since)
        new = self._lengths(until) - before
        learnt_from = np.minimum(before, self._frequency.effects_window)
        return bool(new.sum() > share * learnt_from.sum())

    def _lengths(self, cutoff: int) -> Ints:
        return np.maximum(np.minimum(self._lasts, cutoff) - self._firsts + 1, 0)
