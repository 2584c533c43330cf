"""What the calendar says about each period: the local clock, holidays, events, trading days and the time of year."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from dateutil.easter import easter

from batchfc.errors import BatchfcError
from batchfc.models.history import SpecialDays
from batchfc.periods.calendar import Calendar, day_number, first_day, month_number, weekday
from batchfc.periods.frequency import DAY, HOUR, WEEK, Frequency
from batchfc.periods.holidays import Event, closed_days, public_holidays, weekend
from batchfc.util.arrays import Bools, Floats, Ints
from batchfc.util.packing import fingerprint

from .calendar_keys import SUNDAY, CalendarKeys, Days, calendar_keys
from .special_days import DAYS_TO_AN_ANNIVERSARY, special_days

YEAR = "Time of year"
HOLIDAYS = "Holidays"
TRADING_DAYS = "Trading days"

DAYS_PER_YEAR = 365.2425
# An event reaches up to 60 days to either side, and a holiday a week.
MARGIN_DAYS = 70
HOURS_PER_BLOCK = 3
FIRST_BLOCK_HOUR = 6
HARMONICS_PER_GROUP = 4
# Periods times regressors. Estimating effects from this many takes about 4 GB.
MAX_CELLS = 60_000_000
# The years for which dateutil knows Easter.
EASTER_YEARS = range(1583, 4100)


class Regressor(NamedTuple):
    name: str
    source: str
    """What the report credits its effect to."""
    group: str
    """The regressors of a group are shrunk together."""


ByDay = Iterator[tuple[Regressor, Floats | Bools]]


@dataclass(frozen=True)
class CalendarRegressors:
    """For every period that a run touches. All of a dataset's series share them."""

    calendar: Calendar
    first: int
    wall: Ints
    """The local time at which each period starts."""
    columns: list[Regressor]
    matrix: Floats
    """By period and regressor. Each column is contiguous, as they are read one by one."""
    special_days: SpecialDays
    signature: str
    """Of the holidays and events, so that effects are estimated again when those change."""
    keys: CalendarKeys | None
    """For daily and weekly data."""
    weekend: tuple[int, ...]
    """The country's weekdays off, where Monday is 0."""

    @property
    def last(self) -> int:
        return self.first + len(self.wall) - 1

    @cached_property
    def positions(self) -> dict[str, int]:
        return {regressor.name: j for j, regressor in enumerate(self.columns)}

    def rows(self, first: int, count: int) -> slice:
        return slice(first - self.first, first - self.first + count)

    def clock(self, first: int, count: int) -> Ints:
        """Period numbers by the local clock, so that a time of the week has the same remainder all year."""
        frequency = self.calendar.frequency
        if frequency.sub_daily:
            return self.wall[self.rows(first, count)] // frequency.seconds
        return first + np.arange(count)

    def features(self, periods: Ints) -> dict[str, Floats]:
        wall = self.wall[periods - self.first]
        features = self.calendar.features(wall)
        if "weekend" in features:
            features["weekend"] = np.isin(weekday(wall // DAY), self.weekend).astype(float)
        return features


def calendar_regressors(
    calendar: Calendar, first: int, last: int, region: str | None, events: Sequence[Event]
) -> CalendarRegressors:
    frequency = calendar.frequency
    boundaries = calendar.wall(calendar.start(np.arange(first, last + 2)))
    wall = boundaries[:-1]
    days = np.arange(boundaries[0] // DAY - MARGIN_DAYS, boundaries[-1] // DAY + MARGIN_DAYS)
    day_positions = boundaries // DAY - days[0]

    # The range is widened so that each holiday in it has the one before it, and the one after.
    all_holidays = public_holidays(
        region, int(days[0]) - DAYS_TO_AN_ANNIVERSARY, int(days[-1]) + DAYS_TO_AN_ANNIVERSARY
    )
    holidays = _in_the_years_of(days, all_holidays)
    is_holiday = np.isin(days, [day for dates in holidays.values() for day in dates])
    days_off = weekend(region, int(wall[-1] // DAY))
    is_weekday = ~np.isin(weekday(days), days_off)
    of_holidays = _holidays(frequency, days, holidays, is_holiday, is_weekday) if region else ()

    columns: dict[Regressor, Floats] = {}
    for regressor, by_day in chain(of_holidays, _events(frequency, days, events)):
        if frequency.within_a_day:
            columns[regressor] = by_day[day_positions[:-1]].astype(float)
        else:
            running_total = np.concatenate([[0.0], np.cumsum(by_day)])
            columns[regressor] = np.diff(running_total[day_positions])
        if frequency.sub_daily and regressor.group == regressor.name:
            columns |= _by_time_of_day(regressor, columns[regressor], wall)
        if len(columns) * len(wall) > MAX_CELLS:
            raise BatchfcError(
                f"There are too many events to estimate over {len(wall):,} periods: with the days around them they "
                f"would be more than {len(columns) - 1:,} effects. Give events that act alike one name."
            )
    columns |= _time_of_year(frequency, wall)
    matrix = np.vstack([np.empty((0, len(wall))), *columns.values()]).T

    keys = None
    if DAY <= frequency.seconds <= WEEK:
        is_event = np.isin(days, list(closed_days(None, events, int(days[0]), int(days[-1]))))
        described = Days(days, is_weekday & ~is_holiday, is_holiday, is_event)
        keys = calendar_keys(frequency, boundaries // DAY, described, _easters(days), holidays | _event_days(events))
    special = special_days(calendar, all_holidays, events)
    return CalendarRegressors(
        calendar, first, wall, list(columns), matrix, special, fingerprint(region, events)[:8], keys, days_off
    )


def _years(days: Ints | list[int]) -> list[int]:
    return (month_number(days) // 12 + 1970).tolist()


def _in_the_years_of(days: Ints, holidays: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """In the order in which they first come."""
    first_year, last_year = _years(days[[0, -1]])
    within = []
    for name, dates in holidays.items():
        kept = [date for date, year in zip(dates, _years(dates), strict=True) if first_year <= year <= last_year]
        if kept:
            within.append((name, kept))
    return dict(sorted(within, key=lambda holiday: holiday[1]))


def _easters(days: Ints) -> list[int]:
    first_year, last_year = _years(days[[0, -1]])
    return [day_number(easter(year)) for year in range(first_year, last_year + 1) if year in EASTER_YEARS]


def _event_days(events: Sequence[Event]) -> dict[str, list[int]]:
    days: dict[str, list[int]] = {}
    for event in events:
        days.setdefault(f"event {event.name}", []).append(event.day)
    return days


def _by_time_of_day(regressor: Regressor, column: Floats, wall: Ints) -> dict[Regressor, Floats]:
    """How a day's effect differs from what it is at night."""
    block = wall % DAY // HOUR // HOURS_PER_BLOCK
    columns = {}
    for hour in range(FIRST_BLOCK_HOUR, 24, HOURS_PER_BLOCK):
        part = Regressor(f"{regressor.name} from {hour}:00", regressor.source, f"{regressor.group} by hour")
        columns[part] = np.where(block == hour // HOURS_PER_BLOCK, column, 0)
    return columns


def _time_of_year(frequency: Frequency, wall: Ints) -> dict[Regressor, Floats]:
    angle = 2 * np.pi * (wall / DAY) / DAYS_PER_YEAR
    columns = {}
    for k in range(1, frequency.yearly_harmonics + 1):
        # High harmonics make sharp peaks together, so they are judged together.
        group = k if k < HARMONICS_PER_GROUP else k - k % HARMONICS_PER_GROUP
        columns[Regressor(f"year sin {k}", YEAR, f"year {group}")] = np.sin(k * angle)
        columns[Regressor(f"year cos {k}", YEAR, f"year {group}")] = np.cos(k * angle)
    return columns


def _holidays(
    frequency: Frequency, days: Ints, holidays: Mapping[str, list[int]], is_holiday: Bools, is_weekday: Bools
) -> ByDay:
    if frequency.within_a_day:
        yield from _each_holiday(days, holidays, is_holiday, is_weekday)
        return
    yield Regressor("holidays on weekdays", HOLIDAYS, "holiday"), is_holiday & is_weekday
    if frequency.months:
        yield from _trading_days(days, is_weekday)
    yield from _holidays_that_move(frequency, days, holidays)


def _each_holiday(days: Ints, holidays: Mapping[str, list[int]], is_holiday: Bools, is_weekday: Bools) -> ByDay:
    """One effect that all holidays share, so that a new one has it too, and each one's own difference from that."""
    yield Regressor("holiday", HOLIDAYS, "holiday"), is_holiday & is_weekday
    yield Regressor("weekend holiday", HOLIDAYS, "weekend holiday"), is_holiday & ~is_weekday
    for name, dates in holidays.items():
        is_this = np.isin(days, dates)
        yield Regressor(name, HOLIDAYS, "each holiday"), is_this & is_weekday
        yield Regressor(f"{name} at a weekend", HOLIDAYS, "each weekend holiday"), is_this & ~is_weekday
        yield Regressor(f"day before {name}", HOLIDAYS, "days before"), np.roll(is_this, -1) & ~is_holiday
        yield Regressor(f"day after {name}", HOLIDAYS, "days after"), np.roll(is_this, 1) & ~is_holiday


def _trading_days(days: Ints, is_weekday: Bools) -> ByDay:
    # Young (1965): working days against weekend days, which cancel over a whole week.
    working_days = np.count_nonzero(is_weekday[:7])
    against_weekend = np.where(is_weekday, 1, -working_days / (7 - working_days))
    yield Regressor("working days", TRADING_DAYS, "working days"), against_weekend
    is_sunday = weekday(days) == SUNDAY
    for day in range(SUNDAY):
        against_sunday = (weekday(days) == day).astype(float) - is_sunday
        yield Regressor(f"weekday {day + 1}", TRADING_DAYS, "each weekday"), against_sunday
    months = month_number(days)
    is_29_february = (months % 12 == 1) & (days - first_day(months) == 28)
    yield Regressor("leap day", TRADING_DAYS, "leap day"), is_29_february


def _holidays_that_move(frequency: Frequency, days: Ints, holidays: Mapping[str, list[int]]) -> ByDay:
    """What falls in the same month every year is left to the season."""
    for name, dates in {**holidays, "Easter": _easters(days)}.items():
        months_of_year = set((month_number(dates) % 12).tolist())
        if frequency.in_weeks or len(months_of_year) > 1:
            is_this = np.isin(days, dates)
            week_before = np.sum([np.roll(is_this, -shift) / 7 for shift in range(1, 8)], axis=0)
            yield Regressor(name, HOLIDAYS, name), is_this
            yield Regressor(f"week before {name}", HOLIDAYS, f"week before {name}"), week_before


def _events(frequency: Frequency, days: Ints, events: Sequence[Event]) -> ByDay:
    dates_by_shift: dict[str, dict[int, list[int]]] = {}
    for event in events:
        for shift in range(-event.before, event.after + 1):
            dates_by_shift.setdefault(event.name, {}).setdefault(shift, []).append(event.day + shift)
    for name, by_shift in sorted(dates_by_shift.items()):
        yield Regressor(f"event {name}", name, f"event {name}"), np.isin(days, by_shift[0])
        before = sorted(shift for shift in by_shift if shift < 0)
        after = sorted(shift for shift in by_shift if shift > 0)
        for side, shifts in (("before", before), ("after", after)):
            if shifts:
                label = f"days {side} event {name}"
                yield (
                    Regressor(label, name, label),
                    np.isin(days, np.concatenate([by_shift[shift] for shift in shifts])),
                )
            if len(shifts) > 1 and frequency.within_a_day:
                for shift in shifts:
                    regressor = Regressor(f"event {name} {shift:+}", name, f"around event {name}")
                    yield regressor, np.isin(days, by_shift[shift])
