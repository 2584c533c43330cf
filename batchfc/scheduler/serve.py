"""Stays up and starts each run as a child process, so that a leak or a hang cannot take the scheduler down."""

import logging
import os
import queue
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from batchfc.config import Config
from batchfc.config.cron import next_fire
from batchfc.config.fields import seconds
from batchfc.config.load import parse, read_text
from batchfc.errors import BatchfcError, Locked, UsageError
from batchfc.notify import direct
from batchfc.store import datasets
from batchfc.store.database import open_store
from batchfc.util.clock import Clock, system_clock

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
RETRY_SECONDS = 60
# A longer time between two ticks means that the clock jumped, or that the machine slept.
MAX_SECONDS_BETWEEN_TICKS = 60
# On SIGTERM a run gets this long to finish, and then this long again to stop.
GRACE_SECONDS = 20
# A run that ends with one of these has told of any failure itself.
FINISHED_STATUSES = (0, 1)


class Crontab(BaseTrigger):
    """Fires as cron does. APScheduler's own trigger counts weekdays from Monday, and fires twice in a repeated hour."""

    def __init__(self, cron: str, timezone: str | None) -> None:
        self.cron = cron
        self.timezone = timezone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return next_fire(self.cron, self.timezone, max(previous_fire_time or now, now))


def missed(config: Config, now: datetime) -> set[str]:
    """The datasets that have never run, or whose time came while nothing was serving."""
    last_runs = _last_runs(config)
    names = set()
    for name in config.datasets:
        last_run = last_runs.get(name)
        if last_run is None or next_fire(str(config.cron_of(name)), config.schedule.timezone, last_run) <= now:
            names.add(name)
    return names


def _last_runs(config: Config) -> dict[str, datetime | None]:
    """When each stored dataset last ran. Empty if the database cannot tell."""
    with suppress(BatchfcError), open_store(config) as store:
        if store.ready_to_read():
            with store.reading() as connection:
                return {name: dataset.last_run_at for name, dataset in datasets.every(connection).items()}
    return {}


class Server:
    """At each tick it takes in edits to the config, and starts a run if a dataset is due."""

    def __init__(self, path: Path, clock: Clock = system_clock) -> None:
        self.path = path.absolute()
        self.clock = clock
        self.stopping = False
        self.good_text = read_text(self.path)
        """The text of `config`. The file may since have been broken."""
        self.config = self._parsed(self.good_text)
        self.last_seen = self.good_text
        self.scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        self.fired: queue.SimpleQueue[str] = queue.SimpleQueue()
        """The crontab lines whose time has come, from the scheduler's thread."""
        self.due: set[str] = set()
        self.not_before = 0.0
        """After a lock or an error, the monotonic time until which no run starts."""
        self.last_tick = clock()

    def _parsed(self, text: str) -> Config:
        config = parse(text, self.path)
        unscheduled = [name for name in config.datasets if not config.cron_of(name)]
        if unscheduled:
            raise UsageError(
                f'{", ".join(unscheduled)}: there is no schedule. Add [schedule] with cron = "0 6 * * *", say.'
            )
        return config

    def _schedule(self) -> None:
        self.scheduler.remove_all_jobs()
        zone = self.config.schedule.timezone
        crons = {str(self.config.cron_of(name)) for name in self.config.datasets}
        for cron in crons:
            self.scheduler.add_job(self.fired.put, Crontab(cron, zone), [cron])
        self.due |= missed(self.config, self.clock())
        upcoming = min(next_fire(cron, zone, self.clock()) for cron in crons)
        log.info("Serving %s. The next scheduled run is at %s", self.path, f"{upcoming:%Y-%m-%d %H:%M} UTC")

    def _file_state(self) -> str:
        """What an edit would change: the file's text, or the reason why it cannot be read."""
        try:
            return read_text(self.path)
        except UsageError as error:
            return f"unreadable: {error}"

    def _reload_if_edited(self) -> None:
        seen = self._file_state()
        if seen == self.last_seen:
            return
        self.last_seen = seen
        # An editor may be halfway through saving it, so an edit counts once it has stood for a tick.
        time.sleep(TICK_SECONDS)
        try:
            text = read_text(self.path)
            if text != seen:
                return
            self.config = self._parsed(text)
        except UsageError as error:
            message = f"The config was edited and is now broken, so the last good one stays in use. {error}"
            self._report_failure(direct.CONFIG, message)
            return
        self.good_text = text
        direct.recovery(self.config, [direct.CONFIG], self.clock())
        self._schedule()

    def _tick(self) -> None:
        now = self.clock()
        if abs((now - self.last_tick).total_seconds()) > MAX_SECONDS_BETWEEN_TICKS:
            # The times that were worked out no longer hold.
            self._schedule()
        self.last_tick = now
        self._reload_if_edited()
        while not self.fired.empty():
            cron = self.fired.get()
            self.due |= {name for name in self.config.datasets if self.config.cron_of(name) == cron}
        self.due &= self.config.datasets.keys()
        if self.due and time.monotonic() >= self.not_before:
            self._run_due_datasets()
            self.last_tick = self.clock()

    def _run_due_datasets(self) -> None:
        limit = self.config.schedule.time_limit
        command = [sys.executable, "-P", "-m", "batchfc.scheduler.child", str(self.path), *sorted(self.due)]
        deadline = time.monotonic() + seconds(limit)
        child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self._feed_and_wait(child, deadline)
        overran = child.poll() is None and not self.stopping
        self._stop(child)
        if child.returncode == Locked.exit_status:
            self.not_before = time.monotonic() + RETRY_SECONDS
            return
        self.due.clear()
        if overran:
            cause = f"took longer than [schedule] time_limit ({limit})"
        elif child.returncode not in FINISHED_STATUSES and not self.stopping:
            cause = f"ended with status {child.returncode}"
        else:
            return
        message = f"A scheduled run {cause} and did not finish. The next one takes up where it stopped."
        self._report_failure(direct.RUN, message)

    def _feed_and_wait(self, child: subprocess.Popen[bytes], deadline: float) -> None:
        """Hands over the config, and waits until the run ends, its time is up or the server is told to stop."""
        with suppress(subprocess.TimeoutExpired):
            child.communicate(self.good_text.encode(), timeout=TICK_SECONDS)
        while child.poll() is None and not self.stopping and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=TICK_SECONDS)

    def _stop(self, child: subprocess.Popen[bytes]) -> None:
        """Ends the run, and any worker that it left behind."""
        _signal_group(child, signal.SIGTERM, after_seconds=GRACE_SECONDS if self.stopping else 0)
        _signal_group(child, signal.SIGKILL, after_seconds=GRACE_SECONDS)
        child.wait()

    def _report_failure(self, topic: str, message: str) -> None:
        log.error("%s", message)
        direct.failure(self.config, topic, message, self.clock())

    def serve(self) -> None:
        self.scheduler.start()
        try:
            self._schedule()
            while not self.stopping:
                try:
                    self._tick()
                except Exception:
                    log.exception("The scheduler met an error, and carries on")
                    self.not_before = time.monotonic() + RETRY_SECONDS
                time.sleep(TICK_SECONDS)
        finally:
            self.scheduler.shutdown(wait=False)
        log.info("Stopped")


def _signal_group(child: subprocess.Popen[bytes], number: signal.Signals, after_seconds: float) -> None:
    """Signals the child's process group once the child has ended, or the time is up."""
    with suppress(subprocess.TimeoutExpired):
        child.wait(after_seconds)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def serve(path: Path) -> None:
    server = Server(path)

    def stop(number: int, frame: Any) -> None:
        server.stopping = True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    server.serve()
