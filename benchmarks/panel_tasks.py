"""Business panels in rolling windows, and the scores of forecasts for them. The peers' environments import it too.

The data folder has a tasks.json, which maps each panel's name to the fields of `Task`. Each file is a long CSV of
unique_id, ds, y and the known drivers. A forecast is a frame of unique_id, ds, forecast and the columns of QUANTILES.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

QUANTILES = {f"q{10 * tenth}": tenth / 10 for tenth in range(1, 10)}
KEYS = ["unique_id", "ds"]
# Whatever follows, such as an offset from UTC, is dropped.
LOCAL_TIME_LENGTH = len("2020-01-31 23:00:00")


@dataclass
class Task:
    file: str
    frequency: str
    horizon: int
    windows: int
    season: int
    """The lag of the changes that errors are scaled by."""
    known_drivers: list[str] = field(default_factory=list)
    holidays: str | None = None
    until: str | None = None
    """Later rows are ignored."""


class Window(NamedTuple):
    history: pd.DataFrame
    future: pd.DataFrame
    """The horizon's rows without y."""
    actuals: pd.DataFrame


class Scores(NamedTuple):
    quantile_loss: float
    """Twice the pinball loss at QUANTILES, over the series' mean absolute seasonal change."""
    rmsse: float
    coverage: float
    """The percentage of actuals from q10 to q90."""
    bias: float
    """The sum of errors as a percentage of the actuals' sizes. Positive is too high."""


def read_tasks(folder: Path) -> dict[str, Task]:
    return {name: Task(**fields) for name, fields in json.loads((folder / "tasks.json").read_text()).items()}


def rolling_windows(folder: Path, task: Task, earlier: bool) -> list[Window]:
    """The last horizons, oldest first, or with `earlier` as many before those."""
    rows = pd.read_csv(folder / task.file, dtype={"unique_id": str}, usecols=[*KEYS, "y", *task.known_drivers])
    rows["ds"] = pd.to_datetime(rows.ds.str[:LOCAL_TIME_LENGTH], format="ISO8601")
    if task.until:
        rows = rows[rows.ds <= task.until]
    rows = rows.sort_values(KEYS, ignore_index=True)
    period = rows.ds.rank(method="dense").astype(int) - 1
    span = task.windows * task.horizon
    end = period.max() + 1
    if earlier:
        end -= span
    return [_window(rows, period - start, task.horizon) for start in range(end - span, end, task.horizon)]


def _window(rows: pd.DataFrame, position: pd.Series, horizon: int) -> Window:
    """The horizon starts at position 0. A series takes part if it was observed in the horizon before."""
    is_recent = position.between(-horizon, -1) & rows.y.notna()
    takes_part = rows.unique_id.isin(rows.unique_id[is_recent])
    ahead = rows[takes_part & position.between(0, horizon - 1)]
    return Window(rows[takes_part & (position < 0)], ahead.drop(columns="y"), ahead.loc[ahead.y.notna(), [*KEYS, "y"]])


def score(windows: Sequence[Window], forecasts: Sequence[pd.DataFrame], season: int) -> Scores:
    """The means over the windows."""
    by_window = [_score_window(window, forecast, season) for window, forecast in zip(windows, forecasts, strict=True)]
    return Scores(*pd.DataFrame(by_window).mean())


def _score_window(window: Window, forecast: pd.DataFrame, season: int) -> Scores:
    """A series whose history never changes has no scale, and counts only in coverage and bias."""
    paired = window.actuals.merge(forecast, on=KEYS, how="left", validate="one_to_one").set_index("unique_id")
    unforecast = paired[["forecast", *QUANTILES]].isna().any(axis="columns")
    if unforecast.any():
        raise ValueError(f"{unforecast.sum()} actuals have no forecast, the first in {unforecast.idxmax()}")

    changes = window.history.set_index("unique_id").y.groupby(level=0).diff(season)
    absolute_scale = _mean_by_series(changes.abs()).replace(0, np.nan)
    squared_scale = _mean_by_series(changes**2).replace(0, np.nan)

    shortfall = paired[["y"]].to_numpy() - paired[list(QUANTILES)].to_numpy()
    pinball = shortfall * (np.array(list(QUANTILES.values())) - (shortfall < 0))
    quantile_loss = 2 * pinball.mean(axis=1) / absolute_scale.reindex(paired.index)
    error = paired.forecast - paired.y
    rmsse = np.sqrt(_mean_by_series(error**2) / squared_scale)
    is_covered = (paired.q10 <= paired.y) & (paired.y <= paired.q90)
    volume = paired.y.abs().sum() or np.nan
    return Scores(quantile_loss.mean(), rmsse.mean(), 100 * is_covered.mean(), 100 * error.sum() / volume)


def _mean_by_series(values: pd.Series) -> pd.Series:
    return values.groupby(level=0).mean()
