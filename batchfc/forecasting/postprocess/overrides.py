"""Turns a series' overrides into a number for each period that they concern."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.adjustments import Override
from batchfc.domain.batch import Reasons
from batchfc.util.arrays import Floats


def apply_overrides(
    key: int, overrides: Sequence[Override], first_period: int, forecast: Floats, reasons: Reasons
) -> Floats:
    """A series' numbers, NaN where there is none. A shorter override holds within a longer one. Adds to `reasons`."""
    periods = first_period + np.arange(len(forecast))
    given = np.full(len(forecast), np.nan)
    # Of two for the same periods, the later file's holds.
    longest_first = sorted(overrides, key=lambda one: one.first - one.last)
    for override in reversed(longest_first):
        within = (periods >= override.first) & (periods <= override.last) & ~np.isnan(forecast)
        free = within & np.isnan(given)
        if not free.any():
            continue
        if override.is_change:
            given[free] = forecast[free] * max(1 + override.value, 0)
        else:
            rest = override.value - given[within & ~free].sum()
            beyond_horizon = max(override.last - periods[within][-1], 0)
            given[free] = _spread(max(rest, 0) if override.value >= 0 else rest, forecast[free], beyond_horizon)
        reasons |= {(key, period): override.reason for period in periods[free].tolist()}
    return given


def _spread(total: float, forecast: Floats, beyond_horizon: int) -> Floats:
    """In proportion to the forecast. Periods that it does not reach are taken to be like the others."""
    weights = np.abs(forecast) if forecast.any() else np.ones(len(forecast))
    return total * (weights / (weights.sum() + beyond_horizon * weights.mean()))
