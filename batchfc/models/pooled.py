"""Global models that learn from the lag windows of all a dataset's series, and predict every step directly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Ints

from .base import GlobalModel
from .history import CannotFit, History
from .support.window_regression import (
    GROWTH_LAGS,
    LastWindows,
    WindowRegression,
    Windows,
    fit_regression,
    last_windows,
    padded,
)

MIN_WINDOWS = 200
# The most steps that are learnt. Later ones repeat the last season.
MAX_STEPS = 200
# With more steps than this there are fewer windows, to bound the cost.
MAX_STEPS_AT_FULL_BUDGET = 24
# A series may give this many windows even where that is more than its share.
MIN_QUOTA = 200
# However short the season, a window needs more real values than this.
MIN_CYCLE = 4


class PooledRidge(GlobalModel):
    """One robust ridge regression from lag windows to every step, shared by all of a dataset's series."""

    learnt = WindowRegression

    lags: int | None = Field(default=None, ge=2, le=1000)
    """The length of a window, at least a season and three. Left out, it follows the season."""
    windows: int = Field(default=20_000, ge=MIN_WINDOWS, le=500_000)
    """The most windows that it learns from."""
    damping: float | None = Field(default=None, gt=0)
    """The ridge penalty, relative to the lags' variance. Left out, it is larger for short, noisy windows."""

    def window_length(self, data: History) -> int:
        return max(self.lags or data.frequency.global_lags, data.season + GROWTH_LAGS)

    def condense(self, histories: Sequence[History]) -> LastWindows:
        return last_windows(histories, self.window_length(histories[0]))

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> WindowRegression:
        windows = self._sample(histories, min(horizon, MAX_STEPS), np.random.default_rng(seed))
        return fit_regression(windows, self.damping, self.booster(seed, threads))

    def booster(self, seed: int, threads: int) -> Any:
        """A scikit-learn forest for what the ridge regression misses, if there is to be one."""
        return None

    def _sample(self, histories: Sequence[History], steps: int, random: "np.random.Generator") -> Windows:
        """Random windows, each with the `steps` values that followed it."""
        length = self.window_length(histories[0])
        last_ends = np.array([len(data.y) for data in histories]) - steps
        first_end = _min_real_values(histories[0], last_ends)
        available = np.maximum(last_ends - first_end + 1, 0)
        if available.sum() < MIN_WINDOWS:
            raise CannotFit(f"needs {MIN_WINDOWS} lag windows, and the dataset's series give {available.sum()}")

        rows = []
        real_lengths = []
        counts = self._share_out(available, steps, random)
        for data, choices, count in zip(histories, available, counts, strict=True):
            if count:
                ends = first_end + random.choice(choices, count, replace=False)
                # After a window's length of padding, a window starts where it ended in the series.
                positions = ends[:, None] + np.arange(length + steps)
                rows.append(padded(data, length)[positions])
                real_lengths.append(np.minimum(ends, length))
        return Windows(np.concatenate(rows), np.concatenate(real_lengths), length, histories[0].season)

    def _share_out(self, available: Ints, steps: int, random: "np.random.Generator") -> Ints:
        """How many windows each series gives, so that none crowds out the others."""
        budget = self.windows * min(1, (MAX_STEPS_AT_FULL_BUDGET / steps) ** 0.5)
        quota = max(MIN_QUOTA, int(budget / np.count_nonzero(available)))
        counts = np.minimum(available, quota)
        expected = counts * min(1, budget / counts.sum())
        rounded_at_random = (expected + random.random(len(counts))).astype(int)
        return rounded_at_random.clip(0, counts)


def _min_real_values(data: History, last_ends: Ints) -> int:
    """A window must hold a real season, or its padding would give away its future; for hours, a week if possible."""
    week = data.frequency.long_season
    has_weeks = week and np.maximum(last_ends - week, 0).sum() >= MIN_WINDOWS
    cycle = week if has_weeks else data.season
    return max(cycle, MIN_CYCLE) + 1


class PooledForest(PooledRidge):
    """`pooled_ridge`, then extremely randomised trees on what it misses."""

    trees: int = Field(default=40, ge=1, le=2000)
    """Trees in the forest."""
    min_leaf: int = Field(default=5, ge=1)
    """The fewest windows in a leaf."""

    def booster(self, seed: int, threads: int) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor(
            self.trees, min_samples_leaf=self.min_leaf, max_features=1 / 3, random_state=seed, n_jobs=threads
        )
