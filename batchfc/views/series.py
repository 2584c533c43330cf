"""All that is known of a series: its forecast, how earlier ones fared, and why it changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.alerts import LIMITS, MIN_WATCHED_PERIODS, amounts_by_cause
from batchfc.domain.batch import ForecastBatch, without_superseded
from batchfc.domain.fits import SeriesFit
from batchfc.domain.names import LIVE
from batchfc.domain.series import PeriodSeries
from batchfc.domain.states import ValueAdded
from batchfc.evaluation.one_step import OneStep
from batchfc.store import forecasts, history, series, vintages
from batchfc.store.bulk import batches
from batchfc.store.vintages import Vintage
from batchfc.util.arrays import Bools, Floats, Ints

from . import accuracy
from .accuracy import Accuracy
from .alerts import AlertView, newest_alerts
from .current import CurrentForecast
from .forecast import SeriesForecast, series_forecasts
from .hierarchy import DrillDown, Hierarchy, Parent

# Bounds the memory that a dataset's pages take, however many there are.
SERIES_PER_READ = 100
MAX_EARLIER_FORECASTS = 8
MAX_PAST_ALERTS = 10


class NamedSeries(NamedTuple):
    key: int
    name: str


class Errors(NamedTuple):
    """Actual less the forecast just before it, for each recent period that has both."""

    periods: Ints
    values: Floats
    limits: Floats
    """The size beyond which an error is a sudden miss. NaN while the series is too short to judge."""
    is_live: Bools


class EarlierForecast(NamedTuple):
    is_live: bool
    path: PeriodSeries
    """It starts with the actual that it was made from."""


class Change(NamedTuple):
    """In the total over the periods that the forecast shares with the one before."""

    periods: int
    earlier: float
    total: float
    by_cause: dict[str, float]


@dataclass(frozen=True)
class SeriesView:
    forecast: SeriesForecast
    recent: PeriodSeries
    """The actuals that `errors` and `earlier` are judged by."""
    errors: Errors | None
    earlier: list[EarlierForecast]
    change: Change | None
    accuracy: dict[str, list[Accuracy]]
    value_added: ValueAdded | None
    past_alerts: list[AlertView]
    """Resolved or muted."""
    parent: Parent | None
    drill_down: DrillDown | None
    fit: SeriesFit | None
    packed_window: bytes | None
    """The training window that `fit` was made from."""

    @property
    def statistical(self) -> Floats:
        """The forecast before overrides, as far as that is still stored."""
        steps = self.forecast.steps
        values = np.zeros(steps[-1].number)
        for step in steps:
            values[step.number - 1] = step.forecast if step.statistical is None else step.statistical
        return values


def find_series(connection: Connection, dataset: str, typed_name: str) -> NamedSeries:
    """The series that a user means, with its name as it is stored."""
    key = series.key_of(connection, dataset, typed_name)
    return NamedSeries(key, series.name_of(connection, key))


def series_views(current: CurrentForecast, keys: Sequence[int]) -> Iterator[SeriesView]:
    """They are read a few at a time, as they are asked for."""
    cutoff = current.vintage.cutoff
    first = cutoff - max(current.settings.window, MIN_WATCHED_PERIODS) + 1
    earlier = vintages.reaching(current.connection, current.track, first, cutoff)
    hierarchy = Hierarchy(current)
    for some_keys in batches(keys, SERIES_PER_READ):
        yield from _read_together(current, some_keys, first, earlier, hierarchy)


def _read_together(
    current: CurrentForecast, keys: Sequence[int], first: int, earlier: Sequence[Vintage], hierarchy: Hierarchy
) -> Iterator[SeriesView]:
    connection = current.connection
    actuals = current.panel.actuals([current.infos[key] for key in keys], first, current.vintage.cutoff)
    earlier_batches = without_superseded(history.batches(connection, earlier, keys))
    one_step = OneStep(earlier_batches, actuals)
    current_batches = history.batches(connection, [current.vintage], keys)
    fits = forecasts.fits(connection, current.vintage.id, keys)
    windows = forecasts.inputs_seen(connection, current.track.id, keys)
    for forecast in series_forecasts(current, keys):
        key = forecast.key
        row = actuals.row_of[key]
        recent = PeriodSeries(first, actuals.values[row])
        past_alerts = _past_alerts(current, key)
        for batch in current_batches:
            _add_statistical(forecast, batch)
        yield SeriesView(
            forecast=forecast,
            recent=recent,
            errors=_errors(one_step, row, first, LIMITS[current.settings.sensitivity].miss),
            earlier=_earlier_forecasts(earlier_batches, key, recent, current.vintage.steps),
            change=_change(current.changes.get(key)),
            accuracy=accuracy.over_all_steps(connection, current.dataset, key),
            value_added=current.track.monitor_state.value_added.get(forecast.name),
            past_alerts=past_alerts,
            parent=hierarchy.parent_of(forecast.name),
            drill_down=hierarchy.drill_down(forecast.name, [*forecast.alerts, *past_alerts]),
            fit=fits.get(key),
            packed_window=windows.get(key),
        )


def _add_statistical(forecast: SeriesForecast, batch: ForecastBatch) -> None:
    values = batch.statistical[batch.keys == forecast.key].ravel().tolist()
    # The batch has as many steps as its longest series.
    for step in forecast.steps if values else ():
        step.statistical = values[step.number - 1]


def _errors(one_step: OneStep, row: int, first: int, miss_limit: float) -> Errors | None:
    checked = np.flatnonzero(np.isfinite(one_step.error[row]))
    if not len(checked):
        return None
    return Errors(
        periods=first + checked,
        values=one_step.error[row, checked],
        limits=miss_limit * one_step.scale[row, checked],
        is_live=one_step.live[row, checked] > 0,
    )


def _earlier_forecasts(
    earlier_batches: Sequence[ForecastBatch], key: int, recent: PeriodSeries, horizon: int
) -> list[EarlierForecast]:
    """A few at even distances, the newest first. Those that only checked one step make no path worth showing."""
    min_steps = min(horizon, 2)
    candidates = [batch for batch in earlier_batches if batch.steps >= min_steps and key in batch.keys]
    stride = max(1, math.ceil(len(candidates) / MAX_EARLIER_FORECASTS))
    chosen = []
    for batch in candidates[::-stride]:
        row = batch.keys.tolist().index(key)
        origin = int(batch.origins[row])
        values = np.concatenate([recent.between(origin, origin), batch.published[row]])
        chosen.append(EarlierForecast(batch.kind == LIVE, PeriodSeries(origin, values)))
    return chosen


def _change(row: Any) -> Change | None:
    if row is None:
        return None
    by_cause = {label.capitalize(): amount for label, amount in amounts_by_cause(row).items()}
    return Change(row.period_count, row.earlier, row.total, by_cause)


def _past_alerts(current: CurrentForecast, key: int) -> list[AlertView]:
    newest = newest_alerts(
        current.connection, current.dataset, current.now, MAX_PAST_ALERTS, series_id=key, kind=current.track.kind
    )
    return [alert for alert in newest if alert.is_quiet]
