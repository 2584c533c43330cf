"""The steps of preprocessing. Each changes a series, and says how to change its forecast back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.models import kernels
from batchfc.models.base import InputKind
from batchfc.models.history import Drivers, History
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Floats, Ints

from .cleaning import Cleaned, clean
from .effects import CALENDAR, KNOWN, PAST, PROPORTIONAL, RATE, Effects, without_peaks
from .grid import Grid, lay_grid
from .profile import INTERMITTENT, MOSTLY_ZERO, OFF_SEASON, STICKY, Profile
from .regressors import CalendarRegressors
from .week import as_if_open, week_pattern
from .whole_history import split_off_rare, with_covariates, without_single_occasions

MIN_CHANGES_TO_COMPARE = 4
# How much steadier its changes over a season must be for a young series to count as seasonal.
MAX_RATIO_OF_CHANGES = 0.75
RAMP_LENGTHS = range(3, 8)
# As a share of the period before.
MIN_RISE = 0.1
RAMP_DAMPING = 0.85


class Inverse(NamedTuple):
    """Turns a model's forecast into the series' own: times `factor`, plus `offset`, at the `steps` that are wanted."""

    steps: Ints | slice
    factor: Floats | float = 1.0
    offset: Floats | float = 0.0
    widening: float = 1.0
    """Of the model's spread."""

    def values(self, forecast: Floats) -> Floats:
        return (forecast * self.factor + self.offset)[..., self.steps]

    def sd(self, sd: Floats) -> Floats:
        return (sd * (self.factor * self.widening))[self.steps]

    def after(self, factor: Floats | float, offset: Floats | float) -> "Inverse":
        """With a later step's inverse to be done first."""
        return self._replace(factor=factor * self.factor, offset=offset * self.factor + self.offset)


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
    clock: Ints
    """Numbers the grid's points by the local clock."""
    effects: Effects | None
    grid: Grid
    regressors: CalendarRegressors

    def is_at(self, positions: Bools | None) -> Bools:
        """Which of the grid's points are at these positions of the profile's."""
        if positions is None:
            return np.zeros(len(self.clock), dtype=bool)
        return positions[self.clock % len(positions)]


Step = Callable[[Transformed, Context], Transformed]


def keep_closed_periods_at_zero(data: Transformed, context: Context) -> Transformed:
    """With known drivers it is left to those to say when it is open."""
    closed = context.profile.closed
    if closed is None or context.window.known:
        return data
    return data.undone_by(1.0 - context.is_at(closed)[context.grid.length :], 0.0)


def keep_unobserved_periods_at_zero(data: Transformed, context: Context) -> Transformed:
    unobserved = context.profile.unobserved
    if unobserved is None:
        return data
    return data.undone_by(1.0 - context.is_at(unobserved)[context.grid.length :], 0.0)


def remove_peaks(data: Transformed, context: Context) -> Transformed:
    if context.effects is None or (context.effects.peak_factor == 1).all():
        return data
    return _without_peaks(data, context.effects.peak_factor, context.grid)


def _without_peaks(data: Transformed, factor: Floats, grid: Grid) -> Transformed:
    history = data.history
    y = without_peaks(history.y, factor[grid.history])
    if np.isnan(y).all():
        return data
    filled = kernels.seasons.fill_gaps(y, history.season)
    return data.changed(np.where(np.isnan(history.y), np.nan, filled)).undone_by(factor[grid.future], 0.0)


def remove_effects(data: Transformed, context: Context) -> Transformed:
    if context.effects is None:
        return data
    factor, offset = context.effects.as_map(KNOWN, PAST, CALENDAR)
    return data.divided(factor[context.grid.positions], offset[context.grid.positions])


def mask_closed_periods(data: Transformed, context: Context) -> Transformed:
    """Days and hours whose forecast is held at zero become gaps or ordinary values. Models learn from the others."""
    closed = None if context.window.known else context.profile.closed
    unobserved = context.profile.unobserved
    history = data.history
    frequency = history.frequency
    if (closed is None and unobserved is None) or not frequency.within_a_day or context.profile.kind in MOSTLY_ZERO:
        return data
    length = len(history.y)
    recorded = context.window.y[context.grid.history]
    is_closed = context.is_at(unobserved)[:length] | (context.is_at(closed)[:length] & ~(recorded > 0))
    is_open = ~is_closed & ~np.isnan(history.y)
    if not is_open.any() or np.nanmin(recorded) < 0:
        return data
    ordinary = as_if_open(history.y, is_open, context.clock[:length], frequency)
    if not frequency.sub_daily:
        # Models take a few days' gaps as they are, but not at the ends. Hours are bridged in straight lines.
        ordinary[1:-1] = np.nan
        return data.changed(np.where(is_closed, ordinary, history.y))
    data = data.changed(np.where(is_closed, ordinary, history.y))
    # The filled periods have no noise, so models find that much less of it.
    return data._replace(inverse=data.inverse._replace(widening=float(np.mean(~is_closed) ** -0.5)))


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
    window = context.window
    effects = context.effects
    grid = context.grid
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
        return data.divided(*week_pattern(history))
    return data


def take_whole_history(data: Transformed, context: Context) -> Transformed:
    """Yearly peaks and other rare effects are too few for trees to learn, so they are still taken out."""
    window = context.window
    effects = context.effects
    first_observed = int(np.argmax(~np.isnan(window.y)))
    grid = lay_grid(context.regressors, window, first_observed, window.steps)
    whole = Transformed(History(window.y[grid.history], len(grid.future), data.history.season), data.inverse)
    if effects and (effects.peak_factor != 1).any():
        whole = _without_peaks(whole, effects.peak_factor, grid)
    if effects and effects.scale != RATE:
        effects = without_single_occasions(effects)
    if effects and effects.scale != RATE and data.history.frequency.seconds == DAY:
        effects, rare = split_off_rare(effects, window)
        factor, offset = rare.as_map(KNOWN, CALENDAR)
        whole = whole.divided(factor[grid.positions], offset[grid.positions])
    history = with_covariates(whole.history.y, grid, window, effects, context.regressors)
    return Transformed(history, whole.inverse)


_WITHOUT_EFFECTS = (
    keep_unobserved_periods_at_zero,
    keep_closed_periods_at_zero,
    remove_peaks,
    remove_effects,
    mask_closed_periods,
    remove_outliers,
)
STEPS: dict[InputKind, tuple[Step, ...]] = {
    InputKind.RAW: (keep_unobserved_periods_at_zero,),
    InputKind.WHOLE_HISTORY: (keep_unobserved_periods_at_zero, keep_closed_periods_at_zero, take_whole_history),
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
