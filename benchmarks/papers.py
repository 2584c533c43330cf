"""Repeats the comparison of each of the three studies, on public data that stands in for theirs."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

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


def timed(work: Callable[[], Any], repeats: int = 9) -> tuple[Any, float]:
    """The median milliseconds, after one call to warm up."""
    result, times = work(), []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return result, float(np.median(times))


def errors(forecast: Any, actual: Any) -> list[str]:
    miss = np.asarray(forecast) - actual
    return [f"{np.sqrt(np.mean(miss**2)):.4g}", f"{100 * np.mean(np.abs(miss[actual != 0] / actual[actual != 0])):.2f}"]


def milk(data: Path) -> None:
    y = pd.read_csv(data / "india_milk.csv").query("'1980' <= ds < '2020'").y.to_numpy()
    train, test, history = y[:-3], y[-3:], History(y[:-3], 3, seed=1)
    rows = [["naive", *errors(train[-1], test), "", ""]]
    for drift in (False, True):
        peer, suffix = ARIMA(train, order=(1, 1, 1), trend="t" if drift else "n"), ", with drift" * drift

        def in_sample(fitted: Any) -> str:
            return errors(fitted.fittedvalues[1:], train[1:])[1]

        fitted, took = timed(peer.fit, 99)
        rows.append(
            [
                f"statsmodels, maximum likelihood{suffix}",
                *errors(fitted.forecast(3), test),
                in_sample(fitted),
                f"{took:.1f}",
            ]
        )
        shape = {"order": (1, 1, 1), "constant": drift}
        models = {"maximum likelihood": KINDS["arima"](**shape), "genetic": KINDS["arima_ga"](**shape)}
        for name, model in (
            models | {"differential evolution": KINDS["arima_ga"](**shape, optimizer="differential_evolution")}
        ).items():
            state, took = timed(lambda model=model: model.fit(history, None), 99)
            # Every in-sample figure comes from statsmodels' filter, at each method's coefficients.
            ar, ma, mean = state["coefficients"]
            filtered = peer.filter([*[mean] * drift, ar, ma, state["sigma2"]])
            rows.append(
                [name + suffix, *errors(model.predict(state, history).mean, test), in_sample(filtered), f"{took:.1f}"]
            )
    show(["Indian milk, ARIMA(1,1,1), 2017–2019", "RMSE", "MAPE", "in-sample MAPE", "fit ms"], rows)


def prices(data: Path, product: str) -> None:
    """As in the study the drivers enter at t and t - 1, and each of the last fifth of the days is one step ahead."""
    frame = pd.read_csv(data / "jakarta_food.csv").query("unique_id == @product").dropna()
    y, cut = frame.y.to_numpy(), int(0.8 * len(frame))

    def until(n: int) -> History:
        known = {name: frame[name].to_numpy()[: n + 1] for name in ("national", "usd_idr")}
        return History(y[:n], 1, drivers=Drivers(known, {}, np.zeros(n + 1)))

    shape, rows = (
        {"lags": 1, "known_driver_lags": 1, "difference": False},
        [["naive", *errors(y[cut - 1 : -1], y[cut:]), "", ""]],
    )
    models = {"ols": KINDS["ols"](**shape)} | {
        f"ridge, {rule}": KINDS["ridge"](**shape, damping=rule) for rule in ("hkb", "hoerl-kennard", "cv", "vif")
    }
    for name, model in (models | {kind: KINDS[kind](**shape) for kind in ("kernel_ridge", "anfis")}).items():
        state, took = timed(lambda model=model: model.fit(until(cut), None))
        forecast = [model.predict(state, until(n)).mean[0] for n in range(cut, len(y))]
        rows.append(
            [
                name,
                *errors(forecast, y[cut:]),
                f"{max(state['vif'].values()):.1f}" if "vif" in state else "",
                f"{took:.2f}",
            ]
        )
    show([f"Jakarta {product}", "RMSE", "MAPE", "largest VIF", "fit ms"], rows)
    table = Standardised(LagTable(models["ols"], {"lags": [1], "differenced": False}, until(cut)))

    def closed_form() -> Any:
        path = RidgePath(table.z, table.target)
        return path.coefficients(path.choose("hkb"))

    own = timed(closed_form, 99)[1]
    peers = {"leave-one-out": None, "5 time-ordered folds": TimeSeriesSplit(5)}
    times = {
        name: timed(lambda cv=cv: RidgeCV(CV_GRID * cut, cv=cv).fit(table.z, table.target))[1]
        for name, cv in peers.items()
    }
    print(
        f"On the same table: closed form {own:.3f} ms; "
        + "; ".join(f"RidgeCV, {name}, {t:.2f} ms ({t / own:.0f} times)" for name, t in times.items())
        + "\n"
    )


def parts(data: Path, count: int) -> None:
    """The last 6 months of evenly spaced complete series."""
    frame = pd.read_csv(data / "carparts.csv.gz").pivot(index="unique_id", columns="ds", values="y").dropna()
    values = frame.to_numpy()[:: len(frame) // count][:count]
    months = {"month": np.arange(values.shape[1]) % 12 + 1.0}
    histories, actual, rows = [History(y[:-6], 6, 12, calendar=lambda: months) for y in values], values[:, -6:], []
    for name in ("naive", "seasonal_naive", "intermittent", "forest"):
        model, began = KINDS[name](), time.perf_counter()
        forecast = np.array([model.predict(model.fit(one, None), one).mean for one in histories]).clip(0)
        accuracy = 100 - 100 * np.abs(forecast - actual).sum() / actual.sum()
        rows.append(
            [name, *errors(forecast, actual), f"{accuracy:.1f}", f"{1000 * (time.perf_counter() - began) / count:.1f}"]
        )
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
        KINDS["intermittent"]().predict({"alpha": 0.2, "interval": 2}, History(np.ones(9), 1))
        parts(data, 100)


if __name__ == "__main__":
    main()
