"""Dates and time zones to and from integer period numbers.

A stamp is seconds since 1970: of UTC for periods shorter than a day, so that the repeated autumn hour is two hours, and
of the local wall clock for everything else. Days and months are counted from 1970 too.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .frequency import BUSINESS_DAILY, DAILY, DAY, HOUR, MONTHLY, YEARLY, Frequency, frequency_named

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
EPOCH = date(1970, 1, 1)
EPOCH_WEEKDAY = EPOCH.weekday()
SATURDAY = WEEKDAYS.index("saturday")
BUSINESS_DAYS_A_WEEK = 5
UNITS = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
"""The frequency of each unit that forecasts are totalled over."""
# Within the years that `datetime` has, in any zone.
FIRST_INSTANT = (date(2, 1, 1) - EPOCH).days * DAY
LAST_INSTANT = (date(9998, 12, 31) - EPOCH).days * DAY
MAX_OFFSETS_KEPT = 50_000
START_OF_MONTH_DAYS = 3
"""How many days the feature "start of month" covers. For whole weeks it is the month's first period."""


def weekday(days: Any) -> Any:
    """Monday is 0."""
    return (days + EPOCH_WEEKDAY) % 7


def is_weekend(days: Any) -> Any:
    return weekday(days) >= SATURDAY


def day_number(day: date) -> int:
    return (day - EPOCH).days


def month_number(days: Any) -> Any:
    return np.asarray(days).astype("M8[D]").astype("M8[M]").astype(np.int64)


def first_day(months: Any) -> Any:
    return np.asarray(months).astype("M8[M]").astype("M8[D]").astype(np.int64)


def zone_offsets(instants: Ints, zone: str) -> Ints:
    """By how many seconds the zone's clock is ahead of UTC at each instant."""
    flat = np.ravel(instants).clip(FIRST_INSTANT, LAST_INSTANT)
    days, day_of = np.unique(flat // DAY, return_inverse=True)
    at_start = _offset_at_each(days * DAY, zone)
    at_end = _offset_at_each((days + 1) * DAY, zone)
    offsets = at_start[day_of]
    # No zone changes its clock and back within a day, so only the instants of a day that ends otherwise can differ.
    on_day_of_change = (at_start != at_end)[day_of]
    offsets[on_day_of_change] = _offset_at_each(flat[on_day_of_change], zone)
    return offsets.reshape(np.shape(instants))[()]


def _offset_at_each(instants: Ints, zone: str) -> Ints:
    return np.array([_zone_offset(instant, zone) for instant in instants.tolist()], dtype=np.int64)


@lru_cache(MAX_OFFSETS_KEPT)
def _zone_offset(instant: int, zone: str) -> int:
    offset = datetime.fromtimestamp(instant, ZoneInfo(zone)).utcoffset() or timedelta(0)
    return int(offset.total_seconds())


def _offset_text(seconds: int) -> str:
    """As in +05:30."""
    sign = "-" if seconds < 0 else "+"
    hours, minutes = divmod(abs(seconds // 60), 60)
    return f"{sign}{hours:02}:{minutes:02}"


@dataclass(frozen=True)
class Calendar:
    """How one dataset numbers its periods. Most methods take a number or an array, and return the same."""

    frequency: Frequency
    timezone: str | None = None
    week_start: int = 0
    """Monday is 0."""
    week_label: int = 0
    """How many days into a period of whole weeks the source dates it."""
    year_start: int = 1
    """January is 1."""
    offsets: tuple[tuple[int, int], ...] = ()
    """(instant, offset) at each change that timestamps showed, for data that has offsets but no named zone."""
    week_phase: int = 0
    """Periods of several weeks begin in the weeks whose number leaves this remainder."""

    @property
    def zoned(self) -> bool:
        """Whether stamps are real instants, and so differ from the wall clock."""
        return self.frequency.sub_daily and bool(self.timezone or self.offsets)

    def period(self, stamps: Any) -> Any:
        """The period that holds each stamp. A weekend belongs to the business day after it."""
        if self.frequency.sub_daily:
            return (stamps + self._clock_phase) // self.frequency.seconds
        days = stamps // DAY
        if self.frequency is DAILY:
            return days
        if self.frequency is BUSINESS_DAILY:
            weeks = (days + EPOCH_WEEKDAY) // 7
            return weeks * BUSINESS_DAYS_A_WEEK + np.minimum(weekday(days), SATURDAY)
        if self.frequency.in_weeks:
            return (self.week_number(days) - self.week_phase) // self.frequency.weeks
        return (month_number(days) - self._month_phase) // self.frequency.months

    def start(self, periods: Any) -> Any:
        """The stamp at which each period begins."""
        if self.frequency.sub_daily:
            return periods * self.frequency.seconds - self._clock_phase
        if self.frequency is DAILY:
            return periods * DAY
        if self.frequency is BUSINESS_DAILY:
            weeks, weekdays = divmod(periods, BUSINESS_DAYS_A_WEEK)
            return (weeks * 7 + weekdays - EPOCH_WEEKDAY) * DAY
        if self.frequency.in_weeks:
            weeks = periods * self.frequency.weeks + self.week_phase
            return (weeks * 7 - EPOCH_WEEKDAY + self.week_start) * DAY
        return first_day(periods * self.frequency.months + self._month_phase) * DAY

    def week_number(self, days: Any) -> Any:
        return (days + EPOCH_WEEKDAY - self.week_start) // 7

    def wall(self, stamps: Any) -> Any:
        """Seconds on the local clock."""
        if not self.zoned:
            return stamps
        if self.timezone:
            return stamps + zone_offsets(np.asarray(stamps), self.timezone)
        changes, offsets = np.array(self.offsets).T
        latest_change = np.searchsorted(changes, stamps, side="right") - 1
        # Before the first change that is known, its offset is the best guess.
        return stamps + offsets[np.maximum(latest_change, 0)]

    def days(self, periods: Any) -> Any:
        """The local day on which each period starts."""
        return self.wall(self.start(periods)) // DAY

    def first_of_day(self, days: Any) -> Any:
        """The period that holds the start of each local day."""
        return self.period(self.instant(np.asarray(days) * DAY))

    def instant(self, wall: Any) -> Any:
        """The stamp at which the local clock shows these seconds."""
        # The offset depends on the instant that is sought, so it is looked up again at a first guess.
        guess = wall - self._offset_at(wall)
        return wall - self._offset_at(guess)

    def _offset_at(self, stamps: Any) -> Any:
        return self.wall(stamps) - stamps

    def last_of_day(self, days: Any) -> Any:
        """The period that holds the end of each local day. For a weekend, the business day before it."""
        if self.frequency.sub_daily or self.frequency is BUSINESS_DAILY:
            return self.first_of_day(np.asarray(days) + 1) - 1
        return self.first_of_day(days)

    def stamp_at(self, instant: datetime) -> int:
        if self.zoned:
            return int(instant.timestamp())
        # With no zone named, the clock is the machine's.
        zone = ZoneInfo(self.timezone) if self.timezone else None
        offset = instant.astimezone(zone).utcoffset() or timedelta(0)
        return int(instant.timestamp() + offset.total_seconds())

    def last_finished(self, instant: datetime) -> int:
        """The latest period that is over at this instant."""
        return int(self.period(self.stamp_at(instant))) - 1

    def dated(self, periods: Any) -> Any:
        """The wall-clock time by which each period is known, as datetime64."""
        starts = self.wall(self.start(np.asarray(periods)))
        return np.asarray(starts + self.week_label * DAY).astype("M8[s]")

    def labels(self, periods: Any) -> list[str]:
        """ISO dates; for periods shorter than a day timestamps, with their offset when the zone is known."""
        unique, positions = np.unique(np.asarray(periods, dtype=np.int64), return_inverse=True)
        dated = self.dated(unique)
        texts = np.datetime_as_string(dated, unit="s" if self.frequency.sub_daily else "D").tolist()
        if self.zoned:
            offsets = dated.astype(np.int64) - self.start(unique)
            texts = [text + _offset_text(offset) for text, offset in zip(texts, offsets.tolist(), strict=True)]
        return [texts[i] for i in positions.tolist()]

    def names(self, periods: Any) -> list[str]:
        """As one would write them in a sentence."""
        return [self._name(when) for when in self.dated(np.asarray(periods, dtype=np.int64)).tolist()]

    def name(self, period: int) -> str:
        return self.names([period])[0]

    def _name(self, when: datetime) -> str:
        month = f"{MONTHS[when.month - 1]} {when.year}"
        if self.frequency.sub_daily:
            return f"{when.day} {month} {when:%H:%M}"
        if not self.frequency.months:
            return f"{when.day} {month}"
        if self.frequency is MONTHLY:
            return month
        if self.frequency is YEARLY:
            return self._year_name(when)
        months_into_year = (when.month - self.year_start) % 12
        return f"{self._year_name(when)} Q{months_into_year // 3 + 1}"

    def _year_name(self, when: datetime) -> str:
        """2020, or for a fiscal year 2020–21."""
        if self.year_start == 1:
            return str(when.year)
        first_year = when.year if when.month >= self.year_start else when.year - 1
        return f"{first_year}–{(first_year + 1) % 100:02}"

    def features(self, wall: Ints) -> dict[str, Floats]:
        """What a tree can use of the calendar, for periods that start at these wall-clock seconds."""
        frequency = self.frequency
        days = wall // DAY
        months = month_number(days)
        columns = {}
        if frequency is not YEARLY:
            columns["month"] = months % 12 + 1
        if not frequency.months:
            days_into_month = days - first_day(months)
            columns["start of month"] = days_into_month < max(7 * frequency.weeks, START_OF_MONTH_DAYS)
        if frequency.within_a_day:
            columns["weekday"] = weekday(days) + 1
            columns["weekend"] = is_weekend(days)
        if frequency.sub_daily:
            periods_into_day = wall % DAY // frequency.seconds
            columns["hour"] = periods_into_day * frequency.seconds / HOUR
        return {name: column.astype(float) for name, column in columns.items()}

    @property
    def _month_phase(self) -> int:
        """By how many months periods begin later than those of a year that starts in January."""
        return (self.year_start - 1) % self.frequency.months

    @property
    def _clock_phase(self) -> int:
        """By how many seconds periods begin earlier than those of UTC, as hours do in a half-hour zone."""
        if self.timezone:
            offset = ZoneInfo(self.timezone).utcoffset(datetime(2020, 1, 1)) or timedelta(0)
            return int(offset.total_seconds()) % self.frequency.seconds
        if self.offsets:
            _, first_offset = self.offsets[0]
            return first_offset % self.frequency.seconds
        return 0


def coarser(calendar: Calendar, unit: str) -> Calendar:
    return Calendar(frequency_named(UNITS[unit]), year_start=calendar.year_start)
