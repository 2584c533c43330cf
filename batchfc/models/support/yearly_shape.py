"""A series that sells in part of the year, as a level for each season times one shape."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints

FITTING_ROUNDS = 4
# How much each season weighs beside the next in the shape.
SEASON_MEMORY = 0.7
# Until a season is well under way its sales say more about its timing than its size. So the level of the one before
# counts as if this share of a season had been sold at it.
PRIOR_SHARE = 0.06
# The standard deviations of the smoothing kernels that are tried, in days and at least in periods.
SMOOTHING_DAYS = (1.0, 2.0, 4.0, 7.0, 12.0)
MIN_SMOOTHING_PERIODS = 0.5
# A smaller gap between sales does not interrupt the season.
MAX_DAYS_WITHOUT_A_SALE = 14


class YearlyShape(NamedTuple):
    """`shape` and `seasons` run over the history and the horizon."""

    shape: Floats
    seasons: Ints
    """Counted from 0. Each begins in the depth of the off-season."""
    levels: Floats
    """Of the seasons that the history reaches."""
    total: float
    """Of the shape over a year."""


def yearly_shape(y: Floats, horizon: int, per_year: float) -> YearlyShape:
    """Levels and shape are estimated in turn, each as a ratio of sums, which suits counts and zeros alike."""
    places = round(per_year)
    years = (np.arange(len(y) + horizon) - len(y)) / per_year
    place = np.round(years * places).astype(int)
    seen = np.flatnonzero(~np.isnan(y))
    sales = np.maximum(y[seen], 0)
    seen_places = place[seen] % places

    totals = np.bincount(seen_places, sales, places).astype(float)
    depth = int(_around_the_year(totals, places / 8).argmin())
    seasons = (place - depth) // places
    seasons -= seasons[0]
    levels = np.ones(seasons[len(y) - 1] + 1)
    weights = SEASON_MEMORY ** (len(levels) - 1 - seasons[seen])
    sold = np.bincount(seen_places, weights * sales, places).astype(float)
    smoothing = None
    for _ in range(FITTING_ROUNDS):
        exposure = np.bincount(seen_places, weights * levels[seasons[seen]], places).astype(float)
        smoothing = smoothing or _best_smoothing(sold, exposure, per_year)
        shape = _smoothed(sold, exposure, smoothing, per_year)
        levels = _levels(sales, shape[seen_places], seasons[seen], len(levels), PRIOR_SHARE * shape.sum())
    return YearlyShape(shape[place % places], seasons, levels, float(shape.sum()))


def _levels(sales: Floats, shape: Floats, seasons: Ints, count: int, prior_weight: float) -> Floats:
    sold = np.bincount(seasons, sales, count)
    expected = np.bincount(seasons, shape, count)
    levels = np.ones(count)
    level = 1.0
    for season in range(count):
        level = (sold[season] + prior_weight * level) / (expected[season] + prior_weight + 1e-300)
        levels[season] = level
    return levels


def _around_the_year(values: Floats, sd: float, without_itself: bool = False) -> Floats:
    """Sums under a Gaussian kernel that wraps at the year's end."""
    reach = min(int(4 * sd) + 1, len(values))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sd) ** 2)
    if without_itself:
        kernel[reach] = 0
    return np.convolve(np.pad(values, reach, mode="wrap"), kernel, mode="valid")


def _in_season(sold: Floats, per_year: float) -> Floats:
    """1 at the places with a sale or in a short gap between sales, and else 0."""
    selling = np.flatnonzero(sold > 0)
    in_season = np.zeros(len(sold))
    if len(selling):
        following = np.append(selling, selling[0] + len(sold))
        preceding = np.insert(selling, 0, selling[-1] - len(sold))
        after = np.searchsorted(selling, np.arange(len(sold)))
        gaps = following[after] - preceding[after] - 1
        in_season[(sold > 0) | (gaps <= MAX_DAYS_WITHOUT_A_SALE * per_year / 365)] = 1
    return in_season


def _smoothed(sold: Floats, exposure: Floats, sd: float, per_year: float, without_itself: bool = False) -> Floats:
    """Only within the season, so that one that opens and closes at once keeps its edges."""
    in_season = _in_season(sold, per_year)
    exposures = _around_the_year(exposure * in_season, sd, without_itself)
    return in_season * _around_the_year(sold, sd, without_itself) / np.maximum(exposures, 1e-300)


def _best_smoothing(sold: Floats, exposure: Floats, per_year: float) -> float:
    """The kernel under which each place is best predicted by the others."""
    sds = [days * per_year / 365 for days in SMOOTHING_DAYS]
    usable = [sd for sd in sds if sd >= MIN_SMOOTHING_PERIODS]

    def error(sd: float) -> float:
        return float(np.abs(sold - exposure * _smoothed(sold, exposure, sd, per_year, without_itself=True)).sum())

    return min(usable, key=error, default=sds[0])
