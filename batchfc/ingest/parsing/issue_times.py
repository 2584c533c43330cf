"""Reads the column that says when each row was issued."""

from functools import partial
from typing import NamedTuple

import numpy as np

from batchfc.ingest.issues import pair_ranks
from batchfc.ingest.sources.cells import distinct
from batchfc.periods.calendar import Calendar, zone_offsets
from batchfc.periods.frequency import DAY, HOURLY
from batchfc.util.arrays import Bools, Ints
from batchfc.util.wording import excerpt

from .blocks import Block
from .body import Body
from .context import ORDER
from .dates import Dates, read_dates
from .request import Request

# An issue from the future would beat all real ones until then. This much allows for a clock in another zone.
MAX_SECONDS_AHEAD = DAY


class Issued(NamedTuple):
    blocks: list[Block]
    """Without the rows that have no usable issue time."""
    issue_of_row: Ints | None
    """A stamp for each row of the table. None if the source has no such column."""


def by_issue(series: Ints, body: Body, request: Request) -> Ints:
    """A code for each row's series and issue, as each issue has the repeated autumn hour twice."""
    if request.issued is None:
        return series
    _, issues = distinct(body.column(body.header.position(request.issued)))
    return pair_ranks(series, issues)


def with_issue_times(blocks: list[Block], body: Body, request: Request) -> Issued:
    if request.issued is None:
        return Issued(blocks, None)
    context = body.context
    position = body.header.position(request.issued)
    order = body.hints.get(ORDER) or context.hints.get(ORDER)
    texts = body.column(position)
    dates = read_dates(texts, context.calendar, context.now.year, request.source.date_format, order, finer_rows=True)
    stamps = _stamps(dates, context.calendar, request.source.timezone or request.dataset.timezone)[dates.index]
    is_ahead = dates.valid & (stamps > context.calendar.stamp_at(context.now) + MAX_SECONDS_AHEAD)

    has_cells = np.zeros(len(body.grid), dtype=bool)
    for block in blocks:
        has_cells[block.rows] = True
    reject = partial(_reject, body, position, has_cells)
    reject(~dates.valid, "is not a date; values without one, such as measurements, need a source of their own")
    reject(is_ahead, "is in the future")

    issue_of_row = np.zeros(len(body.grid), dtype=np.int64)
    issue_of_row[body.rows] = stamps
    is_usable = np.zeros(len(body.grid), dtype=bool)
    is_usable[body.rows] = dates.valid & ~is_ahead
    return Issued([_of_rows(block, is_usable) for block in blocks], issue_of_row)


def _stamps(dates: Dates, calendar: Calendar, zone: str | None) -> Ints:
    """Of each distinct text. `zone` is the source's. Midnight is a real time here, unlike in a column of days."""
    local_zone = calendar.timezone or zone
    if not calendar.zoned and not local_zone:
        return dates.wall
    as_written = Calendar(HOURLY, zone) if zone else calendar
    instants = np.where(dates.has_offset, dates.instants(), as_written.instant(dates.wall))
    if calendar.zoned or not local_zone:
        return instants
    return instants + zone_offsets(instants, local_zone)


def _reject(body: Body, position: int, has_cells: Bools, is_bad: Bools, reason: str) -> None:
    rows = body.rows[is_bad & has_cells[body.rows]]
    body.reject(rows, lambda i: f"its issue time {excerpt(body.text(position, rows[i]))} {reason}")


def _of_rows(block: Block, is_usable: Bools) -> Block:
    kept = block.where(is_usable[block.rows])
    kept.blanks = block.blanks
    return kept
