"""Tells a product with an off-season from one that sells seldom, was out of stock, or has been discontinued."""

import math

import numpy as np

from batchfc.models.off_season import MIN_YEARS
from batchfc.models.support.yearly_shape import yearly_shape
from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Bools, Floats

MIN_PERIODS_PER_YEAR = 4
# Lengths are in years. An off-season that was seen once has to be longer, as it may have been a stock-out.
MIN_OFF_SEASON = 1 / 8
MIN_OFF_SEASON_SEEN_ONCE = 1 / 4
# A stretch is quiet if it sells less than this share of the best one of its length.
QUIET_SHARE = 0.02
# Two years may disagree on this share of the season or off-season, whichever is shorter, and on this much of a year.
MAX_DISAGREEMENT = 0.35
TIMING_SLACK = 0.05
YEARS_COMPARED = 3
# The log-likelihood that each season in the year must gain over sales that fall at random.
MIN_EVIDENCE = 7.5
MIN_UNITS_A_YEAR = 40
MIN_SHARE_SELLING = 0.5
# A season has tapered off if its last sixth sold less than this share of its average.
MAX_TAPER = 0.6
TAPER_PARTS = 6
# Where the shape is below this share of its peak, sales are too few to show an effect.
MIN_SHARE_OF_PEAK = 0.2


def has_off_season(y: Floats, frequency: Frequency) -> bool:
    per_year = frequency.per_year
    shortest = math.ceil(MIN_OFF_SEASON * per_year)
    if frequency.sub_daily or per_year < MIN_PERIODS_PER_YEAR or np.count_nonzero(y == 0) < shortest / 2:
        return False
    year = round(per_year)
    y = y[-(YEARS_COMPARED + 1) * year :]
    if len(y) < max(MIN_YEARS * per_year, 2 * shortest) or _is_a_slow_mover(y[-year:]):
        return False
    is_quiet = _quiet_periods(y, shortest, year)
    launch = int(is_quiet.argmin())
    is_on = ~is_quiet[launch:]
    if is_on[-year:].all() or not is_on[-year:].any() or len(is_on) < MIN_YEARS * per_year:
        return False

    now = is_on[year:]
    year_before = is_on[:-year]
    if not (_agree(now, year_before, year) and _agree(now[-year:], year_before[-year:], year)):
        return False
    # A year or more of zeros only says that it was not on sale yet.
    first = launch if launch >= year else 0
    if _evidence(y[first:], ~is_quiet[first:], year) < MIN_EVIDENCE:
        return False
    if np.count_nonzero(~now & ~year_before) >= shortest / 2:
        return True
    if np.count_nonzero(~is_on) < MIN_OFF_SEASON_SEEN_ONCE * per_year:
        return False
    has_come_back = bool((now & year_before).any() and not is_on[:year].all() and is_on[-1])
    was_quiet_before = shortest <= launch < year
    return has_come_back or was_quiet_before or _tapered_off(y[launch:][: is_on.argmin()])


def relative_to_season(y: Floats, frequency: Frequency) -> Floats:
    """Sales as a share of what the time of year gives, and NaN out of season. Effects are estimated from these."""
    year = yearly_shape(y, 0, frequency.per_year)
    expected = year.shape * year.levels[year.seasons]
    return y / np.where(expected > MIN_SHARE_OF_PEAK * expected.max(), expected, np.nan)


def _quiet_periods(y: Floats, shortest: int, year: int) -> Bools:
    sales = np.maximum(np.nan_to_num(y), 0)
    stretch = np.ones(shortest)
    totals = np.convolve(sales, stretch, mode="valid")
    is_quiet = (totals <= QUIET_SHARE * totals.max()) & (np.convolve(y == 0, stretch, mode="valid") > 0)
    is_quiet = np.convolve(is_quiet, stretch) > 0
    # An off-season that has only just begun is known by the one before.
    last_zeros = np.arange(max(np.flatnonzero(sales)[-1] + 1, year), len(y))
    is_quiet[last_zeros] |= is_quiet[last_zeros - year]
    return is_quiet


def _agree(now: Bools, year_before: Bools, year: int) -> bool:
    either_on = np.count_nonzero(now | year_before)
    either_off = np.count_nonzero(~now | ~year_before)
    allowed = MAX_DISAGREEMENT * min(either_on, either_off) + TIMING_SLACK * year
    return bool(np.count_nonzero(now != year_before) <= allowed)


def _evidence(y: Floats, is_on: Bools, year: int) -> float:
    """The gain in log-likelihood from one chance of a sale in season and another out of it, for each season."""
    places = np.arange(len(y)) % year
    is_season = np.bincount(places, is_on) > np.bincount(places) / 2
    is_seen = ~np.isnan(y)
    has_sale = y[is_seen] > 0
    in_season = is_season[places][is_seen]
    if not in_season.any() or has_sale[in_season].mean() < MIN_SHARE_SELLING:
        return 0.0
    gain = _log_likelihood(has_sale[in_season]) + _log_likelihood(has_sale[~in_season]) - _log_likelihood(has_sale)
    return gain / max(int(np.count_nonzero(is_season & ~np.roll(is_season, 1))), 1)


def _is_a_slow_mover(last_year: Floats) -> bool:
    """One that sold nothing is, too."""
    sales = last_year[last_year > 0]
    return bool(sales.sum() < MIN_UNITS_A_YEAR and (sales == np.rint(sales)).all())


def _log_likelihood(outcomes: Bools) -> float:
    hits = int(np.count_nonzero(outcomes))
    return sum(count * math.log(count / len(outcomes)) for count in (hits, len(outcomes) - hits) if count)


def _tapered_off(season: Floats) -> bool:
    sales = season[~np.isnan(season)]
    return len(sales) > 1 and sales[-math.ceil(len(sales) / TAPER_PARTS) :].mean() < MAX_TAPER * sales.mean()
