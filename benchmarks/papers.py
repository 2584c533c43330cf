"""Repeats the comparison of each of the three studies, on public data that stands in for theirs."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import show
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import TimeSeriesSplit
from statsmodels.tsa.arima.model import ARIMA
from threadpoolctl import threadpool_limits

from batchfc.models import KINDS
from batchfc.models.history import Drivers, History
from batchfc.models.support.damping import CV_GRID, RidgePath
from batchfc.models.support.lags import LagTable, Standardised
from batchfc.periods.frequency import DAILY, YEARLY
from batchfc.util.arrays import Floats

MILK_HORIZON = 3
PARTS_HORIZON = 6
# For work that takes so little time that a few timings would be mostly noise.
MANY_REPEATS = 99


class Timed(NamedTuple):
    result: Any
    milliseconds: float


def timed(work: Callable[[], Any], repeats: int = 9) -> Timed:
    """The median time, after one call to warm up."""
    result = work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return Timed(result, float(np.median(times)))


def mape(forecast: Any, actual: Floats) -> str:
    """Over the periods whose actual is not zero."""
    errors = np.asarray(forecast) - actual
    nonzero = actual != 0
    return f"{100 * np.mean(np.abs(errors[nonzero] / actual[nonzero])):.2f}"


def rmse_and_mape(forecast: Any, actual: Floats) -> list[str]:
    errors = np.asarray(forecast) - actual
    return [f"{np.sqrt(np.mean(errors**2)):.4g}", mape(forecast, actual)]


def milk(data: Path) -> None:
    """ARIMA by maximum likelihood against ARIMA by evolution."""
    y = pd.read_csv(data / "india_milk.csv").query("'1980' <= ds < '2020'").y.to_numpy()
    train = y[:-MILK_HORIZON]
    test = y[-MILK_HORIZON:]
    rows = [["naive", *rmse_and_mape(train[-1], test), "", ""]]
    rows += milk_rows(train, test, drift=False)
    rows += milk_rows(train, test, drift=True)
    show(["Indian milk, ARIMA(1,1,1), 2017–2019", "RMSE", "MAPE", "in-sample MAPE", "fit ms"], rows)


def milk_rows(train: Floats, test: Floats, drift: bool) -> list[list[str]]:
    def row(name: str, forecast: Floats, filtered: Any, milliseconds: float) -> list[str]:
        label = f"{name}, with drift" if drift else name
        in_sample = mape(filtered.fittedvalues[1:], train[1:])
        return [label, *rmse_and_mape(forecast, test), in_sample, f"{milliseconds:.1f}"]

    peer = ARIMA(train, order=(1, 1, 1), trend="t" if drift else "n")
    fitted, milliseconds = timed(peer.fit, MANY_REPEATS)
    rows = [row("statsmodels, maximum likelihood", fitted.forecast(MILK_HORIZON), fitted, milliseconds)]

    history = History(train, MILK_HORIZON, frequency=YEARLY, seed=1)
    shape = {"order": (1, 1, 1), "constant": drift}
    models = {
        "maximum likelihood": KINDS["arima"](**shape),
        "genetic": KINDS["arima_ga"](**shape),
        "differential evolution": KINDS["arima_ga"](**shape, optimizer="differential_evolution"),
    }
    for name, model in models.items():
        state, milliseconds = timed(partial(model.fit, history, None), MANY_REPEATS)
        # Every in-sample figure comes from statsmodels' filter, at each method's coefficients.
        ar, ma, mean = state["coefficients"]
        trend = [mean] if drift else []
        filtered = peer.filter([*trend, ar, ma, state["sigma2"]])
        rows.append(row(name, model.predict(state, history).mean, filtered, milliseconds))
    return rows


def prices(data: Path, product: str) -> None:
    """Regressions on collinear drivers.

    As in the study the drivers enter at t and t - 1, and each of the last fifth of the days is one step ahead.
    """
    frame = pd.read_csv(data / "jakarta_food.csv").query("unique_id == @product").dropna()
    y = frame.y.to_numpy()
    cutoff = int(0.8 * len(frame))
    actual = y[cutoff:]

    def until(n: int) -> History:
        known = {name: frame[name].to_numpy()[: n + 1] for name in ("national", "usd_idr")}
        return History(y[:n], 1, frequency=DAILY, drivers=Drivers(known, {}, np.zeros(n + 1)))

    shape = {"lags": 1, "known_driver_lags": 1, "difference": False}
    models = {"ols": KINDS["ols"](**shape)}
    for rule in ("hkb", "hoerl-kennard", "cv", "vif"):
        models[f"ridge, {rule}"] = KINDS["ridge"](**shape, damping=rule)
    for kind in ("kernel_ridge", "anfis"):
        models[kind] = KINDS[kind](**shape)

    rows = [["naive", *rmse_and_mape(y[cutoff - 1 : -1], actual), "", ""]]
    for name, model in models.items():
        state, milliseconds = timed(lambda model=model: model.fit(until(cutoff), None))
        forecast = [model.predict(state, until(n)).mean[0] for n in range(cutoff, len(y))]
        largest_vif = f"{max(state['vif'].values()):.1f}" if "vif" in state else ""
        rows.append([name, *rmse_and_mape(forecast, actual), largest_vif, f"{milliseconds:.2f}"])
    show([f"Jakarta {product}", "RMSE", "MAPE", "largest VIF", "fit ms"], rows)

    table = LagTable(models["ols"], {"lags": [1], "differenced": False}, until(cutoff))
    time_damping_rules(Standardised(table), cutoff)


def time_damping_rules(table: Standardised, periods: int) -> None:
    """The closed form against scikit-learn's searches for a penalty."""

    def closed_form() -> Floats:
        path = RidgePath(table.z, table.target)
        return path.coefficients(path.choose("hkb"))

    def search(folds: TimeSeriesSplit | None) -> RidgeCV:
        return RidgeCV(CV_GRID * periods, cv=folds).fit(table.z, table.target)

    baseline = timed(closed_form, MANY_REPEATS).milliseconds
    results = [f"closed form {baseline:.3f} ms"]
    for name, folds in {"leave-one-out": None, "5 time-ordered folds": TimeSeriesSplit(5)}.items():
        milliseconds = timed(partial(search, folds)).milliseconds
        results.append(f"RidgeCV, {name}, {milliseconds:.2f} ms ({milliseconds / baseline:.0f} times)")
    print(f"On the same table: {'; '.join(results)}\n")


def parts(data: Path, count: int) -> None:
    """The forest against simple methods, on the last months of evenly spaced complete series."""
    frame = pd.read_csv(data / "carparts.csv.gz").pivot(index="unique_id", columns="ds", values="y").dropna()
    spacing = len(frame) // count
    values = frame.to_numpy()[::spacing][:count]
    months = {"month": np.arange(values.shape[1]) % 12 + 1.0}
    histories = [History(y[:-PARTS_HORIZON], PARTS_HORIZON, 12, calendar=lambda: months) for y in values]
    actual = values[:, -PARTS_HORIZON:]
    rows = []
    for name in ("naive", "seasonal_naive", "intermittent", "forest"):
        model = KINDS[name]()
        began = time.perf_counter()
        forecast = np.array([model.predict(model.fit(history, None), history).mean for history in histories]).clip(0)
        milliseconds = 1000 * (time.perf_counter() - began) / count
        accuracy = 100 - 100 * np.abs(forecast - actual).sum() / actual.sum()
        rows.append([name, *rmse_and_mape(forecast, actual), f"{accuracy:.1f}", f"{milliseconds:.1f}"])
    show([f"Car parts, {count} series", "RMSE", "MAPE where sold", "100 − WAPE", "ms a series"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with the milk, Jakarta and car parts files")
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        milk(data)
        for product in ("rice", "eggs"):
            prices(data, product)
        # Loads its kernels, which would otherwise be timed.
        KINDS["intermittent"]().predict({"alpha": 0.2, "interval": 2}, History(np.ones(9), 1))
        parts(data, 100)


if __name__ == "__main__":
    main()
