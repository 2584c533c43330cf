"""Learns from a dataset's summed errors how far the errors of a forecast's steps move together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch, in_groups, stacked
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.names import COMBINED
from batchfc.domain.panel import Actuals
from batchfc.evaluation.distribution import Steps
from batchfc.evaluation.sums import KINDS_OF_SERIES, Correlation, Sum, calibrated_lengths
from batchfc.util.arrays import Floats, Ints, starts_of

from .calibration import MAX_ERRORS_PER_CUTOFF
from .errors import MIN_OBSERVATIONS, is_calm

# Before any errors are known, each pair of these is as likely as any other.
TRUSTS = (0, 0.33, 0.67, 1)
SHARES = (0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.25, 0.4, 0.7)
CANDIDATES = Correlation(*(grid.reshape(-1, 1) for grid in np.meshgrid(TRUSTS, SHARES)))
# Sums are scored as Student's t, so that one wild error does not set the result.
DEGREES_OF_FREEDOM = 8
# The evidence of a run counts this much for one that is twice or half as long.
NEIGHBOUR_WEIGHT = 0.3
# Of each length, from one forecast. The first steps matter most, as a lead time starts there.
MAX_RUNS = 2
DECIMALS = 3


class _Evidence(NamedTuple):
    """What the sums of one kind of series, over one run of steps from one cutoff, say of the candidates."""

    kind: int
    length: int
    cutoff: int
    last: int
    """The run's last period."""
    series_count: int
    log_likelihood: Floats
    """The mean over the series, by candidate."""


class SummedErrors:
    def __init__(self, batches: Sequence[ForecastBatch], actuals: Actuals, since: int) -> None:
        """The batches have their quantiles. Only runs that end in period `since` or later are judged."""
        stacks = map(stacked, in_groups(_to_judge(batches)))
        self._evidence = [found for stack in stacks for found in _evidence_of(stack, actuals, since)]

    def correlation(self, cutoff: Cutoff, memory: int, shocks: Ints) -> Floats:
        """As a batch has it, from the errors that were known at this cutoff."""
        known = [found for found in self._evidence if cutoff.period - memory < found.last <= cutoff.period]
        origins = np.array([found.cutoff for found in known])
        lasts = np.array([found.last for found in known])
        calm = list(compress(known, is_calm(shocks, origins, lasts)))

        lengths = calibrated_lengths(cutoff.steps)
        log_likelihood = np.zeros((KINDS_OF_SERIES, len(lengths), len(CANDIDATES.trust)))
        for kind, position in np.ndindex(KINDS_OF_SERIES, len(lengths)):
            alike = [found for found in calm if found.kind == kind and found.length == lengths[position]]
            if alike:
                log_likelihood[kind, position] = _pooled(alike)

        positions = np.arange(len(lengths))
        log_posterior = NEIGHBOUR_WEIGHT ** np.abs(positions[:, None] - positions) @ log_likelihood
        posterior = np.exp(log_posterior - log_posterior.max(axis=-1, keepdims=True))
        posterior /= posterior.sum(axis=-1, keepdims=True)
        # Rounded, so that the last bits do not depend on the order of the series.
        return np.stack([posterior @ values.ravel() for values in CANDIDATES]).round(DECIMALS)


def _pooled(alike: Sequence[_Evidence]) -> Floats:
    """Runs that overlap share most of their error, so they count only as far as they cover more periods."""
    counts = [found.series_count for found in alike]
    mean = np.average([found.log_likelihood for found in alike], axis=0, weights=counts)
    lasts = np.unique([found.last for found in alike])
    independent_runs = 1 + np.minimum(np.diff(lasts) / alike[0].length, 1).sum()
    return mean * independent_runs * min(np.mean(counts), MAX_ERRORS_PER_CUTOFF)


def _to_judge(batches: Sequence[ForecastBatch]) -> Iterator[ForecastBatch]:
    for batch in batches:
        is_judged = (batch.origins == batch.cutoff) & (batch.profiles["length"] >= MIN_OBSERVATIONS)
        if batch.steps > 1 and is_judged.any():
            yield replace(batch, models=[], points=batch.points[:, :0]).rows(is_judged)


def _evidence_of(stack: ForecastBatch, actuals: Actuals, since: int) -> Iterator[_Evidence]:
    """Each row's origin is its cutoff."""
    steps = Steps.of(stack, COMBINED)
    errors = np.where(steps.is_forecast, actuals.beside(stack) - steps.mean, np.nan)
    targets = stack.targets
    may_end_a_run = (targets >= since) & (targets <= actuals.last) & ~np.isnan(stack.combined)
    for length in calibrated_lengths(stack.steps):
        for stop in range(length, min(stack.steps, MAX_RUNS * length) + 1, length):
            rows = np.flatnonzero(may_end_a_run[:, stop - 1])
            run = slice(stop - length, stop)
            log_likelihood = _log_likelihood(steps.part(rows, run), errors[rows, run])
            is_judged = np.isfinite(log_likelihood).all(axis=0)
            for kind in range(KINDS_OF_SERIES):
                is_chosen = is_judged & (stack.profiles["intermittent"][rows] == kind)
                for cutoff, count, mean in _by_cutoff(stack.origins[rows][is_chosen], log_likelihood[:, is_chosen]):
                    yield _Evidence(kind, length, cutoff, cutoff + stop, count, mean)


def _by_cutoff(cutoffs: Ints, log_likelihood: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Each cutoff, how many series it has, and their mean by candidate. The series of a cutoff come together."""
    starts = np.flatnonzero(starts_of(cutoffs))
    counts = np.diff(starts, append=len(cutoffs))
    means = np.add.reduceat(log_likelihood, starts, axis=1) / counts
    return zip(cutoffs[starts].tolist(), counts.tolist(), means.T, strict=True)


def _log_likelihood(steps: Steps, errors: Floats) -> Floats:
    """Of the summed errors, by candidate and series. Steps without an actual are left out of the sum."""
    total = Sum(steps, np.isfinite(errors).astype(float))
    variance = total.variance(CANDIDATES.between_steps(total.by_persistence))
    with np.errstate(all="ignore"):
        squared = np.nansum(errors, axis=1) ** 2 / variance
        return -(np.log(variance) + (DEGREES_OF_FREEDOM + 1) * np.log1p(squared / (DEGREES_OF_FREEDOM - 2))) / 2
