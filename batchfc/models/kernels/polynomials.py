"""The polynomials of a seasonal ARMA model: their stationarity, their products and the autocovariances that they imply.

`order` is (p, q, P, Q, season). Coefficients come in four blocks (ar, ma, seasonal ar, seasonal ma), followed by the
mean of the differenced series. MA terms carry a plus sign.
"""

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .jit import compiled, in_place, inlined

# Positions in `order`. The first four also number the blocks of coefficients.
P, Q, SEASONAL_P, SEASONAL_Q, SEASON = range(5)
BLOCKS = 4

# Rows of the workspace. AR and MA hold the multiplied-out polynomials, and GAMMA the autocovariances.
WORKSPACE_ROWS = 10
AR, MA, GAMMA, STATE, GAIN, CHANGE, SCRATCH, PARTIAL, COEFFICIENTS, VARIANCE = range(WORKSPACE_ROWS)


@inlined
def ar_degree(order: Ints) -> int:
    return order[P] + order[SEASONAL_P] * order[SEASON]


@inlined
def ma_degree(order: Ints) -> int:
    return order[Q] + order[SEASONAL_Q] * order[SEASON]


@inlined
def mean_of(coefficients: Floats, order: Ints) -> float:
    return coefficients[order[P] + order[Q] + order[SEASONAL_P] + order[SEASONAL_Q]]


@compiled
def workspace(order: Ints, n: int) -> Floats:
    """Room for all that one evaluation of the likelihood needs, so that a search allocates nothing."""
    width = max(n, 2 * (ar_degree(order) + ma_degree(order)) + 4)
    return np.zeros((WORKSPACE_ROWS, width))


@in_place
def from_partials(x: Floats, order: Ints, out: Floats) -> None:
    """Turn partial autocorrelations into coefficients, by the Durbin–Levinson recursion.

    Those within (-1, 1) give just the stationary, invertible models.
    """
    first = 0
    for block in range(BLOCKS):
        for k in range(order[block]):
            partial = x[first + k]
            for j in range((k + 1) // 2):
                left = out[first + j]
                right = out[first + k - 1 - j]
                out[first + j] = left - partial * right
                out[first + k - 1 - j] = right - partial * left
            out[first + k] = partial
        is_ma = block % 2 == 1
        if is_ma:
            for k in range(order[block]):
                out[first + k] = -out[first + k]
        first += order[block]
    out[first] = x[first]


@in_place
def step_down(ar: Floats, size: int) -> bool:
    """Turn AR coefficients into partial autocorrelations, in place. False if they are not stationary."""
    for k in range(size - 1, -1, -1):
        partial = ar[k]
        if not abs(partial) < 1:
            return False
        scale = 1 / (1 - partial * partial)
        for j in range((k + 1) // 2):
            left = ar[j]
            right = ar[k - 1 - j]
            ar[j] = (left + partial * right) * scale
            ar[k - 1 - j] = (right + partial * left) * scale
    return True


@in_place
def roots_outside(coefficients: Floats, order: Ints, radius: float, scratch: Floats) -> bool:
    """Whether the roots of all four polynomials lie outside a circle of this radius."""
    first = 0
    for block in range(BLOCKS):
        is_ma = block % 2 == 1
        factor = -1.0 if is_ma else 1.0
        for k in range(order[block]):
            factor *= radius
            scratch[k] = coefficients[first + k] * factor
        if not step_down(scratch, order[block]):
            return False
        first += order[block]
    return True


@in_place
def expand(coefficients: Floats, order: Ints, work: Floats) -> int:
    """Fill the workspace's AR, MA and GAMMA rows. Returns the state's size, or 0 if the model is not stationary."""
    p = ar_degree(order)
    q = ma_degree(order)
    size = max(p, q + 1)
    _multiply_out(coefficients, order, size, work)
    if not _ar_autocovariances(p, size + q, work):
        return 0
    _arma_autocovariances(q, size, work)
    return size


@in_place
def _multiply_out(coefficients: Floats, order: Ints, size: int, work: Floats) -> None:
    """Multiply the plain polynomial by the seasonal one, first on the AR side and then on the MA side."""
    season = order[SEASON]
    for side in range(AR, MA + 1):
        first_plain = side * order[P]
        first_seasonal = order[P] + order[Q] + side * order[SEASONAL_P]
        sign = 1 if side == MA else -1
        for i in range(size + 1):
            work[side, i] = coefficients[first_plain + i] if i < order[P + side] else 0.0
        for j in range(order[SEASONAL_P + side]):
            seasonal = coefficients[first_seasonal + j]
            lag = (j + 1) * season
            work[side, lag - 1] += seasonal
            for i in range(order[P + side]):
                work[side, lag + i] += sign * seasonal * coefficients[first_plain + i]


@in_place
def _ar_autocovariances(p: int, lags: int, work: Floats) -> bool:
    """Put the AR part's autocovariances in SCRATCH, by Levinson's recursion. False if it is not stationary."""
    for i in range(p):
        work[PARTIAL, i] = work[AR, i]
    if not step_down(work[PARTIAL], p):
        return False
    variance = 1.0
    for i in range(p):
        variance /= 1 - work[PARTIAL, i] ** 2
    work[SCRATCH, 0] = variance
    for k in range(lags):
        partial = work[PARTIAL, k] if k < p else 0.0
        total = partial * variance
        for j in range(min(k, p)):
            total += work[PARTIAL, j] * work[SCRATCH, k - j]
        work[SCRATCH, k + 1] = total
        variance *= 1 - partial * partial
        if k < p:
            for j in range((k + 1) // 2):
                left = work[PARTIAL, j]
                right = work[PARTIAL, k - 1 - j]
                work[PARTIAL, j] = left - partial * right
                work[PARTIAL, k - 1 - j] = right - partial * left
    return True


@in_place
def _arma_autocovariances(q: int, size: int, work: Floats) -> None:
    """Convolve the AR part's autocovariances with the MA part's, which gives the model's at unit variance."""
    for lag in range(size + 1):
        work[GAMMA, lag] = 0.0
    for gap in range(q + 1):
        weight = work[MA, gap - 1] if gap else 1.0
        for i in range(q - gap):
            weight += work[MA, i] * work[MA, i + gap]
        if weight == 0:
            continue
        for lag in range(size + 1):
            mirrored = work[SCRATCH, abs(lag - gap)] if gap else 0.0
            work[GAMMA, lag] += weight * (work[SCRATCH, lag + gap] + mirrored)
