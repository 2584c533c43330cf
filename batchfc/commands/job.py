"""What every command that writes has in common: the lock, a row in `runs`, and failures that stop one dataset alone."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.alerts import FAILURE
from batchfc.domain.summary import DatasetOutcome, Summary
from batchfc.errors import BatchfcError, Locked, SourceError, StoreError
from batchfc.forecasting.versions import is_up_to_date
from batchfc.ingest.stage import Ingested
from batchfc.monitor.findings import Finding
from batchfc.monitor.stage import monitor, record_condition
from batchfc.notify import direct
from batchfc.store import alerts, datasets, runs, sql_views
from batchfc.store.database import Store, open_store
from batchfc.util import secrets
from batchfc.util.clock import Clock
from batchfc.util.progress import Progress
from batchfc.views import health

from .catalogue import follow_config
from .readers import Readers
from .report import write_report

if TYPE_CHECKING:
    from batchfc.forecasting.fit.workers import Workers

log = logging.getLogger(__name__)

MAX_TOPIC_LENGTH = 200
KILLED_RUNS_BEFORE_TELLING = 2


@dataclass
class Job:
    config: Config
    store: Store
    clock: Clock
    summary: Summary
    _resources: ExitStack
    _failures: dict[str, list[Finding]] = field(default_factory=dict)

    @property
    def run_id(self) -> int:
        return self.summary.run_id

    @cached_property
    def workers(self) -> "Workers":
        # Only here, as a run without news need not wait for the pipeline.
        from batchfc.forecasting.fit.workers import Workers

        return self._resources.enter_context(Workers(self.config.compute))

    @property
    def readers(self) -> Readers:
        return Readers(self.config, lambda: self.workers)

    def outcome(self, name: str) -> DatasetOutcome:
        if name not in self._failures:
            self._failures[name] = []
            self.summary.datasets.append(DatasetOutcome(name=name))
        return next(outcome for outcome in self.summary.datasets if outcome.name == name)

    def fail(self, name: str, rule: str, message: str) -> None:
        message = secrets.scrub(message)
        self.outcome(name).failures.append(message)
        # A failure is the same one for as long as it is in the same place, whatever its details.
        place, _, _ = message.partition(": ")
        self._failures[name].append(Finding(rule, message, topic=place[:MAX_TOPIC_LENGTH]))

    def take_in(self, outcome: DatasetOutcome, ingested: Ingested) -> None:
        outcome.new_values = ingested.new
        outcome.revised_values = ingested.revised
        for message in ingested.problems:
            self.fail(outcome.name, "source_failed", message)
        for message in ingested.awaiting_accept:
            self.fail(outcome.name, "awaiting_accept", message)

    @contextmanager
    def surviving(self, name: str) -> Iterator[None]:
        """A stage that fails is recorded, and the run goes on. Without the database it cannot."""
        try:
            yield
        except (StoreError, Locked):
            raise
        except BatchfcError as error:
            self.fail(name, "source_failed" if isinstance(error, SourceError) else "dataset_failed", str(error))
        except Exception as error:
            log.exception("%s: an unexpected error, which is a fault in batchfc", name)
            self.fail(name, "dataset_failed", f"An unexpected {type(error).__name__}: {error}")

    @contextmanager
    def dataset(self, name: str, with_alerts: bool = True) -> Iterator[DatasetOutcome]:
        """Encloses the work on one dataset. Afterwards its failures become alerts, if `with_alerts`."""
        outcome = self.outcome(name)
        yield outcome
        if with_alerts:
            record_condition(self.store, self.config, name, self._failures[name], self.clock())
        self._add_stored_state(outcome, with_alerts)
        for message in outcome.failures:
            log.error("%s: %s", name, message)

    def _add_stored_state(self, outcome: DatasetOutcome, with_failures: bool) -> None:
        with self.store.reading() as connection:
            stored = datasets.find(connection, outcome.name)
            if stored is None:
                return
            standing = alerts.unmuted(connection, stored.id, self.clock())
        if with_failures:
            outcome.failures = [alert.message for alert in standing if alert.severity == FAILURE]
        outcome.open_alerts = sum(alert.severity != FAILURE for alert in standing)
        cutoff = stored.facts.latest_cutoff
        outcome.cutoff = None if cutoff is None else stored.calendar.name(cutoff)

    def problems(self, names: Sequence[str]) -> list[health.Problem]:
        with self.store.reading() as connection:
            return health.problems(connection, self.config, names, self.clock(), health.Observer(self.summary))

    def render_report(self) -> None:
        with self.store.writing() as connection:
            runs.note(connection, self.run_id, self.summary)
        try:
            page = write_report(self.store, self.config, self.clock(), self.summary, readers=self.readers)
            self.summary.report = str(page)
        except StoreError:
            raise
        except Exception as error:
            message = secrets.scrub(f"The report could not be written: {error}")
            log.error(message, exc_info=not isinstance(error, OSError | BatchfcError))
            self.summary.report = None
            self.summary.failures.append(message)
            direct.failure(self.config, direct.REPORT, message, self.clock())


@contextmanager
def job(config: Config, command: str, names: Sequence[str], clock: Clock) -> Iterator[Job]:
    """Takes the lock and records the run from its start to its end. `names` are the datasets that it is about."""
    with open_store(config) as store, store.locked(), ExitStack() as resources:
        with store.writing() as connection:
            run_id = runs.start(connection, command, names, clock())
            were_killed = _last_runs_were_killed(connection, config)
            follow_config(connection, config, run_id)
            sql_views.add_columns(connection, config)
        # A run that is killed cannot say so, and if every run is killed none would.
        if command == "run" and were_killed:
            message = "The last runs were killed before they finished. The machine may be short of memory."
            direct.failure(config, direct.RUN, message, clock())
        this = Job(config, store, clock, Summary(run_id=run_id), resources)
        try:
            yield this
        except BaseException as error:
            this.summary.failures.append(secrets.scrub(str(error)) or "It was stopped.")
            with suppress(BatchfcError):
                _finish(this, runs.FAILED if isinstance(error, Exception) else runs.INTERRUPTED)
            raise
        _finish(this, runs.OK if this.summary.ok else runs.FAILED)


def refresh(this: Job, name: str, progress: Progress, force: bool = False) -> None:
    """Brings a dataset's forecasts, accuracy and alerts up to date with what is stored."""
    with this.surviving(name):
        this.outcome(name).series_forecast = _forecast(this, name, progress, force)
    with this.surviving(name):
        monitor(this.store, this.config, name, this.clock(), this.readers.share)


def _forecast(this: Job, name: str, progress: Progress, force: bool) -> int | None:
    with this.store.reading() as connection:
        if not force and is_up_to_date(connection, this.config, name):
            return None
    # Only here, as a run without news need not wait for the pipeline.
    from batchfc.forecasting.stage import forecast

    return forecast(this.store, this.config, name, this.run_id, this.clock(), this.workers, progress, force)


def _last_runs_were_killed(connection: Connection, config: Config) -> bool:
    """Those before the one that has just started."""
    earlier = runs.newest_of(connection, config.datasets, KILLED_RUNS_BEFORE_TELLING + 1)[1:]
    return sum(run.status == runs.INTERRUPTED for run in earlier) == KILLED_RUNS_BEFORE_TELLING


def _finish(this: Job, status: str) -> None:
    with this.store.writing() as connection:
        runs.finish(connection, this.run_id, status, this.clock(), this.summary)
