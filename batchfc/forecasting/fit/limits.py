"""What a series' own history says that it cannot do."""

from typing import NamedTuple

import numpy as np

from batchfc.config.dataset import Bounds
from batchfc.util.arrays import Floats

# Negative values are returns, and no sign of a negative demand to come, while they are this rare and this small.
MAX_SHARE_OF_RETURNS = 0.05
PERCENT = 100.0
MIN_TIMES_AT_THE_CEILING = 2
# Populations and price indices rise for decades and then fall, so a short rise must also have started from nothing.
MIN_RISES_OF_A_RUNNING_TOTAL = 60
MIN_RISES_FROM_NOTHING = 10
MAX_FIRST_VALUE_IN_RISES = 2
MAX_SMALL_COUNT = 10


class Limits(NamedTuple):
    floor: float
    cap: float
    is_running_total: bool


def limits_of(observed: Floats, bounds: Bounds, is_percentage: bool) -> Limits:
    """`bounds` are the user's, and hold whatever the history says."""
    least = float(observed.min())
    most = float(observed.max())
    cap = np.inf
    if bounds.max is not None:
        cap = bounds.max
    elif most <= PERCENT and (is_percentage or _saturates_at_100(observed, most)):
        cap = PERCENT

    is_running_total = bounds.min is None and least >= 0 and _is_running_total(observed, least, most)
    if bounds.min is not None:
        floor = bounds.min
    elif is_running_total:
        floor = min(most, cap)
    elif least >= 0 or _are_returns(observed):
        floor = min(0.0, cap)
    else:
        floor = -np.inf
    return Limits(floor, cap, is_running_total)


def is_small_count(observed: Floats) -> bool:
    """Its quantiles are then whole numbers too."""
    mean = observed.sum() / len(observed)
    return bool(0 <= mean <= MAX_SMALL_COUNT and (observed == np.rint(observed)).all())


def _saturates_at_100(observed: Floats, most: float) -> bool:
    """A measure with decimals that is exactly 100 again and again, and never more, is a share that is full."""
    if most != PERCENT:
        return False
    has_decimals = (observed != np.round(observed)).any()
    return bool(has_decimals and np.count_nonzero(observed == PERCENT) >= MIN_TIMES_AT_THE_CEILING)


def _is_running_total(observed: Floats, least: float, most: float) -> bool:
    if observed[0] != least or observed[-1] != most:
        return False
    changes = np.diff(observed)
    if changes.min(initial=0) < 0:
        return False
    rises = np.count_nonzero(changes)
    if rises >= MIN_RISES_OF_A_RUNNING_TOTAL:
        return True
    return bool(rises >= MIN_RISES_FROM_NOTHING and least <= MAX_FIRST_VALUE_IN_RISES * changes[:rises].mean())


def _are_returns(observed: Floats) -> bool:
    """Returns are rare, small and sudden. A temperature or a margin drifts below zero, and stays there a while."""
    negatives = np.flatnonzero(observed < 0)
    positives = observed[observed > 0]
    if not len(positives) or len(negatives) > max(MAX_SHARE_OF_RETURNS * len(observed), 1):
        return False
    is_small = -observed[negatives].sum() <= MAX_SHARE_OF_RETURNS * positives.sum()
    before = observed[np.maximum(negatives - 1, 0)]
    is_sudden = np.median(before) >= np.median(observed) / 2
    return bool(is_small and is_sudden)
