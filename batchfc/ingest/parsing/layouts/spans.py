"""Tables of from/to rows, such as a promotion plan."""

import numpy as np
import pyarrow as pa

from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_PERIODS
from batchfc.ingest.parsing.body import Body, Context
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.request import Block, Request, block_of, find_ids, only_driver, series_of, stream_names
from batchfc.ingest.sources.cells import Table, fold, matches
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import BUSINESS_DAILY, DAILY, DAY
from batchfc.util.arrays import Ints
from batchfc.util.wording import excerpt


def has_spans(request: Request, table: Table) -> bool:
    named_time = request.main or "time" in request.source.model_fields_set
    return not named_time and any({"from", "to"} <= set(map(fold, row)) for row in table.head)


def spans_header(request: Request, context: Context, table: Table) -> Header:
    return find_header(table, [*(request.source.id or []), "from", "to"], request.source.header_row, lambda table: 0)


def read_spans(body: Body, columns: tuple[str, str] = ("from", "to")) -> tuple[Ints, Ints]:
    """The first and last day of each row. The two columns settle their format together."""
    ends = [body.column(body.header.position(column)) for column in columns]
    both = pa.concat_arrays([pa.array(end.to_pylist(), pa.string()) for end in ends])
    dates, count = body.dates(both, finer_rows=True), len(body.rows)
    first, last = (dates.wall // DAY)[dates.index[:count]], dates.last_days()[dates.index[count:]]
    dated = dates.valid[:count] & dates.valid[count:]
    meant = matches(ends[0], r"\d") | matches(ends[1], r"\d")
    bad = np.flatnonzero(meant & ~dated)
    body.reject(
        body.rows[bad], lambda i: f"{excerpt(both[bad[i] + count * dates.valid[bad[i]]].as_py())} is not a date"
    )
    backwards = dated & ((last < first) | (last - first > 200 * 366))
    body.reject(body.rows[backwards], lambda i: "it ends before it begins, or centuries later")
    good = dated & ~backwards
    body.keep(good)
    return first[good], last[good]


def span_blocks(body: Body, request: Request) -> list[Block]:
    """Each row becomes one entry for each of its days, or hours."""
    header, calendar = body.header, body.context.calendar
    drivers = request.driver_positions(header)
    first, last = read_spans(body)
    read = dict(zip(drivers, (numbers.values for numbers in body.numbers(list(drivers.values()))), strict=True))
    if not drivers or (request.flag and request.flag not in drivers):
        read[request.flag or only_driver(request)] = np.ones(len(first))
    names, codes = series_of(body, find_ids(request, header))
    if (last - first + 1).sum() * (24 if calendar.frequency.sub_daily else 1) > 20 * MAX_PERIODS:
        raise SourceError(f"its spans cover over {20 * MAX_PERIODS:,} periods in all, which is the limit")
    unit = (
        calendar
        if calendar.frequency.sub_daily
        else Calendar(BUSINESS_DAILY if calendar.frequency is BUSINESS_DAILY else DAILY)
    )
    begin, end = unit.first_of_day(first), unit.last_of_day(last)
    lengths = np.maximum(end - begin + 1, 0)
    row = np.repeat(np.arange(len(first)), lengths)
    stamps = unit.start(begin[row] + np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row])
    streams = stream_names(request, names, driver=True)
    return [
        block_of(name, streams, codes[row], stamps, values[row], body.rows[row], codes[row] >= 0)
        for name, values in read.items()
    ]
