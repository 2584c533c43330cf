"""The ingest stage alone, beside a bare `executemany` of the same rows into SQLite; and how soon limits refuse."""

import gzip
import sqlite3
import sys
import time
from datetime import UTC, datetime

from harness import HERE, Job, measure, scratch, show, simulated


def ingest_only(path: str) -> None:
    from batchfc.commands.job import job
    from batchfc.config.load import load
    from batchfc.ingest.stage import ingest

    config = load(path)
    began = time.perf_counter()
    with job(config, "run", ["data"], lambda: datetime.now(UTC)) as this:
        result = ingest(this.store, config, "data", this.run_id, this.clock())
    assert not result.problems, result.problems
    print(time.perf_counter() - began)


def bare_insert(rows: list[tuple], path: str) -> float:
    """The rows are in memory already, and the table has no key."""
    began = time.perf_counter()
    with sqlite3.connect(path) as connection:
        connection.execute("CREATE TABLE rows (unique_id TEXT, ds TEXT, y REAL)")
        connection.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
    return time.perf_counter() - began


def speed(count: int) -> list[str]:
    frame = simulated(count, 1000, "D", 7)
    with scratch() as folder:
        days = frame.ds.dt.strftime("%Y-%m-%d").tolist()
        rows = list(zip(frame.unique_id.tolist(), days, frame.y.tolist(), strict=True))
        bare = bare_insert(rows, str(folder / "bare.db"))
        command = [sys.executable, HERE / "ingest.py", Job(folder, "daily", 7).write(frame).saved()]
        first = measure(command)
        again = measure(command)
    seconds = float(first.output)
    return [
        f"{len(frame):,}",
        f"{seconds:.1f}",
        f"{bare:.1f}",
        f"{seconds / bare:.1f}",
        f"{first.megabytes:.0f}",
        f"{float(again.output):.2f}",
    ]


def refusals() -> list[list[str]]:
    huge = gzip.compress(b"2020-01-01,1\n" * 1_300_000, 1) * 130
    many_series = "unique_id,ds,y\n" + "".join(f"s{i},2020-01-01,1\n" for i in range(1_000_001))
    many_periods = "ds,y\n" + "".join(f"{year}-01-01 00:00,1\n" for year in range(1880, 2020))
    cases = {
        "2.1 GB, gzipped": ("daily", huge),
        "1,000,001 series": ("daily", many_series.encode()),
        "over 1,000,000 periods": ("hourly", many_periods.encode()),
    }
    rows = []
    for name, (frequency, data) in cases.items():
        with scratch() as folder:
            (folder / "data.csv").write_bytes(data)
            cost = Job(folder, frequency, 7).call("run", may_fail=True)
        assert "limit" in cost.output, cost.output
        rows.append([name, f"{cost.wall:.1f}"])
    return rows


if __name__ == "__main__":
    if sys.argv[1:]:
        ingest_only(sys.argv[1])
    else:
        show(["rows", "ingest s", "executemany s", "ratio", "peak MB", "unchanged s"], [speed(500), speed(5000)])
        show(["past a limit", "whole run s"], refusals())
