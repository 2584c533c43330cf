"""Takes one-off events out of a series before it is fitted, so that they are neither repeated nor feared for years."""

import math
from typing import NamedTuple

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.util.arrays import Floats

SIGMAS = 5.0
FEWEST = 16


class Cleaned(NamedTuple):
    y: Floats
    shifted_at: int = -1
    """The position of the last lasting shift, or -1."""
    doubt: float = 0.0
    """The size of a jump in the last period, which may turn out to be a spike or a shift."""


def _surprises(z: Floats, season: int) -> tuple[Floats, Floats]:
    found = kernels.cleaning.surprises(z, season)
    return found, np.sort(np.abs(found[0, 1:]))


def _limit(sizes: Floats) -> float:
    """Large changes that come often belong to the series."""
    return max(SIGMAS * sizes[int(0.8 * len(sizes))] / 1.28, 2 * sizes[-5 - len(sizes) // 20], 1e-3)


def _typical(sizes: Floats) -> float:
    return float(np.minimum(sizes, _limit(sizes)).sum())


def clean(data: History, sticky: bool = False) -> Cleaned:
    """A sticky series, such as a price, moves only by jumps, so it loses its spikes but keeps its shifts."""
    season, n = data.season, len(data.y)
    if n < max(FEWEST, 2 * season):
        return Cleaned(data.y)
    z, in_logs = data.filled / data.scale, False
    found, sizes = _surprises(z, season)
    if data.positive:
        logs = np.log(z)
        found_in_logs, sizes_in_logs = _surprises(logs, season)
        # Whichever scale leaves the smaller surprises, allowing for the Jacobian, is the one on which events add.
        if _typical(sizes_in_logs) * math.exp(logs.sum() / n) < _typical(sizes):
            z, found, sizes, in_logs = logs, found_in_logs, sizes_in_logs, True
    limit = _limit(sizes)
    if sizes[-1] <= limit:
        return Cleaned(data.y)
    shifted_at, doubt = kernels.cleaning.repair(z, found, limit, max(3, season + season // 4), sticky, in_logs)
    y = (np.exp(z) if in_logs else z) * data.scale
    if data.observed.min() >= 0:
        y = np.maximum(y, 0)
    doubt = data.y[-1] * (1 - np.exp(-doubt)) if in_logs else doubt * data.scale
    return Cleaned(np.where(np.isnan(data.y), np.nan, y), shifted_at, abs(float(doubt)))
