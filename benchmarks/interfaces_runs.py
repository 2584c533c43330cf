"""First runs for each frequency and kind of model, and as each other thing grows that a user can have more of."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import Cost, scratch, show
from interfaces_inputs import PACES, SCALES, Choice, Sales, megabytes, seconds

import batchfc
from batchfc.models import KINDS

# Where the models are not what is measured.
QUICK = ["theta"]
BRANCHES = 2
OWN_MODELS = {
    "function": {"kind": "function", "function": "mine:recent_mean"},
    "function for each series": {"kind": "function", "function": "mine:recent_mean", "per_series": True},
    "regressor": {"kind": "regressor", "estimator": "sklearn.linear_model:Ridge"},
}
OWN_CODE = """
def recent_mean(history, future):
    means = history.groupby("unique_id").tail(3).groupby("unique_id").y.mean()
    return future.assign(forecast=future.unique_id.map(means))
"""
MODEL_OPTIONS = {"chronos": {"checkpoint": "amazon/chronos-bolt-tiny"}}


class Case(NamedTuple):
    size: int
    measure: Callable[[Path, int], Cost]
    """In this folder, at this size."""


def frequency_run(frequency: str, folder: Path, series: int) -> Cost:
    return Sales(frequency, series).job(folder).call("run")


def model_run(table: dict[str, object], folder: Path, series: int) -> Cost:
    (folder / "mine.py").write_text(OWN_CODE)
    job = Sales(series=series).job(folder, models=["tried"])
    job.config["models"] = {"tried": table}
    cost = job.call("run")
    assert "failed" not in set(batchfc.open(job.path).fits().status), f"{table} failed, so its time says nothing"
    return cost


def past_drivers(frequency: str, folder: Path, count: int) -> Cost:
    return Sales(frequency, past=count).job(folder).call("run")


def known_drivers(folder: Path, count: int) -> Cost:
    return Sales("daily", known=count).job(folder).call("run")


def events(folder: Path, count: int) -> Cost:
    sales = Sales("daily", series=3)
    yearly = [[day.date() for day in sales.dates[7 * i % 365 :: 365]] for i in range(count)]
    listed = [{"name": f"fair {i}", "dates": dates, "before": 2, "after": 1} for i, dates in enumerate(yearly)]
    return sales.job(folder, models=QUICK, holidays="US", events=listed).call("run")


def history(folder: Path, hours: int) -> Cost:
    return Sales("hourly", series=2, periods=hours, known=1).job(folder, models=QUICK, holidays="US").call("run")


def horizon(folder: Path, days: int) -> Cost:
    return Sales("daily", series=10, horizon=days).job(folder, models=QUICK).call("run")


def quantiles(folder: Path, count: int) -> Cost:
    percents = np.linspace(5, 95, count).round().astype(int).tolist()
    wanted = {"levels": percents, "quantiles": [percent / 100 for percent in percents]}
    return Sales(series=100).job(folder, models=QUICK, **wanted).call("run")


def hierarchy(folder: Path, series: int, depth: int) -> Cost:
    """Each level splits the series further, down to one each."""
    sales = Sales(series=series)
    frame = sales.as_known()
    numbers = frame.unique_id.cat.codes
    levels = {f"level{i}": numbers * BRANCHES**i // series for i in range(1, depth)}
    ids = [*levels, "item"]
    job = sales.job(folder, models=QUICK, id=ids, hierarchy=ids)
    return job.write(frame.assign(**levels).rename(columns={"unique_id": "item"})).call("run")


def overrides(folder: Path, count: int) -> Cost:
    sales = Sales(series=200)
    changes = sales.future[["unique_id", "ds"]].sample(count, random_state=0).assign(forecast="+10%", reason="a deal")
    changes.to_csv(folder / "overrides.csv", index=False)
    return sales.job(folder, models=QUICK, overrides="overrides.csv").call("run")


def launches(folder: Path, count: int) -> Cost:
    sales = Sales(series=200)
    likes = sales.rows.unique_id.unique()[:count]
    start = sales.dates[sales.periods].date()
    lifecycle = pd.DataFrame({"id": [f"new {like}" for like in likes], "start": start, "like": likes})
    lifecycle.to_csv(folder / "lifecycle.csv", index=False)
    return sales.job(folder, models=QUICK, lifecycle="lifecycle.csv").call("run")


def orders(folder: Path, series: int) -> Cost:
    sales = Sales(series=series)
    pd.DataFrame({"unique_id": sales.rows.unique_id.unique(), "on_hand": 300}).to_csv(folder / "stock.csv", index=False)
    wanted = {"orders": {"lead_time": 4, "stock": "stock.csv"}, "thresholds": [{"above": 1000}]}
    return sales.job(folder, models=QUICK, **wanted).call("run")


def backtest_series(folder: Path, series: int) -> Cost:
    written = ["--output", folder / "out.csv", "--html", folder / "out.html"]
    return Sales(series=series).job(folder).call("backtest", "--windows", 3, "--models", "ets,theta", *written)


def backtest_windows(folder: Path, windows: int) -> Cost:
    return Sales(series=5).job(folder).call("backtest", "--windows", windows, "--step", 1)


def replay_periods(folder: Path, periods: int) -> Cost:
    sales = Sales(series=5)
    return sales.job(folder).call("replay", "--from", sales.dates[sales.periods - periods].date())


def model_cases() -> dict[str, Case]:
    installed = [kind for kind, model in KINDS.items() if not model.extra or model.extra.is_installed()]
    tables = {kind: {"kind": kind} | MODEL_OPTIONS.get(kind, {}) for kind in installed} | OWN_MODELS
    return {name: Case(2, partial(model_run, table)) for name, table in tables.items()}


FREQUENCIES = {name: Case(1, partial(frequency_run, name)) for name in PACES}
GROWTH = {
    "past-only drivers of a monthly series": Case(60, partial(past_drivers, "monthly")),
    "past-only drivers of a daily series": Case(60, partial(past_drivers, "daily")),
    "past-only drivers of an hourly series": Case(60, partial(past_drivers, "hourly")),
    "known drivers of a daily series": Case(3, known_drivers),
    "events, with holidays": Case(10, events),
    "hours of history": Case(1700, history),
    "days of horizon": Case(36, horizon),
    "levels and quantiles": Case(2, quantiles),
    "series in a hierarchy": Case(50, partial(hierarchy, depth=3)),
    "levels of a hierarchy of 256 series": Case(1, lambda folder, depth: hierarchy(folder, 256, depth)),
    "overrides": Case(200, overrides),
    "launches": Case(20, launches),
    "series with orders and a threshold": Case(50, orders),
    "series in a backtest": Case(3, backtest_series),
    "windows of a backtest": Case(2, backtest_windows),
    "periods of a replay": Case(3, replay_periods),
}


def report(choice: Choice) -> None:
    _table("first run with default models", "series", choice.among("frequencies", FREQUENCIES))
    _table("first run on monthly data", "series", choice.among("models", model_cases()))
    _table("what grows", "from → to", choice.among("growth", GROWTH))


def _table(title: str, unit: str, cases: Mapping[str, Case]) -> None:
    rows = []
    for name, case in cases.items():
        sizes = [case.size * scale for scale in SCALES]
        costs = []
        for size in sizes:
            with scratch() as folder:
                costs.append(case.measure(folder, size))
        rows.append([name, " → ".join(f"{size:,}" for size in sizes), seconds(costs), megabytes(costs)])
    if rows:
        show([title, unit, "CPU s", "peak MB"], rows)
