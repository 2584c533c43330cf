"""Classical decomposition and related statistics."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place


@in_place
def _bridge(y: Floats, season: int, before: int, after: int, out: Floats) -> None:
    """Fill the gap between two observations by a straight line, bent as the series was whole seasons earlier.

    Near the start it looks whole seasons later instead.
    """
    span = after - before
    seasons_away = (span + season - 1) // season
    offset = -season * seasons_away
    if before + offset < 0:
        offset = -offset
    # Earlier gaps have been filled already.
    guide = out if offset < 0 else y
    has_guide = season > 1 and after + offset < len(y)
    for t in range(before, after + 1):
        has_guide = has_guide and not np.isnan(guide[t + offset])
    for t in range(before + 1, after):
        share = (t - before) / span
        out[t] = (1 - share) * y[before] + share * y[after]
        if has_guide:
            out[t] += guide[t + offset] - (1 - share) * guide[before + offset] - share * guide[after + offset]


@compiled
def fill_gaps(y: Floats, season: int) -> Floats:
    """A copy without gaps. A gap at the start takes the first value, and one at the end repeats the last season."""
    n = len(y)
    out = np.empty(n)
    last_seen = -1
    for t in range(n):
        out[t] = y[t]
        if np.isnan(y[t]):
            continue
        if last_seen < 0:
            for i in range(t):
                out[i] = y[t]
        elif t - last_seen > 1:
            # The cast keeps numba from compiling a second copy for the literal -1.
            _bridge(y, season, int(last_seen), t, out)
        last_seen = t
    if last_seen >= 0:
        for t in range(last_seen + 1, n):
            out[t] = out[t - season] if t >= season else out[t - 1]
    return out


@compiled
def centred_average(y: Floats, season: int) -> Floats:
    """The moving average over one season of a series without gaps; NaN within half a season of either end."""
    n = len(y)
    half = season // 2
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
    total = np.zeros(season)
    weight = np.zeros(season)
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
    # Always false. For a literal False, numba would compile a second copy of `seasonal_indices`.
    multiplicative = season < 0
    indices = seasonal_indices(y, season, multiplicative, 1.0)
    detrended = 0.0
    remainder = 0.0
    count = 0
    for t in range(len(y)):
        deviation = y[t] - trend[t]
        if np.isfinite(deviation):
            detrended += deviation**2
            remainder += (deviation - indices[t % season]) ** 2
            count += 1
    if count <= season or detrended <= 0:
        return 0.0
    remainder_variance = remainder / (count - season + 1)
    detrended_variance = detrended / count
    return max(0.0, 1 - remainder_variance / detrended_variance)


@compiled
def autocovariances(y: Floats, lags: int) -> Floats:
    """At lags 0 to `lags`, of a series without gaps."""
    n = len(y)
    mean = 0.0
    for t in range(n):
        mean += y[t] / n
    out = np.zeros(lags + 1)
    for lag in range(lags + 1):
        for t in range(lag, n):
            out[lag] += (y[t] - mean) * (y[t - lag] - mean) / n
    return out
