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
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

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
# The second load brings two months, one with a miss that must be mailed, and revises an old value.
FIRST, SECOND = DATA[DATA.ds < "2019-11"], DATA.assign(y=DATA.y * np.where(DATA.index == 61, 3, 1) + (DATA.index == 40))
DAYS = [datetime(2019, 11, 2, tzinfo=UTC), datetime(2020, 1, 2, tzinfo=UTC)]
NEWS = ["from data to Oct 2019", "from data to Dec 2019", "Dec 2019 came in at"]


def forked(path: Path, now: datetime, kill_after_commit: int = 0, kill_after_seconds: float | None = None) -> int:
    """One run in a child process. Returns its exit status, which is negative if it was killed."""
    if child := os.fork():
        if kill_after_seconds is not None:
            time.sleep(kill_after_seconds)
            os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writing, commits = Store.writing, 0

    @contextmanager
    def counted(store: Store) -> Iterator[object]:
        nonlocal commits
        with writing(store) as connection:
            yield connection
        if (commits := commits + 1) == kill_after_commit:
            os.kill(os.getpid(), signal.SIGKILL)

    Store.writing = counted
    try:
        os._exit(0 if run(load(path), clock=lambda: now).ok else 1)
    finally:
        os._exit(1)


def story(
    url: str | None, folder: Path, inbox: Inbox, fault: Callable[[Path, datetime], object]
) -> tuple[list[pd.DataFrame], bool]:
    """Two loads, each met by the fault and then by a plain run. Gives what is stored, and whether all was mailed."""
    job = Job(folder, "monthly", 6)
    job.config |= {"email": inbox.settings, "report": {"working_pages": 0}} | (
        {"database": {"url": url}} if url else {}
    )
    inbox.mails.clear()
    for frame, now in zip((FIRST, SECOND), DAYS, strict=True):
        fault(job.write(frame).saved(), now)
        assert forked(job.path, now + timedelta(hours=1)) == 0
    project, mailed = batchfc.open(job.path), "".join(inbox.text(i) for i in range(len(inbox.mails)))
    forecasts = project.forecasts(model="all", history=True).drop(columns=["run_id", "issued_at"])
    return [project.observations(), forecasts], all(text in mailed for text in NEWS)


@contextmanager
def small_disk() -> Iterator[Path]:
    with scratch() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def faults(database: str, inbox: Inbox, kills: int) -> list[list[object]]:
    with small_disk() as disk:
        server = Postgres(disk, ["--wal-segsize=1"]) if database == "PostgreSQL" else None
        roomy, random = Postgres() if server else None, np.random.default_rng(0)
        statuses: list[int] = []

        def attempt(fault: Callable[[Path, datetime], int], cramped: bool = False) -> tuple[list[pd.DataFrame], bool]:
            with scratch() as elsewhere:
                own, folder = (server, disk / "job") if cramped else (roomy, elsewhere / "job")
                folder.mkdir()
                try:
                    return story(own and own.create(), folder, inbox, lambda *where: statuses.append(fault(*where)))
                finally:
                    shutil.rmtree(folder)

        def full(free: int) -> Callable[[Path, datetime], int]:
            def fault(path: Path, now: datetime) -> int:
                with open(disk / "filler", "wb") as filler:
                    os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - free)
                status = forked(path, now)
                (disk / "filler").unlink()
                if server:
                    with suppress(subprocess.CalledProcessError):
                        server.control("restart")
                return status

            return fault

        attempt(lambda path, now: 0)
        began = time.perf_counter()
        calm, _ = attempt(lambda path, now: 0)
        length, commit = (time.perf_counter() - began) / 2, 0

        def after_each_commit() -> Iterator[Callable[[Path, datetime], int]]:
            nonlocal commit
            while not commit or min(statuses[-2:]) < 0:
                commit += 1
                yield partial(forked, kill_after_commit=commit)

        def at_random() -> Iterator[Callable[[Path, datetime], int]]:
            """A kill that comes after the run's end does not count."""
            while np.count_nonzero(statuses) < kills:
                yield lambda path, now: forked(path, now, kill_after_seconds=random.uniform(0, 0.8 * length))

        kinds = {
            "kill -9 after each commit": after_each_commit(),
            "kill -9 at random": at_random(),
            "full disk": [full(free) for free in (0, 100_000, 400_000, 1_000_000)],
            "clock jumps": [
                lambda path, now, days=days: forked(path, now + timedelta(days)) for days in (-18_000, -1, 3650)
            ],
        }
        rows = []
        for kind, each in kinds.items():
            statuses.clear()
            results = [attempt(fault, cramped=kind == "full disk") for fault in each]
            same = sum(all(a.equals(b) for a, b in zip(calm, tables, strict=True)) for tables, _ in results)
            mailed = sum(complete for _, complete in results)
            rows.append(
                [
                    database,
                    kind,
                    f"{np.count_nonzero(statuses)} of {len(statuses)}",
                    f"{same} of {len(results)}",
                    f"{mailed} of {len(results)}",
                ]
            )
        for one in filter(None, (server, roomy)):
            one.close()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, inbox = parser.parse_args().kills, Inbox().start()
    logging.disable()
    # Loads the kernels here, so that each child starts with them.
    batchfc.forecast(SECOND, frequency="monthly", horizon=6)
    rows = [row for database in ("SQLite", "PostgreSQL") for row in faults(database, inbox, kills)]
    inbox.stop()
    show(["database", "fault", "runs cut short", "stories with the same data and forecasts", "with no mail lost"], rows)


if __name__ == "__main__":
    main()
