"""Every way in which one date, as text, can be read. Choosing between them is for the column as a whole."""

import re
from collections.abc import Callable
from datetime import date
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from batchfc.periods.calendar import day_number
from batchfc.periods.frequency import DAY, HOUR, Frequency

from .date_words import MONTHS, fold_date

# The forms that a text can be read in.
CERTAIN = ""
DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
YEAR_FIRST = "year-first"
YEAR_MONTH = "year-month"  # 2011-12 as December
FISCAL = "fiscal"  # 2011-12 as a fiscal year
YEAR_WEEK = "year-week"  # 201112 as week 12
YEAR_QUARTER = "year-quarter"  # 20202 as a quarter
SERIAL = "serial"  # 20202 as a spreadsheet's count of days
KW_WEEK = "kw-week"  # 2020KW02 in German
KW_QUARTER = "kw-quarter"  # 2020KW02 in Dutch
UNIX = "unix"

EXCEL_EPOCH = day_number(date(1899, 12, 30))
# Serials of days in 1927 and 2119.
MIN_SERIAL = 10_000
MAX_SERIAL = 80_000
MAX_YEARS_AHEAD = 10
"""A year of two digits that would be later than this is in the century before."""

YEAR = r"(?P<year>\d{4})"
ANY_YEAR = r"'?(?P<year>\d{4}|\d\d)"
QUARTER_WORD = r"(?:q|qtr|quarter|quartal|t|k)\.? ?"
HALF_WORD = "[hs]"
WEEK = r"(?:w|wk|week|kw|cw) ?(?P<week>\d\d?)"
GAP = r"[-/. _:]*"
DIGITS_WITH_HOUR = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d")


class Grain(IntEnum):
    """How long a time a date stands for. A timestamp counts as a day."""

    DAY = 0
    WEEK = 1
    MONTH = 2
    QUARTER = 3
    HALF = 4
    YEAR = 5


MONTHS_IN_GRAIN = {Grain.MONTH: 1, Grain.QUARTER: 3, Grain.HALF: 6, Grain.YEAR: 12}


def grain_of(frequency: Frequency) -> Grain:
    """The grain of a date that names one period of this frequency."""
    for grain, months in MONTHS_IN_GRAIN.items():
        if months == frequency.months:
            return grain
    return Grain.WEEK if frequency.in_weeks else Grain.DAY


class Moment(NamedTuple):
    day: float
    """Since 1970. A spreadsheet serial or a Unix time has a fraction."""
    grain: Grain = Grain.DAY
    utc: bool = False


Candidates = dict[str, Callable[[], Moment]]
"""By form. Each raises ValueError if there is no such date."""


def _fields(text: str, *patterns: str) -> dict[str, str]:
    """The named groups of the first pattern that is the whole text."""
    for pattern in patterns:
        if match := re.fullmatch(pattern, text, re.ASCII):
            return {name: value for name, value in match.groupdict().items() if value}
    return {}


class DateReader:
    def __init__(self, this_year: int, year_start: int = 1) -> None:
        self.this_year = this_year
        self.year_start = year_start

    def readings(self, text: str) -> dict[str, Moment]:
        """What the text means in each form that it fits. One that can mean only one thing has the form CERTAIN."""
        found = {}
        for form, read in self._candidates(fold_date(text)).items():
            try:
                found[form] = read()
            except (ValueError, OverflowError):
                continue
        return found

    def _candidates(self, text: str) -> Candidates:
        return (
            self._in_figures(text)
            or self._labelled_year_or_month(text)
            or self._labelled_quarter_or_half(text)
            or self._labelled_week(text)
            or self._with_month_name(text)
        )

    def _in_figures(self, text: str) -> Candidates:
        if fields := _fields(text, r"(?P<year>\d{4})[-/. ]+(?P<month>\d\d?)[-/. ]+(?P<day>\d\d?)"):
            return {CERTAIN: partial(self._date, **fields)}
        if fields := _fields(text, r"(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/. ]+(?P<third>\d{4}|\d\d)"):
            return self._in_any_order(**fields)
        if fields := _fields(text, r"(?P<year>\d{4})[-/. ](?P<month>\d\d?)"):
            return {
                YEAR_MONTH: partial(self._date, **fields),
                FISCAL: partial(self._fiscal_year, fields["year"], following=fields["month"]),
            }
        if fields := _fields(text, r"(?P<month>\d\d?)[-/. ](?P<year>\d{4})"):
            return {CERTAIN: partial(self._date, **fields)}
        if fields := _fields(text, r"(?P<digits>\d+)(?P<fraction>\.\d+)?"):
            return self._bare_number(**fields)
        return {}

    def _in_any_order(self, first: str, second: str, third: str) -> Candidates:
        candidates: Candidates = {
            DAY_FIRST: partial(self._date, day=first, month=second, year=third),
            MONTH_FIRST: partial(self._date, month=first, day=second, year=third),
        }
        if len(first) == len(third):
            candidates[YEAR_FIRST] = partial(self._date, year=first, month=second, day=third)
        return candidates

    def _bare_number(self, digits: str, fraction: str = "") -> Candidates:
        number = float(digits + fraction)
        length = len(digits)
        if length == 5 and MIN_SERIAL <= number < MAX_SERIAL:
            return {
                SERIAL: partial(Moment, number + EXCEL_EPOCH),
                YEAR_QUARTER: partial(self._part_of_year, digits[:4], digits[4] + fraction, Grain.QUARTER),
            }
        if length in (10, 12) and DIGITS_WITH_HOUR.match(digits):
            return {CERTAIN: partial(self._date_and_clock, digits)}
        if length in (9, 10):
            return {UNIX: partial(Moment, number / DAY, utc=True)}
        if length in (12, 13):
            return {UNIX: partial(Moment, number / (1000 * DAY), utc=True)}
        if fraction:
            return {}
        if length == 4:
            return {CERTAIN: partial(self._whole_year, digits)}
        if length == 6:
            return {
                YEAR_MONTH: partial(self._date, digits[:4], digits[4:]),
                YEAR_WEEK: partial(self._week, digits[:4], digits[4:]),
            }
        if length == 8 and digits[4:6] in ("19", "20"):
            return self._in_any_order(digits[:2], digits[2:4], digits[4:])
        if length == 8:
            return {CERTAIN: partial(self._date, digits[:4], digits[4:6], digits[6:])}
        return {}

    def _labelled_year_or_month(self, text: str) -> Candidates:
        # M13, Q05 and JJ00 are how some statistics offices label the whole year among its months or quarters.
        if fields := _fields(text, rf"{YEAR}{GAP}(m13|q05|a01|jj00)"):
            return {CERTAIN: partial(self._whole_year, **fields)}
        if fields := _fields(text, rf"{YEAR}{GAP}mm?(?P<month>\d\d?)", rf"m(?P<month>\d\d?)[-/. ]{YEAR}"):
            return {CERTAIN: partial(self._date, **fields)}
        if fields := _fields(text, rf"(fy ?)?{YEAR} ?[-/] ?(?P<following>\d{{4}}|\d\d)"):
            return {CERTAIN: partial(self._fiscal_year, **fields)}
        if fields := _fields(text, rf"fy ?{ANY_YEAR}"):
            return {CERTAIN: partial(self._whole_year, self._starting_year(text, fields["year"]))}
        return {}

    def _labelled_quarter_or_half(self, text: str) -> Candidates:
        leading_year = rf"(fy ?)?{YEAR}([-/]\d\d)?"
        part = r"(?P<part>\d)"
        for word, grain in ((QUARTER_WORD, Grain.QUARTER), (HALF_WORD, Grain.HALF)):
            fields = _fields(
                text,
                rf"{leading_year}{GAP}{word}0?{part}",  # 2020 Q2
                rf"{leading_year}[-/. ]+{part}\.? ?{word}0?",  # 2020 2Q
                rf"{word}0?{part}{GAP}{ANY_YEAR}",  # Q2 2020
                rf"{part}\.? ?{word}{GAP}{ANY_YEAR}",  # 2Q20
            )
            if fields:
                year = self._starting_year(text, fields["year"])
                return {CERTAIN: partial(self._part_of_year, year, fields["part"], grain)}
        return {}

    def _labelled_week(self, text: str) -> Candidates:
        if fields := _fields(text, rf"{YEAR}kw(?P<week>0[1-4])"):
            return {
                KW_WEEK: partial(self._week, **fields),
                KW_QUARTER: partial(self._part_of_year, fields["year"], fields["week"], Grain.QUARTER),
            }
        if fields := _fields(text, rf"{YEAR}{GAP}{WEEK}(-(?P<day>[1-7]))?", rf"{WEEK}[-/., ]+{YEAR}"):
            return {CERTAIN: partial(self._week, **fields)}
        return {}

    def _with_month_name(self, text: str) -> Candidates:
        words = re.findall(r"[^\W\d_]+", text)
        numbers = re.findall(r"[0-9]+", text)
        months = [MONTHS.get(word) for word in words if word != "to"]
        if len(months) == 2 and len(numbers) == 1:
            first, last = months
            if first and last == first + 2:
                return {CERTAIN: partial(self._three_months, numbers[0], first)}
        if len(words) != 1 or words[0] not in MONTHS or len(numbers) not in (1, 2):
            return {}
        if len(numbers[0]) != 4:
            numbers.reverse()
        year = numbers[0]
        day = numbers[1] if len(numbers) == 2 else None
        if len(year) not in (2, 4):
            return {}
        return {CERTAIN: partial(self._date, year, str(MONTHS[words[0]]), day)}

    def _full_year(self, year: str) -> int:
        if len(year) != 2:
            return int(year)
        latest = self.this_year + MAX_YEARS_AHEAD
        return latest - (latest - int(year)) % 100

    def _starting_year(self, text: str, year: str) -> str:
        """FY2020 is the fiscal year that ends in 2020, and 2019-20 the one that begins in 2019."""
        if self.year_start > 1 and re.match(r"fy ?\d+\b(?![-/]\d\d)", text):
            return str(self._full_year(year) - 1)
        return str(self._full_year(year))

    def _date(self, year: str, month: str, day: str | None = None) -> Moment:
        start = date(self._full_year(year), int(month), int(day or 1))
        return Moment(day_number(start), Grain.DAY if day else Grain.MONTH)

    def _date_and_clock(self, digits: str) -> Moment:
        """Of YYYYMMDDhh or YYYYMMDDhhmm."""
        midnight = self._date(digits[:4], digits[4:6], digits[6:8])
        seconds = int(digits[8:10]) * HOUR + int(digits[10:] or 0) * 60
        return Moment(midnight.day + seconds / DAY)

    def _week(self, year: str, week: str, day: str | None = None) -> Moment:
        start = date.fromisocalendar(int(year), int(week), int(day or 1))
        return Moment(day_number(start), Grain.DAY if day else Grain.WEEK)

    def _three_months(self, year: str, first_month: int) -> Moment:
        return Moment(self._date(year, str(first_month)).day, Grain.QUARTER)

    def _part_of_year(self, year: str, part: str, grain: Grain) -> Moment:
        """Parts are counted from 1, and from the month in which the dataset's year starts."""
        months = MONTHS_IN_GRAIN[grain]
        if not 1 <= int(part) <= 12 // months:
            raise ValueError(part)
        months_after_january = self.year_start - 1 + (int(part) - 1) * months
        years_later, month = divmod(months_after_january, 12)
        return Moment(day_number(date(int(year) + years_later, month + 1, 1)), grain)

    def _whole_year(self, year: str) -> Moment:
        return self._part_of_year(year, "1", Grain.YEAR)

    def _fiscal_year(self, year: str, following: str) -> Moment:
        if len(following) < 2 or not str(int(year) + 1).endswith(following):
            raise ValueError(following)
        return self._whole_year(year)
