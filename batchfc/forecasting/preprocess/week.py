"""The pattern of a week in series whose periods are days or shorter."""

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.models.support.seasonal import profile as seasonal_profile
from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Bools, Floats, Ints, ratio

MIN_SEASONAL_FACTOR = 0.01


def week_pattern(history: History) -> tuple[Floats, Floats]:
    """How each time of the week differs from that time of an average day, as far as that stands out from noise."""
    day = history.frequency.season
    week = history.frequency.long_season
    by_week = History(history.y, 1, week)
    trend = kernels.seasons.fill_gaps(kernels.seasons.centred_average(by_week.filled, week), 1)
    swings = history.y / trend if by_week.positive else history.y - trend

    positions = np.arange(len(history.y) + history.horizon)
    daily_means, _ = seasonal_profile(swings, day)
    daily = daily_means[positions % day]
    weekly_means, signal = seasonal_profile(swings - daily[: len(swings)], week)
    difference = signal * weekly_means[positions % week]
    if not by_week.positive:
        return np.ones(len(positions)), difference
    average_day = np.maximum(np.nanmean(swings) + daily, MIN_SEASONAL_FACTOR)
    return np.maximum(1 + difference / average_day, MIN_SEASONAL_FACTOR), np.zeros(len(positions))


def as_if_open(y: Floats, is_open: Bools, clock: Ints, frequency: Frequency) -> Floats:
    """The level of the week around each period, times what is usual at its point of the season on open days."""
    week = frequency.long_season or frequency.season
    values = np.where(is_open, y, 0)

    def usual(cycle: int) -> Floats:
        means = ratio(np.bincount(clock % cycle, values, cycle), np.bincount(clock % cycle, is_open, cycle))
        return np.nan_to_num(means, nan=values[is_open].mean())[clock % cycle]

    def around(amounts: Floats) -> Floats:
        return np.convolve(np.pad(amounts, week // 2), np.ones(week // 2 * 2 + 1), mode="valid")

    level = ratio(around(values), around(usual(week) * is_open))
    return kernels.seasons.fill_gaps(level, 1) * usual(frequency.season)
