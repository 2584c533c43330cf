"""Runs the real command in a scratch folder, and measures it."""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

HERE = Path(__file__).resolve().parent
PEER_PYTHON = os.environ.get("PEER_PYTHON", str(HERE.parent / ".venv-peer/bin/python"))
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
# A child's peak memory starts from its parent's, so commands are started by this small go-between.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float
    """The peak of the largest process."""
    output: str


def measure(words: Sequence[Any], may_fail: bool = False) -> Cost:
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.perf_counter()
        argv = [sys.executable, "-c", MEASURE, usage.name, *map(str, words)]
        done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | ONE_THREAD)
        wall = time.perf_counter() - began
        if done.returncode and not may_fail:
            raise RuntimeError(f"{words} failed:\n{done.stderr[-3000:]}")
        cpu, kilobytes = map(float, usage.read().split())
    return Cost(wall, cpu, kilobytes / 1024, done.stdout if not done.returncode else done.stderr)


def command(tree: Path | None = None) -> list[str]:
    """What starts batchfc: the installed one, or the one whose source is in `tree`."""
    environment = ["env", f"PYTHONPATH={tree}"] if tree else []
    return [*environment, sys.executable, "-P", "-m", "batchfc"]


def peer(*arguments: Any) -> Cost:
    return measure([PEER_PYTHON, HERE / "peer.py", *arguments])


class Job:
    """A project of one dataset, `data`, which reads data.csv."""

    def __init__(self, folder: Path, frequency: str, horizon: int, workers: int = 1, **settings: Any) -> None:
        self.folder = folder
        self.path = folder / "config.toml"
        dataset = {"source": "data.csv", "frequency": frequency, "horizon": horizon, "stale_after": "never"} | settings
        self.config: dict[str, Any] = {"compute": {"workers": workers}, "datasets": {"data": dataset}}
        self.tree: Path | None = None
        """Another version's source, to run instead of the installed one."""

    def write(self, frame: pd.DataFrame) -> "Job":
        frame.to_csv(self.folder / "data.csv", index=False)
        return self

    def saved(self) -> Path:
        self.path.write_text(tomli_w.dumps(self.config))
        return self.path

    def call(self, *arguments: Any, may_fail: bool = False) -> Cost:
        return measure([*command(self.tree), *arguments, "--config", self.saved()], may_fail)

    def export(self, *arguments: Any) -> pd.DataFrame:
        return pd.read_csv(io.StringIO(self.call("export", *arguments).output), dtype={"unique_id": str})


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="batchfc-benchmark-") as folder:
        yield Path(folder)


def compile_kernels(tree: Path | None = None) -> None:
    """So that no measurement includes the one-off compile."""
    frame = simulated(30, 60)
    # A gap, an outlier and an intermittent series each need kernels of their own.
    frame.loc[7, "y"] = np.nan
    frame.loc[100, "y"] = 1e4
    frame.loc[120:175, "y"] = 0
    with scratch() as folder:
        job = Job(folder, "monthly", 3).write(frame)
        job.tree = tree
        job.call("run")
        job.config["datasets"]["data"]["models"] = ["ces", "arima_ga"]
        job.call("run")


def simulated(count: int, length: int, freq: str = "MS", season: int = 12, end: str = "2019-12-01") -> pd.DataFrame:
    """Series with a wandering level, a season of their own and proportional noise."""
    random = np.random.default_rng(0)
    shape = (count, length)
    level = random.normal(5, 1, (count, 1)) + np.cumsum(random.normal(0.001, 0.015, shape), axis=1)
    angles = 2 * np.pi * np.arange(length) / season + random.uniform(0, 6.3, (count, 1))
    y = np.exp(level + random.uniform(0, 0.3, (count, 1)) * np.sin(angles) + random.normal(0, 0.05, shape))
    names = [f"s{i:06}" for i in range(count)]
    dates = pd.date_range(end=end, periods=length, freq=freq)
    ids = pd.Categorical.from_codes(np.repeat(np.arange(count), length), names)
    return pd.DataFrame({"unique_id": ids, "ds": np.tile(dates, count), "y": y.ravel().round(2)})


def show(titles: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """As a Markdown table, ready for docs/benchmarks.md."""
    print(_table_row(titles))
    print("|" + "---|" * len(titles))
    for row in rows:
        print(_table_row(row))
    print(flush=True)


def _table_row(cells: Sequence[Any]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
