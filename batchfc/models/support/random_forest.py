"""Breiman's random forest of scikit-learn's regression trees, for the few hundred rows that one series has."""

import hashlib
import threading
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import DecisionTreeRegressor

from batchfc.util.arrays import Floats

MAX_SEED = np.iinfo(np.int32).max
# About 100 MB, which holds the forests of a whole chunk of monthly series.
MAX_NODES_KEPT = 1_250_000


class RandomForest(RegressorMixin, BaseEstimator):
    """It grows the same trees as `RandomForestRegressor`, which spends longer on cloning and checking than on that."""

    def __init__(self, trees: int, min_leaf: int, seed: int) -> None:
        self.trees = trees
        self.min_leaf = min_leaf
        self.seed = seed

    def fit(self, x: Floats, y: Floats) -> Self:
        rows = np.asfortranarray(x, dtype=np.float32)
        random = np.random.RandomState(self.seed)
        grower = DecisionTreeRegressor(min_samples_leaf=self.min_leaf, random_state=random)
        self.trees_: list[Any] = []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for seed in random.randint(MAX_SEED, size=self.trees).tolist():
                random.seed(seed)
                times_drawn = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y))
                random.seed(seed)
                self.trees_.append(grower.fit(rows, y, times_drawn.astype(float), check_input=False).tree_)
        self.values_ = np.concatenate([tree.value.ravel() for tree in self.trees_])
        self.roots_ = np.cumsum([0, *(tree.node_count for tree in self.trees_[:-1])])
        return self

    def predict(self, x: Floats) -> Floats:
        rows = np.ascontiguousarray(x, dtype=np.float32)
        leaves = np.array([tree.apply(rows) for tree in self.trees_])
        return self.values_[self.roots_[:, None] + leaves].mean(axis=0)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the error that the splits remove. They are all 0 if no tree has a split."""
        total = np.sum([tree.compute_feature_importances() for tree in self.trees_], axis=0)
        return total / (total.sum() or 1)


_kept: dict[tuple[Any, ...], RandomForest] = {}
"""By all that they were grown from, the longest unused first."""
_kept_lock = threading.Lock()


def grown(forest: RandomForest, x: Floats, y: Floats) -> RandomForest:
    """The forest, fitted. The latest are kept, as every cutoff after a fit asks for the same one."""
    digest = hashlib.sha256(x.tobytes() + y.tobytes()).digest()
    key = (forest.trees, forest.min_leaf, forest.seed, x.shape, digest)
    with _kept_lock:
        fitted = _kept.pop(key, None) or forest.fit(x, y)
        nodes = len(fitted.values_) + sum(len(other.values_) for other in _kept.values())
        while _kept and nodes > MAX_NODES_KEPT:
            nodes -= len(_kept.pop(next(iter(_kept))).values_)
        _kept[key] = fitted
    return fitted
