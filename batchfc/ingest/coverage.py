"""Which days a dataset has rows on. From that: which periods are covered only in part, and which days are missing."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from batchfc.arrays import Bools, Ints
from batchfc.periods import DAY, Calendar, first_day, month_number, weekday

BUSY_ROWS = 5
RECENT_DAYS = 364


@dataclass
class Coverage:
    table: Ints
    """A line for each day with rows: the day, its values, its source rows, and its first and last second."""

    @classmethod
    def unpack(cls, packed: bytes) -> "Coverage":
        return cls(np.frombuffer(packed, dtype="<i8").reshape(-1, 5))

    def pack(self) -> bytes:
        return self.table.astype("<i8").tobytes()

    @property
    def days(self) -> Ints:
        return self.table[:, 0]

    @property
    def values(self) -> Ints:
        return self.table[:, 1]

    def replaced(self, first_wall: int, last_wall: int, wall: Ints, counts: Ints) -> "Coverage":
        """With the days of this range counted afresh, from rows in order of time."""
        kept = self.table[(self.days < first_wall // DAY) | (self.days > last_wall // DAY)]
        days, starts, values = np.unique(wall // DAY, return_index=True, return_counts=True)
        if len(days):
            seconds = [reduce.reduceat(wall % DAY, starts) for reduce in (np.minimum, np.maximum)]
            kept = np.r_[kept, np.column_stack([days, values, np.add.reduceat(counts, starts), *seconds])]
        return Coverage(kept[np.argsort(kept[:, 0])])

    @cached_property
    def day_spacing(self) -> float:
        return float(np.median(np.diff(self.days[-RECENT_DAYS:]))) if len(self.days) > 1 else 1.0

    @cached_property
    def trading(self) -> Bools:
        """By weekday. One that has rows a tenth as often as the commonest does not count as trading."""
        counts = np.bincount(weekday(self.days[-RECENT_DAYS:]), minlength=7)
        return counts > 0.1 * counts.max() if np.ptp(self.days) >= 7 else np.ones(7, dtype=bool)

    def is_partial(
        self, calendar: Calendar, wall: int, direction: int, spacing: int, closed: Collection[int] = ()
    ) -> bool:
        """Whether the period that holds this first (-1) or last (+1) row should have more rows beyond it."""
        if calendar.hourly:
            return 0 <= wall % 3600 + direction * spacing < 3600 and spacing > 0
        day, period = wall // DAY, calendar.period(wall)
        if self.day_spacing >= 27:
            beyond = first_day(month_number(day) + direction * round(self.day_spacing / 30.4))
            return bool(calendar.period(beyond * DAY) == period)
        others = day + direction * np.arange(1, 367)
        others = others[(calendar.period(others * DAY) == period) & self.trading[weekday(others)]]
        if calendar.frequency != "business-daily" and not all(other in closed for other in others.tolist()):
            return True
        # Within the day: the same weekday's usual first or last time, less as much as that time varies.
        rest = self.table[self.days != day][::direction]
        alike = rest[weekday(rest[:, 0]) == weekday(day)]
        usual = direction * (alike if len(alike) >= 3 else rest)[-8:, 4 if direction > 0 else 3]
        return len(usual) > 0 and bool(direction * (wall % DAY) < usual.min() - np.ptp(usual) - 1)

    def silent_days(self, calendar: Calendar, closed: Collection[int]) -> Ints:
        """Trading days on which a busy dataset has no row at all. With weekly or coarser rows, periods' first days."""
        if self.day_spacing > 3:
            periods = calendar.period(self.days * DAY)
            absent = np.setdiff1d(np.arange(periods[0], periods[-1]), periods)
            busy = np.median(self.table[:, 2]) >= BUSY_ROWS and len(absent) <= 0.1 * len(periods)
            return calendar.days(absent) if busy else absent[:0]
        every = np.arange(self.days[0], self.days[-1] + 1)
        rows = np.zeros(len(every))
        rows[self.days - every[0]] = self.table[:, 2]
        expected = np.zeros(len(every), dtype=bool)
        for day in range(min(7, len(every))):
            # Judged on the weeks around it, as a dataset can be quiet in its first years or out of season.
            near = np.lib.stride_tricks.sliding_window_view(np.pad(rows[day::7], 6, mode="reflect"), 13)
            expected[day::7] = np.quantile(near, 0.3, axis=1) >= BUSY_ROWS
        silent = expected & (rows == 0) & ~np.isin(every, list(closed))
        # A date that has no rows in any year is a yearly closure, such as 25 December.
        dates = month_number(every) % 12 * 31 + every - first_day(month_number(every))
        closure = (np.bincount(dates, rows) == 0) & (np.bincount(dates) > 1)
        return every[silent & ~closure[dates]]
