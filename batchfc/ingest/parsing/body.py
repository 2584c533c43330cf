"""The rows under a header: which are data, which are notes and totals, and which are bad."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batchfc.config import Source
from batchfc.domain import ids
from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_SERIES
from batchfc.ingest.sources.cells import Texts, distinct, fold, matches
from batchfc.periods.calendar import Calendar
from batchfc.util.arrays import Bools, Ints
from batchfc.util.wording import excerpt

from .date_forms import DateReader
from .dates import Dates, read_dates
from .header import Header
from .numbers import Numbers, is_number, read_numbers

TOTAL = re.compile(
    r"^\W*((grand|sub)\W?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|insgesamt|average|mean|ytd)\b|\btotal\W*$"
)
PERCENT = "percent"
"""The hint that a source's values are written with a percent sign."""
MAX_REJECTS_KEPT = 10_000
LONGEST_ID = 500


@dataclass
class Context:
    """What reading needs to know besides the source's own settings."""

    calendar: Calendar
    now: datetime
    first_load: bool = True
    hints: dict[str, str] = field(default_factory=dict)
    accept: bool = False
    """A person has said that a file which looks cut short is whole."""

    @property
    def date_reader(self) -> DateReader:
        return DateReader(self.now.year, self.calendar.year_start)


class Body:
    """`rows` are the grid's rows still in play. Each step narrows them, and records why a bad one went."""

    def __init__(self, header: Header, source: Source, context: Context) -> None:
        self.header, self.source, self.context, self.grid = header, source, context, header.table.grid
        self.rows: Ints = np.arange(header.row + 1, len(self.grid))
        self.rejects: dict[int, str] = {}
        self.bad_count = 0
        self.hints: dict[str, str] = {}
        self.marks: dict[str, int] = {}
        for column, values in source.where.items():
            texts, index = distinct(
                self.column(
                    header.position(int(column) if header.find(column) is None and column.isdigit() else column)
                )
            )
            wanted = {fold(str(value)) for value in values}
            self.keep(np.array([fold(text) in wanted for text in texts.to_pylist()], dtype=bool)[index])
            if not len(self.rows):
                raise SourceError(f"no row has {column} = {', '.join(map(repr, values))}; correct `where`")

    def column(self, position: int) -> Texts:
        if position >= len(self.grid.columns):
            return pa.repeat("", len(self.rows))
        column = self.grid.columns[position]
        unbroken = len(self.rows) and self.rows[-1] - self.rows[0] + 1 == len(self.rows)
        return column.slice(int(self.rows[0]), len(self.rows)) if unbroken else column.take(self.rows)

    def keep(self, kept: Bools) -> None:
        self.rows = self.rows if kept.all() else self.rows[kept]

    def reject(self, rows: Ints, reason: Callable[[int], str]) -> None:
        """`reason` is given a position in `rows`."""
        new = [i for i, row in enumerate(rows[:MAX_REJECTS_KEPT].tolist()) if row + 1 not in self.rejects]
        self.bad_count += len({rows[i] for i in new}) + max(len(rows) - MAX_REJECTS_KEPT, 0)
        for i in new:
            self.rejects.setdefault(int(rows[i]) + 1, reason(i))

    def text(self, position: int, row: int) -> str:
        return self.grid.columns[position][int(row)].as_py().strip() if position < len(self.grid.columns) else ""

    def dates(self, texts: Texts, finer_rows: bool = False) -> Dates:
        context = self.context
        dates = read_dates(
            texts, context.calendar, context.now.year, self.source.date_format, context.hints.get("order"), finer_rows
        )
        self.hints |= {"order": dates.order} if dates.order else {}
        return dates

    def numbers(self, positions: Sequence[int]) -> list[Numbers]:
        columns, source = [self.column(position) for position in positions], self.source
        read = read_numbers(
            columns, self.header.table.separator, source.marks, source.decimal, self.context.hints.get("decimal")
        )
        for position, numbers in zip(positions, read, strict=True):
            self.hints |= {"decimal": numbers.decimal} if numbers.decimal else {}
            self.hints |= {PERCENT: "yes"} if numbers.percent and position == positions[0] else {}
            self.marks |= {mark: self.marks.get(mark, 0) + count for mark, count in numbers.marks.items()}
            self._reject_cells(position, self.rows[numbers.bad])
        return read

    def _reject_cells(self, position: int, rows: Ints) -> None:
        name = self.header.names[position] or position + 1
        self.reject(rows, lambda i: f"{excerpt(self.text(position, rows[i]))} in column {name!r} is not a number")

    def drop_undated(self, dated: Bools, times: Texts, values: Sequence[int], id_columns: Sequence[int]) -> None:
        """Titles, units, totals and notes go quietly. A row that was meant as data and has a bad date is a reject."""
        undated = np.flatnonzero(~dated)
        inside = range(int(dated.argmax()), len(dated) - int(dated[::-1].argmax())) if dated.any() else range(0)
        filled = np.zeros(len(undated), dtype=bool)
        for position in values:
            filled |= matches(self.column(position).take(undated), r"\d")
        suspects, bad = undated[filled], []
        examined = suspects[: 2 * MAX_REJECTS_KEPT]
        cells, labels = self.grid.rows(self.rows[examined]), times.take(examined).to_pylist()
        for at, row, label in zip(examined.tolist(), cells, labels, strict=True):
            named = bool(id_columns) and all(row[j].strip() for j in id_columns)
            if self._was_meant_as_data(row, label.strip(), values, at in inside or (named and at >= inside.stop)):
                bad.append(at)
        bad += suspects[len(examined) :].tolist()
        self.reject(self.rows[bad], lambda i: _why_undated(times[bad[i]].as_py().strip()))

    def _was_meant_as_data(self, row: list[str], label: str, values: Sequence[int], among_data: bool) -> bool:
        folded = [fold(cell) for cell in row]
        if folded == [fold(name) for name in self.header.names][: len(folded)]:
            return False
        mostly_figures = 2 * sum(map(str.isdigit, label)) >= len(label) > 0
        datelike = (mostly_figures or bool(re.fullmatch(r"\w{3,9}\W+\d{2,4}", label))) and not TOTAL.search(fold(label))
        is_total = any(TOTAL.search(cell) for j, cell in enumerate(folded) if j not in values)
        return (datelike or (among_data and not is_total)) and any(is_number(row[j]) for j in values if j < len(row))

    def misshapen(self) -> Bools:
        """Rows with more fields than the header, whose cells have probably moved to the wrong columns."""
        width = max((j + 1 for j, name in enumerate(self.header.names) if name), default=0)
        counts, usual = self.grid.field_counts, len(self.grid.columns)
        if self.header.table.separator is None or self.header.row < 0:
            return np.zeros(len(self.rows), dtype=bool)
        width = max(width, len(self.header.table.head[self.header.row]))
        long = np.isin(self.rows, [row for row, count in counts.items() if count > width])
        for position in range(width, usual):
            long |= matches(self.column(position), r"\S")
        reason = (
            f"it has more fields than the header's {width}; a {self.header.table.separator!r} in a value needs quotes"
        )
        self.reject(self.rows[long], lambda i: reason)
        return long

    def series(self, positions: Sequence[int | None]) -> tuple[list[list[str | None]], Ints]:
        """The distinct ids as lists of parts, and each row's; -1 for a row without a usable id."""
        names: list[list[str | None]] = [[]]
        codes: Ints = np.zeros(len(self.rows), dtype=np.int64)
        for position in positions:
            if position is None:
                names = [[*name, None] for name in names]
                continue
            texts, index = distinct(self.column(position))
            _check_count(len(texts) // 2)
            parts, part_codes = np.unique(
                np.array([ids.tidy(text) for text in texts.to_pylist()], dtype=object), return_inverse=True
            )
            pairs, codes = _dense(codes * len(parts) + part_codes[index])
            _check_count(len(pairs))
            names = [[*names[pair // len(parts)], parts[pair % len(parts)]] for pair in pairs.tolist()]
        usable = [
            all(part is None or (0 < len(part) <= LONGEST_ID and "\0" not in part) for part in name) for name in names
        ]
        return names, np.where(np.array(usable, dtype=bool)[codes], codes, -1)


def _dense(codes: Ints) -> tuple[Ints, Ints]:
    """np.unique with its inverse, by hashing, which is several times faster on millions of rows."""
    encoded = pc.dictionary_encode(pa.array(codes))
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.int64)


def _check_count(series: int) -> None:
    if series > MAX_SERIES:
        raise SourceError(f"it has over {MAX_SERIES:,} series, which is the limit for a dataset; check `id`")


def _why_undated(text: str) -> str:
    return (
        f"{excerpt(text)} is not a date, or not in the column's format (see `date_format`)"
        if text
        else "it has no date"
    )
