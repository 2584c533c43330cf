"""What the calendar says about each period: the local clock, holidays, events, trading days and the time of year."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from dateutil.easter import easter

from batchfc.periods.calendar import Calendar, day_number, first_day, month_number, weekday
from batchfc.periods.frequency import DAY, HOUR
from batchfc.periods.holidays import Event, public_holidays
from batchfc.util.arrays import Floats, Ints
from batchfc.util.packing import fingerprint

YEAR, HOLIDAYS, TRADING_DAYS = "Time of year", "Holidays", "Trading days"
HARMONICS = {"daily": 16, "business-daily": 16, "weekly": 25}


@dataclass(frozen=True)
class Regressor:
    name: str
    source: str
    """What the report credits its effect to."""
    group: str
    """The regressors of a group are shrunk together."""


@dataclass
class Timeline:
    first: int
    wall: Ints
    regressors: list[Regressor]
    matrix: Floats
    signature: str
    """Of the holidays and events, so that effects are estimated again when those change."""

    def rows(self, first: int, count: int) -> slice:
        return slice(first - self.first, first - self.first + count)


def build_timeline(calendar: Calendar, first: int, last: int, region: str | None, events: Sequence[Event]) -> Timeline:
    wall = calendar.wall(calendar.start(np.arange(first, last + 2)))
    days = np.arange(wall[0] // DAY - 70, wall[-1] // DAY + 70)
    columns: dict[Regressor, Floats] = {}
    holidays = public_holidays(region, int(days[0]), int(days[-1]))
    by_day = (
        (_daily_holidays if calendar.frequency.within_a_day else _holiday_counts)(calendar, days, holidays)
        if region
        else []
    )
    for regressor, flags in [*by_day, *_events(calendar, days, events)]:
        if calendar.frequency.within_a_day:
            columns[regressor] = flags[wall[:-1] // DAY - days[0]]
        else:
            columns[regressor] = np.diff(np.r_[0, np.cumsum(flags)][wall // DAY - days[0]])
        if calendar.frequency.sub_daily and regressor.group == regressor.name:
            for hour in range(6, 24, 3):
                part = Regressor(f"{regressor.name} from {hour}:00", regressor.source, f"{regressor.group} by hour")
                columns[part] = columns[regressor] * (wall[:-1] % DAY // HOUR // 3 == hour // 3)
    angle = 2 * np.pi * (wall[:-1] / DAY) / 365.2425
    for k in range(1, HARMONICS.get(calendar.frequency.name, 0) + 1):
        # High harmonics make sharp peaks together, so they are judged together.
        group = f"year {k if k < 4 else 4 * (k // 4)}"
        columns |= {Regressor(f"year {wave.__name__} {k}", YEAR, group): wave(k * angle) for wave in (np.sin, np.cos)}
    matrix = np.column_stack([np.empty((len(wall) - 1, 0)), *columns.values()])
    return Timeline(first, wall[:-1], list(columns), matrix, fingerprint(region, events)[:8])


def _daily_holidays(
    calendar: Calendar, days: Ints, holidays: dict[str, list[int]]
) -> Iterator[tuple[Regressor, Floats]]:
    """One effect that all holidays share, so that a new one has it too, and each one's own difference from that."""
    working, any_holiday = weekday(days) < 5, np.isin(days, [day for own in holidays.values() for day in own])
    for name, flags in (("holiday", any_holiday & working), ("weekend holiday", any_holiday & ~working)):
        yield Regressor(name, HOLIDAYS, name), 1.0 * flags
    for name, own in holidays.items():
        flags = np.isin(days, own)
        yield Regressor(name, HOLIDAYS, "each holiday"), 1.0 * (flags & working)
        yield Regressor(f"{name} at a weekend", HOLIDAYS, "each weekend holiday"), 1.0 * (flags & ~working)
        for side, shift in (("before", -1), ("after", 1)):
            yield (
                Regressor(f"day {side} {name}", HOLIDAYS, f"days {side}"),
                1.0 * (np.roll(flags, shift) & ~any_holiday),
            )


def _holiday_counts(
    calendar: Calendar, days: Ints, holidays: dict[str, list[int]]
) -> Iterator[tuple[Regressor, Floats]]:
    """Days are counted into their periods. What falls in the same period every year is left to the season."""
    any_holiday = np.isin(days, [day for own in holidays.values() for day in own])
    yield Regressor("holidays on weekdays", HOLIDAYS, "holiday"), 1.0 * (any_holiday & (weekday(days) < 5))
    if calendar.frequency.months:
        # Young (1965): working days against weekend days, which cancel over a whole week.
        yield Regressor("working days", TRADING_DAYS, "working days"), np.where(weekday(days) < 5, 1, -2.5)
        for day in range(6):
            yield (
                Regressor(f"weekday {day + 1}", TRADING_DAYS, "each weekday"),
                1.0 * (weekday(days) == day) - (weekday(days) == 6),
            )
        yield (
            Regressor("leap day", TRADING_DAYS, "leap day"),
            1.0 * ((month_number(days) % 12 == 1) & (days - first_day(month_number(days)) == 28)),
        )
    years = range(
        max(int(month_number(days[0])) // 12 + 1970, 1583), min(int(month_number(days[-1])) // 12 + 1971, 4100)
    )
    for name, own in (holidays | {"Easter": [day_number(easter(year)) for year in years]}).items():
        flags = np.isin(days, own)
        if calendar.frequency.in_weeks or len(set((month_number(own) % 12).tolist())) > 1:
            yield Regressor(name, HOLIDAYS, name), 1.0 * flags
            lead_in = sum(np.roll(flags, -shift) / 7 for shift in range(1, 8))
            yield Regressor(f"week before {name}", HOLIDAYS, f"week before {name}"), np.asarray(lead_in)


def _events(calendar: Calendar, days: Ints, events: Sequence[Event]) -> Iterator[tuple[Regressor, Floats]]:
    for name in sorted({event[0] for event in events}):
        own = [event for event in events if event[0] == name]
        shifted: dict[int, list[int]] = {}
        for _, day, before, after in own:
            for shift in range(-before, after + 1):
                shifted.setdefault(shift, []).append(day + shift)
        yield Regressor(f"event {name}", name, f"event {name}"), 1.0 * np.isin(days, shifted.pop(0))
        for side, sign in (("before", -1), ("after", 1)):
            around = {shift: dates for shift, dates in shifted.items() if shift * sign > 0}
            if around:
                label = f"days {side} event {name}"
                yield (
                    Regressor(label, name, label),
                    1.0 * np.isin(days, [day for dates in around.values() for day in dates]),
                )
            if len(around) > 1 and calendar.frequency.within_a_day:
                for shift, dates in sorted(around.items()):
                    yield Regressor(f"event {name} {shift:+}", name, f"around event {name}"), 1.0 * np.isin(days, dates)
