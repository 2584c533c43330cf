"""The one-step predictions of seasonal ARIMA: a fast filter for series without gaps, and Kalman's for the others.

The state is (w[t], w[t+1|t], ...), where w is the differenced series. Its stationary covariance with w[t] is simply the
autocovariances, so no Lyapunov equation is solved.
"""

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .jit import compiled, in_place, inlined
from .polynomials import AR, CHANGE, GAIN, GAMMA, MA, STATE, VARIANCE, ar_degree, expand, mean_of

# The prior variance of the unknown values before the series began.
DIFFUSE = 1e7
# Once the state's covariance changes by less than this, the gain is no longer updated.
SETTLED = 1e-7
# Rows of a forecast.
MEANS, VARIANCES = range(2)


@in_place
def innovations(coefficients: Floats, order: Ints, w: Floats, work: Floats, out: Floats) -> bool:
    """One-step errors of a series without gaps, by the Chandrasekhar recursions (Morf, Sidhu and Kailath, 1974).

    From one period to the next the state's covariance moves by `weight * change * change'`, so a vector is updated in
    place of a matrix. The errors' variances are left in the workspace, and so is the state for the next period.
    """
    size = expand(coefficients, order, work)
    if size == 0:
        return False
    p = ar_degree(order)
    mean = mean_of(coefficients, order)
    if size <= 2:
        return _small_innovations(size, mean, w, work, out)

    ar = work[AR]
    state = work[STATE]
    gain = work[GAIN]
    change = work[CHANGE]
    for i in range(size):
        state[i] = 0.0
        gain[i] = work[GAMMA, i + 1]
        change[i] = work[GAMMA, i + 1]
    variance = work[GAMMA, 0]
    precision = 1 / variance
    weight = -precision
    settled = False

    for t in range(len(w)):
        out[t] = w[t] - mean - state[0]
        work[VARIANCE, t] = variance
        scaled_error = out[t] * precision
        first_change = change[0]

        # Both vectors move up one place, and the AR polynomial gives the element that enters.
        state[size] = 0.0
        change[size] = 0.0
        for j in range(p):
            if ar[j] != 0:
                state[size] += ar[j] * state[size - 1 - j]
                change[size] += ar[j] * change[size - 1 - j]
        for i in range(size):
            state[i] = state[i + 1] + gain[i] * scaled_error
        if settled:
            continue

        gain_step = weight * first_change
        change_step = first_change * precision
        total_change = 0.0
        for i in range(size):
            moved = change[i + 1]
            change[i] = moved - gain[i] * change_step
            gain[i] += moved * gain_step
            total_change += abs(change[i])
        variance += first_change * gain_step
        if not variance > 0:
            return False
        precision = 1 / variance
        weight -= gain_step * gain_step * precision
        settled = total_change < SETTLED
    return True


@in_place
def _small_innovations(size: int, mean: float, w: Floats, work: Floats, out: Floats) -> bool:
    """`innovations` for ARMA(2,1) and below, faster because their state fits in registers."""
    ar_1 = work[AR, 0]
    ar_2 = work[AR, 1]
    state_0 = state_1 = 0.0
    gain_0 = work[GAMMA, 1]
    gain_1 = work[GAMMA, 2] if size == 2 else ar_1 * gain_0
    change_0 = gain_0
    change_1 = gain_1
    variance = work[GAMMA, 0]
    precision = 1 / variance
    weight = -precision

    for t in range(len(w)):
        error = w[t] - mean - state_0
        out[t] = error
        work[VARIANCE, t] = variance
        state_2 = ar_1 * state_1 + ar_2 * state_0
        state_0 = state_1 + gain_0 * precision * error
        state_1 = state_2 + gain_1 * precision * error
        if t and abs(change_0) + abs(change_1) < SETTLED:
            continue

        gain_step = weight * change_0
        change_step = change_0 * precision
        change_2 = ar_1 * change_1 + ar_2 * change_0
        variance += change_0 * gain_step
        if not variance > 0:
            return False
        change_0 = change_1 - gain_0 * change_step
        gain_0 += change_1 * gain_step
        change_1 = change_2 - gain_1 * change_step
        gain_1 += change_2 * gain_step
        precision = 1 / variance
        weight -= gain_step * gain_step * precision
    work[STATE, 0] = state_0
    work[STATE, 1] = state_1
    return True


@compiled
def kalman(coefficients: Floats, order: Ints, y: Floats, delta: Floats, work: Floats, out: Floats) -> bool:
    """The ordinary filter, for series with gaps. The state ends with past values of y, which undo the differencing.

    `out` receives each one-step prediction and its variance. Gaps at the end of y are the forecast.
    """
    arma_size = expand(coefficients, order, work)
    if arma_size == 0:
        return False
    p = ar_degree(order)
    mean = mean_of(coefficients, order)
    size = arma_size + len(delta)
    # The state's covariance matrix, and the state itself in one more row, so that one loop moves both.
    moments = np.zeros((size + 1, size))
    moved = np.zeros((size + 1, size))
    psi = np.zeros(arma_size)
    with_y = np.zeros(size + 1)
    _start_moments(p, y[0], work, psi, moments)

    for t in range(len(y)):
        # Each row applied to y: the state's covariances with y, and last the prediction of y less the mean.
        for i in range(size + 1):
            total = moments[i, 0]
            for j in range(len(delta)):
                total += delta[j] * moments[i, arma_size + j]
            with_y[i] = total
        prediction = with_y[size] + mean
        variance = with_y[0]
        for j in range(len(delta)):
            variance += delta[j] * with_y[arma_size + j]
        out[MEANS, t] = prediction
        out[VARIANCES, t] = variance

        if not np.isnan(y[t]):
            for i in range(size + 1):
                correction = -with_y[i] if i < size else y[t] - prediction
                factor = correction / variance
                for j in range(size):
                    moments[i, j] += factor * with_y[j]
        _advance_moments(p, arma_size, mean, delta, work, psi, moments, moved)
    return True


@in_place
def _start_moments(p: int, first_value: float, work: Floats, psi: Floats, moments: Floats) -> None:
    """Fill in the psi weights, the ARMA state's stationary covariance, and a diffuse prior for the past values."""
    size = moments.shape[1]
    for i in range(len(psi)):
        psi[i] = work[MA, i - 1] if i else 1.0
        for j in range(min(i, p)):
            psi[i] += work[AR, j] * psi[i - 1 - j]
        for j in range(i + 1):
            covariance = moments[i - 1, j - 1] - psi[i - 1] * psi[j - 1] if j else work[GAMMA, i]
            moments[i, j] = covariance
            moments[j, i] = covariance
    for i in range(len(psi), size):
        moments[i, i] = DIFFUSE
        moments[size, i] = first_value


@inlined
def _advance_moments(
    p: int, arma_size: int, mean: float, delta: Floats, work: Floats, psi: Floats, moments: Floats, moved: Floats
) -> None:
    """Move on one period: the state a becomes Ta, and its covariance P becomes TPT' + psi psi'.

    Each of two passes applies T to the rows and transposes the result. The state moves in the first alone.
    """
    size = arma_size + len(delta)
    for second_pass in range(2):
        for i in range(size + 1 - second_pass):
            for j in range(size - 1):
                moved[i, j] = moments[i, j + 1]
            entering = 0.0
            for j in range(p):
                entering += work[AR, j] * moments[i, arma_size - 1 - j]
            level = moments[i, 0] + (mean if i == size else 0.0)
            for j in range(len(delta)):
                level += delta[j] * moments[i, arma_size + j]
                moved[i, arma_size + j] = moments[i, arma_size + j - 1]
            moved[i, arma_size - 1] = entering
            if size > arma_size:
                moved[i, arma_size] = level
        for i in range(size):
            moments[size, i] = moved[size, i]
            for j in range(size):
                shock = psi[i] * psi[j] if second_pass and i < arma_size and j < arma_size else 0.0
                moments[i, j] = moved[j, i] + shock
