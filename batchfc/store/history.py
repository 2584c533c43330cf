"""Earlier forecasts beside what then happened."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.batch import ForecastBatch, stored_sheet
from batchfc.periods.calendar import Calendar
from batchfc.util.arrays import Bools, Floats, Ints, window

from . import forecasts, series
from .series import SeriesInfo
from .vintages import Vintage


class Exclusions:
    def __init__(self, calendar: Calendar, entries: Sequence[Sequence[Any]]) -> None:
        self.spans: dict[str | None, list[tuple[int, int]]] = {}
        if entries:
            firsts, lasts = (
                calendar.first_of_day([e[1] for e in entries]),
                calendar.last_of_day([e[2] for e in entries]),
            )
            for entry, first, last in zip(entries, firsts.tolist(), lasts.tolist(), strict=True):
                self.spans.setdefault(entry[0], []).append((first, last))

    def of(self, name: str) -> list[tuple[int, int]]:
        return self.spans.get(None, []) + self.spans.get(name, [])

    def mask(self, name: str, first: int, count: int) -> Bools | None:
        if not (spans := self.of(name)):
            return None
        mask = np.zeros(count, dtype=bool)
        for low, high in spans:
            mask[max(low - first, 0) : max(high - first + 1, 0)] = True
        return mask


class Actuals:
    """Some series' values over the periods first..last. Excluded periods are NaN, so they are not scored."""

    def __init__(
        self, connection: Connection, listed: Sequence[SeriesInfo], first: int, last: int, exclusions: Exclusions | None
    ) -> None:
        self.listed, self.first, self.last = listed, first, last
        self.row_of: Mapping[int, int] = {one.key: i for i, one in enumerate(listed)}
        stretches = series.released(connection, list(self.row_of))
        self.values = np.full((len(listed), last - first + 1), np.nan)
        for i, one in enumerate(listed):
            self.values[i] = window(stretches[one.key].values, stretches[one.key].first, first, last)
            if exclusions and (mask := exclusions.mask(one.name, first, last - first + 1)) is not None:
                self.values[i, mask] = np.nan

    def rows(self, sheet: ForecastBatch) -> Ints:
        return np.array([self.row_of[key] for key in sheet.keys.tolist()], dtype=int)

    def beside(self, sheet: ForecastBatch) -> Floats:
        """By series and step, as the sheet is."""
        columns = sheet.targets - self.first
        values = self.values[self.rows(sheet)[:, None], columns.clip(0, self.last - self.first)]
        return np.where((columns >= 0) & (columns <= self.last - self.first), values, np.nan)


def stored_sheets(connection: Connection, issues: Sequence[Vintage], keys: Sequence[int]) -> list[ForecastBatch]:
    by_id = {issue.id: issue for issue in issues}
    rows = forecasts.paths(connection, list(by_id), keys)
    return [stored_sheet(by_id[issue_id], list(own)) for issue_id, own in groupby(rows, key=lambda row: row[0])]


def scored(sheets: Sequence[ForecastBatch]) -> Iterator[ForecastBatch]:
    """Of a series' forecasts from one origin only the last counts. Takes and gives them oldest first."""
    kept: list[ForecastBatch] = []
    later: dict[str, Ints] = {}
    for sheet in reversed(sheets):
        marks, taken = sheet.origins * (1 << 31) + sheet.keys, later.get(sheet.kind, np.empty(0, dtype=np.int64))
        fresh = np.isin(marks, taken[(taken >= marks.min()) & (taken <= marks.max())], invert=True)
        later[sheet.kind] = np.r_[taken, marks]
        if fresh.any():
            kept.append(sheet if fresh.all() else sheet.rows(fresh))
    return reversed(kept)
