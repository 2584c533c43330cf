"""Tables with a row for each year and a column for each month, quarter or week, or the other way round."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from batchfc.domain.series import VALUE
from batchfc.errors import SourceError
from batchfc.ingest.parsing.blocks import Block
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.date_forms import DateReader, Grain, grain_of
from batchfc.ingest.parsing.date_words import MONTHS, fold_date
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.series_ids import find_ids, read_ids
from batchfc.ingest.sources.cells import Table, matches
from batchfc.periods.calendar import month_number
from batchfc.util.wording import excerpt

from .dating import stamps_of

YEAR_WITH_53_WEEKS = 2004
# How one begins. Other numbers of four digits are values.
YEAR_LABEL = re.compile(r"\s*(fy|(1[6-9]|20)\d\d)", re.IGNORECASE)


def has_year_rows(request: Request) -> bool:
    return request.main and request.source.layout == "wide" and request.names_time


def parts_of_a_year(labels: Sequence[str], grain: Grain, reader: DateReader) -> list[int]:
    """The positions of the labels that name a period. One for the whole year, or a quarter beside months, does not."""
    positions = []
    for position, label in enumerate(labels):
        readings = reader.readings(f"{YEAR_WITH_53_WEEKS} {label}") if label.strip() else {}
        if any(moment.grain == grain for moment in readings.values()):
            positions.append(position)
    return positions


def years_among(labels: Sequence[str], reader: DateReader) -> list[int]:
    """The positions of the labels that name a year, such as 2024, 2024-25 or FY25."""
    return [position for position, label in enumerate(labels) if _starting_year(label, reader)]


def _starting_year(label: str, reader: DateReader) -> int | None:
    moments = reader.readings(label).values() if YEAR_LABEL.match(label) else []
    years = [1970 + int(month_number(int(moment.day))) // 12 for moment in moments if moment.grain == Grain.YEAR]
    return years[0] if years else None


def _parts(labels: Sequence[str], request: Request, context: Context) -> list[int]:
    if request.frequency.within_a_day:
        return []
    return parts_of_a_year(labels, grain_of(request.frequency), context.date_reader)


def _period_columns(names: Sequence[str], request: Request, context: Context) -> list[int]:
    return _parts(names, request, context) or years_among(names, context.date_reader)


def year_rows_header(request: Request, context: Context, table: Table) -> Header:
    def with_most_periods(table: Table) -> int:
        return max(range(len(table.head)), key=lambda i: len(_period_columns(table.head[i], request, context)))

    source = request.source
    header = find_header(table, [*source.time, *(source.id or [])], source.header_row, with_most_periods)
    if not _period_columns(header.names, request, context):
        raise SourceError(
            "no column is headed by a year or a part of the year, such as Jan or Q1; remove `time` if they are dates"
        )
    return header


def year_rows_blocks(body: Body, request: Request) -> list[Block]:
    """One block, with the cells of each period's column in turn."""
    header = body.header
    time_column = header.position(request.source.time[0])
    positions = _period_columns(header.names, request, body.context)
    years_run_down = bool(_parts(header.names, request, body.context))
    if years_run_down:
        body.keep(matches(body.column(time_column), r"^\s*(?i:fy ?)?\d"))
    else:
        part_rows = _parts(body.column(time_column).to_pylist(), request, body.context)
        body.keep(np.isin(np.arange(len(body.rows)), part_rows))
    body.keep(~body.misshapen())
    read = body.numbers(positions)
    body.note_percentages(positions, read)
    values = np.concatenate([numbers.values for numbers in read])
    row_ids = read_ids(body, find_ids(request, header))
    rows = np.tile(body.rows, len(positions))

    across = [header.names[position] for position in positions]
    down = [text.strip() for text in body.column(time_column).to_pylist()]
    labels = _labels(across, down, years_run_down, body.context.date_reader)
    dates = body.dates(pa.array(labels, pa.string()))
    undated = np.flatnonzero(~dates.valid & ~np.isnan(values))
    body.reject(rows[undated], lambda i: f"{excerpt(labels[undated[i]])} is not a date")

    good = dates.valid & np.tile(row_ids.usable, len(positions))
    series = np.tile(row_ids.codes, len(positions))[good]
    stamps = stamps_of(body, request, dates, dates.index[good], series)
    block = Block(VALUE, row_ids.series_names(request), series, stamps, values[good], rows[good])
    return [block.filled(np.ones(len(series), dtype=bool))]


def _labels(across: list[str], down: list[str], years_run_down: bool, reader: DateReader) -> list[str]:
    """The date of each cell, column by column."""
    parts = across if years_run_down else down
    is_fiscal = reader.year_start > 1 and bool(parts) and MONTHS.get(fold_date(parts[0])) == reader.year_start
    label = _fiscal_month if is_fiscal else _calendar_part
    if years_run_down:
        return [label(year, part, reader) for part in across for year in down]
    return [label(year, part, reader) for year in across for part in down]


def _calendar_part(year: str, part: str, reader: DateReader) -> str:
    return f"{fold_date(year)} {part}"


def _fiscal_month(year: str, month: str, reader: DateReader) -> str:
    """Where the months run from April to March, the last three are in the next calendar year."""
    start = _starting_year(year, reader)
    number = MONTHS.get(fold_date(month))
    if not start or not number:
        return f"{year} {month}"
    return f"{start + 1 if number < reader.year_start else start} {month}"
