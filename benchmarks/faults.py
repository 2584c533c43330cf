"""Kills, a full disk and a jumping clock, on both databases. After the next run, all must be as if nothing happened.

The full disk is a small tmpfs, so this needs to run as root.
"""

import argparse
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import HERE, Job, scratch, show, simulated

import batchfc
from batchfc.config.load import load
from batchfc.run import run
from batchfc.store.database import Store

sys.path.insert(0, str(HERE.parent / "tests"))
from support.inbox import Inbox
from support.postgres import Postgres

DATA = simulated(4, 62)
FIRST = DATA[DATA.ds < "2019-11"]
# The second load brings two months, one with a miss that must be mailed, and revises an old value.
SECOND = DATA.copy()
SECOND.loc[61, "y"] *= 3
SECOND.loc[40, "y"] += 1
DAYS = [datetime(2019, 11, 2, tzinfo=UTC), datetime(2020, 1, 2, tzinfo=UTC)]
NEWS = ["from data to Oct 2019", "from data to Dec 2019", "Dec 2019 came in at"]

Fault = Callable[[Path, datetime], int]
"""Makes one troubled run of this config at this time, and returns its exit status."""


class Story(NamedTuple):
    observations: pd.DataFrame
    forecasts: pd.DataFrame
    all_mailed: bool

    def stored_the_same(self, other: "Story") -> bool:
        return self.observations.equals(other.observations) and self.forecasts.equals(other.forecasts)


def forked(path: Path, now: datetime, kill_after_commit: int = 0, kill_after_seconds: float | None = None) -> int:
    """One run in a child process. Returns its exit status, which is negative if it was killed."""
    if child := os.fork():
        if kill_after_seconds is not None:
            time.sleep(kill_after_seconds)
            os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writing = Store.writing
    commits = 0

    @contextmanager
    def counted(store: Store) -> Iterator[object]:
        nonlocal commits
        with writing(store) as connection:
            yield connection
        commits += 1
        if commits == kill_after_commit:
            os.kill(os.getpid(), signal.SIGKILL)

    Store.writing = counted
    try:
        os._exit(0 if run(load(path), clock=lambda: now).ok else 1)
    finally:
        os._exit(1)


def story(url: str | None, folder: Path, inbox: Inbox, fault: Callable[[Path, datetime], object]) -> Story:
    """Two loads, each met by the fault and then by a plain run."""
    job = Job(folder, "monthly", 6)
    job.config["email"] = inbox.settings
    job.config["report"] = {"working_pages": 0}
    if url:
        job.config["database"] = {"url": url}
    inbox.mails.clear()
    for frame, now in zip((FIRST, SECOND), DAYS, strict=True):
        fault(job.write(frame).saved(), now)
        assert forked(job.path, now + timedelta(hours=1)) == 0
    project = batchfc.open(job.path)
    forecasts = project.forecasts(model="all", history=True).drop(columns=["run_id", "issued_at"])
    mailed = "".join(inbox.text(i) for i in range(len(inbox.mails)))
    return Story(project.observations(), forecasts, all_mailed=all(text in mailed for text in NEWS))


@contextmanager
def small_disk() -> Iterator[Path]:
    with scratch() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def no_fault(path: Path, now: datetime) -> int:
    return 0


def with_clock_moved(days: int, path: Path, now: datetime) -> int:
    return forked(path, now + timedelta(days))


class Trials:
    """The stories on one database. Those of a full disk are on `disk`, and the others have room."""

    def __init__(self, database: str, inbox: Inbox, disk: Path) -> None:
        self.inbox = inbox
        self.disk = disk
        self.cramped_server = Postgres(disk, ["--wal-segsize=1"]) if database == "PostgreSQL" else None
        self.roomy_server = Postgres() if database == "PostgreSQL" else None
        self.statuses: list[int] = []
        """Of the runs that met a fault."""

    def close(self) -> None:
        for server in (self.cramped_server, self.roomy_server):
            if server:
                server.close()

    def attempt(self, fault: Fault, cramped: bool = False) -> Story:
        server = self.cramped_server if cramped else self.roomy_server
        url = server.create() if server else None
        with scratch() as elsewhere:
            folder = (self.disk if cramped else elsewhere) / "job"
            folder.mkdir()
            try:
                return story(url, folder, self.inbox, lambda path, now: self.statuses.append(fault(path, now)))
            finally:
                shutil.rmtree(folder)

    def with_disk_filled(self, free_bytes: int, path: Path, now: datetime) -> int:
        filler = self.disk / "filler"
        with open(filler, "wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.disk).free - free_bytes)
        status = forked(path, now)
        filler.unlink()
        if self.cramped_server:
            with suppress(subprocess.CalledProcessError):
                self.cramped_server.control("restart")
        return status

    def kills_after_each_commit(self) -> Iterator[Fault]:
        """Until both of a story's runs end before the kill."""
        commit = 0
        while commit == 0 or min(self.statuses[-2:]) < 0:
            commit += 1
            yield partial(forked, kill_after_commit=commit)

    def kills_at_random(self, count: int, run_seconds: float) -> Iterator[Fault]:
        """A kill that comes after the run's end does not count."""
        random = np.random.default_rng(0)
        while np.count_nonzero(self.statuses) < count:
            yield lambda path, now: forked(path, now, kill_after_seconds=random.uniform(0, 0.8 * run_seconds))


def faults(database: str, inbox: Inbox, kills: int) -> list[list[str]]:
    with small_disk() as disk, closing(Trials(database, inbox, disk)) as trials:
        # The first story warms the caches, so that the second tells how long a run takes.
        trials.attempt(no_fault)
        began = time.perf_counter()
        calm = trials.attempt(no_fault)
        run_seconds = (time.perf_counter() - began) / 2
        kinds = {
            "kill -9 after each commit": trials.kills_after_each_commit(),
            "kill -9 at random": trials.kills_at_random(kills, run_seconds),
            "full disk": [partial(trials.with_disk_filled, free) for free in (0, 100_000, 400_000, 1_000_000)],
            "clock jumps": [partial(with_clock_moved, days) for days in (-18_000, -1, 3650)],
        }
        rows = []
        for kind, its_faults in kinds.items():
            trials.statuses.clear()
            stories = [trials.attempt(fault, cramped=kind == "full disk") for fault in its_faults]
            cut_short = [status != 0 for status in trials.statuses]
            same = [calm.stored_the_same(troubled) for troubled in stories]
            mailed = [troubled.all_mailed for troubled in stories]
            rows.append([database, kind, tally(cut_short), tally(same), tally(mailed)])
    return rows


def tally(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    inbox = Inbox().start()
    logging.disable()
    # Loads the kernels here, so that each child starts with them.
    batchfc.forecast(SECOND, frequency="monthly", horizon=6)
    rows = [row for database in ("SQLite", "PostgreSQL") for row in faults(database, inbox, kills)]
    inbox.stop()
    show(["database", "fault", "runs cut short", "stories with the same data and forecasts", "with no mail lost"], rows)


if __name__ == "__main__":
    main()
