"""One series as a worker gets it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.drivers import DriverColumn
from batchfc.domain.fits import EffectsFit, SeriesFit
from batchfc.domain.launches import Borrowing
from batchfc.domain.series import is_active
from batchfc.domain.window import TrainingWindow
from batchfc.util.arrays import Bools, Floats


@dataclass
class SeriesInput:
    key: int
    name: str
    is_total: bool
    start: int
    y: Floats
    excluded: Bools | None = None
    known: dict[str, Floats] = field(default_factory=dict)
    """Known drivers without gaps, from `start` to the end of the horizon."""
    past: dict[str, Floats] = field(default_factory=dict)
    """Past-only drivers without gaps, from `start` to the latest cutoff."""
    reissued: dict[str, DriverColumn] = field(default_factory=dict)
    """Those of the drivers that earlier cutoffs knew otherwise."""
    missing_drivers: list[str] = field(default_factory=list)
    """The known drivers that were carried forward, as they lack future periods."""
    first_given: dict[str, int] = field(default_factory=dict)
    """The period of each driver's first value."""
    end: int | None = None
    """Its last period, if it is delisted."""
    borrowing: Borrowing | None = None
    """For a launch."""

    checked_to: int | None = None
    """It takes no part in backtests up to this cutoff, as it has had those."""
    fit: SeriesFit | None = None
    drifting: bool = False
    last_window: bytes | None = None
    """The packed training window of its last forecast."""
    fresh_effects: Mapping[bytes, EffectsFit | None] = field(default_factory=dict)
    """Those that have been estimated already, from no earlier fit, by the digest of their window."""

    def window_at(self, cutoff: Cutoff, retire_after: int, max_history: int) -> TrainingWindow | None:
        """All that a model may see at a cutoff. None if the series has no data yet, has retired or is delisted."""
        length = self._length_at(cutoff.period)
        origin = self.start + length - 1
        is_delisted = self.end is not None and self.end <= cutoff.period
        if not length or is_delisted or not is_active(origin, cutoff.period, retire_after):
            return None
        begin = max(length - max_history, 0)
        steps = cutoff.steps + cutoff.period - origin
        y = self._kept(begin, length)
        if self.borrowing:
            y = self.borrowing.history(self.own_values(origin))[begin:]
            if np.isnan(y).all():
                return None
        known = {name: self._driver_at(cutoff, name, self.known)[begin : length + steps] for name in self.known}
        past = {name: self._driver_at(cutoff, name, self.past)[begin:length] for name in self.past}
        # A driver's first value stands in for the periods before it, and so must not be known until it has come.
        past |= {name: np.zeros(len(y)) for name in past if self.first_given.get(name, origin) > cutoff.period}
        reissued = [name for name in known if name in self.reissued]
        doubt = {name: self.reissued[name].doubt(cutoff.period)[: cutoff.steps] for name in reissued}
        return TrainingWindow(self.start + begin, y, steps, known, past, doubt)

    def own_values(self, origin: int) -> Floats:
        """Up to an origin, without any that a launch borrows."""
        return self._kept(0, origin - self.start + 1)

    def _kept(self, begin: int, end: int) -> Floats:
        y = self.y[begin:end]
        if self.excluded is None:
            return y
        kept = np.where(self.excluded[begin:end], np.nan, y)
        # Excluded throughout, a series would have nothing to go on, and it must still get a forecast.
        return y if np.isnan(kept).all() else kept

    def _driver_at(self, cutoff: Cutoff, name: str, latest: dict[str, Floats]) -> Floats:
        column = self.reissued.get(name)
        if column is None or cutoff.period >= column.latest_cutoff:
            return latest[name]
        return column.without_gaps(cutoff.period)

    def _length_at(self, period: int) -> int:
        """Up to the last observation by then. A launch that has none is up to date."""
        y = self.y[: max(period - self.start + 1, 0)]
        if len(y) and not np.isnan(y[-1]):
            return len(y)
        observed = np.flatnonzero(~np.isnan(y))
        if len(observed):
            return int(observed[-1]) + 1
        return len(y) if self.borrowing else 0
