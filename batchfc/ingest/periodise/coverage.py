"""Which days a dataset has rows on, and from that, whether its first and last period are covered only in part."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from batchfc.periods.calendar import Calendar, first_day, month_number, weekday
from batchfc.periods.frequency import BUSINESS_DAILY, DAY
from batchfc.util.arrays import Bools, Ints

# The columns of the table, which is stored in this order.
COLUMN_COUNT = 5
DAY_NUMBER, VALUE_COUNT, ROW_COUNT, FIRST_SECOND, LAST_SECOND = range(COLUMN_COUNT)

# Directions in time, from the first row and from the last.
BACKWARD = -1
FORWARD = 1

RECENT_DAYS = 364
MAX_DAYS_IN_A_PERIOD = 366
MAX_DAYS_IN_A_MONTH = 31
AVERAGE_DAYS_IN_A_MONTH = 30.4
MIN_DAYS_BETWEEN_MONTHLY_ROWS = 27
# A weekday trades if it has rows more often than this, as a share of the commonest.
MIN_TRADING_SHARE = 0.1
MIN_CHANCE_OF_A_LATE_START = 0.05
# The usual first or last time of day is judged on this many of the nearest days, of one weekday if there are enough.
DAYS_COMPARED = 8
MIN_DAYS_OF_A_WEEKDAY = 3


@dataclass
class Coverage:
    table: Ints = field(default_factory=lambda: np.empty((0, COLUMN_COUNT), dtype=np.int64))
    """A line for each day with rows, in order. Days and seconds are those of the wall clock."""

    @classmethod
    def unpack(cls, packed: bytes) -> "Coverage":
        return cls(np.frombuffer(packed, dtype="<i8").reshape(-1, COLUMN_COUNT))

    def pack(self) -> bytes:
        return self.table.astype("<i8").tobytes()

    @property
    def days(self) -> Ints:
        return self.table[:, DAY_NUMBER]

    @property
    def rows(self) -> Ints:
        """How many rows of the sources each day has."""
        return self.table[:, ROW_COUNT]

    @property
    def first_wall(self) -> int:
        """When the first row is. 0 if there is none."""
        return int(self.days[0] * DAY + self.table[0, FIRST_SECOND]) if len(self.table) else 0

    @property
    def last_wall(self) -> int:
        return int(self.days[-1] * DAY + self.table[-1, LAST_SECOND]) if len(self.table) else 0

    def replaced(self, first_wall: int, last_wall: int, wall: Ints, counts: Ints) -> "Coverage":
        """With the days of this range counted afresh, from values in order of time and the rows behind each."""
        is_outside = (self.days < first_wall // DAY) | (self.days > last_wall // DAY)
        table = self.table[is_outside]
        if len(wall):
            days, starts, value_counts = np.unique(wall // DAY, return_index=True, return_counts=True)
            seconds = wall % DAY
            row_counts = np.add.reduceat(counts, starts)
            first_seconds = np.minimum.reduceat(seconds, starts)
            last_seconds = np.maximum.reduceat(seconds, starts)
            counted = np.column_stack([days, value_counts, row_counts, first_seconds, last_seconds])
            table = np.concatenate([table, counted])
        return Coverage(table[np.argsort(table[:, DAY_NUMBER])])

    @cached_property
    def day_spacing(self) -> float:
        """The usual number of days from one day with rows to the next."""
        if len(self.days) < 2:
            return 1.0
        return float(np.median(np.diff(self.days[-RECENT_DAYS:])))

    @cached_property
    def trading(self) -> Bools:
        """By weekday, whether it usually has rows. All do, until there is a week of data to tell by."""
        if np.ptp(self.days) < 7:
            return np.ones(7, dtype=bool)
        counts = np.bincount(weekday(self.days[-RECENT_DAYS:]), minlength=7)
        return counts > MIN_TRADING_SHARE * counts.max()

    def is_partial(
        self, calendar: Calendar, wall: int, direction: int, spacing: int, closed: Collection[int] = ()
    ) -> bool:
        """Whether the period that holds this first or last row should have more rows beyond it.

        `spacing` is the usual seconds between rows, and `closed` are the days on which none are expected.
        """
        frequency = calendar.frequency
        if frequency.sub_daily:
            neighbour = wall % frequency.seconds + direction * spacing
            return spacing > 0 and 0 <= neighbour < frequency.seconds
        day = wall // DAY
        period = calendar.period(wall)
        if frequency.in_weeks and self.day_spacing > 7:
            return bool(calendar.period(wall + direction * round(self.day_spacing) * DAY) == period)
        if self.day_spacing >= MIN_DAYS_BETWEEN_MONTHLY_ROWS:
            months_apart = round(self.day_spacing / AVERAGE_DAYS_IN_A_MONTH)
            neighbour = first_day(month_number(day) + direction * months_apart)
            return bool(calendar.period(neighbour * DAY) == period)
        beyond = day + direction * np.arange(1, MAX_DAYS_IN_A_PERIOD + 1)
        is_due = (calendar.period(beyond * DAY) == period) & self.trading[weekday(beyond)]
        lacking = beyond[is_due & ~np.isin(beyond, list(closed))]
        if frequency is not BUSINESS_DAILY and len(lacking):
            # The last period is only delayed by a doubt, but the first would be lost for good.
            return direction == FORWARD or not self._may_be_empty(lacking)
        return self._day_is_partial(wall, direction)

    def _day_is_partial(self, wall: int, direction: int) -> bool:
        """Whether the row is short of the weekday's usual first or last time, by more than that time varies."""
        day, second = divmod(wall, DAY)
        others = self.table[self.days != day]
        same_weekday = others[weekday(others[:, DAY_NUMBER]) == weekday(day)]
        compared = same_weekday if len(same_weekday) >= MIN_DAYS_OF_A_WEEKDAY else others
        if not len(compared):
            return False
        if direction == FORWARD:
            usual = compared[-DAYS_COMPARED:, LAST_SECOND]
            return bool(second < usual.min() - np.ptp(usual) - 1)
        usual = compared[:DAYS_COMPARED, FIRST_SECOND]
        return bool(second > usual.max() + np.ptp(usual) + 1)

    def _may_be_empty(self, days: Ints) -> bool:
        """Whether trading days just before the data could well have had no rows: by chance, or as in every year."""
        every_day = np.arange(self.days[0], self.days[-1] + 1)
        trading_days = every_day[self.trading[weekday(every_day)]]
        is_empty = ~np.isin(trading_days, self.days)
        open_dates = date_in_year(trading_days[~is_empty])
        closed_dates = np.setdiff1d(date_in_year(trading_days[is_empty]), open_dates)
        unexplained = np.count_nonzero(~np.isin(date_in_year(days), closed_dates))
        chance_of_an_empty_day = is_empty[:RECENT_DAYS].mean()
        return bool(chance_of_an_empty_day**unexplained >= MIN_CHANCE_OF_A_LATE_START)


def date_in_year(days: Ints) -> Ints:
    """A number for the month and the day of the month, which is the same in every year."""
    months = month_number(days)
    return months % 12 * MAX_DAYS_IN_A_MONTH + days - first_day(months)
