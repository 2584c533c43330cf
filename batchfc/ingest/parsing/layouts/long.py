"""Tables in which time runs down the rows."""

from functools import partial

import numpy as np

from batchfc.domain import ids
from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import Body, Context
from batchfc.ingest.parsing.dates import looks_like_a_date
from batchfc.ingest.parsing.header import Column, Header, Row, find_header, row_above_data
from batchfc.ingest.parsing.numbers import is_number, read_cell
from batchfc.ingest.parsing.request import (
    Block,
    Request,
    block_of,
    find_ids,
    misdated,
    own_grain,
    series_of,
    stamps_of,
    stream_names,
)
from batchfc.ingest.parsing.time_columns import join_time
from batchfc.ingest.sources.cells import Table, Texts, fold, matches, refuse_uncalculated
from batchfc.util.arrays import Bools
from batchfc.util.wording import excerpt


def long_header(request: Request, context: Context, table: Table) -> Header:
    source, dataset = request.source, request.dataset
    wanted: list[Column] = list(source.id or [])
    if request.main:
        wanted += [] if dataset.value == "*" else dataset.value if isinstance(dataset.value, list) else [dataset.value]
        wanted += [] if dataset.driver_sources else dataset.all_drivers
    time = time_of(request, table)

    def is_data(row: Row) -> bool:
        positions = [column - 1 if isinstance(column, int) else 0 for column in time]
        text = " ".join(row[j] for j in positions if j < len(row))
        others = [cell for j, cell in enumerate(row) if j not in positions]
        return looks_like_a_date(text, context.date_reader) and any(map(is_number, others))

    return find_header(table, [*time, *wanted], source.header_row, partial(row_above_data, is_data=is_data))


def time_of(request: Request, table: Table) -> list[Column]:
    """A driver source that does not name its time column has the dataset's, or else the default."""
    inherited, own = request.dataset.time, request.source.time
    if "time" in request.source.model_fields_set:
        return own
    present = any({fold(str(column)) for column in inherited} <= set(map(fold, row)) for row in table.head)
    return inherited if present else own


def long_blocks(body: Body, request: Request) -> list[Block]:
    header, dataset = body.header, request.dataset
    id_positions = find_ids(request, header)
    time = [header.position(column) for column in time_of(request, header.table)]
    drivers = request.driver_positions(header)
    used_ids = [position for position in id_positions if position is not None]
    times = join_time([body.column(j) for j in time], [header.names[j] for j in time], dataset.frequency)
    dates = body.dates(times, request.finer_rows)
    values = _value_columns(body, request, dates.valid, {*time, *used_ids, *drivers.values()}) if request.main else {}
    positions = [*values.values(), *drivers.values()]
    body.drop_undated(dates.valid, times, positions, used_ids)
    kept = own_grain(dates, request)[dates.index]
    at = np.flatnonzero(kept)
    body.keep(kept)
    whole = ~body.misshapen()
    at = at[whole]
    body.keep(whole)
    read = [numbers.values for numbers in body.numbers(positions)]
    filled = (
        np.any([~np.isnan(column) for column in read], axis=0) if read and not request.flag else np.ones(len(at), bool)
    )
    names, codes = series_of(body, id_positions, filled)
    stamps = stamps_of(body, request, dates, dates.index[at], codes)
    good, traded = codes >= 0, np.any([filled & False, *(np.abs(column) > 0 for column in read[: len(values)])], axis=0)
    for wrong, rejected, reason in misdated(stamps, filled, traded, body.context):
        shown = times.take(at[rejected])
        body.reject(body.rows[rejected], partial(_quoted, shown, reason))
        good &= ~wrong
    streams = [("", stream_names(request, names, column if dataset.column_a_series else None)) for column in values]
    streams += [(driver, stream_names(request, names, driver=True)) for driver in drivers]
    if request.flag and request.flag not in drivers:
        streams.append((request.flag, stream_names(request, names, driver=True)))
        read.append(np.ones(len(at)))
    return [
        block_of(*stream, codes, stamps, column, body.rows, good) for stream, column in zip(streams, read, strict=True)
    ]


def _quoted(texts: Texts, reason: str, i: int) -> str:
    return f"{excerpt(texts[i].as_py())} {reason}"


def _value_columns(body: Body, request: Request, dated: Bools, taken: set[int]) -> dict[str, int]:
    """By the name of the series that each one is, where each is one."""
    header, value = body.header, request.dataset.value
    if value == "*":
        taken = taken | {j for j, name in enumerate(header.names) if fold(name) in map(fold, request.source.where)}
        columns: list[Column] = [
            j + 1 for j in range(len(header.names)) if j not in taken and holds_numbers(body, j, dated)
        ]
        # An unnamed first column is the row number that a data frame's export adds.
        columns = [j for j in columns if header.names[int(j) - 1] or header.row < 0 or int(j) > min(taken) + 1]
    else:
        columns = value if isinstance(value, list) else [value]
    positions = [header.position(column) for column in columns]
    names = [
        ids.tidy(c if isinstance(c, str) else header.names[j] or f"column {c}")
        for c, j in zip(columns, positions, strict=True)
    ]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise SourceError(f"several columns are headed {twice!r}, so they would be one series; set `header_row`")
    return dict(zip(names, positions, strict=True))


def holds_numbers(body: Body, position: int, dated: Bools) -> bool:
    cells = body.column(position).filter(dated)
    refuse_uncalculated(cells)
    written = np.flatnonzero(matches(cells, r"\w"))
    sample = [
        read_cell(text, body.source.marks) for text in cells.take(written[:: max(1, len(written) // 200)]).to_pylist()
    ]
    numbers = [np.isfinite(cell[:2]).any() and not cell.mark.isalpha() for cell in sample if not cell.missing]
    return bool(2 * sum(numbers) > len(numbers))
