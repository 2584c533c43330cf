"""Turns a cut into the versions of it that models see, and turns their forecasts back."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.spec import FitSpec
from batchfc.models import kernels
from batchfc.models.base import InputKind, State
from batchfc.models.history import Drivers, History
from batchfc.models.support.seasonal import profile
from batchfc.periods.frequency import HOUR
from batchfc.util.arrays import Floats, Ints, trim

from .cleaning import Cleaned, clean
from .effects import CALENDAR, KNOWN, PAST, PROPORTIONAL, RATE, apply_effects, fit_effects
from .profile import SPARSE, STICKY, characterise

WEEK = 168


class Restore(NamedTuple):
    factor: Floats | float
    offset: Floats | float
    take: Ints | slice

    def mean(self, path: Floats) -> Floats:
        return (path * self.factor + self.offset)[self.take]

    def sd(self, sd: Floats) -> Floats:
        return (sd * self.factor)[self.take]


class Prepared:
    """Models work on a grid of `n` values and the horizon. `at` gives each grid point's position in the cut."""

    def __init__(self, setup: FitSpec, cut: TrainingWindow, effects: State | None, refit: bool) -> None:
        """With `refit` the effects are estimated again, on the scale of those given."""
        frequency, self.setup, self.origin, self.steps = setup.calendar.frequency, setup, cut.origin, cut.steps
        if np.isnan(cut.y[-1]):
            cut = cut.until(cut.start + int(np.flatnonzero(~np.isnan(cut.y))[-1]))
        begin, recent = trim(cut.y[-frequency.fit_window :], max(len(cut.y) - frequency.fit_window, 0))
        self.character = characterise(recent, frequency.season)
        closed_from, begin = begin, begin + self.character.launch
        if self.character.launch:
            cut = replace(cut, y=np.where(np.arange(len(cut.y)) < begin, np.nan, cut.y))
        self.cut, self.sparse = cut, self.character.kind == SPARSE
        self.effects_state = fit_effects(setup, cut, self.sparse, effects) if refit else effects
        self.effects = apply_effects(setup, cut, self.effects_state) if self.effects_state else None
        self._lay_grid(begin)
        self.open: Floats | float = 1.0
        if self.character.closed is not None and not cut.known:
            self.open = 1.0 - self.character.closed[(self.at[self.n :] - closed_from) % frequency.season]
        self.raw = self._history(cut.y[self.at[: self.n]], frequency.season)
        self.cleaned = self._clean()
        self._versions: dict[InputKind, tuple[History, Restore]] = {}

    def _lay_grid(self, begin: int) -> None:
        """Hourly seasons follow the local clock, so the grid drops the repeated hour and repeats the skipped one."""
        cut, timeline = self.cut, self.setup.timeline
        self.at, self.n = np.arange(begin, len(cut.y) + cut.steps), len(cut.y) - begin
        self.take: Ints | slice = slice(cut.steps - self.steps, None)
        if self.setup.calendar.zoned:
            hours = np.maximum.accumulate(timeline.wall[timeline.rows(cut.start + begin, len(self.at))] // HOUR)
            last = hours[self.n - 1]
            grid = np.arange(hours[0], max(hours[-1], last + 1) + 1)
            self.take = np.maximum(hours[self.n :] - last - 1, 0)[self.take]
            self.at, self.n = (
                self.at[np.minimum(np.searchsorted(hours, grid), len(hours) - 1)],
                int(last - hours[0]) + 1,
            )
            self.at[self.n - 1] = len(cut.y) - 1

    def _history(self, y: Floats, season: int, drivers: Drivers | None = None) -> History:
        calendar, timeline = self.setup.calendar, self.setup.timeline
        features = partial(calendar.features, timeline.wall[self.cut.start - timeline.first + self.at])
        start = self.cut.start + int(self.at[0])
        return History(y, len(self.at) - self.n, season, start, calendar.frequency, drivers=drivers, calendar=features)

    def _map(self, *kinds: str) -> tuple[Floats, Floats]:
        assert self.effects
        factor, offset = self.effects.as_map(*kinds)
        return factor[self.at], offset[self.at]

    def _clean(self) -> Cleaned:
        y, season = self.raw.y, self.raw.season
        if self.effects:
            factor, offset = self._map(KNOWN, PAST, CALENDAR)
            y = (y - offset[: self.n]) / factor[: self.n]
        if self.sparse:
            return Cleaned(y)
        # A weekend morning is no outlier among weekdays, and under two years of weeks have no season to go by.
        season = WEEK if self.setup.calendar.frequency.sub_daily else 1 if season == 52 and self.n < 104 else season
        data = self.raw if y is self.raw.y and season == self.raw.season else History(y, 1, season)
        return clean(data, sticky=self.character.kind == STICKY)

    @property
    def shifted_at(self) -> int | None:
        return None if self.cleaned.shifted_at < 0 else self.raw.start + self.cleaned.shifted_at

    def version(self, input_kind: InputKind) -> tuple[History, Restore]:
        if input_kind not in self._versions:
            self._versions[input_kind] = self._version(input_kind)
        return self._versions[input_kind]

    def _version(self, input_kind: InputKind) -> tuple[History, Restore]:
        n, y, season = self.n, self.cleaned.y, self.raw.season
        if input_kind is InputKind.RAW:
            return self.raw, Restore(1.0, 0.0, self.take)
        kinds = (KNOWN, CALENDAR) if input_kind is InputKind.WITH_PAST_DRIVERS else (KNOWN, PAST, CALENDAR)
        factor, offset = (part[n:] for part in self._map(*kinds)) if self.effects else (1.0, 0.0)
        drivers = None
        if input_kind is InputKind.WITH_PAST_DRIVERS:
            drivers = self._drivers()
            if self.effects:
                past_factor, past_offset = self._map(PAST)
                y = y * past_factor[:n] + past_offset[:n]
        elif input_kind is InputKind.WITHOUT_LONG_SEASON and not self.sparse and _repeats_its_first_season(y, season):
            # Too young for a seasonal model, it is forecast as its change on the season before.
            filled = History(y, 1, season).filled
            offset = offset + factor * filled[n - season + np.arange(len(self.at) - n) % season]
            y, season = filled[season:] - filled[:-season], 1
        elif input_kind is InputKind.WITHOUT_LONG_SEASON and season == 52:
            season = 1
        elif input_kind is InputKind.WITHOUT_LONG_SEASON and self.setup.calendar.frequency.sub_daily and n >= 2 * WEEK:
            week_factor, week_offset = _week_pattern(History(y, 1, WEEK), len(self.at))
            y = (y - week_offset[:n]) / week_factor[:n]
            factor, offset = week_factor[n:] * factor, week_offset[n:] * factor + offset
        data = (
            self.raw
            if y is self.raw.y and season == self.raw.season and not drivers
            else self._history(y, season, drivers)
        )
        return data, Restore(factor * self.open, offset * self.open, self.take)

    def _drivers(self) -> Drivers:
        cut, effects = self.cut, self.effects
        effect = effects.total(KNOWN)[self.at] if effects and effects.scale != RATE else np.zeros(len(self.at))
        return Drivers(
            {name: column[self.at] for name, column in cut.known.items()},
            {name: column[self.at[: self.n]] for name, column in cut.past.items()},
            effect,
            effects.shift if effects and effects.scale == PROPORTIONAL else None,
        )

    def extra_variance(self, level: Floats) -> Floats | float:
        """What no member knows of: a last value that may be a spike or a shift, and past-only drivers' future."""
        variance: Floats | float = (0.5 * self.cleaned.doubt) ** 2
        if self.effects:
            unknown = self.effects.variance[-self.steps :]
            variance = variance + (unknown * level**2 if self.effects.scale in (PROPORTIONAL, RATE) else unknown)
        return variance

    @cached_property
    def naive_mae(self) -> float:
        """The divisor of MASE."""
        y, season = self.raw.y, self.raw.season if self.n > self.raw.season else 1
        changes = np.abs(y[season:] - y[:-season])
        changes = changes[~np.isnan(changes)]
        return float(changes.sum() / len(changes)) if len(changes) else np.nan


def _repeats_its_first_season(y: Floats, season: int) -> bool:
    """With one to two seasons: are changes over a season clearly steadier than those over a period?"""
    if not season + 4 <= len(y) < 2 * season:
        return False
    over_a_season, over_a_period = (changes[~np.isnan(changes)] for changes in (y[season:] - y[:-season], np.diff(y)))
    enough = min(len(over_a_season), len(over_a_period)) >= 4
    return enough and bool(over_a_season.std(ddof=1) < (0.75 - 1 / len(over_a_season)) * over_a_period.std())


def _week_pattern(data: History, length: int) -> tuple[Floats, Floats]:
    """How each hour of the week differs from that hour of an average day, as far as that stands out from noise."""
    trend = kernels.seasons.fill_gaps(kernels.seasons.centred_average(data.filled, WEEK), 1)
    swings = data.y / trend if data.positive else data.y - trend
    hours = np.arange(length)
    day = profile(swings, 24)[0][hours % 24]
    week, signal = profile(swings - day[: len(swings)], WEEK)
    difference = signal * week[hours % WEEK]
    if data.positive:
        return np.maximum(1 + difference / np.maximum(np.nanmean(swings) + day, 0.01), 0.01), np.zeros(length)
    return np.ones(length), difference
