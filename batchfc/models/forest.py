"""A random forest on lags, the calendar and drivers, with recursive feature elimination."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field

from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Floats

from .base import Prediction, State
from .history import History
from .support.lags import LagModel, LagTable
from .support.seasonal import without_season
from .support.stationarity import adf


class Forest(LagModel):
    """A random forest that predicts one step at a time. It differences a series that ADF finds non-stationary."""

    features: int = Field(default=4, ge=1)
    """How many features recursive elimination leaves."""
    trees: int = Field(default=100, ge=1, le=5000)
    """Trees in the forest."""
    elimination: float = Field(default=0.2, ge=0, lt=1)
    """The share of the features that each round removes. At 0 it removes one."""
    calendar: Literal["number", "dummies", "none"] = "number"
    """How the month, weekday and hour enter. Weekends and the start of the month are flags."""
    min_leaf: int = Field(default=2, ge=1)
    """The fewest rows in a leaf."""

    def default_lags(self, frequency: Frequency) -> list[int]:
        return list(range(1, frequency.forest_lags + 1))

    def needs_difference(self, y: Floats) -> bool:
        return adf(y)[1] >= 0.05

    def fit(self, data: History, previous: State | None) -> State:
        from sklearn.feature_selection import RFE

        layout = self.layout(data, previous)
        table = self._table(layout, data)
        features = previous["features"] if previous else table.names
        if len(features) > self.features:
            step = max(1, int(self.elimination * len(features)))
            selector = RFE(self.regressor(data.seed), n_features_to_select=self.features, step=step)
            selector.fit(*_unit_scale(table, features, len(table.rows)))
            features = [name for name, kept in zip(features, selector.support_, strict=True) if kept]
        return layout | {"features": features, "seed": data.seed, "fitted_to": data.start + len(data.y) - 1}

    def predict(self, state: State, data: History) -> Prediction:
        table = self._table(state, data)
        seen, columns = table.until(state["fitted_to"]), table.columns(state["features"])
        trees = [tree.tree_ for tree in self._grown(state, table).estimators_]
        (x_mean, x_spread), (mean, spread) = _moments(table.x[:seen, columns]), _moments(table.target[:seen])

        def vote(row: Floats) -> float:
            # The forest's own predict spends most of its time checking one row of input.
            point = ((row - x_mean) / x_spread).astype(np.float32)[None]
            return mean + spread * sum(tree.predict(point).item() for tree in trees) / len(trees)

        return Prediction(table.recurse(state["features"], vote))

    def explain(self, state: State, data: History) -> State:
        importances = self._grown(state, self._table(state, data)).feature_importances_
        features = sorted(zip(state["features"], (100 * importances).tolist(), strict=True), key=lambda pair: -pair[1])
        return {"features": features, "differenced": state["differenced"], "adf_p": adf(without_season(data))[1]}

    def regressor(self, seed: int) -> Any:
        return _forest(self.trees, self.min_leaf, seed)

    def _grown(self, state: State, table: LagTable) -> Any:
        x, target = _unit_scale(table, state["features"], table.until(state["fitted_to"]))
        return _grow(self.trees, self.min_leaf, state["seed"], x.tobytes(), target.tobytes())

    def _table(self, layout: State, data: History) -> LagTable:
        calendar = {} if self.calendar == "none" else dict(data.calendar())
        for name, count in (("month", 12), ("quarter", 4), ("weekday", 7), ("hour", 24)):
            if self.calendar == "dummies" and name in calendar:
                values = calendar.pop(name)
                calendar |= {f"{name} {i}": 1.0 * (values == i) for i in np.arange(count) + (name != "hour")}
        return LagTable(self, layout, data, calendar)


def _moments(values: Floats) -> tuple[Any, Any]:
    spread = values.std(axis=0)
    return values.mean(axis=0), np.where(spread > 0, spread, 1)


def _unit_scale(table: LagTable, features: list[str], rows: int) -> tuple[Floats, Floats]:
    """Trees compare single-precision values with an absolute tolerance, so very large or small units mislead them."""
    x, target = table.x[:rows, table.columns(features)], table.target[:rows]
    (x_mean, x_spread), (mean, spread) = _moments(x), _moments(target)
    return np.ascontiguousarray((x - x_mean) / x_spread), (target - mean) / spread


def _forest(trees: int, min_leaf: int, seed: int) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(trees, min_samples_leaf=min_leaf, random_state=seed)


@lru_cache(maxsize=4)
def _grow(trees: int, min_leaf: int, seed: int, x: bytes, target: bytes) -> Any:
    """A state holds no trees, so they are grown again; the cutoffs that follow one fit share them."""
    y = np.frombuffer(target)
    return _forest(trees, min_leaf, seed).fit(np.frombuffer(x).reshape(len(y), -1), y)
