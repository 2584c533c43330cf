"""A series' published forecast, with the history that leads up to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from batchfc.domain.limits import Limit
from batchfc.domain.series import PeriodSeries
from batchfc.domain.stock_outs import StockOuts, with_demand
from batchfc.periods.calendar import Calendar
from batchfc.store import external, forecasts, history, series
from batchfc.store.tables import BANDS
from batchfc.store.vintages import Vintage
from batchfc.util.arrays import Floats, Ints, starts_of
from batchfc.util.packing import from_json

from .alerts import AlertView
from .current import CurrentForecast
from .limits import series_limits
from .names import period_labels
from .outlook import Outlook, outlooks
from .overview import taking_turns

# How much history comes with a forecast: the more of these.
HISTORY_PERIODS = 400
HISTORY_HORIZONS = 2
MAX_LEADING_SERIES = 12


class Override(NamedTuple):
    period: int
    forecast: float
    before: float
    """What the models gave."""
    reason: str


class Step(NamedTuple):
    period: str
    forecast: float
    override: Override | None


@dataclass(frozen=True)
class SeriesForecast:
    dataset: str
    key: int
    name: str
    label: str
    calendar: Calendar
    history: PeriodSeries
    """As it was recorded. Its last period is the one that the forecast starts from, which for a launch is a gap."""
    periods: Ints
    """Those that are forecast. Days and hours that never have rows are skipped, and a retired series has none."""
    columns: Mapping[str, Floats]
    """For those periods: `forecast`, and each bound and quantile by its name in the exports."""
    overrides: Sequence[Override] = ()
    excluded: Sequence[int] = ()
    """The periods of the history that are left out of fitting."""
    out_of_stock: Mapping[int, float] = field(default_factory=dict)
    """For each such period of the history, the estimated demand, or NaN if the sales say nothing of it."""
    limits: Sequence[Limit] = ()
    external: Mapping[str, PeriodSeries] = field(default_factory=dict)
    """By name, the external forecasts that have it, from after the cutoff."""
    outlook: Sequence[Outlook] = ()
    alerts: Sequence[AlertView] = ()
    """Open and not muted."""

    @property
    def cutoff(self) -> str:
        return self.calendar.name(self.history.last)

    def actual(self, period: int) -> float:
        return float(self.history.between(period, period)[0])

    @cached_property
    def steps(self) -> list[Step]:
        overrides = {override.period: override for override in self.overrides}
        labels = period_labels(self.calendar, self.periods)
        rows = zip(self.periods.tolist(), labels, self.columns["forecast"].tolist(), strict=True)
        return [Step(label, forecast, overrides.get(period)) for period, label, forecast in rows]

    @property
    def statistical(self) -> Floats:
        """The forecast before overrides, for every step. One that is skipped is 0."""
        first = self.history.last + 1
        values = np.zeros(self.periods[-1] - first + 1)
        values[self.periods - first] = self.columns["forecast"]
        for override in self.overrides:
            values[override.period - first] = override.before
        return values


class _Path(NamedTuple):
    origin: int
    steps: Ints
    columns: dict[str, Floats]


def history_length(current: CurrentForecast) -> int:
    return max(HISTORY_PERIODS, HISTORY_HORIZONS * current.vintage.steps)


def series_forecasts(current: CurrentForecast, keys: Sequence[int]) -> list[SeriesForecast]:
    """In the order of `keys`."""
    actuals = series.complete(current.connection, keys)
    rows = forecasts.published(current.connection, [current.vintage.id], keys)
    paths = _paths(rows) if rows else {}
    overrides = read_overrides(current, [current.vintage], rows)
    years = outlooks(current, keys, actuals)
    # A total is not marked, as one of its parts nearly always is out of stock.
    stock_outs = current.panel.read_stock_outs([key for key in keys if not current.infos[key].is_total])
    limits = series_limits(current.settings, (current.infos[key].name for key in keys))
    first_ahead = current.vintage.cutoff + 1
    theirs = _external_paths(current, keys, range(first_ahead, first_ahead + current.vintage.steps))
    found = []
    for key in keys:
        info = current.infos[key]
        origin, steps, columns = paths.get(key) or _Path(info.last, np.empty(0, dtype=int), {})
        sales = _history(current, actuals.get(key) or PeriodSeries(info.first, np.empty(0)), origin)
        is_excluded = current.panel.excluded.mask(info.name, sales.first, len(sales.values))
        forecast = SeriesForecast(
            dataset=current.view.name,
            key=key,
            name=info.name,
            label=current.view.label(info.name),
            calendar=current.calendar,
            history=sales,
            periods=origin + steps,
            columns=columns,
            overrides=overrides.get(key, []),
            excluded=[] if is_excluded is None else (sales.first + np.flatnonzero(is_excluded)).tolist(),
            out_of_stock=_demand_by_period(sales, stock_outs[key]) if key in stock_outs else {},
            limits=limits[info.name],
            external=theirs[key],
            outlook=years[key],
            alerts=current.alerts.get(key, []),
        )
        found.append(forecast)
    return found


def leading_forecasts(currents: Sequence[CurrentForecast]) -> list[SeriesForecast]:
    """The few that a mail shows: those with alerts, then the largest, with the datasets taking turns."""
    by_dataset = [series_forecasts(current, current.by_priority[:MAX_LEADING_SERIES]) for current in currents]
    standing = [forecast for forecast in taking_turns(by_dataset) if forecast.columns]
    alerted_first = sorted(standing, key=lambda forecast: not forecast.alerts)
    return alerted_first[:MAX_LEADING_SERIES]


def read_overrides(
    current: CurrentForecast, vintages: Sequence[Vintage], rows: Sequence[Any]
) -> dict[int, list[Override]]:
    """Those among these vintages' published rows, by series. Of several for one period, the last counts."""
    by_id = {vintage.id: vintage for vintage in vintages}
    overridden: dict[int, list[Any]] = {}
    for row in rows:
        if row.reason is not None:
            overridden.setdefault(row.issue_id, []).append(row)
    by_series: dict[int, dict[int, Override]] = {}
    for vintage_id, of_vintage in sorted(overridden.items()):
        keys = sorted({row.series_id for row in of_vintage})
        for batch in history.batches(current.connection, [by_id[vintage_id]], keys):
            statistical = dict(zip(batch.keys.tolist(), batch.statistical.tolist(), strict=True))
            for row in of_vintage:
                before = statistical[row.series_id][row.step - 1]
                override = Override(row.origin + row.step, row.forecast, before, row.reason)
                by_series.setdefault(row.series_id, {})[override.period] = override
    return {key: sorted(by_period.values()) for key, by_period in by_series.items()}


def _paths(rows: Sequence[Any]) -> dict[int, _Path]:
    """By series, from one vintage's published rows."""
    stored = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
    columns = {name: np.array(stored[name], dtype=float) for name in ("forecast", *BANDS)}
    if rows[0].other_levels:
        others = [from_json(text) for text in stored["other_levels"]]
        columns |= {name: np.array([row[name] for row in others], dtype=float) for name in others[0]}
    steps = np.array(stored["step"])
    starts = np.flatnonzero(starts_of(np.array(stored["series_id"]))).tolist()
    paths = {}
    for start, end in pairwise([*starts, len(rows)]):
        of_series = {name: values[start:end] for name, values in columns.items()}
        paths[stored["series_id"][start]] = _Path(stored["origin"][start], steps[start:end], of_series)
    return paths


def _history(current: CurrentForecast, actuals: PeriodSeries, origin: int) -> PeriodSeries:
    first = min(max(actuals.first, origin - history_length(current) + 1), origin)
    return PeriodSeries(first, actuals.between(first, origin))


def _demand_by_period(sales: PeriodSeries, stock_outs: StockOuts) -> dict[int, float]:
    demand, is_unknown = with_demand(sales.values, sales.first, stock_outs)
    known = np.where(is_unknown, np.nan, demand)
    periods = [period for period in stock_outs["period"].tolist() if sales.first <= period <= sales.last]
    return {period: float(known[period - sales.first]) for period in periods}


def _external_paths(
    current: CurrentForecast, keys: Sequence[int], periods: range
) -> dict[int, dict[str, PeriodSeries]]:
    """By series and external forecast: for each of these periods, the newest version that has it."""
    by_key: dict[int, dict[str, PeriodSeries]] = {key: {} for key in keys}
    for model in current.settings.external_forecasts:
        versions = external.recent(current.connection, current.dataset.id, model, covering=periods)
        table = external.table(current.connection, versions, keys, periods)
        for row in np.flatnonzero(np.isfinite(table).any(axis=1)).tolist():
            by_key[keys[row]][model] = PeriodSeries(periods.start, table[row])
    return by_key
