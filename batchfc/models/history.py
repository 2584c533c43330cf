"""What a model is given: one series up to a cutoff."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batchfc.periods.frequency import MONTHLY, Frequency
from batchfc.util.arrays import Floats, Ints

from . import kernels

MAX_LEADING_DRIVERS = 12


class CannotFit(Exception):
    """The model does not apply to this series, which is no fault of either."""


@dataclass(frozen=True)
class Drivers:
    """`known` columns and `effect` run to the end of the horizon; `past` columns stop with the series."""

    known: Mapping[str, Floats]
    past: Mapping[str, Floats]
    effect: Floats
    """What the known drivers add, which was taken out of the series, in logs if `log_shift` is set."""
    log_shift: float | None = None


def leading(known_drivers: Iterable[str]) -> list[str]:
    """The first ones. Work that would cost too much for each of many drivers is done only for these."""
    return list(known_drivers)[:MAX_LEADING_DRIVERS]


class SpecialDays(NamedTuple):
    """A dataset's holidays and events, in order of day."""

    days: Ints
    kinds: Ints
    """The same number for every year's."""
    periods_since_last_year: Ints
    """0 where it did not occur a year before."""


class EffectMap(NamedTuple):
    """A series is its adjusted self times `factor`, plus `offset`."""

    factor: Floats
    offset: Floats


class Covariates(NamedTuple):
    """Arrays run from the first value to the end of the horizon."""

    wall: Ints
    """The local time at which each period starts, in seconds since 1970."""
    special_days: SpecialDays
    effects: EffectMap | None
    """Of known drivers and the calendar, by the series' own regression. They are still in its values."""


@dataclass
class History:
    """One series up to a cutoff. NaN marks a gap, but never the first or last value."""

    y: Floats
    horizon: int
    season: int = 1
    """The season that is left in `y`: the frequency's, or 1 if preprocessing took it out."""
    start: int = 0
    """The period number of y[0]."""
    frequency: Frequency = MONTHLY
    seed: int = 0
    drivers: Drivers | None = None
    calendar: Callable[[], Mapping[str, Floats]] = dict
    """Gives calendar features, such as the month, from y[0] to the end of the horizon."""
    covariates: Covariates | None = None

    @cached_property
    def observed(self) -> Floats:
        return self.y[~np.isnan(self.y)]

    @cached_property
    def scale(self) -> float:
        return float(np.abs(self.observed).sum()) / len(self.observed) or 1.0

    @cached_property
    def positive(self) -> bool:
        return bool(self.observed.min() > 0)

    @cached_property
    def filled(self) -> Floats:
        """With its gaps interpolated."""
        if len(self.observed) == len(self.y):
            return self.y
        return kernels.seasons.fill_gaps(self.y, self.season)

    @property
    def usable_season(self) -> int:
        """The season, or 1 until two whole ones have passed and most of them has been observed."""
        if len(self.y) >= 2 * self.season and len(self.observed) > 1.5 * self.season:
            return self.season
        return 1

    def last(self, count: int) -> "History":
        """Only its last periods, with their drivers and covariates. It may begin with a gap."""
        dropped = len(self.y) - count
        if dropped <= 0:
            return self
        drivers = self.drivers
        if drivers:
            known = {name: column[dropped:] for name, column in drivers.known.items()}
            past = {name: column[dropped:] for name, column in drivers.past.items()}
            drivers = Drivers(known, past, drivers.effect[dropped:])
        covariates = self.covariates
        if covariates:
            effects = covariates.effects and EffectMap(*(part[dropped:] for part in covariates.effects))
            covariates = Covariates(covariates.wall[dropped:], covariates.special_days, effects)
        return replace(self, y=self.y[dropped:], start=self.start + dropped, drivers=drivers, covariates=covariates)

    def require(self, count: int) -> None:
        if len(self.observed) < count:
            raise CannotFit(f"needs {count} observations and has {len(self.observed)}")
