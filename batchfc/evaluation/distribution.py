"""The whole distribution of each step of a forecast, from the few quantiles that are kept of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchfc.domain.batch import MEDIAN, ForecastBatch
from batchfc.domain.names import PUBLISHED
from batchfc.util.arrays import Bools, Floats, Ints, mean_of_known, ratio

MIN_DEMAND_VARIATION = 0.1
# The quantiles are continued to this many standard deviations of a normal, which is past any probability in a config.
MAX_SCORE = 6.0
# Each halves the range that a chance is known to be in.
BISECTIONS = 14
MAX_PERSISTENCE = 1.5
# As a share of the least variance. A line through variances that curve upwards could start at or below 0.
MIN_FITTED_VARIANCE = 0.3


class Sales(NamedTuple):
    """Intermittent demand: there is a sale or not, and its size is gamma-distributed."""

    chance: Floats
    size: Floats
    variation: Floats
    """The size's standard deviation over its mean."""

    @classmethod
    def of(cls, batch: ForecastBatch) -> "Sales":
        """By series and step."""
        size = np.maximum(batch.profile("demand_mean"), batch.combined)
        # A sale is always as likely as one in its whole history would make it.
        unseen_chance = np.where(size > 0, 1 / (batch.profile("length") + 1), 0)
        chance = np.fmax(ratio(batch.combined, size), unseen_chance)
        variation = np.maximum(batch.profile("demand_variation"), MIN_DEMAND_VARIATION)
        return cls(chance, size, np.broadcast_to(variation, size.shape))

    @property
    def mean(self) -> Floats:
        return self.chance * self.size

    @property
    def variance(self) -> Floats:
        return self.chance * self.size**2 * (1 + self.variation**2 - self.chance)

    def at(self, index: Any) -> "Sales":
        return Sales(self.chance[index], self.size[index], self.variation[index])

    def quantile(self, probability: Floats | float, is_whole: Bools) -> Floats:
        """In whole units where `is_whole`, and then a sale is of at least one."""
        from scipy.special import gammaincinv

        probabilities, chance, size, variation = np.broadcast_arrays(probability, *self)
        is_sale = probabilities > 1 - chance
        within_sales = 1 - (1 - probabilities[is_sale]) / chance[is_sale]
        shape = 1 / variation[is_sale] ** 2
        quantile = np.zeros(chance.shape)
        quantile[is_sale] = gammaincinv(shape, within_sales) * (size[is_sale] / shape)
        return np.where(is_whole, np.maximum(np.round(quantile), is_sale), quantile)


@dataclass(frozen=True)
class Steps:
    """One forecaster's part of a batch. Arrays are by series and step, and 0 where there is no forecast."""

    numbers: Ints
    """Of the steps, from 0."""
    profiles: NDArray[Any]
    is_forecast: Bools
    mean: Floats
    sd: Floats
    scores: Floats
    """The normal scores of the probabilities that `knots` are the quantiles of."""
    knots: Floats
    """By series, score and step."""
    sales: Sales
    """Of the intermittent series, whose quantiles follow from these and not from the knots."""
    moved: Floats
    """How far overrides have moved those sales."""
    persistence: Floats
    """By series: the share of an error that stays for good, as the growth of the spread implies it."""
    correlation: Floats | None
    """As the batch has it."""

    @classmethod
    def of(cls, batch: ForecastBatch, forecaster: str = PUBLISHED) -> "Steps":
        point = batch.point(forecaster)
        is_forecast = ~np.isnan(point) & ~np.isnan(batch.published)

        def known(values: Floats) -> Floats:
            return np.where(is_forecast, values, 0)

        probabilities = batch.bands.probabilities
        scores = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
        knots = np.stack(list(known(batch.quantiles_of(forecaster, probabilities))), axis=1)
        sales = Sales(*map(known, Sales.of(batch)))
        centred = scores - scores.mean()
        sd_by_knots = np.maximum(centred @ knots / (centred @ centred), 0)
        moved = batch.published - batch.statistical if forecaster == PUBLISHED else np.zeros(point.shape)
        return cls(
            numbers=np.arange(batch.steps),
            profiles=batch.profiles,
            is_forecast=is_forecast,
            mean=known(point),
            sd=np.where(batch.profile("intermittent"), np.sqrt(sales.variance), sd_by_knots),
            scores=np.array([-MAX_SCORE, *scores, MAX_SCORE]),
            knots=_with_tails(knots, scores, median=probabilities.index(MEDIAN)),
            sales=sales,
            moved=known(moved),
            persistence=persistence(known(batch.spread)),
            correlation=batch.correlation,
        )

    def part(self, rows: Ints | slice = slice(None), steps: slice = slice(None)) -> "Steps":
        cells = (rows, steps)
        return replace(
            self,
            numbers=self.numbers[steps],
            profiles=self.profiles[rows],
            is_forecast=self.is_forecast[cells],
            mean=self.mean[cells],
            sd=self.sd[cells],
            knots=self.knots[rows, :, steps],
            sales=self.sales.at(cells),
            moved=self.moved[cells],
            persistence=self.persistence[rows],
        )

    def profile(self, field: str) -> NDArray[Any]:
        return self.profiles[field][:, None]

    def between_knots(self, probability: Floats) -> Floats:
        """The quantiles of a regular series, before any rounding. `probability` broadcasts over series and steps."""
        from scipy.special import ndtri

        score = np.clip(ndtri(probability), -MAX_SCORE, MAX_SCORE)
        above = np.searchsorted(self.scores, score).clip(min=1)
        progress = (score - self.scores[above - 1]) / np.diff(self.scores)[above - 1]
        low = np.take_along_axis(self.knots, above[:, None] - 1, axis=1)[:, 0]
        high = np.take_along_axis(self.knots, above[:, None], axis=1)[:, 0]
        return low + progress * (high - low)

    def quantile(self, probability: Floats | float) -> Floats:
        """`probability` broadcasts over series and steps. Of a single step, it may have many for each series."""
        probabilities = np.atleast_2d(probability)
        quantile = self.between_knots(probabilities)
        is_whole = self.profile("whole_numbers")
        quantile = np.where(is_whole & (self.moved == 0), np.round(quantile), quantile)
        is_intermittent = self.profiles["intermittent"]
        if is_intermittent.any():
            of_intermittent = np.broadcast_to(probabilities, quantile.shape)[is_intermittent]
            sales = self.sales.at(is_intermittent).quantile(of_intermittent, is_whole[is_intermittent])
            quantile[is_intermittent] = sales + self.moved[is_intermittent]
        return np.clip(quantile, self.profile("floor"), self.profile("cap"))

    def chance_above(self, limit: float) -> Floats:
        return 1 - self._first_probability(lambda quantile: quantile > limit)

    def chance_below(self, limit: float) -> Floats:
        return self._first_probability(lambda quantile: quantile >= limit)

    def _first_probability(self, has_passed: Callable[[Floats], Bools]) -> Floats:
        """The least whose quantile has passed some value."""
        low = np.zeros(self.mean.shape)
        high = np.ones(self.mean.shape)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_past = has_passed(self.quantile(middle))
            low = np.where(is_past, low, middle)
            high = np.where(is_past, middle, high)
        return (low + high) / 2


def _with_tails(knots: Floats, scores: Floats, median: int) -> Floats:
    """With a knot far out on either side. Rounding can make the outer two alike, so the median has a say too."""

    def slope(first: int, second: int) -> Floats:
        return (knots[:, first] - knots[:, second]) / (scores[first] - scores[second])

    lowest = knots[:, 0] - (MAX_SCORE + scores[0]) * np.maximum(slope(0, 1), slope(0, median))
    highest = knots[:, -1] + (MAX_SCORE - scores[-1]) * np.maximum(slope(-1, -2), slope(-1, median))
    return np.concatenate([lowest[:, None], knots, highest[:, None]], axis=1)


def persistence(spread: Floats) -> Floats:
    """For each series, alpha of the local level model whose variance grows as its spread does.

    In that model the variance grows by alpha^2 times the first step's with each step.
    """
    has_spread = spread > 0
    variance = np.where(has_spread, ratio(spread, spread.max(axis=1, keepdims=True)) ** 2, np.nan)
    steps = np.where(has_spread, np.arange(spread.shape[1]), np.nan)
    middle = mean_of_known(steps, axis=1)
    from_middle = steps - middle[:, None]
    slope = ratio(mean_of_known(from_middle * variance, axis=1), mean_of_known(from_middle**2, axis=1))
    intercept = mean_of_known(variance, axis=1) - slope * middle
    first = np.maximum(intercept, MIN_FITTED_VARIANCE * np.fmin.reduce(variance, axis=1))
    return np.sqrt(np.nan_to_num(ratio(slope, first)).clip(0, MAX_PERSISTENCE**2))
