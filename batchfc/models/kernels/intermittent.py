"""Demand rates for series that are mostly zero. Gaps are skipped, not counted as periods without demand."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import in_place

MAX_BUCKET_ALPHA = 0.5

# Columns of `running_averages`.
AVERAGES = 6
OVERALL, SLOW, MEDIUM, FAST, SINCE_LAUNCH, FADING_SALE = range(AVERAGES)
# The smoothing constants of those columns, as multiples of alpha.
SLOW_TO_FAST_SPEEDS = (0.5, 1.25, 2.5)
SINCE_LAUNCH_SPEED = 0.5
FADING_SPEED = 0.25


@in_place
def croston(y: Floats, alpha: float) -> float:
    """Croston (1972): smoothed size over smoothed interval, starting from the first demand and its position."""
    size = 0.0
    interval = 0.0
    waited = 0
    for value in y:
        if np.isnan(value):
            continue
        waited += 1
        if value != 0:
            rate = alpha if interval else 1.0
            size += rate * (value - size)
            interval += rate * (waited - interval)
            waited = 0
    return size / interval if interval else 0.0


@in_place
def tsb(y: Floats, alpha: float, beta: float) -> float:
    """Teunter, Syntetos and Babai (2011): the chance of demand is updated every period, so dead items fade.

    Both parts begin as running means, which needs no starting values.
    """
    size = 0.0
    chance = 0.0
    periods = 0
    demands = 0
    for value in y:
        if np.isnan(value):
            continue
        periods += 1
        occurred = 1.0 if value != 0 else 0.0
        chance += max(beta, 1 / periods) * (occurred - chance)
        if value != 0:
            demands += 1
            size += max(alpha, 1 / demands) * (value - size)
    return size * chance


@in_place
def aggregated(y: Floats, widest: int, alpha: float) -> float:
    """Petropoulos and Kourentzes (2015): smooth the means of buckets of each width, and average over the widths."""
    total = 0.0
    for width in range(1, widest + 1):
        bucket_alpha = min(alpha * np.sqrt(width), MAX_BUCKET_ALPHA)
        level = 0.0
        buckets = 0
        for first in range(len(y) % width, len(y), width):
            demand = 0.0
            count = 0
            for t in range(first, first + width):
                if not np.isnan(y[t]):
                    demand += y[t]
                    count += 1
            if count:
                buckets += 1
                level += max(bucket_alpha, 1 / buckets) * (demand / count - level)
        total += level / widest
    return total


@in_place
def running_averages(y: Floats, alpha: float, out: Floats) -> None:
    """For each period, six views of the demand up to it.

    Four weighted means with ever shorter memories, one that starts at the first sale, and the mean sale, which fades
    while nothing sells.
    """
    periods = 0
    periods_since_launch = 0
    sales = 0
    total = 0.0
    freshness = 1.0
    for t in range(len(y)):
        if t:
            for column in range(AVERAGES):
                out[t, column] = out[t - 1, column]
        if np.isnan(y[t]):
            continue
        periods += 1
        total += y[t]
        if y[t] != 0:
            sales += 1
            freshness = 1.0
        else:
            freshness *= 1 - FADING_SPEED * alpha

        out[t, OVERALL] = total / periods
        # Dividing by the weights so far makes each a true weighted mean, which needs no starting value.
        for i, speed in enumerate(SLOW_TO_FAST_SPEEDS):
            weight_so_far = 1 - (1 - speed * alpha) ** periods
            out[t, SLOW + i] += (y[t] - out[t, SLOW + i]) * speed * alpha / weight_so_far
        if sales:
            periods_since_launch += 1
            weight_so_far = 1 - (1 - SINCE_LAUNCH_SPEED * alpha) ** periods_since_launch
            out[t, SINCE_LAUNCH] += (y[t] - out[t, SINCE_LAUNCH]) * SINCE_LAUNCH_SPEED * alpha / weight_so_far
            out[t, FADING_SALE] = freshness * total / sales
