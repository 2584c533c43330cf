"""Holds forecasts to what a series' history makes plausible, whatever a model says."""

import numpy as np

from batchfc.domain.batch import ForecastBatch, Interval
from batchfc.util.arrays import Bools, Floats, median_of_known

# A series may leave its range by its own size at once, and by this many more within the length of its history.
GROWTH_IN_SIZES = 3

# A member is broken when it is this many of the series' ranges, plus this many spreads, from the members' median.
RANGES_FROM_THE_OTHERS = 2
SPREADS_FROM_THE_OTHERS = 4
MIN_MEMBERS_FOR_A_MEDIAN = 3
# Or when it is this many times the series' range and level from the naive forecast, and more as steps outrun history.
SIZES_FROM_THE_NAIVE = 20
RELATIVE_ROUNDING = 1e-6
ABSOLUTE_ROUNDING = 1e-9


def plausible_range(batch: ForecastBatch) -> Interval:
    """By series and step."""
    least = batch.profile("least")
    most = batch.profile("most")
    size = np.maximum(most - least, np.maximum(np.abs(least), np.abs(most)))
    reach = size * (1 + GROWTH_IN_SIZES * np.arange(1, batch.steps + 1) / batch.profile("length"))
    return Interval(batch.clip(least - reach), batch.clip(most + reach))


def held(batch: ForecastBatch, values: Floats, within: Interval) -> Floats:
    """`values`, by series and step, within a range, and never falling in a running total."""
    values = np.clip(values, *within)
    is_running_total = batch.profiles["running_total"]
    if is_running_total.any():
        values[is_running_total] = np.maximum.accumulate(values[is_running_total], axis=1)
    return values


def broken_members(batch: ForecastBatch, has_run: Bools, naive: Floats) -> Bools:
    """By series and model: is it further from the others than the series allows, or far outside its range?"""
    members = np.where(has_run[:, :, None], batch.points, np.nan)
    counts = has_run.sum(axis=1)[:, None, None]
    extent = batch.profile("range")

    allowed_by_range = RANGES_FROM_THE_OTHERS * extent
    allowed_by_spread = SPREADS_FROM_THE_OTHERS * np.minimum(batch.spread, allowed_by_range)
    allowed = allowed_by_range + allowed_by_spread + RELATIVE_ROUNDING * np.abs(naive)
    is_apart = np.abs(members - median_of_known(members, axis=1)[:, None]) > allowed[:, None]
    is_apart &= counts >= MIN_MEMBERS_FOR_A_MEDIAN

    extrapolation = 1 + np.arange(1, batch.steps + 1) / batch.profile("length")
    reach = SIZES_FROM_THE_NAIVE * (extent + np.abs(naive)) * extrapolation + ABSOLUTE_ROUNDING
    is_far_out = np.abs(members - naive[:, None]) > reach[:, None]
    return (is_apart | is_far_out).any(axis=2)
