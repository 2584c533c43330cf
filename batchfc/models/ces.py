"""Complex exponential smoothing, which moves between level and exponential trend without choosing a form."""

from collections.abc import Sequence

import numpy as np

from batchfc.util.arrays import Floats

from . import kernels
from .base import LocalModel, Prediction, State
from .history import History
from .support.seasonal import SEASON_MEMORY, adjust, seasonal_kind

MIN_OBSERVATIONS = 6
# The smoothing parameter's real and imaginary parts.
FIRST_ALPHA = (1.3, 1.0)
MIN_ALPHA = (0.01, 0.01)
MAX_ALPHA = (1.99, 1.9)


class Ces(LocalModel):
    """Complex exponential smoothing, after classical seasonal adjustment."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(MIN_OBSERVATIONS)
        kind = seasonal_kind(data)
        y = adjust(data, kind, SEASON_MEMORY).y / data.scale
        x = np.array([*FIRST_ALPHA, y[0]])
        kernels.ces.estimate(y, x, _bounds(MIN_ALPHA, MAX_ALPHA), np.empty(0))
        real, imaginary, _level = x.tolist()
        return {"season": kind, "alpha": [real, imaginary]}

    def predict(self, state: State, data: History) -> Prediction:
        adjusted = adjust(data, state["season"], SEASON_MEMORY)
        y = adjusted.y / data.scale
        alpha = state["alpha"]
        path: Floats = np.full(data.horizon, np.nan)
        # Only the first level is estimated again, as the training window may have moved.
        kernels.ces.estimate(y, np.array([*alpha, y[0]]), _bounds(alpha, alpha), path)
        return Prediction(adjusted.restore(path * data.scale))


def _bounds(min_alpha: Sequence[float], max_alpha: Sequence[float]) -> Floats:
    """The bounds of the kernel's parameters, which leave the first level free."""
    return np.array([[*min_alpha, -np.inf], [*max_alpha, np.inf]])
