"""Rules for slower decay: accuracy worse than it was or than seasonal naive, and intervals that no longer cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from batchfc.evaluation.one_step import OneStep
from batchfc.periods.calendar import Calendar
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.util.arrays import Floats
from batchfc.util.wording import counted, number, percent

from .findings import Finding

RULES = ("accuracy_drop", "worse_than_naive", "coverage")
RECENT = 12
# For one series and for a dataset of many: the ratio of errors that opens an alert, and the share outside 95%.
OWN_RATIO, OWN_OUTSIDE, SHARED_RATIO, SHARED_OUTSIDE = 2.5, 0.4, 1.5, 0.15
MANY = 20


@dataclass
class QualityWatch:
    calendar: Calendar
    edge: int
    found: list[Finding] = field(default_factory=list)
    totals: Floats = field(default_factory=lambda: np.zeros(7))

    def look(self, errors: OneStep) -> None:
        size, dense = np.abs(errors.error), np.isnan(errors.sale)
        usable = np.isfinite(size) & np.isfinite(errors.scale) & (errors.step == 1) & dense
        recent = usable & (np.arange(size.shape[1]) >= size.shape[1] - RECENT)
        earlier = usable & ~recent
        # One wild period is a sudden miss, not a decay.
        size, naive = (np.minimum(e, 4 * errors.scale) for e in (size, np.abs(errors.actuals.values - errors.naive)))
        outside = (errors.actuals.values < errors.low) | (errors.actuals.values > errors.high)
        pairs = [
            (recent, 1),
            (recent, size),
            (recent, naive),
            (recent, outside & (size > errors.scale)),
            (earlier, 1),
            (earlier, size),
        ]
        sums = np.column_stack([np.where(chosen, values, 0).sum(axis=1) for chosen, values in pairs])
        for one, own in zip(errors.actuals.series, sums.tolist(), strict=True):
            if own[0] >= 8:
                self.found += self._judged(one.key, own, OWN_RATIO, OWN_OUTSIDE)
                self.totals += 0 if one.is_total else np.r_[own, 1]

    def _judged(self, key: int, sums: Sequence[float], limit: float, most_outside: float) -> Iterator[Finding]:
        n, size, naive, outside, earlier_n, earlier_size = sums
        error, last = size / n, f"the last {counted(RECENT, self.calendar.frequency.noun)}"
        if earlier_n >= 2 * n / 3 and size > 0.8 * limit * n * (before := earlier_size / earlier_n) > 0:
            message = f"Errors over {last} averaged {number(error)}, {error / before:.1f} times what they were before."
            yield Finding("accuracy_drop", message, key, self.edge, error, may_open=error > limit * before)
        if size > 0.7 * limit * naive > 0:
            message = f"Errors over {last} averaged {number(error)}, and seasonal naive's {number(naive / n)}."
            yield Finding("worse_than_naive", message, key, self.edge, error, may_open=size > 0.85 * limit * naive)
        if outside > 0.7 * most_outside * n:
            share = percent(100 * outside / n, tenths_below=10)
            message = f"{share} of the actuals in {last} fell outside the 95% interval, where 5% should."
            yield Finding("coverage", message, key, self.edge, error, may_open=outside > most_outside * n)

    def findings(self, drifting: set[int]) -> list[Finding]:
        """A recent drift alert says the same thing sooner, and a dataset's alert speaks for its series."""
        many = self.totals[6] >= MANY
        shared = (
            list(self._judged(WHOLE_DATASET, self.totals[:6].tolist(), SHARED_RATIO, SHARED_OUTSIDE)) if many else []
        )
        spoken = {finding.rule for finding in shared if finding.may_open}
        for finding in [*shared, *self.found]:
            repeats = finding.key != WHOLE_DATASET and finding.rule in spoken
            finding.may_open &= not (repeats or finding.key in drifting or WHOLE_DATASET in drifting)
        return [*shared, *self.found]
