"""Tables with one column a period."""

from functools import partial

import numpy as np
import pyarrow as pa

from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import TOTAL, Body, Context
from batchfc.ingest.parsing.dates import looks_like_a_date
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.request import (
    Block,
    Request,
    block_of,
    find_ids,
    misdated,
    only_driver,
    own_grain,
    series_of,
    stamps_of,
    stream_names,
)
from batchfc.ingest.sources.cells import Table, fold, matches
from batchfc.util.wording import excerpt


def wide_header(request: Request, context: Context, table: Table) -> Header:
    source = request.source
    header = find_header(table, source.id or [], source.header_row, partial(row_of_periods, context=context))
    if not any(looks_like_a_date(name, context.date_reader) for name in header.names):
        raise SourceError(
            f"no column is headed by a period in row {header.row + 1}; check `layout`, or set `header_row`"
        )
    return header


def row_of_periods(table: Table, context: Context) -> int:
    """Values can look like years too, so the header is the first row that is mostly periods, all different."""
    for i, row in enumerate(table.head):
        periods = [cell.strip() for cell in row if looks_like_a_date(cell, context.date_reader)]
        widest = max(sum(bool(cell.strip()) for cell in other) for other in table.head[i : i + 20])
        if periods and len(set(periods)) == len(periods) and len(periods) >= max(2, 0.3 * widest):
            return i
    raise SourceError("no row has periods across its columns; check `layout`, or set `header_row`")


def wide_blocks(body: Body, request: Request) -> list[Block]:
    header = body.header
    id_positions = find_ids(request, header)
    dates = body.dates(
        pa.array(["" if j in id_positions else name for j, name in enumerate(header.names)]), request.finer_rows
    )
    positions = np.flatnonzero(own_grain(dates, request)[dates.index]).tolist()
    for j in range(min(positions, default=0), max(positions, default=0)):
        if not dates.valid[j] and any(map(str.isdigit, header.names[j])) and not TOTAL.search(fold(header.names[j])):
            raise SourceError(f"the header {excerpt(header.names[j])} of column {j + 1} is not a period; correct it")
    if request.source.id is None and id_positions == [None]:
        # With no id named, the labels to the left of the periods are the only thing that can tell rows apart.
        id_positions = [
            next((j for j in range(min(positions, default=0)) if matches(body.column(j), r"\S").any()), None)
        ]
    body.keep(np.any([matches(body.column(j), r"^\W{0,3}\w{0,3}\W{0,3}\d") for j in positions], axis=0))
    first_id = next((j for j in id_positions if j is not None), None)
    while len(body.rows) > 1 and first_id is not None:
        label = fold(body.text(first_id, body.rows[-1]))
        if label and not TOTAL.fullmatch(label):
            break
        body.rows = body.rows[:-1]
    body.keep(~body.misshapen())
    read = body.numbers(positions)
    names, codes = series_of(body, id_positions)
    index = dates.index[positions]
    stamps = stamps_of(body, request, dates, index, np.zeros(len(index), dtype=int))
    filled = np.array([not np.isnan(numbers.values).all() for numbers in read])
    traded = np.array([request.main and (np.abs(numbers.values) > 0).any() for numbers in read])
    for wrong, rejected, reason in misdated(stamps, filled, traded, body.context):
        if rejected.any():
            raise SourceError(f"the header {excerpt(header.names[positions[rejected.argmax()]])} {reason}")
        for j in np.flatnonzero(wrong).tolist():
            read[j].values[:] = np.nan
    driver = "" if request.main else request.flag or only_driver(request)
    streams, count = stream_names(request, names, driver=not request.main), len(positions)
    values, codes = np.concatenate([numbers.values for numbers in read]), np.tile(codes, count)
    return [
        block_of(
            driver, streams, codes, np.repeat(stamps, len(body.rows)), values, np.tile(body.rows, count), codes >= 0
        )
    ]
