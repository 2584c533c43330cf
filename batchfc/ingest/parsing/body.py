"""The rows under a header: which are still in play, and why the bad ones went."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from batchfc.config import Source
from batchfc.domain.names import PERCENTAGES
from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Texts, distinct, fold, matches
from batchfc.util.arrays import Bools, Ints
from batchfc.util.wording import excerpt

from .context import DECIMAL, ORDER, PERCENT, Context
from .dates import Dates, read_dates
from .header import NO_HEADER, Header
from .number_forms import REMARK
from .numbers import Numbers, read_numbers

PERCENT_IN_HEADER = re.compile(r"%|(?<![a-z])(pct|per ?cent|percentages?)(?![a-z])", re.IGNORECASE)
MAX_REJECTS_KEPT = 10_000
"""Of one kind. Further bad rows are only counted."""


class Body:
    """`rows` are the grid's rows still in play. Each step narrows them, and records why a bad one went."""

    def __init__(self, header: Header, source: Source, context: Context) -> None:
        self.header = header
        self.source = source
        self.context = context
        self.grid = header.table.grid
        self.rows: Ints = np.arange(header.row + 1, len(self.grid))
        self.rejects: dict[int, str] = {}
        """The reason, by the row's number from 1."""
        self.bad_count = 0
        self.hints: dict[str, str] = {}
        self.marks = Counter[str]()
        for column, values in source.where.items():
            self._keep_where(column, values)

    def _keep_where(self, column: str, values: Sequence[object]) -> None:
        # The keys of `where` are always text, even those that give a position.
        is_position = self.header.find(column) is None and column.isdigit()
        position = self.header.position(int(column) if is_position else column)
        texts, index = distinct(self.column(position))
        wanted = {fold(str(value)) for value in values}
        is_wanted = np.array([fold(text) in wanted for text in texts.to_pylist()], dtype=bool)
        self.keep(is_wanted[index])
        if not len(self.rows):
            raise SourceError(f"no row has {column} = {', '.join(map(repr, values))}; correct `where`")

    def copy(self) -> "Body":
        """One whose rows can be narrowed without narrowing these."""
        return copy.copy(self)

    def column(self, position: int) -> Texts:
        """Its cells in the rows that are in play."""
        if position >= len(self.grid.columns):
            return pa.repeat("", len(self.rows))
        column = self.grid.columns[position]
        unbroken = len(self.rows) and self.rows[-1] - self.rows[0] + 1 == len(self.rows)
        if unbroken:
            # A slice copies nothing.
            return column.slice(int(self.rows[0]), len(self.rows))
        return column.take(self.rows)

    def text(self, position: int, row: int) -> str:
        if position >= len(self.grid.columns):
            return ""
        return self.grid.columns[position][int(row)].as_py().strip()

    def keep(self, kept: Bools) -> None:
        if not kept.all():
            self.rows = self.rows[kept]

    def reject(self, rows: Ints, reason: Callable[[int], str]) -> None:
        """Records these rows as bad, each for its first reason only. `reason` is given a position in `rows`."""
        for i, row in enumerate(rows[:MAX_REJECTS_KEPT].tolist()):
            if row + 1 not in self.rejects:
                self.rejects[row + 1] = reason(i)
                self.bad_count += 1
        self.bad_count += len(rows[MAX_REJECTS_KEPT:])

    def is_rejected(self, rows: Ints) -> Bools:
        return np.isin(rows + 1, list(self.rejects))

    def dates(self, texts: Texts, finer_rows: bool = False) -> Dates:
        """Reads the texts as the source writes dates, and notes the order that they showed."""
        context = self.context
        hint = context.hints.get(ORDER)
        dates = read_dates(texts, context.calendar, context.now.year, self.source.date_format, hint, finer_rows)
        if dates.order:
            self.hints[ORDER] = dates.order
        return dates

    def numbers(self, positions: Sequence[int]) -> list[Numbers]:
        """Reads the columns as the source writes numbers, notes what they showed, and rejects their bad cells."""
        columns = [self.column(position) for position in positions]
        hint = self.context.hints.get(DECIMAL)
        read = read_numbers(columns, self.header.table.separator, self.source.marks, self.source.decimal, hint)
        for position, numbers in zip(positions, read, strict=True):
            if numbers.decimal:
                self.hints[DECIMAL] = numbers.decimal
            if numbers.percent and position == positions[0]:
                self.hints[PERCENT] = "yes"
            self.marks.update(numbers.marks)
            self._reject_cells(position, self.rows[numbers.bad])
        return read

    def note_percentages(self, positions: Sequence[int], read: Sequence[Numbers]) -> None:
        """Notes whether all these value columns are marked as percentages: by their cells, header or format."""
        labelled = Counter(column for _, column in self.header.table.percent_label_cells())
        marked = []
        for position, numbers in zip(positions, read, strict=True):
            count = np.count_nonzero(~np.isnan(numbers.values))
            if count:
                by_header = bool(PERCENT_IN_HEADER.search(self.header.names[position]))
                marked.append(numbers.percent or by_header or 2 * labelled[position] > count)
        if marked:
            self.hints[PERCENTAGES] = "yes" if all(marked) else "no"

    def _reject_cells(self, position: int, rows: Ints) -> None:
        name = self.header.names[position] or position + 1
        self.reject(rows, lambda i: f"{excerpt(self.text(position, rows[i]))} in column {name!r} is not a number")

    def misshapen(self) -> Bools:
        """Finds and rejects rows with more fields than the header, whose cells have probably moved along."""
        table = self.header.table
        if table.separator is None or self.header.row == NO_HEADER:
            return np.zeros(len(self.rows), dtype=bool)
        width = len(table.head[self.header.row])
        too_long = np.isin(self.rows, [row for row, count in self.grid.field_counts.items() if count > width])
        for position in range(width, len(self.grid.columns)):
            cells = self.column(position)
            too_long |= matches(cells, r"\S")
            if position == width:
                too_long &= ~matches(cells, rf"^\s*{REMARK}\s*$")
        reason = f"it has more fields than the header's {width}; a {table.separator!r} in a value needs quotes"
        self.reject(self.rows[too_long], lambda _: reason)
        return too_long
