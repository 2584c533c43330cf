"""Exponential smoothing in error-correction form: Hyndman, Koehler, Ord and Snyder (2008), tables 2.2 and 2.3.

A form is (error, trend, season), each NONE, ADDITIVE or MULTIPLICATIVE. The parameter vector x is alpha, beta / alpha,
gamma / (1 - alpha), phi, level, slope, then optionally all seasonal states but the last.
"""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .jit import compiled, in_place
from .optimise import LOWER, MAX_PRODUCT, MIN_PRODUCT, UPPER, least_squares

NONE, ADDITIVE, MULTIPLICATIVE = range(3)
# Positions in a form.
ERROR, TREND, SEASON = range(3)
# Positions in x.
ALPHA, BETA_SHARE, GAMMA_SHARE, PHI, LEVEL, SLOPE, FIRST_SEASONAL = range(7)
# Positions in the last state, counted from its end. The seasonal states come before them.
LAST_LEVEL, LAST_SLOPE, SQUARES = range(-3, 0)
# Rows of a forecast.
MEANS, VARIANCES = range(2)

# How many of the first values the level starts from.
STARTING_VALUES = 4


class EtsProblem(NamedTuple):
    y: Floats
    form: Ints
    indices: Floats
    """The first seasonal states, unless x has them."""
    state: Floats
    """Receives the last seasonal states, level and slope, and the innovations' sum of squares."""


@in_place
def run(x: Floats, problem: EtsProblem, out: Floats) -> float:
    """Filter y. `out` receives errors whose sum of squares, which is returned, is least where the likelihood is most.

    Relative errors are scaled by the geometric mean of the fitted values, which folds the likelihood's log term into
    the sum of squares.
    """
    y, form, indices, state = problem
    season = len(indices)
    relative_errors = form[ERROR] == MULTIPLICATIVE
    trend_multiplies = form[TREND] == MULTIPLICATIVE
    season_multiplies = form[SEASON] == MULTIPLICATIVE
    alpha = x[ALPHA]
    beta = alpha * x[BETA_SHARE]
    gamma = (1 - alpha) * x[GAMMA_SHARE]
    phi = x[PHI]
    level = x[LEVEL]
    slope = x[SLOPE]

    # Where x has the seasonal states, the last is what makes them average 1, or 0.
    remainder = float(season) if season_multiplies else 0.0
    for i in range(season):
        if len(x) == FIRST_SEASONAL:
            state[i] = indices[i]
        elif i < season - 1:
            state[i] = x[FIRST_SEASONAL + i]
        else:
            state[i] = remainder
        remainder -= state[i]

    count = 0
    squares = 0.0
    product = 1.0
    logs = 0.0
    position = 0
    for t in range(len(y)):
        slope = slope**phi if trend_multiplies else phi * slope
        base = level * slope if trend_multiplies else level + slope
        fitted = base * state[position] if season_multiplies else base + state[position]
        error = y[t] - fitted
        out[t] = 0.0
        if np.isnan(y[t]):
            error = 0.0
        elif relative_errors:
            if not fitted > 0:
                return np.inf
            out[t] = error / fitted
            product *= fitted
            count += 1
            if not MIN_PRODUCT < product < MAX_PRODUCT:
                logs += np.log(product)
                product = 1.0
        else:
            out[t] = error
        squares += out[t] ** 2

        adjusted = error / state[position] if season_multiplies else error
        state[position] += gamma * (error / base if season_multiplies else error)
        slope += beta * (adjusted / level if trend_multiplies else adjusted)
        level = base + alpha * adjusted
        position = position + 1 if position + 1 < season else 0

    state[LAST_LEVEL] = level
    state[LAST_SLOPE] = slope
    state[SQUARES] = squares
    if relative_errors:
        geometric_mean = np.exp((logs + np.log(product)) / count)
        for t in range(len(y)):
            out[t] *= geometric_mean
        squares *= geometric_mean * geometric_mean
    return squares if np.isfinite(squares) else np.inf


@in_place
def _start_level(y: Floats, form: Ints, indices: Floats, x: Floats) -> None:
    """Begin at the mean of the first few seasonally adjusted values, with no slope."""
    total = 0.0
    count = 0
    for t in range(len(y)):
        if count < STARTING_VALUES and not np.isnan(y[t]):
            index = indices[t % len(indices)]
            total += y[t] / index if form[SEASON] == MULTIPLICATIVE else y[t] - index
            count += 1
    x[LEVEL] = total / count
    x[SLOPE] = 1.0 if form[TREND] == MULTIPLICATIVE else 0.0


@compiled
def estimate(y: Floats, form: Ints, indices: Floats, x: Floats, bounds: Floats, tolerance: float) -> float:
    """Move x to the greatest likelihood, from its smoothing parameters, and return the sum of squares there."""
    _start_level(y, form, indices, x)
    problem = EtsProblem(y, form, indices, np.zeros(len(indices) + 3))
    return least_squares(run, problem, x, bounds[LOWER], bounds[UPPER], len(y), tolerance)


@compiled
def forecast(
    y: Floats, form: Ints, indices: Floats, x: Floats, bounds: Floats, tolerance: float, freedom: int, horizon: int
) -> Floats:
    """As `project`, from the first states that best suit the smoothing parameters of x."""
    with_fixed_smoothing = bounds.copy()
    for i in range(LEVEL):
        with_fixed_smoothing[LOWER, i] = x[i]
        with_fixed_smoothing[UPPER, i] = x[i]
    estimate(y, form, indices, x, with_fixed_smoothing, tolerance)
    return project(y, form, indices, x, freedom, horizon)


@compiled
def project(y: Floats, form: Ints, indices: Floats, x: Floats, freedom: int, horizon: int) -> Floats:
    """The forecast and its variance. The variance is exact for linear forms and first-order for the others."""
    season = len(indices)
    state = np.zeros(season + 3)
    cost = run(x, EtsProblem(y, form, indices, state), np.zeros(len(y)))
    level = state[LAST_LEVEL]
    slope = state[LAST_SLOPE]
    variance = state[SQUARES] / freedom
    alpha = x[ALPHA]
    beta = alpha * x[BETA_SHARE]
    gamma = (1 - alpha) * x[GAMMA_SHARE]

    out = np.zeros((2, horizon))
    phi_power = 1.0
    damped_steps = 0.0
    squared_weights = 1.0
    for step in range(horizon):
        phi_power *= x[PHI]
        damped_steps += phi_power
        base = level * slope**damped_steps if form[TREND] == MULTIPLICATIVE else level + damped_steps * slope
        index = state[(len(y) + step) % season]
        point = base * index if form[SEASON] == MULTIPLICATIVE else base + index
        error_scale = point * point if form[ERROR] == MULTIPLICATIVE else 1.0
        out[MEANS, step] = np.nan if np.isinf(cost) else point
        out[VARIANCES, step] = variance * squared_weights * error_scale
        seasonal_weight = gamma if (step + 1) % season == 0 else 0.0
        squared_weights += (alpha + beta * damped_steps + seasonal_weight) ** 2
    return out
