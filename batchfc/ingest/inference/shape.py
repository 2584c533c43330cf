"""Finds the table in a file, its header, and which way time runs through it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.date_forms import DateReader, Grain
from batchfc.ingest.parsing.dates import looks_like_a_date
from batchfc.ingest.parsing.header import Header, Row, cell_at, row_above_data
from batchfc.ingest.parsing.layouts.stacked import stacked_header
from batchfc.ingest.parsing.layouts.wide import row_of_periods
from batchfc.ingest.parsing.layouts.year_rows import parts_of_a_year, years_among
from batchfc.ingest.parsing.number_forms import is_number
from batchfc.ingest.sources.cells import Table
from batchfc.util.wording import some

from .proposal import Proposal
from .questions import Certainty, Interview, Question

MIN_PERIOD_COLUMNS = 3
MIN_DATES = 2
ROWS_EXAMINED = 60
"""From the top, for a header of periods; and below it, for what the columns hold."""
COLUMNS_EXAMINED = 80
"""From the left, for periods in a header or a column of dates."""
PARTS_IN_A_YEAR = {Grain.MONTH: 12, Grain.WEEK: 52, Grain.QUARTER: 4}
# Values can look like any date, so a bare number counts only in these forms: a year and its parts, or a Unix time.
DATE_IN_FIGURES = re.compile(r"(1[6-9]|20)\d\d(\d\d){0,4}|\d{4}\D.*|1\d{9}(\d{3})?(\.\d+)?")


class Layout(Enum):
    LONG = auto()
    WIDE = auto()
    YEAR_BY_PART = auto()


class Shape(NamedTuple):
    header: Header
    layout: Layout
    periods: Sequence[int] = ()
    """The positions of the columns that are headed by a period, or by a year or a part of one."""
    time: int = 0
    """In a table of years by their parts, the column that has what the header lacks."""
    parts: Sequence[str] = ()
    grain: Grain = Grain.YEAR


def is_date(text: str, reader: DateReader) -> bool:
    text = text.strip()
    could_be = DATE_IN_FIGURES.fullmatch(text) or not is_number(text)
    return bool(could_be) and looks_like_a_date(text, reader)


def find_shape(groups: list[list[Table]], context: Context, interview: Interview, proposal: Proposal) -> Shape:
    """Of several sheets or members, the guess is the one with the most numbers."""
    shapes: dict[str, Shape] = {}
    errors = []
    for ways in groups:
        try:
            shape = _first_shape(ways, context)
        except SourceError as error:
            errors.append(error)
        else:
            shapes[shape.header.table.place] = shape
    if not shapes:
        raise errors[0] if errors else SourceError("it is empty")
    place = _choose_part(shapes, interview) if len(shapes) > 1 else next(iter(shapes))
    if len(groups) > 1 or "sheet" in interview.given:
        proposal.set("sheet", place, "The part of the file that is read.")
    for other in shapes:
        if other != place:
            proposal.left_out[f"the part {other!r}"] = "a dataset reads one part, which --sheet chooses"
    return shapes[place]


def _choose_part(shapes: dict[str, Shape], interview: Interview) -> str:
    largest = max(shapes, key=lambda place: _size(shapes[place]))
    names = set(shapes[largest].header.names)
    alike = [place for place, shape in shapes.items() if names.issuperset(shape.header.names)]
    text = "Which part of the file holds the data?"
    certainty = Certainty.CHOICE
    if len(alike) > 1:
        text = f"The parts {some([repr(place) for place in alike])} have columns in common. Which is to be read?"
        certainty = Certainty.DOUBT
    return interview.settle(Question("sheet", text, [largest], list(shapes), certainty))[0]


def _size(shape: Shape) -> int:
    table = shape.header.table
    rows = table.head[shape.header.row + 1 :][:ROWS_EXAMINED]
    numbers_a_row = max((sum(map(is_number, row)) for row in rows), default=0)
    return len(table.grid) * numbers_a_row


def _first_shape(ways: list[Table], context: Context) -> Shape:
    """If no way to read it has one, the error is that of the likeliest."""
    errors = []
    for table in ways:
        try:
            return _year_by_part(table, context.date_reader) or _wide(table, context) or _long(table, context)
        except SourceError as error:
            errors.append(error)
    raise errors[0]


def _year_by_part(table: Table, reader: DateReader) -> Shape | None:
    for row, cells in enumerate(table.head[:ROWS_EXAMINED]):
        header = Header(table, row)
        first_cells = cells[:COLUMNS_EXAMINED]
        if shape := _parts_across(header, first_cells, reader) or _years_across(header, cells, reader):
            return shape
    return None


def _parts_across(header: Header, cells: Row, reader: DateReader) -> Shape | None:
    for grain in PARTS_IN_A_YEAR:
        positions = parts_of_a_year(cells, grain, reader)
        parts = [cells[position].strip() for position in positions]
        if not _run_through_a_year(parts, grain) or len(set(parts)) < len(parts):
            continue
        for time in _other_columns(header, positions):
            below = _cells_below(header, time)
            if 2 * len(years_among(below, reader)) > len(below):
                return Shape(header, Layout.YEAR_BY_PART, positions, time, parts, grain)
    return None


def _years_across(header: Header, cells: Row, reader: DateReader) -> Shape | None:
    positions = years_among(cells, reader)
    others = [cell for position, cell in enumerate(cells) if position not in positions]
    if len(positions) < MIN_DATES or any(map(is_number, others)):
        return None
    for time in _other_columns(header, positions):
        below = _cells_below(header, time)
        for grain in PARTS_IN_A_YEAR:
            parts = list(dict.fromkeys(below[i] for i in parts_of_a_year(below, grain, reader)))
            is_data_row = parts_of_a_year([cell_at(cells, time)], grain, reader)
            if _run_through_a_year(parts, grain) and len(parts) >= PARTS_IN_A_YEAR[grain] and not is_data_row:
                return Shape(header, Layout.YEAR_BY_PART, positions, time, parts, grain)
    return None


def _other_columns(header: Header, positions: list[int]) -> list[int]:
    return [position for position in range(len(header.names)) if position not in positions]


def _run_through_a_year(parts: list[str], grain: Grain) -> bool:
    """Bare numbers must be just the twelve months, in order."""
    if any(map(is_number, parts)):
        return grain == Grain.MONTH and [part.lstrip("0") for part in parts] == [str(month) for month in range(1, 13)]
    return len(parts) > PARTS_IN_A_YEAR[grain] / 2


def _cells_below(header: Header, position: int) -> list[str]:
    rows = header.table.head[header.row + 1 :][:ROWS_EXAMINED]
    return [cell_at(row, position) for row in rows if cell_at(row, position)]


def _wide(table: Table, context: Context) -> Shape | None:
    dated = partial(is_date, reader=context.date_reader)
    with suppress(SourceError):
        corner = replace(table, head=[row[:COLUMNS_EXAMINED] for row in table.head[:ROWS_EXAMINED]])
        header = stacked_header(table, context.date_reader) or Header(table, row_of_periods(corner, context))
        periods = [position for position, name in enumerate(header.names) if dated(name)]
        if len(periods) < MIN_PERIOD_COLUMNS:
            return None
        # A row of data may have several dates too, but then so have the rows below it.
        below = [cell for position in periods[:MIN_PERIOD_COLUMNS] for cell in _cells_below(header, position)]
        written_dates = [cell for cell in below if dated(cell) and not is_number(cell)]
        firsts = _cells_below(header, 0)
        if not written_dates and 2 * sum(map(dated, firsts)) <= len(firsts):
            return Shape(header, Layout.WIDE, periods)
    return None


def _long(table: Table, context: Context) -> Shape:
    reader = context.date_reader
    # Spreadsheets' serials look like any value, so they come last.
    for test in (is_date, looks_like_a_date):
        dated = partial(test, reader=reader)
        width = min(max(map(len, table.head), default=0), COLUMNS_EXAMINED)
        dates = [[cell_at(row, at) for row in table.head if dated(cell_at(row, at))] for at in range(width)]
        found = [position for position in range(width) if len(dates[position]) >= MIN_DATES]
        if found:
            most = max(map(len, dates))
            written = [at for at in found if 2 * len(dates[at]) >= most and not is_number(dates[at][-1])]
            position = written[0] if written else max(found, key=lambda at: len(dates[at]))
            return Shape(Header(table, _header_row(table, position, dated)), Layout.LONG)
    raise SourceError("no column of it holds dates")


def _header_row(table: Table, position: int, dated: partial[bool]) -> int:
    def is_data(row: Row) -> bool:
        others = [cell for at, cell in enumerate(row) if at != position]
        return dated(cell_at(row, position)) and any(cell.strip()[:1].isdigit() or is_number(cell) for cell in others)

    if not any(map(is_data, table.head)):
        raise SourceError("no column of it holds numbers beside its dates")
    return 0 if table.has_header else row_above_data(table, is_data)
