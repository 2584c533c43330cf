"""The drift detectors: a limit on single errors, and a two-sided CUSUM (Page, 1954) for sustained bias.

They keep no state. Each run goes over the recent errors again, so a corrected actual clears its alert.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batchfc.domain.alerts import BIAS, SUDDEN_MISS, Limits
from batchfc.evaluation.one_step import OneStep
from batchfc.util.arrays import Bools, Floats

ALLOWANCE, CLIP = 0.5, 3.0
CALM, CALM_PERIODS = 2.0, 2


class Episode(NamedTuple):
    """Positions are columns of the one-step tables."""

    rule: str
    row: int
    since: int
    """Where the evidence begins."""
    start: int
    """The period that set it off."""
    end: int | None
    """The period that resolved it."""


def episodes(errors: OneStep, limits: Limits) -> Iterator[Episode]:
    z = errors.z
    yield from _episodes(
        SUDDEN_MISS, np.abs(z) > limits.miss, _calm(z), np.broadcast_to(np.arange(z.shape[1]), z.shape)
    )
    yield from _episodes(BIAS, *_cusum(errors, limits.cusum))


def _calm(z: Floats) -> Bools:
    run, calm = np.zeros(len(z)), np.zeros(z.shape, dtype=bool)
    for t, column in enumerate(np.abs(z).T):
        run = np.where(np.isnan(column), run, (run + 1) * (column < CALM))
        calm[:, t] = run >= CALM_PERIODS
    return calm


def _cusum(errors: OneStep, limit: float) -> tuple[Bools, Bools, np.ndarray]:
    z = np.clip(errors.z, -CLIP, CLIP)
    # One sale is never a drift, but each sale that was expected and did not come is a little evidence of one.
    with np.errstate(invalid="ignore", divide="ignore"):
        missed = np.where(
            errors.actuals.values == 0, -ALLOWANCE - 0.6 * errors.forecast / errors.sale, np.maximum(z, 0)
        )
    z = np.where((errors.sale > 0) & ~np.isnan(z), missed, z)
    sums, began = np.zeros((2, len(z))), np.zeros((2, len(z)), dtype=int)
    alarm, clear, since = np.zeros(z.shape, dtype=bool), np.zeros(z.shape, dtype=bool), np.zeros(z.shape, dtype=int)
    for t, column in enumerate(z.T):
        began[sums == 0] = t
        moved = sums + np.array([column, -column]) - ALLOWANCE
        moved[1, (errors.sale[:, t] > 0) & (column >= 0)] = 0
        # The cap lets an alert resolve soon after the errors do, however large they were.
        sums = np.where(np.isnan(column), sums, np.clip(moved, 0, limit + 1))
        alarm[:, t], clear[:, t] = sums.max(axis=0) > limit, sums.max(axis=0) < limit / 2
        since[:, t] = began[sums.argmax(axis=0), np.arange(len(z))]
    return alarm, clear, since


def _episodes(rule: str, alarm: Bools, clear: Bools, since: np.ndarray) -> Iterator[Episode]:
    for row in np.flatnonzero(alarm.any(axis=1)).tolist():
        t = 0
        while alarm[row, t:].any():
            start = t + int(alarm[row, t:].argmax())
            if not clear[row, start + 1 :].any():
                yield Episode(rule, row, int(since[row, start]), start, None)
                break
            t = start + 1 + int(clear[row, start + 1 :].argmax())
            yield Episode(rule, row, int(since[row, start]), start, t)
