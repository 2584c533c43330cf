"""A year of daily runs of 200 series on a simulated clock: does a run's cost grow, and how fast does the store?

The last weeks take turns with the first weeks of a second job, so that both meet the machine at the same speed.
"""

import argparse
import sqlite3
import time
from datetime import UTC, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Job, scratch, show, simulated

from batchfc.config.load import load
from batchfc.run import run

# One run in this many searches the models afresh, and costs about twice as much.
CYCLE = 28
LARGEST_TABLES = "SELECT name, sum(pgsize) / 1e6 FROM dbstat GROUP BY 1 ORDER BY 2 DESC LIMIT 6"


class DailyJob:
    def __init__(self, folder: Path, frame: pd.DataFrame, history: int) -> None:
        self.job = Job(folder, "daily", 14, stale_after="4d", models=["ets", "theta"])
        # Cheap models and few pages keep the fixed cost low, so that any growth shows.
        self.job.config["report"] = {"series_pages": 10, "working_pages": 0}
        self.database = folder / "var/batchfc.db"
        self.seconds: list[float] = []
        self.megabytes: list[float] = []
        self._config = load(self.job.saved())
        self._frame = frame
        self._days = frame.ds.drop_duplicates().tolist()[history:]

    def run_next_day(self) -> None:
        frame = self._frame
        day = self._days[len(self.seconds)]
        # After the first load the source is a rolling window of a week.
        first_day = day - timedelta(days=6) if self.seconds else frame.ds.min()
        self.job.write(frame[frame.ds.between(first_day, day)])
        now = (day + timedelta(days=1, hours=6)).to_pydatetime().replace(tzinfo=UTC)
        began = time.process_time()
        assert run(self._config, clock=lambda: now).ok
        self.seconds.append(time.process_time() - began)
        self.megabytes.append(self.database.stat().st_size / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=365, help=f"more than {CYCLE}")
    parser.add_argument("--history", type=int, default=730, help="days of data before the first run")
    arguments = parser.parse_args()
    frame = simulated(200, arguments.history + arguments.runs, "D", 7)
    with scratch() as folder, scratch() as second_folder:
        old = DailyJob(folder, frame, arguments.history)
        young = DailyJob(second_folder, frame, arguments.history)
        for _ in range(arguments.runs - CYCLE):
            old.run_next_day()
        young.run_next_day()
        for _ in range(CYCLE):
            old.run_next_day()
            young.run_next_day()
        tables = sqlite3.connect(old.database).execute(LARGEST_TABLES).fetchall()
        expected = next(line for line in old.job.call("check").output.splitlines() if "growth" in line)
    marks = [mark for mark in (1, 10, 30, 100, 200, arguments.runs) if mark <= arguments.runs]
    show(
        ["run", *marks],
        [
            ["CPU s", *(f"{old.seconds[i - 1]:.1f}" for i in marks)],
            ["database MB", *(f"{old.megabytes[i - 1]:.0f}" for i in marks)],
        ],
    )
    last = np.mean(old.seconds[-CYCLE:])
    first = np.mean(young.seconds[1:])
    print(
        f"The last {CYCLE} runs take {last:.2f} s, and the {CYCLE} after the first {first:.2f} s: {last / first:.2f}."
    )
    by_tenth = np.array(old.seconds[-12:]) / old.seconds[9]
    print(f"The last 12 take {by_tenth.mean():.2f} times the job's own tenth, and at most {by_tenth.max():.2f}.")
    print(", ".join(f"{name} {size:.0f} MB" for name, size in tables), expected, sep="\n")


if __name__ == "__main__":
    main()
