"""Keeps each series by period, and the coverage, in step with the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.series import PeriodSeries
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.contributions import Contribution, contributions
from batchfc.ingest.ledger.names import Names
from batchfc.ingest.ledger.observations import observe, span_of
from batchfc.ingest.periodise.combine import with_periods_replaced
from batchfc.ingest.periodise.complete import SeriesAsRead
from batchfc.ingest.periodise.coverage import Coverage
from batchfc.periods.calendar import Calendar
from batchfc.store import datasets, series
from batchfc.store.bulk import batches
from batchfc.store.datasets import RejectedStray
from batchfc.store.deliveries import Rows
from batchfc.util.arrays import Ints, starts_of

from .arrivals import sources_by_role
from .impact import Impact

NO_STAMP = -(1 << 62)
STAMPS_FOR_SPACING = 1000


class Cache:
    """Kept in memory, which is all that a first run needs."""

    def __init__(self) -> None:
        self._coverage = Coverage()
        self._series: dict[int, SeriesAsRead] = {}

    def coverage(self) -> Coverage:
        return self._coverage

    def save_coverage(self, coverage: Coverage) -> None:
        self._coverage = coverage

    def series(self, keys: Sequence[int]) -> dict[int, SeriesAsRead]:
        """Those of these series and drivers that have a value."""
        found = {key: self._series[key] for key in keys if key in self._series}
        return {key: read for key, read in found.items() if len(read.series.values)}

    def save_series(self, changed: Mapping[int, SeriesAsRead]) -> None:
        self._series.update(changed)

    def save_names(self, names: Names) -> None:
        """In memory there are only the ledger's."""


class StoredCache(Cache):
    def __init__(self, connection: Connection, dataset_id: int) -> None:
        self._connection = connection
        self._dataset_id = dataset_id

    def coverage(self) -> Coverage:
        return Coverage.unpack(datasets.coverage(self._connection, self._dataset_id))

    def save_coverage(self, coverage: Coverage) -> None:
        datasets.save_coverage(self._connection, self._dataset_id, coverage.pack())

    def series(self, keys: Sequence[int]) -> dict[int, SeriesAsRead]:
        return {key: SeriesAsRead(*read) for key, read in series.as_read(self._connection, keys).items()}

    def save_series(self, changed: Mapping[int, SeriesAsRead]) -> None:
        series.save_as_read(self._connection, changed)

    def save_names(self, names: Names) -> None:
        series.save_renames(self._connection, self._dataset_id, names.renamed, names.shared_key)


class _StreamRows(NamedTuple):
    key: int
    rows: Rows
    periods: Ints
    """Of each row."""


def current_contributions(ledger: Ledger, settings: Dataset) -> list[Contribution]:
    return contributions(ledger.standing, list(sources_by_role(settings)))


def refresh(cache: Cache, ledger: Ledger, settings: Dataset, before: Sequence[Contribution] | None = None) -> Impact:
    """Works out anew what the ledger has changed since its contributions were those `before`; without them, all."""
    dataset = ledger.dataset
    facts = dataset.facts
    parts = current_contributions(ledger, settings)
    impact = Impact(facts.latest_cutoff, adds_up=settings.aggregate == "sum")
    facts.flags = {}
    for part in parts:
        for driver, is_flag in part.delivery.details.flags.items():
            facts.flags[driver] = is_flag and facts.flags.get(driver, True)
    if before is None:
        stamps = [stamp for delivery in ledger.deliveries for stamp in (delivery.low_stamp, delivery.high_stamp)]
        cache.save_names(ledger.names)
    else:
        stamps = _stamps_affected(before, parts, facts.strays)
    if not stamps:
        return impact

    first, last = _whole_periods(dataset.calendar, min(stamps), max(stamps))
    observed = observe(ledger, parts, first, last, fills_periods=bool(settings.aggregate or settings.fills_zeros))
    facts.strays = [stray for stray in facts.strays if not first <= stray.stamp <= last] + observed.rejected
    in_use = observed.rows["delivery"]
    impact.deliveries_in_use = set(in_use[starts_of(in_use)].tolist())
    _refresh_coverage(cache, ledger, observed.rows, first, last)
    _refresh_series(cache, ledger, settings.aggregate, observed.rows, first, last, impact)
    facts.loaded += 1
    return impact


def _stamps_affected(
    before: Sequence[Contribution], after: Sequence[Contribution], rejected: Sequence[RejectedStray]
) -> list[int]:
    """The ends of each contribution that came, went or changed, and the strays that lie or lay outside the data."""
    old = {(part.delivery.id, part.until, part.corrected): part for part in before}
    new = {(part.delivery.id, part.until, part.corrected): part for part in after}
    changed = [(old.get(key) or new[key]).delivery for key in old.keys() ^ new.keys()]
    stamps = [stamp for delivery in changed for stamp in (delivery.low_stamp, delivery.high_stamp)]
    if stamps and (span := span_of(after)):
        first, last = span
        strays = (stray.stamp for part in after for stray in part.delivery.details.strays)
        stamps += [stamp for stamp in strays if not first <= stamp <= last]
        stamps += [stray.stamp for stray in rejected if not stray.overwrites]
    return stamps


def _whole_periods(calendar: Calendar, first: int, last: int) -> tuple[int, int]:
    """The stamps that bound the whole periods, and whole local days, from first to last."""
    low = int(calendar.period(first))
    high = int(calendar.period(last))
    if calendar.frequency.sub_daily:
        low = int(calendar.first_of_day(calendar.days(low)))
        high = int(calendar.last_of_day(calendar.days(high)))
    return int(calendar.start(low)), int(calendar.start(high + 1)) - 1


def _refresh_coverage(cache: Cache, ledger: Ledger, rows: Rows, first: int, last: int) -> None:
    dataset = ledger.dataset
    is_value = ledger.names.is_value(rows["key"])
    stamps = rows["stamp"][is_value]
    first_wall, last_wall = dataset.calendar.wall(np.array([first, last])).tolist()
    coverage = cache.coverage().replaced(first_wall, last_wall, dataset.calendar.wall(stamps), rows["count"][is_value])
    cache.save_coverage(coverage)
    distinct = stamps[starts_of(stamps)]
    if len(distinct) > 1:
        dataset.facts.spacing = int(np.median(np.diff(distinct[-STAMPS_FOR_SPACING:])))


def _refresh_series(
    cache: Cache, ledger: Ledger, aggregate: str | None, rows: Rows, first: int, last: int, impact: Impact
) -> None:
    calendar = ledger.dataset.calendar
    flags = ledger.dataset.facts.flags
    low = int(calendar.period(first))
    high = int(calendar.period(last))
    nothing = SeriesAsRead(PeriodSeries(low, np.empty(0)), NO_STAMP)
    for batch in _by_stream(rows, sorted(ledger.names.streams), calendar):
        cached = cache.series([key for key, _, _ in batch])
        changed = {}
        for key, stream_rows, periods in batch:
            stream = ledger.names.streams[key]
            old, old_stamp = cached.get(key, nothing)
            impact.count_history(stream, old, flags)
            had_values_here = len(old.values) > 0 and old.first <= high and low <= old.last
            if not len(stream_rows) and not had_values_here:
                continue
            # Drivers are averaged over a period, whatever is done with the value.
            how = aggregate if stream.driver == series.VALUE else "mean"
            new = with_periods_replaced(old, low, high, periods, stream_rows, how)
            if new.last > high:
                stamp = old_stamp
            elif len(stream_rows):
                stamp = int(stream_rows["stamp"][-1])
            else:
                stamp = int(calendar.start(new.last + 1)) - 1
            differs = new.first != old.first or not np.array_equal(new.values, old.values, equal_nan=True)
            if differs:
                impact.compare(stream, old, new, flags)
            if differs or stamp != old_stamp:
                changed[key] = SeriesAsRead(new, stamp)
        cache.save_series(changed)


def _by_stream(rows: Rows, keys: Sequence[int], calendar: Calendar) -> Iterator[list[_StreamRows]]:
    """The rows of each key, in order of time. A batch of keys at a time, so that not all rows are copied at once."""
    order = np.argsort(rows["key"], kind="stable")
    ordered_keys = rows["key"][order]
    for batch in batches(keys):
        wanted = np.array(batch, dtype=ordered_keys.dtype)
        begins = np.searchsorted(ordered_keys, wanted)
        ends = np.searchsorted(ordered_keys, wanted + 1)
        offset = begins[0]
        batch_rows = rows[order[offset : ends[-1]]]
        periods = calendar.period(batch_rows["stamp"])
        spans = zip(batch, (begins - offset).tolist(), (ends - offset).tolist(), strict=True)
        yield [_StreamRows(key, batch_rows[begin:end], periods[begin:end]) for key, begin, end in spans]
