"""Tables of from/to rows, such as a promotion plan."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from batchfc.errors import SourceError
from batchfc.ingest.issues import sums_as_known
from batchfc.ingest.limits import MAX_PERIODS
from batchfc.ingest.parsing.blocks import Block
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.entries import Reading, UnreadableCell
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.series_ids import find_ids, read_ids
from batchfc.ingest.sources.cells import Table, fold, matches
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAILY, DAY
from batchfc.util.arrays import Bools, Floats, Ints
from batchfc.util.wording import excerpt

MAX_SPAN_DAYS = 200 * 366
MAX_PERIODS_IN_ALL_SPANS = 20 * MAX_PERIODS
ROUNDING_ERROR = 1e-12


class Spans(NamedTuple):
    """The first and the last day of each row."""

    first: Ints
    last: Ints


def has_spans(request: Request, table: Table) -> bool:
    if request.main or request.names_time:
        return False
    return any({"from", "to"} <= set(map(fold, row)) for row in table.head)


def spans_header(request: Request, context: Context, table: Table) -> Header:
    wanted = [*(request.source.id or []), "from", "to"]
    return find_header(table, wanted, request.source.header_row, guess=lambda _: 0)


def read_spans(body: Body, columns: tuple[str, str] = ("from", "to")) -> Spans:
    """Narrows the body to the rows that have a span. The two columns settle their format together."""
    from_texts, to_texts = (body.column(body.header.position(column)) for column in columns)
    texts = pa.array(from_texts.to_pylist() + to_texts.to_pylist(), pa.string())
    dates = body.dates(texts, finer_rows=True)
    from_entries, to_entries = np.split(dates.index, 2)
    from_is_date, to_is_date = np.split(dates.valid, 2)
    first = dates.wall[from_entries] // DAY
    last = dates.last_days()[to_entries]

    dated = from_is_date & to_is_date
    has_figures = matches(from_texts, r"\d") | matches(to_texts, r"\d")
    bad = np.flatnonzero(has_figures & ~dated)

    def why_undated(i: int) -> str:
        at_fault = to_texts if from_is_date[bad[i]] else from_texts
        return f"{excerpt(at_fault[bad[i]].as_py())} is not a date"

    body.reject(body.rows[bad], why_undated)
    impossible = dated & ((last < first) | (last - first > MAX_SPAN_DAYS))
    body.reject(body.rows[impossible], lambda _: "it ends before it begins, or centuries later")
    good = dated & ~impossible
    body.keep(good)
    return Spans(first[good], last[good])


def span_blocks(body: Body, request: Request) -> list[Block]:
    """Each row becomes a cell for each of its days, or for each of its periods if those are shorter."""
    driver_columns = request.driver_positions(body.header)
    spans = read_spans(body)
    read = body.numbers(list(driver_columns.values()))
    drivers = {driver: numbers.values for driver, numbers in zip(driver_columns, read, strict=True)}
    if not drivers or (request.flag and request.flag not in drivers):
        drivers[request.listed_driver()] = np.ones(len(body.rows))
    row_ids = read_ids(body, find_ids(request, body.header))
    names = row_ids.driver_names(request)

    span_of_cell, stamps = _cells_of(spans, body.context.calendar)
    series = row_ids.codes[span_of_cell]
    rows = body.rows[span_of_cell]
    good = row_ids.usable[span_of_cell]
    return [
        Block(driver, names, series, stamps, values[span_of_cell], rows).filled(good)
        for driver, values in drivers.items()
    ]


def _cells_of(spans: Spans, calendar: Calendar) -> tuple[Ints, Ints]:
    """Which span each cell is of, and its stamp."""
    if not calendar.frequency.within_a_day:
        calendar = Calendar(DAILY)
    days = (spans.last - spans.first + 1).sum()
    if days * (DAY // calendar.frequency.seconds) > MAX_PERIODS_IN_ALL_SPANS:
        raise SourceError(f"its spans cover over {MAX_PERIODS_IN_ALL_SPANS:,} periods in all, which is the limit")
    first_periods = calendar.first_of_day(spans.first)
    lengths = np.maximum(calendar.last_of_day(spans.last) - first_periods + 1, 0)
    span_of_cell = np.repeat(np.arange(len(lengths)), lengths)
    first_cells = np.cumsum(lengths) - lengths
    steps_into_span = np.arange(len(span_of_cell)) - first_cells[span_of_cell]
    return span_of_cell, calendar.start(first_periods[span_of_cell] + steps_into_span)


def spread_over_periods(reading: Reading, calendar: Calendar) -> Reading:
    """From an entry a day to an entry a period.

    A promotion over a third of a month is 1/3 for that month. A price list, which has no holes, is just averaged.
    Each issue has the period's days as they then stood.
    """
    if not reading.streams:
        return reading
    keys = calendar.period(reading.stamps) * len(reading.streams) + reading.stream
    issued = np.zeros_like(keys) if reading.issued is None else reading.issued
    order = np.argsort(keys, kind="stable")
    sums = sums_as_known(keys[order], reading.stamps[order], issued[order], reading.values[order])
    first_entries = order[sums.first_entries]
    periods, stream = np.divmod(keys[first_entries], len(reading.streams))
    lengths = _entries_in_whole(periods, calendar)
    means = sums.totals / sums.counts
    is_whole = sums.counts == lengths

    flags = {}
    for driver, is_flag in reading.flags.items():
        by_stream = [
            np.flatnonzero(sums.is_newest & (stream == i))
            for i, name in enumerate(reading.streams)
            if name.driver == driver
        ]
        flags[driver] = is_flag or not _is_price_list(by_stream, periods, means, is_whole)
    zero_outside = np.array([flags[name.driver] for name in reading.streams])[stream]
    return Reading(
        streams=reading.streams,
        stream=stream,
        stamps=calendar.start(periods),
        values=np.where(zero_outside, sums.totals / lengths, means),
        counts=np.ones_like(stream),
        rows=reading.rows[first_entries],
        issued=None if reading.issued is None else sums.times,
        flags=flags,
        unreadable=_at_period_starts(reading.unreadable, calendar),
    )


def _at_period_starts(cells: Sequence[UnreadableCell], calendar: Calendar) -> list[UnreadableCell]:
    stamps = np.array([cell.stamp for cell in cells], dtype=np.int64)
    starts = calendar.start(calendar.period(stamps)).tolist()
    return sorted({cell._replace(stamp=start) for cell, start in zip(cells, starts, strict=True)})


def _entries_in_whole(periods: Ints, calendar: Calendar) -> Ints:
    """How many entries each period has if a span covers all of it."""
    if calendar.frequency.within_a_day:
        return np.ones_like(periods)
    return (calendar.start(periods + 1) - calendar.start(periods)) // DAY


def _is_price_list(by_stream: Sequence[Ints], periods: Ints, means: Floats, is_whole: Bools) -> bool:
    """Whether a driver has no holes, and changes. `by_stream` has each of its streams' positions in the arrays."""
    for positions in by_stream:
        consecutive = (np.diff(periods[positions]) == 1).all()
        # It may begin and end within a period.
        whole_between_ends = is_whole[positions[1:-1]].all()
        if not (consecutive and whole_between_ends):
            return False
    return any(np.ptp(means[positions]) > ROUNDING_ERROR for positions in by_stream)
