"""The Theta method, as Hyndman and Billah (2003) restate it: exponential smoothing plus part of the linear trend."""

import numpy as np
from pydantic import Field

from . import kernels
from .base import LocalModel, Prediction, State
from .history import History
from .support.seasonal import SEASON_MEMORY, adjust, seasonal_kind

MIN_OBSERVATIONS = 3
MIN_ALPHA = 1e-4
MAX_ALPHA = 0.9999


class Theta(LocalModel):
    """Simple exponential smoothing plus half the linear trend, after classical seasonal adjustment."""

    theta: float = Field(default=2.0, ge=1)
    """The forecast keeps 1 - 1/theta of the trend's slope."""
    season_memory: float = Field(default=SEASON_MEMORY, gt=0, le=1)
    """How much each season weighs beside the next in the seasonal indices. 1 is the classical method."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(MIN_OBSERVATIONS)
        kind = seasonal_kind(data)
        y = adjust(data, kind, self.season_memory).y
        seen = np.flatnonzero(~np.isnan(y))
        time = seen - seen.sum() / len(seen)
        slope = float(time @ y[seen] / (time @ time))
        return {
            "season": kind,
            "alpha": kernels.theta.best_alpha(y / data.scale, MIN_ALPHA, MAX_ALPHA),
            "drift": (1 - 1 / self.theta) * slope,
        }

    def predict(self, state: State, data: History) -> Prediction:
        adjusted = adjust(data, state["season"], self.season_memory)
        alpha = state["alpha"]
        squares, level = kernels.theta.smooth(adjusted.y, alpha)
        steps = np.arange(data.horizon)
        # A smoothed level trails a trend by this many periods.
        level_lag = (1 - (1 - alpha) ** len(data.y)) / alpha
        path = level + state["drift"] * (steps + level_lag)

        parameters = 2 if state["season"] == "none" else 1 + data.season
        variance = squares / max(len(data.observed) - parameters, 1)
        sd = np.sqrt(variance * (1 + steps * alpha**2))
        return Prediction(adjusted.restore(path), sd * adjusted.factor)

    def explain(self, state: State, data: History) -> State:
        facts = {
            "Seasonal adjustment": state["season"],
            "Weight of the newest value in the level (α)": state["alpha"],
            "Trend that the forecast keeps, per period": state["drift"],
        }
        return {"facts": facts}
