"""Rules for slower decay: accuracy worse than it was or than seasonal naive, and intervals that no longer cover."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from batchfc.evaluation.one_step import OneStep
from batchfc.periods.calendar import Calendar
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.util.arrays import Floats
from batchfc.util.wording import counted, number, percent

from .findings import Finding

RULES = ("accuracy_drop", "worse_than_naive", "coverage")

RECENT_PERIODS = 12
MIN_RECENT_ERRORS = 8
# Recent errors are compared with earlier ones only if there are this many of those for each.
MIN_EARLIER_PER_RECENT = 2 / 3
# In standard deviations. One wild period is a sudden miss, not a decay.
MAX_ERROR = 4
MIN_SERIES_TO_JUDGE_DATASET = 20


class Threshold(NamedTuple):
    """An alert stays open at a lower level than opens it, so that one near the limit does not open again and again."""

    opens: float
    stays_open: float


class Thresholds(NamedTuple):
    accuracy_drop: Threshold
    """The recent errors over the earlier ones."""
    worse_than_naive: Threshold
    """The recent errors over seasonal naive's."""
    coverage: Threshold
    """The share of recent actuals outside the 95% interval."""


FOR_A_SERIES = Thresholds(
    accuracy_drop=Threshold(opens=2.5, stays_open=2.0),
    worse_than_naive=Threshold(opens=2.125, stays_open=1.75),
    coverage=Threshold(opens=0.4, stays_open=0.28),
)
# Chance evens out over many series, so a smaller change means something.
FOR_A_DATASET = Thresholds(
    accuracy_drop=Threshold(opens=1.5, stays_open=1.2),
    worse_than_naive=Threshold(opens=1.275, stays_open=1.05),
    coverage=Threshold(opens=0.15, stays_open=0.105),
)


class Tally(NamedTuple):
    """Counts and sums of absolute one-step errors, for a series or for a whole dataset."""

    recent_n: float
    recent_error: float
    recent_baseline_error: float
    recent_outside: float
    """How many actuals fell outside the 95% interval."""
    earlier_n: float
    earlier_error: float


class QualityWatch:
    """Looks at chunk after chunk, and judges once it has seen the whole dataset."""

    def __init__(self, calendar: Calendar, cutoff: int) -> None:
        self.calendar = calendar
        self.cutoff = cutoff
        self._of_series: list[Finding] = []
        self._dataset_sums: Floats = np.zeros(len(Tally._fields))
        self._series_count = 0

    def look(self, errors: OneStep) -> None:
        for info, tally in zip(errors.actuals.series, _tallies(errors), strict=True):
            if tally.recent_n < MIN_RECENT_ERRORS:
                continue
            self._of_series += self._judge(info.key, tally, FOR_A_SERIES)
            if not info.is_total:
                self._dataset_sums += tally
                self._series_count += 1

    def findings(self, drifting: Collection[int]) -> list[Finding]:
        """A recent drift alert says the same thing sooner, and a dataset's alert speaks for its series."""
        of_dataset = []
        if self._series_count >= MIN_SERIES_TO_JUDGE_DATASET:
            of_dataset = list(self._judge(WHOLE_DATASET, Tally(*self._dataset_sums.tolist()), FOR_A_DATASET))
        rules_of_dataset = {finding.rule for finding in of_dataset if finding.may_open}
        for finding in self._of_series:
            if finding.rule in rules_of_dataset or finding.key in drifting:
                finding.may_open = False
        findings = [*of_dataset, *self._of_series]
        if WHOLE_DATASET in drifting:
            for finding in findings:
                finding.may_open = False
        return findings

    def _judge(self, key: int, tally: Tally, thresholds: Thresholds) -> Iterator[Finding]:
        mean_error = tally.recent_error / tally.recent_n

        def finding(rule: str, message: str, may_open: bool) -> Finding:
            return Finding(rule, message, key, self.cutoff, mean_error, may_open=may_open)

        if tally.earlier_n >= MIN_EARLIER_PER_RECENT * tally.recent_n and tally.earlier_error > 0:
            growth = mean_error / (tally.earlier_error / tally.earlier_n)
            if growth > thresholds.accuracy_drop.stays_open:
                message = f"{self._averaged(mean_error)}, {growth:.1f} times what they were before."
                yield finding("accuracy_drop", message, growth > thresholds.accuracy_drop.opens)

        if tally.recent_baseline_error > 0:
            over_baseline = tally.recent_error / tally.recent_baseline_error
            if over_baseline > thresholds.worse_than_naive.stays_open:
                baseline_error = tally.recent_baseline_error / tally.recent_n
                message = f"{self._averaged(mean_error)}, and seasonal naive's {number(baseline_error)}."
                yield finding("worse_than_naive", message, over_baseline > thresholds.worse_than_naive.opens)

        share_outside = tally.recent_outside / tally.recent_n
        if share_outside > thresholds.coverage.stays_open:
            share = percent(100 * share_outside, tenths_below=10)
            message = f"{share} of the actuals in {self._recently()} fell outside the 95% interval, where 5% should."
            yield finding("coverage", message, share_outside > thresholds.coverage.opens)

    def _recently(self) -> str:
        return f"the last {counted(RECENT_PERIODS, self.calendar.frequency.noun)}"

    def _averaged(self, mean_error: float) -> str:
        return f"Errors over {self._recently()} averaged {number(mean_error)}"


def _tallies(errors: OneStep) -> list[Tally]:
    """One for each series. An intermittent series' errors are left out, as a sale or two would decide them."""
    actual = errors.actuals.values
    largest = MAX_ERROR * errors.scale
    error = np.minimum(np.abs(errors.error), largest)
    baseline_error = np.minimum(np.abs(actual - errors.baseline), largest)
    # A routine price change may lie outside the interval, but is within the scale.
    is_outside = ((actual < errors.low_95) | (actual > errors.high_95)) & (error > errors.scale)

    is_known = np.isfinite(errors.error) & np.isfinite(errors.scale)
    usable = is_known & (errors.step == 1) & np.isnan(errors.mean_sale)
    periods_back = np.arange(actual.shape[1])[::-1]
    recent = usable & (periods_back < RECENT_PERIODS)
    earlier = usable & ~recent
    by_field = {
        "recent_n": recent.sum(axis=1),
        "recent_error": error.sum(axis=1, where=recent),
        "recent_baseline_error": baseline_error.sum(axis=1, where=recent),
        "recent_outside": (recent & is_outside).sum(axis=1),
        "earlier_n": earlier.sum(axis=1),
        "earlier_error": error.sum(axis=1, where=earlier),
    }
    table = np.column_stack([by_field[field] for field in Tally._fields])
    return [Tally(*row) for row in table.tolist()]
