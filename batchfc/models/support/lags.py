"""The table that the regression models learn from: a series' own lags, its drivers and the calendar."""

from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from batchfc.models.base import InputKind, LocalModel, State
from batchfc.models.history import CannotFit, Drivers, History
from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Floats

from .seasonal import without_season
from .stationarity import differences_needed

Lag = Annotated[int, Field(ge=1, le=1000)]

MIN_OBSERVATIONS = 8
MIN_ROWS = 4
# How many more rows than regressors a regression keeps.
MIN_SPARE_ROWS = 3
# Each lag costs a row, so default lags reach back over at most this share of the series.
MAX_LAG_SHARE = 0.6
# A forecast may leave the series' range by that range, and by this many more for each history's length of horizon.
MAX_RANGES_PER_HISTORY = 3


class ContinuedDriver(NamedTuple):
    values: Floats
    variances: Floats
    """0 where the value is known."""


def continue_driver(values: Floats, steps: int) -> ContinuedDriver:
    """A past-only driver followed by its own AR(1) forecast."""
    n = len(values)
    mean = values.mean()
    centred = values - mean
    rho = _ar1_coefficient(centred)
    powers = rho ** np.arange(steps)
    forecast = mean + centred[-1] * rho * powers
    shocks = centred[1:] - rho * centred[:-1]
    shock_variance = shocks @ shocks / max(n - 1, 1)
    variances = np.cumsum(powers**2) * shock_variance
    return ContinuedDriver(np.concatenate([values, forecast]), np.concatenate([np.zeros(n), variances]))


def _ar1_coefficient(centred: Floats) -> float:
    n = len(centred)
    squares = centred[:-1] @ centred[:-1]
    if not squares > 0:
        return 0.0
    slope = float(centred[1:] @ centred[:-1] / squares)
    # Kendall's (1954) correction of the bias toward zero keeps a random walk from drifting back to its mean.
    corrected = slope * (1 + 3 / n) + 1 / n
    return min(max(corrected, 0), 1)


def lagged(values: Floats, lag: int) -> Floats:
    """The values `lag` periods earlier. The first stands in for those before it."""
    return np.concatenate([np.full(lag, values[0]), values])[: len(values)]


def independent_columns(x: Floats) -> list[int]:
    """The columns that are neither constant nor a combination of earlier ones."""
    centred = x - x.mean(axis=0)
    gram = centred.T @ centred
    rounding_noise = np.maximum(1e-9 * np.diag(gram), 1e-20 * (x * x).sum(axis=0))
    kept = []
    for j in range(x.shape[1]):
        if gram[j, j] > rounding_noise[j]:
            kept.append(j)
            # What this column explains is swept out of the others.
            gram = gram - np.outer(gram[:, j], gram[j] / gram[j, j])
    return kept


class LagModel(LocalModel):
    """The settings that all regressions on a `LagTable` share."""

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
        """The part of a state that shapes its table: the lags, and whether the series is differenced."""
        data.require(MIN_OBSERVATIONS)
        if previous:
            return {"lags": previous["lags"], "differenced": previous["differenced"]}
        differenced = self.difference
        if differenced is None:
            differenced = self.needs_difference(without_season(data))
        return {"lags": self._chosen_lags(data), "differenced": differenced}

    def _chosen_lags(self, data: History) -> list[int]:
        if self.lags is None:
            longest = max(1, (len(data.y) - MIN_ROWS) * MAX_LAG_SHARE)
            return [lag for lag in self.default_lags(data.frequency) if lag <= longest]
        if isinstance(self.lags, int):
            return list(range(1, self.lags + 1))
        return sorted(set(self.lags))


class LagTable:
    """Regressors `x` and a `target`, with a row for each observed period that has all its lags.

    The target is the series as it happened, but its lags are free of the known drivers' effect. So last month's
    promotion does not echo, and a known driver's coefficient is its whole effect.
    """

    def __init__(self, model: LagModel, layout: State, data: History, calendar: Mapping[str, Floats] | None = None):
        n = len(data.y)
        self.data = data
        self.lags = np.array(layout["lags"])
        self.differenced = layout["differenced"]
        self.drivers = data.drivers or Drivers(known={}, past={}, effect=np.zeros(n + data.horizon))

        self.level = data.filled
        if self.drivers.log_shift is not None:
            self.level = np.log(np.maximum(data.filled + self.drivers.log_shift, 1e-3 * data.scale))
        self.series = self._as_modelled(self.level)

        exogenous = {**(calendar or {}), **self._driver_columns(model)}
        self.names = [f"lag {lag}" for lag in self.lags] + list(exogenous)
        no_columns = np.empty((n + data.horizon, 0))
        self.exogenous = np.column_stack([no_columns, *exogenous.values()])

        rows = np.arange(self.lags.max() + self.differenced, n)
        self.rows = rows[~np.isnan(data.y[rows])]
        if len(self.rows) < MIN_ROWS:
            raise CannotFit(f"{len(data.observed)} observations are too few for lag {self.lags.max()}")
        lag_columns = self.series[self.rows[:, None] - self.lags]
        self.x = np.column_stack([lag_columns, self.exogenous[self.rows]])
        self.target = self.series[self.rows] + self.drivers.effect[self.rows]

    def _as_modelled(self, values: Floats) -> Floats:
        return np.diff(values, prepend=values[0]) if self.differenced else values

    def _driver_columns(self, model: LagModel) -> dict[str, Floats]:
        columns = {}
        for name, values in self.drivers.known.items():
            for lag in range(model.known_driver_lags + 1):
                columns[f"{name} lag {lag}" if lag else name] = lagged(values, lag)
        for name, values in self.drivers.past.items():
            continued = self._as_modelled(continue_driver(values, self.data.horizon).values)
            for lag in range(1, model.driver_lags + 1):
                columns[f"{name} lag {lag}"] = lagged(continued, lag)
        return columns

    def columns(self, names: list[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def rows_until(self, period: int) -> int:
        """How many rows a model that was fitted up to this period has seen."""
        count = int(np.searchsorted(self.rows, period - self.data.start, side="right"))
        return max(count, MIN_ROWS)

    def recurse(self, names: list[str], predict: Callable[[Floats], float]) -> Floats:
        """Forecasts from a function of the named regressors. Each prediction becomes a lag of the next."""
        n = len(self.series)
        columns = self.columns(names)
        # However unstable the fit, a step stays within reach of what the series has done.
        reach = np.ptp(self.series) * (1 + MAX_RANGES_PER_HISTORY * self.data.horizon / n)
        low = self.series.min() - reach
        high = self.series.max() + reach

        extended = np.concatenate([self.series, np.zeros(self.data.horizon)])
        for t in range(n, len(extended)):
            row = np.concatenate([extended[t - self.lags], self.exogenous[t]])
            value = predict(row[columns]) - self.drivers.effect[t]
            extended[t] = min(max(value, low), high)

        path = extended[n:]
        if self.differenced:
            path = self.level[-1] + np.cumsum(path)
        if self.drivers.log_shift is not None:
            path = np.exp(path) - self.drivers.log_shift
        return path


class Standardised:
    """The usable columns of a table as z-scores, with the means and spreads that a state keeps."""

    def __init__(self, table: LagTable) -> None:
        kept = _usable_columns(table)
        x = table.x[:, kept]
        self.names = [table.names[j] for j in kept]
        self.means = x.mean(axis=0)
        self.spreads = x.std(axis=0)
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

    def by_name(self, values: Floats) -> State:
        """Labels a value for each regressor."""
        return dict(zip(self.names, values.tolist(), strict=True))


def _usable_columns(table: LagTable) -> list[int]:
    lag_columns = range(len(table.lags))
    exogenous_columns = range(len(table.lags), len(table.names))
    # Drivers come before lags, so that it is a lag which gives way when rows are few.
    by_priority = [*exogenous_columns, *lag_columns]
    independent = [by_priority[j] for j in independent_columns(table.x[:, by_priority])]
    max_columns = max(1, len(table.rows) - MIN_SPARE_ROWS)
    return sorted(independent[:max_columns])


def standardise(state: State, x: Floats) -> Floats:
    """Regressors as z-scores, by the means and spreads at the time of the fit."""
    return (x - np.array(state["means"])) / np.array(state["spreads"])
