"""What kind of series this is: regular, intermittent like spare parts, sticky like a price, or with an off-season."""

from typing import NamedTuple

import numpy as np

from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Bools, Floats

# As the `fits` export shows them.
REGULAR = "dense"
INTERMITTENT = "sparse"
STICKY = "sticky"
OFF_SEASON = "off-season"
MOSTLY_ZERO = (INTERMITTENT, OFF_SEASON)
"""Their zeros are no events, and no effect adds to them."""

MIN_SHARE_OF_ZEROS = 0.3
MIN_SALES_TO_BE_REGULAR = 6
RECENT_SEASONS = 4
MIN_RECENT_PERIODS = 36
MIN_ZEROS_TO_BE_CLOSED = 3
MIN_ZEROS_BEFORE_A_LAUNCH = 3
# A slow mover too may sell a unit or two in a few periods running.
MIN_SALES_OF_A_LAUNCH = 3
MIN_UNITS_OF_A_LAUNCH = 20

MIN_SHARE_OF_REPEATS = 0.5
MIN_CHANGES_TO_BE_STICKY = 8
RECENT_VALUES = 200
LARGE_MOVE_QUANTILE = 0.9

RECENT_SALES = 60
# A few sales say little of their spread, so they are joined by imagined ones with this coefficient of variation.
IMAGINED_SALES = 2
IMAGINED_VARIATION = 0.6


class Profile(NamedTuple):
    kind: str
    launch: int = 0
    """The zeros before this position only say that it was not on sale yet."""
    closed: Bools | None = None
    """Positions in the season, counted from the first value, at which it is always zero, as on Sundays."""
    event_size: float = 0.0
    """A large but routine sale or price change."""
    demand_mean: float = 0.0
    demand_variation: float = 0.0
    whole_numbers: bool = False


def profile_of(y: Floats, frequency: Frequency) -> Profile:
    season = frequency.season
    observed = y[~np.isnan(y)]
    launch = 0
    closed = None
    if observed.min() == 0:
        sold = np.flatnonzero(y > 0)
        if not len(sold):
            return Profile(INTERMITTENT)
        always_zero, when_open = _opening_pattern(y, int(sold[0]), season)
        has_sold_enough = len(sold) >= MIN_SALES_TO_BE_REGULAR or _is_a_launch(y[sold[0] :])
        is_irregular = not has_sold_enough or not when_open.any() or np.mean(when_open == 0) >= MIN_SHARE_OF_ZEROS
        if is_irregular and np.mean(observed == 0) >= MIN_SHARE_OF_ZEROS:
            return _intermittent(y[sold][-RECENT_SALES:])
        # Fewer zeros than a day's or a week's may be the hours or days on which it is closed.
        if sold[0] >= (season if frequency.within_a_day else min(season, MIN_ZEROS_BEFORE_A_LAUNCH)):
            launch = int(sold[0])
            observed = y[launch:][~np.isnan(y[launch:])]
        if always_zero.any() and not always_zero.all():
            closed = always_zero

    changes = np.abs(np.diff(observed[-RECENT_VALUES:]))
    moves = changes[changes > 0]
    mostly_repeats = len(moves) <= (1 - MIN_SHARE_OF_REPEATS) * len(changes)
    if closed is None and len(changes) >= MIN_CHANGES_TO_BE_STICKY and mostly_repeats:
        large_move = float(np.quantile(moves, LARGE_MOVE_QUANTILE)) if len(moves) else 0.0
        return Profile(STICKY, launch, event_size=large_move)
    return Profile(REGULAR, launch, closed)


def _is_a_launch(since_first_sale: Floats) -> bool:
    sales = since_first_sale[~np.isnan(since_first_sale)]
    return bool(len(sales) >= MIN_SALES_OF_A_LAUNCH and sales.min() > 0 and sales.sum() >= MIN_UNITS_OF_A_LAUNCH)


def _opening_pattern(y: Floats, first_sale: int, season: int) -> tuple[Bools, Floats]:
    """The positions in the season that were always zero lately, and the recent values at the others."""
    recent_count = max(RECENT_SEASONS * season, MIN_RECENT_PERIODS)
    recent = np.arange(max(first_sale, len(y) - recent_count), len(y))
    recent = recent[~np.isnan(y[recent])]
    positions = recent % season
    counts = np.bincount(positions, minlength=season)
    sales = np.bincount(positions, y[recent], minlength=season)
    always_zero = (counts >= MIN_ZEROS_TO_BE_CLOSED) & (sales == 0)
    return always_zero, y[recent][~always_zero[positions]]


def _intermittent(sales: Floats) -> Profile:
    mean = float(sales.mean())
    squares = ((sales / mean - 1) ** 2).sum() + IMAGINED_SALES * IMAGINED_VARIATION**2
    variation = float(np.sqrt(squares / (len(sales) + IMAGINED_SALES - 1)))
    return Profile(
        INTERMITTENT,
        event_size=mean * (1 + 2 * variation),
        demand_mean=mean,
        demand_variation=variation,
        whole_numbers=bool((sales == np.round(sales)).all()),
    )
