"""The ingest stage: reads what has changed, and commits a dataset's deliveries, rejects and complete periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.adjustments import Adjustments
from batchfc.store import datasets, deliveries, files, series
from batchfc.store.database import Store
from batchfc.store.datasets import Facts, StoredDataset
from batchfc.store.deliveries import MAIN

from .adjustments.reading import AdjustmentSources
from .adjustments.update import AdjustmentUpdate
from .load.arrivals import Arrival, Failure, Found, Present, Problems, SourceReader, Touched
from .load.calendars import changed_meaning, needs_accept, what_it_takes
from .load.load_times import keep_what_was_known
from .load.loaded import Loaded, needs_load
from .load.strays import stray_rejects
from .periodise.release import check_clock, release

STRAYS = "strays"
"""The role under which a file's stray dates are kept as rejects, as other files have a say in them."""


@dataclass
class Ingested(Problems):
    new: int = 0
    revised: int = 0


def ingest(
    store: Store,
    config: Config,
    name: str,
    run_id: int,
    now: datetime,
    accept: bool = False,
    accept_clock: bool = False,
) -> Ingested:
    """Loads a dataset's new and changed files. A file that fails is left out, and the others still apply."""
    settings = config.datasets[name]
    result = Ingested()
    with store.reading() as connection:
        stored = datasets.find(connection, name) or StoredDataset(0, name, Facts())
        known = files.known(connection, stored.id)
        newest_stamps = deliveries.newest_stamps(connection, stored.id)
    if not accept_clock:
        check_clock(stored, now)
    if needs_accept(settings, stored.facts) and not accept:
        result.awaiting_accept.append(what_it_takes(name, settings, stored.facts))
        return result

    found = list(SourceReader(config, name, stored.facts, now, known, newest_stamps, accept))
    adjustment_sources = AdjustmentSources(config, name)
    failures = [item for item in found if isinstance(item, Failure)]
    arrivals = [item for item in found if isinstance(item, Arrival)]
    starts_afresh = bool(changed_meaning(settings, stored.facts))
    if starts_afresh and (not arrivals or any(failure.role == MAIN for failure in failures)):
        result.add(failures)
        return result

    with store.writing() as connection:
        dataset = datasets.ensure(connection, name)
        if starts_afresh:
            from .load.afresh import start_afresh

            dataset = start_afresh(connection, dataset, settings, arrivals[0].calendar, run_id)
        presence = [item for item in found if isinstance(item, Present)]
        old_cutoff = dataset.facts.latest_cutoff
        loaded = Loaded()
        if needs_load(dataset, settings, arrivals, presence):
            # Only here, as a run without news need not wait for the ledger.
            from .load.loading import Loader

            loaded = Loader(connection, dataset, settings, run_id, now, accept).load(arrivals, presence)
        result.new = loaded.new
        result.revised = loaded.revised
        result.add([*failures, *loaded.failures])
        # After a clock was set back, an arrival in the future would hide staleness until then.
        if loaded.new or (dataset.arrived_at and dataset.arrived_at > now):
            dataset.arrived_at = now
        present = _note_files(connection, dataset, [*found, *loaded.failures])
        if dataset.facts.calendar:
            result.check_drivers(settings, dataset.facts.flags)
            update = _adjust_and_release(connection, dataset, adjustment_sources, run_id, now)
            keep_what_was_known(connection, dataset, settings, loaded, old_cutoff)
            result.problems += update.problems
            present |= update.rejects.keys() | update.unchanged
        files.forget_absent(connection, dataset.id, present)
        datasets.save(connection, dataset)
    return result


def _note_files(connection: Connection, dataset: StoredDataset, found: Sequence[Found]) -> set[tuple[str, str]]:
    """Keeps what is known of the files that were not loaded. Returns the role and name of each that is there."""
    present: set[tuple[str, str]] = set()
    for item in found:
        if isinstance(item, Present):
            present |= {(item.role, file) for file in item.files}
        elif isinstance(item, Touched):
            files.remember(connection, dataset.id, item.role, item.file, item.state)
        elif isinstance(item, Failure) and item.file:
            files.save_rejects(connection, dataset.id, item.role, item.file, item.rejects)
            files.invalidate(connection, dataset.id, role=item.role, file=item.file)
    if dataset.facts.strays:
        for file, rejects in stray_rejects(dataset, deliveries.of_dataset(connection, dataset.id)).items():
            if (MAIN, file) in present:
                files.save_rejects(connection, dataset.id, STRAYS, file, rejects)
                present.add((STRAYS, file))
    return present


def _adjust_and_release(
    connection: Connection, dataset: StoredDataset, sources: AdjustmentSources, run_id: int, now: datetime
) -> AdjustmentUpdate:
    """Stores the adjustments, their rejects, and the complete periods."""
    stored = datasets.adjustments(connection, dataset.id)
    update = AdjustmentUpdate(sources, dataset, now, partial(series.keys, connection, dataset.id), stored)
    update.read_all_but_overrides()
    before_release = update.adjustments
    _save_adjustments(connection, dataset.id, stored, before_release)
    series.ensure(connection, dataset.id, before_release.launches, is_total=False)
    release(connection, dataset, sources.settings, run_id, now)
    update.read_overrides(partial(series.complete, connection), dataset.facts.latest_cutoff)
    _save_adjustments(connection, dataset.id, before_release, update.adjustments)
    for (kind, file), rejects in update.rejects.items():
        files.save_rejects(connection, dataset.id, kind, file, rejects)
    return update


def _save_adjustments(connection: Connection, dataset_id: int, old: Adjustments, new: Adjustments) -> None:
    for kind in Adjustments.model_fields:
        if getattr(new, kind) != getattr(old, kind):
            entries = new.model_dump(mode="json", include={kind})[kind]
            datasets.save_plan(connection, dataset_id, kind, entries)
