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

TICK = 0.5
LOCKED_RETRY = 60
# On SIGTERM a run gets this long to finish, and then this long again to stop.
GRACE = 20


class Crontab(BaseTrigger):
    """APScheduler's own trigger is not cron: it counts weekdays from Monday, and fires twice in the repeated hour."""

    def __init__(self, cron: str, timezone: str | None) -> None:
        self.cron, self.timezone = cron, timezone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return next_fire(self.cron, self.timezone, max(previous_fire_time or now, now))


def missed(config: Config, now: datetime) -> set[str]:
    """The datasets that have never run, or whose time came while nothing was serving."""
    last: dict[str, datetime | None] = {}
    with suppress(BatchfcError), open_store(config) as store:
        if store.ready_to_read():
            with store.reading() as connection:
                last = {name: dataset.last_run_at for name, dataset in datasets.every(connection).items()}
    zone = config.schedule.timezone
    return {
        name
        for name in config.datasets
        if not (at := last.get(name)) or next_fire(str(config.cron_of(name)), zone, at) <= now
    }


class Server:
    def __init__(self, path: Path, clock: Clock = system_clock) -> None:
        self.path, self.clock, self.stopping = path.absolute(), clock, False
        self.text = self.last_read = read_text(self.path)
        self.config = self._parsed(self.text)
        self.fired: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        self.due: set[str] = set()
        self.not_before, self.last_tick = 0.0, clock()

    def _parsed(self, text: str) -> Config:
        config = parse(text, self.path)
        if unscheduled := [name for name in config.datasets if not config.cron_of(name)]:
            raise UsageError(
                f'{", ".join(unscheduled)}: there is no schedule. Add [schedule] with cron = "0 6 * * *", say.'
            )
        return config

    def _schedule(self) -> None:
        self.scheduler.remove_all_jobs()
        zone, crons = self.config.schedule.timezone, {str(self.config.cron_of(name)) for name in self.config.datasets}
        for cron in crons:
            self.scheduler.add_job(self.fired.put, Crontab(cron, zone), [cron])
        self.due |= missed(self.config, self.clock())
        upcoming = min(next_fire(cron, zone, self.clock()) for cron in crons)
        log.info("Serving %s. The next scheduled run is at %s", self.path, f"{upcoming:%Y-%m-%d %H:%M} UTC")

    def _reload(self) -> None:
        try:
            text = read_text(self.path)
        except UsageError as error:
            text = f"\0{error}"
        if text == self.last_read:
            return
        # An editor may be halfway through saving it.
        time.sleep(TICK)
        self.last_read = text
        try:
            if (again := read_text(self.path)) != text:
                return
            self.config, self.text = self._parsed(again), again
        except UsageError as error:
            message = f"The config was edited and is now broken, so the last good one stays in use. {error}"
            log.error("%s", message)
            direct.failure(self.config, direct.CONFIG, message, self.clock())
            return
        direct.recovery(self.config, [direct.CONFIG], self.clock())
        self._schedule()

    def _tick(self) -> None:
        now = self.clock()
        if abs((now - self.last_tick).total_seconds()) > 60:
            # After a jump of the clock, or a sleep, the times that were worked out no longer hold.
            self._schedule()
        self.last_tick = now
        self._reload()
        while not self.fired.empty():
            cron = self.fired.get()
            self.due |= {name for name in self.config.datasets if self.config.cron_of(name) == cron}
        self.due &= self.config.datasets.keys()
        if self.due and time.monotonic() >= self.not_before:
            self._run()
            self.last_tick = self.clock()

    def _run(self) -> None:
        limit, began = self.config.schedule.time_limit, time.monotonic()
        command = [sys.executable, "-P", "-m", "batchfc.scheduler.child", str(self.path), *sorted(self.due)]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        with suppress(subprocess.TimeoutExpired):
            child.communicate(self.text.encode(), timeout=TICK)
        while child.poll() is None and not self.stopping and time.monotonic() - began < seconds(limit):
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=TICK)
        overran = child.poll() is None and not self.stopping
        self._stop(child)
        if child.returncode == Locked.exit_status:
            self.not_before = time.monotonic() + LOCKED_RETRY
            return
        self.due.clear()
        if overran or (child.returncode not in (0, 1) and not self.stopping):
            cause = (
                f"took longer than [schedule] time_limit ({limit})"
                if overran
                else f"ended with status {child.returncode}"
            )
            message = f"A scheduled run {cause} and did not finish. The next one takes up where it stopped."
            log.error("%s", message)
            direct.failure(self.config, direct.RUN, message, self.clock())

    def _stop(self, child: subprocess.Popen[bytes]) -> None:
        for patience, then in ((GRACE * self.stopping, signal.SIGTERM), (GRACE, signal.SIGKILL)):
            with suppress(subprocess.TimeoutExpired):
                child.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, then)
        child.wait()

    def serve(self) -> None:
        self.scheduler.start()
        try:
            self._schedule()
            while not self.stopping:
                try:
                    self._tick()
                except Exception:
                    log.exception("The scheduler met an error, and carries on")
                    self.not_before = time.monotonic() + LOCKED_RETRY
                time.sleep(TICK)
        finally:
            self.scheduler.shutdown(wait=False)
        log.info("Stopped")


def serve(path: Path) -> None:
    server = Server(path)

    def stop(number: int, frame: Any) -> None:
        server.stopping = True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    server.serve()
