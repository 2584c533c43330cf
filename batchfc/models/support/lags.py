"""The table that the regression models learn from: a series' own lags, its drivers and the calendar."""

from collections.abc import Callable, Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from batchfc.models.base import InputKind, LocalModel, State
from batchfc.models.history import CannotFit, Drivers, History
from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Floats

from .seasonal import without_season
from .stationarity import differences_needed

Lag = Annotated[int, Field(ge=1, le=1000)]


def continue_driver(values: Floats, steps: int) -> tuple[Floats, Floats]:
    """A past-only driver followed by its own AR(1) forecast, and the variance of each value: 0 where it is known."""
    n, mean = len(values), values.mean()
    centred = values - mean
    before = centred[:-1] @ centred[:-1]
    # Kendall's (1954) correction of the bias toward zero keeps a random walk from drifting back to its mean.
    rho = min(max((centred[1:] @ centred[:-1] / before) * (1 + 3 / n) + 1 / n, 0), 1) if before > 0 else 0.0
    powers, shocks = rho ** np.arange(steps), centred[1:] - rho * centred[:-1]
    variance = np.cumsum(powers**2) * (shocks @ shocks / max(n - 1, 1))
    return np.r_[values, mean + centred[-1] * rho * powers], np.r_[np.zeros(n), variance]


def lagged(values: Floats, lag: int) -> Floats:
    return values[np.maximum(np.arange(len(values)) - lag, 0)]


def independent_columns(x: Floats) -> list[int]:
    """The columns that are neither constant nor a combination of earlier ones."""
    centred = x - x.mean(axis=0)
    gram, kept = centred.T @ centred, []
    floor = np.maximum(1e-9 * np.diag(gram), 1e-20 * (x * x).sum(axis=0))
    for j in range(x.shape[1]):
        if gram[j, j] > floor[j]:
            kept.append(j)
            gram = gram - np.outer(gram[:, j], gram[j] / gram[j, j])
    return kept


class LagModel(LocalModel):
    input_kind = InputKind.WITH_PAST_DRIVERS

    lags: Lag | Annotated[list[Lag], Field(min_length=1)] | None = None
    """How many of the series' own lags, or a list of them. Left out, they follow the season."""
    driver_lags: int = Field(default=3, ge=1, le=100)
    """Past-only drivers enter at lags 1 to this."""
    known_driver_lags: int = Field(default=0, ge=0, le=100)
    """Known drivers enter at lags 0 to this."""
    difference: bool | None = None
    """Model the changes, not the levels. Left out, a stationarity test decides."""

    def default_lags(self, frequency: Frequency) -> list[int]:
        return list(frequency.regression_lags)

    def needs_difference(self, y: Floats) -> bool:
        return differences_needed(y) > 0

    def layout(self, data: History, previous: State | None) -> State:
        data.require(8)
        if previous:
            return {key: previous[key] for key in ("lags", "differenced")}
        if self.lags is None:
            lags = [lag for lag in self.default_lags(data.frequency) if lag <= max(1, (len(data.y) - 4) * 0.6)]
        else:
            lags = list(range(1, self.lags + 1)) if isinstance(self.lags, int) else sorted(set(self.lags))
        differenced = self.needs_difference(without_season(data)) if self.difference is None else self.difference
        return {"lags": lags, "differenced": differenced}


class LagTable:
    """The target is the series as it happened, but its lags are free of the known drivers' effect.

    So last month's promotion does not echo, and a known driver's coefficient is its whole effect.
    """

    def __init__(self, model: LagModel, layout: State, data: History, calendar: Mapping[str, Floats] | None = None):
        n, self.data = len(data.y), data
        self.lags, self.differenced = np.array(layout["lags"]), layout["differenced"]
        self.drivers = data.drivers or Drivers({}, {}, np.zeros(n + data.horizon))
        shift = self.drivers.log_shift
        self.level = data.filled if shift is None else np.log(np.maximum(data.filled + shift, 1e-3 * data.scale))
        self.own = np.diff(self.level, prepend=self.level[0]) if self.differenced else self.level
        outside = dict(calendar or {})
        for name, values in self.drivers.known.items():
            for lag in range(model.known_driver_lags + 1):
                outside[f"{name} lag {lag}" if lag else name] = lagged(values, lag)
        for name, values in self.drivers.past.items():
            values = continue_driver(values, data.horizon)[0]
            values = np.diff(values, prepend=values[0]) if self.differenced else values
            outside |= {f"{name} lag {lag}": lagged(values, lag) for lag in range(1, model.driver_lags + 1)}
        self.names = [f"lag {lag}" for lag in self.lags] + list(outside)
        self.outside = np.column_stack([np.empty((n + data.horizon, 0)), *outside.values()])
        rows = np.arange(self.lags.max() + self.differenced, n)
        self.rows = rows[~np.isnan(data.y[rows])]
        if len(self.rows) < 4:
            raise CannotFit(f"{len(data.observed)} observations are too few for lag {self.lags.max()}")
        self.x = np.column_stack([self.own[self.rows[:, None] - self.lags], self.outside[self.rows]])
        self.target = self.own[self.rows] + self.drivers.effect[self.rows]

    def columns(self, names: list[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def until(self, period: int) -> int:
        """How many rows a model that was fitted up to this period has seen."""
        return max(int(np.searchsorted(self.rows, period - self.data.start, side="right")), 4)

    def recurse(self, names: list[str], predict: Callable[[Floats], float]) -> Floats:
        """Each prediction becomes a lag of the next."""
        n, columns = len(self.own), self.columns(names)
        own = np.r_[self.own, np.zeros(self.data.horizon)]
        # However unstable the fit, a step stays within reach of what the series has done.
        reach = np.ptp(self.own) * (1 + 3 * self.data.horizon / n)
        low, high = self.own.min() - reach, self.own.max() + reach
        for t in range(n, len(own)):
            row = np.concatenate([own[t - self.lags], self.outside[t]])
            own[t] = min(max(predict(row[columns]) - self.drivers.effect[t], low), high)
        path = self.level[-1] + np.cumsum(own[n:]) if self.differenced else own[n:]
        return path if self.drivers.log_shift is None else np.exp(path) - self.drivers.log_shift


class Standardised:
    """The usable columns of a table as z-scores, with the means and spreads that a state keeps."""

    def __init__(self, table: LagTable) -> None:
        # Drivers come before lags, so that it is a lag which gives way when rows are few.
        order = [*range(len(table.lags), len(table.names)), *range(len(table.lags))]
        kept = sorted([order[j] for j in independent_columns(table.x[:, order])][: max(1, len(table.rows) - 3)])
        x = table.x[:, kept]
        self.names, self.means, self.spreads = [table.names[j] for j in kept], x.mean(axis=0), x.std(axis=0)
        self.z = (x - self.means) / self.spreads
        self.centre = float(table.target.mean())
        self.target = table.target - self.centre

    def state(self) -> State:
        return {
            "regressors": self.names,
            "means": self.means.tolist(),
            "spreads": self.spreads.tolist(),
            "centre": self.centre,
        }


def standardise(state: State, x: Floats) -> Floats:
    return (x - np.array(state["means"])) / np.array(state["spreads"])
