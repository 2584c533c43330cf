"""Tables in which time runs down the rows."""

from functools import partial

import numpy as np

from batchfc.domain import ids
from batchfc.domain.series import VALUE
from batchfc.errors import SourceError
from batchfc.ingest.parsing.blocks import Block
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.dates import looks_like_a_date
from batchfc.ingest.parsing.header import NO_HEADER, Column, Header, Row, find_header, row_above_data
from batchfc.ingest.parsing.issue_times import by_issue
from batchfc.ingest.parsing.misdated import misdated
from batchfc.ingest.parsing.number_forms import is_number, read_cell
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.series_ids import find_ids, read_ids
from batchfc.ingest.parsing.time_columns import join_time
from batchfc.ingest.parsing.undated import reject_undated
from batchfc.ingest.sources.cells import Table, Texts, fold, matches, refuse_uncalculated
from batchfc.util.arrays import Bools, Floats, Ints
from batchfc.util.wording import excerpt

from .dating import of_wanted_grain, stamps_of

CELLS_SAMPLED = 200
"""About how many of a column's cells show whether it holds numbers."""


def long_header(request: Request, context: Context, table: Table) -> Header:
    dataset = request.dataset
    time = _time_columns(request, table)
    wanted = [*time, *(request.source.id or [])]
    if request.main and dataset.value != "*":
        wanted += _named_value_columns(request)
    if request.main and not dataset.driver_sources:
        wanted += dataset.all_drivers

    def is_data(row: Row) -> bool:
        positions = [column - 1 if isinstance(column, int) else 0 for column in time]
        text = " ".join(row[position] for position in positions if position < len(row))
        others = [cell for position, cell in enumerate(row) if position not in positions]
        return looks_like_a_date(text, context.date_reader) and any(map(is_number, others))

    return find_header(table, wanted, request.source.header_row, partial(row_above_data, is_data=is_data))


def _time_columns(request: Request, table: Table) -> list[Column]:
    """A driver source that does not name its time column has the dataset's, or else the default."""
    if request.names_time:
        return request.source.time
    inherited = {fold(str(column)) for column in request.dataset.time}
    if any(inherited <= set(map(fold, row)) for row in table.head):
        return request.dataset.time
    return request.source.time


def _named_value_columns(request: Request) -> list[Column]:
    value = request.dataset.value
    return value if isinstance(value, list) else [value]


def long_blocks(body: Body, request: Request) -> list[Block]:
    """A block for each value column, and for each driver."""
    header = body.header
    id_positions = find_ids(request, header)
    id_columns = [position for position in id_positions if position is not None]
    time_columns = [header.position(column) for column in _time_columns(request, header.table)]
    driver_columns = request.driver_positions(header)

    times = _time_texts(body, request, time_columns)
    dates = body.dates(times, request.finer_rows)
    taken = {*time_columns, *id_columns, *driver_columns.values()}
    value_columns = _value_columns(body, request, dates.valid, taken) if request.main else {}
    number_columns = [*value_columns.values(), *driver_columns.values()]
    reject_undated(body, dates.valid, times, number_columns, id_columns)
    kept = _keep_data_rows(body, of_wanted_grain(dates, request))

    read = body.numbers(number_columns)
    body.note_percentages(list(value_columns.values()), read[: len(value_columns)])
    columns = [numbers.values for numbers in read]
    values = dict(zip(value_columns, columns[: len(value_columns)], strict=True))
    drivers = dict(zip(driver_columns, columns[len(value_columns) :], strict=True))
    if request.flag and request.flag not in drivers:
        drivers[request.listed_driver()] = np.ones(len(kept))
    filled = _filled_rows(body, request, columns)
    nonzero = np.zeros(len(kept), dtype=bool)
    for column in values.values():
        nonzero |= np.abs(column) > 0

    row_ids = read_ids(body, id_positions, filled)
    stamps = stamps_of(body, request, dates, dates.index[kept], by_issue(row_ids.codes, body, request))
    good = row_ids.usable
    for fault in misdated(stamps, filled, nonzero, body.context):
        written = times.take(kept[fault.rejected])
        body.reject(body.rows[fault.rejected], partial(_quoted, written, fault.reason))
        good &= ~fault.found

    blocks = []
    for name, column in values.items():
        names = row_ids.series_names(request, name if request.dataset.column_a_series else None)
        blocks.append(Block(VALUE, names, row_ids.codes, stamps, column, body.rows))
    for driver, column in drivers.items():
        blocks.append(Block(driver, row_ids.driver_names(request), row_ids.codes, stamps, column, body.rows))
    return [block.filled(good) for block in blocks]


def _time_texts(body: Body, request: Request, positions: list[int]) -> Texts:
    columns = [body.column(position) for position in positions]
    headers = [body.header.names[position] for position in positions]
    return join_time(columns, headers, request.frequency)


def _keep_data_rows(body: Body, dated: Bools) -> Ints:
    """Narrows the body to its dated rows of the right shape, and gives their positions among the rows that it had."""
    body.keep(dated)
    well_shaped = ~body.misshapen()
    body.keep(well_shaped)
    return np.flatnonzero(dated)[well_shaped]


def _filled_rows(body: Body, request: Request, columns: list[Floats]) -> Bools:
    """Which rows say something. For a flag, a row does so by being there."""
    if request.flag or not columns:
        return np.ones(len(body.rows), dtype=bool)
    return np.any([~np.isnan(column) for column in columns], axis=0)


def _quoted(texts: Texts, reason: str, i: int) -> str:
    return f"{excerpt(texts[i].as_py())} {reason}"


def _value_columns(body: Body, request: Request, dated: Bools, taken: set[int]) -> dict[str, int]:
    """The position of each, by the name that its series has where each column is one."""
    if request.dataset.value == "*":
        columns = _other_number_columns(body, dated, taken)
    else:
        columns = _named_value_columns(request)
    positions = {}
    for column in columns:
        position = body.header.position(column)
        written = column if isinstance(column, str) else body.header.names[position]
        if isinstance(column, int) and not written:
            written = f"column {column}"
        name = ids.tidy(written)
        if name in positions:
            raise SourceError(f"several columns are headed {name!r}, so they would be one series; set `header_row`")
        positions[name] = position
    return positions


def _other_number_columns(body: Body, dated: Bools, taken: set[int]) -> list[Column]:
    """The columns, numbered from 1, that hold numbers and have no other use."""
    header = body.header
    filters = set(map(fold, body.source.where))
    taken = taken | {position for position, name in enumerate(header.names) if fold(name) in filters}
    columns: list[Column] = []
    for position, name in enumerate(header.names):
        if position in taken or not holds_numbers(body, position, dated):
            continue
        # An unnamed first column is the row number that a data frame's export adds.
        is_row_number = not name and header.row != NO_HEADER and position < min(taken)
        if not is_row_number:
            columns.append(position + 1)
    return columns


def holds_numbers(body: Body, position: int, dated: Bools) -> bool:
    """Whether most of what the column has in the dated rows is numbers. Words such as "yes" do not count."""
    cells = body.column(position).filter(dated)
    refuse_uncalculated(cells)
    written = np.flatnonzero(matches(cells, r"\w"))
    step = max(1, len(written) // CELLS_SAMPLED)
    sample = [read_cell(text, body.source.marks) for text in cells.take(written[::step]).to_pylist()]
    present = [cell for cell in sample if not cell.missing]
    finite = [cell for cell in present if np.isfinite(cell.with_point) or np.isfinite(cell.with_comma)]
    numbers = [cell for cell in finite if not cell.mark.isalpha()]
    return 2 * len(numbers) > len(present)
