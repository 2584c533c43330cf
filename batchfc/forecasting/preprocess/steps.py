"""The steps of preprocessing. Each changes a series, and says how to change its forecast back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.models import kernels
from batchfc.models.base import InputKind
from batchfc.models.history import Drivers, History
from batchfc.models.support.seasonal import profile as seasonal_profile
from batchfc.util.arrays import Floats, Ints

from .cleaning import Cleaned, clean
from .effects import CALENDAR, KNOWN, PAST, PROPORTIONAL, RATE, Effects, without_peaks
from .grid import Grid
from .profile import INTERMITTENT, MOSTLY_ZERO, OFF_SEASON, STICKY, Profile

MIN_CHANGES_TO_COMPARE = 4
# How much steadier its changes over a season must be for a young series to count as seasonal.
MAX_RATIO_OF_CHANGES = 0.75
MIN_SEASONAL_FACTOR = 0.01
RAMP_LENGTHS = range(3, 8)
# As a share of the period before.
MIN_RISE = 0.1
RAMP_DAMPING = 0.85


class Inverse(NamedTuple):
    """Turns a model's forecast into the series' own: times `factor`, plus `offset`, at the `steps` that are wanted."""

    steps: Ints | slice
    factor: Floats | float = 1.0
    offset: Floats | float = 0.0

    def values(self, forecast: Floats) -> Floats:
        return (forecast * self.factor + self.offset)[..., self.steps]

    def sd(self, sd: Floats) -> Floats:
        return (sd * self.factor)[self.steps]

    def after(self, factor: Floats | float, offset: Floats | float) -> "Inverse":
        """With a later step's inverse to be done first."""
        return Inverse(self.steps, factor * self.factor, offset * self.factor + self.offset)


class Transformed(NamedTuple):
    history: History
    inverse: Inverse
    cleaning: Cleaned | None = None

    def changed(self, y: Floats, season: int | None = None, drivers: Drivers | None = None) -> "Transformed":
        old = self.history
        season = season or old.season
        history = History(y, old.horizon, season, old.start, old.frequency, drivers=drivers, calendar=old.calendar)
        return Transformed(history, self.inverse, self.cleaning)

    def undone_by(self, factor: Floats | float, offset: Floats | float) -> "Transformed":
        return Transformed(self.history, self.inverse.after(factor, offset), self.cleaning)

    def divided(self, factor: Floats, offset: Floats) -> "Transformed":
        """Without a pattern that is given for both the history and the horizon."""
        length = len(self.history.y)
        y = (self.history.y - offset[:length]) / factor[:length]
        return self.changed(y).undone_by(factor[length:], offset[length:])


class Context(NamedTuple):
    """What is known of a series before the steps begin."""

    window: TrainingWindow
    profile: Profile
    profile_start: int
    """The position in the window from which the profile counts."""
    effects: Effects | None
    grid: Grid


Step = Callable[[Transformed, Context], Transformed]


def keep_closed_periods_at_zero(data: Transformed, context: Context) -> Transformed:
    """With known drivers it is left to those to say when it is open."""
    closed = context.profile.closed
    if closed is None or context.window.known:
        return data
    positions = (context.grid.future - context.profile_start) % len(closed)
    return data.undone_by(1.0 - closed[positions], 0.0)


def remove_peaks(data: Transformed, context: Context) -> Transformed:
    if context.effects is None or (context.effects.peak_factor == 1).all():
        return data
    factor = context.effects.peak_factor
    history = data.history
    y = without_peaks(history.y, factor[context.grid.history])
    if np.isnan(y).all():
        return data
    filled = kernels.seasons.fill_gaps(y, history.season)
    return data.changed(np.where(np.isnan(history.y), np.nan, filled)).undone_by(factor[context.grid.future], 0.0)


def remove_effects(data: Transformed, context: Context) -> Transformed:
    if context.effects is None:
        return data
    factor, offset = context.effects.as_map(KNOWN, PAST, CALENDAR)
    return data.divided(factor[context.grid.positions], offset[context.grid.positions])


def remove_outliers(data: Transformed, context: Context) -> Transformed:
    """One-off events are not put back, but for a part of one in the last period."""
    if context.profile.kind in MOSTLY_ZERO:
        return data
    history = data.history
    frequency = history.frequency
    # A weekend morning is no outlier among weekdays.
    season = frequency.long_season or history.season
    if frequency.season_is_too_long and len(history.y) < 2 * season:
        season = 1
    to_clean = history if season == history.season else History(history.y, 1, season, frequency=frequency)
    had_zeros = bool((context.window.y[context.grid.history] <= 0).any())
    cleaning = clean(to_clean, context.profile.kind == STICKY, had_zeros)
    if cleaning.y is not history.y:
        data = data.changed(cleaning.y).undone_by(cleaning.factor, cleaning.offset)
    return Transformed(data.history, data.inverse, cleaning)


def hand_over_drivers(data: Transformed, context: Context) -> Transformed:
    """For a model that learns the effects of past-only drivers itself, those are put back."""
    window, _, _, effects, grid = context
    known_effect: Floats = np.zeros(len(grid.positions))
    y = data.history.y
    if effects:
        factor, offset = effects.as_map(PAST)
        y = y * factor[grid.history] + offset[grid.history]
        data = data.undone_by(1 / factor[grid.future], -offset[grid.future] / factor[grid.future])
        if effects.scale != RATE:
            known_effect = effects.total(KNOWN)[grid.positions]
    drivers = Drivers(
        known={name: column[grid.positions] for name, column in window.known.items()},
        past={name: column[grid.history] for name, column in window.past.items()},
        effect=known_effect,
        log_shift=effects.shift if effects and effects.scale == PROPORTIONAL else None,
    )
    return data.changed(y, drivers=drivers)


def difference_young_season(data: Transformed, context: Context) -> Transformed:
    """A series too young for a seasonal model, but plainly seasonal, is forecast as its change on the season before."""
    history = data.history
    season = history.season
    if context.profile.kind == INTERMITTENT or not _repeats_its_first_season(history.y, season):
        return data
    y = history.filled
    last_season = y[len(y) - season + np.arange(history.horizon) % season]
    return data.changed(y[season:] - y[:-season], season=1).undone_by(1.0, last_season)


def remove_ramp(data: Transformed, context: Context) -> Transformed:
    """A series too young for a model with a trend, which has risen in every period, goes on rising ever more slowly."""
    history = data.history
    length = len(history.y)
    if context.profile.kind == INTERMITTENT or length not in RAMP_LENGTHS:
        return data
    rises = np.diff(history.y)
    if history.frequency.within_a_day or not (rises > MIN_RISE * np.abs(history.y[:-1])).all():
        return data
    steps = np.concatenate([np.arange(1 - length, 1), np.cumsum(RAMP_DAMPING ** np.arange(1, history.horizon + 1))])
    return data.divided(np.ones(len(steps)), rises.mean() * steps)


def remove_long_season(data: Transformed, context: Context) -> Transformed:
    history = data.history
    frequency = history.frequency
    if frequency.season_is_too_long and context.profile.kind != OFF_SEASON:
        # The effects have taken it out, as the time of year.
        return data.changed(history.y, season=1)
    if frequency.long_season and len(history.y) >= 2 * frequency.long_season:
        return data.divided(*_week_pattern(history))
    return data


_WITHOUT_EFFECTS = (keep_closed_periods_at_zero, remove_peaks, remove_effects, remove_outliers)
STEPS: dict[InputKind, tuple[Step, ...]] = {
    InputKind.RAW: (),
    InputKind.WITHOUT_EFFECTS: _WITHOUT_EFFECTS,
    InputKind.WITH_PAST_DRIVERS: (*_WITHOUT_EFFECTS, hand_over_drivers),
    InputKind.WITHOUT_LONG_SEASON: (*_WITHOUT_EFFECTS, remove_ramp, difference_young_season, remove_long_season),
}


def _repeats_its_first_season(y: Floats, season: int) -> bool:
    """With one to two seasons: are changes over a season clearly steadier than those over a period?"""
    if not season + MIN_CHANGES_TO_COMPARE <= len(y) < 2 * season:
        return False
    over_a_season = _without_gaps(y[season:] - y[:-season])
    over_a_period = _without_gaps(np.diff(y))
    if min(len(over_a_season), len(over_a_period)) < MIN_CHANGES_TO_COMPARE:
        return False
    limit = MAX_RATIO_OF_CHANGES - 1 / len(over_a_season)
    return bool(over_a_season.std(ddof=1) < limit * over_a_period.std())


def _without_gaps(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _week_pattern(history: History) -> tuple[Floats, Floats]:
    """How each time of the week differs from that time of an average day, as far as that stands out from noise."""
    day = history.frequency.season
    week = history.frequency.long_season
    by_week = History(history.y, 1, week)
    trend = kernels.seasons.fill_gaps(kernels.seasons.centred_average(by_week.filled, week), 1)
    swings = history.y / trend if by_week.positive else history.y - trend

    positions = np.arange(len(history.y) + history.horizon)
    daily_means, _ = seasonal_profile(swings, day)
    daily = daily_means[positions % day]
    weekly_means, signal = seasonal_profile(swings - daily[: len(swings)], week)
    difference = signal * weekly_means[positions % week]
    if not by_week.positive:
        return np.ones(len(positions)), difference
    average_day = np.maximum(np.nanmean(swings) + daily, MIN_SEASONAL_FACTOR)
    return np.maximum(1 + difference / average_day, MIN_SEASONAL_FACTOR), np.zeros(len(positions))
