"""The drift detectors: a limit on single errors, and a two-sided CUSUM (Page, 1954) for sustained bias.

They keep no state. Each run goes over the recent errors again, so a corrected actual clears its alert.
Every table is by series and period, and errors are in standard deviations. A period without one changes nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batchfc.domain.alerts import BIAS, SUDDEN_MISS, Limits
from batchfc.evaluation.one_step import OneStep
from batchfc.util.arrays import Bools, Floats, Ints, ratio

# A sudden miss is over when this many errors in a row are smaller than this.
CALM_PERIODS = 2
CALM_ERROR = 2.0

# The CUSUM's k: half of the shift that it is tuned to, which is one standard deviation.
ALLOWANCE = 0.5
# No error counts for more, so that one wild period is a sudden miss and not bias too.
MAX_ERROR = 3.0
# The sums stop this far above the limit, so that an alert resolves soon after the errors do, however large they were.
MAX_OVERSHOOT = 1.0
# Bias is over when both sums are under this share of the limit.
CLEAR_SHARE = 0.5
# What an intermittent series' lower sum gains for each sale that was expected and did not come.
EVIDENCE_PER_MISSED_SALE = 0.6


class Signals(NamedTuple):
    """What a detector says at each period."""

    alarm: Bools
    clear: Bools
    since: Ints
    """The column at which the evidence for an alarm begins."""


class Episode(NamedTuple):
    """From an alarm to the all-clear. Positions are columns of the one-step tables."""

    rule: str
    row: int
    since: int
    """Where the evidence begins."""
    start: int
    """The period that set it off."""
    end: int | None
    """The period that resolved it."""


def episodes(errors: OneStep, limits: Limits) -> Iterator[Episode]:
    is_intermittent = errors.mean_sale > 0
    yield from episodes_of(SUDDEN_MISS, sudden_misses(errors.z, limits.miss))
    yield from episodes_of(BIAS, cusum(_evidence_of_bias(errors), limits.cusum, is_intermittent))


def sudden_misses(z: Floats, limit: float) -> Signals:
    size = np.abs(z)
    clear = np.zeros(z.shape, dtype=bool)
    calm_periods = np.zeros(len(z), dtype=int)
    for t in range(z.shape[1]):
        calm_periods[size[:, t] < CALM_ERROR] += 1
        calm_periods[size[:, t] >= CALM_ERROR] = 0
        clear[:, t] = calm_periods >= CALM_PERIODS
    columns = np.broadcast_to(np.arange(z.shape[1]), z.shape)
    return Signals(alarm=size > limit, clear=clear, since=columns)


def cusum(z: Floats, limit: float, is_intermittent: Bools) -> Signals:
    """The upper sum gathers errors above the allowance, and the lower one those below minus the allowance."""
    alarm = np.zeros(z.shape, dtype=bool)
    clear = np.zeros(z.shape, dtype=bool)
    since = np.zeros(z.shape, dtype=int)
    upper: Floats = np.zeros(len(z))
    lower: Floats = np.zeros(len(z))
    upper_since = np.zeros(len(z), dtype=int)
    lower_since = np.zeros(len(z), dtype=int)
    for t, error in enumerate(z.T):
        upper_since[upper == 0] = t
        lower_since[lower == 0] = t
        upper = _next_sum(upper, error, limit)
        lower = _next_sum(lower, -error, limit)
        # One sale shows that an intermittent series has not stopped selling.
        lower[is_intermittent[:, t] & (error >= 0)] = 0
        larger = np.maximum(upper, lower)
        alarm[:, t] = larger > limit
        clear[:, t] = larger < CLEAR_SHARE * limit
        since[:, t] = np.where(upper >= lower, upper_since, lower_since)
    return Signals(alarm, clear, since)


def _next_sum(previous: Floats, error: Floats, limit: float) -> Floats:
    moved = np.clip(previous + error - ALLOWANCE, 0, limit + MAX_OVERSHOOT)
    return np.where(np.isnan(error), previous, moved)


def _evidence_of_bias(errors: OneStep) -> Floats:
    """The clipped errors. An intermittent series runs low only by the sales that were expected and did not come."""
    z = np.clip(errors.z, -MAX_ERROR, MAX_ERROR)
    expected_sales = ratio(errors.forecast, errors.mean_sale)
    without_sale = -ALLOWANCE - EVIDENCE_PER_MISSED_SALE * expected_sales
    of_intermittent = np.where(errors.actuals.values == 0, without_sale, np.maximum(z, 0))
    evidence = np.where((errors.mean_sale > 0) & ~np.isnan(z), of_intermittent, z)
    return np.where(_overlaps_the_one_before(errors), np.nan, evidence)


def _overlaps_the_one_before(errors: OneStep) -> Bools:
    """A later step's error repeats much of the step before it, so adding both would count that twice."""
    follows_an_error = np.zeros(errors.z.shape, dtype=bool)
    follows_an_error[:, 1:] = ~np.isnan(errors.z[:, :-1])
    return follows_an_error & (errors.step > 1)


def episodes_of(rule: str, signals: Signals) -> Iterator[Episode]:
    """Further alarms before the all-clear belong to the same episode."""
    for row in np.flatnonzero(signals.alarm.any(axis=1)).tolist():
        start = _first_true(signals.alarm[row], 0)
        while start is not None:
            end = _first_true(signals.clear[row], start + 1)
            yield Episode(rule, row, int(signals.since[row, start]), start, end)
            start = None if end is None else _first_true(signals.alarm[row], end)


def _first_true(flags: Bools, begin: int) -> int | None:
    """Its position, from `begin` on."""
    rest = flags[begin:]
    return begin + int(rest.argmax()) if rest.any() else None
