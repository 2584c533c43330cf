"""The rules by which a day recurs, such as "20 Dec", "Easter -2" or "last working day of the quarter"."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batchfc.periods.calendar import MONTHS, WEEKDAYS, first_day, month_number, weekday
from batchfc.periods.frequency import DAY, Frequency
from batchfc.util.arrays import Bools, Floats, Ints

# Offsets in days. Easter's reach from Carnival to Corpus Christi, and a holiday's back over Ramadan.
AROUND_EASTER = range(-53, 63)
AROUND_THANKSGIVING = range(-7, 11)
AROUND_A_HOLIDAY = range(-30, 11)
WEEK_UP_TO = range(-6, 1)
MONTH_FROM = range(31)
END_OF_MONTH = range(-9, 1)
AROUND_END_OF_QUARTER = range(-13, 8)
AROUND_LAST_WORKING_DAY = range(-4, 8)
# Days of a holiday that are this close together are one occurrence of it.
MAX_DAYS_WITHIN_A_HOLIDAY = 3
THURSDAY = 3
SUNDAY = 6
NOVEMBER = 10
ORDINALS = ("first", "second", "third", "fourth")

# A few years cannot tell some rules apart. These decide between those that fit equally well.
LIKELY = 1.02
PLAIN = 1.01
UNLIKELY = 1.0
MAX_LIKELY_OFFSET = 7


class Family(NamedTuple):
    """Keys that follow one another day by day."""

    names: list[str]
    preferences: list[float]
    days: Ints
    members: Ints
    """Which of the names each of the days has."""
    yearly: bool = True


class Days(NamedTuple):
    """A run of consecutive days, and what the dataset knows about each."""

    numbers: Ints
    is_working: Bools
    is_holiday: Bools
    is_event: Bools


@dataclass(frozen=True)
class CalendarKeys:
    """Which periods have which keys, as pairs in the order of the periods. A week has the keys of its seven days."""

    names: list[str]
    families: Ints
    preferences: Floats
    rows: Ints
    keys: Ints
    has_regressors: Bools
    """By period: it is a holiday or an event, and so says nothing about any key."""
    days_per_period: int

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: key for key, name in enumerate(self.names)}

    def within(self, rows: slice) -> tuple[Ints, Ints]:
        """The pairs' rows, counted from the slice's start, and their keys."""
        begin, end = np.searchsorted(self.rows, [rows.start, rows.stop])
        return self.rows[begin:end] - rows.start, self.keys[begin:end]


def calendar_keys(
    frequency: Frequency, first_days: Ints, days: Days, easters: Sequence[int], occasions: Mapping[str, Sequence[int]]
) -> CalendarKeys:
    """`first_days` are those of each period and of the one after the last. `occasions` are holidays and events."""
    families = [*_anchored(days, easters, occasions), *_in_the_month(days), _dates(days.numbers, "", PLAIN)]
    is_special = days.is_event
    if frequency.within_a_day:
        families += [*_by_weekday(days), *_by_working_day(days)]
        # A week is more than its holiday, but a day is not.
        is_special = days.is_event | days.is_holiday

    length = frequency.seconds // DAY
    row_of_day = np.searchsorted(first_days, days.numbers, side="right") - 1
    is_covered = (row_of_day >= 0) & (row_of_day < len(first_days) - 1)
    is_covered &= days.numbers - first_days[row_of_day] < length
    has_regressors = np.zeros(len(first_days) - 1, dtype=bool)
    has_regressors[row_of_day[is_covered & is_special]] = True

    sizes = [len(family.names) for family in families]
    starts = np.cumsum([0, *sizes])
    keys = np.concatenate([start + family.members for start, family in zip(starts, families, strict=False)])
    at = np.concatenate([family.days for family in families]) - days.numbers[0]
    is_inside = (at >= 0) & (at < len(days.numbers))
    keys = keys[is_inside]
    at = at[is_inside]
    rows = row_of_day[at]
    is_yearly = np.repeat([family.yearly for family in families], sizes)
    is_kept = is_covered[at] & ~(is_yearly[keys] & np.isin(rows, np.flatnonzero(has_regressors)))
    pairs = np.unique(rows[is_kept] * starts[-1] + keys[is_kept])
    return CalendarKeys(
        names=[name for family in families for name in family.names],
        families=np.repeat(np.arange(len(families)), sizes),
        preferences=np.concatenate([family.preferences for family in families]),
        rows=pairs // starts[-1],
        keys=pairs % starts[-1],
        has_regressors=has_regressors,
        days_per_period=length,
    )


def _around(name: str, anchors: Sequence[int] | Ints, offsets: range, preference: float, yearly: bool = True) -> Family:
    days = np.add.outer(np.asarray(anchors, dtype=np.int64), offsets)
    members = np.broadcast_to(np.arange(len(offsets)), days.shape)
    names = [f"{name} {offset:+}" if offset else name for offset in offsets]
    preferences = [preference if abs(offset) <= MAX_LIKELY_OFFSET else UNLIKELY for offset in offsets]
    return Family(names, preferences, days.ravel(), members.ravel(), yearly)


def _day_of_month(days: Ints) -> Ints:
    """The first is 0."""
    return days - first_day(month_number(days))


def _date_number(days: Ints) -> Ints:
    """The same for a date in every year."""
    return month_number(days) % 12 * 31 + _day_of_month(days)


def _months(days: Days) -> Ints:
    first, last = month_number(days.numbers[[0, -1]])
    return np.arange(first, last + 1)


def _nth_weekday(months: Ints, day: int, nth: int) -> Ints:
    """The first is 0, and the last is -1."""
    earliest = first_day(months + 1) - 7 if nth < 0 else first_day(months) + 7 * nth
    return earliest + (day - weekday(earliest)) % 7


def _dates(days: Ints, suffix: str, preference: float) -> Family:
    names = [f"{day + 1} {month}{suffix}" for month in MONTHS for day in MONTH_FROM]
    return Family(names, [preference] * len(names), days, _date_number(days))


def _anchored(days: Days, easters: Sequence[int], occasions: Mapping[str, Sequence[int]]) -> Iterator[Family]:
    yield _around("Easter", easters, AROUND_EASTER, LIKELY)
    months = _months(days)
    # Black Friday follows it in countries that have no Thanksgiving.
    thanksgivings = _nth_weekday(months[months % 12 == NOVEMBER], THURSDAY, 3)
    yield _around("fourth Thursday of Nov", thanksgivings, AROUND_THANKSGIVING, LIKELY)
    for name, listed in occasions.items():
        dates = np.unique(listed)
        begins = np.diff(dates, prepend=-np.inf) > MAX_DAYS_WITHIN_A_HOLIDAY
        # Days off in lieu aside, a fixed one is on the same date every time.
        is_fixed = np.bincount(_date_number(dates)).max() >= begins.sum()
        follows_easter = len(np.unique(_since_nearest(dates[begins], easters))) == 1
        if not is_fixed and not follows_easter:
            yield _around(f"start of {name}", dates[begins], AROUND_A_HOLIDAY, LIKELY)


def _since_nearest(days: Ints, anchors: Sequence[int]) -> Ints:
    if not anchors:
        return days
    offsets = np.subtract.outer(days, anchors)
    return offsets[np.arange(len(days)), np.abs(offsets).argmin(axis=1)]


def _in_the_month(days: Days) -> Iterator[Family]:
    names = [f"day {day + 1} of the month" for day in MONTH_FROM]
    yield Family(names, [PLAIN] * len(names), days.numbers, _day_of_month(days.numbers), yearly=False)
    months = _months(days)
    ends = first_day(months + 1) - 1
    yield _around("end of the month", ends, END_OF_MONTH, PLAIN, yearly=False)
    # A financial year may end in any month.
    for phase in range(3):
        name = f"end of the quarter to {MONTHS[phase]}"
        yield _around(name, ends[months % 3 == phase], AROUND_END_OF_QUARTER, PLAIN, yearly=False)


def _by_weekday(days: Days) -> Iterator[Family]:
    months = _months(days)
    for nth, ordinal in [*enumerate(ORDINALS), (-1, "last")]:
        for day, day_name in enumerate(WEEKDAYS):
            name = f"{ordinal} {day_name.title()}"
            dates = _nth_weekday(months, day, nth)
            yield _around(f"{name} of the month", dates, range(1), PLAIN, yearly=False)
            # Feasts such as Mother's Day are on Sundays, and are shopped for in the week before.
            offsets = WEEK_UP_TO if day == SUNDAY else range(1)
            for month, month_name in enumerate(MONTHS):
                yield _around(f"{name} of {month_name}", dates[months % 12 == month], offsets, PLAIN)


def _by_working_day(days: Days) -> Iterator[Family]:
    working = days.numbers[days.is_working]
    yield _dates(working, " on a working day", UNLIKELY)

    months = _months(days)[1:-1]
    last_of_month = np.searchsorted(working, first_day(months + 1)) - 1
    chosen_months = {"the month": np.ones(len(months), dtype=bool)}
    chosen_months |= {f"the quarter to {MONTHS[phase]}": months % 3 == phase for phase in range(3)}
    for name, is_chosen in chosen_months.items():
        family = _around(f"last working day of {name}", last_of_month[is_chosen], AROUND_LAST_WORKING_DAY, PLAIN, False)
        yield family._replace(days=working[family.days.clip(0, len(working) - 1)])

    # Pay and bills that are due on a day off move to a working day.
    due = days.numbers[(days.numbers >= working[0]) & (days.numbers <= working[-1])]
    due_days = _day_of_month(due)
    earlier = working[np.searchsorted(working, due, side="right") - 1]
    later = working[np.searchsorted(working, due)]
    for rule, moved in (("by", earlier), ("from", later)):
        for day in MONTH_FROM:
            name = f"working day {rule} day {day + 1} of the month"
            yield _around(name, moved[due_days == day], range(1), UNLIKELY, yearly=False)
