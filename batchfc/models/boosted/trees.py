"""Four LightGBM models on one table: three quantiles, and the mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from batchfc.models.base import PROBABILITIES
from batchfc.models.support.flat_trees import FlatTrees, of_lightgbm
from batchfc.util.arrays import Floats

from .calendar import DAY_OF_YEAR, TIME_OF_DAY
from .features import ANCHOR, softened, unsoftened

# Swanson's rule: the mean of a moderately skewed distribution, from its 10%, 50% and 90% quantiles.
SWANSON_WEIGHTS = np.array([0.3, 0.4, 0.3])
# The median's errors on new data are about this many times those on the data that it learnt from.
OPTIMISM = 1.25

BINS = 63
FINE_BINS = 255
FEATURE_SHARE = 0.3
LEAF_PENALTY = 5
ROWS_FOR_BINNING = 10_000
# The other three models are smaller than the median's, as their targets are noisier.
MINOR_TREES_DIVISOR = 3
OUTER_RATE_FACTOR = 1.5
MEAN_RATE_FACTOR = 0.6


class TreeSettings(NamedTuple):
    trees: int
    leaves: int
    learning_rate: float
    min_leaf: int
    seed: int


@dataclass
class Trees:
    names: list[str]
    """Of the features."""
    is_never_negative: bool
    low: FlatTrees
    median: FlatTrees
    high: FlatTrees
    mean: FlatTrees

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean, and the quantiles by probability."""
        models = (self.low, self.median, self.high, self.mean)
        below, from_anchor, above, correction = (model.total(features)[:, 0] for model in models)
        median = _anchor(self.names, features) + from_anchor
        rough_mean = _rough_mean(self.floored(_as_quantiles(below, median, above)))
        quantiles = _as_quantiles(OPTIMISM * below, median, OPTIMISM * above)
        return self.floored(rough_mean + correction), self.floored(quantiles)

    def floored(self, values: Floats) -> Floats:
        return _floored(values, self.is_never_negative)


def grow_trees(features: Mapping[str, Floats], target: Floats, settings: TreeSettings) -> Trees:
    names = list(features)
    is_never_negative = bool(target.min() >= 0)
    matrix = np.array(list(features.values()), dtype=np.float32).T
    grower = _Grower(names, matrix, settings)
    anchor = _anchor(names, matrix)
    median_trees, from_anchor = grower.fit(
        softened(target) - anchor,
        settings.trees,
        objective="quantile",
        alpha=0.5,
        num_leaves=settings.leaves,
        learning_rate=settings.learning_rate,
    )
    median = anchor + from_anchor

    minor_trees = max(settings.trees // MINOR_TREES_DIVISOR, 1)
    minor_leaves = max(settings.leaves // 2, 2)
    # The outer quantiles are learnt as distances from the median, so that they follow all that it has found.
    outer = {
        "objective": "quantile",
        "num_leaves": minor_leaves,
        "learning_rate": settings.learning_rate * OUTER_RATE_FACTOR,
    }
    low_trees, below = grower.fit(softened(target) - median, minor_trees, alpha=PROBABILITIES[0], **outer)
    high_trees, above = grower.fit(softened(target) - median, minor_trees, alpha=PROBABILITIES[-1], **outer)
    rough_mean = _rough_mean(_floored(_as_quantiles(below, median, above), is_never_negative))
    rate = settings.learning_rate * MEAN_RATE_FACTOR
    mean_trees, _ = grower.fit(
        target - rough_mean, minor_trees, objective="l2", num_leaves=minor_leaves, learning_rate=rate
    )
    return Trees(names, is_never_negative, low_trees, median_trees, high_trees, mean_trees)


class _Grower:
    """Bins the features once for all four models."""

    def __init__(self, names: Sequence[str], matrix: Floats, settings: TreeSettings) -> None:
        import lightgbm

        self._shared = {
            "verbose": -1,
            "metric": "None",
            "num_threads": 1,
            "force_col_wise": True,
            "seed": settings.seed,
            "min_data_in_leaf": settings.min_leaf,
            "feature_fraction": FEATURE_SHARE,
            "lambda_l2": LEAF_PENALTY,
            "bin_construct_sample_cnt": ROWS_FOR_BINNING,
            "max_bin_by_feature": [FINE_BINS if name in (DAY_OF_YEAR, TIME_OF_DAY) else BINS for name in names],
        }
        self._table = lightgbm.Dataset(matrix, params=self._shared).construct()

    def fit(self, label: Floats, trees: int, **options: Any) -> tuple[FlatTrees, Floats]:
        """The trees, and their fitted values."""
        import lightgbm

        self._table.set_label(label)
        model = lightgbm.train(self._shared | options, self._table, trees, keep_training_booster=True)
        fitted = []

        def keep(values: Floats, _: Any) -> tuple[str, float, bool]:
            # Training has these already, and predicting them again would cost a third as much as it did.
            fitted.append(values.copy())
            return "", 0, False

        model.eval_train(keep)
        return of_lightgbm(model), fitted[0]


def _anchor(names: Sequence[str], features: Floats) -> Floats:
    """What the median's trees start from."""
    if ANCHOR not in names:
        return np.zeros(len(features))
    return softened(features[:, names.index(ANCHOR)].astype(float))


def _as_quantiles(below: Floats, median: Floats, above: Floats) -> Floats:
    return unsoftened(np.array([median + np.minimum(below, 0), median, median + np.maximum(above, 0)]))


def _rough_mean(quantiles: Floats) -> Floats:
    return (SWANSON_WEIGHTS[:, None] * quantiles).sum(axis=0)


def _floored(values: Floats, is_never_negative: bool) -> Floats:
    return np.maximum(values, 0) if is_never_negative else values
