"""Keeps the packed copy of each series, by period, in step with the observations."""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import Connection

from batchfc.arrays import starts_of, trim, window
from batchfc.store import datasets, observations, series
from batchfc.store.bulk import batches
from batchfc.store.datasets import StoredDataset
from batchfc.store.observations import Rows
from batchfc.store.series import Stretch

from . import rows as ops
from .coverage import Coverage
from .loading import whole_periods

NO_STAMP = -(1 << 62)
MOST_RANGES = 3


def rebuild(connection: Connection, dataset: StoredDataset, aggregate: str | None) -> None:
    series.clear_as_read(connection, dataset.id)
    datasets.save_coverage(connection, dataset.id, b"")
    if span := observations.span(connection, dataset.id):
        refresh(connection, dataset, aggregate, [whole_periods(dataset.calendar, *span)])


def refresh(
    connection: Connection,
    dataset: StoredDataset,
    aggregate: str | None,
    ranges: Iterable[tuple[int, int]],
    rows: Rows | None = None,
) -> None:
    """`rows`, if given, are the current rows of the one range."""
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        # Each range costs a pass over the series, so past a few it is cheaper to read what lies between them.
        if merged and (first <= merged[-1][1] + 1 or len(merged) == MOST_RANGES):
            first, earlier_last = merged.pop()
            last = max(last, earlier_last)
        merged.append((first, last))
    for first, last in merged:
        if rows is None or len(merged) > 1:
            adding = [load.id for load in observations.loads_between(connection, dataset.id, first, last) if load.adds]
            rows = ops.current(observations.between(connection, dataset.id, first, last), adding)
        _refresh_range(connection, dataset, aggregate, first, last, rows)
    dataset.facts.loaded += 1


def _refresh_range(
    connection: Connection, dataset: StoredDataset, aggregate: str | None, first: int, last: int, rows: Rows
) -> None:
    calendar, own_keys = dataset.calendar, set(series.keys(connection, dataset.id).values())
    own = np.isin(rows["key"], list(own_keys))
    stamps = rows["stamp"][own]
    coverage = Coverage.unpack(datasets.coverage(connection, dataset.id))
    first_wall, last_wall = calendar.wall(np.array([first, last])).tolist()
    datasets.save_coverage(
        connection,
        dataset.id,
        coverage.replaced(first_wall, last_wall, calendar.wall(stamps), rows["count"][own]).pack(),
    )
    if len(distinct := stamps[starts_of(stamps)]) > 1:
        dataset.facts.spacing = int(np.median(np.diff(distinct[-1000:])))
    order = np.argsort(rows["key"], kind="stable")
    keys = rows["key"][order]
    low, high = int(calendar.period(first)), int(calendar.period(last))
    for batch in batches(series.all_keys(connection, dataset.id)):
        cached, changed = series.as_read(connection, batch), {}
        wanted = np.array(batch, dtype=keys.dtype)
        begins, ends = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted + 1)
        part = rows[order[begins[0] : ends[-1]]]
        periods = calendar.period(part["stamp"])
        for key, begin, end in zip(batch, (begins - begins[0]).tolist(), (ends - begins[0]).tolist(), strict=True):
            old, old_stamp = cached.get(key, (Stretch(low, np.empty(0)), NO_STAMP))
            if begin == end and (not len(old.values) or old.last < low or old.first > high):
                continue
            start, stop = min(old.first, low), max(old.last, int(periods[end - 1]) if end > begin else low)
            values = window(old.values, old.first, start, stop)
            values[low - start : high - start + 1] = np.nan
            _place(values, periods[begin:end] - start, part[begin:end], aggregate if key in own_keys else "mean")
            new = Stretch(*trim(values, start))
            stamp = (
                old_stamp
                if new.last > high
                else int(part["stamp"][end - 1])
                if end > begin
                else int(calendar.start(new.last + 1)) - 1
            )
            if (
                stamp != old_stamp
                or new.first != old.first
                or not np.array_equal(new.values, old.values, equal_nan=True)
            ):
                changed[key] = (new, stamp)
        series.save_as_read(connection, changed)


def _place(values: np.ndarray, at: np.ndarray, rows: Rows, aggregate: str | None) -> None:
    """Drivers are averaged over a period, whatever is done with the value."""
    if aggregate in (None, "last"):
        last = np.r_[at[1:] != at[:-1], True][: len(at)]
        values[at[last]] = (rows["value"] / rows["count"])[last]
    elif len(at):
        starts = np.flatnonzero(starts_of(at))
        totals = np.add.reduceat(rows["value"], starts)
        values[at[starts]] = totals if aggregate == "sum" else totals / np.add.reduceat(rows["count"], starts)
