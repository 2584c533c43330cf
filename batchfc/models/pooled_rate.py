"""The demand rate of sparse series, from a mix of averages that is learnt across the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.util.arrays import Floats

from . import kernels
from .base import GlobalModel, Prediction, State
from .history import CannotFit, History
from .intermittent import seasonal_factors, usual_alpha
from .pooled import MIN_WINDOWS

AVERAGES = 6
MIN_SERIES, SHORTEST_HISTORY = 10, 10
# A sale beyond this many times the largest before it is a launch, which no average could have foreseen.
MAX_GROWTH = 10


class PooledRate(GlobalModel):
    """A mix of short and long averages of sparse demand, with weights learnt from all of a dataset's series."""

    def tail(self, data: History) -> History:
        return History(data.y, data.horizon, data.season, frequency=data.frequency)

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> "Mix":
        """One regression for each span of steps: 1 to 2, 3 to 6, 7 to 14 and so on."""
        edges = np.minimum(2 ** np.arange(1, (horizon + 1).bit_length() + 1) - 2, horizon)
        moments, counts = np.zeros((len(edges) - 1, AVERAGES + 1, AVERAGES + 1)), np.zeros(len(edges) - 1, dtype=int)
        sold = [data for data in histories if len(data.y) > SHORTEST_HISTORY and data.observed.any()]
        for data in sold:
            y, averages = np.nan_to_num(data.y), _averages(data)
            sums, seen = (np.r_[0, np.cumsum(values)] for values in (y, ~np.isnan(data.y)))
            size, largest = np.sqrt(np.cumsum(y**2) / seen[1:]), np.maximum.accumulate(np.abs(y))
            origins = np.flatnonzero((size > 0) & (seen[1:] >= SHORTEST_HISTORY))
            recency = (1 - usual_alpha(data) / 2) ** (len(y) - np.arange(len(y)))
            for i in range(len(counts)):
                at = origins[origins + edges[i] + 1 < len(y)]
                first, last = at + 1 + edges[i], np.minimum(at + 1 + edges[i + 1], len(y))
                known = seen[last] - seen[first]
                rate = np.minimum((sums[last] - sums[first]) / np.maximum(known, 1), MAX_GROWTH * largest[at])
                rows = np.column_stack([averages[at], rate])
                # As with counts, the variance is taken to grow in step with the size. Older periods count less.
                weights = known / size[at] * recency[at]
                moments[i] += rows.T @ (rows * weights[:, None])
                counts[i] += np.count_nonzero(known)
        learnt = counts >= MIN_WINDOWS
        if len(sold) < MIN_SERIES or not learnt.any():
            raise CannotFit(f"needs {MIN_SERIES} series with sales, and {MIN_WINDOWS} periods to learn from")
        middles = (edges[:-1] + 1 + edges[1:]) / 2
        return Mix(middles[learnt], np.array([_non_negative_weights(one) for one in moments[learnt]]), int(counts[0]))


@dataclass
class Mix:
    steps: Floats
    weights: Floats
    """At each of `steps`, by average."""
    count: int

    def predict_batch(
        self, histories: Sequence[History], states: Sequence[State], probabilities: Sequence[float]
    ) -> list[Prediction]:
        ahead = np.arange(1, max(data.horizon for data in histories) + 1)
        weights = np.column_stack([np.interp(ahead, self.steps, column) for column in self.weights.T])
        predictions = []
        for data in histories:
            rate = (weights[: data.horizon] * _averages(data)[-1]).sum(axis=1)
            predictions.append(Prediction(rate * seasonal_factors(data)))
        return predictions


def _averages(data: History) -> Floats:
    averages = np.zeros((len(data.y), AVERAGES))
    kernels.intermittent.running_averages(data.y, usual_alpha(data), averages)
    return averages


def _non_negative_weights(moments: Floats) -> Floats:
    """Least squares from the cross products, whose last row and column are the target's."""
    from scipy.optimize import nnls

    gram = moments[:-1, :-1]
    root = np.linalg.cholesky(gram + 1e-6 * np.trace(gram) * np.eye(len(gram)))
    return np.asarray(nnls(root.T, np.linalg.solve(root, moments[:-1, -1]))[0])
