"""The demand rate of intermittent series, from a mix of averages that is learnt across the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.util.arrays import Floats

from . import kernels
from .base import GlobalModel, Prediction, State
from .history import CannotFit, History
from .intermittent import seasonal_factors, usual_alpha
from .learnt import Array, Learnt
from .pooled import MIN_WINDOWS

MIN_SERIES = 10
MIN_HISTORY = 10
# A sale beyond this many times the largest before it is a launch, which no average could have foreseen.
MAX_GROWTH = 10


@dataclass
class Mix(Learnt):
    """The weight of each average at some steps. Between those it is interpolated."""

    steps: Array
    weights: Array
    """At each of `steps`, by average."""
    count: int

    def predict_batch(self, histories: Sequence[History], states: Sequence[State]) -> list[Prediction]:
        ahead = np.arange(1, max(data.horizon for data in histories) + 1)
        weights = np.column_stack([np.interp(ahead, self.steps, column) for column in self.weights.T])
        predictions = []
        for data in histories:
            latest_averages = _averages(data)[-1]
            rate = (weights[: data.horizon] * latest_averages).sum(axis=1)
            predictions.append(Prediction(rate * seasonal_factors(data)))
        return predictions


class PooledRate(GlobalModel):
    """A mix of short and long averages of intermittent demand, with weights learnt from all of a dataset's series."""

    learnt = Mix

    def condense(self, histories: Sequence[History]) -> list[History]:
        return [History(data.y, data.horizon, data.season, frequency=data.frequency) for data in histories]

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> Mix:
        spans = _spans(horizon)
        with_sales = [data for data in histories if len(data.y) > MIN_HISTORY and data.observed.any()]
        for data in with_sales:
            _add_examples(data, spans)
        learnt = [span for span in spans if span.examples >= MIN_WINDOWS]
        if len(with_sales) < MIN_SERIES or not learnt:
            raise CannotFit(f"needs {MIN_SERIES} series with sales, and {MIN_WINDOWS} periods to learn from")
        return Mix(
            steps=np.array([(span.first_step + span.last_step) / 2 for span in learnt]),
            weights=np.array([_non_negative_weights(span.cross_products) for span in learnt]),
            count=spans[0].examples,
        )


@dataclass
class _Span:
    """The regression of the mean demand over some steps on the averages before them."""

    first_step: int
    last_step: int
    cross_products: Floats
    """Of the averages and, in the last row and column, the demand."""
    examples: int = 0


def _spans(horizon: int) -> list[_Span]:
    """Steps 1 to 2, 3 to 6, 7 to 14 and so on."""
    columns = kernels.intermittent.AVERAGES + 1
    spans = []
    first_step = 1
    while first_step <= horizon:
        last_step = min(2 * first_step, horizon)
        spans.append(_Span(first_step, last_step, np.zeros((columns, columns))))
        first_step = last_step + 1
    return spans


def _add_examples(data: History, spans: list[_Span]) -> None:
    """Each period with enough history and a sale so far is an origin, and gives every span an example."""
    n = len(data.y)
    y = np.nan_to_num(data.y)
    averages = _averages(data)
    demand_before = np.concatenate([[0], np.cumsum(y)])
    observed_before = np.concatenate([[0], np.cumsum(~np.isnan(data.y))])
    observed_so_far = observed_before[1:]
    size_so_far = np.sqrt(np.cumsum(y**2) / observed_so_far)
    largest_so_far = np.maximum.accumulate(np.abs(y))
    all_origins = np.flatnonzero((size_so_far > 0) & (observed_so_far >= MIN_HISTORY))
    ages = n - np.arange(n)
    recency = (1 - usual_alpha(data) / 2) ** ages

    for span in spans:
        origins = all_origins[all_origins + span.first_step < n]
        starts = origins + span.first_step
        ends = np.minimum(origins + span.last_step + 1, n)
        observed = observed_before[ends] - observed_before[starts]
        rate = (demand_before[ends] - demand_before[starts]) / np.maximum(observed, 1)
        rate = np.minimum(rate, MAX_GROWTH * largest_so_far[origins])
        rows = np.column_stack([averages[origins], rate])
        # As with counts, the variance is taken to grow in step with the size. Older periods count less.
        weights = observed / size_so_far[origins] * recency[origins]
        span.cross_products += rows.T @ (rows * weights[:, None])
        span.examples += int(np.count_nonzero(observed))


def _averages(data: History) -> Floats:
    averages = np.zeros((len(data.y), kernels.intermittent.AVERAGES))
    kernels.intermittent.running_averages(data.y, usual_alpha(data), averages)
    return averages


def _non_negative_weights(cross_products: Floats) -> Floats:
    """Least squares from the cross products, whose last row and column are the target's."""
    from scipy.optimize import nnls

    gram = cross_products[:-1, :-1]
    with_target = cross_products[:-1, -1]
    # nnls takes a design matrix, and a Cholesky factor is one with these cross products.
    root = np.linalg.cholesky(gram + 1e-6 * np.trace(gram) * np.eye(len(gram)))
    weights, _ = nnls(root.T, np.linalg.solve(root, with_target))
    return np.asarray(weights)
