"""Complex exponential smoothing: Svetunkov, Kourentzes and Ord (2022), the non-seasonal state-space form."""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place
from .optimise import least_squares


@in_place
def run(x: Floats, problem: tuple[Floats, Floats], out: Floats) -> float:
    """x is the real and imaginary smoothing parameters and the first level. `path` receives the forecast."""
    y, path = problem
    real, imaginary, level = x[0], x[1], x[2]
    # The discount matrix must have its eigenvalues inside the unit circle (Jury's test).
    trace = 2 - 2 * real + imaginary
    determinant = (1 - real + imaginary) * (1 - real) + (1 - imaginary) * (1 - real - imaginary)
    if abs(determinant) >= 1 or abs(trace) >= 1 + determinant:
        return np.inf
    potential, squares = level / real, 0.0
    for t in range(len(y) + len(path)):
        miss = 0.0
        if t >= len(y):
            path[t - len(y)] = level
        else:
            miss = 0.0 if np.isnan(y[t]) else y[t] - level
            out[t] = miss
        squares += miss * miss
        level, potential = (
            level - (1 - imaginary) * potential + (real - imaginary) * miss,
            level + (1 - real) * potential + (real + imaginary) * miss,
        )
    return squares


@compiled
def estimate(y: Floats, x: Floats, bounds: Floats, path: Floats) -> float:
    problem = (y, path)
    least_squares(run, problem, x, bounds[0], bounds[1], len(y), 1e-5)
    return run(x, problem, np.zeros(len(y)))
