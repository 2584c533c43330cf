"""Keeps a stored dataset's complete periods up to date, and notes which of their values were revised."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.config.stages import RELEASE, settings_version
from batchfc.domain.series import NO_VALUES, PeriodSeries
from batchfc.errors import BatchfcError
from batchfc.store import datasets, series
from batchfc.store.bulk import batches
from batchfc.store.datasets import Facts, StoredDataset
from batchfc.util.packing import fingerprint

from .complete import AsRead, CompletePeriods, SeriesAsRead, complete_periods, reach_of
from .coverage import Coverage
from .stock_outs import shelves_of

VALUES_FOR_TYPICAL_STEP = 60


class _Revision(NamedTuple):
    """What changed in one series, in the order of the `revisions` table."""

    key: int
    period_count: int
    period: int
    """The one that moved most."""
    old: float
    new: float
    typical_step: float


def check_clock(dataset: StoredDataset, now: datetime) -> None:
    """Refuses a clock that is behind the data. One period is allowed, as an earlier clock may have run ahead."""
    cutoff = dataset.facts.latest_cutoff
    if cutoff is not None and cutoff > dataset.calendar.last_finished(now) + 1:
        raise BatchfcError(
            f"The clock: it says {now:%Y-%m-%d %H:%M} UTC, but data up to {dataset.calendar.name(cutoff)} is "
            "already in use. Correct the clock. If it is right, `batchfc run --accept-clock` holds those periods back."
        )


def release(connection: Connection, dataset: StoredDataset, settings: Dataset, run_id: int, now: datetime) -> None:
    """Stores the complete periods, unless nothing that they follow from has changed."""
    facts = dataset.facts
    if facts.calendar is None:
        return
    coverage = Coverage.unpack(datasets.coverage(connection, dataset.id))
    adjustments = datasets.adjustments(connection, dataset.id)
    reach = reach_of(coverage, facts.calendar, now)
    version = fingerprint(
        facts.loaded, reach.finished, settings_version(settings, RELEASE), adjustments.lifecycle, adjustments.events
    )
    if dataset.watermarks.get("release") == version:
        return

    key_of = {row.name: row.id for row in series.read_summary(connection, dataset.id)}
    cached = series.as_read(connection, list(key_of.values()))
    by_name = {name: SeriesAsRead(*cached[key]) for name, key in key_of.items()}
    as_read = AsRead(facts.calendar, by_name, coverage, facts.spacing)
    shelves = shelves_of(
        dataset, settings, partial(series.keys, connection, dataset.id), partial(series.as_read, connection)
    )
    complete = complete_periods(as_read, settings, adjustments, now, shelves)

    old_cutoff = facts.latest_cutoff
    has_changed = _save_series(connection, dataset.id, complete, key_of, run_id)
    if has_changed or complete.latest_cutoff != old_cutoff or complete.shortfalls != facts.shortfalls:
        facts.released += 1
        facts.released_in = run_id
    _update_facts(facts, complete)
    if complete.latest_cutoff is not None:
        last_dated = max(reach.newest, complete.latest_cutoff + settings.horizon)
        datasets.date_periods(connection, dataset, complete.first, last_dated, old_cutoff)
    dataset.watermarks["release"] = version


def _update_facts(facts: Facts, complete: CompletePeriods) -> None:
    if complete.latest_cutoff != facts.latest_cutoff or facts.newest_when_cutoff_moved is None:
        facts.newest_when_cutoff_moved = complete.newest
    facts.latest_cutoff = complete.latest_cutoff
    facts.newest = complete.newest
    facts.held_back = complete.held_back
    facts.silent_days = complete.silent_days
    facts.shortfalls = complete.shortfalls


def _save_series(
    connection: Connection, dataset_id: int, complete: CompletePeriods, key_of: Mapping[str, int], run_id: int
) -> bool:
    """Returns whether any differs from what was stored."""
    parts = {key_of[name]: values for name, values in complete.parts.items()}
    key_of = {**key_of, **series.ensure(connection, dataset_id, complete.totals, is_total=True)}
    wanted = parts | {key_of[name]: values for name, values in complete.totals.items()}
    stored_keys = {info.key for info in series.infos(connection, dataset_id)}

    revisions = []
    stock_outs = {key_of[name]: periods for name, periods in complete.stock_outs.items()}
    has_changed = series.save_stock_outs(connection, dataset_id, stock_outs)
    for batch in batches(sorted(stored_keys | wanted.keys())):
        stored = series.complete(connection, batch)
        changed = {}
        for key in batch:
            old = stored.get(key, NO_VALUES)
            new = wanted.get(key, NO_VALUES)
            if _are_equal(old, new):
                continue
            changed[key] = new
            revision = _revision(key, old, new) if key in parts and len(old.values) else None
            if revision:
                revisions.append(revision)
        series.save_complete(connection, changed)
        has_changed |= bool(changed)
    series.save_revisions(connection, dataset_id, run_id, revisions)
    return has_changed


def _are_equal(old: PeriodSeries, new: PeriodSeries) -> bool:
    begin_alike = old.first == new.first or not len(new.values)
    return begin_alike and np.array_equal(old.values, new.values, equal_nan=True)


def _revision(key: int, old: PeriodSeries, new: PeriodSeries) -> _Revision | None:
    """None if periods have only come or gone."""
    revised = new.between(old.first, old.last)
    moves = np.fmax(np.abs(revised - old.values), 0)
    if not moves.any():
        return None
    largest = int(moves.argmax())
    recent = old.values[~np.isnan(old.values)][-VALUES_FOR_TYPICAL_STEP:]
    steps = np.abs(np.diff(recent))
    return _Revision(
        key,
        period_count=int(np.count_nonzero(moves)),
        period=old.first + largest,
        old=float(old.values[largest]),
        new=float(revised[largest]),
        typical_step=float(steps.mean()) if len(steps) else 0.0,
    )
