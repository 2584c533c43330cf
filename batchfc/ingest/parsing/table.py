"""Reads one table into typed rows and rejects."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Table
from batchfc.util.arrays import Ints
from batchfc.util.wording import counted

from .body import Body, Context
from .cut_short import ENDING, ending_hint, looks_cut_short
from .entries import Reading, to_entries
from .header import Header, choose_table
from .layouts.long import long_blocks, long_header
from .layouts.spans import has_spans, span_blocks, spans_header
from .layouts.wide import wide_blocks, wide_header
from .layouts.year_rows import has_year_rows, year_rows_blocks, year_rows_header
from .request import Block, Request

MAX_BAD = 0.05
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class Refused(SourceError):
    def __init__(self, message: str, rejects: list[tuple[int, str]]) -> None:
        super().__init__(message)
        self.rejects = rejects


class CutShort(Refused):
    """The file seems to stop in mid-row, and waits for a person."""


class Layout(NamedTuple):
    header: Callable[[Request, Context, Table], Header]
    blocks: Callable[[Body, Request], list[Block]]


LONG, SPANS = Layout(long_header, long_blocks), Layout(spans_header, span_blocks)
WIDE, YEAR_ROWS = Layout(wide_header, wide_blocks), Layout(year_rows_header, year_rows_blocks)


def _layout(request: Request, table: Table) -> Layout:
    if request.source.layout == "wide":
        return YEAR_ROWS if has_year_rows(request) else WIDE
    return SPANS if has_spans(request, table) else LONG


def read_table(groups: list[list[Table]], request: Request, context: Context) -> Reading:
    """It may change `context.calendar`, which learns from the dates."""
    header = choose_table(groups, lambda table: _layout(request, table).header(request, context, table))
    body, layout = Body(header, request.source, context), _layout(request, header.table)
    row_hashes = _row_hashes(body) if request.adds else None
    blocks = layout.blocks(body, request)
    _refuse_if_cut_short(body, request)
    rows = len(body.rows) + len(body.rejects) - int(np.isin(body.rows + 1, list(body.rejects)).sum())
    reading = to_entries(blocks, body, request, layout is SPANS)
    reading.rejects = sorted(body.rejects.items())
    reading.hints = body.hints | ending_hint(body)
    reading.row_hashes = row_hashes
    # In a wide table a bad cell spoils one period of a series, so its share is that of the cells.
    judged = max(rows, body.bad_count, len(blocks[0].values) if layout in (WIDE, YEAR_ROWS) else 0)
    if body.bad_count > MAX_BAD * judged:
        row, reason = reading.rejects[0]
        share = f"{body.bad_count:,} of its {counted(judged, 'row')} could not be used, which is over 5%"
        raise Refused(f"{share}, so none was loaded. Row {row}: {reason}", reading.rejects)
    if request.main and not any(driver == "" for driver, _ in reading.streams):
        raise Refused("it has no row with a date and a value", reading.rejects)
    if not request.main and not blocks:
        raise SourceError(
            f"it has no column for any driver ({', '.join(request.dataset.all_drivers)}); set `columns` or `flag`"
        )
    table = header.table
    reading.notes = {
        "part": table.place,
        "separator": SEPARATOR_NAMES.get(str(table.separator), table.separator),
        "header_row": header.row + 1,
        "rows": rows,
        "marks": body.marks,
    } | body.hints
    return reading


def _refuse_if_cut_short(body: Body, request: Request) -> None:
    # Plans are typed by hand, so how their last version ended says nothing about this one.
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
