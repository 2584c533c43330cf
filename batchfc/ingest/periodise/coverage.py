"""Which days a dataset has rows on. From that: which periods are covered only in part, and which days are missing."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from batchfc.periods.calendar import Calendar, first_day, month_number, weekday
from batchfc.periods.frequency import BUSINESS_DAILY, DAY
from batchfc.util.arrays import Bools, Floats, Ints

BUSY_ROWS = 5
RECENT_DAYS = 364
DATES_IN_A_YEAR = 12 * 31
WEEKS_AROUND = 6
# About one false alarm in 27 years.
MAX_CHANCE_OF_SILENCE = 1e-4
MIN_CHANCE_OF_A_LATE_START = 0.05
MEDIAN_OF_CHI_SQUARED = 0.455
MIN_DISPERSION = 0.01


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
    def rows(self) -> Ints:
        return self.table[:, 2]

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
        if calendar.frequency.sub_daily:
            return 0 <= wall % 3600 + direction * spacing < 3600 and spacing > 0
        day, period = wall // DAY, calendar.period(wall)
        if self.day_spacing >= 27:
            beyond = first_day(month_number(day) + direction * round(self.day_spacing / 30.4))
            return bool(calendar.period(beyond * DAY) == period)
        others = day + direction * np.arange(1, 367)
        others = others[(calendar.period(others * DAY) == period) & self.trading[weekday(others)]]
        others = others[~np.isin(others, list(closed))]
        if calendar.frequency is not BUSINESS_DAILY and len(others):
            # The last period is only delayed by a doubt, but the first would be lost for good.
            return direction > 0 or not self._may_be_empty(others)
        # Within the day: the same weekday's usual first or last time, less as much as that time varies.
        rest = self.table[self.days != day][::direction]
        alike = rest[weekday(rest[:, 0]) == weekday(day)]
        usual = direction * (alike if len(alike) >= 3 else rest)[-8:, 4 if direction > 0 else 3]
        return len(usual) > 0 and bool(direction * (wall % DAY) < usual.min() - np.ptp(usual) - 1)

    def _may_be_empty(self, days: Ints) -> bool:
        """Whether trading days just before the data could well have had no rows: by chance, or as in every year."""
        every = np.arange(self.days[0], self.days[-1] + 1)
        trading = every[self.trading[weekday(every)]]
        is_empty = ~np.isin(trading, self.days)
        open_dates = _date_in_year(trading[~is_empty])
        closed_dates = np.setdiff1d(_date_in_year(trading[is_empty]), open_dates)
        unexplained = np.count_nonzero(~np.isin(_date_in_year(days), closed_dates))
        return bool(is_empty[:RECENT_DAYS].mean() ** unexplained >= MIN_CHANCE_OF_A_LATE_START)

    def silent_days(self, calendar: Calendar, closed: Collection[int]) -> tuple[Ints, Floats]:
        """Days on which it is improbable to have no row at all, and how many each would usually have.

        With weekly or coarser rows, they are periods' first days.
        """
        if self.day_spacing > 3:
            periods = calendar.period(self.days * DAY)
            absent = np.setdiff1d(np.arange(periods[0], periods[-1]), periods)
            typical = np.median(self.rows)
            if typical < BUSY_ROWS or len(absent) > 0.1 * len(periods):
                absent = absent[:0]
            return calendar.days(absent), np.full(len(absent), typical)
        every = np.arange(self.days[0], self.days[-1] + 1)
        rows = np.zeros(len(every))
        rows[self.days - every[0]] = self.rows
        quiet = np.zeros(len(every))
        usual = np.zeros(len(every))
        for day in range(min(7, len(every))):
            # Judged on the weeks around it, as a dataset can be quiet in its first years or out of season.
            near = sliding_window_view(np.pad(rows[day::7], WEEKS_AROUND, mode="reflect"), 2 * WEEKS_AROUND + 1)
            quiet[day::7], usual[day::7] = np.quantile(near, [0.3, 0.5], axis=1)
        improbable = (quiet >= BUSY_ROWS) & (_chance_of_no_row(rows, usual) < MAX_CHANCE_OF_SILENCE)
        # A date that has no rows in any year is a yearly closure, such as 25 December.
        dates = _date_in_year(every)
        before_first_row = np.arange(calendar.days(calendar.first_of_day(every[0])), every[0])
        years_seen = np.bincount(np.r_[dates, _date_in_year(before_first_row)], minlength=DATES_IN_A_YEAR)
        closure = (np.bincount(dates, rows, DATES_IN_A_YEAR) == 0) & (years_seen > 1)
        silent = improbable & (rows == 0) & ~np.isin(every, list(closed)) & ~closure[dates]
        return every[silent], usual[silent]

    def shortfalls(self, calendar: Calendar, silent_days: Ints, usual_rows: Floats) -> dict[int, float]:
        """For each period with silent days, the share of its rows that those would usually have."""
        if calendar.frequency.sub_daily:
            hours = zip(calendar.first_of_day(silent_days), calendar.last_of_day(silent_days), strict=True)
            return {period: 1.0 for first, last in hours for period in range(first, last + 1)}
        periods, index = np.unique(calendar.first_of_day(silent_days), return_inverse=True)
        lacking = np.bincount(index, usual_rows, len(periods))
        own = calendar.first_of_day(self.days)
        so_far = np.r_[0, np.cumsum(self.rows)]
        present = so_far[np.searchsorted(own, periods, side="right")] - so_far[np.searchsorted(own, periods)]
        return dict(zip(periods.tolist(), (lacking / (lacking + present)).tolist(), strict=True))


def _date_in_year(days: Ints) -> Ints:
    months = month_number(days)
    return months % 12 * 31 + days - first_day(months)


def _chance_of_no_row(rows: Floats, usual: Floats) -> Floats:
    """Binomial and negative binomial counts alike have ln P(0) = -mean ln(D) / (D - 1), with D their variance/mean."""
    busy = usual > 0
    if not busy.any():
        return np.ones(len(rows))
    scaled_squares = (rows[busy] - usual[busy]) ** 2 / usual[busy]
    dispersion = max(float(np.median(scaled_squares)) / MEDIAN_OF_CHI_SQUARED, MIN_DISPERSION)
    rate = 1 if np.isclose(dispersion, 1) else np.log(dispersion) / (dispersion - 1)
    return np.exp(-usual * rate)
