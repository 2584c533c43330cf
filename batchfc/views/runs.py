"""The history of runs."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.fields import seconds
from batchfc.domain.summary import Summary
from batchfc.store import runs

MAX_RUNS = 100


class RunView(NamedTuple):
    id: int
    command: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    summary: Summary | None


def recent_runs(connection: Connection, config: Config) -> list[RunView]:
    """Those about this config's datasets, the newest first."""
    views = []
    for run in runs.newest_of(connection, config.datasets, MAX_RUNS):
        summary = Summary(**run.summary) if run.summary else None
        views.append(RunView(run.id, run.command, run.status, run.started_at, run.finished_at, summary))
    return views


def last_expired_run(connection: Connection, config: Config) -> int:
    """The id of the newest run whose archived report is past its retention, or 0."""
    return runs.last_older_than(connection, seconds(config.retention.reports))
