"""A robust ridge regression from lag windows of many series to the steps that follow them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchfc.models.base import Prediction, State
from batchfc.models.history import History
from batchfc.models.learnt import Array, Learnt
from batchfc.util.arrays import Floats

from .flat_trees import FlatTrees, of_scikit_learn

# The soft log scale is about linear below this share of a window's level, and logarithmic above it.
SOFTNESS = 0.5
# A window's level is at least this share of its mean size, and no value counts as more than this many levels.
MIN_LEVEL_SHARE = 0.05
MAX_LEVELS = 100
# Bounds a forecast on the soft log scale.
MAX_SOFT_LOG = 8
MIN_VOLATILITY = 1e-3
# This share of the typical volatility is added to each window's, so that a calm window's errors are not blown up.
TYPICAL_SHARE = 0.2

FITTING_ROUNDS = 3
MIN_DAMPING = 0.001
# The noisiness that the damping for few windows assumes, until the first round has measured it.
FIRST_NOISINESS = 0.02
# Windows count as wholly noisy once a third of their variance is unexplained.
NOISINESS_PER_UNEXPLAINED = 3
MIN_FREEDOM_SHARE = 0.1
# This share of the median error is added to each window's, so that a close fit does not get a boundless weight.
MEDIAN_ERROR_SHARE = 0.3

# How many of the last lags, and of the linear forecast's steps, the booster sees.
MAX_BOOSTER_LAGS = 12
MAX_BOOSTER_STEPS = 6
# A forest's time and size grow with its outputs, and the further directions of the errors are mostly noise.
MAX_BOOSTER_DIRECTIONS = 4
# How many of the last values are compared with those a season before.
GROWTH_LAGS = 3


def padded(data: History, length: int) -> Floats:
    """The series after a window's worth of its own first season, so that short series have whole windows."""
    cycle = data.season if len(data.y) >= data.season else 1
    padding = data.filled[np.arange(-length, 0) % cycle]
    return np.concatenate([padding, data.filled])


class Windows:
    """Lag windows on a common scale: relative to their last season's level, on a soft log scale.

    Each row is `length` lags, followed in training by the steps to learn. `real_lengths` says how many of a row's lags
    are not padding.
    """

    def __init__(self, rows: Floats, real_lengths: Floats, length: int, season: int) -> None:
        self.length = length
        self.season = season
        self.real_lengths = real_lengths[:, None]

        recent = slice(length - max(season, 2), length)
        mean_size = np.abs(rows[:, :length]).mean(axis=1, keepdims=True)
        recent_size = np.abs(rows[:, recent]).mean(axis=1, keepdims=True)
        self.level = np.maximum(recent_size, MIN_LEVEL_SHARE * mean_size) + 1e-300
        z = np.sign(rows) * np.log1p(np.minimum(np.abs(rows), MAX_LEVELS * self.level) / self.level / SOFTNESS)
        self.centre = z[:, recent].mean(axis=1, keepdims=True)
        z -= self.centre
        self.lags = z[:, :length]
        self.future = z[:, length:]

        # Padding repeats a season, so it adds nothing to these.
        seasonal_changes = np.abs(self.lags[:, season:] - self.lags[:, :-season]).sum(axis=1, keepdims=True)
        self.volatility = seasonal_changes / np.maximum(self.real_lengths - season, 1) + MIN_VOLATILITY

    def unit(self, typical_volatility: float) -> Floats:
        """What each window is divided by, so that calm and wild ones weigh about the same."""
        return self.volatility + TYPICAL_SHARE * typical_volatility

    def regressors(self, typical_volatility: float) -> Floats:
        """The lags twice: as they are, and times the window's roughness, as noisy series want more smoothing."""
        lags = self.lags / self.unit(typical_volatility)
        roughness = self.volatility / (self.volatility + typical_volatility) - 0.5
        return np.column_stack([lags, lags * roughness, np.ones(len(lags)), roughness])

    def unscale(self, z: Floats) -> Floats:
        z = np.clip(z + self.centre, -MAX_SOFT_LOG, MAX_SOFT_LOG)
        return np.sign(z) * np.expm1(np.abs(z)) * SOFTNESS * self.level


@dataclass
class LastWindows:
    """All that a forecast needs, by series."""

    lags: Floats
    real_lengths: Floats
    horizons: list[int]

    def __len__(self) -> int:
        return len(self.horizons)


@dataclass
class Booster:
    """A forest that has learnt what the regression misses, along the few directions in which that varies most."""

    trees: FlatTrees
    directions: Array
    """By direction and step."""

    def predict(self, features: Floats) -> Floats:
        return _product(self.trees.total(features) / len(self.trees.roots), self.directions)


@dataclass
class WindowRegression(Learnt):
    length: int
    season: int
    count: int
    typical_volatility: float
    coefficients: Array
    booster: Booster | None = None

    def predict_batch(self, condensed: LastWindows, states: Sequence[State]) -> list[Prediction]:
        windows = Windows(condensed.lags, condensed.real_lengths, self.length, self.season)
        x = windows.regressors(self.typical_volatility)
        z = _product(x, self.coefficients)
        if self.booster:
            z += self.booster.predict(_booster_features(windows, x, z))
        paths = np.column_stack([condensed.lags, windows.unscale(z * windows.unit(self.typical_volatility))])

        # Steps beyond those it learnt repeat the last season.
        end = paths.shape[1]
        positions = self.length + np.arange(max(condensed.horizons))
        in_last_season = end - self.season + (positions - end) % self.season
        ahead = paths[:, np.where(positions < end, positions, in_last_season)]
        return [Prediction(path[:horizon]) for path, horizon in zip(ahead, condensed.horizons, strict=True)]


def last_windows(histories: Sequence[History], length: int) -> LastWindows:
    filled = [data.filled if len(data.y) >= length else padded(data, length) for data in histories]
    return LastWindows(
        lags=np.array([values[-length:] for values in filled]),
        real_lengths=np.array([min(len(data.y), length) for data in histories], dtype=float),
        horizons=[data.horizon for data in histories],
    )


def fit_regression(windows: Windows, fixed_damping: float | None, forest: Any) -> WindowRegression:
    """`forest` is one of scikit-learn's, if there is to be a booster."""
    typical_volatility = float(np.median(windows.volatility))
    x = windows.regressors(typical_volatility)
    y = windows.future / windows.unit(typical_volatility)
    coefficients, weights = _robust_ridge(x, y, windows.length, fixed_damping)
    booster = None
    if forest is not None:
        linear = x @ coefficients
        booster = _fit_booster(forest, _booster_features(windows, x, linear), y - linear, weights)
    return WindowRegression(windows.length, windows.season, len(x), typical_volatility, coefficients, booster)


def _fit_booster(forest: Any, features: Floats, errors: Floats, weights: Floats) -> Booster:
    _, principal_axes = np.linalg.eigh((errors * weights[:, None]).T @ errors)
    directions = principal_axes[:, -MAX_BOOSTER_DIRECTIONS:].T.copy()
    forest.fit(features, (errors @ directions.T).squeeze(), sample_weight=weights)
    return Booster(of_scikit_learn(forest), directions)


def _product(rows: Floats, matrix: Floats) -> Floats:
    """Unlike BLAS, einsum gives a row the same last bits whichever other rows share its chunk."""
    return np.einsum("nk,kh->nh", rows, matrix)


def _booster_features(windows: Windows, x: Floats, linear: Floats) -> Floats:
    """Summaries of each window and of its linear forecast."""
    lags = x[:, : windows.length]
    block = max(windows.season, 2)
    whole_blocks = lags[:, windows.length % block :].reshape(len(lags), -1, block)
    spaced_steps = np.unique(np.linspace(0, linear.shape[1] - 1, MAX_BOOSTER_STEPS).astype(int))
    latest = lags[:, -GROWTH_LAGS:]
    season_before = lags[:, -GROWTH_LAGS - windows.season : -windows.season]
    return np.column_stack(
        [
            lags[:, -min(block, MAX_BOOSTER_LAGS) :],
            whole_blocks.mean(axis=2),
            linear[:, spaced_steps],
            linear.mean(axis=1),
            np.abs(np.diff(lags, axis=1)).mean(axis=1),
            latest.mean(axis=1) - season_before.mean(axis=1),
            windows.volatility,
            windows.real_lengths,
        ]
    )


def _robust_ridge(x: Floats, y: Floats, length: int, fixed_damping: float | None) -> tuple[Floats, Floats]:
    """The coefficients, and each row's weight.

    Reweighting moves from least squares toward least absolute error, so that wild series do not set the rule.
    """
    regressors_per_row = x.shape[1] / len(x)
    damping = fixed_damping or max(MIN_DAMPING, 2 / length**2)
    damping_for_few_rows = FIRST_NOISINESS * regressors_per_row**2
    weights = np.ones(len(x))
    for round_number in range(FITTING_ROUNDS):
        weighted = (x * weights[:, None]).T
        gram = weighted @ x
        lag_squares = np.trace(gram[:length, :length])
        penalty = (damping + damping_for_few_rows) * lag_squares / length + 1e-9
        coefficients = np.linalg.solve(gram + penalty * np.eye(len(gram)), weighted @ y)
        errors = np.sqrt(((y - x @ coefficients) ** 2).mean(axis=1))
        if round_number == 0:
            # Few or short windows call for more damping only as far as they are noisy.
            freedom_share = max(1 - regressors_per_row, MIN_FREEDOM_SHARE)
            unexplained = np.mean(errors**2) / (np.mean(y**2) + 1e-300) / freedom_share
            noisiness = min(1, NOISINESS_PER_UNEXPLAINED * unexplained)
            damping = fixed_damping or max(MIN_DAMPING, damping * noisiness)
            damping_for_few_rows = regressors_per_row**2 * noisiness
        weights = 1 / (errors + MEDIAN_ERROR_SHARE * np.median(errors) + 1e-9)
    return coefficients, weights
