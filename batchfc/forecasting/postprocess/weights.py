"""How much each member weighs in the blend.

Members weigh the same, but for the boosted trees of the default ensemble for four-weekly and finer data. Those are
far ahead of the others on most businesses' data, and far behind on smooth series, so the dataset's own errors set
their share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.panel import Actuals
from batchfc.forecasting.checkpoint import Unblended
from batchfc.forecasting.spec import BOOSTED
from batchfc.util.arrays import Bools, Floats, mean_of_known, ratio

# Before any errors are known, the trees get this share once they have plenty to learn from, and half of it with this
# many observations.
MAX_PRIOR_SHARE = 0.85
OBSERVATIONS_FOR_HALF_THE_SHARE = 500
# They know little of a series in its first periods.
OWN_OBSERVATIONS_FOR_HALF_THE_SHARE = 3

# With this many series, trees that have the larger share prevail where they are far from the others, in spreads.
MIN_SIBLINGS = 10
MIN_SHARE_TO_PREVAIL = 0.5
NO_CONFLICT = 3
SURE_CONFLICT = 6

MAX_SHARE = 0.95
CANDIDATE_SHARES = np.linspace(0, MAX_SHARE, 20)
# The prior's Laplace scale: a share that is this much further from it needs e times the likelihood.
PRIOR_SCALE = 0.15
# The errors of n actuals, neighbours in time or in the dataset, count as n to this power of independent ones.
INDEPENDENCE_EXPONENT = 0.7
# In a series' mean errors. A shock that every member missed says nothing of their merits.
MAX_SCALED_ERROR = 20


class Shares(NamedTuple):
    """Of the boosted trees. None where all members weigh the same."""

    regular: float | None = None
    intermittent: float | None = None
    has_siblings: bool = False


def member_weights(forecast: Unblended, shares: Shares) -> Floats:
    """By series, model and step."""
    batch = forecast.batch
    weights = np.repeat(forecast.is_used[:, :, None], batch.steps, axis=2).astype(float)
    if shares.regular is None or shares.intermittent is None:
        return weights
    column = batch.models.index(BOOSTED)
    is_other = forecast.is_used.copy()
    is_other[:, column] = False
    others = is_other.sum(axis=1, keepdims=True)

    length = batch.profile("length")
    share = np.where(batch.profile("intermittent"), shares.intermittent, shares.regular)
    share = share * length / (length + OWN_OBSERVATIONS_FOR_HALF_THE_SHARE)
    if shares.has_siblings and shares.regular > MIN_SHARE_TO_PREVAIL:
        share = share + (MAX_SHARE - share).clip(0) * _conflict(forecast, is_other)
    weights[:, column] *= np.where(others > 0, others * share / (1 - share), 1)
    return weights


def _conflict(forecast: Unblended, is_other: Bools) -> Floats:
    """From 0 to 1: how sure it is that either the trees or the others have missed something, such as a peak.

    Halfway between them is then wrong for certain, and the trees have the evidence of the series' siblings.
    """
    batch = forecast.batch
    of_others = mean_of_known(np.where(is_other[:, :, None], batch.points, np.nan), axis=1)
    spreads_apart = np.nan_to_num(ratio(np.abs(batch.point(BOOSTED) - of_others), batch.spread))
    return np.where(batch.profile("intermittent"), 0, np.interp(spreads_apart, [NO_CONFLICT, SURE_CONFLICT], [0, 1]))


class Record:
    """The errors of the boosted trees and of the other members' mean, where both forecast a regular series."""

    def __init__(self, batches: Sequence[ForecastBatch], actuals: Actuals, members: Sequence[str]) -> None:
        columns = [np.empty((5, 0))]
        for batch in batches:
            others = [batch.models.index(name) for name in members if name != BOOSTED and name in batch.models]
            if BOOSTED not in batch.models or not others:
                continue
            actual = actuals.beside(batch)
            of_trees = batch.point(BOOSTED) - actual
            of_others = mean_of_known(batch.points[:, others], axis=1) - actual
            cells = np.nonzero(np.isfinite(of_trees + of_others) & ~batch.profile("intermittent"))
            rows, steps = cells
            where = [actuals.rows(batch)[rows], steps, batch.targets[cells]]
            columns.append(np.array([*where, of_trees[cells], of_others[cells]]))
        rows, steps, targets, self._of_trees, self._of_others = np.concatenate(columns, axis=1)
        self._has_siblings = len(actuals.series) >= MIN_SIBLINGS
        self._steps = steps.astype(int)
        self._targets = targets.astype(int)
        self._rows = rows.astype(int)
        self._actuals = self._targets * len(actuals.series) + self._rows

    def shares(self, cutoff: int, memory: int, observations: int) -> Shares:
        """From the errors known at a cutoff. Absolute errors would reward low forecasts of intermittent series."""
        prior = MAX_PRIOR_SHARE * observations / (observations + OBSERVATIONS_FOR_HALF_THE_SHARE)
        known = np.flatnonzero((self._targets <= cutoff) & (self._targets > cutoff - memory))
        if not len(known):
            return Shares(prior, prior, self._has_siblings)
        steps = self._steps[known]
        # There are many more one-step errors than others, but every step counts alike.
        weights = 1 / np.bincount(steps)[steps]
        # So does every series, whatever the size of its errors.
        rows = self._rows[known]
        sizes = (np.abs(self._of_trees[known]) + np.abs(self._of_others[known])) / 2
        scale = ratio(np.bincount(rows, sizes), np.bincount(rows))[rows]
        of_others = np.nan_to_num(ratio(self._of_others[known], scale))
        gain = np.nan_to_num(ratio(self._of_trees[known], scale)) - of_others
        losses = np.array(
            [weights @ np.minimum(np.abs(of_others + share * gain), MAX_SCALED_ERROR) for share in CANDIDATE_SHARES]
        )
        count = len(np.unique(self._actuals[known])) ** INDEPENDENCE_EXPONENT
        # For Laplace errors, the log-likelihood is -n log(mean absolute error).
        log_likelihood = -count * np.log(losses + np.finfo(float).tiny)
        log_posterior = log_likelihood - np.abs(CANDIDATE_SHARES - prior) / PRIOR_SCALE
        posterior = np.exp(log_posterior - log_posterior.max())
        # Rounded, so that the last bits do not depend on the order of the series.
        return Shares(round(float(posterior @ CANDIDATE_SHARES / posterior.sum()), 3), prior, self._has_siblings)
