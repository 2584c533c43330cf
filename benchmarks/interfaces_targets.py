"""The costs that are held against a release's, or against statsforecast's.

As a script, interfaces_targets.py FILE prints the CPU times of `batchfc.forecast` on a monthly file as JSON.
"""

import json
import shutil
import sys
import tomllib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import mean, median

import pandas as pd
import tomli_w
from accuracy import SMOOTHERS
from harness import HERE, command, compile_kernels, measure, peer, scratch, show
from interfaces_inputs import PACES, Choice, Sales
from interfaces_python import cpu_time

import batchfc

# Some runs do more than others, so a routine one is the mean of several.
ROUTINE_DAYS = 4
SHORT_REPEATS = 3
HOURS_PER_DAY = 24
PEER_SERIES = 50
MONTHLY = PACES["monthly"]
PYTHON_ROWS = ["`batchfc.forecast` on 1 monthly series", f"`batchfc.forecast` on {PEER_SERIES} monthly series"]

Tree = Path | None
"""The source of a release, or None for the installed batchfc."""


@cache
def example_costs(source: Path, tree: Tree) -> dict[str, float]:
    """Of the example in `source`, on one worker."""
    with scratch() as folder:
        shutil.copytree(source / "example", folder / "example")
        config = tomllib.loads((source / "config.toml").read_text()) | {"compute": {"workers": 1}}
        (folder / "config.toml").write_text(tomli_w.dumps(config))

        def cpu(name: str) -> float:
            return measure([*command(tree), name, "--config", folder / "config.toml"]).cpu

        return {
            "first": cpu("run"),
            "nothing new": median(cpu("run") for _ in range(SHORT_REPEATS)),
            "status": median(cpu("status") for _ in range(SHORT_REPEATS)),
        }


def routine_run(sales: Sales, periods_per_day: int, tree: Tree) -> float:
    with scratch() as folder:
        job = sales.job(folder, holidays="US")
        job.tree = tree
        days_ago = range(ROUTINE_DAYS, -1, -1)
        _, *routine = [job.write(sales.as_known(days * periods_per_day)).call("run").cpu for days in days_ago]
    return mean(routine)


def many_drivers(tree: Tree) -> float:
    with scratch() as folder:
        job = Sales(past=60).job(folder)
        job.tree = tree
        return job.call("run").cpu


def release_cases(example: Path) -> dict[str, Callable[[Tree], float]]:
    hourly = Sales("hourly", series=2, periods=365 * HOURS_PER_DAY, known=1)
    daily = Sales("daily", series=5, known=2)
    return {
        "the example's first run": lambda tree: example_costs(example, tree)["first"],
        "a run with nothing new": lambda tree: example_costs(example, tree)["nothing new"],
        "`status`": lambda tree: example_costs(example, tree)["status"],
        "a routine run of 2 hourly series with a driver": partial(routine_run, hourly, HOURS_PER_DAY),
        "a routine run of 5 daily series with 2 drivers": partial(routine_run, daily, 1),
        "one monthly series with 60 past-only drivers": many_drivers,
    }


def report(choice: Choice, released: Tree) -> None:
    cases = choice.among("targets", release_cases(released or HERE.parent))
    if cases and released:
        compile_kernels(released)
    rows = [_row(name, case(None), released and case(released), "the release") for name, case in cases.items()]
    if any(choice.has("targets", name) for name in PYTHON_ROWS):
        rows += _python_rows()
    if rows:
        show(["work", "CPU s", "beside", "its CPU s", "ratio"], rows)


def _row(name: str, ours: float, theirs: float | None, whose: str) -> list[str]:
    beside = [whose, f"{theirs:.2f}", f"{ours / theirs:.2f}"] if theirs else ["", "", ""]
    return [name, f"{ours:.2f}", *beside]


def _python_rows() -> list[list[str]]:
    """Neither side's first call is counted. The time for one series is the mean over all, each in a call of its own."""
    with scratch() as folder:
        file = folder / "data.csv"
        Sales(series=PEER_SERIES).as_known().to_csv(file, index=False)
        ours = json.loads(measure([sys.executable, __file__, file]).output)
        fitted = peer("fit", file, MONTHLY.season, MONTHLY.horizon, folder / "peer.csv", *SMOOTHERS)
    of_all = sum(json.loads(fitted.output).values())
    theirs = [of_all / PEER_SERIES, of_all]
    whose = "statsforecast's ETS, CES and theta"
    return [_row(*cells, whose) for cells in zip(PYTHON_ROWS, ours, theirs, strict=True)]


def forecast_times(frame: pd.DataFrame) -> list[float]:
    forecast = partial(batchfc.forecast, frequency="monthly", horizon=MONTHLY.horizon, workers=1)
    forecast(frame)
    alone = mean(cpu_time(forecast, rows) for _, rows in frame.groupby("unique_id"))
    return [alone, cpu_time(forecast, frame)]


if __name__ == "__main__":
    print(json.dumps(forecast_times(pd.read_csv(sys.argv[1], parse_dates=["ds"]))))
