"""Seasonal adjustment for the methods that have no season of their own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.util.arrays import Floats

NORMAL_90_PERCENT = 1.645
# A season that explains this share of the detrended variance counts even if the test misses it.
MIN_PLAIN_STRENGTH = 0.6
# How much each season weighs beside the next in the seasonal indices, unless a setting says otherwise.
SEASON_MEMORY = 0.8


def seasonal_kind(data: History) -> str:
    """Whether the series' season is "none", "additive" or "multiplicative"."""
    if not _is_seasonal(data):
        return "none"
    return "multiplicative" if data.positive else "additive"


def _is_seasonal(data: History) -> bool:
    """The test of Assimakopoulos and Nikolopoulos (2000): is the autocorrelation at one season significant at 90%?"""
    season = data.usable_season
    if season == 1:
        return False
    covariances = kernels.seasons.autocovariances(data.filled / data.scale, season)
    if covariances[0] <= 1e-20:
        return False
    acf = covariances[1:] / covariances[0]
    standard_error = np.sqrt((1 + 2 * acf[:-1] @ acf[:-1]) / len(data.y))
    if abs(acf[-1]) > NORMAL_90_PERCENT * standard_error:
        return True
    # A trend inflates the test's standard error until it misses even a plain season.
    return kernels.seasons.seasonal_strength(data.y, season) >= MIN_PLAIN_STRENGTH


@dataclass(frozen=True)
class Adjusted:
    """A series without its season, and what puts the season back into each step of a forecast."""

    y: Floats
    factor: Floats | float = 1.0
    offset: Floats | float = 0.0

    def restore(self, path: Floats) -> Floats:
        return path * self.factor + self.offset


def adjust(data: History, kind: str, discount: float = 1.0) -> Adjusted:
    """Classical seasonal adjustment, in which each season weighs `discount` times the one after it."""
    season = data.usable_season
    if kind == "none" or season == 1:
        return Adjusted(data.y)
    n = len(data.y)
    multiplicative = kind == "multiplicative" and data.positive
    indices = kernels.seasons.seasonal_indices(data.y, season, multiplicative, discount)
    cycle = indices[np.arange(n + data.horizon) % season]
    if multiplicative:
        return Adjusted(data.y / cycle[:n], factor=cycle[n:])
    return Adjusted(data.y - cycle[:n], offset=cycle[n:])


def without_season(data: History) -> Floats:
    """For stationarity tests, which would mistake a season for a unit root."""
    adjusted = adjust(data, "additive")
    return History(adjusted.y, horizon=1).filled


class SeasonalProfile(NamedTuple):
    means: Floats
    """The mean at each position of the season, less the overall mean."""
    signal: float
    """The share of their variance that is not noise."""


def profile(y: Floats, season: int) -> SeasonalProfile:
    """A one-way analysis of variance by position in the season."""
    seen = ~np.isnan(y)
    positions = np.flatnonzero(seen) % season
    centred = y[seen] - y[seen].mean()
    counts = np.bincount(positions, minlength=season)
    means = np.bincount(positions, centred, season) / np.maximum(counts, 1)
    squares_between = counts @ means**2
    if not squares_between > 0:
        return SeasonalProfile(means, 0.0)
    variance_within = (centred @ centred - squares_between) / max(len(centred) - season, 1)
    noise_share = (season - 1) * variance_within / squares_between
    return SeasonalProfile(means, max(0.0, 1 - noise_share))
