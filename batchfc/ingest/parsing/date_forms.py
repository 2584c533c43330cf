"""Every way in which one date, as text, can be read. Choosing between them is for the column as a whole."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from batchfc.ingest.sources.cells import SUPERSCRIPTS
from batchfc.periods.calendar import day_number

CERTAIN, DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "", "day-first", "month-first", "year-first"
EXCEL_EPOCH = day_number(date(1899, 12, 30))


class Grain(IntEnum):
    DAY = 0
    WEEK = 1
    MONTH = 2
    QUARTER = 3
    HALF = 4
    YEAR = 5


class Moment(NamedTuple):
    day: float
    """Since 1970. A spreadsheet serial or a Unix time has a fraction."""
    grain: Grain = Grain.DAY
    utc: bool = False


# English, German, French, Spanish, Italian, Dutch and Portuguese. Any unambiguous beginning of three letters will do.
MONTH_NAMES = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_BEGINNINGS = [{name[:n] for name in names.split() for n in range(3, len(name) + 1)} for names in MONTH_NAMES]
MONTHS = {
    word: i for i, words in enumerate(_BEGINNINGS, 1) for word in words if sum(word in w for w in _BEGINNINGS) == 1
}

NOISE = re.compile(
    "|".join(
        [
            r"^'|\.$|(?<=\d{4})\.0+$",  # what a spreadsheet adds
            r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|^(mo|di|mi|do|fr|sa|so)\.?,? +",  # weekdays
            r"^week (of|starting|commencing|ending) |(?<=\d)(st|nd|rd|th)\b|\b(de|of) ",  # filler
            r" ?(\*+|[(\[][a-z0-9 ]{1,12}[)\]]|(?<=\d) ?[pre]| \d[/)])$",  # footnotes
            r"(?<=\d{2}) (-|to) .*\d.*$",  # the end of a range
        ]
    )
)
QUARTER, WEEK = r"(?:q|qtr|quarter|quartal|t|k)\.? ?0?", r"(?:w|wk|week|kw|cw) ?"
GAP = r"[-/. _:]*"
Candidates = dict[str, Callable[[], Moment]]
"""By form. Each raises ValueError if there is no such date."""


def fold_date(text: str) -> str:
    text = unicodedata.normalize("NFKD", SUPERSCRIPTS.sub("", text)).lower()
    text = "".join(c for c in text.translate(str.maketrans("–—−‐年月日", "------ ")) if not unicodedata.combining(c))
    return NOISE.sub("", " ".join(text.split())).rstrip("-")


def _groups(text: str, *patterns: str) -> dict[str, str]:
    """The named groups of the first pattern that is the whole text."""
    found = next(filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in patterns)), None)
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


class DateReader:
    def __init__(self, this_year: int, year_start: int = 1) -> None:
        self.this_year, self.year_start = this_year, year_start

    def readings(self, text: str) -> dict[str, Moment]:
        """By the name of the form. A text that can mean only one thing has the form CERTAIN."""
        text, found = fold_date(text), {}
        candidates = self._in_figures(text) or self._labelled(text) or self._with_month_name(text)
        for form, read in candidates.items():
            try:
                found[form] = read()
            except (ValueError, OverflowError):
                continue
        return found

    def _in_figures(self, text: str) -> Candidates:
        if g := _groups(text, r"(?P<year>\d{4})[-/. ]+(?P<month>\d\d?)[-/. ]+(?P<day>\d\d?)"):
            return {CERTAIN: partial(self._day, **g)}
        if g := _groups(text, r"(?P<a>\d\d?)[-/. ]+(?P<b>\d\d?)[-/. ]+(?P<c>\d{4}|\d\d)"):
            a, b, c = g.values()
            orders = {DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)} | (
                {YEAR_FIRST: (a, b, c)} if len(a) == len(c) else {}
            )
            return {form: partial(self._day, *fields) for form, fields in orders.items()}
        if g := _groups(text, r"(?P<year>\d{4})[-/. ](?P<month>\d\d?)"):
            return {"year-month": partial(self._day, **g), "fiscal": partial(self._fiscal, *g.values())}
        if g := _groups(text, r"(?P<month>\d\d?)[-/. ](?P<year>\d{4})"):
            return {CERTAIN: partial(self._day, **g)}
        g = _groups(text, r"(?P<whole>\d+)(?P<fraction>\.\d+)?")
        return self._digits(g["whole"], g.get("fraction", "")) if g else {}

    def _labelled(self, text: str) -> Candidates:
        year, any_year, part = r"(?P<year>\d{4})", r"'?(?P<year>\d{4}|\d\d)", self._part_of_year
        # M13, Q05 and JJ00 are how some statistics offices label the whole year among its months or quarters.
        if g := _groups(text, rf"{year}{GAP}(m13|q05|a01|jj00)"):
            return {CERTAIN: partial(part, g["year"], "1", Grain.YEAR)}
        if g := _groups(text, rf"{year}{GAP}mm?(?P<month>\d\d?)", rf"m(?P<month>\d\d?)[-/. ]{year}"):
            return {CERTAIN: partial(self._day, **g)}
        if g := _groups(text, rf"(fy ?)?{year} ?[-/] ?(?P<following>\d{{4}}|\d\d)"):
            return {CERTAIN: partial(self._fiscal, **g)}
        # FY2020 is the fiscal year that ends in 2020, and 2019-20 the one that begins in 2019.
        ends_then = bool(re.match(r"fy ?\d+\b(?![-/]\d\d)", text)) and self.year_start > 1
        if g := _groups(text, rf"fy ?{any_year}"):
            return {CERTAIN: partial(part, str(self._year(g["year"]) - ends_then), "1", Grain.YEAR)}
        for letter, grain in ((QUARTER, Grain.QUARTER), ("[hs]0?", Grain.HALF)):
            first, n = rf"(fy ?)?{year}([-/]\d\d)?", r"(?P<n>\d)"
            patterns = rf"{first}{GAP}{letter}{n}", rf"{first}[-/. ]+{n}\.? ?{letter}", rf"{letter}{n}{GAP}{any_year}"
            if g := _groups(text, *patterns, rf"{n}\.? ?{letter.removesuffix('0?')}{GAP}{any_year}"):
                return {CERTAIN: partial(part, str(self._year(g["year"]) - ends_then), g["n"], grain)}
        # KW is a week in German and a quarter in Dutch.
        if g := _groups(text, rf"{year}kw(?P<n>0[1-4])"):
            return {
                "kw-week": partial(self._week, *g.values()),
                "kw-quarter": partial(part, g["year"], g["n"], Grain.QUARTER),
            }
        week = rf"{WEEK}(?P<week>\d\d?)"
        g = _groups(text, rf"{year}{GAP}{week}(-(?P<day>[1-7]))?", rf"{week}[-/., ]+{year}")
        return {CERTAIN: partial(self._week, **g)} if g else {}

    def _digits(self, whole: str, fraction: str) -> Candidates:
        number, size = float(whole + fraction), len(whole)
        if size == 5 and 10_000 <= number < 80_000:
            quarter = partial(self._part_of_year, whole[:4], whole[4] + fraction, Grain.QUARTER)
            return {"serial": partial(Moment, number + EXCEL_EPOCH), "year-quarter": quarter}
        if size in (10, 12) and re.match(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d", whole):
            clock = (int(whole[8:10]) * 60 + int(whole[10:] or 0)) / 1440
            return {CERTAIN: lambda: Moment(self._day(whole[:4], whole[4:6], whole[6:8]).day + clock)}
        if size in (9, 10, 12, 13):
            return {"unix": partial(Moment, number / (86_400 if size < 11 else 86_400_000), utc=True)}
        if fraction:
            return {}
        if size == 4:
            return {CERTAIN: partial(self._part_of_year, whole, "1", Grain.YEAR)}
        if size == 6:
            fields = whole[:4], whole[4:]
            return {"year-month": partial(self._day, *fields), "year-week": partial(self._week, *fields)}
        if size == 8 and whole[4:6] in ("19", "20"):
            first, second, year = whole[:2], whole[2:4], whole[4:]
            return {
                DAY_FIRST: partial(self._day, year, second, first),
                MONTH_FIRST: partial(self._day, year, first, second),
            }
        return {CERTAIN: partial(self._day, whole[:4], whole[4:6], whole[6:])} if size == 8 else {}

    def _with_month_name(self, text: str) -> Candidates:
        words, numbers = re.findall(r"[^\W\d_]+", text), re.findall(r"[0-9]+", text)
        months = [MONTHS.get(word) for word in words if word != "to"]
        if len(months) == 2 and months[0] and months[1] == months[0] + 2 and len(numbers) == 1:
            return {CERTAIN: lambda: self._day(numbers[0], str(months[0]))._replace(grain=Grain.QUARTER)}
        if len(words) != 1 or words[0] not in MONTHS or not 1 <= len(numbers) <= 2:
            return {}
        year, *day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return {CERTAIN: partial(self._day, year, str(MONTHS[words[0]]), *day)} if len(year) in (2, 4) else {}

    def _year(self, text: str) -> int:
        """Two digits are the year within the next ten, or else in the century before."""
        latest = self.this_year + 10
        return latest - (latest - int(text)) % 100 if len(text) == 2 else int(text)

    def _day(self, year: str, month: str, day: str | None = None) -> Moment:
        return Moment(day_number(date(self._year(year), int(month), int(day or 1))), Grain.DAY if day else Grain.MONTH)

    def _week(self, year: str, week: str, day: str | None = None) -> Moment:
        return Moment(
            day_number(date.fromisocalendar(int(year), int(week), int(day or 1))), Grain.DAY if day else Grain.WEEK
        )

    def _part_of_year(self, year: str, part: str, grain: Grain) -> Moment:
        months = {Grain.QUARTER: 3, Grain.HALF: 6, Grain.YEAR: 12}[grain]
        if not 1 <= int(part) <= 12 // months:
            raise ValueError(part)
        later, month = divmod(self.year_start - 1 + (int(part) - 1) * months, 12)
        return Moment(day_number(date(int(year) + later, month + 1, 1)), grain)

    def _fiscal(self, year: str, following: str) -> Moment:
        if len(following) < 2 or not str(int(year) + 1).endswith(following):
            raise ValueError(following)
        return self._part_of_year(year, "1", Grain.YEAR)
