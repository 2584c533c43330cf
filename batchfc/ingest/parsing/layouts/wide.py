"""Tables with one column a period."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from batchfc.domain.series import VALUE
from batchfc.errors import SourceError
from batchfc.ingest.parsing.blocks import Block
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.dates import Dates, looks_like_a_date
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.misdated import misdated
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.series_ids import find_ids, read_ids
from batchfc.ingest.parsing.undated import TOTAL
from batchfc.ingest.sources.cells import Table, fold, matches
from batchfc.util.arrays import Floats, Ints
from batchfc.util.wording import excerpt

from .dating import of_wanted_grain, stamps_of
from .stacked import stacked_header

# A header has at least so many periods, and they are at least this share of the widest of the next rows.
MIN_PERIODS = 2
MIN_SHARE_OF_PERIODS = 0.3
ROWS_COMPARED = 20
# A digit, after no more than a sign and a currency.
BEGINS_LIKE_A_NUMBER = r"^\W{0,3}\w{0,3}\W{0,3}\d"


def wide_header(request: Request, context: Context, table: Table) -> Header:
    source = request.source
    header = stacked_header(table, context.date_reader)
    if header and source.header_row in (None, header.row + 1):
        for column in source.id or []:
            header.position(column)
    else:
        header = find_header(table, source.id or [], source.header_row, partial(row_of_periods, context=context))
    if not any(looks_like_a_date(name, context.date_reader) for name in header.names):
        raise SourceError(
            f"no column is headed by a period in row {header.row + 1}; check `layout`, or set `header_row`"
        )
    return header


def row_of_periods(table: Table, context: Context) -> int:
    """The header: the first row that is largely periods, all different. Values can look like years too."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in table.head]
    for i, row in enumerate(table.head):
        periods = [cell.strip() for cell in row if looks_like_a_date(cell, context.date_reader)]
        needed = max(MIN_PERIODS, MIN_SHARE_OF_PERIODS * max(widths[i : i + ROWS_COMPARED]))
        if len(periods) >= needed and len(set(periods)) == len(periods):
            return i
    raise SourceError("no row has periods across its columns; check `layout`, or set `header_row`")


def wide_blocks(body: Body, request: Request) -> list[Block]:
    """One block, with the cells of each period's column in turn."""
    header = body.header
    id_positions = find_ids(request, header)
    labels = ["" if position in id_positions else name for position, name in enumerate(header.names)]
    dates = body.dates(pa.array(labels), request.finer_rows)
    positions = np.flatnonzero(of_wanted_grain(dates, request)).tolist()
    if not positions:
        raise SourceError(f"no header in row {header.row + 1} can be read as a period; check `date_format` and `id`")
    _refuse_mistyped_periods(header, dates, positions)
    if request.source.id is None and id_positions == [None]:
        id_positions = [_label_column(body, request, positions)]

    keep_rows_of_series(body, positions)
    _drop_closing_totals(body, id_positions)
    body.keep(~body.misshapen())
    read = body.numbers(positions)
    body.note_percentages(positions, read)
    columns = [numbers.values for numbers in read]
    row_ids = read_ids(body, id_positions)
    as_one_series = np.zeros(len(positions), dtype=int)
    stamps = stamps_of(body, request, dates, dates.index[positions], as_one_series)
    _blank_misdated(body, request, positions, stamps, columns)

    block = Block(
        driver=VALUE if request.main else request.unnamed_driver(),
        names=row_ids.series_names(request) if request.main else row_ids.driver_names(request),
        series=np.tile(row_ids.codes, len(positions)),
        stamps=np.repeat(stamps, len(body.rows)),
        values=np.concatenate(columns),
        rows=np.tile(body.rows, len(positions)),
    )
    return [block.filled(np.tile(row_ids.usable, len(positions)))]


def keep_rows_of_series(body: Body, positions: Sequence[int]) -> None:
    """Titles and notes have no number under any period."""
    body.keep(np.any([matches(body.column(position), BEGINS_LIKE_A_NUMBER) for position in positions], axis=0))


def _refuse_mistyped_periods(header: Header, dates: Dates, positions: list[int]) -> None:
    """Among the periods, a header that has figures must be a period or a total."""
    for position in range(positions[0], positions[-1]):
        name = header.names[position]
        if not dates.valid[position] and any(map(str.isdigit, name)) and not TOTAL.search(fold(name)):
            raise SourceError(f"the header {excerpt(name)} of column {position + 1} is not a period; correct it")


def _label_column(body: Body, request: Request, positions: list[int]) -> int | None:
    """With no id named, the labels to the left of the periods are the only thing that can tell rows apart."""
    issued = None if request.issued is None else body.header.find(request.issued)
    for position in range(positions[0]):
        if position != issued and matches(body.column(position), r"\S").any():
            return position
    return None


def _drop_closing_totals(body: Body, id_positions: list[int | None]) -> None:
    """The last rows are totals as long as they say so, or have no label."""
    first_id = next((position for position in id_positions if position is not None), None)
    if first_id is None:
        return
    while len(body.rows) > 1:
        label = fold(body.text(first_id, body.rows[-1]))
        if label and not TOTAL.fullmatch(label):
            return
        body.rows = body.rows[:-1]


def _blank_misdated(body: Body, request: Request, positions: list[int], stamps: Ints, columns: list[Floats]) -> None:
    """Empties each column whose date cannot be right. If that would lose anything, the table is refused."""
    filled = np.array([not np.isnan(column).all() for column in columns])
    nonzero = np.array([request.main and (np.abs(column) > 0).any() for column in columns])
    for fault in misdated(stamps, filled, nonzero, body.context):
        if fault.rejected.any():
            position = positions[fault.rejected.argmax()]
            raise SourceError(f"the header {excerpt(body.header.names[position])} {fault.reason}")
        for i in np.flatnonzero(fault.found).tolist():
            columns[i][:] = np.nan
