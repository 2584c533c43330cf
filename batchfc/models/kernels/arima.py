"""The exact Gaussian likelihood and forecasts of seasonal ARIMA.

`order` is (p, q, P, Q, season). Coefficients run ar, ma, seasonal ar, seasonal ma, then the mean of the differenced
series; MA terms carry a plus sign. The state is (w[t], w[t+1|t], ...), whose stationary covariance with w[t] is simply
the autocovariances, so no Lyapunov equation is solved.
"""

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .jit import compiled, in_place
from .optimise import least_squares

# Rows of the workspace.
AR, MA, GAMMA, STATE, GAIN, CHANGE, SCRATCH, PARTIAL, COEFFICIENTS, VARIANCE = range(10)
DIFFUSE, SETTLED = 1e7, 1e-7


@compiled
def workspace(order: Ints, n: int) -> Floats:
    return np.zeros((10, max(n, 2 * (order[0] + order[1] + (order[2] + order[3]) * order[4]) + 4)))


@in_place
def from_partials(x: Floats, order: Ints, out: Floats) -> None:
    """Durbin–Levinson. Partial autocorrelations within (-1, 1) give just the stationary, invertible models."""
    first = 0
    for block in range(4):
        for k in range(order[block]):
            partial = x[first + k]
            for j in range((k + 1) // 2):
                left, right = out[first + j], out[first + k - 1 - j]
                out[first + j], out[first + k - 1 - j] = left - partial * right, right - partial * left
            out[first + k] = partial
        for k in range(order[block] * (block % 2)):
            out[first + k] = -out[first + k]
        first += order[block]
    out[first] = x[first]


@in_place
def step_down(a: Floats, size: int) -> bool:
    """Turn AR coefficients into partial autocorrelations, in place. False if they are not stationary."""
    for k in range(size - 1, -1, -1):
        partial = a[k]
        if not abs(partial) < 1:
            return False
        scale = 1 / (1 - partial * partial)
        for j in range((k + 1) // 2):
            left, right = a[j], a[k - 1 - j]
            a[j], a[k - 1 - j] = (left + partial * right) * scale, (right + partial * left) * scale
    return True


@in_place
def roots_outside(coefficients: Floats, order: Ints, radius: float, scratch: Floats) -> bool:
    first = 0
    for block in range(4):
        factor = -1.0 if block % 2 else 1.0
        for k in range(order[block]):
            factor *= radius
            scratch[k] = coefficients[first + k] * factor
        if not step_down(scratch, order[block]):
            return False
        first += order[block]
    return True


@in_place
def expand(coefficients: Floats, order: Ints, work: Floats) -> int:
    """Multiply out the polynomials and find the autocovariances at unit variance. Returns the state's size, or 0."""
    p, q, m = order[0] + order[2] * order[4], order[1] + order[3] * order[4], order[4]
    size = max(p, q + 1)
    for side in range(2):
        plain, seasonal = side * order[0], order[0] + order[1] + side * order[2]
        for i in range(size + 1):
            work[side, i] = coefficients[plain + i] if i < order[side] else 0.0
        for j in range(order[2 + side]):
            work[side, (j + 1) * m - 1] += coefficients[seasonal + j]
            for i in range(order[side]):
                work[side, (j + 1) * m + i] += (2 * side - 1) * coefficients[seasonal + j] * coefficients[plain + i]
    variance = 1.0
    for i in range(p):
        work[PARTIAL, i] = work[AR, i]
    if not step_down(work[PARTIAL], p):
        return 0
    for i in range(p):
        variance /= 1 - work[PARTIAL, i] ** 2
    # The AR part's autocovariances, by Levinson's recursion run forwards.
    work[SCRATCH, 0] = variance
    for k in range(size + q):
        partial = work[PARTIAL, k] if k < p else 0.0
        total = partial * variance
        for j in range(min(k, p)):
            total += work[PARTIAL, j] * work[SCRATCH, k - j]
        work[SCRATCH, k + 1] = total
        variance *= 1 - partial * partial
        for j in range((k + 1) // 2 if k < p else 0):
            left, right = work[PARTIAL, j], work[PARTIAL, k - 1 - j]
            work[PARTIAL, j], work[PARTIAL, k - 1 - j] = left - partial * right, right - partial * left
    for lag in range(size + 1):
        work[GAMMA, lag] = 0.0
    for gap in range(q + 1):
        weight = work[MA, gap - 1] if gap else 1.0
        for i in range(q - gap):
            weight += work[MA, i] * work[MA, i + gap]
        for lag in range(size + 1 if weight != 0 else 0):
            work[GAMMA, lag] += weight * (work[SCRATCH, lag + gap] + (work[SCRATCH, abs(lag - gap)] if gap else 0.0))
    return size


@in_place
def _small_innovations(size: int, mean: float, w: Floats, work: Floats, out: Floats) -> bool:
    """`innovations` for ARMA(2,1) and below, faster because their state fits in registers."""
    ar_1, ar_2, variance, gain_0 = work[AR, 0], work[AR, 1], work[GAMMA, 0], work[GAMMA, 1]
    gain_1 = work[GAMMA, 2] if size == 2 else ar_1 * gain_0
    state_0, state_1, change_0, change_1, inverse = 0.0, 0.0, gain_0, gain_1, 1 / variance
    weight = -inverse
    for t in range(len(w)):
        error = w[t] - mean - state_0
        out[t], work[VARIANCE, t] = error, variance
        state_0, state_1 = (
            state_1 + gain_0 * inverse * error,
            ar_1 * state_1 + ar_2 * state_0 + gain_1 * inverse * error,
        )
        if t and abs(change_0) + abs(change_1) < SETTLED:
            continue
        pull, turn, moved = weight * change_0, change_0 * inverse, ar_1 * change_1 + ar_2 * change_0
        variance += change_0 * pull
        if not variance > 0:
            return False
        change_0, gain_0 = change_1 - gain_0 * turn, gain_0 + change_1 * pull
        change_1, gain_1 = moved - gain_1 * turn, gain_1 + moved * pull
        inverse = 1 / variance
        weight -= pull * pull * inverse
    work[STATE, 0], work[STATE, 1] = state_0, state_1
    return True


@in_place
def innovations(coefficients: Floats, order: Ints, w: Floats, work: Floats, out: Floats) -> bool:
    """One-step errors of a series without gaps, by the Chandrasekhar recursions (Morf, Sidhu and Kailath, 1974).

    Their variances are left in the workspace, and so is the state for the next period.
    """
    size = expand(coefficients, order, work)
    if size == 0:
        return False
    p, mean = order[0] + order[2] * order[4], coefficients[order[0] + order[1] + order[2] + order[3]]
    if size <= 2:
        return _small_innovations(size, mean, w, work, out)
    ar, state, gain, change = work[AR], work[STATE], work[GAIN], work[CHANGE]
    for i in range(size):
        state[i], gain[i], change[i] = 0.0, work[GAMMA, i + 1], work[GAMMA, i + 1]
    variance = work[GAMMA, 0]
    inverse = 1 / variance
    weight, settled = -inverse, False
    for t in range(len(w)):
        out[t] = w[t] - mean - state[0]
        work[VARIANCE, t] = variance
        push, head = out[t] * inverse, change[0]
        state[size], change[size] = 0.0, 0.0
        for j in range(p):
            if ar[j] != 0:
                state[size] += ar[j] * state[size - 1 - j]
                change[size] += ar[j] * change[size - 1 - j]
        for i in range(size):
            state[i] = state[i + 1] + gain[i] * push
        if settled:
            continue
        pull, turn, left = weight * head, head * inverse, 0.0
        for i in range(size):
            moved = change[i + 1]
            change[i] = moved - gain[i] * turn
            gain[i] += moved * pull
            left += abs(change[i])
        variance += head * pull
        if not variance > 0:
            return False
        inverse = 1 / variance
        weight -= pull * pull * inverse
        settled = left < SETTLED
    return True


@compiled
def kalman(coefficients: Floats, order: Ints, y: Floats, delta: Floats, work: Floats, out: Floats) -> bool:
    """The ordinary filter, for series with gaps. The state ends with past values of y, which undo the differencing.

    out[0] receives each one-step prediction and out[1] its variance; gaps at the end of y are the forecast.
    """
    r = expand(coefficients, order, work)
    if r == 0:
        return False
    p, mean = order[0] + order[2] * order[4], coefficients[order[0] + order[1] + order[2] + order[3]]
    size = r + len(delta)
    # The last row holds the state, so that one loop moves it along with its covariance.
    moments, moved, psi, shared = np.zeros((size + 1, size)), np.zeros((size + 1, size)), np.zeros(r), np.zeros(size)
    for i in range(r):
        psi[i] = work[MA, i - 1] if i else 1.0
        for j in range(min(i, p)):
            psi[i] += work[AR, j] * psi[i - 1 - j]
        for j in range(i + 1):
            moments[i, j] = moments[i - 1, j - 1] - psi[i - 1] * psi[j - 1] if j else work[GAMMA, i]
            moments[j, i] = moments[i, j]
    for i in range(r, size):
        moments[i, i], moments[size, i] = DIFFUSE, y[0]
    for t in range(len(y)):
        for i in range(size + 1):
            total = moments[i, 0]
            for j in range(len(delta)):
                total += delta[j] * moments[i, r + j]
            if i < size:
                shared[i] = total
            else:
                out[0, t] = total + mean
        variance = shared[0]
        for j in range(len(delta)):
            variance += delta[j] * shared[r + j]
        out[1, t] = variance
        for i in range(0 if np.isnan(y[t]) else size + 1):
            factor = (-shared[i] if i < size else y[t] - out[0, t]) / variance
            for j in range(size):
                moments[i, j] += factor * shared[j]
        for half in range(2):
            for i in range(size + 1 - half):
                for j in range(size - 1):
                    moved[i, j] = moments[i, j + 1]
                ahead, level = 0.0, moments[i, 0] + (mean if i == size else 0.0)
                for j in range(p):
                    ahead += work[AR, j] * moments[i, r - 1 - j]
                for j in range(len(delta)):
                    level += delta[j] * moments[i, r + j]
                    moved[i, r + j] = moments[i, r + j - 1]
                moved[i, r - 1] = ahead
                if size > r:
                    moved[i, r] = level
            for i in range(size):
                moments[size, i] = moved[size, i]
                for j in range(size):
                    moments[i, j] = moved[j, i] + (psi[i] * psi[j] if half and i < r and j < r else 0.0)
    return True


@in_place
def concentrate(errors: Floats, variances: Floats, work: Floats) -> float:
    """Scale errors so that least squares maximises the likelihood. Their count and sum stay in the workspace."""
    squares, product, logs, count = 0.0, 1.0, 0.0, 0
    for t in range(len(errors)):
        if np.isnan(errors[t]):
            errors[t] = 0.0
        else:
            errors[t] /= np.sqrt(variances[t])
            squares, product, count = squares + errors[t] ** 2, product * variances[t], count + 1
            if product > 1e100:
                logs, product = logs + np.log(product), 1.0
    scale = np.exp(0.5 * (logs + np.log(product)) / max(count, 1))
    for t in range(len(errors)):
        errors[t] *= scale
    work[SCRATCH, 0], work[SCRATCH, 1] = count, squares
    return squares * scale * scale if np.isfinite(squares * scale) else np.inf


@compiled
def weighted_errors(coefficients: Floats, problem: tuple[Floats, Floats, Ints, Floats], out: Floats) -> float:
    """`series` is either the differenced series, with no `delta`, or the original one if it has gaps."""
    series, delta, order, work = problem
    if len(delta) == 0:
        return concentrate(out, work[VARIANCE], work) if innovations(coefficients, order, series, work, out) else np.inf
    filtered = np.zeros((2, len(series)))
    if not kalman(coefficients, order, series, delta, work, filtered):
        return np.inf
    for t in range(len(series)):
        # As in R's arima, an observation that only fixes the starting level adds nothing to the likelihood.
        out[t] = series[t] - filtered[0, t] if filtered[1, t] < 0.01 * DIFFUSE else np.nan
    return concentrate(out, filtered[1], work)


@compiled
def _objective(x: Floats, problem: tuple[Floats, Floats, Ints, Floats], out: Floats) -> float:
    coefficients = problem[3][COEFFICIENTS]
    from_partials(x, problem[2], coefficients)
    return weighted_errors(coefficients, problem, out)


@compiled
def estimate(problem: tuple[Floats, Floats, Ints, Floats], x: Floats, with_mean: bool, tolerance: float) -> float:
    """Maximise the likelihood over x, the partial autocorrelations and the mean."""
    lower, upper = np.zeros(len(x)), np.zeros(len(x))
    for i in range(len(x)):
        lower[i], upper[i] = -0.9995, 0.9995
    lower[-1], upper[-1] = (-np.inf, np.inf) if with_mean else (x[-1], x[-1])
    least_squares(_objective, problem, x, lower, upper, len(problem[0]), tolerance)
    return _objective(x, problem, np.zeros(len(problem[0])))


@compiled
def project(coefficients: Floats, order: Ints, y: Floats, delta: Floats, work: Floats, horizon: int) -> Floats:
    """The forecast and its variance at unit innovation variance, from the state that `innovations` left."""
    p, q, n = order[0] + order[2] * order[4], order[1] + order[3] * order[4], len(y)
    size, mean = max(p, q + 1), coefficients[order[0] + order[1] + order[2] + order[3]]
    out, w, psi, summed = np.zeros((2, horizon)), np.zeros(horizon), np.zeros(horizon), np.zeros(horizon)
    for h in range(horizon):
        w[h] = work[STATE, h] if h < size else 0.0
        psi[h] = 1.0 if h == 0 else work[MA, h - 1] if h <= q else 0.0
        for j in range(min(h, p)):
            w[h] += work[AR, j] * w[h - 1 - j] if h >= size else 0.0
            psi[h] += work[AR, j] * psi[h - 1 - j]
        out[0, h], summed[h] = w[h] + mean, psi[h]
        for j in range(len(delta)):
            out[0, h] += delta[j] * (out[0, h - 1 - j] if j < h else y[n + h - 1 - j])
            summed[h] += delta[j] * summed[h - 1 - j] if j < h else 0.0
        out[1, h] = summed[h] ** 2 + (out[1, h - 1] if h else 0.0)
    return out
