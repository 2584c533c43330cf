"""Finds the header among titles and metadata, and the columns that the config names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Table, fold
from batchfc.util.wording import some

Column = str | int
Row = Sequence[str]
TIME_WORDS = re.compile(r"^(ds|date|datum|fecha|time|timestamp|period|year|jahr|quarter|month|monat|week|day|hour)\b")


@dataclass
class Header:
    table: Table
    row: int
    """From 0; -1 if the table has no header."""

    @cached_property
    def names(self) -> list[str]:
        width = max(map(len, self.table.head), default=0)
        cells = self.table.head[self.row] if self.row >= 0 else []
        return [" ".join(cell.split()) for cell in cells] + [""] * (width - len(cells))

    def find(self, column: Column) -> int | None:
        names = self.names
        if isinstance(column, int):
            return column - 1 if column <= len(names) else None
        found = [j for j, name in enumerate(names) if fold(name) == fold(column)]
        if not column:
            below = self.table.head[self.row + 1 :]
            return next((j for j in found if any(j < len(row) and row[j].strip() for row in below)), None)
        found = [j for j in found if names[j] == column] or found
        if len(found) > 1:
            raise SourceError(
                f"{len(found)} columns are headed {column!r}; name one by its position, or set `header_row`"
            )
        return found[0] if found else None

    def position(self, column: Column) -> int:
        found = self.find(column)
        if found is None:
            raise SourceError(f"it has no column {column!r}; it has {some([repr(n) for n in self.names if n], 12)}")
        return found


def find_header(
    table: Table, wanted: Sequence[Column], header_row: int | None, guess: Callable[[Table], int]
) -> Header:
    """The row that holds all the wanted names. `guess` finds it when columns are given by position alone."""
    names = [column for column in wanted if isinstance(column, str) and column]
    if not any(cell.strip() for row in table.head for cell in row):
        raise SourceError("it is empty")
    if header_row is not None and header_row > len(table.head):
        raise SourceError(f"it has no row {header_row}; correct `header_row`")
    if header_row is not None or table.has_header:
        row = 0 if header_row is None else header_row - 1
    elif names:
        folded = {fold(name) for name in names}
        # Failing a full match, the likeliest row makes for a message that lists the columns which are there.
        row = max(
            range(len(table.head)),
            key=lambda i: (len(folded & set(map(fold, table.head[i]))), _wordy(table.head[i]), -i),
        )
    else:
        row = guess(table)
    header = Header(table, row)
    for column in wanted:
        header.position(column)
    return header


def row_above_data(table: Table, is_data: Callable[[Row], bool]) -> int:
    """Of the rows above the data that fill its columns, the first; those after it hold units and metadata."""
    first = next((i for i, row in enumerate(table.head) if is_data(row)), None)
    if first is None:
        raise SourceError("no row of it has a date and a number; check `time`, or set `header_row`")
    used = [
        j
        for j in range(len(table.head[first]))
        if any(j < len(r) and r[j].strip() for r in table.head[first : first + 50])
    ]

    def filled(row: Row) -> int:
        return sum(j < len(row) and bool(row[j].strip()) for j in used[1:])

    above = [i for i in range(first) if filled(table.head[i])]
    # A blank line ends the metadata, unless nothing but the data follows it.
    blank = max((i for i in range(max(above, default=0)) if not "".join(table.head[i]).strip()), default=-1)
    above = [i for i in above if i > blank]
    named = [i for i in above if len(table.head[i]) > used[0] and TIME_WORDS.search(fold(table.head[i][used[0]]))]
    most = max((filled(table.head[i]) for i in above), default=0)
    return next((i for i in [*named[::-1], *above] if filled(table.head[i]) == most), -1)


def choose_table(groups: list[list[Table]], find: Callable[[Table], Header]) -> Header:
    """The one sheet or member that has the columns, under the first separator that shows them."""
    found, failures = [], []
    for ways in groups:
        errors = []
        for table in ways:
            try:
                found.append(find(table))
                break
            except SourceError as error:
                errors.append(error)
        else:
            failures.append(f"{ways[0].place}: {errors[0]}" if len(groups) > 1 else str(errors[0]))
    if len(found) > 1:
        raise SourceError(
            f"several parts have the columns ({some([repr(h.table.place) for h in found], 8)}); set `sheet`"
        )
    if not found:
        raise SourceError("; ".join(failures[:4]) or "it is empty")
    return found[0]


def _wordy(row: Row) -> int:
    return sum(any(map(str.isalpha, cell)) for cell in row)
