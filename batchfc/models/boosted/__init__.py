"""Gradient-boosted trees across a dataset's series, which forecast every step directly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field

from batchfc.models.base import GlobalModel, InputKind, Prediction, State
from batchfc.models.history import CannotFit, History
from batchfc.models.learnt import Learnt
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Floats

from .day_ahead import DayAhead, fit_day_ahead
from .rows import Rows, TrainingTable, as_matrix, places_in_matrix, rows_ahead, training_table
from .sampling import draw_day_ahead
from .trees import Trees, TreeSettings, grow_trees

MIN_ACTUALS = 200

MIN_DAY_AHEAD_ACTUALS = 2000
MAX_DAY_AHEAD_EXAMPLES = 15_000
# The trees and the regression are compared on one week in this many, which neither learns from. The last ones are
# too valuable for that.
WEEKS_PER_HELD_OUT_WEEK = 8
FIRST_HELD_OUT_WEEK = 3
MIN_HELD_OUT_WEEKS = 4
DAY_AHEAD_SHARES = np.linspace(0, 0.8, 9)


@dataclass
class TrainedTrees(Learnt):
    trees: Trees
    count: int
    regression: DayAhead | None = None
    share_of_regression: float = 0.0

    def predict_batch(self, condensed: Sequence[Rows], states: Sequence[State]) -> list[Prediction]:
        matrix = as_matrix(condensed, self.trees.names)
        mean, quantiles = self.trees.predict(matrix)
        shift = self._shift_to_regression(matrix, median=quantiles[1])
        mean = self.trees.floored(mean + shift)
        quantiles = self.trees.floored(quantiles + shift)
        return [
            Prediction(mean[steps] * rows.scale, quantiles=quantiles[:, steps] * rows.scale)
            for rows, steps in zip(condensed, places_in_matrix(condensed), strict=True)
        ]

    def for_origin(self, wall: int, histories: Callable[[], Sequence[History]], seed: int) -> Self:
        """The regression holds for one time of day only."""
        if self.regression is None or self.regression.origin_time == wall % DAY:
            return self
        sample = histories()
        table = _day_ahead_table(sample, max(data.horizon for data in sample), seed)
        if table is None:
            return self
        return replace(self, regression=fit_day_ahead(table.features, table.target, sample[0].frequency.season))

    def _shift_to_regression(self, matrix: Floats, median: Floats) -> Floats:
        shift = np.zeros(len(matrix))
        if self.regression:
            applies = self.regression.applies_to(dict(zip(self.trees.names, matrix.T, strict=True)))
            features = dict(zip(self.trees.names, matrix[applies].T.astype(float), strict=True))
            shift[applies] = self.share_of_regression * (self.regression.predict(features) - median[applies])
        return shift


class Boosted(GlobalModel):
    """Gradient-boosted trees on lags, the calendar and drivers, shared by all of a dataset's series."""

    input_kind = InputKind.WHOLE_HISTORY
    learnt = TrainedTrees

    examples: int = Field(default=40_000, ge=1000, le=2_000_000)
    """The most pairs of an origin and a step that it learns from."""
    trees: int = Field(default=160, ge=1, le=5000)
    """Trees for the median. The mean and the outer quantiles have a third as many each."""
    leaves: int = Field(default=31, ge=2, le=1000)
    """The most leaves in a tree."""
    learning_rate: float = Field(default=0.08, gt=0, le=1)
    """How much of each tree's correction is taken."""
    min_leaf: int = Field(default=20, ge=1)
    """The fewest distinct actuals in a leaf."""

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> TrainedTrees:
        table = training_table(histories, horizon, seed, self.examples, MIN_ACTUALS)
        frequency = histories[0].frequency
        week = frequency.long_season
        day_ahead = _day_ahead_table(histories, horizon, seed) if frequency.sub_daily else None
        if day_ahead is None:
            return TrainedTrees(self._grow(table, seed), table.actuals)

        trees = self._grow(table.take(~_is_held_out(table, week)), seed)
        share = _share_of_regression(trees, day_ahead, _is_held_out(day_ahead, week), frequency.season)
        regression = fit_day_ahead(day_ahead.features, day_ahead.target, frequency.season) if share else None
        return TrainedTrees(trees, table.actuals, regression, share)

    def _grow(self, table: TrainingTable, seed: int) -> Trees:
        draws_per_actual = len(table.target) / table.actuals
        min_leaf = int(self.min_leaf * draws_per_actual)
        settings = TreeSettings(self.trees, self.leaves, self.learning_rate, min_leaf, seed)
        return grow_trees(table.features, table.target, settings)

    def condense(self, histories: Sequence[History]) -> list[Rows]:
        return rows_ahead(histories)


def _day_ahead_table(histories: Sequence[History], horizon: int, seed: int) -> TrainingTable | None:
    """None if there is too little to fit the regression on, or to judge it by."""
    if histories[0].covariates is None:
        return None
    try:
        table = training_table(histories, horizon, seed, MAX_DAY_AHEAD_EXAMPLES, MIN_DAY_AHEAD_ACTUALS, draw_day_ahead)
    except CannotFit:
        return None
    week = histories[0].frequency.long_season
    held_out_weeks = np.unique(table.ages[_is_held_out(table, week)] // week)
    return table if len(held_out_weeks) >= MIN_HELD_OUT_WEEKS else None


def _is_held_out(table: TrainingTable, week: int) -> Bools:
    return table.ages // week % WEEKS_PER_HELD_OUT_WEEK == FIRST_HELD_OUT_WEEK


def _share_of_regression(trees: Trees, table: TrainingTable, is_held_out: Bools, periods_per_day: int) -> float:
    """In the blend that has the least absolute error on the held-out weeks."""
    seen = table.take(~is_held_out)
    unseen = table.take(is_held_out)
    of_regression = fit_day_ahead(seen.features, seen.target, periods_per_day).predict(unseen.features)
    _, (_, of_trees, _) = trees.predict(np.array([unseen.features[name] for name in trees.names], np.float32).T)
    blends = of_trees + DAY_AHEAD_SHARES[:, None] * (of_regression - of_trees)
    return float(DAY_AHEAD_SHARES[np.abs(blends - unseen.target).mean(axis=1).argmin()])
