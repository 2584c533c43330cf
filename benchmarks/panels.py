"""Accuracy on business panels in rolling windows, beside Chronos-2 and statsforecast.

panels.py FOLDER --run batchfc chronos-2 statsforecast      measures all three, and caches the peers' results
panels.py FOLDER [PANEL...]                                 measures batchfc, beside what the cache has
panels.py FOLDER --earlier                                  the windows before those, for choosing settings

panel_tasks.py describes the folder and the scores, and panel_peers.py the peers, which need `make peer peer-chronos`.
batchfc's CPU seconds are those of whole runs, backtests included; the peers' are those of forecasting alone.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import pandas as pd
from harness import HERE, PEER_PYTHON, Job, compile_kernels, measure, scratch, show
from panel_tasks import KEYS, QUANTILES, Task, read_tasks, rolling_windows, score

BATCHFC = "batchfc"
CHRONOS = "chronos-2"
CHRONOS_WITH_FLAG = "chronos-2-flag"
STATSFORECAST = "statsforecast"
FORECASTERS = [BATCHFC, CHRONOS, STATSFORECAST]
CHRONOS_PYTHON = os.environ.get("CHRONOS_PYTHON", str(HERE.parent / ".venv-chronos/bin/python"))
PYTHONS = {CHRONOS: CHRONOS_PYTHON, CHRONOS_WITH_FLAG: CHRONOS_PYTHON, STATSFORECAST: PEER_PYTHON}
FREQUENCIES_WITH_A_HOLIDAY_FLAG = ("daily", "hourly")
TITLES = ["panel", "forecaster", "quantile loss", "over Chronos-2", "RMSSE", "over Chronos-2", "80% band covers"]
TITLES += ["bias", "CPU seconds"]


class Result(NamedTuple):
    quantile_loss: float
    rmsse: float
    coverage: float
    bias: float
    cpu: float


Results = dict[str, Result]
"""Of one panel, by forecaster."""


class Cache:
    """The peers' results in a JSON file, by period, panel and peer."""

    def __init__(self, path: Path, period: str) -> None:
        self.path = path
        self.content = json.loads(path.read_text()) if path.exists() else {}
        self.panels = self.content.setdefault(period, {})

    def results(self, panel: str) -> Results:
        return {peer: Result(**fields) for peer, fields in self.panels.get(panel, {}).items()}

    def save(self, panel: str, peer: str, result: Result) -> None:
        self.panels.setdefault(panel, {})[peer] = result._asdict()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.content, indent=2) + "\n")


def run_batchfc(folder: Path, task: Task, period: str) -> Result:
    """One job, which runs once for each window, as it would on a schedule."""
    windows = rolling_windows(folder, task, earlier=period == "earlier")
    settings = {"quantiles": list(QUANTILES.values()), "known_drivers": task.known_drivers}
    if task.holidays:
        settings["holidays"] = task.holidays
    forecasts = []
    cpu = 0.0
    with scratch() as job_folder:
        job = Job(job_folder, task.frequency, task.horizon, **settings)
        job.config["report"] = {"series_pages": 0, "working_pages": 0}
        for window in windows:
            job.write(pd.concat([window.history, window.future]) if task.known_drivers else window.history)
            cpu += job.call("run").cpu
            exported = job.export("forecasts")
            exported["ds"] = pd.to_datetime(exported.ds)
            forecasts.append(exported[[*KEYS, "forecast", *QUANTILES]])
    return Result(*score(windows, forecasts, task.season), cpu)


def run_peer(peer: str, folder: Path, panel: str, period: str) -> Result:
    output = measure([PYTHONS[peer], HERE / "panel_peers.py", peer, folder, panel, period]).output
    return Result(**json.loads(output))


def runs_for(forecasters: list[str], task: Task) -> list[str]:
    """Where a holiday flag may help Chronos-2, it runs with and without one."""
    if CHRONOS in forecasters and task.holidays and task.frequency in FREQUENCIES_WITH_A_HOLIDAY_FLAG:
        return [*forecasters, CHRONOS_WITH_FLAG]
    return forecasters


def with_the_better_chronos(results: Results) -> Results:
    chosen = {name: results[name] for name in FORECASTERS if name in results}
    runs = [results[name] for name in (CHRONOS, CHRONOS_WITH_FLAG) if name in results]
    if runs:
        chosen[CHRONOS] = min(runs, key=lambda result: result.quantile_loss)
    return chosen


def table_row(label: str, forecaster: str, result: Result, reference: Result | None) -> list[str]:
    return [
        label,
        forecaster,
        f"{result.quantile_loss:.3f}",
        f"{result.quantile_loss / reference.quantile_loss:.3f}" if reference else "",
        f"{result.rmsse:.3f}",
        f"{result.rmsse / reference.rmsse:.3f}" if reference else "",
        f"{result.coverage:.1f}%",
        f"{result.bias:+.1f}%",
        f"{result.cpu:.0f}",
    ]


def overall(results: list[Result]) -> Result:
    return Result(
        quantile_loss=geometric_mean(result.quantile_loss for result in results),
        rmsse=geometric_mean(result.rmsse for result in results),
        coverage=fmean(result.coverage for result in results),
        bias=fmean(result.bias for result in results),
        cpu=sum(result.cpu for result in results),
    )


def show_table(by_panel: dict[str, Results]) -> None:
    rows = []
    for panel, results in by_panel.items():
        rows += [table_row(panel, name, result, results.get(CHRONOS)) for name, result in results.items()]
    for name in FORECASTERS:
        measured = [results for results in by_panel.values() if name in results]
        if not measured:
            continue
        references = [results[CHRONOS] for results in measured if CHRONOS in results]
        reference = overall(references) if len(references) == len(measured) else None
        summary = overall([results[name] for results in measured])
        rows.append(table_row(f"**{len(measured)} of {len(by_panel)}**", name, summary, reference))
    show(TITLES, rows)
    print("The bold rows have geometric means of the losses and ratios, means of the percentages, and total seconds.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="has tasks.json")
    parser.add_argument("panels", nargs="*", help="by default, all")
    parser.add_argument("--earlier", dest="period", action="store_const", const="earlier", default="scored")
    parser.add_argument("--run", nargs="*", choices=FORECASTERS, default=[BATCHFC], help="what to measure anew")
    parser.add_argument("--cache", type=Path, default=HERE.parent / "var/peers.json", help="the peers' results")
    arguments = parser.parse_args()
    names = list(read_tasks(arguments.folder))
    for panel in arguments.panels:
        if panel not in names:
            parser.error(f"there is no panel {panel!r}; choose from {', '.join(names)}")
    return arguments


def main() -> int:
    """A forecaster that fails on a panel costs only that row, and the exit status."""
    arguments = parse_arguments()
    tasks = read_tasks(arguments.folder)
    cache = Cache(arguments.cache, arguments.period)
    if BATCHFC in arguments.run:
        compile_kernels()
    status = 0
    by_panel = {}
    for panel in arguments.panels or tasks:
        results = cache.results(panel)
        for name in runs_for(arguments.run, tasks[panel]):
            try:
                if name == BATCHFC:
                    results[name] = run_batchfc(arguments.folder, tasks[panel], arguments.period)
                else:
                    results[name] = run_peer(name, arguments.folder, panel, arguments.period)
                    cache.save(panel, name, results[name])
            except (RuntimeError, ValueError) as error:
                print(f"{name} failed on {panel}: {error}", file=sys.stderr)
                status = 1
            else:
                print(*table_row(panel, name, results[name], None), file=sys.stderr)
        by_panel[panel] = with_the_better_chronos(results)
    show_table(by_panel)
    return status


if __name__ == "__main__":
    sys.exit(main())
