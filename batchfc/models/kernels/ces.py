"""Complex exponential smoothing: Svetunkov, Kourentzes and Ord (2022), the non-seasonal state-space form."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place
from .optimise import LOWER, UPPER, least_squares

# Positions in the parameter vector x: the two parts of the smoothing parameter, and the first level.
REAL, IMAGINARY, LEVEL = range(3)
TOLERANCE = 1e-5


class CesProblem(NamedTuple):
    y: Floats
    path: Floats
    """Receives the forecast."""


@in_place
def run(x: Floats, problem: CesProblem, out: Floats) -> float:
    """Filter y and forecast. `out` receives the one-step errors, and their sum of squares is returned."""
    y, path = problem
    real = x[REAL]
    imaginary = x[IMAGINARY]
    # The discount matrix must have its eigenvalues inside the unit circle (Jury's test).
    trace = 2 - 2 * real + imaginary
    determinant = (1 - real + imaginary) * (1 - real) + (1 - imaginary) * (1 - real - imaginary)
    if abs(determinant) >= 1 or abs(trace) >= 1 + determinant:
        return np.inf

    level = x[LEVEL]
    potential = level / real
    squares = 0.0
    for t in range(len(y) + len(path)):
        error = 0.0
        if t >= len(y):
            path[t - len(y)] = level
        else:
            error = 0.0 if np.isnan(y[t]) else y[t] - level
            out[t] = error
        squares += error * error
        next_level = level - (1 - imaginary) * potential + (real - imaginary) * error
        potential = level + (1 - real) * potential + (real + imaginary) * error
        level = next_level
    return squares


@compiled
def estimate(y: Floats, x: Floats, bounds: Floats, path: Floats) -> float:
    """Move x to the least sum of squares, which is returned, and forecast from there into `path`."""
    problem = CesProblem(y, path)
    least_squares(run, problem, x, bounds[LOWER], bounds[UPPER], len(y), TOLERANCE)
    return run(x, problem, np.zeros(len(y)))
