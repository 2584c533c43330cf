"""The dataset's latest cutoff: the newest period that enough of its series have reached."""

from collections.abc import Collection

import numpy as np

from batchfc.domain.series import PeriodSeries
from batchfc.util.arrays import Ints

# One in this many must have reached a period. Fewer would let a stray date move the cutoff; more would delay it.
MAX_ACTIVE_PER_REACHED = 10


def find_latest_cutoff(series: Collection[PeriodSeries], retire_after: int, fills_zeros: bool) -> int:
    """Each series must begin and end with a value."""
    first = min(values.first for values in series)
    last_periods = np.sort([values.last for values in series])
    value_counts = _value_counts(series, first, int(last_periods[-1]))
    # Counting only periods that have data keeps one stray date from retiring every other series.
    periods = first + np.flatnonzero(value_counts)
    value_counts = value_counts[periods - first]

    def series_reaching(period: int) -> int:
        return len(last_periods) - int(np.searchsorted(last_periods, period))

    for i in range(len(periods) - 1, 0, -1):
        if fills_zeros:
            # Few series have a row in any one period, so the measure is how many usually do.
            reached = int(value_counts[i])
            active = float(np.median(value_counts[max(i - retire_after, 0) : i]))
        else:
            reached = series_reaching(periods[i])
            active = series_reaching(periods[i - retire_after] + 1) if i >= retire_after else len(series)
        if reached >= active / MAX_ACTIVE_PER_REACHED:
            return int(periods[i])
    return int(periods[0])


def _value_counts(series: Collection[PeriodSeries], first: int, last: int) -> Ints:
    """How many series have a value in each period from first to last."""
    counts = np.zeros(last - first + 1, dtype=np.int64)
    for values in series:
        counts[values.first - first : values.last - first + 1] += ~np.isnan(values.values)
    return counts
