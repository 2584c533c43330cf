"""Renders a dataset's pages, and its series' diagnostics, into its folder."""

from collections.abc import Mapping
from typing import Any

from batchfc.views.accuracy import TABLE_COLUMNS, Accuracy
from batchfc.views.dataset import DatasetDetail
from batchfc.views.dataset_log import DatasetLog
from batchfc.views.overview import DatasetView

from . import folders, series_charts
from .dataset_charts import dataset_charts
from .dataset_pages import DatasetPages, asked_for_page
from .diagnostic_charts import diagnostic_charts
from .links import SERIES_PAGE, SHOCKS_PAGE, SiteLinks, series_address
from .series_data import rivals_data, scores_data
from .shards import write_data
from .templates import render, slug


def add_diagnostics(
    pages: DatasetPages, name: str, by_model: Mapping[str, Any], accuracy: Mapping[str, list[Accuracy]]
) -> None:
    charts = {model: diagnostic_charts(diagnostics) for model, diagnostics in by_model.items()}
    html = render("report/diagnostics.html", by_model=by_model, charts=charts, accuracy=accuracy)
    file = f"models-{slug(name)}.js"
    write_data(pages.data_folder / file, "diagnostics", html)
    pages.manifest.diagnostics = pages.manifest.diagnostics | {name: file}


def write_pages(pages: DatasetPages, log: DatasetLog, detail: DatasetDetail | None) -> None:
    """There is no `detail` before the dataset's first forecast."""
    view = pages.view
    shared = {"dataset": view, "links": SiteLinks([view], root="../"), "root": "../", "bundle": pages.bundle}
    shared |= {"detail": detail, "settings": _settings(pages, detail) if detail else None}
    charts = dataset_charts(detail) if detail else {}
    figures = _dataset_figures(view, detail) if detail else None

    def write(file: str, template: str, **values: Any) -> None:
        folders.write(pages.folder / file, render(template, **values))

    write("index.html", "report/dataset.html", log=log, card=pages.card, charts=charts, figures=figures, **shared)
    if detail:
        write(SERIES_PAGE, "report/series.html", series=_series_settings(pages, detail), **shared)
        write(SHOCKS_PAGE, "report/shocks.html", shocks=detail.shocks, **shared)
        for name in pages.asked_for:
            write(asked_for_page(name), "report/forward.html", address=series_address(name), name=name)
    pages.finish(log)


def _settings(pages: DatasetPages, detail: DatasetDetail) -> dict[str, Any]:
    """What the scripts of both pages need."""
    settings = pages.view.settings
    return {
        "version": pages.manifest.data_version,
        "noun": detail.scoring.noun,
        "scoreColumns": TABLE_COLUMNS,
        "challengers": settings.challengers,
        "external": list(settings.external_forecasts),
    }


def _dataset_figures(view: DatasetView, detail: DatasetDetail) -> dict[str, Any]:
    """Those that the same scripts show for a series."""
    (scores,) = scores_data([detail.leaderboard])
    return {"scores": scores, "rivals": rivals_data(detail.rivals, view.settings.external_forecasts)}


def _series_settings(pages: DatasetPages, detail: DatasetDetail) -> dict[str, Any]:
    vintage = pages.view.vintage
    assert vintage
    frequency = detail.calendar.frequency
    return {
        "firstIds": pages.manifest.first_ids,
        "diagnostics": list(pages.manifest.diagnostics.items()),
        "cutoff": vintage.cutoff,
        "periodsShown": series_charts.periods_shown(frequency, vintage.steps),
        "periodsWatched": detail.periods_watched,
        "charts": {
            "forecast": series_charts.forecast_spec(frequency),
            "earlier": series_charts.earlier_spec(frequency),
            "errors": series_charts.error_spec(frequency),
            "contributions": series_charts.contribution_spec(),
        },
    }
