"""The Theta method, as Hyndman and Billah (2003) restate it: exponential smoothing plus part of the linear trend."""

import numpy as np
from pydantic import Field

from . import kernels
from .base import LocalModel, Prediction, State
from .history import History
from .support.seasonal import adjust, seasonal_kind


class Theta(LocalModel):
    """Simple exponential smoothing plus half the linear trend, after classical seasonal adjustment."""

    theta: float = Field(default=2.0, ge=1)
    """The forecast keeps 1 - 1/theta of the trend's slope."""
    season_memory: float = Field(default=0.8, gt=0, le=1)
    """How much each season weighs beside the next in the seasonal indices. 1 is the classical method."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(3)
        kind = seasonal_kind(data)
        y = adjust(data, kind, self.season_memory).y
        seen = np.flatnonzero(~np.isnan(y))
        time = seen - seen.mean()
        return {
            "season": kind,
            "alpha": kernels.theta.best_alpha(y / data.scale, 1e-4, 0.9999),
            "drift": (1 - 1 / self.theta) * float(time @ y[seen] / (time @ time)),
        }

    def predict(self, state: State, data: History) -> Prediction:
        adjusted, alpha = adjust(data, state["season"], self.season_memory), state["alpha"]
        squares, level = kernels.theta.smooth(adjusted.y, alpha)
        steps = np.arange(data.horizon)
        path = level + state["drift"] * (steps + (1 - (1 - alpha) ** len(data.y)) / alpha)
        estimated = 2 if state["season"] == "none" else 1 + data.season
        sd = np.sqrt(squares / max(len(data.observed) - estimated, 1) * (1 + steps * alpha**2))
        return Prediction(adjusted.restore(path), sd * adjusted.factor)
