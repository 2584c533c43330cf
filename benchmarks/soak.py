"""A year of daily runs of 200 series on a simulated clock: does a run's cost grow, and how fast does the store?"""

import argparse
import sqlite3
import time
from datetime import UTC, timedelta

import numpy as np
from harness import Job, scratch, show, simulated

from batchfc.config.load import load
from batchfc.run import run

# One run in this many searches the models afresh, and costs about twice as much.
CYCLE = 28
LARGEST_TABLES = "SELECT name, sum(pgsize) / 1e6 FROM dbstat GROUP BY 1 ORDER BY 2 DESC LIMIT 6"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=365)
    parser.add_argument("--history", type=int, default=730, help="days of data before the first run")
    arguments = parser.parse_args()
    frame = simulated(200, arguments.history + arguments.runs, "D", 7)
    days = frame.ds.drop_duplicates().tolist()[arguments.history :]
    seconds = []
    sizes = []
    with scratch() as folder:
        job = Job(folder, "daily", 14, stale_after="4d", models=["ets", "theta"])
        database = folder / "var/batchfc.db"
        # Cheap models and few pages keep the fixed cost low, so that any growth shows.
        job.config["report"] = {"series_pages": 10, "working_pages": 0}
        config = load(job.saved())
        for i, day in enumerate(days):
            # After the first load the source is a rolling window of a week.
            first_day = frame.ds.min() if i == 0 else day - timedelta(days=6)
            job.write(frame[frame.ds.between(first_day, day)])
            now = (day + timedelta(days=1, hours=6)).to_pydatetime().replace(tzinfo=UTC)
            began = time.process_time()
            assert run(config, clock=lambda now=now: now).ok
            seconds.append(time.process_time() - began)
            sizes.append(database.stat().st_size / 1e6)
        tables = sqlite3.connect(database).execute(LARGEST_TABLES).fetchall()
        expected = next(line for line in job.call("check").output.splitlines() if "growth" in line)
    marks = [mark for mark in (1, 10, 30, 100, 200, len(days)) if mark <= len(days)]
    show(
        ["run", *marks],
        [
            ["CPU s", *(f"{seconds[i - 1]:.1f}" for i in marks)],
            ["database MB", *(f"{sizes[i - 1]:.0f}" for i in marks)],
        ],
    )
    last = np.array(seconds[-12:]) / seconds[9]
    print(f"The last 12 runs take {last.mean():.2f} times the tenth on average, and at most {last.max():.2f}.")
    by_cycle = np.mean(seconds[-CYCLE:]) / np.mean(seconds[1 : CYCLE + 1])
    print(f"The last {CYCLE} runs take {by_cycle:.2f} times the {CYCLE} after the first.")
    print(", ".join(f"{name} {size:.0f} MB" for name, size in tables), expected, sep="\n")


if __name__ == "__main__":
    main()
