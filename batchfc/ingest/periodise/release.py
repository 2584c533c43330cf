"""Decides which periods of which series are final enough to forecast from and to score against."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.config.stages import RELEASE, settings_version
from batchfc.domain import ids
from batchfc.domain.series import PeriodSeries
from batchfc.errors import BatchfcError
from batchfc.periods.calendar import Calendar, weekday
from batchfc.periods.frequency import BUSINESS_DAILY, DAY
from batchfc.periods.holidays import closed_days
from batchfc.store import datasets, series
from batchfc.store.bulk import batches
from batchfc.store.datasets import StoredDataset
from batchfc.util.arrays import trim, window
from batchfc.util.packing import fingerprint

from .coverage import Coverage
from .cutoff import find_latest_cutoff
from .totals import totals_of

NOTHING = PeriodSeries(0, np.empty(0))


def check_clock(dataset: StoredDataset, now: datetime) -> None:
    """One period too many was released by a clock that ran ahead, and is held back again. More is this one's fault."""
    if dataset.facts.latest_cutoff is not None and dataset.latest_cutoff > dataset.calendar.last_finished(now) + 1:
        raise BatchfcError(
            f"The clock: it says {now:%Y-%m-%d %H:%M} UTC, but data up to {dataset.calendar.name(dataset.latest_cutoff)} is "
            "already in use. Correct the clock. If it is right, `batchfc run --accept-clock` holds those periods back."
        )


def release(connection: Connection, dataset: StoredDataset, settings: Dataset, run_id: int, now: datetime) -> None:
    """Does nothing while the observations, the settings and the periods that the clock has finished are the same."""
    coverage = Coverage.unpack(datasets.coverage(connection, dataset.id))
    facts, plans = dataset.facts, datasets.adjustments(connection, dataset.id)
    if facts.calendar is None:
        return
    calendar = facts.calendar
    ends = (
        (coverage.table[[0, -1], 0] * DAY + coverage.table[[0, -1], [3, 4]]).tolist() if len(coverage.days) else [0, 0]
    )
    first, newest = calendar.period(calendar.instant(np.array(ends))).tolist()
    last = min(newest, max(calendar.last_finished(now), first - 1))
    version = fingerprint(facts.loaded, last, settings_version(settings, RELEASE), plans.lifecycle, plans.events)
    if dataset.watermarks.get("release") == version:
        return
    summary = series.read_summary(connection, dataset.id)
    names, stamps = {row.id: row.name for row in summary}, {row.id: row.last_stamp for row in summary}
    closed = closed_days(settings.holidays, plans.events, ends[0] // DAY - 366, ends[1] // DAY + 366)

    def last_whole(wall: int) -> int:
        partial = settings.aggregate and coverage.is_partial(calendar, wall, 1, facts.spacing, closed)
        return min(last, int(calendar.period(calendar.instant(np.array(wall)))) - bool(partial))

    if summary:
        first += bool(settings.aggregate and coverage.is_partial(calendar, ends[0], -1, facts.spacing, closed))
        last = last_whole(ends[1])
    lasts = dict.fromkeys(names, last)
    if settings.complete_by:
        position = settings.id_position(settings.complete_by)
        groups = {key: ids.split(name, settings.id_width)[position] for key, name in names.items()}
        group_stamps = {groups[key]: stamps[key] for key in sorted(names, key=stamps.__getitem__)}
        group_lasts = {group: last_whole(int(calendar.wall(np.array(stamp)))) for group, stamp in group_stamps.items()}
        lasts = {key: group_lasts[group] for key, group in groups.items()}
    stretches = {}
    for key, (one, _) in series.as_read(connection, list(names)).items():
        begin = max(first, one.first)
        stretches[key] = PeriodSeries(begin, one.values[begin - one.first : max(lasts[key] - one.first + 1, 0)])
    known = [
        one for one in (PeriodSeries(*trim(one.values, one.first)) for one in stretches.values()) if len(one.values)
    ]
    old_edge, facts.latest_cutoff = (
        facts.latest_cutoff,
        find_latest_cutoff(known, settings.periods_to_retire, settings.fills_zeros) if known else None,
    )
    facts.held_back = newest if summary and newest > last else None
    facts.newest = max((one.last for one in known), default=None)
    if facts.latest_cutoff != old_edge or facts.newest_when_cutoff_moved is None:
        facts.newest_when_cutoff_moved = facts.newest
    old_shortfalls = facts.shortfalls
    facts.silent_days = []
    facts.shortfalls = {}
    if facts.latest_cutoff is not None and (settings.fills_zeros or settings.aggregate == "sum"):
        silent_days, usual_rows = coverage.silent_days(calendar, closed)
        facts.silent_days = silent_days.tolist()
        facts.shortfalls = coverage.shortfalls(calendar, silent_days, usual_rows)
    if facts.latest_cutoff is not None and settings.fills_zeros:
        gaps = _unknown_periods(calendar, facts.shortfalls, closed - set(coverage.days.tolist()))
        stretches = {
            key: _with_zeros(one, min(facts.latest_cutoff, lasts[key]), gaps) for key, one in stretches.items()
        }
    stretches = {key: PeriodSeries(*trim(one.values, one.first)) for key, one in stretches.items()}
    parts = set(stretches)
    if settings.hierarchy and facts.latest_cutoff is not None:
        named = {names[key]: one for key, one in stretches.items() if len(one.values)}
        lifecycle = plans.last_periods(calendar)
        totals = totals_of(named, settings, facts.latest_cutoff, lifecycle)
        keys = series.ensure_totals(connection, dataset.id, totals)
        stretches |= {keys[name]: one for name, one in totals.items()}
    if _save(connection, dataset, stretches, parts, run_id) or (facts.latest_cutoff, facts.shortfalls) != (
        old_edge,
        old_shortfalls,
    ):
        facts.released, facts.released_in = facts.released + 1, run_id
    if facts.latest_cutoff is not None:
        datasets.date_periods(connection, dataset, first, max(newest, facts.latest_cutoff + settings.horizon), old_edge)
    dataset.watermarks["release"] = version


def _unknown_periods(calendar: Calendar, shortfalls: Mapping[int, float], closed: set[int]) -> np.ndarray:
    """Where no rows does not mean zero. A holiday is not a business day, so there it is a gap too."""
    unknown = [period for period, share in shortfalls.items() if share == 1]
    if calendar.frequency is BUSINESS_DAILY:
        unknown += [int(calendar.first_of_day(day)) for day in closed if weekday(day) < 5]
    return np.array(unknown, dtype=np.int64)


def _with_zeros(one: PeriodSeries, last: int, gaps: np.ndarray) -> PeriodSeries:
    values = window(one.values, one.first, one.first, max(last, one.last))
    filled = values[: max(last - one.first + 1, 0)]
    filled[np.isnan(filled)] = 0
    values[gaps[(gaps >= one.first) & (gaps < one.first + len(values))] - one.first] = np.nan
    return PeriodSeries(one.first, values)


def _save(
    connection: Connection, dataset: StoredDataset, stretches: Mapping[int, PeriodSeries], parts: set[int], run_id: int
) -> bool:
    revisions, any_change = [], False
    for batch in batches(sorted({*stretches, *(one.key for one in series.infos(connection, dataset.id))})):
        before, changed = series.complete(connection, batch), {}
        for key in batch:
            old, new = before.get(key, NOTHING), stretches.get(key, NOTHING)
            if (old.first == new.first or not len(new.values)) and np.array_equal(
                old.values, new.values, equal_nan=True
            ):
                continue
            changed[key] = new
            now = window(new.values, new.first, old.first, old.last)
            moves = np.nan_to_num(np.abs(now - old.values))
            if key in parts and moves.any():
                at, steps = int(moves.argmax()), np.abs(np.diff(old.values[~np.isnan(old.values)][-60:]))
                typical = float(steps.mean()) if len(steps) else 0.0
                revisions.append(
                    (key, int(np.count_nonzero(moves)), old.first + at, float(old.values[at]), float(now[at]), typical)
                )
        series.save_complete(connection, changed)
        any_change |= bool(changed)
    series.save_revisions(connection, dataset.id, run_id, revisions)
    return any_change
