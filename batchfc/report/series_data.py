"""What the browser gets of a series, which series.js draws.

A section that few series have is rendered here by a macro of sections.html, and goes into the slot of its name in
series.html. One that every series has comes as numbers, as HTML for each would cost too much.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from batchfc.util.arrays import Floats
from batchfc.views.accuracy import Scorecard, ScoreTable
from batchfc.views.comparison import Rivals
from batchfc.views.forecast import SeriesForecast
from batchfc.views.orders import SeriesOrder
from batchfc.views.outlook import Outlook
from batchfc.views.overview import DatasetView
from batchfc.views.series import SeriesView

from . import method_notes
from .links import SiteLinks
from .series_tables import Rounding, contribution_tables, forecast_tables, outlier_tables, record_tables
from .templates import macros

# As a share of the forecast. A table of four significant digits would show a smaller one as zeros.
MIN_CONTRIBUTION = 1e-4
SCORE_DIGITS = 5
# Smaller scores keep fewer digits, as a larger power of ten is not exact.
MAX_SCORE_DECIMALS = 22


class SeriesData:
    def __init__(self, dataset: DatasetView) -> None:
        self._dataset = dataset
        self._sections = macros("report/sections.html", dataset=dataset, links=SiteLinks([dataset], root="../"))

    def of(self, chunk: Sequence[SeriesView], contributions: Sequence[Mapping[str, Floats]]) -> list[dict[str, Any]]:
        """`contributions` are, for each series, what each driver, holiday or event adds to each step."""
        scores = scores_data([series.accuracy for series in chunk])
        return [self._record(*of_series) for of_series in zip(chunk, contributions, scores, strict=True)]

    def _record(
        self, series: SeriesView, contributions: Mapping[str, Floats], scores: dict[str, Any]
    ) -> dict[str, Any]:
        forecast = series.forecast
        rounded = Rounding(forecast)
        tables = forecast_tables(forecast, rounded)
        if "history" in tables:
            tables |= record_tables(series.record, rounded)
        tables |= contribution_tables(forecast, _noticeable(forecast, contributions), rounded)
        if series.fitted:
            tables |= outlier_tables(forecast, series.fitted.fit.outliers or [])
        return {
            "id": forecast.name,
            "label": forecast.label,
            "origin": forecast.history.last,
            "parent": series.parent and {"id": series.parent, "label": self._dataset.label(series.parent)},
            "tables": tables,
            "outlook": [year._asdict() for year in _years_shown(forecast.outlook)],
            "change": series.change and series.change._asdict(),
            "scores": scores,
            "order": series.order and _order_data(series.order),
            "rivals": series.rivals and rivals_data(series.rivals, self._dataset.settings.external_forecasts),
            "notes": method_notes.notes(self._dataset.settings, series),
            "sections": self._rare_sections(series),
        }

    def _rare_sections(self, series: SeriesView) -> dict[str, str]:
        forecast = series.forecast
        sections = {}
        if forecast.alerts:
            sections["alerts"] = self._sections.alerts(forecast.alerts)
        if series.launch:
            sections["launch"] = self._sections.launch(series.launch)
        if series.drill_down:
            sections["drill_down"] = self._sections.drill_down(series.drill_down)
        if series.value_added:
            sections["value_added"] = self._sections.value_added(forecast, series.value_added, series.record.overrides)
        if series.past_alerts:
            sections["past_alerts"] = self._sections.past_alerts(series.past_alerts)
        return sections


def _order_data(order: SeriesOrder) -> dict[str, Any]:
    """For order.js."""
    service = [{"kind": row.kind, "n": row.n, "reached": row.reached} for row in order.service]
    return order.order._asdict() | {"service": service}


def rivals_data(rivals: Rivals, external: Collection[str]) -> dict[str, Any]:
    """For rivals.js. Only the external forecasts have a ladder of value added."""
    ladders = [
        {"model": row.model, "kind": row.kind, "n": row.n, "rungs": row.ladder}
        for row in rivals.comparisons
        if row.model in external
    ]
    return {"ladders": ladders, "gaps": [gap._asdict() for gap in rivals.gaps]}


def scores_data(scorecards: Sequence[Scorecard]) -> list[dict[str, Any]]:
    """For accuracy.js. A metric that is not defined is None."""
    tables = [table for card in scorecards for table in (card.overall, *card.at_steps.values())]
    rows = iter(_rounded_scores(np.concatenate([table.values for table in tables])))

    def table_data(table: ScoreTable) -> dict[str, Any]:
        return {"forecasters": table.forecasters, "values": list(islice(rows, len(table.values)))}

    data = []
    for card in scorecards:
        overall = table_data(card.overall)
        at_steps = [table_data(table) | {"step": step} for step, table in card.at_steps.items()]
        data.append(overall | {"at_steps": at_steps})
    return data


def _rounded_scores(values: Floats) -> list[list[float | None]]:
    magnitudes = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=np.abs(values) > 0))
    factors = 10.0 ** (SCORE_DIGITS - 1 - magnitudes).clip(0, MAX_SCORE_DECIMALS)
    rounded = np.round(values * factors) / factors
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def _years_shown(years: Sequence[Outlook]) -> list[Outlook]:
    """The one that the forecast begins in, and the next if it covers all of that."""
    return [*years[:1], *(year for year in years[1:2] if year.whole)]


def _noticeable(forecast: SeriesForecast, contributions: Mapping[str, Floats]) -> dict[str, Floats]:
    """For the periods that are forecast."""
    if not contributions:
        return {}
    steps = forecast.periods - forecast.history.last - 1
    least = MIN_CONTRIBUTION * np.abs(forecast.statistical).max()
    return {name: values[steps] for name, values in contributions.items() if np.abs(values[steps]).max() > least}
