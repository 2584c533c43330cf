"""The simplest methods: repeat the last value, carry on its average change, or repeat the last season."""

import numpy as np

from .base import InputKind, LocalModel, Prediction, State
from .history import History

MIN_OBSERVATIONS_FOR_DRIFT = 5


class Naive(LocalModel):
    """Repeats the last observation."""

    input_kind = InputKind.WITHOUT_EFFECTS

    def fit(self, data: History, previous: State | None) -> State:
        return {}

    def predict(self, state: State, data: History) -> Prediction:
        return repeat(data, 1)


class Drift(LocalModel):
    """A random walk with drift: the last observation plus the average change so far. It has no season."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(MIN_OBSERVATIONS_FOR_DRIFT)
        return {"drift": float(data.y[-1] - data.y[0]) / (len(data.y) - 1)}

    def predict(self, state: State, data: History) -> Prediction:
        steps = np.arange(1, data.horizon + 1)
        errors = np.diff(data.filled) - state["drift"]
        variance = errors @ errors / max(len(errors) - 1, 1)
        return Prediction(data.y[-1] + state["drift"] * steps, np.sqrt(variance * steps))


class SeasonalNaive(LocalModel):
    """Repeats the last season of the series as it was recorded. It always runs, as the baseline."""

    input_kind = InputKind.RAW

    def fit(self, data: History, previous: State | None) -> State:
        return {}

    def predict(self, state: State, data: History) -> Prediction:
        return repeat(data, data.season if len(data.y) >= data.season else 1)


def repeat(data: History, season: int) -> Prediction:
    """The forecast that repeats the last `season` values, with the spread of a seasonal random walk."""
    y = data.filled
    changes = y[season:] - y[:-season] if len(y) > season else np.diff(y)
    # A single observation says nothing of its spread, so half its size stands in.
    sd = np.sqrt(changes @ changes / len(changes)) if len(changes) else abs(y[-1]) / 2
    steps = np.arange(data.horizon)
    last_season = y[len(y) - season :]
    seasons_ahead = 1 + steps // season
    return Prediction(last_season[steps % season], sd * np.sqrt(seasons_ahead))
