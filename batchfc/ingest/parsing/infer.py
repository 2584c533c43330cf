"""Works out a file's layout, columns and frequency, for `batchfc init --from`."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Table, distinct, fold, matches
from batchfc.ingest.sources.containers import tables_in
from batchfc.periods.calendar import Calendar, is_weekend
from batchfc.periods.frequency import (
    DAILY,
    DAY,
    FORTNIGHTLY,
    FOUR_WEEKLY,
    HOUR,
    MONTHLY,
    PARTS_OF_AN_HOUR,
    frequency_named,
)
from batchfc.util.arrays import Bools, Ints

from .body import Body, Context
from .date_forms import Grain
from .dates import NOT_A_DATE, Dates, looks_like_a_date
from .header import NO_HEADER, TIME_WORDS, Column, Header, Row, cell_at, row_above_data
from .layouts.long import holds_numbers
from .layouts.wide import row_of_periods
from .number_forms import is_number
from .time_columns import join_time, part_named

# Months and weeks are not here, as they can label longer periods.
FREQUENCY_OF_GRAIN = {Grain.QUARTER: "quarterly", Grain.YEAR: "yearly"}
# The usual number of days between dates is below this.
MAX_SPACING = {"daily": 5, "weekly": 20, "monthly": 60, "quarterly": 200}
MIN_DAYS_TO_MISS_WEEKENDS = 10
MIN_PERIOD_COLUMNS = 3
MAX_TIME_COLUMNS = 3
MIN_SHARE_OF_MOST_DATED = 0.8
# A further column is part of the date if nearly all dates can be read with it, and it makes many more of them.
MIN_SHARE_STILL_DATED = 0.9
MIN_GAIN_IN_DATES = 1.5
# A column is an id if it tells so many times more rows apart.
MIN_GAIN_IN_ROWS = 1.01
MIN_SHARE_UNIQUE = 0.97
ID_WORDS = re.compile(r"\b(id|code|key|sku|store|item|product|shop|dept|no|nr|number)$")
VALUE_WORDS = re.compile(r"^(y|value|obs value|sales|units|quantity|qty|demand|amount|count)$")


class _Proposal(NamedTuple):
    value_count: int
    settings: dict[str, Any]


def infer(data: bytes, now: datetime) -> dict[str, Any]:
    """A dataset's settings, but for its source and horizon. Of several sheets or members, the largest is taken."""
    groups = tables_in(data, Source(source="-"))
    failure = "it is empty"
    proposals = []
    for ways in groups:
        for table in ways:
            try:
                proposal = _Guess(table, now).proposal()
            except SourceError as error:
                if table is ways[0]:
                    failure = str(error)
                continue
            if len(groups) > 1:
                proposal.settings["sheet"] = table.place
            proposals.append(proposal)
            break
    if not proposals:
        raise SourceError(failure)
    return max(proposals, key=lambda proposal: proposal.value_count).settings


class _Guess:
    def __init__(self, table: Table, now: datetime) -> None:
        self.table = table
        self.context = Context(Calendar(DAILY), now)
        self.source = Source(source="-")

    def _is_date(self, text: str) -> bool:
        """A bare number counts only as a plausible year or a date in digits, as values can look like anything."""
        text = text.strip()
        if not looks_like_a_date(text, self.context.date_reader):
            return False
        return not is_number(text) or bool(re.fullmatch(r"(1[789]|20)\d\d(\d\d){0,2}|\d{4}\D.*", text))

    def proposal(self) -> _Proposal:
        with suppress(SourceError):
            row = row_of_periods(self.table, self.context)
            periods = sum(map(self._is_date, self.table.head[row]))
            if periods >= MIN_PERIOD_COLUMNS and not self._has_dates_below(row):
                return self._wide(Header(self.table, row))
        return self._long()

    def _has_dates_below(self, row: int) -> bool:
        firsts = [cells[0] for cells in self.table.head[row + 1 :] if cell_at(cells, 0)]
        return 2 * sum(map(self._is_date, firsts)) > len(firsts)

    def _dates(self, body: Body, texts: Any) -> Dates:
        """Day and month are told apart by whichever frequency makes the dates the most evenly spaced."""
        found: dict[str | None, Dates] = {}
        for frequency in ("daily", "weekly", "fortnightly", "four-weekly", "quarterly", "monthly"):
            body.context.calendar = Calendar(frequency_named(frequency))
            with suppress(SourceError):
                dates = body.dates(texts)
                found[dates.order] = dates
                if dates.order is None:
                    break
        ranked = sorted(found.values(), key=_unevenness)
        if not ranked or (len(ranked) > 1 and _unevenness(ranked[1]) < 2 * _unevenness(ranked[0])):
            raise SourceError("its dates can be read day first or month first, so it needs `date_format`")
        return ranked[0]

    def _wide(self, header: Header) -> _Proposal:
        body = Body(header, self.source, self.context)
        dates = self._dates(body, pa.array(header.names))
        periods = np.flatnonzero(dates.valid).tolist()
        body.keep(np.any([matches(body.column(position), r"\d") for position in periods], axis=0))
        leading = list(range(periods[0]))
        id_columns, _ = _telling_apart(body, np.zeros(len(body.rows), dtype=int), leading)
        frequency, _ = _frequency(dates)
        settings: dict[str, Any] = {"frequency": frequency, "layout": "wide"}
        if leading:
            settings["id"] = _names(header, id_columns or [0])
        return _Proposal(len(body.rows) * len(periods), settings)

    def _long(self) -> _Proposal:
        date_counts = self._date_counts()
        header = self._long_header(first_dated=min(date_counts))
        body = Body(header, self.source, self.context)
        time, dates = self._time_columns(body, self._likeliest_time_column(header, date_counts))
        frequency, kept = _frequency(dates)

        others = [position for position in range(len(header.names)) if position not in time]
        numeric = []
        for position in others:
            is_row_number = not header.names[position] and position < time[0] and header.row != NO_HEADER
            if holds_numbers(body, position, kept) and not is_row_number:
                numeric.append(position)
        body.keep(kept)
        codes = _headed(header, numeric, ID_WORDS) if len(numeric) > 1 else []
        texts = [position for position in others if position not in numeric and header.names[position]]
        calendar = Calendar(frequency_named(frequency))
        stamps = dates.instants() if calendar.frequency.sub_daily else dates.wall
        id_columns, unique = _telling_apart(body, calendar.period(stamps[dates.index[kept]]), sorted(texts + codes))
        values = [position for position in numeric if position not in codes]
        values = _headed(header, values, VALUE_WORDS)[:1] or values
        if not values:
            raise SourceError("no column of it holds numbers")

        settings: dict[str, Any] = {"frequency": frequency, "time": _names(header, time)}
        if id_columns:
            settings["id"] = _names(header, id_columns)
        names = _names(header, values)
        settings["value"] = names[0] if id_columns and len(names) == 1 else names
        if not unique:
            settings |= {"aggregate": "sum", "load": "replace"}
            if calendar.frequency.sub_hourly:
                # These are transactions, whose spacing shows only how finely their times are written.
                settings["frequency"] = "hourly"
        if matches(body.column(time[-1]), r"(^| )24:00").any():
            settings["stamp"] = "end"
        return _Proposal(len(body.rows) * len(values), settings)

    def _date_counts(self) -> dict[int, int]:
        """How many dates the head has in each column, for the columns that have about the most."""
        head = self.table.head
        width = max(map(len, head), default=0)
        counts = [sum(self._is_date(cell_at(row, position)) for row in head) for position in range(width)]
        most = max(counts, default=0)
        if most < 2:
            raise SourceError("no column of it holds dates")
        return {position: count for position, count in enumerate(counts) if count >= MIN_SHARE_OF_MOST_DATED * most}

    def _long_header(self, first_dated: int) -> Header:
        def is_data(row: Row) -> bool:
            others = [cell for position, cell in enumerate(row) if position != first_dated]
            return self._is_date(cell_at(row, first_dated)) and any(map(is_number, others))

        return Header(self.table, 0 if self.table.has_header else row_above_data(self.table, is_data))

    def _likeliest_time_column(self, header: Header, date_counts: dict[int, int]) -> int:
        """Whole dates before bare years, and among those a column that is headed like one."""

        def rank(position: int) -> tuple[bool, bool]:
            numbers = sum(is_number(cell_at(row, position)) for row in self.table.head)
            mostly_bare = numbers > date_counts[position] / 2
            return mostly_bare, not TIME_WORDS.search(fold(header.names[position]))

        return min(date_counts, key=rank)

    def _time_columns(self, body: Body, first: int) -> tuple[list[int], Dates]:
        """The first, and those just after it that make its dates finer."""
        names = body.header.names
        time = [first]
        dates = self._dates(body, body.column(first))
        for position in range(first + 1, min(first + MAX_TIME_COLUMNS, len(names))):
            if not part_named(names[position]) and holds_numbers(body, position, dates.valid):
                continue
            tried = [*time, position]
            texts = join_time([body.column(i) for i in tried], [names[i] for i in tried], MONTHLY)
            joined = self._dates(body, texts)
            still_dated = joined.valid.sum() >= MIN_SHARE_STILL_DATED * dates.valid.sum()
            finer = len(np.unique(joined.wall)) > MIN_GAIN_IN_DATES * len(np.unique(dates.wall))
            if still_dated and finer:
                time = tried
                dates = joined
        return time, dates


def _names(header: Header, positions: list[int]) -> list[Column]:
    """How the config is to name each column: by its header if no other has that, or else by its number."""
    folded = [fold(name) for name in header.names]
    columns: list[Column] = []
    for position in positions:
        is_unique = header.names[position] and folded.count(folded[position]) == 1
        columns.append(header.names[position] if is_unique else position + 1)
    return columns


def _headed(header: Header, positions: list[int], words: re.Pattern[str]) -> list[int]:
    return [position for position in positions if words.search(fold(header.names[position]))]


def _telling_apart(body: Body, keys: Ints, candidates: list[int]) -> tuple[list[int], bool]:
    """The columns that make rows of one period distinct, and whether they nearly all then are."""
    count = len(np.unique(keys))
    chosen = []
    for position in candidates:
        texts, index = distinct(body.column(position))
        _, finer_keys = np.unique(keys * len(texts) + index, return_inverse=True)
        finer_count = int(finer_keys.max()) + 1
        # A column that is different in nearly every row, such as an order number, names no series.
        can_name_series = count == 1 or len(texts) <= len(keys) / 2
        if can_name_series and finer_count > MIN_GAIN_IN_ROWS * count:
            chosen.append(position)
            keys = finer_keys
            count = finer_count
    return chosen, count >= MIN_SHARE_UNIQUE * len(keys)


def _unevenness(dates: Dates) -> float:
    steps = np.diff(np.unique(dates.wall[dates.grain != NOT_A_DATE] // DAY))
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0


def _frequency(dates: Dates) -> tuple[str, Bools]:
    """The name of the dates' frequency, and which cells belong to it."""
    if not dates.valid.any():
        raise SourceError("no column of it holds dates")
    grains = dates.grain[dates.index]
    usual = Grain(int(np.bincount(grains[dates.valid]).argmax()))
    belongs = grains == usual
    if usual in FREQUENCY_OF_GRAIN:
        return FREQUENCY_OF_GRAIN[usual], belongs
    wall = np.unique(dates.wall[dates.index[belongs]])
    if exact := _frequency_of_exact_steps(np.diff(wall)):
        return exact, belongs
    if usual == Grain.WEEK:
        return "weekly", belongs
    return _frequency_by_spacing(wall), belongs


def _frequency_of_exact_steps(steps: Ints) -> str | None:
    """A part of an hour, or several weeks, if most steps are just that long. One step could be a February."""
    for frequency in (*PARTS_OF_AN_HOUR, FORTNIGHTLY, FOUR_WEEKLY):
        if np.count_nonzero(steps == frequency.seconds) > max(len(steps) / 2, 1):
            return frequency.name
    return None


def _frequency_by_spacing(wall: Ints) -> str:
    steps = np.diff(wall)
    if not len(steps):
        return "monthly"
    usual_step = np.median(steps)
    if usual_step <= HOUR and np.mean(steps == usual_step) > 0.5:
        return "hourly"
    days = np.unique(wall // DAY)
    spacing = np.median(np.diff(days)) if len(days) > 1 else 1
    name = next((name for name, limit in MAX_SPACING.items() if spacing < limit), "yearly")
    if name == "daily" and len(days) >= MIN_DAYS_TO_MISS_WEEKENDS and not is_weekend(days).any():
        return "business-daily"
    return name
