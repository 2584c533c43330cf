"""Works out a file's layout, columns and frequency, for `batchfc init --from`."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Table, distinct, fold, matches
from batchfc.ingest.sources.containers import tables_in
from batchfc.periods.calendar import Calendar, weekday
from batchfc.periods.frequency import DAILY, DAY, HOUR, frequency_named

from .body import Body, Context
from .date_forms import Grain
from .dates import Dates, looks_like_a_date
from .header import TIME_WORDS, Column, Header, Row, row_above_data
from .layouts.long import holds_numbers
from .layouts.wide import row_of_periods
from .numbers import is_number
from .time_columns import PARTS, join_time

FREQUENCIES = {Grain.WEEK: "weekly", Grain.MONTH: "monthly", Grain.QUARTER: "quarterly", Grain.YEAR: "yearly"}
ID_WORDS = re.compile(r"\b(id|code|key|sku|store|item|product|shop|dept|no|nr|number)$")
VALUE_WORDS = re.compile(r"^(y|value|obs value|sales|units|quantity|qty|demand|amount|count)$")


def infer(data: bytes, now: datetime) -> dict[str, Any]:
    """A dataset's settings, but for its source and horizon."""
    groups, failure = tables_in(data, Source(source="-")), "it is empty"
    found: list[tuple[int, dict[str, Any]]] = []
    for ways in groups:
        for table in ways:
            try:
                size, settings = _Guess(table, now).settings()
            except SourceError as error:
                failure = str(error) if not found and table is ways[0] else failure
                continue
            found.append((size, settings | ({"sheet": table.place} if len(groups) > 1 else {})))
            break
    if not found:
        raise SourceError(failure)
    return max(found, key=lambda option: option[0])[1]


class _Guess:
    def __init__(self, table: Table, now: datetime) -> None:
        self.table, self.context = table, Context(Calendar(DAILY), now)
        self.source = Source(source="-")

    def _is_date(self, text: str) -> bool:
        """A bare number counts only as a plausible year or a date in digits, as values can look like anything."""
        text = text.strip()
        return looks_like_a_date(text, self.context.date_reader) and (
            not is_number(text) or bool(re.fullmatch(r"(1[789]|20)\d\d(\d\d){0,2}|\d{4}\D.*", text))
        )

    def settings(self) -> tuple[int, dict[str, Any]]:
        with suppress(SourceError):
            row = row_of_periods(self.table, self.context)
            if sum(map(self._is_date, self.table.head[row])) >= 3 and not self._has_dates_below(row):
                return self._wide(Header(self.table, row))
        return self._long()

    def _has_dates_below(self, row: int) -> bool:
        firsts = [cells[0] for cells in self.table.head[row + 1 :] if cells and cells[0].strip()]
        return 2 * sum(map(self._is_date, firsts)) > len(firsts)

    def _name(self, header: Header, position: int) -> Column:
        name = header.names[position]
        return name if name and [fold(other) for other in header.names].count(fold(name)) == 1 else position + 1

    def _dates(self, body: Body, texts: Any) -> Dates:
        """Day and month are told apart by whichever frequency makes the dates the most evenly spaced."""
        found: dict[str | None, Dates] = {}
        for frequency in ("daily", "weekly", "quarterly", "monthly"):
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

    def _wide(self, header: Header) -> tuple[int, dict[str, Any]]:
        body = Body(header, self.source, self.context)
        dates = self._dates(body, pa.array(header.names))
        periods = np.flatnonzero(dates.valid).tolist()
        body.keep(np.any([matches(body.column(j), r"\d") for j in periods], axis=0))
        labels = (
            self._telling_apart(body, np.zeros(len(body.rows), dtype=int), list(range(periods[0])))[0]
            or [0][: periods[0]]
        )
        settings = {"frequency": _frequency(dates, dates.index[periods])[0], "layout": "wide"}
        return len(body.rows) * len(periods), settings | (
            {"id": [self._name(header, j) for j in labels]} if labels else {}
        )

    def _long(self) -> tuple[int, dict[str, Any]]:
        head = self.table.head
        counts = [
            sum(j < len(row) and self._is_date(row[j]) for row in head) for j in range(max(map(len, head), default=0))
        ]
        if max(counts, default=0) < 2:
            raise SourceError("no column of it holds dates")
        dated = [j for j, count in enumerate(counts) if count >= 0.8 * max(counts)]

        def is_data(row: Row) -> bool:
            return (
                len(row) > dated[0]
                and self._is_date(row[dated[0]])
                and any(map(is_number, [*row[: dated[0]], *row[dated[0] + 1 :]]))
            )

        header = Header(self.table, 0 if self.table.has_header else row_above_data(self.table, is_data))
        body = Body(header, self.source, self.context)
        # Whole dates before bare years, and among those a column that is headed like one.
        time = [
            min(
                dated,
                key=lambda j: (
                    sum(is_number(row[j]) for row in head if j < len(row)) > counts[j] / 2,
                    not TIME_WORDS.search(fold(header.names[j])),
                ),
            )
        ]
        dates = self._dates(body, body.column(time[0]))
        for j in range(time[0] + 1, min(time[0] + 3, len(header.names))):
            is_part = any(re.match(words, fold(header.names[j])) for words in PARTS.values())
            if is_part or not holds_numbers(body, j, dates.valid):
                joined = self._dates(
                    body,
                    join_time([body.column(k) for k in (*time, j)], [header.names[k] for k in (*time, j)], "monthly"),
                )
                if joined.valid.sum() >= 0.9 * dates.valid.sum() and len(np.unique(joined.wall)) > 1.5 * len(
                    np.unique(dates.wall)
                ):
                    time, dates = [*time, j], joined
        frequency, own = _frequency(dates, dates.index[dates.valid])
        kept = own[dates.index]
        others = [j for j in range(len(header.names)) if j not in time]
        numeric = [
            j for j in others if holds_numbers(body, j, kept) and (header.names[j] or j > time[0] or header.row < 0)
        ]
        body.keep(kept)
        codes = [j for j in numeric if ID_WORDS.search(fold(header.names[j])) and len(numeric) > 1]
        texts = [j for j in others if j not in numeric and header.names[j]]
        calendar = Calendar(frequency_named(frequency))
        wall = dates.wall[dates.index[kept]] - (
            np.nan_to_num(dates.offset[dates.index[kept]]).astype(int) if calendar.frequency.sub_daily else 0
        )
        labels, unique = self._telling_apart(body, calendar.period(wall), sorted(texts + codes))
        values = [j for j in numeric if j not in codes]
        values = [j for j in values if VALUE_WORDS.search(fold(header.names[j]))][:1] or values
        if not values:
            raise SourceError("no column of it holds numbers")
        names = [self._name(header, j) for j in values]
        settings: dict[str, Any] = {"frequency": frequency, "time": [self._name(header, j) for j in time]}
        settings |= {"id": [self._name(header, j) for j in labels]} if labels else {}
        settings["value"] = names if len(names) > 1 or not labels else names[0]
        settings |= {} if unique else {"aggregate": "sum", "load": "replace"}
        if matches(body.column(time[-1]), r"(^| )24:00").any():
            settings["stamp"] = "end"
        return len(body.rows) * len(values), settings

    def _telling_apart(self, body: Body, keys: np.ndarray, candidates: list[int]) -> tuple[list[int], bool]:
        """The columns that make rows of one period distinct, and whether they nearly all then are."""
        count = len(np.unique(keys))
        chosen: list[int] = []
        for j in candidates:
            texts, index = distinct(body.column(j))
            finer = np.unique(keys * len(texts) + index, return_inverse=True)[1]
            # A column that is different in nearly every row, such as an order number, names no series.
            if finer.max() + 1 > 1.01 * count and (count == 1 or len(texts) <= len(keys) / 2):
                chosen, keys, count = [*chosen, j], finer, int(finer.max()) + 1
        return chosen, count >= 0.97 * len(keys)


def _unevenness(dates: Dates) -> float:
    steps = np.diff(np.unique(dates.wall[dates.grain >= 0] // DAY))
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0


def _frequency(dates: Dates, used: np.ndarray) -> tuple[str, np.ndarray]:
    """And which of the distinct dates belong to it."""
    if not len(used):
        raise SourceError("no column of it holds dates")
    grain = Grain(int(np.bincount(dates.grain[used]).argmax()))
    own = dates.grain == grain
    wall = np.unique(dates.wall[used[own[used]]])
    steps = np.diff(wall)
    if grain in (Grain.WEEK, Grain.QUARTER, Grain.YEAR) or len(steps) == 0:
        return FREQUENCIES.get(grain, "monthly"), own
    if np.median(steps) <= HOUR and np.mean(steps == np.median(steps)) > 0.5:
        return "hourly", own
    days = np.unique(wall // DAY)
    spacing = np.median(np.diff(days)) if len(days) > 1 else 1
    if spacing < 5:
        return "daily" if (weekday(days) >= 5).any() or len(days) < 10 else "business-daily", own
    return next(
        (name for most, name in ((20, "weekly"), (60, "monthly"), (200, "quarterly")) if spacing < most), "yearly"
    ), own
