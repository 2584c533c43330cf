"""The tables that a series' charts and its table of numbers are drawn from."""

import math
from collections.abc import Mapping

import numpy as np

from batchfc.util.arrays import Bools, Floats
from batchfc.util.wording import number
from batchfc.views.forecast import Override, SeriesForecast
from batchfc.views.track_record import TrackRecord

from .chart_tables import Piece, Tables

# Of a series' largest forecast. Its numbers are rounded to as many decimals, which keeps the report small.
SIGNIFICANT_DIGITS = 7
# For a series whose forecast is zero, or that has none.
MAX_DECIMALS = 15
# As a multiple of a series' largest value. A limit that is further off would flatten its chart.
MAX_LIMIT_DRAWN = 5


class Rounding:
    """Makes lists of a series' numbers."""

    def __init__(self, forecast: SeriesForecast) -> None:
        largest = float(np.abs(forecast.columns["forecast"]).max()) if forecast.columns else 0.0
        self._decimals = MAX_DECIMALS
        if largest > 0:
            self._decimals = min(max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(largest)), 0), MAX_DECIMALS)

    def __call__(self, values: Floats) -> list[float]:
        return values.round(self._decimals).tolist()


def forecast_tables(forecast: SeriesForecast, rounded: Rounding) -> Tables:
    history = forecast.history
    tables: Tables = {}
    is_gap = np.isnan(history.values)
    if not is_gap.all():
        tables["history"] = [{"first": history.first, "columns": {"y": history.values.tolist()}}]
    if alone := _between_gaps(is_gap):
        tables["alone"] = [_actuals_at(forecast, [history.first + position for position in alone])]
    if forecast.excluded:
        tables["excluded"] = [{"periods": list(forecast.excluded), "columns": {}}]
    if forecast.columns:
        # The line and the bands start from the last actual, so that they join the history.
        start = dict.fromkeys(forecast.columns, history.values[-1:].tolist()) | {"is_actual": [True]}
        columns = {name: rounded(values) for name, values in forecast.columns.items()}
        tables["forecast"] = [
            {"first": history.last, "columns": start},
            {"periods": forecast.periods.tolist(), "columns": columns},
        ]
    if forecast.overrides:
        tables["overrides"] = [_overrides_piece(list(forecast.overrides))]
    if forecast.out_of_stock:
        tables |= _stock_out_tables(forecast, rounded)
    if forecast.columns and forecast.external:
        tables["external"] = [_external_piece(forecast, name, rounded) for name in forecast.external]
    if limits := _limit_pieces(forecast):
        tables["limits"] = limits
    return tables


def _stock_out_tables(forecast: SeriesForecast, rounded: Rounding) -> Tables:
    tables: Tables = {"out_of_stock": [{"periods": list(forecast.out_of_stock), "columns": {}}]}
    estimated = {period: demand for period, demand in forecast.out_of_stock.items() if math.isfinite(demand)}
    if estimated:
        piece = _actuals_at(forecast, list(estimated))
        piece["columns"]["demand"] = rounded(np.array(list(estimated.values())))
        tables["demand"] = [piece]
    return tables


def _external_piece(forecast: SeriesForecast, name: str, rounded: Rounding) -> Piece:
    """For the periods of our forecast."""
    first = int(forecast.periods[0])
    values = forecast.external[name].between(first, int(forecast.periods[-1]))[forecast.periods - first]
    return {"periods": forecast.periods.tolist(), "line": name, "columns": {"value": rounded(values)}}


def _limit_pieces(forecast: SeriesForecast) -> list[Piece]:
    """Each is dated at the origin, which a chart shows whatever its span."""
    if not forecast.limits:
        return []
    largest = np.nanmax(np.abs(np.concatenate([forecast.history.values, *forecast.columns.values()])), initial=0)
    titles = {
        limit.value: f"{'Upper' if limit.is_upper else 'Lower'} limit {number(limit.value)}"
        for limit in forecast.limits
        if abs(limit.value) <= MAX_LIMIT_DRAWN * largest
    }
    origin = forecast.history.last
    return [{"periods": [origin], "line": title, "columns": {"limit": [value]}} for value, title in titles.items()]


def record_tables(record: TrackRecord, rounded: Rounding) -> Tables:
    tables: Tables = {}
    for is_live, path in record.earlier:
        piece: Piece = {"first": path.first, "columns": {"forecast": rounded(path.values)}}
        tables.setdefault("earlier_live" if is_live else "earlier_backtest", []).append(piece)
    errors = record.errors
    if len(errors.periods):
        flags = errors.is_live.astype(int).tolist()
        columns = {"error": rounded(errors.values), "limit": rounded(errors.limits), "is_live": flags}
        tables["errors"] = [{"periods": errors.periods.tolist(), "columns": columns}]
    return tables


def outlier_tables(forecast: SeriesForecast, outliers: list[int]) -> Tables:
    shown = [period for period in outliers if math.isfinite(forecast.actual(period))]
    return {"outliers": [_actuals_at(forecast, shown)]} if shown else {}


def contribution_tables(forecast: SeriesForecast, contributions: Mapping[str, Floats], rounded: Rounding) -> Tables:
    """`contributions` are for the forecast's periods."""
    pieces: list[Piece] = [
        {"periods": forecast.periods.tolist(), "line": name, "columns": {"value": rounded(values)}}
        for name, values in contributions.items()
    ]
    return {"contributions": pieces} if pieces else {}


def _between_gaps(is_gap: Bools) -> list[int]:
    """The positions of the values that are part of no line."""
    is_alone = ~is_gap
    is_alone[1:] &= is_gap[:-1]
    is_alone[:-1] &= is_gap[1:]
    return is_alone.nonzero()[0].tolist()


def _actuals_at(forecast: SeriesForecast, periods: list[int]) -> Piece:
    values = forecast.history.values[np.array(periods) - forecast.history.first]
    return {"periods": periods, "columns": {"y": values.tolist()}}


def _overrides_piece(overrides: list[Override]) -> Piece:
    periods, values, before, reasons = map(list, zip(*overrides, strict=True))
    return {"periods": periods, "columns": {"forecast": values, "before": before, "reason": reasons}}
