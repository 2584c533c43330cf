"""Seasonal adjustment for the methods that have no season of their own."""

from dataclasses import dataclass

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.util.arrays import Floats


def seasonal_kind(data: History) -> str:
    """The test of Assimakopoulos and Nikolopoulos (2000): is the autocorrelation at one season significant at 90%?"""
    season = data.usable_season
    covariances = kernels.seasons.autocovariances(data.filled / data.scale, season)
    if season == 1 or covariances[0] <= 1e-20:
        return "none"
    acf = covariances[1:] / covariances[0]
    significant = abs(acf[-1]) > 1.645 * np.sqrt((1 + 2 * acf[:-1] @ acf[:-1]) / len(data.y))
    # A trend inflates the test's standard error until it misses even a plain season.
    if not significant and kernels.seasons.seasonal_strength(data.y, season) < 0.6:
        return "none"
    return "multiplicative" if data.positive else "additive"


@dataclass(frozen=True)
class Adjusted:
    y: Floats
    factor: Floats | float = 1.0
    offset: Floats | float = 0.0

    def restore(self, path: Floats) -> Floats:
        return path * self.factor + self.offset


def adjust(data: History, kind: str, discount: float = 1.0) -> Adjusted:
    n, season = len(data.y), data.usable_season
    if kind == "none" or season == 1:
        return Adjusted(data.y)
    multiplicative = kind == "multiplicative" and data.positive
    indices = kernels.seasons.seasonal_indices(data.y, season, multiplicative, discount)
    cycle = indices[np.arange(n + data.horizon) % season]
    if multiplicative:
        return Adjusted(data.y / cycle[:n], factor=cycle[n:])
    return Adjusted(data.y - cycle[:n], offset=cycle[n:])


def without_season(data: History) -> Floats:
    """For stationarity tests, which would mistake a season for a unit root."""
    return History(adjust(data, "additive").y, 1).filled


def profile(y: Floats, season: int) -> tuple[Floats, float]:
    """The mean at each position of the season, less the overall mean, and the share of that which is not noise."""
    positions, seen = np.arange(len(y)) % season, ~np.isnan(y)
    centred = y[seen] - y[seen].mean()
    counts = np.bincount(positions[seen], minlength=season)
    means = np.bincount(positions[seen], centred, season) / np.maximum(counts, 1)
    between = counts @ means**2
    within = (centred @ centred - between) / max(len(centred) - season, 1)
    return means, max(0.0, 1 - (season - 1) * within / between) if between > 0 else 0.0
