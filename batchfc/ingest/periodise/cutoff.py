"""The dataset's edge: the newest period that enough of its series have reached."""

from collections.abc import Collection

import numpy as np

from batchfc.domain.series import PeriodSeries


def find_latest_cutoff(stretches: Collection[PeriodSeries], retire_after: int, fills_zeros: bool) -> int:
    first, lasts = min(one.first for one in stretches), np.sort([one.last for one in stretches])
    present = np.zeros(lasts[-1] - first + 1, dtype=np.int64)
    for one in stretches:
        present[one.first - first : one.last - first + 1] += ~np.isnan(one.values)
    periods = np.flatnonzero(present)
    for i in range(len(periods) - 1, 0, -1):
        # Counting only periods that have data keeps one stray date from retiring every other series.
        earlier = periods[max(i - retire_after, 0) : i]
        if fills_zeros:
            # Few series have a row in any one period, so the measure is how many usually do.
            reached, active = present[periods[i]], np.median(present[earlier])
        else:
            reached = len(lasts) - np.searchsorted(lasts, first + periods[i])
            active = len(lasts) - np.searchsorted(
                lasts, first + earlier[0], side="right" if i >= retire_after else "left"
            )
        if reached >= active / 10:
            return first + int(periods[i])
    return first + int(periods[0])
