"""Reads planners' overrides: numbers or changes, for one period or for several."""

import re
from typing import NamedTuple

import numpy as np

from batchfc.domain import ids
from batchfc.domain.adjustments import Override
from batchfc.ingest.parsing.context import PERCENT
from batchfc.ingest.parsing.date_forms import Grain, grain_of
from batchfc.ingest.parsing.stamps import NO_STAMP, to_stamps
from batchfc.ingest.sources.cells import matches
from batchfc.periods.calendar import Calendar, first_day, month_number
from batchfc.periods.frequency import DAY
from batchfc.periods.months import early_shares
from batchfc.util.arrays import Ints
from batchfc.util.wording import excerpt, number

from .table import AdjustmentTable


class _Unclear(Exception):
    """Why a row is a reject."""


class _Periods(NamedTuple):
    """The fields of an `Override` that say which periods it is about."""

    first: int
    last: int
    first_share: float = 1.0
    last_share: float = 1.0

    @property
    def length(self) -> float:
        return self.last - self.first - 1 + self.first_share + self.last_share


def read_overrides(table: AdjustmentTable) -> list[Override]:
    rows = _OverrideRows(table)
    chosen: dict[tuple[str, _Periods], Override] = {}
    for i, (name, reason) in enumerate(zip(table.series(), table.texts("reason"), strict=True)):
        try:
            periods = rows.periods(i)
            if not table.accepts_series(i, name) or np.isnan(rows.values[i]):
                continue
            value = rows.value(i, name, periods.length)
            override = Override(name, value=value, reason=reason, is_change=rows.is_change(i), **periods._asdict())
            earlier = chosen.setdefault((name, periods), override)
            if earlier.value != override.value or earlier.is_change != override.is_change:
                when = rows.calendar.name(periods.first)
                raise _Unclear(f"an earlier row sets {name!r} for {when} to something else")
            chosen[name, periods] = override
        except _Unclear as unclear:
            table.refuse(i, str(unclear))
    return [chosen[key] for key in sorted(chosen)]


class _OverrideRows:
    def __init__(self, table: AdjustmentTable) -> None:
        body = table.body
        self.body = body
        self.settings = table.settings
        self.calendar: Calendar = body.context.calendar
        self.time_column = table.header.position(table.time_column)
        self.value_column = table.header.position("forecast")
        body.keep(matches(body.column(self.value_column), r"\S"))
        times = body.column(self.time_column)
        self.dates = body.dates(times)
        self.has_clock = bool(matches(times, r"\d:\d|\d ?[aApP][mM]").any() or (self.dates.wall % DAY).any())
        self.last_days = self.dates.last_days()
        self.values = body.numbers([self.value_column])[0].values
        self.percent_cells = table.header.table.percent_cells()
        # Each row gets a series number of its own, so that none is taken for the second of a repeated hour.
        series_numbers = np.arange(len(self.values))
        zone = self.calendar.timezone
        self.stamps = to_stamps(self.dates, self.dates.index, series_numbers, self.calendar, zone, at_end=False)

    def periods(self, i: int) -> _Periods:
        """Those that the row is about."""
        calendar = self.calendar
        text = excerpt(self.body.text(self.time_column, self.body.rows[i]))
        if not self.dates.valid[i] or self.stamps[i] == NO_STAMP:
            raise _Unclear(f"{text} is not a date")
        entry = self.dates.index[i]
        day = self.dates.wall[entry] // DAY
        is_coarser = self.dates.grain[entry] > grain_of(calendar.frequency)
        if is_coarser or (calendar.frequency.sub_daily and not self.has_clock):
            return self._periods_within(day, self.last_days[entry])
        period = int(calendar.period(self.stamps[i]))
        # A spreadsheet turns 2020-03 into the month's first day.
        is_a_first = self.dates.grain[entry] == Grain.DAY and day == first_day(month_number(day))
        if calendar.frequency.in_weeks and is_a_first and self._day_of(period) != day:
            noun = calendar.frequency.noun
            week = calendar.labels([period])[0]
            month = np.datetime64(int(day), "D").astype("M8[M]")
            advice = f"write {week} for one, or {month} as text for the other"
            raise _Unclear(f"{text} could be a {noun} or a month; {advice}")
        return _Periods(period, period)

    def _periods_within(self, day: int, last_day: int) -> _Periods:
        """Those whose date is within these days. Weeks at the ends of a month count by their days."""
        calendar = self.calendar
        periods = np.arange(calendar.first_of_day(day), calendar.last_of_day(last_day) + 1)
        if calendar.frequency.in_weeks:
            early = early_shares(calendar, periods)
            first_share = 1 - early[0] if calendar.days(periods[0]) < day else 1
            return _Periods(int(periods[0]), int(periods[-1]), float(first_share), float(early[-1]))
        days = self._day_of(periods)
        periods = periods[(days >= day) & (days <= last_day)]
        return _Periods(int(periods[0]), int(periods[-1]))

    def _day_of(self, periods: Ints | int) -> Ints:
        return self.calendar.dated(periods).astype(np.int64) // DAY

    def is_change(self, i: int) -> bool:
        return self._is_percentage(i) and PERCENT not in self.body.context.hints

    def value(self, i: int, name: str, periods: float) -> float:
        """The total over the periods; for a change, its share."""
        text = self.body.text(self.value_column, self.body.rows[i])
        value = float(self.values[i])
        if self._is_formatted_as_percentage(i):
            value *= 100
            text = f"{value:g}%"
        has_plus = bool(re.match(r"\W*\+", text))
        if self.is_change(i):
            if not has_plus and value > 0:
                raise _Unclear(f"{text!r} has no sign; for a rise write +{text}, in a spreadsheet with ' before it")
            return value / 100
        if self._is_percentage(i) and (has_plus or value < 0):
            raise _Unclear(f"the series is in percent itself, so {text!r} is unclear; give the new value without %")
        if has_plus:
            raise _Unclear(f"{excerpt(text)} could be a number or a rise; give the number, or a change such as +20%")

        total = value if self.settings.adds_up_over_time else value * periods
        bounds = self.settings.bounds
        too_low = bounds.min is not None and total < bounds.min * periods
        too_high = bounds.max is not None and total > bounds.max * periods
        if (too_low or too_high) and ids.ANY not in name.split("/"):
            raise _Unclear(f"{number(value)} is outside the dataset's `bounds`")
        return total

    def _is_formatted_as_percentage(self, i: int) -> bool:
        """In a workbook, where a typed 20% is the number 0.2."""
        is_formatted = (int(self.body.rows[i]), self.value_column) in self.percent_cells
        is_number = "%" not in self.body.text(self.value_column, self.body.rows[i])
        return is_formatted and is_number

    def _is_percentage(self, i: int) -> bool:
        return "%" in self.body.text(self.value_column, self.body.rows[i]) or self._is_formatted_as_percentage(i)
