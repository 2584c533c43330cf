"""Exponential smoothing in error-correction form: Hyndman, Koehler, Ord and Snyder (2008), tables 2.2 and 2.3.

A form is (error, trend, season), each NONE, ADDITIVE or MULTIPLICATIVE. The parameter vector is alpha, beta / alpha,
gamma / (1 - alpha), phi, level, slope, then optionally all seasonal states but the last.
"""

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .jit import compiled, in_place
from .optimise import least_squares

NONE, ADDITIVE, MULTIPLICATIVE = 0, 1, 2
SHARED = 6


@in_place
def run(x: Floats, problem: tuple[Floats, Ints, Floats, Floats], out: Floats) -> float:
    """Filter y. `state` ends as the seasonal states, then level, slope and the innovations' sum of squares.

    Relative errors are scaled by the geometric mean of the fitted values, which folds the likelihood's log term into
    the sum of squares.
    """
    y, form, initial, state = problem
    error, trend, kind, m = form[0], form[1], form[2], len(initial)
    alpha, beta, gamma, phi, level, slope = x[0], x[0] * x[1], (1 - x[0]) * x[2], x[3], x[4], x[5]
    rest = float(m) if kind == MULTIPLICATIVE else 0.0
    for i in range(m):
        state[i] = initial[i] if len(x) == SHARED else x[SHARED + i] if i < m - 1 else rest
        rest -= state[i]
    squares, product, logs, count, i = 0.0, 1.0, 0.0, 0, 0
    for t in range(len(y)):
        slope = slope**phi if trend == MULTIPLICATIVE else phi * slope
        base = level * slope if trend == MULTIPLICATIVE else level + slope
        fitted = base * state[i] if kind == MULTIPLICATIVE else base + state[i]
        miss = y[t] - fitted
        out[t] = 0.0
        if np.isnan(y[t]):
            miss = 0.0
        elif error == MULTIPLICATIVE:
            if not fitted > 0:
                return np.inf
            out[t] = miss / fitted
            product *= fitted
            count += 1
            if not 1e-100 < product < 1e100:
                logs, product = logs + np.log(product), 1.0
        else:
            out[t] = miss
        squares += out[t] ** 2
        adjusted = miss / state[i] if kind == MULTIPLICATIVE else miss
        state[i] += gamma * (miss / base if kind == MULTIPLICATIVE else miss)
        slope += beta * (adjusted / level if trend == MULTIPLICATIVE else adjusted)
        level = base + alpha * adjusted
        i = i + 1 if i + 1 < m else 0
    state[m], state[m + 1], state[m + 2] = level, slope, squares
    if error == MULTIPLICATIVE:
        mean = np.exp((logs + np.log(product)) / count)
        for t in range(len(y)):
            out[t] *= mean
        squares *= mean * mean
    return squares if np.isfinite(squares) else np.inf


@in_place
def start_level(y: Floats, form: Ints, initial: Floats, x: Floats) -> None:
    """Begin at the mean of the first few seasonally adjusted values, with no slope."""
    total, count = 0.0, 0
    for t in range(len(y)):
        if count < 4 and not np.isnan(y[t]):
            index = initial[t % len(initial)]
            total += y[t] / index if form[2] == MULTIPLICATIVE else y[t] - index
            count += 1
    x[4], x[5] = total / count, 1.0 if form[1] == MULTIPLICATIVE else 0.0


@compiled
def estimate(y: Floats, form: Ints, initial: Floats, x: Floats, bounds: Floats, tolerance: float) -> float:
    problem = (y, form, initial, np.zeros(len(initial) + 3))
    return least_squares(run, problem, x, bounds[0], bounds[1], len(y), tolerance)


@compiled
def project(y: Floats, form: Ints, initial: Floats, x: Floats, freedom: int, horizon: int) -> Floats:
    """The forecast and its variance. The variance is exact for linear forms and first-order for the others."""
    m = len(initial)
    state, out = np.zeros(m + 3), np.zeros((2, horizon))
    failed = np.isinf(run(x, (y, form, initial, state), np.zeros(len(y))))
    level, slope, variance = state[m], state[m + 1], state[m + 2] / freedom
    damped, power, spread = 0.0, 1.0, 1.0
    for step in range(horizon):
        power *= x[3]
        damped += power
        base = level * slope**damped if form[1] == MULTIPLICATIVE else level + damped * slope
        index = state[(len(y) + step) % m]
        point = base * index if form[2] == MULTIPLICATIVE else base + index
        out[0, step] = np.nan if failed else point
        out[1, step] = variance * spread * (point * point if form[0] == MULTIPLICATIVE else 1.0)
        spread += (x[0] + x[0] * x[1] * damped + ((1 - x[0]) * x[2] if (step + 1) % m == 0 else 0.0)) ** 2
    return out
