"""The ingest stage: reads what has changed, and commits a dataset's deliveries, rejects and released periods."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config, Dataset
from batchfc.domain.adjustments import Adjustments, Override
from batchfc.errors import SourceError, UsageError
from batchfc.store import datasets, deliveries, files, series
from batchfc.store.database import Store
from batchfc.store.datasets import Facts, StoredDataset
from batchfc.store.deliveries import MAIN

from .adjustments.overrides import less_actuals
from .adjustments.reading import PlanFiles, fetch_plans, read_plan
from .ledger.book import Ledger
from .load import cache
from .load.afresh import start_afresh, what_it_takes
from .load.arrivals import Arrival, Failure, Found, Present, SourceReader, Touched, absent_drivers
from .load.calendars import changed_meaning
from .load.loading import Loader
from .parsing.body import Context
from .periodise.release import check_clock, release
from .sources.cells import Table

STRAYS = "strays"
"""The role under which a file's stray dates are kept as rejects, as other files have a say in them."""


@dataclass
class Ingested:
    new: int = 0
    revised: int = 0
    problems: list[str] = field(default_factory=list)
    awaiting_accept: list[str] = field(default_factory=list)

    def add(self, failures: Sequence[Failure]) -> None:
        for failure in failures:
            (self.awaiting_accept if failure.awaits_accept else self.problems).append(failure.message)


def ingest(
    store: Store,
    config: Config,
    name: str,
    run_id: int,
    now: datetime,
    accept: bool = False,
    accept_clock: bool = False,
    table: Table | None = None,
) -> Ingested:
    """`table` stands in for the dataset's source. A file that fails is left out, and the others still apply."""
    settings = config.datasets[name]
    result = Ingested()
    with store.reading() as connection:
        stored = datasets.find(connection, name) or StoredDataset(0, name, Facts())
        known = files.known(connection, stored.id)
        newest_stamps = deliveries.newest_stamps(connection, stored.id)
    if not accept_clock:
        check_clock(stored, now)
    changed = changed_meaning(settings, stored.facts)
    if changed.keys() - {"timezone"} and not accept:
        result.awaiting_accept.append(what_it_takes(name, settings, stored.facts))
        return result

    found = list(SourceReader(config, name, stored.facts, now, known, newest_stamps, accept, table))
    plans = fetch_plans(config, settings)
    failures = [one for one in found if isinstance(one, Failure)]
    arrivals = [one for one in found if isinstance(one, Arrival)]
    if changed and (not arrivals or any(failure.role == MAIN for failure in failures)):
        result.add(failures)
        return result

    with store.writing() as connection:
        dataset = datasets.ensure(connection, name)
        if changed:
            dataset = start_afresh(connection, dataset, settings, arrivals[0].calendar, run_id)
        presence = [one for one in found if isinstance(one, Present)]
        loaded = Loader(connection, dataset, settings, run_id, now, accept).load(arrivals, presence)
        result.new = loaded.new
        result.revised = loaded.revised
        result.add([*failures, *loaded.failures])
        # After a clock was set back, an arrival in the future would hide staleness until then.
        if loaded.new or (dataset.arrived_at and dataset.arrived_at > now):
            dataset.arrived_at = now
        present = _note_files(connection, dataset, [*found, *loaded.failures])
        if dataset.facts.calendar:
            if not result.problems and not result.awaiting_accept:
                result.problems += absent_drivers(settings, dataset.facts.flags)
            reader = _PlanReader(connection, dataset, settings, plans, now, present, result.problems)
            reader.read("exclude", "lifecycle", "events")
            release(connection, dataset, settings, run_id, now)
            reader.read("overrides")
        files.forget_absent(connection, dataset.id, present)
        datasets.save(connection, dataset)
    return result


def derive_again(connection: Connection, dataset: StoredDataset, settings: Dataset, run_id: int, now: datetime) -> int:
    """After a person has changed what counts in the ledger. Returns how many values that changed."""
    if changed_meaning(settings, dataset.facts):
        raise UsageError(what_it_takes(dataset.name, settings, dataset.facts))
    check_clock(dataset, now)
    impact = cache.refresh(Ledger(connection, dataset), settings)
    release(connection, dataset, settings, run_id, now)
    # Going back to earlier values is nothing to raise an alert about, and what was said of the load is moot.
    series.save_revisions(connection, dataset.id, run_id, [])
    dataset.facts.tell(run_id, [])
    dataset.facts.released += 1
    datasets.save(connection, dataset)
    return impact.new + impact.revised


def _note_files(connection: Connection, dataset: StoredDataset, found: Sequence[Found]) -> set[tuple[str, str]]:
    """Keeps what is known of the files that were not loaded. Returns the role and name of each that is there."""
    present: set[tuple[str, str]] = set()
    for one in found:
        if isinstance(one, Present):
            present |= {(one.role, file) for file in one.files}
        elif isinstance(one, Touched):
            files.remember(connection, dataset.id, one.role, one.file, one.state)
        elif isinstance(one, Failure) and one.file:
            files.save_rejects(connection, dataset.id, one.role, one.file, one.rejects)
            files.invalidate(connection, dataset.id, role=one.role, file=one.file)
    for file, rejects in _stray_rejects(connection, dataset).items():
        if (MAIN, file) in present:
            files.save_rejects(connection, dataset.id, STRAYS, file, rejects)
            present.add((STRAYS, file))
    return present


def _stray_rejects(connection: Connection, dataset: StoredDataset) -> dict[str, list[tuple[int, str]]]:
    """By file."""
    if not dataset.facts.strays:
        return {}
    calendar = dataset.calendar
    file_of = {delivery.id: delivery.file for delivery in deliveries.of_dataset(connection, dataset.id)}
    rejects: dict[str, dict[int, str]] = {}
    for stray in dataset.facts.strays:
        when = calendar.name(calendar.period(stray.stamp))
        effect = "would overwrite what was delivered for it" if stray.overwrites else "lies beyond all the other data"
        advice = "if it is right, give it a file of its own"
        reason = f"its date, in {when}, is far from the file's others and {effect}; {advice}"
        rejects.setdefault(file_of[stray.delivery], {})[stray.row] = reason
    return {file: sorted(own.items()) for file, own in rejects.items()}


@dataclass
class _PlanReader:
    connection: Connection
    dataset: StoredDataset
    settings: Dataset
    fetched: PlanFiles
    now: datetime
    present: set[tuple[str, str]]
    problems: list[str]

    def read(self, *names: str) -> None:
        """A plan that cannot be read stays as it last was."""
        dataset = self.dataset
        stored = datasets.adjustments(self.connection, dataset.id)
        context = Context(dataset.calendar, self.now, first_load=False, hints=dataset.facts.hints.get(MAIN, {}))
        for name in names:
            known = series.keys(self.connection, dataset.id) if getattr(self.settings, name) else {}
            try:
                plan = read_plan(name, self.settings, self.fetched, context, known)
            except SourceError as error:
                self.problems.append(str(error))
                continue
            if plan is None:
                continue
            if name == "overrides":
                plan.entries = [list(override) for override in self._what_is_left(plan.entries, known)]
            if getattr(Adjustments(**{name: plan.entries}), name) != getattr(stored, name):
                datasets.save_plan(self.connection, dataset.id, name, plan.entries)
            for file, rejects in plan.rejects.items():
                self.present.add((name, file))
                files.save_rejects(self.connection, dataset.id, name, file, rejects)

    def _what_is_left(self, overrides: list[Override], keys: dict[str, int]) -> list[Override]:
        edge = self.dataset.facts.latest_cutoff
        wanted = {keys[one.series]: one.series for one in overrides if one.first < one.last}
        actuals = {wanted[key]: one for key, one in series.complete(self.connection, list(wanted)).items()}
        return overrides if edge is None else less_actuals(overrides, actuals, edge)
