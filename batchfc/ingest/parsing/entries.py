"""From cells to one entry for each stream and stamp: finer rows combine, and repeated rows are resolved."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_PERIODS, MAX_SERIES
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Floats, Ints, starts_of
from batchfc.util.wording import number

from .body import Body
from .request import Block, Request


@dataclass
class Reading:
    """One entry for each stream and stamp, in order of stamp."""

    streams: list[tuple[str, str]]
    """(driver, series name); the driver is "" for the value."""
    stream: Ints
    stamps: Ints
    values: Floats
    """The sum of `counts` rows, or the last of them."""
    counts: Ints
    rows: Ints
    """The first row of the table behind each entry, counted from 0."""
    rejects: list[tuple[int, str]] = field(default_factory=list)
    hints: dict[str, str] = field(default_factory=dict)
    flags: dict[str, bool] = field(default_factory=dict)
    """For each driver, whether it is 0 where it is absent."""
    notes: dict[str, Any] = field(default_factory=dict)
    """How the table was understood."""
    unreadable: list[tuple[str, str, int]] = field(default_factory=list)
    """(driver, series name, stamp) of the rejects whose series and date are known."""
    row_hashes: Ints | None = None
    """Of the table's rows as they were written, where files add to one another."""

    def keep(self, kept: Bools) -> None:
        for name in ("stream", "stamps", "values", "counts", "rows"):
            setattr(self, name, getattr(self, name)[kept])

    @classmethod
    def empty(cls, flags: dict[str, bool]) -> "Reading":
        none = np.empty(0, dtype=np.int64)
        return cls([], none, none, np.empty(0), none, none, flags=flags)


def to_entries(blocks: list[Block], body: Body, request: Request, spans: bool) -> Reading:
    calendar = body.context.calendar
    used = [np.flatnonzero(np.bincount(block.series, minlength=len(block.names))).tolist() for block in blocks]
    streams = sorted(
        {(block.driver, block.names[code]) for block, codes in zip(blocks, used, strict=True) for code in codes}
    )
    flags = {block.driver: bool(np.isin(block.values, (0, 1)).all()) for block in blocks if block.driver}
    if not streams:
        return Reading.empty(flags)
    numbered = {stream: i for i, stream in enumerate(streams)}
    stream = np.concatenate(
        [np.array([numbered.get((b.driver, n), 0) for n in b.names], np.int32)[b.series] for b in blocks]
    )
    stamps, values, rows = (
        np.concatenate([getattr(b, name) for b in blocks]) if len(blocks) > 1 else getattr(blocks[0], name)
        for name in ("stamps", "values", "rows")
    )
    _check_limits(streams, stamps, calendar)
    # Without `aggregate` a row stands for its period, so month ends and month starts are the same key.
    keyed = stamps if request.finer_rows else calendar.start(calendar.period(stamps))
    keys = (keyed - keyed.min()) * len(streams) + stream
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(starts_of(keys))
    counts, first = np.diff(starts, append=len(keys)).astype(np.int32), order[starts]
    reading = Reading(streams, stream[first], keyed[first], values[first], counts, rows[first], flags=flags)
    reading.unreadable = _unreadable(blocks, body, request)
    if len(starts) < len(keys):
        if not (request.main and request.finer_rows):
            _resolve_repeats(reading, body, starts, values[order], stamps[order], rows[order], spans)
        else:
            # Summing in order of value gives the same last bits whatever the order of the rows.
            reading.values = np.add.reduceat(values[order][np.lexsort((values[order], keys))], starts)
            if request.dataset.aggregate == "last":
                own = np.array([driver == "" for driver, _ in streams])[reading.stream]
                reading.values[own], counts[own] = values[order[starts + counts - 1]][own], 1
    return _spread_over_periods(reading, calendar) if spans else reading


def _unreadable(blocks: list[Block], body: Body, request: Request) -> list[tuple[str, str, int]]:
    calendar = body.context.calendar
    found = []
    for blanks in (block.blanks for block in blocks if block.blanks and body.rejects):
        bad = blanks.where(np.isin(blanks.rows + 1, list(body.rejects)))
        stamps = bad.stamps if request.finer_rows else calendar.start(calendar.period(bad.stamps))
        names = [bad.names[code] for code in bad.series.tolist()]
        found += [(bad.driver, name, stamp) for name, stamp in zip(names, stamps.tolist(), strict=True)]
    return found


def _resolve_repeats(
    reading: Reading, body: Body, starts: Ints, values: Floats, stamps: Ints, rows: Ints, spans: bool
) -> None:
    """Identical rows count once, and conflicting ones are rejects. Where spans overlap, the later row holds."""
    calendar, counts = body.context.calendar, reading.counts
    group, unit = np.repeat(np.arange(len(starts)), counts), 1 if calendar.frequency.sub_daily else DAY
    reading.counts = np.ones_like(counts)
    if spans:
        reading.values = values[starts + counts - 1]
        return
    finer = np.logical_or.reduceat(stamps // unit != (stamps[starts] // unit)[group], starts)
    clash = finer | np.logical_or.reduceat(values != reading.values[group], starts)
    bad = np.flatnonzero(clash[group])

    def reason(i: int) -> str:
        at = group[bad[i]]
        other = starts[at] + (bad[i] == starts[at])
        driver, name = reading.streams[reading.stream[at]]
        fix = "set `aggregate` if the rows are finer than the frequency"
        if not finer[at]:
            otherwise = "keep only the newest issue" if driver else "`aggregate` if they combine"
            fix = f"set `id` or `where` if they are different series, or {otherwise}"
            fix += (
                ", or `timezone` if the clocks went back" if calendar.frequency.sub_daily and not calendar.zoned else ""
            )
        when = calendar.name(calendar.period(reading.stamps[at]))
        both = f"{number(values[bad[i]])} for {when} here and {number(values[other])} in row {rows[other] + 1}"
        return f"{driver or name!r} has {both}; {fix}"

    body.reject(rows[bad], reason)
    for stream, stamp in zip(reading.stream[clash].tolist(), reading.stamps[clash].tolist(), strict=True):
        reading.unreadable.append((*reading.streams[stream], stamp))
    reading.keep(~clash)


def _spread_over_periods(reading: Reading, calendar: Calendar) -> Reading:
    """A promotion over a third of a month is 1/3 for that month. A price list, which has no holes, is just averaged."""
    periods, size = calendar.period(reading.stamps), len(reading.streams)
    keys, firsts, index = np.unique(periods * size + reading.stream, return_index=True, return_inverse=True)
    periods, stream = keys // size, keys % size
    totals, covered = np.bincount(index, reading.values), np.bincount(index)
    days = (calendar.start(periods + 1) - calendar.start(periods)) // DAY
    whole = days if calendar.frequency.per_year < 100 else np.ones_like(days)
    for driver in reading.flags:
        own = [np.flatnonzero(stream == i) for i, (name, _) in enumerate(reading.streams) if name == driver]
        unbroken = all((np.diff(periods[at]) == 1).all() and (covered[at] == whole[at])[1:-1].all() for at in own)
        varied = any(np.ptp(totals[at] / covered[at]) > 1e-12 for at in own)
        reading.flags[driver] = reading.flags[driver] or not (unbroken and varied)
    zero_outside = np.array([reading.flags[driver] for driver, _ in reading.streams])[stream]
    values = totals / np.where(zero_outside, whole, covered)
    stamps = calendar.start(periods)
    counts = np.ones_like(stream)
    return Reading(reading.streams, stream, stamps, values, counts, reading.rows[firsts], flags=reading.flags)


def _check_limits(streams: list[tuple[str, str]], stamps: Ints, calendar: Calendar) -> None:
    if sum(driver == "" for driver, _ in streams) > MAX_SERIES:
        raise SourceError(f"it has over {MAX_SERIES:,} series, which is the limit for a dataset")
    if calendar.period(stamps.max()) - calendar.period(stamps.min()) >= MAX_PERIODS:
        raise SourceError(f"it spans over {MAX_PERIODS:,} periods, which is the limit for a series; check its dates")
