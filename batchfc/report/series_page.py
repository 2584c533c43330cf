"""Renders a series' page."""

import base64
import csv
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from batchfc.domain.explanation import Explanation
from batchfc.util.arrays import Floats
from batchfc.util.wording import spreadsheet_text
from batchfc.views.forecast import SeriesForecast
from batchfc.views.series import SeriesView

from .diagnostic_charts import diagnostic_charts
from .series_charts import contribution_chart, earlier_chart, error_chart, forecast_chart
from .templates import render

# As a share of the forecast. A table of four significant digits would show a smaller one as zeros.
MIN_CONTRIBUTION = 1e-4


def series_page(series: SeriesView, explanation: Explanation, **shared: Any) -> str:
    """`shared` are the template's values that all of a dataset's pages have in common."""
    forecast = series.forecast
    shown_steps = [step.number - 1 for step in forecast.steps]
    contributions = {name: values[shown_steps] for name, values in explanation.contributions.items()}
    contributions = _noticeable(contributions, series.statistical)
    charts = {
        "forecast": forecast_chart(forecast),
        "earlier": earlier_chart(forecast.calendar, series.recent, series.earlier),
        "errors": error_chart(forecast.calendar, series.errors) if series.errors else None,
        "contributions": contribution_chart(forecast, contributions) if contributions else None,
    }
    by_model = explanation.diagnostics or {}
    return render(
        "report/series.html",
        series=series,
        forecast=forecast,
        charts=charts,
        contributions={name: values.tolist() for name, values in contributions.items()},
        diagnostics=explanation.diagnostics,
        diagnostic_charts={model: diagnostic_charts(diagnostics) for model, diagnostics in by_model.items()},
        download=_csv_link(forecast),
        **shared,
    )


def _noticeable(contributions: Mapping[str, Floats], forecast: Floats) -> dict[str, Floats]:
    least = MIN_CONTRIBUTION * np.abs(forecast).max()
    return {name: values for name, values in contributions.items() if np.abs(values).max() > least}


def _csv_link(forecast: SeriesForecast) -> str:
    """The numbers as a data: URL, so that downloading them needs no server."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["unique_id", "ds", "forecast", *forecast.steps[0].bounds, "override_reason"])
    for step in forecast.steps:
        cells = [forecast.name, step.ds, step.forecast, *step.bounds.values(), step.reason]
        writer.writerow(map(spreadsheet_text, cells))
    encoded = base64.b64encode(text.getvalue().encode("utf-8-sig")).decode()
    return f"data:text/csv;charset=utf-8;base64,{encoded}"
