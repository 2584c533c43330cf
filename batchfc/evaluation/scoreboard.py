"""Scores a backtest window by window, so that every forecaster is judged on the same series and periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import PUBLISHED
from batchfc.store.accuracy import ALL_STEPS
from batchfc.util.arrays import Bools, Floats, Ints

from .metrics import ROUNDING, ErrorSums, Outcomes, pinball_loss, terms

NO_ROW = -1


class Loss(NamedTuple):
    """How a metric that forecasters can be compared by follows from `ErrorSums`."""

    term: str
    divisor: str = "n"
    power: float = 1
    """The metric is the mean term to this power."""


LOSSES = {
    "mae": Loss("absolute_error"),
    "rmse": Loss("squared_error", power=0.5),
    "mase": Loss("scaled_error", divisor="scaled_n"),
    "pinball": Loss("pinball"),
}


class Paths:
    """One forecaster's forecasts in one window, by series and period. They are NaN where it made none."""

    def __init__(self, cutoff: int, actual: Floats) -> None:
        self.cutoff = cutoff
        self._horizon = actual.shape[1]
        self.outcomes = Outcomes(actual, *(np.full(actual.shape, np.nan) for _ in Outcomes._fields[1:]))
        self.steps = np.zeros(actual.shape, dtype=np.int32)
        """Since the series' origin, which is before the cutoff if it is late."""

    def add(self, batch: ForecastBatch, forecaster: str, rows: Ints) -> None:
        """`rows` has the row of each of the batch's series, or NO_ROW."""
        columns = batch.targets - self.cutoff - 1
        is_within = (rows[:, None] != NO_ROW) & (columns >= 0) & (columns < self._horizon)
        at = np.nonzero(is_within & ~np.isnan(batch.point(forecaster)))
        series, steps = at
        cells = (rows[series], columns[at])
        outcomes = self.outcomes
        actual = outcomes.actual[cells]
        forecast = batch.point(forecaster)[at]
        # Or of two forecasters that are both exact, the one with less rounding would be clearly better.
        outcomes.forecast[cells] = np.where(np.isclose(forecast, actual, rtol=ROUNDING, atol=0), actual, forecast)
        interval_80 = batch.interval(forecaster, 80)
        interval_95 = batch.interval(forecaster, 95)
        outcomes.low_80[cells] = interval_80.low[at]
        outcomes.high_80[cells] = interval_80.high[at]
        outcomes.low_95[cells] = interval_95.low[at]
        outcomes.high_95[cells] = interval_95.high[at]
        outcomes.naive_mae[cells] = batch.profiles["naive_mae"][series]
        losses = [
            pinball_loss(actual, batch.quantile(forecaster, probability)[at], probability)
            for probability in batch.bands.probabilities
        ]
        outcomes.pinball[cells] = np.mean(losses, axis=0)
        self.steps[cells] = steps + 1


@dataclass
class Pair:
    """A forecaster's losses and its reference's, on the forecasts that both made. Totals are left out."""

    savings: Floats
    """By series: how much lower the forecaster's loss is."""
    n: int = 0
    losses: list[float] = field(default_factory=list)
    reference_losses: list[float] = field(default_factory=list)
    """Both are by window."""

    def reversed(self) -> "Pair":
        return Pair(-self.savings, self.n, self.reference_losses, self.losses)


class Scoreboard:
    def __init__(self, is_total: Bools, metric: str, rivals: Sequence[str], steps: Sequence[int] = (1,)) -> None:
        """Everyone is compared with the published forecast, and `rivals` with one another.

        `is_total` is by series. Each series is scored at `steps`, besides all steps together.
        """
        self._is_total = is_total
        self._loss = LOSSES[metric]
        self._rivals = rivals
        self._steps = steps
        self._by_cutoff: dict[int, dict[str, ErrorSums]] = {}
        self.by_series: dict[str, dict[int, ErrorSums]] = {}
        """By forecaster, then for ALL_STEPS and each of `steps`. Only the forecasts that it made count."""
        self.pairs: dict[tuple[str, str], Pair] = {}
        """By the forecaster and its reference."""

    def add(self, window: Mapping[str, Paths]) -> None:
        """Scores the periods that have an actual and a published forecast. Windows come oldest first."""
        published = window[PUBLISHED]
        cells = np.nonzero(np.isfinite(published.outcomes.actual - published.outcomes.forecast))
        rows, _ = cells
        steps = published.steps[cells]
        is_part = ~self._is_total[rows]
        of_parts = np.flatnonzero(is_part)
        stand_in = Outcomes(*(values[cells] for values in published.outcomes))
        losses = {}
        for name, paths in window.items():
            was_made = ~np.isnan(paths.outcomes.forecast[cells])
            if not was_made.any():
                continue
            choices = zip(paths.outcomes, stand_in, strict=True)
            outcomes = Outcomes(*(np.where(was_made, made[cells], other) for made, other in choices))
            errors = terms(outcomes._replace(naive_mae=stand_in.naive_mae))
            self._add_series(name, errors, was_made, rows, steps)
            by_step = errors.take(of_parts).grouped(steps[of_parts] - 1)
            self._by_cutoff.setdefault(published.cutoff, {})[name] = by_step
            is_compared = was_made & is_part & (getattr(errors, self._loss.divisor) > 0)
            losses[name] = np.where(is_compared, getattr(errors, self._loss.term), np.nan)

        with_published = [(name, PUBLISHED) for name in losses if name != PUBLISHED]
        among_rivals = combinations([name for name in self._rivals if name in losses], 2)
        for name, reference in [*with_published, *among_rivals]:
            self._add_pair(name, reference, losses, rows)

    def by_window(self, name: str) -> dict[int, ErrorSums]:
        """The dataset's sums from step 1 on, by cutoff. The published forecast stands in where this one sat out."""
        return {cutoff: sums.get(name, sums[PUBLISHED]) for cutoff, sums in self._by_cutoff.items()}

    def _add_series(self, name: str, errors: ErrorSums, was_made: Bools, rows: Ints, steps: Ints) -> None:
        so_far = self.by_series.setdefault(name, {})
        none = ErrorSums.zeros(len(self._is_total))
        for step in (ALL_STEPS, *self._steps):
            at = np.flatnonzero(was_made if step == ALL_STEPS else was_made & (steps == step))
            so_far[step] = so_far.get(step, none).with_entries(errors.take(at), rows[at])

    def _add_pair(self, name: str, reference: str, losses: Mapping[str, Floats], rows: Ints) -> None:
        savings = losses[reference] - losses[name]
        shared = np.flatnonzero(~np.isnan(savings))
        if not len(shared):
            return
        pair = self.pairs.setdefault((name, reference), Pair(np.zeros(len(self._is_total))))
        is_tie = np.isclose(losses[name], losses[reference], rtol=ROUNDING, atol=0)
        pair.savings += np.bincount(rows[shared], np.where(is_tie, 0, savings)[shared], len(self._is_total))
        pair.n += len(shared)
        pair.losses.append(float(losses[name][shared].sum()))
        pair.reference_losses.append(float(losses[reference][shared].sum()))
