"""What a model is given: one series up to a cutoff."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from batchfc.periods.frequency import MONTHLY, Frequency
from batchfc.util.arrays import Floats

from . import kernels


class CannotFit(Exception):
    """The model does not apply to this series, which is no fault of either."""


@dataclass(frozen=True)
class Drivers:
    """`known` columns and `effect` run to the end of the horizon; `past` columns stop with the series."""

    known: Mapping[str, Floats]
    past: Mapping[str, Floats]
    effect: Floats
    """What the known drivers add to the series, in logs if `log_shift` is set."""
    log_shift: float | None = None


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

    @cached_property
    def observed(self) -> Floats:
        return self.y[~np.isnan(self.y)]

    @cached_property
    def scale(self) -> float:
        return float(np.abs(self.observed).mean()) or 1.0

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

    def require(self, count: int) -> None:
        if len(self.observed) < count:
            raise CannotFit(f"needs {count} observations and has {len(self.observed)}")
