"""A series' identity, and its values by period."""

from typing import NamedTuple

from batchfc.util.arrays import Floats, window


class SeriesInfo(NamedTuple):
    key: int
    name: str
    is_total: bool
    first: int
    last: int


class PeriodSeries(NamedTuple):
    """Values for consecutive periods. NaN is a gap."""

    first: int
    values: Floats

    @property
    def last(self) -> int:
        return self.first + len(self.values) - 1

    def between(self, first: int, last: int) -> Floats:
        """A copy of these periods' values, with NaN where the series does not reach."""
        return window(self.values, self.first, first, last)


def is_active(last_period: int, cutoff: int, retire_after: int) -> bool:
    """Whether a series whose data ends in `last_period` is still forecast at this cutoff."""
    return last_period > cutoff - retire_after
