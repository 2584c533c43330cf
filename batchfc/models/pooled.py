"""Models that learn from the lag windows of all a dataset's series, and predict every step directly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats

from .base import GlobalModel, Prediction, State
from .history import CannotFit, History

MIN_WINDOWS = 200
MAX_STEPS = 200
SOFTNESS = 0.5
LEAST_DAMPING = 0.001


class PooledRidge(GlobalModel):
    """One robust ridge regression from lag windows to every step, shared by all of a dataset's series."""

    lags: int | None = Field(default=None, ge=2, le=1000)
    """The length of a window, at least a season and three. Left out, it follows the season."""
    windows: int = Field(default=20_000, ge=MIN_WINDOWS, le=500_000)
    """The most windows that it learns from."""
    damping: float | None = Field(default=None, gt=0)
    """The ridge penalty, relative to the lags' variance. Left out, it is larger for short, noisy windows."""

    def window_length(self, data: History) -> int:
        return max(self.lags or data.frequency.global_lags, data.season + 3)

    def tail(self, data: History) -> History:
        y = data.filled[-self.window_length(data) :]
        return History(y, data.horizon, data.season, frequency=data.frequency)

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> "Pool":
        season, steps, random = histories[0].season, min(horizon, MAX_STEPS), np.random.default_rng(seed)
        length, sizes = self.window_length(histories[0]), np.array([len(data.y) for data in histories])
        # A window must hold a real season, or its padding would give away its future; for hours, a week if possible.
        week = histories[0].frequency.long_season
        has_weeks = week and np.maximum(sizes - steps - week, 0).sum() >= MIN_WINDOWS
        shortest = max(week if has_weeks else season, 4) + 1
        counts = np.maximum(sizes - steps - shortest + 1, 0)
        if counts.sum() < MIN_WINDOWS:
            raise CannotFit(f"needs {MIN_WINDOWS} lag windows, and the dataset's series give {counts.sum()}")
        # No series may crowd out the others, and long horizons get fewer windows for the same cost.
        budget = self.windows * min(1, (24 / steps) ** 0.5)
        counts = np.minimum(counts, max(200, int(budget / np.count_nonzero(counts))))
        counts = (counts * min(1, budget / counts.sum()) + random.random(len(counts))).astype(int).clip(0, counts)
        rows, lengths = [], []
        for data, count in zip(histories, counts, strict=True):
            if count:
                ends = shortest + random.choice(len(data.y) - steps - shortest + 1, count, replace=False)
                rows.append(_padded(data, length)[ends[:, None] + np.arange(length + steps)])
                lengths.append(np.minimum(ends, length))
        pool = Pool(np.concatenate(rows), np.concatenate(lengths), length, season)
        pool.fit(self.damping, self.booster(seed, threads))
        return pool

    def booster(self, seed: int, threads: int) -> Any:
        return None


def _padded(data: History, length: int) -> Floats:
    """The series after a window's worth of its own first season, so that short series have whole windows."""
    cycle = data.season if len(data.y) >= data.season else 1
    return np.concatenate([data.filled[np.arange(-length, 0) % cycle], data.filled])


class PooledForest(PooledRidge):
    """`pooled_ridge`, then extremely randomised trees on what it misses."""

    trees: int = Field(default=40, ge=1, le=2000)
    """Trees in the forest."""
    min_leaf: int = Field(default=5, ge=1)
    """The fewest windows in a leaf."""

    def booster(self, seed: int, threads: int) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        options = {"min_samples_leaf": self.min_leaf, "max_features": 1 / 3, "random_state": seed, "n_jobs": threads}
        return ExtraTreesRegressor(self.trees, **options)


class _Scaled:
    """Windows on a common scale: relative to their last season's level, on a soft log scale."""

    def __init__(self, rows: Floats, lengths: Floats, length: int, season: int) -> None:
        recent = slice(length - max(season, 2), length)
        size = np.abs(rows[:, :length]).mean(axis=1, keepdims=True)
        self.level = np.maximum(np.abs(rows[:, recent]).mean(axis=1, keepdims=True), 0.05 * size) + 1e-300
        z = np.sign(rows) * np.log1p(np.minimum(np.abs(rows), 100 * self.level) / self.level / SOFTNESS)
        self.centre = z[:, recent].mean(axis=1, keepdims=True)
        self.z, self.lengths = z - self.centre, lengths[:, None]
        changes = np.abs(self.z[:, season:length] - self.z[:, : length - season]).sum(axis=1, keepdims=True)
        self.volatility = changes / np.maximum(self.lengths - season, 1) + 1e-3

    def unscale(self, z: Floats) -> Floats:
        z = np.clip(z + self.centre, -8, 8)
        return np.sign(z) * np.expm1(np.abs(z)) * SOFTNESS * self.level


class Pool:
    def __init__(self, rows: Floats, lengths: Floats, length: int, season: int) -> None:
        self.length, self.season, self.count = length, season, len(rows)
        self._training = _Scaled(rows, lengths, length, season)
        self.typical = float(np.median(self._training.volatility))

    def fit(self, fixed_damping: float | None, booster: Any) -> None:
        scaled, self.booster = self._training, booster
        del self._training
        x, y = self._regressors(scaled), scaled.z[:, self.length :] / self._unit(scaled)
        crowding, weights = x.shape[1] / len(x), np.ones(len(x))
        damping, scarcity = fixed_damping or max(LEAST_DAMPING, 2 / self.length**2), 0.02 * crowding**2
        # Reweighting moves from least squares toward least absolute error, so that wild series do not set the rule.
        for attempt in range(3):
            weighted = (x * weights[:, None]).T
            gram = weighted @ x
            penalty = (damping + scarcity) * np.trace(gram[: self.length, : self.length]) / self.length + 1e-9
            self.coefficients = np.linalg.solve(gram + penalty * np.eye(len(gram)), weighted @ y)
            linear = x @ self.coefficients
            misses = np.sqrt(((y - linear) ** 2).mean(axis=1))
            if attempt == 0:
                # Few or short windows call for more damping only as far as they are noisy.
                unexplained = np.mean(misses**2) / (np.mean(y**2) + 1e-300) / max(1 - crowding, 0.1)
                noisiness = min(1, 3 * unexplained)
                damping, scarcity = fixed_damping or max(LEAST_DAMPING, damping * noisiness), crowding**2 * noisiness
            weights = 1 / (misses + 0.3 * np.median(misses) + 1e-9)
        if booster is not None:
            booster.fit(self._features(scaled, x, linear), (y - linear).squeeze(), sample_weight=weights)
            # Threads would add up the trees in a different order each time.
            booster.set_params(n_jobs=1)

    def predict_batch(
        self, histories: Sequence[History], states: Sequence[State], probabilities: Sequence[float]
    ) -> list[Prediction]:
        lags = np.array([_padded(data, self.length)[-self.length :] for data in histories])
        lengths = np.array([min(len(data.y), self.length) for data in histories], dtype=float)
        horizons = [data.horizon for data in histories]
        scaled = _Scaled(lags, lengths, self.length, self.season)
        x = self._regressors(scaled)
        # Unlike a BLAS product, einsum gives a row the same last bits whichever other rows share its chunk.
        z = np.einsum("nk,kh->nh", x, self.coefficients)
        if self.booster is not None:
            z += self.booster.predict(self._features(scaled, x, z)).reshape(z.shape)
        paths = np.column_stack([lags, scaled.unscale(z * self._unit(scaled))])
        # Steps beyond those it learnt repeat the last season.
        steps, known = self.length + np.arange(max(horizons)), paths.shape[1]
        steps = np.where(steps < known, steps, known - self.season + (steps - known) % self.season)
        return [Prediction(path[steps[:horizon]]) for path, horizon in zip(paths, horizons, strict=True)]

    def _unit(self, scaled: _Scaled) -> Floats:
        return scaled.volatility + 0.2 * self.typical

    def _regressors(self, scaled: _Scaled) -> Floats:
        """The lags twice: as they are, and times the window's roughness, as noisy series want more smoothing."""
        lags = scaled.z[:, : self.length] / self._unit(scaled)
        roughness = scaled.volatility / (scaled.volatility + self.typical) - 0.5
        return np.column_stack([lags, lags * roughness, np.ones(len(lags)), roughness])

    def _features(self, scaled: _Scaled, x: Floats, linear: Floats) -> Floats:
        lags, season, block = x[:, : self.length], self.season, max(self.season, 2)
        return np.column_stack(
            [
                lags[:, -min(block, 12) :],
                lags[:, self.length % block :].reshape(len(lags), -1, block).mean(axis=2),
                linear[:, np.unique(np.linspace(0, linear.shape[1] - 1, 6).astype(int))],
                linear.mean(axis=1),
                np.abs(np.diff(lags, axis=1)).mean(axis=1),
                lags[:, -3:].mean(axis=1) - lags[:, -3 - season : -season].mean(axis=1),
                scaled.volatility,
                scaled.lengths,
            ]
        )
