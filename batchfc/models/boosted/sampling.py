"""Draws the examples that the trees learn from."""

import numpy as np

from batchfc.periods.frequency import DAY

from .features import Featuriser
from .table import Examples

# An actual is drawn half as often as a recent one when it is this share of the history old.
HALF_LIFE = 0.5
MAX_DRAWS_PER_ACTUAL = 12
# The first steps differ most from one another, so this share of the steps is drawn evenly in their logarithm.
SHARE_OF_SHORT_STEPS = 0.2
MIN_OBSERVATIONS_AT_ORIGIN = 4


def draw_examples(featuriser: Featuriser, horizon: int, most: int, random: "np.random.Generator") -> Examples:
    is_observed = ~np.isnan(featuriser.y.values)
    observed_so_far = np.cumsum(is_observed, axis=1)
    series, targets = np.nonzero(is_observed & (observed_so_far > MIN_OBSERVATIONS_AT_ORIGIN))
    count = min(most, len(series) * min(horizon, MAX_DRAWS_PER_ACTUAL))

    last = featuriser.table.last
    chances = np.cumsum(0.5 ** ((last - targets) / (HALF_LIFE * last)))
    # Systematic sampling: even distances through the cumulated chances draw no actual more often than it deserves.
    marks = (np.arange(count) + random.random()) / max(count, 1) * chances.max(initial=0)
    drawn = np.searchsorted(chances, marks).clip(max=len(series) - 1)

    even_steps = random.integers(1, horizon + 1, count)
    short_steps = np.exp(random.random(count) * np.log(horizon + 1)).astype(int)
    steps = np.where(random.random(count) < SHARE_OF_SHORT_STEPS, short_steps, even_steps)

    series = series[drawn]
    origins = targets[drawn] - steps
    has_a_past = observed_so_far[series, origins.clip(0)] >= MIN_OBSERVATIONS_AT_ORIGIN
    return Examples(series, origins, steps).take(has_a_past)


def draw_day_ahead(featuriser: Featuriser, horizon: int, most: int, random: "np.random.Generator") -> Examples:
    """Each from the last origin that has the time of day of the dataset's newest observation."""
    table = featuriser.table
    one_step = draw_examples(featuriser, 1, most, random)
    is_at_that_time = table.wall % DAY == table.wall[:, table.last].max() % DAY
    columns = np.where(is_at_that_time & ~np.isnan(featuriser.y.values), np.arange(is_at_that_time.shape[1]), 0)
    origins = np.maximum.accumulate(columns, axis=1)[one_step.series, one_step.origin]
    steps = one_step.target - origins
    is_within_a_day = steps <= min(horizon, table.histories[0].frequency.season)
    return Examples(one_step.series, origins, steps).take((origins > 0) & is_within_a_day)
