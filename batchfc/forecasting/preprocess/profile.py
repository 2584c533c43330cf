"""What kind of series this is: regular, intermittent like spare parts, sticky like a price, or with an off-season."""

from typing import NamedTuple

import numpy as np

from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Bools, Floats, Ints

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
MIN_TIMES_TO_BE_CLOSED = 3
CYCLES_WITHOUT_ROWS = 12
# Of the positions that seem closed, at most this share may be expected to seem so by chance.
MAX_SHARE_BY_CHANCE = 0.01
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
    """Where it is always zero, as on Sundays: by the clock's position in the season, or for hours in the week."""
    event_size: float = 0.0
    """A large but routine sale or price change."""
    demand_mean: float = 0.0
    demand_variation: float = 0.0
    whole_numbers: bool = False
    unobserved: Bools | None = None
    """The same positions as in `closed`, where it never has a row."""


def profile_of(y: Floats, clock: Ints, frequency: Frequency) -> Profile:
    """`clock` numbers the periods by the local clock."""
    season = frequency.season
    observed = y[~np.isnan(y)]
    launch = 0
    closed = None
    if observed.min() == 0:
        sold = np.flatnonzero(y > 0)
        if not len(sold):
            return Profile(INTERMITTENT)
        always_zero, when_open = _opening_pattern(y, clock, int(sold[0]), frequency)
        has_sold_enough = len(sold) >= MIN_SALES_TO_BE_REGULAR or _is_a_launch(y[sold[0] :])
        is_irregular = not has_sold_enough or not when_open.any() or _share_of_zeros(when_open) >= MIN_SHARE_OF_ZEROS
        if is_irregular and _share_of_zeros(observed) >= MIN_SHARE_OF_ZEROS:
            return _intermittent(y[sold][-RECENT_SALES:])
        # Fewer zeros than a day's or a week's may be the hours or days on which it is closed.
        if sold[0] >= (season if frequency.within_a_day else min(season, MIN_ZEROS_BEFORE_A_LAUNCH)):
            launch = int(sold[0])
            observed = y[launch:][~np.isnan(y[launch:])]
        if always_zero.any() and not always_zero.all():
            closed = always_zero

    recent = observed[-RECENT_VALUES:]
    changes = recent[1:] - recent[:-1]
    moves = changes[changes != 0]
    mostly_repeats = len(moves) <= (1 - MIN_SHARE_OF_REPEATS) * len(changes)
    if closed is None and len(changes) >= MIN_CHANGES_TO_BE_STICKY and mostly_repeats:
        large_move = float(np.quantile(np.abs(moves), LARGE_MOVE_QUANTILE)) if len(moves) else 0.0
        return Profile(STICKY, launch, event_size=large_move)
    return Profile(REGULAR, launch, closed)


def _share_of_zeros(values: Floats) -> float:
    return (len(values) - int(np.count_nonzero(values))) / len(values)


def _is_a_launch(since_first_sale: Floats) -> bool:
    sales = since_first_sale[~np.isnan(since_first_sale)]
    return bool(len(sales) >= MIN_SALES_OF_A_LAUNCH and sales.min() > 0 and sales.sum() >= MIN_UNITS_OF_A_LAUNCH)


def _opening_pattern(y: Floats, clock: Ints, first_sale: int, frequency: Frequency) -> tuple[Bools, Floats]:
    """The positions in the cycle that were always zero lately, and the recent values at the others."""
    season = frequency.season
    cycle = frequency.long_season or season
    recent_count = max(RECENT_SEASONS * cycle, MIN_RECENT_PERIODS)
    recent = np.arange(max(first_sale, len(y) - recent_count), len(y))
    recent = recent[~np.isnan(y[recent])]
    is_zero = y[recent] == 0
    always_zero = _always(is_zero, clock[recent] % season, season)
    positions = clock[recent] % cycle
    if cycle > season:
        always_zero = np.resize(always_zero, cycle)
        by_day = ~always_zero[positions]
        always_zero |= _never_by_chance(is_zero[by_day], positions[by_day], cycle)
    return always_zero, y[recent][~always_zero[positions]]


def _always(is_empty: Bools, positions: Ints, cycle: int) -> Bools:
    """The positions that were empty every time."""
    counts = np.bincount(positions, minlength=cycle)
    return (counts >= MIN_TIMES_TO_BE_CLOSED) & (np.bincount(positions, is_empty, cycle) == counts)


def _never_by_chance(is_empty: Bools, positions: Ints, cycle: int) -> Bools:
    """The positions that were empty every time, if the others are empty too seldom for that to be chance."""
    always = _always(is_empty, positions, cycle)
    elsewhere = is_empty[~always[positions]]
    if not always.any() or not len(elsewhere):
        return np.zeros(cycle, dtype=bool)
    times = np.bincount(positions, minlength=cycle)[always].min()
    by_chance = cycle * elsewhere.mean() ** times
    return always & (by_chance < MAX_SHARE_BY_CHANCE * always.sum())


def unobserved_positions(y: Floats, clock: Ints, frequency: Frequency) -> Bools | None:
    """The positions in the cycle that have had no row lately, if there are any."""
    season = frequency.season
    cycle = frequency.long_season or season
    is_gap = np.isnan(y[-CYCLES_WITHOUT_ROWS * cycle :])
    if frequency.season_is_too_long or not np.count_nonzero(is_gap):
        return None
    clock = clock[-len(is_gap) :]
    unobserved = np.resize(_never_by_chance(is_gap, clock % season, season), cycle)
    if cycle > season:
        by_day = ~unobserved[clock % cycle]
        unobserved |= _never_by_chance(is_gap[by_day], clock[by_day] % cycle, cycle)
    return unobserved if unobserved.any() else None


def _intermittent(sales: Floats) -> Profile:
    mean = float(sales.sum()) / len(sales)
    squares = ((sales / mean - 1) ** 2).sum() + IMAGINED_SALES * IMAGINED_VARIATION**2
    variation = float(np.sqrt(squares / (len(sales) + IMAGINED_SALES - 1)))
    return Profile(
        INTERMITTENT,
        event_size=mean * (1 + 2 * variation),
        demand_mean=mean,
        demand_variation=variation,
        whole_numbers=bool((sales == np.rint(sales)).all()),
    )
