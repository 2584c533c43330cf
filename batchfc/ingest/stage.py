"""The ingest stage: reads what has changed, and commits a dataset's observations, rejects and released periods."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from batchfc import secrets
from batchfc.config import Config, Dataset, Source
from batchfc.config.fields import seconds
from batchfc.errors import SourceError
from batchfc.packing import fingerprint
from batchfc.periods import DAY, EPOCH
from batchfc.store import datasets, files, observations, series
from batchfc.store.database import Store
from batchfc.store.datasets import StoredDataset

from . import cache
from .identity import calendar_for, identity_of
from .loading import MAIN, AwaitsAccept, Loader
from .plans import read_plan
from .query import run_query
from .reading.body import Context
from .reading.cells import Table
from .reading.containers import tables_in
from .reading.entries import Reading
from .reading.request import Request
from .reading.table import Refused, read_table
from .release import check_clock, release
from .sources import Located, StillChanging, fetch, locate

log = logging.getLogger(__name__)

READ_WITH = {*Source.model_fields, "value", "aggregate", "load", "drivers", "known_drivers", "columns", "flag"} - {
    "source",
    "headers",
}


@dataclass
class Ingested:
    new: int = 0
    revised: int = 0
    problems: list[str] = field(default_factory=list)
    awaiting_accept: list[str] = field(default_factory=list)


def roles_of(settings: Dataset) -> Iterator[tuple[str, Source]]:
    yield MAIN, settings
    for source in settings.driver_sources:
        yield (
            f"drivers {fingerprint(secrets.public_url(source.source), source.sheet, source.query, source.where)[:8]}",
            source,
        )


def ingest(
    store: Store,
    config: Config,
    name: str,
    run_id: int,
    now: datetime,
    accept: bool = False,
    table: Table | None = None,
) -> Ingested:
    """`table` stands in for the dataset's source. A file that fails is left out, and the others still apply."""
    with store.writing() as connection:
        dataset = datasets.ensure(connection, name)
        stage = _Stage(connection, config, dataset, run_id, now, accept)
        calendar_for(name, stage.settings, dataset.facts)
        if not accept:
            check_clock(dataset, now)
        for role, source in roles_of(stage.settings):
            stage.read_source(role, source, table if role == MAIN else None)
        stage.refresh_cache()
        stage.read_plans("exclude", "lifecycle", "events")
        release(connection, dataset, stage.settings, run_id, now)
        stage.read_plans("overrides")
        files.forget_absent(connection, dataset.id, stage.present)
        datasets.save(connection, dataset)
    return stage.result


class _Stage:
    def __init__(
        self, connection: Connection, config: Config, dataset: StoredDataset, run_id: int, now: datetime, accept: bool
    ):
        self.connection, self.config, self.dataset, self.now = connection, config, dataset, now
        self.settings, self.result = config.datasets[dataset.name], Ingested()
        self.loader = Loader(connection, dataset, self.settings, run_id, accept)
        self.present: set[tuple[str, str]] = set()

    def context(self, role: str, shrunk: bool = False) -> Context:
        facts = self.dataset.facts
        calendar = calendar_for(self.dataset.name, self.settings, facts)
        return Context(calendar, self.now, facts.calendar is None, facts.hints.get(role, {}), shrunk)

    def read_source(self, role: str, source: Source, table: Table | None) -> None:
        if role != MAIN and self.dataset.facts.calendar is None:
            return
        try:
            located = [Located(source.source)] if table else locate(source.source, self.config.folder)
        except SourceError as error:
            self.result.problems.append(str(error))
            return
        self.present |= {(role, file.name) for file in located}
        known = files.known(self.connection, self.dataset.id, role)
        settings = fingerprint(source.model_dump(include=READ_WITH), sorted(self.settings.all_drivers))
        loads_before = len(self.loader.touched)
        for file in located:
            # Once a file has changed something, those after it are applied again, as their values win.
            again = len(self.loader.touched) > loads_before and not (role == MAIN and self.settings.load == "append")
            try:
                with self.connection.begin_nested():
                    self._read_file(role, source, file, known.get(file.name), settings, again, table)
            except (StillChanging, FileNotFoundError):
                log.warning("%s changed while it was read, and is left for the next run", file.name)
            except SourceError as error:
                problems = self.result.awaiting_accept if isinstance(error, AwaitsAccept) else self.result.problems
                problems.append(f"{file.name}: {error}.")
                rejects = error.rejects if isinstance(error, Refused) else []
                files.save_rejects(self.connection, self.dataset.id, role, file.name, rejects)
                files.invalidate(self.connection, self.dataset.id, role, file.name)

    def _read_file(
        self, role: str, source: Source, file: Located, before: Any, settings: str, again: bool, table: Table | None
    ) -> None:
        signature, digest, size = file.signature(), "", 0
        settled = before is not None and before.settings == settings and not again
        if settled and signature and signature == before.signature:
            return
        groups: list[list[Table]] | None
        if table or source.query:
            groups = [[table or run_query(source, self.config.folder, self._since(role, source) if settled else None)]]
        else:
            data = fetch(file, source)
            digest, size = hashlib.sha256(data).hexdigest(), len(data)
            groups = None if settled and digest == before.digest else tables_in(data, source)
            del data
        notes = before and before.notes
        if groups is not None:
            context = self.context(role, shrunk=before is not None and size < before.size)
            reading = read_table(groups, Request(self.dataset.name, self.settings, source), context)
            del groups
            if file.signature() != signature:
                raise StillChanging
            self._load(reading, role, file, context)
            notes = reading.notes
        facts = {"signature": signature, "digest": digest, "settings": settings, "size": size, "notes": notes}
        files.remember(self.connection, self.dataset.id, role, file.name, **facts)

    def _load(self, reading: Reading, role: str, file: Located, context: Context) -> None:
        facts = self.dataset.facts
        calendar, facts.calendar = facts.calendar, context.calendar
        try:
            self.loader.apply(reading, role, file.name, {name for own, name in self.present if own == role})
        except SourceError:
            facts.calendar = calendar
            raise
        facts.identity = identity_of(self.settings)
        facts.hints[role] = context.hints | reading.hints
        facts.flags |= {driver: is_flag and facts.flags.get(driver, True) for driver, is_flag in reading.flags.items()}
        files.save_rejects(self.connection, self.dataset.id, role, file.name, reading.rejects)

    def _since(self, role: str, source: Source) -> date | None:
        """The start of a period, so that a sum is never read in part."""
        span, calendar = observations.span(self.connection, self.dataset.id, role), self.dataset.calendar
        overlap = seconds(source.overlap) if source.overlap else max(35, 6 * 366 / calendar.cadence.per_year) * DAY
        if span is None or self.dataset.facts.edge is None or overlap > 200 * 366 * DAY:
            return None
        newest = min(span[1], int(calendar.start(self.dataset.edge)))
        return EPOCH + timedelta(int(calendar.days(calendar.period(newest - int(overlap)))))

    def refresh_cache(self) -> None:
        loader, dataset, aggregate = self.loader, self.dataset, self.settings.aggregate
        if dataset.facts.calendar and dataset.marks.setdefault("cache", str(aggregate)) != str(aggregate):
            cache.rebuild(self.connection, dataset, aggregate)
            dataset.marks["cache"] = str(aggregate)
        elif loader.touched:
            cache.refresh(
                self.connection, dataset, aggregate, loader.touched, loader.newest if len(loader.touched) == 1 else None
            )
        loader.newest = None
        dataset.facts.released += loader.drivers_changed
        self.result.new, self.result.revised = loader.new_values, loader.revised_values
        # After a clock was set back, an arrival in the future would hide staleness until then.
        if loader.new_values or loader.revised_values or (dataset.arrived_at and dataset.arrived_at > self.now):
            dataset.arrived_at = self.now
        absent = [driver for driver in self.settings.all_drivers if driver not in dataset.facts.flags]
        if absent and dataset.facts.calendar and not self.result.problems:
            self.result.problems.append(
                f"No source has a column for the driver {absent[0]!r}. Add it, or correct the config."
            )

    def read_plans(self, *names: str) -> None:
        """A plan that cannot be read stays as it last was."""
        if self.dataset.facts.calendar is None:
            return
        stored = datasets.all_plans(self.connection, self.dataset.id)
        for name in names:
            known = series.keys(self.connection, self.dataset.id) if getattr(self.settings, name) else {}
            try:
                plan = read_plan(name, self.settings, self.config.folder, self.context(MAIN), known)
            except StillChanging:
                continue
            except SourceError as error:
                self.result.problems.append(str(error))
                continue
            if plan.entries != stored.get(name):
                datasets.save_plan(self.connection, self.dataset.id, name, plan.entries)
            for file, rejects in plan.rejects.items():
                self.present.add((name, file))
                files.save_rejects(self.connection, self.dataset.id, name, file, rejects)
