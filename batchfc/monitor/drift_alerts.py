"""Puts the detectors' episodes into words, and folds a shock that hits much of a dataset into one headline."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batchfc.domain.alerts import BIAS, SHOCK, SUDDEN_MISS, Limits
from batchfc.evaluation.one_step import OneStep
from batchfc.periods.calendar import Calendar
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.util.wording import counted, number, percent, quoted

from .drift import CALM_ERROR, CALM_PERIODS, Episode, episodes
from .findings import WIDESPREAD_SHARE, Finding, is_widespread

# One series with a large error does not keep a shock going, however small the dataset.
MIN_UNSETTLED_SERIES = 2
# From 1,000% above the forecast, the difference itself is easier to read.
MAX_RATIO_IN_PERCENT = 11


class _Hit(NamedTuple):
    size: float
    name: str


def against(actual: float, forecast: float) -> str:
    """Such as "12% above" or "3,400 below"."""
    side = "above" if actual > forecast else "below"
    if forecast > 0 and 0 <= actual < MAX_RATIO_IN_PERCENT * forecast:
        return f"{percent(100 * abs(actual / forecast - 1), tenths_below=10)} {side}"
    return f"{number(abs(actual - forecast))} {side}"


class _PeriodTotals:
    """For each period, over the series that were checked in it. Totals are left out, as they repeat their parts."""

    def __init__(self, length: int) -> None:
        self.checked = np.zeros(length)
        self.missed = np.zeros(length)
        self.unsettled = np.zeros(length)
        self.newly_biased = np.zeros(length)
        self.actual = np.zeros(length)
        self.forecast = np.zeros(length)
        self.absolute_error = np.zeros(length)
        self.hits: list[list[_Hit]] = [[] for _ in range(length)]
        """The series whose episodes start there."""

    def add_errors(self, errors: OneStep, miss_limit: float) -> None:
        size = np.abs(errors.z)
        is_part = np.array([not info.is_total for info in errors.actuals.series])
        checked = is_part[:, None] & ~np.isnan(size)
        self.checked += checked.sum(axis=0)
        self.missed += (checked & (size > miss_limit)).sum(axis=0)
        self.unsettled += (checked & (size > CALM_ERROR)).sum(axis=0)
        self.actual += errors.actuals.values.sum(axis=0, where=checked)
        self.forecast += errors.forecast.sum(axis=0, where=checked)
        self.absolute_error += np.abs(errors.error).sum(axis=0, where=checked)

    def add_episode(self, episode: Episode, hit: _Hit) -> None:
        self.hits[episode.start].append(hit)
        if episode.rule == BIAS:
            self.newly_biased[episode.start] += 1

    def struck(self, t: int) -> float:
        """How many series set off the detector that more of them did."""
        return max(self.missed[t], self.newly_biased[t])

    def is_calm(self, t: int) -> bool:
        many = WIDESPREAD_SHARE * self.checked[t]
        return self.unsettled[t] < max(many, MIN_UNSETTLED_SERIES) and self.struck(t) < many

    def hit_hardest(self, t: int) -> list[str]:
        """Each series once, the largest error first."""
        names = [hit.name for hit in sorted(self.hits[t], reverse=True)]
        return list(dict.fromkeys(names))


class DriftWatch:
    """Looks at chunk after chunk, and judges once it has seen the whole dataset."""

    def __init__(self, calendar: Calendar, limits: Limits, first: int, cutoff: int) -> None:
        self.calendar = calendar
        self.limits = limits
        self.first = first
        self.cutoff = cutoff
        self._of_series: list[Finding] = []
        self._totals = _PeriodTotals(cutoff - first + 1)

    def look(self, errors: OneStep) -> None:
        self._totals.add_errors(errors, self.limits.miss)
        for episode in episodes(errors, self.limits):
            finding = self._finding(errors, episode)
            self._of_series.append(finding)
            info = errors.actuals.series[episode.row]
            if not info.is_total:
                self._totals.add_episode(episode, _Hit(finding.size, info.name))

    def findings(
        self, standing: Collection[tuple[str, int]], checked_to: int, behind: Mapping[int, int]
    ) -> list[Finding]:
        """Those that open an alert or keep one open. `standing` are the open ones, by rule and series.

        Only a new period can open an alert: one after `checked_to`, or after the last of a series that was `behind`.
        """
        kept = []
        for finding in [*self._shocks, *self._of_series]:
            assert finding.period is not None
            is_new = finding.period > behind.get(finding.key, checked_to)
            is_part_of_shock = finding.key != WHOLE_DATASET and finding.period in self._shocked_periods
            stays_open = finding.ended is None and (finding.rule, finding.key) in standing
            if (is_new and not is_part_of_shock) or stays_open:
                kept.append(finding)
        return kept

    def drifting_after(self, period: int) -> set[int]:
        """The keys of the series with an episode that went on beyond this period, and WHOLE_DATASET for a shock."""
        return {finding.key for finding in [*self._shocks, *self._of_series] if self._last_period(finding) > period}

    def _last_period(self, finding: Finding) -> int:
        return self.cutoff if finding.ended is None else finding.ended

    def _finding(self, errors: OneStep, episode: Episode) -> Finding:
        row = episode.row
        period = self.first + episode.start
        columns = np.arange(episode.since, episode.start + 1)
        columns = columns[~np.isnan(errors.z[row, columns])]
        actual = errors.actuals.values[row, columns].sum()
        forecast = errors.forecast[row, columns].sum()

        when = self.calendar.name(period)
        side = against(actual, forecast)
        if episode.rule == SUDDEN_MISS:
            message = f"{when} came in at {number(actual)}, {side} the forecast of {number(forecast)}."
        else:
            length = counted(len(columns), self.calendar.frequency.noun)
            error = errors.error[row, columns]
            all_on_one_side = (error > 0).all() or (error < 0).all()
            how_long = f"for {length} running" if all_on_one_side else f"over {length}"
            message = f"{side} forecast {how_long}, to {when}: {number(actual)} against {number(forecast)}."
        key = errors.actuals.series[row].key
        return Finding(episode.rule, message, key, period, abs(actual - forecast), ended=self._ended(errors, episode))

    def _ended(self, errors: OneStep, episode: Episode) -> int | None:
        if episode.end is not None:
            return self.first + episode.end
        # A retired series has no more errors to resolve its alert.
        is_retired = np.isnan(errors.forecast[episode.row, -1])
        return self.cutoff if is_retired else None

    @cached_property
    def _shocks(self) -> list[Finding]:
        totals = self._totals
        shocks = []
        going_on = None
        calm_periods = 0
        for t, checked in enumerate(totals.checked.tolist()):
            if going_on is None:
                if is_widespread(totals.struck(t), among=checked):
                    going_on = self._shock(t)
                    shocks.append(going_on)
                    calm_periods = 0
            elif checked:
                calm_periods = calm_periods + 1 if totals.is_calm(t) else 0
                if calm_periods >= CALM_PERIODS:
                    going_on.ended = self.first + t
                    going_on = None
        return shocks

    @cached_property
    def _shocked_periods(self) -> set[int]:
        periods: set[int] = set()
        for shock in self._shocks:
            assert shock.period is not None
            periods.update(range(shock.period, self._last_period(shock) + 1))
        return periods

    def _shock(self, t: int) -> Finding:
        totals = self._totals
        period = self.first + t
        message = (
            f"A shock hit the dataset in {self.calendar.name(period)}: "
            f"{totals.struck(t):,.0f} of {totals.checked[t]:,.0f} series missed by far, "
            f"and all together came in {against(totals.actual[t], totals.forecast[t])} forecast."
        )
        if names := totals.hit_hardest(t):
            message += f" Hit hardest: {quoted(names)}."
        return Finding(SHOCK, message, period=period, size=totals.absolute_error[t])
