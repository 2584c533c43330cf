"""The demand rate of a series that is mostly zero."""

from typing import Literal

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats

from . import kernels
from .base import InputKind, LocalModel, Prediction, State
from .history import History
from .support.seasonal import profile


class Intermittent(LocalModel):
    """The demand rate of a sparse series."""

    input_kind = InputKind.WITHOUT_EFFECTS

    method: Literal["combined", "croston", "sba", "tsb", "aggregation"] = "combined"
    """`combined` is the mean of SBA, TSB and temporal aggregation, with a season if the demands clearly show one."""
    alpha: float | None = Field(default=None, gt=0, lt=1)
    """The smoothing constant. Left out, 0.2 for monthly data, and less at finer frequencies."""

    def fit(self, data: History, previous: State | None) -> State:
        interval = len(data.observed) / max(int(np.count_nonzero(data.observed)), 1)
        return {"alpha": self.alpha or usual_alpha(data), "interval": interval}

    def predict(self, state: State, data: History) -> Prediction:
        alpha, interval, y = state["alpha"], state["interval"], data.y
        croston = kernels.intermittent.croston(y, alpha)
        rates = {
            # Syntetos and Boylan (2005) correct Croston's upward bias.
            "sba": croston * (1 - alpha / 2),
            "tsb": kernels.intermittent.tsb(y, alpha, alpha),
            "aggregation": kernels.intermittent.aggregated(y, max(1, round(min(interval, len(y) / 3, 60))), alpha),
        }
        if self.method != "combined":
            return Prediction(np.full(data.horizon, rates.get(self.method, croston)))
        # Croston's estimate moves only when a demand comes, so it never notices that an item has died.
        if not data.observed[-int(2 * interval) :].any():
            del rates["sba"]
        return Prediction(sum(rates.values()) / len(rates) * seasonal_factors(data))


def usual_alpha(data: History) -> float:
    return float(np.clip(0.2 * (12 / data.frequency.per_year) ** 0.5, 0.02, 0.2))


def seasonal_factors(data: History) -> Floats:
    """A few sales cannot show a season, so it counts only with many of them and well above the noise."""
    season, mean = data.season, data.observed.mean()
    if season > 1 and mean > 0 and len(data.y) >= 3 * season and np.count_nonzero(data.observed) >= 2 * season:
        means, signal = profile(data.y, season)
        if signal > 0.5:
            return 1 + signal * means[np.arange(len(data.y), len(data.y) + data.horizon) % season] / mean
    return np.ones(data.horizon)
