"""Scores a peer on one business panel, in the peer's own environment. panels.py calls it.

panel_peers.py PEER FOLDER PANEL scored|earlier      prints the scores and the CPU seconds as JSON

statsforecast  AutoETS, or MSTL below a day, without drivers. A series with 30% zeros gets IMAPA's mean and, as IMAPA
               has no distribution, the quantiles of its recent values.
chronos-2      amazon/chronos-2 with the known drivers. Its point forecast is its median.
chronos-2-flag The same, with the task's holidays as one more known driver.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from panel_tasks import QUANTILES, Task, Window, read_tasks, rolling_windows, score


class Settings(NamedTuple):
    context: int
    """How many of the last periods a peer sees."""
    seasons: list[int]
    recent: int
    """How many periods an intermittent series' quantiles come from."""


SETTINGS = {
    "monthly": Settings(1024, [12], 60),
    # ETS fits no season as long as 52.
    "weekly": Settings(1024, [1], 104),
    "daily": Settings(1024, [7], 182),
    "hourly": Settings(2048, [24, 168], 672),
    # The context holds only two weeks, and their season would take MSTL many times longer.
    "5min": Settings(4096, [288], 2016),
}
MIN_SEASON_FOR_MSTL = 24
MIN_SHARE_OF_ZEROS_FOR_IMAPA = 0.3
LEVELS = [20, 40, 60, 80]
COLUMNS_OF_STATSFORECAST = ["mean", "lo-80", "lo-60", "lo-40", "lo-20", "mean", "hi-20", "hi-40", "hi-60", "hi-80"]
# Attention across a batch's rows grows with the square of their number, and a CPU gains nothing from more.
CHRONOS_BATCH_SIZE = 16


class Series(NamedTuple):
    """Both frames have a row for each period, and are indexed by it."""

    past: pd.DataFrame
    future: pd.DataFrame


Forecaster = Callable[[list[Series]], list[np.ndarray]]
"""Gives each series an array by step, of the point forecast and QUANTILES."""


def statsforecast(task: Task) -> Forecaster:
    from statsforecast.models import IMAPA, MSTL, AutoETS

    settings = SETTINGS[task.frequency]

    def forecast(series: Series) -> np.ndarray:
        observed = series.past.y.dropna()
        y = series.past.y.interpolate().to_numpy()
        if (observed == 0).mean() >= MIN_SHARE_OF_ZEROS_FOR_IMAPA:
            mean = IMAPA().forecast(y, task.horizon)["mean"]
            quantiles = observed.tail(settings.recent).quantile(list(QUANTILES.values()))
            return np.column_stack([mean, np.tile(quantiles, (task.horizon, 1))])
        model = MSTL(settings.seasons) if settings.seasons[0] >= MIN_SEASON_FOR_MSTL else AutoETS(settings.seasons[0])
        result = model.forecast(y, task.horizon, level=LEVELS)
        floor = 0 if observed.min() >= 0 else -np.inf
        return np.column_stack([result[column] for column in COLUMNS_OF_STATSFORECAST]).clip(min=floor)

    return lambda batch: [forecast(series) for series in batch]


def chronos(task: Task, flag_holidays: bool) -> Forecaster:
    import holidays
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    country, _, subdivision = (task.holidays or "").partition("-")
    calendar = holidays.country_holidays(country, subdivision or None) if flag_holidays else None

    def drivers(rows: pd.DataFrame) -> dict[str, np.ndarray]:
        columns = {name: rows[name].to_numpy(np.float32) for name in task.known_drivers}
        if calendar is not None:
            columns["is_holiday"] = np.array([day in calendar for day in rows.index.date], np.float32)
        return columns

    def as_input(series: Series) -> dict[str, Any]:
        return {
            "target": series.past.y.to_numpy(np.float32),
            "past_covariates": drivers(series.past),
            "future_covariates": drivers(series.future),
        }

    def forecast(batch: list[Series]) -> list[np.ndarray]:
        inputs = [as_input(series) for series in batch]
        levels = [0.5, *QUANTILES.values()]
        quantiles, _ = pipeline.predict_quantiles(inputs, task.horizon, levels, batch_size=CHRONOS_BATCH_SIZE)
        return [of_series[0].numpy() for of_series in quantiles]

    return forecast


PEERS: dict[str, Callable[[Task], Forecaster]] = {
    "statsforecast": statsforecast,
    "chronos-2": partial(chronos, flag_holidays=False),
    "chronos-2-flag": partial(chronos, flag_holidays=True),
}


def split_by_series(window: Window, context: int) -> dict[str, Series]:
    past_periods = np.unique(window.history.ds)[-context:]
    future_periods = np.unique(window.future.ds)
    by_name = {}
    for name, rows in pd.concat([window.history, window.future]).set_index("ds").groupby("unique_id"):
        past = rows.reindex(past_periods)
        by_name[name] = Series(past.loc[past.y.first_valid_index() :], rows.reindex(future_periods))
    return by_name


def main(peer: str, folder: str, panel: str, period: str) -> None:
    """The time leaves out imports, loading the weights and reading the data."""
    task = read_tasks(Path(folder))[panel]
    windows = rolling_windows(Path(folder), task, earlier=period == "earlier")
    forecaster = PEERS[peer](task)
    forecasts = []
    seconds = 0.0
    for window in windows:
        by_name = split_by_series(window, SETTINGS[task.frequency].context)
        began = time.process_time()
        results = forecaster(list(by_name.values()))
        seconds += time.process_time() - began
        frames = {
            name: pd.DataFrame(result, series.future.index, ["forecast", *QUANTILES])
            for (name, series), result in zip(by_name.items(), results, strict=True)
        }
        forecasts.append(pd.concat(frames, names=["unique_id", "ds"]).reset_index())
    print(json.dumps(score(windows, forecasts, task.season)._asdict() | {"cpu": seconds}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
