"""Finds the columns that date a long table's rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.date_forms import Grain
from batchfc.ingest.parsing.date_words import MONTHS, fold_date
from batchfc.ingest.parsing.dates import NOT_A_DATE, Dates, looks_like_a_date
from batchfc.ingest.parsing.time_columns import SMALL_NUMBER, join_time
from batchfc.ingest.sources.cells import Texts, matches
from batchfc.periods.frequency import DAY, HOURLY, MONTHLY, QUARTERLY, WEEKLY
from batchfc.util.arrays import Bools, Ints

from . import words
from .columns import Column, ColumnQuestion, settings_of
from .date_order import read_in_any_order, settle_dates
from .proposal import Proposal
from .questions import Certainty, Interview
from .shape import is_date

# The parts that can follow a date of each grain, the finest first.
FURTHER_PARTS = {
    Grain.YEAR: (("month", "day"), ("week",), ("month",), ("quarter",)),
    Grain.MONTH: (("day",),),
    Grain.DAY: (("clock",), ("hour", "minute"), ("hour",)),
}
FREQUENCY_OF_PART = {"hour": HOURLY, "week": WEEKLY, "quarter": QUARTERLY}
PART_IN_CELLS = {
    "clock": r"^\d\d?:\d\d",
    "quarter": r"^(?i:q|qtr|quarter) ?0?[1-4]$",
    "week": r"^(?i:w|wk|week|kw|cw) ?\d\d?$",
    "month": r"^M\d\d$",
}
# What a column of bare numbers is, by its first and last, if it stands just after the date.
PART_BY_RANGE = {(1, 12): "month", (1, 31): "day", (0, 23): "hour", (1, 24): "hour"}
PART_BY_RANGE_IF_HEADED = {(1, 4): "quarter", (1, 52): "week", (1, 53): "week"}
MIN_SHARE_STILL_DATED = 0.9
MIN_SHARE_FILLED = 0.95
MAX_DAYS_BETWEEN_RIVALS = 366


@dataclass
class Timing:
    columns: list[Column]
    texts: Texts
    dates: Dates

    @cached_property
    def grain(self) -> Grain:
        """The commonest. Publishers put years among their quarters and months."""
        grains = self.dates.grain[self.dates.index]
        return Grain(int(np.bincount(grains[self.dates.valid]).argmax()))

    @cached_property
    def is_dated(self) -> Bools:
        return self.dates.grain[self.dates.index] == self.grain

    @cached_property
    def wall(self) -> Ints:
        """Of the dated rows."""
        return self.dates.wall[self.dates.index[self.is_dated]]

    @cached_property
    def has_clock(self) -> bool:
        return bool((self.wall % DAY).any())

    @cached_property
    def marks_ends(self) -> bool:
        """Whether each time is the end of its period."""
        says_so = any(column.says(words.PERIOD_END) for column in self.columns)
        return self.has_clock and (says_so or bool(matches(self.texts, r"(^|[ T])24:00").any()))


def find_timing(columns: list[Column], context: Context, interview: Interview, proposal: Proposal) -> Timing:
    rivals = _date_columns(columns, context)
    if not rivals and "time" not in interview.given:
        raise SourceError("no column of it holds dates; if one does, name it with --time")
    guess = _with_further_parts(rivals[0].column, columns, context) if rivals else []
    choices = [rival.column for rival in rivals]
    question = ColumnQuestion("time", "Which column dates the rows?", guess, choices, _certainty(rivals))
    chosen = question.settle(interview, columns)
    if len(chosen) == 1 and chosen != guess:
        chosen = _with_further_parts(chosen[0], columns, context)
    texts = _joined(chosen)
    dates = settle_dates(texts, context, interview, proposal)
    if not dates.valid.any():
        raise SourceError(f"{chosen[0].title} holds no dates that can be read; give their pattern with --date-format")
    numbered = " A number is a column's position." if int in map(type, settings_of(chosen)) else ""
    proposal.set("time", settings_of(chosen), f"The dates.{numbered}")
    return Timing(chosen, texts, dates)


class _Rival(NamedTuple):
    column: Column
    is_only_years: bool
    middle_day: int
    day_count: int
    is_certain: bool
    """Whether its header or its form shows that it holds dates, and not values that look like them."""


def _date_columns(columns: list[Column], context: Context) -> list[_Rival]:
    """Those that may date the rows, the likeliest first. Of a row's dates, that is the earliest."""
    rivals = [rival for column in columns if (rival := _as_rival(column, context))]
    most_days = max((rival.day_count for rival in rivals if rival.is_certain), default=0)

    def rank(rival: _Rival) -> tuple[int, ...]:
        column = rival.column
        return (
            not rival.is_certain,
            rival.day_count == 1,
            column.says(words.OTHER_DATE),
            rival.is_only_years,
            column.says(words.END),
            2 * rival.day_count < most_days,
            bool(column.is_written.mean() < MIN_SHARE_FILLED),
            not column.says(words.TIME),
            rival.middle_day if rival.is_certain else column.position,
        )

    ranked = sorted(rivals, key=rank)
    return [rival for rival in ranked if rival is ranked[0] or (rival.column.holds_dates and rival.day_count > 1)]


def _as_rival(column: Column, context: Context) -> _Rival | None:
    is_headed = column.says(words.TIME)
    test = looks_like_a_date if is_headed else is_date
    examples = [text for text in column.examples if test(text, context.date_reader)]
    if 2 * len(examples) <= len(column.examples):
        return None
    dates = read_in_any_order(pa.array(examples), context)
    days = dates.wall[dates.index[dates.valid]] // DAY
    if not len(days):
        return None
    is_only_years = bool((dates.grain[dates.grain != NOT_A_DATE] == Grain.YEAR).all())
    is_certain = is_headed or column.holds_dates
    return _Rival(column, is_only_years, int(np.median(days)), len(np.unique(days)), is_certain)


def _certainty(rivals: list[_Rival]) -> Certainty:
    if len(rivals) < 2:
        return Certainty.SURE
    best, second, *_ = rivals
    headers_decide = best.column.says(words.TIME) or second.column.says(words.OTHER_DATE)
    far_apart = abs(best.middle_day - second.middle_day) > MAX_DAYS_BETWEEN_RIVALS
    return Certainty.DOUBT if far_apart and not headers_decide else Certainty.CHOICE


def _with_further_parts(first: Column, columns: list[Column], context: Context) -> list[Column]:
    """With the columns that make its dates finer, such as a month beside a year or a time beside a date."""
    chosen = [first]
    for grain, options in FURTHER_PARTS.items():
        parts = _columns_by_part([column for column in columns if column not in chosen], after=chosen[-1])
        possible = [[parts[name] for name in names] for names in options if all(name in parts for name in names)]
        if not possible:
            continue
        texts = _joined(chosen)
        timing = Timing(chosen, texts, read_in_any_order(texts, context))
        if not timing.dates.valid.any() or timing.grain != grain or timing.has_clock:
            continue
        for further in possible:
            dates = read_in_any_order(_joined([*chosen, *further]), context)
            if dates.valid.sum() >= MIN_SHARE_STILL_DATED * timing.is_dated.sum():
                chosen = [*chosen, *further]
                break
    return chosen


def _columns_by_part(columns: list[Column], after: Column) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for column in columns:
        part = _part_shown(column)
        if not part and column.position == after.position + 1:
            part = _part_by_range(column)
        if part:
            found.setdefault(part, column)
            after = column if column.position == after.position + 1 else after
    return found


def _part_shown(column: Column) -> str | None:
    for part, pattern in PART_IN_CELLS.items():
        if 2 * sum(bool(re.search(pattern, text)) for text in column.examples) > len(column.examples):
            # Durations are written like times of day.
            return None if part == "clock" and column.says(words.DURATION) else part
    if 2 * sum(text[0].isalpha() and fold_date(text) in MONTHS for text in column.examples) > len(column.examples):
        return "month"
    return next((part for part, header in words.DATE_PARTS.items() if column.says(header)), None)


def _part_by_range(column: Column) -> str | None:
    is_small = all(re.match(SMALL_NUMBER, text) for text in column.examples)
    if not is_small or column.says(words.CODE) or column.is_named_measure or not column.is_whole:
        return None
    numbers, counts = np.unique(column.known, return_counts=True)
    low = int(numbers[0])
    high = int(numbers[-1])
    # Each comes round about as often as any other, but for the 31st and the 53rd.
    if len(numbers) != high - low + 1 or counts.max() > 2 * np.median(counts):
        return None
    is_headed = column.says(words.TIME) or not column.name
    ranges = PART_BY_RANGE | PART_BY_RANGE_IF_HEADED if is_headed else PART_BY_RANGE
    return ranges.get((low, high))


def _joined(columns: Sequence[Column]) -> Texts:
    last_part = _part_shown(columns[-1]) or _part_by_range(columns[-1]) if len(columns) > 1 else None
    frequency = FREQUENCY_OF_PART.get(str(last_part), MONTHLY)
    return join_time([column.cells for column in columns], [column.name for column in columns], frequency)
