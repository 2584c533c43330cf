"""Classical decomposition and related statistics, all of which skip gaps."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled


@compiled
def fill_gaps(y: Floats, season: int) -> Floats:
    """Bridge each gap by a straight line, bent as the same stretch was a season earlier (or later, at the start)."""
    n = len(y)
    out = np.empty(n)
    before = -1
    for t in range(n):
        out[t] = y[t]
        if np.isnan(y[t]):
            continue
        span = t - before
        lag = -season * ((span + season - 1) // season)
        if span > 1 and before >= 0:
            if before + lag < 0:
                lag = -lag
            bent = season > 1 and t + lag < n
            for i in range(before, t + 1):
                bent = bent and not np.isnan(out[i + lag] if lag < 0 else y[i + lag])
            guide = out if lag < 0 else y
            for i in range(before + 1, t):
                share = (i - before) / span
                out[i] = (1 - share) * y[before] + share * y[t]
                if bent:
                    out[i] += guide[i + lag] - (1 - share) * guide[before + lag] - share * guide[t + lag]
        elif span > 1:
            for i in range(t):
                out[i] = y[t]
        before = t
    for t in range(before + 1, n if before >= 0 else 0):
        out[t] = out[t - season] if t >= season else out[t - 1]
    return out


@compiled
def centred_average(y: Floats, season: int) -> Floats:
    """The moving average over one season of a series without gaps; NaN within half a season of either end."""
    n, half = len(y), season // 2
    out = np.empty(n)
    total = 0.0
    for t in range(n):
        out[t] = np.nan
    for t in range(n):
        total += y[t]
        if t >= 2 * half:
            ends = 0.5 * (y[t] + y[t - 2 * half]) if season % 2 == 0 else 0.0
            out[t - half] = (total - ends) / season
            total -= y[t - 2 * half]
    return out


@compiled
def seasonal_indices(y: Floats, season: int, multiplicative: bool, discount: float) -> Floats:
    """Indices by position from the first observation. Each season weighs `discount` times the one after it."""
    trend = centred_average(fill_gaps(y, season), season)
    total, weight = np.zeros(season), np.zeros(season)
    for t in range(len(y)):
        deviation = y[t] / trend[t] - 1 if multiplicative else y[t] - trend[t]
        if np.isfinite(deviation):
            total[t % season] = discount * total[t % season] + deviation
            weight[t % season] = discount * weight[t % season] + 1
    mean = 0.0
    for i in range(season):
        total[i] = total[i] / weight[i] if weight[i] > 0 else 0.0
        mean += total[i] / season
    for i in range(season):
        total[i] = (1 + total[i]) / (1 + mean) if multiplicative else total[i] - mean
    return total


@compiled
def seasonal_strength(y: Floats, season: int) -> float:
    """Wang, Smith and Hyndman (2006): the share of the detrended variance that the season explains."""
    trend = centred_average(fill_gaps(y, season), season)
    indices = seasonal_indices(y, season, season < 0, 1.0)
    detrended, remainder, count = 0.0, 0.0, 0
    for t in range(len(y)):
        deviation = y[t] - trend[t]
        if np.isfinite(deviation):
            detrended += deviation**2
            remainder += (deviation - indices[t % season]) ** 2
            count += 1
    if count <= season or detrended <= 0:
        return 0.0
    return max(0.0, 1 - remainder / (count - season + 1) / (detrended / count))


@compiled
def autocovariances(y: Floats, lags: int) -> Floats:
    n, mean = len(y), 0.0
    for t in range(n):
        mean += y[t] / n
    out = np.zeros(lags + 1)
    for lag in range(lags + 1):
        for t in range(lag, n):
            out[lag] += (y[t] - mean) * (y[t - lag] - mean) / n
    return out
