"""A product that sells in part of the year only."""

import numpy as np

from batchfc.util.arrays import Floats, ratio

from . import kernels
from .base import InputKind, LocalModel, Prediction, State
from .history import CannotFit, History
from .support.yearly_shape import PRIOR_SHARE, YearlyShape, yearly_shape

MIN_YEARS = 0.5
# Within a season, sales count half as much for the level once this share of the season has been sold since.
HALF_LIFE = 0.25
# How far a season's level is expected to be from the last one's, in logs. It counts as one more change seen.
USUAL_LEVEL_CHANGE = 0.2
# The share of that doubt that is left when a season is well under way.
MIN_SHARE_OF_DOUBT = 0.3
MIN_LEVEL = 1e-3
# A position in the week is drawn towards the average by this many ordinary periods' sales.
PRIOR_PERIODS = 1.0


class OffSeason(LocalModel):
    """A level times a smoothed yearly shape, for a product with an off-season."""

    input_kind = InputKind.WITHOUT_EFFECTS

    def fit(self, data: History, previous: State | None) -> State:
        if len(data.y) < max(MIN_YEARS * data.frequency.per_year, 2) or data.observed.max() <= 0:
            raise CannotFit("needs half a year of history, with a sale in it")
        if len(data.y) < data.frequency.per_year and data.y[-1] == data.observed.max():
            raise CannotFit("it has risen to its last period, so nothing shows that its season ends")
        return {}

    def predict(self, state: State, data: History) -> Prediction:
        n = len(data.y)
        week = _week_pattern(data)
        year = yearly_shape(ratio(data.y, week[:n]), data.horizon, data.frequency.per_year)
        year = year._replace(shape=year.shape * week)

        current = len(year.levels) - 1
        expected = np.where(np.isnan(data.y) | (year.seasons[:n] < current), 0, year.shape[:n])
        progress = min(float(expected.sum()) / year.total, 1.0)
        earlier = _levels_of_whole_seasons(year, n)
        level = _current_level(data.y, expected, year.total, earlier)
        is_later = year.seasons[n:] > current
        mean = year.shape[n:] * np.where(is_later, level * _growth(np.append(earlier, level)), level)

        changes = np.append(np.diff(np.log(earlier)), USUAL_LEVEL_CHANGE)
        share_of_doubt = np.where(is_later, 1, max(1 - progress / HALF_LIFE, MIN_SHARE_OF_DOUBT))
        level_variance = np.mean(changes**2) * share_of_doubt
        return Prediction(mean, np.sqrt(_dispersion(data.y, year) * mean + level_variance * mean**2))


def _week_pattern(data: History) -> Floats:
    """A factor for each period of the history and the horizon. It is 0 on weekdays that never had a sale."""
    positions = np.arange(len(data.y) + data.horizon) % data.season
    if not data.frequency.within_a_day:
        return np.ones(len(positions))
    level = kernels.seasons.centred_average(np.maximum(data.filled, 0), data.season)
    seen = np.flatnonzero(~np.isnan(data.y + level))
    sold = np.bincount(positions[seen], np.maximum(data.y[seen], 0), data.season)
    expected = np.bincount(positions[seen], level[seen], data.season)
    prior = PRIOR_PERIODS * data.observed[data.observed > 0].mean()
    return np.where(sold > 0, (sold + prior) / (expected + prior), 0)[positions]


def _levels_of_whole_seasons(year: YearlyShape, n: int) -> Floats:
    """Those before the current one, unless the history has too little of them."""
    shares = np.bincount(year.seasons[:n], year.shape[:n]) / year.total
    levels = year.levels[:-1][shares[:-1] > HALF_LIFE]
    return np.maximum(levels, MIN_LEVEL)


def _growth(levels: Floats) -> float:
    """The smaller of the last two changes, if they went the same way."""
    changes = np.diff(np.log(np.maximum(levels[-3:], MIN_LEVEL)))
    if len(changes) < 2 or changes[0] * changes[1] <= 0:
        return 1.0
    return float(np.exp(changes[np.abs(changes).argmin()]))


def _current_level(y: Floats, expected: Floats, total: float, earlier: Floats) -> float:
    """`expected` is the shape at this season's observations, and 0 elsewhere."""
    prior = earlier[-1] * _growth(earlier) if len(earlier) else 1.0
    sold_since = expected.sum() - np.cumsum(expected)
    weights = np.where(expected > 0, 0.5 ** (sold_since / (HALF_LIFE * total)), 0)
    prior_weight = PRIOR_SHARE * total * 0.5 ** (expected.sum() / (HALF_LIFE * total))
    sold = weights @ np.maximum(np.nan_to_num(y), 0)
    return float((sold + prior_weight * prior) / (weights @ expected + prior_weight))


def _dispersion(y: Floats, year: YearlyShape) -> float:
    """The variance of a period's sales, over their mean."""
    fitted = year.shape[: len(y)] * year.levels[year.seasons[: len(y)]]
    is_seen = ~np.isnan(y)
    return float(np.sum((y - fitted)[is_seen] ** 2) / fitted[is_seen].sum())
