"""Dates and time zones to and from integer period numbers.

A stamp is seconds since 1970: of UTC for hourly data, so that the repeated autumn hour is two hours, and of the local
wall clock for everything else.
"""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .frequency import BUSINESS_DAILY, DAILY, DAY, HOUR, MONTHLY, YEARLY, Frequency

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
EPOCH = date(1970, 1, 1)


def weekday(days: Any) -> Any:
    """Monday is 0."""
    return (days + 3) % 7


def day_number(day: date) -> int:
    return (day - EPOCH).days


def month_number(days: Any) -> Any:
    return np.asarray(days).astype("M8[D]").astype("M8[M]").astype(np.int64)


def first_day(months: Any) -> Any:
    return np.asarray(months).astype("M8[M]").astype("M8[D]").astype(np.int64)


def zone_offsets(instants: Ints, zone: str) -> Ints:
    import pandas as pd

    local = pd.DatetimeIndex(np.ravel(instants).astype("M8[s]"), tz="UTC").tz_convert(ZoneInfo(zone))
    return local.tz_localize(None).to_numpy().astype(np.int64).reshape(np.shape(instants)) - instants


@dataclass(frozen=True)
class Calendar:
    frequency: Frequency
    timezone: str | None = None
    week_start: int = 0
    week_label: int = 0
    """How many days into a week the source dates it."""
    year_start: int = 1
    offsets: tuple[tuple[int, int], ...] = ()
    """(instant, offset) at each change that hourly timestamps showed, for data that has offsets but no named zone."""

    @property
    def zoned(self) -> bool:
        """Whether stamps are real instants, and so differ from the wall clock."""
        return self.frequency.sub_daily and bool(self.timezone or self.offsets)

    def period(self, stamps: Any) -> Any:
        """A weekend belongs to the business day after it."""
        if self.frequency.sub_daily:
            return (stamps + self._hour_phase) // HOUR
        days = stamps // DAY
        if self.frequency is DAILY:
            return days
        if self.frequency is BUSINESS_DAILY:
            return (days + 3) // 7 * 5 + np.minimum(weekday(days), 5)
        if self.frequency.in_weeks:
            return (days + 3 - self.week_start) // 7
        return (month_number(days) - self._month_phase) // self.frequency.months

    def start(self, periods: Any) -> Any:
        if self.frequency.sub_daily:
            return periods * HOUR - self._hour_phase
        if self.frequency is DAILY:
            return periods * DAY
        if self.frequency is BUSINESS_DAILY:
            return (periods // 5 * 7 + periods % 5 - 3) * DAY
        if self.frequency.in_weeks:
            return (periods * 7 - 3 + self.week_start) * DAY
        return first_day(periods * self.frequency.months + self._month_phase) * DAY

    def wall(self, stamps: Any) -> Any:
        """Seconds on the local clock."""
        if not self.zoned:
            return stamps
        if self.timezone:
            return stamps + zone_offsets(np.asarray(stamps), self.timezone)
        changes, offsets = np.array(self.offsets).T
        return stamps + offsets[np.maximum(np.searchsorted(changes, stamps, side="right") - 1, 0)]

    def days(self, periods: Any) -> Any:
        """The local day on which each period starts."""
        return self.wall(self.start(periods)) // DAY

    def first_of_day(self, days: Any) -> Any:
        """The period that holds the start of each local day."""
        return self.period(self.instant(np.asarray(days) * DAY))

    def instant(self, wall: Any) -> Any:
        """The stamp at which the local clock shows these seconds."""
        guess = wall - (self.wall(wall) - wall)
        return wall - (self.wall(guess) - guess)

    def last_of_day(self, days: Any) -> Any:
        if self.frequency.sub_daily or self.frequency is BUSINESS_DAILY:
            return self.first_of_day(np.asarray(days) + 1) - 1
        return self.first_of_day(days)

    def stamp_at(self, instant: datetime) -> int:
        if self.zoned:
            return int(instant.timestamp())
        offset = instant.astimezone(ZoneInfo(self.timezone) if self.timezone else None).utcoffset()
        return int(instant.timestamp() + (offset.total_seconds() if offset else 0))

    def last_finished(self, instant: datetime) -> int:
        return int(self.period(self.stamp_at(instant))) - 1

    def dated(self, periods: Any) -> Any:
        """The wall-clock time by which each period is known, as datetime64."""
        return np.asarray(self.wall(self.start(np.asarray(periods))) + self.week_label * DAY).astype("M8[s]")

    def labels(self, periods: Any) -> list[str]:
        """ISO dates; for hourly data timestamps, with their offset when the zone is known."""
        unique, positions = np.unique(np.asarray(periods, dtype=np.int64), return_inverse=True)
        dated = self.dated(unique)
        texts = np.datetime_as_string(dated, unit="s" if self.frequency.sub_daily else "D").tolist()
        if self.zoned:
            minutes = ((dated.astype(np.int64) - self.start(unique)) // 60).tolist()
            texts = [
                f"{t}{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}"
                for t, m in zip(texts, minutes, strict=True)
            ]
        return [texts[i] for i in positions.tolist()]

    def names(self, periods: Any) -> list[str]:
        """As one would write them in a sentence."""
        return [self._name(when) for when in self.dated(np.asarray(periods, dtype=np.int64)).tolist()]

    def name(self, period: int) -> str:
        return self.names([period])[0]

    def _name(self, when: datetime) -> str:
        month = f"{MONTHS[when.month - 1]} {when.year}"
        if self.frequency.months == 0:
            return f"{when.day} {month}" + (f" {when:%H:%M}" if self.frequency.sub_daily else "")
        if self.frequency is MONTHLY:
            return month
        year = when.year - (when.month < self.year_start)
        text = str(year) if self.year_start == 1 else f"{year}–{(year + 1) % 100:02}"
        return text if self.frequency is YEARLY else f"{text} Q{(when.month - self.year_start) % 12 // 3 + 1}"

    def features(self, wall: Ints) -> dict[str, Floats]:
        """What a tree can use of the calendar, for periods that start at these wall-clock seconds."""
        days = wall // DAY
        months = month_number(days)
        columns = {} if self.frequency is YEARLY else {"month": months % 12 + 1}
        if self.frequency.months == 0:
            columns["start of month"] = days - first_day(months) < (7 if self.frequency.in_weeks else 3)
        if self.frequency.within_a_day:
            columns |= {"weekday": weekday(days) + 1, "weekend": weekday(days) >= 5}
        if self.frequency.sub_daily:
            columns["hour"] = wall % DAY // HOUR
        return {name: column.astype(float) for name, column in columns.items()}

    @property
    def _month_phase(self) -> int:
        return (self.year_start - 1) % self.frequency.months

    @property
    def _hour_phase(self) -> int:
        """In a half-hour zone, local hours begin halfway through those of UTC."""
        if self.timezone:
            offset = ZoneInfo(self.timezone).utcoffset(datetime(2020, 1, 1))
            return int(offset.total_seconds()) % HOUR if offset else 0
        return self.offsets[0][1] % HOUR if self.offsets else 0
