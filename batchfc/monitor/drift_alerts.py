"""Puts the detectors' episodes into words, and folds a shock that hits much of a dataset into one headline."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from batchfc.domain.alerts import BIAS, SHOCK, SUDDEN_MISS, Limits
from batchfc.evaluation.one_step import OneStep
from batchfc.periods.calendar import Calendar
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.util.wording import counted, number, percent, quoted

from .drift import CALM, Episode, episodes
from .findings import Finding

RULES = (SUDDEN_MISS, BIAS, SHOCK)
SHOCK_SHARE, SHOCK_SERIES = 0.25, 5


def against(actual: float, forecast: float) -> str:
    side = "above" if actual > forecast else "below"
    if forecast > 0 and 0 <= actual < 11 * forecast:
        return f"{percent(100 * abs(actual / forecast - 1), tenths_below=10)} {side}"
    return f"{number(abs(actual - forecast))} {side}"


@dataclass
class DriftWatch:
    """Looks at chunk after chunk, and judges once it has seen the whole dataset."""

    calendar: Calendar
    limits: Limits
    first: int
    edge: int
    found: list[Finding] = field(default_factory=list)
    biggest: dict[int, list[tuple[float, str]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.checked, self.missed, self.unsettled, self.struck = np.zeros((4, self.edge - self.first + 1))
        self.actual, self.forecast, self.size = np.zeros((3, self.edge - self.first + 1))

    def look(self, errors: OneStep) -> None:
        listed, z = errors.actuals.series, np.abs(errors.z)
        part = np.array([not one.is_total for one in listed])[:, None] & ~np.isnan(z)
        for total, values in ((self.checked, 1), (self.missed, z > self.limits.miss), (self.unsettled, z > CALM)):
            total += (part * values).sum(axis=0)
        for total, table in (
            (self.actual, errors.actuals.values),
            (self.forecast, errors.forecast),
            (self.size, np.abs(errors.error)),
        ):
            total += np.where(part, table, 0).sum(axis=0)
        for episode in episodes(errors, self.limits):
            one, finding = listed[episode.row], self._finding(errors, episode)
            # A retired series has no more errors to resolve its alert.
            if finding.ended is None and np.isnan(errors.forecast[episode.row, -1]):
                finding.ended = self.edge
            self.found.append(finding)
            if not one.is_total:
                self.struck[episode.start] += episode.rule == BIAS
                self.biggest.setdefault(episode.start, []).append((finding.size, one.name))

    def _finding(self, errors: OneStep, episode: Episode) -> Finding:
        row, period = episode.row, self.first + episode.start
        span = np.arange(episode.since, episode.start + 1)
        span = span[~np.isnan(errors.z[row, span])]
        actual, forecast = errors.actuals.values[row, span], errors.forecast[row, span]
        when, noun = self.calendar.name(period), self.calendar.frequency.noun
        came, expected, side = number(actual.sum()), number(forecast.sum()), against(actual.sum(), forecast.sum())
        if episode.rule == SUDDEN_MISS:
            message = f"{when} came in at {came}, {side} the forecast of {expected}."
        else:
            running = abs(np.sign(actual - forecast).sum()) == len(span)
            length = f"for {counted(len(span), noun)} running" if running else f"over {counted(len(span), noun)}"
            message = f"{side} forecast {length}, to {when}: {came} against {expected}."
        ended = None if episode.end is None else self.first + episode.end
        return Finding(
            episode.rule,
            message,
            errors.actuals.series[row].key,
            period,
            abs(actual.sum() - forecast.sum()),
            ended=ended,
        )

    @cached_property
    def shocks(self) -> list[Finding]:
        struck, calm = np.maximum(self.missed, self.struck), 0
        shocks: list[Finding] = []
        for t, checked in enumerate(self.checked.tolist()):
            if shocks and shocks[-1].ended is None:
                settled = self.unsettled[t] < max(SHOCK_SHARE * checked, 2) and struck[t] < SHOCK_SHARE * checked
                calm = calm if not checked else (calm + 1) * settled
                shocks[-1].ended = self.first + t if calm >= 2 else None
            elif struck[t] >= max(SHOCK_SERIES, SHOCK_SHARE * checked):
                names = list(dict.fromkeys(name for _, name in sorted(self.biggest.get(t, []), reverse=True)))
                when, side = self.calendar.name(self.first + t), against(self.actual[t], self.forecast[t])
                message = (
                    f"A shock hit the dataset in {when}: {struck[t]:,.0f} of {checked:,.0f} series missed by far, "
                    f"and all together came in {side} forecast."
                )
                shocks.append(
                    Finding(
                        SHOCK,
                        message + (f" Hit hardest: {quoted(names)}." if names else ""),
                        period=self.first + t,
                        size=self.size[t],
                    )
                )
                calm = 0
        return shocks

    def findings(
        self, standing: Collection[tuple[str, int]], checked_to: int, behind: Mapping[int, int]
    ) -> list[Finding]:
        """Only a new period can open an alert: one after `checked_to`, or after the last of a series `behind`.

        `standing` are the open ones, by rule and series.
        """
        spans = [(shock.period or 0, self.edge if shock.ended is None else shock.ended) for shock in self.shocks]
        kept = []
        for finding in [*self.shocks, *self.found]:
            period, going_on = finding.period or 0, finding.ended is None
            is_new = period > behind.get(finding.key, checked_to)
            folded = finding.key != WHOLE_DATASET and any(low <= period <= high for low, high in spans)
            if (is_new and not folded) or (going_on and (finding.rule, finding.key) in standing):
                kept.append(finding)
        return kept
