"""What every command that writes has in common: the lock, a row in `runs`, and failures that stop one dataset alone."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from batchfc.config import Config
from batchfc.domain.summary import DatasetOutcome, Summary
from batchfc.errors import BatchfcError, Locked, SourceError, StoreError
from batchfc.forecasting.fit.workers import Workers
from batchfc.ingest.stage import Ingested
from batchfc.monitor.findings import Finding
from batchfc.monitor.stage import record_condition
from batchfc.notify import direct
from batchfc.report.site import render_site
from batchfc.store import alerts, datasets, runs
from batchfc.store.database import Store, open_store
from batchfc.util import secrets
from batchfc.util.clock import Clock
from batchfc.views import health

from .catalogue import follow_config

log = logging.getLogger(__name__)


@dataclass
class Job:
    config: Config
    store: Store
    clock: Clock
    workers: Workers
    summary: Summary
    _failures: dict[str, list[Finding]] = field(default_factory=dict)

    @property
    def run_id(self) -> int:
        return self.summary.run_id

    def outcome(self, name: str) -> DatasetOutcome:
        if name not in self._failures:
            self._failures[name] = []
            self.summary.datasets.append(DatasetOutcome(name=name))
        return next(outcome for outcome in self.summary.datasets if outcome.name == name)

    def fail(self, name: str, rule: str, message: str) -> None:
        message = secrets.scrub(message)
        self.outcome(name).failures.append(message)
        # A failure is the same one for as long as it is in the same place, whatever its details.
        self._failures[name].append(Finding(rule, message, topic=message.partition(": ")[0][:200]))

    def take_in(self, outcome: DatasetOutcome, ingested: Ingested) -> None:
        outcome.new_values, outcome.revised_values = ingested.new, ingested.revised
        for rule, messages in (("source_failed", ingested.problems), ("awaiting_accept", ingested.awaiting_accept)):
            for message in messages:
                self.fail(outcome.name, rule, message)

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
        """Afterwards its failures become alerts, unless the command is one that leaves live state alone."""
        outcome = self.outcome(name)
        yield outcome
        if with_alerts:
            record_condition(self.store, self.config, name, self._failures[name], self.clock())
        with self.store.reading() as connection:
            if stored := datasets.find(connection, name):
                standing = alerts.unmuted(connection, stored.id, self.clock())
                if with_alerts:
                    outcome.failures = [alert.message for alert in standing if alert.severity == alerts.FAILURE]
                outcome.open_alerts = sum(alert.severity != alerts.FAILURE for alert in standing)
                outcome.cutoff = (
                    None if stored.facts.latest_cutoff is None else stored.calendar.name(stored.latest_cutoff)
                )
        for message in outcome.failures:
            log.error("%s: %s", name, message)

    def problems(self, names: Sequence[str]) -> list[health.Problem]:
        with self.store.reading() as connection:
            return health.problems(connection, self.config, names, self.clock(), health.Observer(self.summary))

    def render_report(self) -> None:
        with self.store.writing() as connection:
            runs.note(connection, self.run_id, self.summary)
        try:
            self.summary.report = str(render_site(self.store, self.config, self.clock(), self.summary))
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
    """`names` are the datasets that the command is about."""
    with open_store(config) as store, store.locked(), Workers(config.compute) as workers:
        with store.writing() as connection:
            run_id = runs.start(connection, command, names, clock())
            earlier = [run.status for run in runs.newest_of(connection, config.datasets, 3)][1:]
            follow_config(connection, config, run_id)
        # A run that is killed cannot say so, and if every run is killed none would.
        if command == "run" and earlier == [runs.INTERRUPTED] * 2:
            message = "The last runs were killed before they finished. The machine may be short of memory."
            direct.failure(config, direct.RUN, message, clock())
        this = Job(config, store, clock, workers, Summary(run_id=run_id))
        try:
            yield this
        except BaseException as error:
            this.summary.failures.append(secrets.scrub(str(error)) or "It was stopped.")
            with suppress(BatchfcError), store.writing() as connection:
                runs.finish(
                    connection,
                    run_id,
                    runs.FAILED if isinstance(error, Exception) else runs.INTERRUPTED,
                    clock(),
                    this.summary,
                )
            raise
        with store.writing() as connection:
            runs.finish(connection, run_id, runs.OK if this.summary.ok else runs.FAILED, clock(), this.summary)
