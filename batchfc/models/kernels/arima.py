"""The exact Gaussian likelihood of seasonal ARIMA, its maximum, and forecasts. `polynomials` has the notation."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .filters import DIFFUSE, MEANS, VARIANCES, innovations, kalman
from .jit import compiled, in_place
from .optimise import MAX_PRODUCT, least_squares
from .polynomials import AR, COEFFICIENTS, MA, SCRATCH, STATE, VARIANCE, ar_degree, from_partials, ma_degree, mean_of

# Keeps the search just inside the stationary, invertible region.
MAX_PARTIAL = 0.9995
# Where in the workspace's SCRATCH row `concentrate` leaves the errors' count and sum of squares.
COUNT, SQUARES = range(2)


class ArimaProblem(NamedTuple):
    """A series and an order whose likelihood is wanted."""

    series: Floats
    """The differenced series, or the original one if it has gaps."""
    delta: Floats
    """The differencing that is still to be done. Only the filter for gaps has any."""
    order: Ints
    work: Floats


@in_place
def concentrate(errors: Floats, variances: Floats, work: Floats) -> float:
    """Scale the errors so that least squares maximises the likelihood, and return their sum of squares."""
    count = 0
    squares = 0.0
    product = 1.0
    logs = 0.0
    for t in range(len(errors)):
        if np.isnan(errors[t]):
            errors[t] = 0.0
            continue
        errors[t] /= np.sqrt(variances[t])
        count += 1
        squares += errors[t] ** 2
        product *= variances[t]
        if product > MAX_PRODUCT:
            logs += np.log(product)
            product = 1.0
    scale = np.exp(0.5 * (logs + np.log(product)) / max(count, 1))
    for t in range(len(errors)):
        errors[t] *= scale
    work[SCRATCH, COUNT] = count
    work[SCRATCH, SQUARES] = squares
    return squares * scale * scale if np.isfinite(squares * scale) else np.inf


@compiled
def weighted_errors(coefficients: Floats, problem: ArimaProblem, out: Floats) -> float:
    """Fill `out` with the errors as `concentrate` scales them. Their sum of squares is infinite if not stationary."""
    series, delta, order, work = problem
    if len(delta) == 0:
        if not innovations(coefficients, order, series, work, out):
            return np.inf
        return concentrate(out, work[VARIANCE], work)
    filtered = np.zeros((2, len(series)))
    if not kalman(coefficients, order, series, delta, work, filtered):
        return np.inf
    for t in range(len(series)):
        # As in R's arima, an observation that only fixes the starting level adds nothing to the likelihood.
        is_predictable = filtered[VARIANCES, t] < 0.01 * DIFFUSE
        out[t] = series[t] - filtered[MEANS, t] if is_predictable else np.nan
    return concentrate(out, filtered[VARIANCES], work)


@compiled
def _objective(x: Floats, problem: ArimaProblem, out: Floats) -> float:
    coefficients = problem.work[COEFFICIENTS]
    from_partials(x, problem.order, coefficients)
    return weighted_errors(coefficients, problem, out)


@compiled
def estimate(problem: ArimaProblem, x: Floats, with_mean: bool, tolerance: float) -> float:
    """Maximise the likelihood over x, the partial autocorrelations and the mean.

    Returns the least sum of squares, and leaves the coefficients that give it in the workspace.
    """
    lower = np.zeros(len(x))
    upper = np.zeros(len(x))
    for i in range(len(x)):
        lower[i] = -MAX_PARTIAL
        upper[i] = MAX_PARTIAL
    lower[-1] = -np.inf if with_mean else x[-1]
    upper[-1] = np.inf if with_mean else x[-1]
    n = len(problem.series)
    least_squares(_objective, problem, x, lower, upper, n, tolerance)
    return _objective(x, problem, np.zeros(n))


@compiled
def project(coefficients: Floats, order: Ints, y: Floats, delta: Floats, work: Floats, horizon: int) -> Floats:
    """The forecast and its variance at unit innovation variance, from the state that `innovations` left."""
    p = ar_degree(order)
    q = ma_degree(order)
    size = max(p, q + 1)
    mean = mean_of(coefficients, order)
    out = np.zeros((2, horizon))
    w = np.zeros(horizon)
    psi = np.zeros(horizon)
    integrated_psi = np.zeros(horizon)
    variance = 0.0
    for step in range(horizon):
        # The differenced series, and the weight in it of a shock this many steps before.
        if step < size:
            w[step] = work[STATE, step]
        if step <= q:
            psi[step] = work[MA, step - 1] if step else 1.0
        for j in range(min(step, p)):
            if step >= size:
                w[step] += work[AR, j] * w[step - 1 - j]
            psi[step] += work[AR, j] * psi[step - 1 - j]

        # The same two with the differencing undone.
        out[MEANS, step] = w[step] + mean
        integrated_psi[step] = psi[step]
        for j in range(len(delta)):
            earlier = step - 1 - j
            if earlier >= 0:
                out[MEANS, step] += delta[j] * out[MEANS, earlier]
                integrated_psi[step] += delta[j] * integrated_psi[earlier]
            else:
                out[MEANS, step] += delta[j] * y[len(y) + earlier]
        variance += integrated_psi[step] ** 2
        out[VARIANCES, step] = variance
    return out
