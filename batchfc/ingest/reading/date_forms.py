"""Every way in which one date, as text, can be read. Choosing between them is for the column as a whole."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from batchfc.periods import day_number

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
    r"^'|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|^(mo|di|mi|do|fr|sa|so)\.?,? +|^week (of|starting|commencing|ending) "
    r"|(?<=\d)(st|nd|rd|th)\b|\b(de|of) | ?(\*+|[(\[][a-z0-9 ]{1,12}[)\]]|(?<=\d) [pref])$|(?<=\d{4})\.0+$|\.$| (-|to) .*\d.*$"
)
QUARTER, WEEK = r"(?:q|qtr|quarter|quartal|t|k)\.? ?", r"(?:w|wk|week|kw|cw) ?"
GAP = r"[-/. _:]*"


def fold_date(text: str) -> str:
    text = unicodedata.normalize("NFKD", text).lower().translate(str.maketrans("–—−‐年月日", "------ "))
    text = " ".join("".join(c for c in text if not unicodedata.combining(c)).split())
    return NOISE.sub("", text).rstrip("-")


class DateReader:
    def __init__(self, this_year: int, year_start: int = 1) -> None:
        self.this_year, self.year_start = this_year, year_start

    def readings(self, text: str) -> dict[str, Moment]:
        """By the name of the form. A text that can mean only one thing has the form CERTAIN."""
        found = {}
        for form, read in self._candidates(fold_date(text)).items():
            try:
                found[form] = read()
            except (ValueError, OverflowError):
                continue
        return found

    def _candidates(self, text: str) -> dict[str, Callable[[], Moment]]:
        def match(pattern: str) -> tuple[str, ...]:
            found = re.fullmatch(pattern, text, re.ASCII)
            return found.groups() if found else ()

        day, part, week = self._day, self._part_of_year, self._week
        if g := match(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)"):
            return {CERTAIN: partial(day, *g)}
        if g := match(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)"):
            forms = {DAY_FIRST: g[::-1], MONTH_FIRST: (g[2], *g[:2])} | (
                {YEAR_FIRST: g} if len(g[0]) == len(g[2]) else {}
            )
            return {form: partial(day, *fields) for form, fields in forms.items()}
        if g := match(r"(\d+)(\.\d+)?"):
            return self._digits(g[0], g[1] or "")
        if g := match(r"(\d{4})[-/. ](\d\d?)"):
            return {"year-month": partial(day, *g), "fiscal": partial(self._fiscal, *g)}
        if g := match(rf"(\d{{4}}){GAP}m(\d\d?)") or match(r"m?(\d\d?)[-/. ](\d{4})")[::-1]:
            return {CERTAIN: partial(day, *g)}
        if g := match(r"(?:fy ?)?(\d{4}) ?[-/] ?(\d{4}|\d\d)"):
            return {CERTAIN: partial(self._fiscal, *g)}
        if g := match(r"fy ?(\d{4}|\d\d)"):
            # FY2020 is the fiscal year that ends in 2020.
            return {CERTAIN: partial(part, str(self._year(g[0]) - (self.year_start > 1)), "1", Grain.YEAR)}
        year = r"(?:fy ?)?(\d{4})(?:[-/]\d\d)?"
        for letter, grain in ((QUARTER, Grain.QUARTER), ("[hs]", Grain.HALF)):
            g = match(rf"{year}{GAP}{letter}(\d)") or match(rf"{year}[-/. ]+(\d)\.? ?{letter}")
            if (
                g := g
                or match(rf"{letter}(\d){GAP}'?(\d{{4}}|\d\d)")[::-1]
                or match(rf"(\d)\.? ?{letter}{GAP}(\d{{4}}|\d\d)")[::-1]
            ):
                fiscal = text.startswith("fy") and not match(r".*\d{4}[-/](\d\d).*") and self.year_start > 1
                return {CERTAIN: partial(part, str(self._year(g[0]) - fiscal), g[1], grain)}
        if g := match(rf"(\d{{4}}){GAP}{WEEK}(\d\d?)(?:-([1-7]))?") or match(rf"{WEEK}(\d\d?)[-/., ]+(\d{{4}})")[::-1]:
            return {CERTAIN: partial(week, *g)}
        return self._with_month_name(text)

    def _digits(self, whole: str, fraction: str) -> dict[str, Callable[[], Moment]]:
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

    def _with_month_name(self, text: str) -> dict[str, Callable[[], Moment]]:
        words, numbers = re.findall(r"[^\W\d_]+", text), re.findall(r"[0-9]+", text)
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
