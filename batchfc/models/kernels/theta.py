"""Simple exponential smoothing, the moving part of the Theta method."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import in_place

GRID_INTERVALS = 10
REFINEMENTS = 6
# A smaller weight becomes zero, as arithmetic on subnormal numbers is slow.
MIN_WEIGHT = 1e-100


@in_place
def smooth(y: Floats, alpha: float) -> tuple[float, float]:
    """The sum of squared errors and the last level, from the best first level.

    It smooths from y[0], and tracks the first level's weight in each prediction. Regressing the errors on those
    weights then says how far the first level should shift.
    """
    level = y[0]
    weight = 1.0
    squared_errors = 0.0
    cross_products = 0.0
    squared_weights = 0.0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            error = y[t] - level
            squared_errors += error * error
            cross_products += error * weight
            squared_weights += weight * weight
            level += alpha * error
            weight = weight * (1 - alpha) if weight > MIN_WEIGHT else 0.0
    shift = cross_products / squared_weights
    return max(squared_errors - shift * cross_products, 0.0), level + shift * weight


@in_place
def best_alpha(y: Floats, lowest: float, highest: float) -> float:
    """Search a grid and refine it around its best point, so that a second local minimum cannot mislead."""
    best = lowest
    low = lowest
    high = highest
    for _ in range(REFINEMENTS):
        least = np.inf
        width = (high - low) / GRID_INTERVALS
        for i in range(GRID_INTERVALS + 1):
            alpha = low + i * width
            squares, _level = smooth(y, alpha)
            if squares < least:
                least = squares
                best = alpha
        low = max(best - width, lowest)
        high = min(best + width, highest)
    return best
