"""Simple exponential smoothing, the moving part of the Theta method."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import in_place


@in_place
def smooth(y: Floats, alpha: float) -> tuple[float, float]:
    """The sum of squared errors and the last level, from the best first level, which is linear least squares."""
    level, weight = y[0], 1.0
    squares, cross, weights = 0.0, 0.0, 0.0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            miss = y[t] - level
            squares, cross, weights = squares + miss * miss, cross + miss * weight, weights + weight * weight
            level += alpha * miss
            weight = weight * (1 - alpha) if weight > 1e-100 else 0.0
    shift = cross / weights
    return max(squares - shift * cross, 0.0), level + shift * weight


@in_place
def best_alpha(y: Floats, lowest: float, highest: float) -> float:
    """A grid, refined around its best point, so that a second local minimum cannot mislead it."""
    best, low, high = lowest, lowest, highest
    for _ in range(6):
        least, width = np.inf, (high - low) / 10
        for i in range(11):
            squares = smooth(y, low + i * width)[0]
            if squares < least:
                least, best = squares, low + i * width
        low, high = max(best - width, lowest), min(best + width, highest)
    return best
