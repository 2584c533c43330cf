"""Keeps the packed copy of each series, by period, in step with the ledger."""

from collections.abc import Sequence

import numpy as np

from batchfc.config import Dataset
from batchfc.domain.series import PeriodSeries
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.contributions import Contribution, contributions
from batchfc.ingest.ledger.observations import observe, span_of
from batchfc.ingest.periodise.coverage import Coverage
from batchfc.periods.calendar import Calendar
from batchfc.store import datasets, series
from batchfc.store.bulk import batches
from batchfc.store.datasets import RejectedStray
from batchfc.store.deliveries import Rows
from batchfc.util.arrays import Floats, Ints, starts_of, trim, window

from .arrivals import sources_by_role
from .impact import Impact

NO_STAMP = -(1 << 62)
STAMPS_FOR_SPACING = 1000


def current_contributions(ledger: Ledger, settings: Dataset) -> list[Contribution]:
    return contributions(ledger.standing, list(sources_by_role(settings)))


def refresh(ledger: Ledger, settings: Dataset, before: Sequence[Contribution] | None = None) -> Impact:
    """`before` are the contributions that the cache follows now. Without them, all of it is worked out anew."""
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
        series.save_renames(ledger.connection, dataset.id, ledger.names.renamed, ledger.names.shared_key)
    else:
        stamps = _stamps_affected(before, parts, facts.strays)
    if not stamps:
        return impact

    first, last = _whole_periods(dataset.calendar, min(stamps), max(stamps))
    observed = observe(ledger, parts, first, last, fills_periods=bool(settings.aggregate or settings.fills_zeros))
    facts.strays = [stray for stray in facts.strays if not first <= stray.stamp <= last] + observed.rejected
    in_use = observed.rows["delivery"]
    impact.deliveries_in_use = set(in_use[starts_of(in_use)].tolist())
    _refresh_coverage(ledger, observed.rows, first, last)
    _refresh_series(ledger, settings.aggregate, observed.rows, first, last, impact)
    facts.loaded += 1
    return impact


def _stamps_affected(
    before: Sequence[Contribution], after: Sequence[Contribution], rejected: Sequence[RejectedStray]
) -> list[int]:
    """The ends of each contribution that came, went or changed, and the strays that lie or lay outside the data."""
    old = {(one.delivery.id, one.until, one.corrected): one for one in before}
    new = {(one.delivery.id, one.until, one.corrected): one for one in after}
    changed = [(old.get(key) or new[key]).delivery for key in old.keys() ^ new.keys()]
    stamps = [stamp for delivery in changed for stamp in (delivery.low_stamp, delivery.high_stamp)]
    if stamps and (span := span_of(after)):
        strays = (stray.stamp for one in after for stray in one.delivery.details.strays)
        stamps += [stamp for stamp in strays if not span[0] <= stamp <= span[1]]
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


def _refresh_coverage(ledger: Ledger, rows: Rows, first: int, last: int) -> None:
    dataset = ledger.dataset
    is_value = ledger.names.is_value(rows["key"])
    stamps = rows["stamp"][is_value]
    first_wall, last_wall = dataset.calendar.wall(np.array([first, last])).tolist()
    coverage = Coverage.unpack(datasets.coverage(ledger.connection, dataset.id))
    coverage = coverage.replaced(first_wall, last_wall, dataset.calendar.wall(stamps), rows["count"][is_value])
    datasets.save_coverage(ledger.connection, dataset.id, coverage.pack())
    distinct = stamps[starts_of(stamps)]
    if len(distinct) > 1:
        dataset.facts.spacing = int(np.median(np.diff(distinct[-STAMPS_FOR_SPACING:])))


def _refresh_series(ledger: Ledger, aggregate: str | None, rows: Rows, first: int, last: int, impact: Impact) -> None:
    calendar = ledger.dataset.calendar
    low = int(calendar.period(first))
    high = int(calendar.period(last))
    order = np.argsort(rows["key"], kind="stable")
    keys = rows["key"][order]
    for batch in batches(sorted(ledger.names.streams)):
        cached = series.as_read(ledger.connection, batch)
        changed = {}
        wanted = np.array(batch, dtype=keys.dtype)
        begins = np.searchsorted(keys, wanted)
        ends = np.searchsorted(keys, wanted + 1)
        part = rows[order[begins[0] : ends[-1]]]
        periods = calendar.period(part["stamp"])
        for key, begin, end in zip(batch, (begins - begins[0]).tolist(), (ends - begins[0]).tolist(), strict=True):
            stream = ledger.names.streams[key]
            old, old_stamp = cached.get(key, (PeriodSeries(low, np.empty(0)), NO_STAMP))
            impact.count_history(stream, old, ledger.dataset.facts.flags)
            if begin == end and (not len(old.values) or old.last < low or old.first > high):
                continue
            # Drivers are averaged over a period, whatever is done with the value.
            how = aggregate if stream.driver == series.VALUE else "mean"
            new = _replaced(old, low, high, periods[begin:end], part[begin:end], how)
            if new.last > high:
                stamp = old_stamp
            elif end > begin:
                stamp = int(part["stamp"][end - 1])
            else:
                stamp = int(calendar.start(new.last + 1)) - 1
            differs = new.first != old.first or not np.array_equal(new.values, old.values, equal_nan=True)
            if differs:
                impact.compare(stream, old, new, ledger.dataset.facts.flags)
            if differs or stamp != old_stamp:
                changed[key] = (new, stamp)
        series.save_as_read(ledger.connection, changed)


def _replaced(old: PeriodSeries, low: int, high: int, periods: Ints, rows: Rows, aggregate: str | None) -> PeriodSeries:
    """With the periods from low to high worked out anew from these rows."""
    start = min(old.first, low)
    stop = max(old.last, int(periods[-1]) if len(periods) else low)
    values = window(old.values, old.first, start, stop)
    values[low - start : high - start + 1] = np.nan
    if len(periods):
        starts = np.flatnonzero(starts_of(periods))
        values[periods[starts] - start] = _combined(rows, starts, aggregate)
    return PeriodSeries(*trim(values, start))


def _combined(rows: Rows, starts: Ints, aggregate: str | None) -> Floats:
    """One value for each run of rows."""
    if aggregate in (None, "last"):
        lasts = np.append(starts[1:], len(rows)) - 1
        return rows["value"][lasts] / rows["count"][lasts]
    totals = np.add.reduceat(rows["value"], starts)
    return totals if aggregate == "sum" else totals / np.add.reduceat(rows["count"], starts)
