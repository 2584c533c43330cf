"""A random forest on lags, the calendar and drivers, with recursive feature elimination."""

import base64
import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Floats
from batchfc.util.packing import pack, unpack

from .base import Prediction, State
from .history import History
from .support.lags import LagModel, LagTable
from .support.seasonal import without_season
from .support.stationarity import SIGNIFICANCE, adf

if TYPE_CHECKING:
    from .support.random_forest import RandomForest

# Ranking features takes fewer trees than forecasting does, and is done once in each round of elimination.
SHARE_OF_TREES_TO_RANK = 0.3
MIN_TREES_TO_RANK = 20
# The calendar features that `dummies` splits, and the values that each takes.
CATEGORIES = {"month": range(1, 13), "quarter": range(1, 5), "weekday": range(1, 8), "hour": range(24)}


class _Scale(NamedTuple):
    """Trees compare single-precision values with an absolute tolerance, so they are given z-scores."""

    mean: Any
    spread: Any

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        spread = values.std(axis=0)
        return cls(values.mean(axis=0), np.where(spread > 0, spread, 1))

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread


class _TrainingSet:
    """Features and a target as z-scores. They are given as one array, whose last column is the target."""

    def __init__(self, examples: Floats) -> None:
        x = examples[:, :-1]
        target = examples[:, -1]
        self.x_scale = _Scale.of(x)
        self.target_scale = _Scale.of(target)
        self.x = np.ascontiguousarray(self.x_scale.apply(x))
        self.target = self.target_scale.apply(target)


class Forest(LagModel):
    """A random forest that predicts one step at a time. It differences a series that ADF finds non-stationary."""

    features: int = Field(default=4, ge=1)
    """How many features recursive elimination leaves."""
    trees: int = Field(default=100, ge=1, le=5000)
    """Trees in the forest. Elimination ranks the features with 30% as many, but at least 20."""
    elimination: float = Field(default=0.2, ge=0, lt=1)
    """The share of the features that each round removes. At 0 it removes one."""
    calendar: Literal["number", "dummies", "none"] = "number"
    """How the month, weekday and hour enter. Weekends and the start of the month are flags."""
    min_leaf: int = Field(default=2, ge=1)
    """The fewest rows in a leaf."""

    def default_lags(self, frequency: Frequency) -> list[int]:
        return list(range(1, frequency.forest_lags + 1))

    def needs_difference(self, y: Floats) -> bool:
        return adf(y).p_value >= SIGNIFICANCE

    def fit(self, data: History, previous: State | None) -> State:
        layout = self.layout(data, previous)
        table = self._table(layout, data)
        features = previous["features"] if previous else table.names
        if len(features) > self.features:
            features = self._eliminate(table, features, data.seed)
        # The trees are far too big to store, but the same ones grow again from the same examples and seed.
        examples = base64.b64encode(pack(_examples(table, features))).decode()
        return layout | {"features": features, "seed": data.seed, "_examples": examples}

    def predict(self, state: State, data: History) -> Prediction:
        table = self._table(state, data)
        training = _as_fitted(table, state)
        forest = self._grown(training, state["seed"])
        mean, spread = training.target_scale

        def vote(row: Floats) -> float:
            return mean + spread * forest.predict(training.x_scale.apply(row)[None]).item()

        return Prediction(table.recurse(state["features"], vote))

    def explain(self, state: State, data: History) -> State:
        training = _as_fitted(self._table(state, data), state)
        percentages = 100 * self._grown(training, state["seed"]).feature_importances_
        importance = dict(zip(state["features"], percentages.tolist(), strict=True))
        ranked = sorted(importance, key=lambda name: -importance[name])
        return {
            "features": [(name, importance[name]) for name in ranked],
            "differenced": state["differenced"],
            "adf_p": adf(without_season(data)).p_value,
        }

    def _eliminate(self, table: LagTable, features: list[str], seed: int) -> list[str]:
        from sklearn.feature_selection import RFE

        from .support.random_forest import RandomForest

        training = _TrainingSet(_examples(table, features))
        step = max(1, int(self.elimination * len(features)))
        trees = min(max(math.ceil(SHARE_OF_TREES_TO_RANK * self.trees), MIN_TREES_TO_RANK), self.trees)
        selector = RFE(RandomForest(trees, self.min_leaf, seed), n_features_to_select=self.features, step=step)
        selector.fit(training.x, training.target)
        return [name for name, kept in zip(features, selector.support_, strict=True) if kept]

    def _grown(self, training: _TrainingSet, seed: int) -> "RandomForest":
        from .support.random_forest import RandomForest, grown

        return grown(RandomForest(self.trees, self.min_leaf, seed), training.x, training.target)

    def _table(self, layout: State, data: History) -> LagTable:
        calendar = {} if self.calendar == "none" else dict(data.calendar())
        if self.calendar == "dummies":
            for name, categories in CATEGORIES.items():
                if name in calendar:
                    values = calendar.pop(name)
                    for category in categories:
                        calendar[f"{name} {category}"] = (values == category).astype(float)
        return LagTable(self, layout, data, calendar)


def _examples(table: LagTable, features: list[str]) -> Floats:
    return np.column_stack([table.x[:, table.columns(features)], table.target])


def _as_fitted(table: LagTable, state: State) -> _TrainingSet:
    """What the forest had to learn from when it was fitted."""
    if "_examples" not in state:
        # Fits that were stored at MODELS_VERSION 1 lack them.
        return _TrainingSet(_examples(table, state["features"]))
    return _TrainingSet(unpack(base64.b64decode(state["_examples"])).reshape(-1, len(state["features"]) + 1))
