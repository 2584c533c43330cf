"""Demand rates for series that are mostly zero. Gaps are skipped, not counted as periods without demand."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import in_place


@in_place
def croston(y: Floats, alpha: float) -> float:
    """Croston (1972): smoothed size over smoothed interval, starting from the first demand and its position."""
    size, interval, waited = 0.0, 0.0, 0
    for value in y:
        if np.isnan(value):
            continue
        waited += 1
        if value != 0:
            rate = alpha if interval else 1.0
            size, interval, waited = size + rate * (value - size), interval + rate * (waited - interval), 0
    return size / interval if interval else 0.0


@in_place
def tsb(y: Floats, alpha: float, beta: float) -> float:
    """Teunter, Syntetos and Babai (2011): the chance of demand is updated every period, so dead items fade.

    Both parts begin as running means, which needs no starting values.
    """
    size, chance, periods, demands = 0.0, 0.0, 0, 0
    for value in y:
        if np.isnan(value):
            continue
        periods += 1
        chance += max(beta, 1 / periods) * ((value != 0) - chance)
        if value != 0:
            demands += 1
            size += max(alpha, 1 / demands) * (value - size)
    return size * chance


@in_place
def aggregated(y: Floats, widest: int, alpha: float) -> float:
    """Petropoulos and Kourentzes (2015): smooth the means of buckets of each width, and average over the widths."""
    total = 0.0
    for width in range(1, widest + 1):
        level, buckets = 0.0, 0
        for first in range(len(y) % width, len(y), width):
            demand, count = 0.0, 0
            for t in range(first, first + width):
                if not np.isnan(y[t]):
                    demand, count = demand + y[t], count + 1
            if count:
                buckets += 1
                level += max(min(alpha * np.sqrt(width), 0.5), 1 / buckets) * (demand / count - level)
        total += level / widest
    return total


@in_place
def running_averages(y: Floats, alpha: float, out: Floats) -> None:
    """For each period, six views of the demand up to it.

    Four weighted means with ever shorter memories, one that starts at the first sale, and the mean sale, which fades
    while nothing sells.
    """
    periods, since_launch, sales, total, freshness = 0, 0, 0, 0.0, 1.0
    for t in range(len(y)):
        for j in range(out.shape[1] if t else 0):
            out[t, j] = out[t - 1, j]
        if np.isnan(y[t]):
            continue
        periods, sales, total = periods + 1, sales + (y[t] != 0), total + y[t]
        since_launch, freshness = since_launch + (sales > 0), 1.0 if y[t] != 0 else freshness * (1 - alpha / 4)
        out[t, 0] = total / periods
        for j, share in enumerate((0.5, 1.25, 2.5)):
            out[t, j + 1] += (y[t] - out[t, j + 1]) * share * alpha / (1 - (1 - share * alpha) ** periods)
        if sales:
            out[t, 4] += (y[t] - out[t, 4]) * 0.5 * alpha / (1 - (1 - 0.5 * alpha) ** since_launch)
            out[t, 5] = freshness * total / sales
