"""Every Python call, each in a process of its own: the first time, when it loads what it needs, and again.

That process is this file: interfaces_python.py FOLDER CALL prints the two CPU times as JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from harness import Cost, measure, scratch, show
from interfaces_inputs import SCALES, Choice, Sales, megabytes

import batchfc

SERIES = 10
SETTINGS = {"frequency": "monthly", "horizon": 12, "known_drivers": "known0"}
BACKTEST = {"windows": 2, "progress": False}


class Notebook:
    """What a user has at hand before a call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.frame = pd.read_csv(folder / "data.csv", parse_dates=["ds"])
        self.plan = self.frame.loc[self.frame.y.isna(), ["unique_id", "ds"]].assign(known0=1)

    @cached_property
    def project(self) -> "batchfc.Project":
        return batchfc.open(self.folder / "config.toml")


def forecast_polars(notebook: Notebook) -> Any:
    import polars

    return batchfc.forecast(polars.from_pandas(notebook.frame), workers=1, **SETTINGS)


def backtest(notebook: Notebook) -> None:
    result = batchfc.backtest(notebook.frame, models="theta", workers=1, **BACKTEST, **SETTINGS)
    result.save(notebook.folder / "backtest.html")
    print(result, result.leaderboard, result.comparisons, result.accuracy, result.forecasts, file=sys.stderr)


def plot(notebook: Notebook) -> None:
    project = notebook.project
    batchfc.plot(project.forecasts(), project.observations()).save(notebook.folder / "plot.png")


def every_table(notebook: Notebook) -> None:
    from batchfc.export.tables import TABLES

    for table in TABLES:
        notebook.project.export(table)


CALLS: dict[str, Callable[[Notebook], Any]] = {
    "forecast": lambda notebook: batchfc.forecast(notebook.frame, workers=1, **SETTINGS),
    "forecast, of a polars frame": forecast_polars,
    "backtest, with its tables and page": backtest,
    "plot, saved as .png": plot,
    "open": lambda notebook: batchfc.open(notebook.folder / "config.toml"),
    "Project.run, forced": lambda notebook: notebook.project.run(force=True),
    "Project.status": lambda notebook: notebook.project.status(),
    "Project.forecasts, by quarter": lambda notebook: notebook.project.forecasts(by="quarter"),
    "Project.export, of every table": every_table,
    "Project.whatif": lambda notebook: notebook.project.whatif("data", notebook.plan),
    "Project.backtest": lambda notebook: notebook.project.backtest(**BACKTEST),
}


def report(choice: Choice) -> None:
    costs: dict[str, list[Cost]] = {name: [] for name in choice.among("python", CALLS)}
    if not costs:
        return
    for scale in SCALES:
        with scratch() as folder:
            Sales(series=SERIES * scale, periods=60, known=1).job(folder).call("run")
            for name, of_call in costs.items():
                of_call.append(measure([sys.executable, __file__, folder, name]))
    rows = []
    for name, of_call in costs.items():
        first, again = zip(*(json.loads(cost.output) for cost in of_call), strict=True)
        rows.append([name, _seconds(first), _seconds(again), megabytes(of_call)])
    sizes = " → ".join(str(SERIES * scale) for scale in SCALES)
    show([f"call, on {sizes} series", "first, CPU s", "again, CPU s", "peak MB"], rows)


def _seconds(times: tuple[float, ...]) -> str:
    return " → ".join(f"{cpu:.2f}" for cpu in times)


def cpu_time(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    began = time.process_time()
    call(*arguments, **keywords)
    return time.process_time() - began


if __name__ == "__main__":
    _, folder_name, call_name = sys.argv
    at_hand = Notebook(Path(folder_name))
    print(json.dumps([cpu_time(CALLS[call_name], at_hand), cpu_time(CALLS[call_name], at_hand)]))
