"""Complex exponential smoothing, which moves between level and exponential trend without choosing a form."""

import numpy as np

from batchfc.util.arrays import Floats

from . import kernels
from .base import LocalModel, Prediction, State
from .history import History
from .support.seasonal import adjust, seasonal_kind

SEASON_MEMORY = 0.8


class Ces(LocalModel):
    """Complex exponential smoothing, after classical seasonal adjustment."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(6)
        kind = seasonal_kind(data)
        y = adjust(data, kind, SEASON_MEMORY).y / data.scale
        bounds = np.array([[0.01, 0.01, -np.inf], [1.99, 1.9, np.inf]])
        x = np.array([1.3, 1.0, y[0]])
        kernels.ces.estimate(y, x, bounds, np.empty(0))
        return {"season": kind, "alpha": x[:2].tolist()}

    def predict(self, state: State, data: History) -> Prediction:
        adjusted = adjust(data, state["season"], SEASON_MEMORY)
        y, alpha = adjusted.y / data.scale, state["alpha"]
        path: Floats = np.full(data.horizon, np.nan)
        kernels.ces.estimate(y, np.array([*alpha, y[0]]), np.array([[*alpha, -np.inf], [*alpha, np.inf]]), path)
        return Prediction(adjusted.restore(path * data.scale))
