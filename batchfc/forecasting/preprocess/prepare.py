"""A training window, ready for any model."""

from dataclasses import replace
from functools import partial

import numpy as np

from batchfc.domain.fits import EffectsFit
from batchfc.domain.window import TrainingWindow
from batchfc.models.base import InputKind
from batchfc.models.history import History
from batchfc.util.arrays import Bools, Floats, trim

from .effects import ADDITIVE, apply_effects
from .estimate_effects import estimate_effects
from .grid import lay_grid
from .off_season import has_off_season
from .profile import INTERMITTENT, OFF_SEASON, Profile, profile_of, unobserved_positions
from .regressors import CalendarRegressors
from .steps import STEPS, Context, Inverse, Step, Transformed

# A jump in the last period is as likely to last as to pass, so the forecast is this share of it away from either.
DOUBT_SHARE = 0.5


class Prepared:
    """Profiles a series and estimates its effects, then takes it through the steps that each model needs."""

    def __init__(
        self, regressors: CalendarRegressors, window: TrainingWindow, effects_fit: EffectsFit | None, refit: bool
    ) -> None:
        """With `refit` the effects are estimated again, on the scale of those given."""
        frequency = regressors.calendar.frequency
        self._steps = window.steps
        window = _until_last_observation(window)

        recent_start, self.profile = _profile(regressors, window)
        self.intermittent = self.profile.kind == INTERMITTENT
        begin = recent_start + self.profile.launch
        if self.profile.launch:
            window = replace(window, y=np.where(np.arange(len(window.y)) < begin, np.nan, window.y))

        if refit:
            effects_fit = estimate_effects(regressors, window, self.profile.kind, effects_fit)
        self.effects_fit = effects_fit
        self._effects = apply_effects(regressors, window, effects_fit) if effects_fit else None

        grid = lay_grid(regressors, window, begin, self._steps)
        features = partial(regressors.features, window.start + grid.positions)
        start = window.start + int(grid.positions[0])
        self.raw = History(
            window.y[grid.history], len(grid.future), frequency.season, start, frequency, calendar=features
        )
        clock = regressors.clock(window.start, len(window.y) + window.steps)[grid.positions]
        self._context = Context(window, self.profile, clock, self._effects, grid, regressors)
        self._done: dict[tuple[Step, ...], Transformed] = {(): Transformed(self.raw, Inverse(grid.steps))}
        self._cleaning = self.for_model(InputKind.WITHOUT_EFFECTS).cleaning

    def for_model(self, input_kind: InputKind) -> Transformed:
        return self._after(STEPS[input_kind])

    def _after(self, steps: tuple[Step, ...]) -> Transformed:
        """Models share what their lists of steps begin with."""
        done = self._done.get(steps)
        if done is None:
            done = self._done[steps] = steps[-1](self._after(steps[:-1]), self._context)
        return done

    @property
    def shifted_at(self) -> int | None:
        """The period of the last lasting shift in level."""
        if self._cleaning is None or self._cleaning.shifted_at < 0:
            return None
        return self.raw.start + self._cleaning.shifted_at

    @property
    def outliers(self) -> list[int]:
        """The periods whose values were replaced as one-off events."""
        return [self.raw.start + position for position in self._cleaning.outliers] if self._cleaning else []

    @property
    def unobserved_steps(self) -> Bools:
        """The steps that fall on days or hours that never have rows."""
        grid = self._context.grid
        return self._context.is_at(self.profile.unobserved)[grid.length :][grid.steps]

    def extra_variance(self, level: Floats) -> Floats:
        """What no member knows of: a last value that may be a spike or a shift, and the drivers' future."""
        variance = (DOUBT_SHARE * self._cleaning.doubt) ** 2 if self._cleaning else 0.0
        of_drivers: Floats = np.zeros(self._steps)
        if self._effects:
            of_drivers = self._effects.variance[-self._steps :]
            if self._effects.scale != ADDITIVE:
                of_drivers = of_drivers * level**2
        if self.profile.unobserved is None:
            return variance + of_drivers
        return np.where(self.unobserved_steps, 0, variance + of_drivers)

    def naive_mae(self) -> float:
        """The divisor of MASE."""
        y = self.raw.y
        season = self.raw.season if len(y) > self.raw.season else 1
        changes = np.abs(y[season:] - y[:-season])
        changes = changes[~np.isnan(changes)]
        return float(changes.sum() / len(changes)) if len(changes) else np.nan


def _profile(regressors: CalendarRegressors, window: TrainingWindow) -> tuple[int, Profile]:
    """And the position from which models see the series. One with an off-season is seen over all its years."""
    frequency = regressors.calendar.frequency
    is_seasonal = has_off_season(window.y, frequency)
    older = 0 if is_seasonal else max(len(window.y) - frequency.fit_window, 0)
    start, y = trim(window.y[older:], older)
    clock = regressors.clock(window.start + start, len(y))
    profile = Profile(OFF_SEASON, launch=int(np.argmax(y > 0))) if is_seasonal else profile_of(y, clock, frequency)
    return start, profile._replace(unobserved=unobserved_positions(y, clock, frequency))


def _until_last_observation(window: TrainingWindow) -> TrainingWindow:
    """Excluded periods at the end are forecast too, and dropped afterwards."""
    if not np.isnan(window.y[-1]):
        return window
    return window.until(window.start + int(np.flatnonzero(~np.isnan(window.y))[-1]))
