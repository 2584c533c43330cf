"""Accuracy metrics. Each is worked out from sums, so that it can be pooled over steps, periods and series.

A new metric needs its terms in `ErrorSums` and `terms`, its formula in `metrics`, and a column in `tables.METRICS`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints, ratio

# An actual that misses an interval by no more than this share of itself is inside it.
ROUNDING = 1e-9


class Outcomes(NamedTuple):
    """Forecasts beside what happened. Each array has an entry for each forecast."""

    actual: Floats
    forecast: Floats
    low_80: Floats
    high_80: Floats
    low_95: Floats
    high_95: Floats
    naive_mae: Floats
    """The error of seasonal naive within the history that the forecast saw."""
    pinball: Floats
    """The mean loss of the forecast's quantiles."""


class ErrorSums(NamedTuple):
    """Each array has an entry for each group of forecasts, such as a series or a step."""

    n: Floats
    error: Floats
    """Forecast minus actual."""
    absolute_error: Floats
    squared_error: Floats
    absolute_actual: Floats
    symmetric_error: Floats
    relative_error: Floats
    relative_n: Floats
    """How many have a relative error, which a zero actual has not."""
    scaled_error: Floats
    scaled_n: Floats
    """How many have a scaled error, which needs seasonal naive to have erred."""
    inside_80: Floats
    inside_95: Floats
    interval_n: Floats
    """How many have intervals, which an external forecast has not."""
    pinball: Floats

    def take(self, which: Ints) -> "ErrorSums":
        return ErrorSums(*(values[which] for values in self))

    @classmethod
    def zeros(cls, groups: int = 0) -> "ErrorSums":
        return cls(*np.zeros((len(cls._fields), groups)))

    def grouped(self, group: Ints) -> "ErrorSums":
        """Adds each entry to the group that has its number."""
        return ErrorSums.zeros().with_entries(self, group)

    def with_entries(self, entries: "ErrorSums", group: Ints) -> "ErrorSums":
        """Each is added to its group in turn, so the last bits are the same however many come at once."""
        total = ErrorSums.zeros(max(len(self.n), group.max(initial=-1) + 1))
        for sums, so_far, values in zip(total, self, entries, strict=True):
            sums[: len(so_far)] = so_far
            np.add.at(sums, group, values)
        return total

    def pooled(self) -> "ErrorSums":
        """All the groups as one."""
        return ErrorSums(*(values.sum(keepdims=True) for values in self))

    def plus(self, other: "ErrorSums") -> "ErrorSums":
        """Group by group. One may have more groups than the other."""
        return self.with_entries(other, np.arange(len(other.n)))

    def rolling(self, window: int) -> "ErrorSums":
        """Each group together with those before it, `window` in all."""
        ones = np.ones(window)
        return ErrorSums(*(np.convolve(values, ones)[: len(values)] for values in self))


def joined(parts: Sequence[ErrorSums]) -> ErrorSums:
    """The groups of each, one after another."""
    return ErrorSums(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def terms(outcomes: Outcomes) -> ErrorSums:
    """What each forecast adds to the sums."""
    actual = outcomes.actual
    error = outcomes.forecast - actual
    absolute_error = np.abs(error)
    absolute_actual = np.abs(actual)
    # Each of these is NaN where its divisor is 0, and then adds nothing.
    symmetric_error = ratio(2 * absolute_error, absolute_actual + np.abs(outcomes.forecast))
    relative_error = ratio(absolute_error, absolute_actual)
    scaled_error = ratio(absolute_error, outcomes.naive_mae)
    return ErrorSums(
        n=np.ones(len(error)),
        error=error,
        absolute_error=absolute_error,
        squared_error=error**2,
        absolute_actual=absolute_actual,
        symmetric_error=np.nan_to_num(symmetric_error),
        relative_error=np.nan_to_num(relative_error),
        relative_n=_is_known(relative_error),
        scaled_error=np.nan_to_num(scaled_error),
        scaled_n=_is_known(scaled_error),
        inside_80=_is_inside(actual, outcomes.low_80, outcomes.high_80),
        inside_95=_is_inside(actual, outcomes.low_95, outcomes.high_95),
        interval_n=_is_known(outcomes.low_80),
        pinball=outcomes.pinball,
    )


def metrics(sums: ErrorSums) -> dict[str, Floats]:
    """For groups that each have a forecast. A metric is NaN where it is not defined."""
    return {
        "mae": sums.absolute_error / sums.n,
        "rmse": np.sqrt(sums.squared_error / sums.n),
        "mape": 100 * ratio(sums.relative_error, sums.relative_n),
        "smape": 100 * sums.symmetric_error / sums.n,
        "wape": 100 * ratio(sums.absolute_error, sums.absolute_actual),
        "mase": ratio(sums.scaled_error, sums.scaled_n),
        "bias": sums.error / sums.n,
        "bias_pct": 100 * ratio(sums.error, sums.absolute_actual),
        "cover_80": 100 * ratio(sums.inside_80, sums.interval_n),
        "cover_95": 100 * ratio(sums.inside_95, sums.interval_n),
        "pinball": sums.pinball / sums.n,
    }


def pinball_loss(actual: Floats, quantile: Floats, probability: float) -> Floats:
    """Its expectation is least at the true quantile (Koenker and Bassett, 1978)."""
    excess = actual - quantile
    return np.maximum(probability * excess, (probability - 1) * excess)


def _is_known(values: Floats) -> Floats:
    return (~np.isnan(values)).astype(float)


def _is_inside(actual: Floats, low: Floats, high: Floats) -> Floats:
    slack = ROUNDING * np.abs(actual)
    return ((low - slack <= actual) & (actual <= high + slack)).astype(float)
