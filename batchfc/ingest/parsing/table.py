"""Reads one table into typed rows and rejects."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from batchfc.domain.series import VALUE
from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Table
from batchfc.util.arrays import Ints
from batchfc.util.wording import counted

from .blocks import Block
from .body import Body
from .context import Context
from .cut_short import ENDING, ending_hint, looks_cut_short
from .entries import Reading
from .header import Header, choose_table
from .issue_times import with_issue_times
from .layouts.long import long_blocks, long_header
from .layouts.spans import has_spans, span_blocks, spans_header, spread_over_periods
from .layouts.wide import wide_blocks, wide_header
from .layouts.year_rows import has_year_rows, year_rows_blocks, year_rows_header
from .merging import to_entries
from .refusals import CutShort, Refused
from .request import Request
from .stock import with_stock_outs

MAX_BAD_SHARE = 0.05
"""With more bad rows than this, the table has probably been misunderstood, and none of it is loaded."""
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


class Layout(NamedTuple):
    """How a table of one shape is read."""

    header: Callable[[Request, Context, Table], Header]
    blocks: Callable[[Body, Request], list[Block]]


LONG = Layout(long_header, long_blocks)
SPANS = Layout(spans_header, span_blocks)
WIDE = Layout(wide_header, wide_blocks)
YEAR_ROWS = Layout(year_rows_header, year_rows_blocks)


def read_table(groups: list[list[Table]], request: Request, context: Context) -> Reading:
    """Reads the one table that has the wanted columns. It may change `context.calendar`, which learns from dates."""
    header = choose_table(groups, lambda table: _layout(request, table).header(request, context, table))
    body = Body(header, request.source, context)
    layout = _layout(request, header.table)
    row_hashes = _row_hashes(body) if request.adds else None
    blocks = layout.blocks(body, request)
    _refuse_if_cut_short(body, request)
    row_count = _rows_meant_as_data(body)
    blocks = with_stock_outs(blocks, body, request)
    blocks, issue_of_row = with_issue_times(blocks, body, request)

    reading = to_entries(blocks, body, request, issue_of_row, later_row_holds=layout is SPANS)
    if layout is SPANS:
        reading = spread_over_periods(reading, context.calendar)
    reading.rejects = sorted(body.rejects.items())
    reading.hints = body.hints | ending_hint(body)
    reading.notes = _notes(body, row_count)
    reading.row_hashes = row_hashes

    # In a wide table a bad cell spoils one period of a series, so its share is that of the cells.
    cell_count = len(blocks[0].values) if layout in (WIDE, YEAR_ROWS) else 0
    _refuse_if_too_many_bad(reading, body.bad_count, judged=max(row_count, cell_count, body.bad_count))
    _refuse_if_nothing_wanted(reading, blocks, request)
    return reading


def _layout(request: Request, table: Table) -> Layout:
    if request.source.layout == "wide":
        return YEAR_ROWS if has_year_rows(request) else WIDE
    return SPANS if has_spans(request, table) else LONG


def _rows_meant_as_data(body: Body) -> int:
    good = int((~body.is_rejected(body.rows)).sum())
    return good + len(body.rejects)


def _notes(body: Body, row_count: int) -> dict[str, Any]:
    table = body.header.table
    return {
        "part": table.place,
        "separator": SEPARATOR_NAMES.get(str(table.separator), table.separator),
        "header_row": body.header.row + 1,
        "rows": row_count,
        "marks": dict(body.marks),
        **body.hints,
    }


def _refuse_if_too_many_bad(reading: Reading, bad_count: int, judged: int) -> None:
    if bad_count > MAX_BAD_SHARE * judged:
        row, reason = reading.rejects[0]
        share = f"{bad_count:,} of its {counted(judged, 'row')} could not be used, which is over {MAX_BAD_SHARE:.0%}"
        raise Refused(f"{share}, so none was loaded. Row {row}: {reason}", reading.rejects)


def _refuse_if_nothing_wanted(reading: Reading, blocks: list[Block], request: Request) -> None:
    if request.main and not any(stream.driver == VALUE for stream in reading.streams):
        raise Refused("it has no row with a date and a value", reading.rejects)
    if not request.main and not blocks:
        drivers = ", ".join(request.drivers)
        raise SourceError(f"it has no column for any driver ({drivers}); set `columns` or `flag`")


def _refuse_if_cut_short(body: Body, request: Request) -> None:
    # Driver sources are typed by hand, so how their last version ended says nothing about this one.
    usual_ending = body.context.hints.get(ENDING) if request.main else None
    if not body.context.accept and looks_cut_short(body, usual_ending):
        reason = "it ends in mid-line, so the file may be cut short"
        advice = "Deliver it again. If it is whole, end it with a line break or run `batchfc run --accept`"
        raise CutShort(f"row {len(body.grid)}: {reason}. {advice}", [(len(body.grid), reason)])


def _row_hashes(body: Body) -> Ints:
    """Of whole rows and before any `where`, so that two versions of a file can be compared under any settings."""
    columns = [column.slice(body.header.row + 1) for column in body.grid.columns]
    lines = pc.binary_join_element_wise(*columns, "\t").cast("binary")
    return np.fromiter(map(zlib.crc32, lines.to_pylist()), dtype=np.int64, count=len(lines))
