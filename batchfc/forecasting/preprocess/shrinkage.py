"""Ridge regression beside a trend and a season, in which each group of regressors earns its own penalty."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .whitening import ObservedTable

# How often the errors' persistence and the rows' weights are estimated.
FITTING_ROUNDS = 3
# An error of more than this many standard deviations counts for less.
HUBER = 2.5
SD_PER_MEAN_ABSOLUTE_ERROR = 1.2

PENALTY_UPDATES = 10
UPDATES_AFTER_DROPPING = 3
# Penalties, as multiples of a group's mean sum of squares.
FIRST_PENALTY = 0.01
MIN_PENALTY = 1e-8
MAX_PENALTY = 1e8
# Shares of a coefficient that survive shrinking. At a t-value of t the share is 1 - 1/t^2.
USELESS = 0.5
NEGLIGIBLE = 0.002


class Estimate(NamedTuple):
    coefficients: Floats
    log_error: float
    """Of the mean absolute error, with a charge for each coefficient used."""


class _Shrunk(NamedTuple):
    coefficients: Floats
    kept: Floats
    """The share of each that survived shrinking. Their sum is the effective number of coefficients."""


class _Problem(NamedTuple):
    """The sums of squares and products of the columns that are still in the regression."""

    xx: Floats
    xy: Floats
    yy: float
    groups: Ints
    size: Floats
    """The mean sum of squares in each one's group."""
    freedom: int


def trend_basis(n: int, spacing: int) -> Floats:
    """Columns whose combinations are the lines that may bend every `spacing` periods."""
    segments = max(1, round(n / spacing))
    positions = np.linspace(0, segments, n)
    distances_to_knots = np.abs(positions - np.arange(segments + 1)[:, None])
    return np.maximum(1 - distances_to_knots, 0).T


def estimate(z: Floats, x: Floats, groups: Ints, min_t: Floats, nuisance: Floats, most_persistence: float) -> Estimate:
    """The effects of the columns of `x` on `z`, beside `nuisance` columns that are not shrunk.

    Columns in one of the `groups` share a penalty, and one with a `min_t` stays only if it reaches that. Errors are
    AR(1), with a coefficient of up to `most_persistence`, and heavy-tailed: Prais–Winsten with Huber weights.
    """
    table = ObservedTable([*x.T, *nuisance.T, z], ~np.isnan(z))
    observations = table.values.shape[1]
    k = x.shape[1]
    freedom = max(observations - nuisance.shape[1], 1)

    rho = most_persistence / 2
    weights: Floats = np.ones(observations)
    for _ in range(FITTING_ROUNDS):
        gram = table.gram(rho, weights)
        on_nuisance = _regress_on_nuisance(gram, k)
        without_nuisance = gram - gram[:, k:-1] @ on_nuisance
        shrunk = _evidence_ridge(without_nuisance, k, groups, min_t, freedom)

        nuisance_coefficients = on_nuisance[:, -1] - on_nuisance[:, :k] @ shrunk.coefficients
        # The table's last variable is z.
        errors = np.concatenate([shrunk.coefficients, nuisance_coefficients, [-1]]) @ table.values
        shocks = table.whiten(errors, rho)
        weights = _huber_weights(shocks)
        rho = table.persistence(errors, most_persistence)
    charge = float(shrunk.kept.sum()) / observations
    return Estimate(shrunk.coefficients, float(np.log(np.abs(shocks).mean() + 1e-12) + charge))


def error_sd(errors: Floats) -> float:
    """A standard deviation that outliers move less."""
    return SD_PER_MEAN_ABSOLUTE_ERROR * float(np.abs(errors).mean()) + 1e-12


def _regress_on_nuisance(gram: Floats, k: int) -> Floats:
    """The coefficients of each column on the nuisance columns, which lie between the first k and the last."""
    nuisance = gram[k:-1, k:-1]
    jitter = 1e-9 * np.trace(nuisance) / len(nuisance)
    return np.linalg.solve(nuisance + jitter * np.eye(len(nuisance)), gram[k:-1])


def _huber_weights(shocks: Floats) -> Floats:
    return np.minimum(1, HUBER * error_sd(shocks) / np.maximum(np.abs(shocks), 1e-300))


def _evidence_ridge(gram: Floats, k: int, groups: Ints, min_t: Floats, freedom: int) -> _Shrunk:
    """MacKay's (1992) updates. A clear effect keeps its whole size, and one that is mere noise goes to zero."""
    xx = gram[:k, :k]
    xy = gram[:k, -1]
    yy = gram[-1, -1]
    group_means = np.bincount(groups, np.diag(xx)) / np.bincount(groups).clip(1)
    size = np.maximum(group_means, 1e-9)[groups]
    penalty = FIRST_PENALTY * size
    coefficients = np.zeros(k)
    kept = np.zeros(k)
    active = np.arange(k)
    updates = PENALTY_UPDATES
    while len(active):
        among = np.ix_(active, active)
        problem = _Problem(xx[among], xy[active], yy, groups[active], size[active], freedom)
        shrunk, penalty = _update_penalties(problem, penalty, updates)
        weak = (1 - shrunk.kept) * min_t[active] ** 2 > 1
        if not weak.any():
            coefficients[active] = np.where(shrunk.kept < NEGLIGIBLE, 0, shrunk.coefficients)
            kept[active] = shrunk.kept
            break
        # Neighbouring lags can share one effect, so only the plainly useless go together.
        stays = ~weak | (shrunk.kept > max(shrunk.kept[weak].min(), USELESS))
        active = active[stays]
        penalty = penalty[stays]
        updates = UPDATES_AFTER_DROPPING
    return _Shrunk(coefficients, kept)


def _update_penalties(problem: _Problem, penalty: Floats, updates: int) -> tuple[_Shrunk, Floats]:
    xx, xy, yy, groups, size, freedom = problem
    for _ in range(updates):
        inverse = np.linalg.inv(xx + np.diag(penalty))
        coefficients = inverse @ xy
        kept = 1 - penalty * np.diag(inverse)
        explained = float(coefficients @ (2 * xy - xx @ coefficients))
        squares = max(yy - explained, 1e-12 * yy, 1e-300)
        noise = squares / max(freedom - float(kept.sum()), 1)

        kept_by_group = np.bincount(groups, kept).clip(1e-9)
        squares_by_group = np.bincount(groups, coefficients**2) + 1e-300 + 1e-30 * noise
        wanted = noise * kept_by_group / squares_by_group
        penalty = np.clip(wanted[groups], MIN_PENALTY * size, MAX_PENALTY * size)
    return _Shrunk(coefficients, kept), penalty
