"""The charts of a series: its forecast, its earlier forecasts and their errors, and what its drivers add."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.series import PeriodSeries
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAY, Frequency
from batchfc.util.arrays import Floats, Ints
from batchfc.views.forecast import SeriesForecast
from batchfc.views.series import EarlierForecast, Errors

from . import vega
from .vega import BLUE, GREY, INK, LIGHT_GREY, ORANGE, RED, SOLID, Spec

BOUND_FIELDS = {"lo80": "lo_80", "hi80": "hi_80", "lo95": "lo_95", "hi95": "hi_95"}
"""The step's bound that each field of a chart's row holds."""
# How much history the forecast's chart shows until its slider is moved: the most of these.
HORIZONS_SHOWN = 4
SEASONS_SHOWN = 3
MIN_PERIODS_SHOWN = 20
MIN_SLIDER_PERIODS = 8
MAX_PERIODS_WITHOUT_SLIDER = 12
LIVE_LABEL = "Live forecast"
BACKTEST_LABEL = "Backtest"


def forecast_chart(forecast: SeriesForecast) -> Spec:
    """Its rows have `age`, the periods before the cutoff, and either the actual `y` or `f` with its bounds."""
    rows = _history_rows(forecast) + _step_rows(forecast)
    is_recent = {"filter": "datum.age < shown"}
    strips = f"shown + {forecast.steps[-1].number}"
    past_tips = vega.tooltips(when="Period", y="Actual")
    future_tips = vega.tooltips(
        when="Period", f="Forecast", lo80="80% from", hi80="80% to", lo95="95% from", hi95="95% to"
    )
    layers = [
        vega.band("lo95", "hi95", opacity=0.11),
        vega.band("lo80", "hi80", opacity=0.19),
        vega.line("y", INK),
        *vega.dots(rows, "y", "alone", INK),
        vega.line("f", BLUE, strokeDash=[6, 3], strokeWidth=2.2),
        *vega.dots(rows, "f", "override", ORANGE, shape="diamond", size=90),
        vega.hover("past", strips, past_tips, "isValid(datum.y)"),
        vega.hover("future", strips, future_tips, "datum.age < 0"),
    ]
    if forecast.excluded:
        layers.insert(0, _exclusions_layer(forecast, is_recent))
    shown = _shown_param(forecast.calendar.frequency, len(forecast.history.values), forecast.steps[-1].number)
    return vega.chart(layers, height=300, data={"values": rows}, transform=[is_recent], params=[shown])


def _history_rows(forecast: SeriesForecast) -> list[Spec]:
    history = forecast.history
    periods = _periods(history)
    # A value between two gaps is part of no line, so it gets a dot.
    gap_before = np.isnan(history.between(history.first - 1, history.last - 1))
    gap_after = np.isnan(history.between(history.first + 1, history.last + 1))
    rows = vega.timed(
        forecast.calendar, periods, y=history.values, age=history.last - periods, alone=gap_before & gap_after
    )
    # The forecast's line and bands start from the last actual, so that they join the history.
    last_row = rows[-1]
    last_row |= dict.fromkeys(["f", *BOUND_FIELDS], last_row["y"])
    return rows


def _step_rows(forecast: SeriesForecast) -> list[Spec]:
    steps = forecast.steps
    ahead = np.array([step.number for step in steps])
    bounds = {field: np.array([step.bounds[name] for step in steps]) for field, name in BOUND_FIELDS.items()}
    return vega.timed(
        forecast.calendar,
        forecast.history.last + ahead,
        age=-ahead,
        override=[step.reason is not None for step in steps],
        f=np.array([step.forecast for step in steps]),
        **bounds,
    )


def _exclusions_layer(forecast: SeriesForecast, is_recent: Spec) -> Spec:
    calendar = forecast.calendar
    # A period is drawn at its start, so its shade begins half a period before.
    half_a_period = int(0.5 * 365.25 * DAY * 1000 / calendar.frequency.per_year)
    rows = []
    for span in forecast.excluded:
        start, end = vega.milliseconds(calendar, [span.first, span.last + 1])
        rows.append({"t": start - half_a_period, "t2": end - half_a_period, "age": forecast.history.last - span.last})
    return {
        "data": {"values": rows},
        "transform": [is_recent],
        "mark": {"type": "rect", "color": GREY, "opacity": 0.16},
        "encoding": {"x": vega.time_axis(), "x2": {"field": "t2"}},
    }


def _shown_param(frequency: Frequency, history_length: int, horizon: int) -> Spec:
    """How many periods of history are shown, with a slider to change that."""
    wanted = max(HORIZONS_SHOWN * horizon, SEASONS_SHOWN * frequency.season, frequency.long_season, MIN_PERIODS_SHOWN)
    param: Spec = {"name": "shown", "value": min(wanted, history_length)}
    if history_length > MAX_PERIODS_WITHOUT_SLIDER:
        label = f"{frequency.noun.capitalize()}s of history "
        param["bind"] = {"input": "range", "min": MIN_SLIDER_PERIODS, "max": history_length, "step": 1, "name": label}
    return param


def earlier_chart(calendar: Calendar, actuals: PeriodSeries, earlier: Sequence[EarlierForecast]) -> Spec | None:
    """Earlier forecasts laid over the actuals, as far as those reach."""
    rows = []
    for is_live, path in earlier:
        periods = _periods(path)
        shown = (periods >= actuals.first) & (periods <= actuals.last) & np.isfinite(path.values)
        labels = {"line": calendar.name(path.first), "kind": LIVE_LABEL if is_live else BACKTEST_LABEL}
        rows += [row | labels for row in vega.timed(calendar, periods[shown], f=path.values[shown])]
    if not rows:
        return None
    kinds = [LIVE_LABEL, BACKTEST_LABEL]
    paths = vega.line("f", ORANGE, strokeWidth=1.2, opacity=0.85)
    paths["data"] = {"values": rows}
    paths["encoding"] |= {
        "detail": {"field": "line"},
        "color": {"field": "kind", "scale": {"domain": kinds, "range": [BLUE, ORANGE]}},
        "strokeDash": {"field": "kind", "scale": {"domain": kinds, "range": [SOLID, [3, 3]]}},
        "tooltip": vega.tooltips(line="Made from", when="Period", f="Forecast"),
    }
    actual_rows = vega.timed(calendar, _periods(actuals), y=actuals.values)
    return vega.chart([paths, vega.line("y", INK, strokeWidth=2.2)], height=220, data={"values": actual_rows})


def error_chart(calendar: Calendar, errors: Errors) -> Spec:
    """One-step errors between the limits that would raise an alert."""
    missed = np.abs(errors.values) > errors.limits
    rows = vega.timed(
        calendar,
        errors.periods,
        error=errors.values,
        low=-errors.limits,
        high=errors.limits,
        live=errors.is_live & ~missed,
        backtest=~errors.is_live & ~missed,
        missed=missed,
    )
    zero = {"mark": {"type": "rule", "color": LIGHT_GREY}, "encoding": {"y": {"datum": 0}}}
    stems = {
        "mark": {"type": "rule", "color": GREY},
        "encoding": {"x": vega.time_axis(), "y": vega.value_axis("error"), "y2": {"datum": 0}},
    }
    tips = vega.tooltips(when="Period", error="Actual − forecast", high="Alert limit ±")
    layers = [
        zero,
        vega.line("low", RED, strokeDash=[4, 3], strokeWidth=1),
        vega.line("high", RED, strokeDash=[4, 3], strokeWidth=1),
        stems,
        *vega.dots(rows, "error", "live", BLUE, size=45),
        *vega.dots(rows, "error", "backtest", ORANGE, size=35, filled=False, fill="white"),
        *vega.dots(rows, "error", "missed", RED, shape="triangle-up", size=110),
        vega.hover("period", str(len(rows)), tips),
    ]
    return vega.chart(layers, height=220, data={"values": rows})


def contribution_chart(forecast: SeriesForecast, contributions: Mapping[str, Floats]) -> Spec:
    periods = forecast.history.last + np.array([step.number for step in forecast.steps])
    rows = []
    for name, values in contributions.items():
        rows += vega.timed(forecast.calendar, periods, line=[name] * len(values), value=values)
    return vega.lines_chart(rows, "Adds to the forecast")


def _periods(series: PeriodSeries) -> Ints:
    return np.arange(series.first, series.last + 1)
