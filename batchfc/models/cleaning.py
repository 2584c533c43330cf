"""Takes one-off events out of a series before it is fitted, so that they are neither repeated nor feared for years."""

from typing import NamedTuple

import numpy as np

from batchfc.arrays import Floats

from . import kernels
from .base import History

SIGMAS = 5.0
FEWEST = 16


class Cleaned(NamedTuple):
    y: Floats
    shifted_at: int = -1
    """The position of the last lasting shift, or -1."""
    doubt: float = 0.0
    """The size of a jump in the last period, which may turn out to be a spike or a shift."""


def clean(data: History, sticky: bool = False) -> Cleaned:
    """A sticky series, such as a price, moves only by jumps, so it loses its spikes but keeps its shifts."""
    season, n = data.season, len(data.y)
    if n < max(FEWEST, 2 * season):
        return Cleaned(data.y)
    z, in_logs = data.filled / data.scale, False
    found = kernels.cleaning.surprises(z, season)
    if data.positive:
        logs = kernels.cleaning.surprises(np.log(z), season)
        # Whichever scale leaves the smaller surprises, allowing for the Jacobian, is the one on which events add.
        floor = 0.1 * np.abs(found[0]).mean() + 1e-12
        level = np.sqrt(z[1:] * z[:-1])
        if np.log((np.abs(logs[0, 1:]) * level + floor) / (np.abs(found[0, 1:]) + floor)).mean() < 0:
            z, found, in_logs = np.log(z), logs, True
    sizes = np.sort(np.abs(found[0, 1:]))
    # Large changes that come often belong to the series.
    limit = max(SIGMAS * sizes[int(0.8 * len(sizes))] / 1.28, 2 * sizes[-5 - n // 20], 1e-3)
    if sizes[-1] <= limit:
        return Cleaned(data.y)
    shifted_at, doubt = kernels.cleaning.repair(z, found, limit, max(3, season + season // 4), sticky)
    y = (np.exp(z) if in_logs else z) * data.scale
    if data.observed.min() >= 0:
        y = np.maximum(y, 0)
    doubt = data.y[-1] * (1 - np.exp(-doubt)) if in_logs else doubt * data.scale
    return Cleaned(np.where(np.isnan(data.y), np.nan, y), shifted_at, abs(float(doubt)))
