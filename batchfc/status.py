"""Whether the job is healthy: its last run, what is overdue, and how fresh each dataset is."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.fields import seconds
from batchfc.cron import next_fire
from batchfc.errors import StoreError
from batchfc.store import alerts, datasets, outbox, runs
from batchfc.store.database import open_store
from batchfc.wording import counted

GRACE = timedelta(minutes=15)


class RunStatus(BaseModel):
    run_id: int
    status: str
    started_at: datetime
    finished_at: datetime | None


class DatasetStatus(BaseModel):
    name: str
    last_period: str | None = None
    arrived_at: datetime | None = None
    next_run: datetime | None = None
    open_alerts: int = 0


class Status(BaseModel):
    healthy: bool = False
    problems: list[str] = []
    last_run: RunStatus | None = None
    next_run: datetime | None = None
    datasets: list[DatasetStatus] = []
    open_alerts: int = 0
    unsent_mail: int = 0

    def lines(self) -> Iterator[str]:
        yield "Healthy" if self.healthy else "Not healthy"
        yield from (f"  {problem}" for problem in self.problems)
        if run := self.last_run:
            yield f"Last run: {run.run_id}, {run.status}, started {run.started_at:%Y-%m-%d %H:%M} UTC"
        yield f"Next run: {self.next_run:%Y-%m-%d %H:%M} UTC" if self.next_run else "Next run: none is scheduled"
        for one in self.datasets:
            fresh = (
                f"data to {one.last_period}, which came {one.arrived_at:%Y-%m-%d %H:%M} UTC"
                if one.last_period
                else "no data"
            )
            yield f"{one.name}: {fresh}; {counted(one.open_alerts, 'open alert')}"
        yield f"Unsent mail: {self.unsent_mail}"


def status(config: Config, now: datetime) -> Status:
    found = Status()
    for name in config.datasets:
        cron = config.cron_of(name)
        found.datasets.append(
            DatasetStatus(name=name, next_run=next_fire(cron, config.schedule.timezone, now) if cron else None)
        )
    found.next_run = min((one.next_run for one in found.datasets if one.next_run), default=None)
    try:
        with open_store(config) as store:
            if store.ready_to_read():
                with store.reading() as connection:
                    _examine(connection, config, found, now)
    except StoreError as error:
        found.problems.append(str(error))
    if not found.last_run and not found.problems:
        found.problems.append("There has been no run yet.")
    found.healthy = not found.problems
    return found


def _examine(connection: Connection, config: Config, found: Status, now: datetime) -> None:
    recent, running = runs.newest(connection, 2, command="run"), False
    if recent:
        last = recent[0]
        found.last_run = RunStatus(
            run_id=last.id, status=last.status, started_at=last.started_at, finished_at=last.finished_at
        )
        running = last.status == "running" and (now - last.started_at).total_seconds() < seconds(
            config.schedule.time_limit
        )
        ended = recent[1] if running and len(recent) > 1 else None if running else last
        if ended and ended.status != "ok":
            causes = (ended.summary or {}).get("failures", [])
            found.problems.append(
                " ".join([f"Run {ended.id} {'failed' if ended.status == 'failed' else 'did not finish'}.", *causes])
            )
    stored = datasets.every(connection)
    for one in found.datasets:
        if not (dataset := stored.get(one.name)):
            continue
        standing = alerts.unmuted(connection, dataset.id, now)
        one.arrived_at, one.open_alerts = dataset.arrived_at, len(standing)
        one.last_period = None if dataset.facts.edge is None else dataset.calendar.labels([dataset.edge])[0]
        found.problems += [f"{one.name}: {alert.message}" for alert in standing if alert.severity == alerts.FAILURE]
        cron, age = config.cron_of(one.name), (now - (dataset.arrived_at or now)).total_seconds()
        if cron and dataset.last_run_at and not running:
            due = next_fire(cron, config.schedule.timezone, dataset.last_run_at)
            found.problems += [f"{one.name}: a run is overdue since {due:%Y-%m-%d %H:%M} UTC."] * (due + GRACE < now)
        # With a schedule, the next run may yet bring data; without one, nothing else would show that runs have stopped.
        if (
            not cron
            and age > config.datasets[one.name].stale_seconds
            and not any(alert.rule == "stale" for alert in standing)
        ):
            found.problems.append(f"{one.name}: nothing new has come since {dataset.arrived_at:%Y-%m-%d %H:%M} UTC.")
    found.open_alerts = sum(one.open_alerts for one in found.datasets)
    for message in outbox.undelivered(connection):
        found.unsent_mail += 1
        if message.error:
            found.problems.append(
                f"A {message.channel} of {message.created_at:%Y-%m-%d %H:%M} UTC is undelivered: {message.error}"
            )
