"""The demand rate of a series that is mostly zero."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats

from . import kernels
from .base import InputKind, LocalModel, Prediction, State
from .history import History
from .support.seasonal import profile

MONTHLY_ALPHA = 0.2
MIN_ALPHA = 0.02
# Limits on the widest bucket of temporal aggregation.
MIN_BUCKETS = 3
MAX_BUCKET_WIDTH = 60
# An item counts as dead after this many of its usual intervals without a demand.
DEAD_AFTER_INTERVALS = 2
# A few sales cannot show a season, so it counts only with many of them and well above the noise.
MIN_SEASONS = 3
MIN_SALES_PER_POSITION = 2
MIN_SIGNAL = 0.5


class Intermittent(LocalModel):
    """The demand rate of an intermittent series."""

    input_kind = InputKind.WITHOUT_EFFECTS

    method: Literal["combined", "croston", "sba", "tsb", "aggregation"] = "combined"
    """`combined` is the mean of SBA, TSB and temporal aggregation, with a season if the demands clearly show one."""
    alpha: float | None = Field(default=None, gt=0, lt=1)
    """The smoothing constant. Left out, 0.2 for monthly data, and less at finer frequencies."""

    def fit(self, data: History, previous: State | None) -> State:
        demands = int(np.count_nonzero(data.observed))
        return {"alpha": self.alpha or usual_alpha(data), "interval": len(data.observed) / max(demands, 1)}

    def predict(self, state: State, data: History) -> Prediction:
        alpha = state["alpha"]
        interval = state["interval"]
        widest = max(1, round(min(interval, len(data.y) / MIN_BUCKETS, MAX_BUCKET_WIDTH)))
        croston = kernels.intermittent.croston(data.y, alpha)
        # Syntetos and Boylan (2005) correct Croston's upward bias.
        sba = croston * (1 - alpha / 2)
        tsb = kernels.intermittent.tsb(data.y, alpha, alpha)
        aggregation = kernels.intermittent.aggregated(data.y, widest, alpha)
        if self.method != "combined":
            by_method = {"croston": croston, "sba": sba, "tsb": tsb, "aggregation": aggregation}
            return Prediction(np.full(data.horizon, by_method[self.method]))

        # Croston's estimate moves only when a demand comes, so it never notices that an item has died.
        recent = data.observed[-int(DEAD_AFTER_INTERVALS * interval) :]
        rates = [sba, tsb, aggregation] if recent.any() else [tsb, aggregation]
        return Prediction(sum(rates) / len(rates) * seasonal_factors(data))


def usual_alpha(data: History) -> float:
    """The default smoothing constant, which is smaller for periods shorter than a month."""
    months_per_period = 12 / data.frequency.per_year
    return min(max(MONTHLY_ALPHA * math.sqrt(months_per_period), MIN_ALPHA), MONTHLY_ALPHA)


def seasonal_factors(data: History) -> Floats:
    """What the demand rate is multiplied by at each step. All are 1 unless the sales clearly show a season."""
    n = len(data.y)
    season = data.season
    has_history = season > 1 and n >= MIN_SEASONS * season
    if has_history and np.count_nonzero(data.observed) >= MIN_SALES_PER_POSITION * season:
        mean = data.observed.mean()
        means, signal = profile(data.y, season)
        if mean > 0 and signal > MIN_SIGNAL:
            positions = np.arange(n, n + data.horizon) % season
            return 1 + signal * means[positions] / mean
    return np.ones(data.horizon)
