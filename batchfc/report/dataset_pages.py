"""A dataset's folder in the site: its pages, the data that they draw from, and a manifest of their sources."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from batchfc.util.packing import fingerprint
from batchfc.views.accuracy import TABLE_COLUMNS, Accuracy
from batchfc.views.dataset import DatasetDetail, DatasetLog
from batchfc.views.overview import DatasetView

from . import folders, series_charts
from .cards import Card
from .dataset_charts import dataset_charts
from .diagnostic_charts import diagnostic_charts
from .links import SERIES_PAGE, SHOCKS_PAGE, SiteLinks, series_address
from .series_data import rivals_data, scores_data
from .shards import write_data
from .templates import render, slug

MANIFEST = "manifest.json"
DATA = "data"
# Their diagnostics are worked out again for every new forecast, so only the latest requests are kept.
MAX_ASKED_FOR = 100


class Manifest(BaseModel):
    data_version: str = ""
    pages_version: str = ""
    card: Card | None = None
    first_ids: list[str] = []
    """Of the shards."""
    diagnostics: dict[str, str] = {}
    """The file of each series that has them, by its id."""
    asked_for: list[str] = []
    """The series that get diagnostics on request, the latest last."""


def asked_for_page(name: str) -> str:
    """A file that leads to the series, as a path cannot hold the address of its page."""
    return f"{slug(name)}.html"


class DatasetPages:
    """Either `take_over` the last report's; or `take_over_data` or `begin_data`, add diagnostics, and `finish`."""

    def __init__(self, view: DatasetView, data_version: str, folder: Path, previous: Path, bundle: str) -> None:
        """`data_version` is a fingerprint of all that the series' data depends on. `previous` is the last folder."""
        self._view = view
        self._folder = folder
        self._previous = previous
        self._bundle = bundle
        self._last = _read_manifest(previous)
        self._manifest = Manifest(data_version=data_version, asked_for=self._last.asked_for)
        self.data_folder = folder / DATA

    @property
    def card(self) -> Card | None:
        return self._manifest.card

    @property
    def asked_for(self) -> list[str]:
        return self._manifest.asked_for

    def ask_for(self, name: str) -> None:
        others = [other for other in self.asked_for if other != name]
        self._manifest.asked_for = [*others, name][-MAX_ASKED_FOR:]

    def data_is_unchanged(self) -> bool:
        return self._last.data_version == self._manifest.data_version

    def is_unchanged(self, log: DatasetLog) -> bool:
        return self._last.pages_version == self._pages_version(log)

    def take_over(self) -> None:
        shutil.copytree(self._previous, self._folder, copy_function=folders.link_or_copy)
        self._manifest = self._last

    def take_over_data(self) -> None:
        shutil.copytree(self._previous / DATA, self.data_folder, copy_function=folders.link_or_copy)
        self._manifest = self._last.model_copy(update={"asked_for": self.asked_for})

    def begin_data(self) -> None:
        self.data_folder.mkdir(parents=True)

    def note_data(self, first_ids: Sequence[str], card: Card | None) -> None:
        self._manifest.first_ids = list(first_ids)
        self._manifest.card = card

    def has_diagnostics(self, name: str) -> bool:
        return name in self._manifest.diagnostics

    def add_diagnostics(self, name: str, by_model: Mapping[str, Any], accuracy: Mapping[str, list[Accuracy]]) -> None:
        charts = {model: diagnostic_charts(diagnostics) for model, diagnostics in by_model.items()}
        html = render("report/diagnostics.html", by_model=by_model, charts=charts, accuracy=accuracy)
        file = f"models-{slug(name)}.js"
        write_data(self.data_folder / file, "diagnostics", html)
        self._manifest.diagnostics = self._manifest.diagnostics | {name: file}

    def finish(self, log: DatasetLog, detail: DatasetDetail | None) -> None:
        """Writes the pages. There is no `detail` before the dataset's first forecast."""
        view = self._view
        shared = {"dataset": view, "links": SiteLinks([view], root="../"), "root": "../", "bundle": self._bundle}
        shared |= {"detail": detail, "settings": self._settings(detail) if detail else None}
        charts = dataset_charts(detail) if detail else {}
        figures = self._dataset_figures(detail) if detail else None
        self._write(
            "index.html", "report/dataset.html", log=log, card=self.card, charts=charts, figures=figures, **shared
        )
        if detail:
            self._write(SERIES_PAGE, "report/series.html", series=self._series_settings(detail), **shared)
            self._write(SHOCKS_PAGE, "report/shocks.html", shocks=detail.shocks, **shared)
            for name in self.asked_for:
                self._write(asked_for_page(name), "report/forward.html", address=series_address(name), name=name)
        self._manifest.pages_version = self._pages_version(log)
        folders.write(self._folder / MANIFEST, self._manifest.model_dump_json())

    def _settings(self, detail: DatasetDetail) -> dict[str, Any]:
        """What the scripts of both pages need."""
        settings = self._view.settings
        return {
            "version": self._manifest.data_version,
            "noun": detail.scoring.noun,
            "scoreColumns": TABLE_COLUMNS,
            "challengers": settings.challengers,
            "external": list(settings.external_forecasts),
        }

    def _dataset_figures(self, detail: DatasetDetail) -> dict[str, Any]:
        """Those that the same scripts show for a series."""
        rivals = rivals_data(detail.rivals, self._view.settings.external_forecasts)
        (scores,) = scores_data([detail.leaderboard])
        return {"scores": scores, "rivals": rivals}

    def _series_settings(self, detail: DatasetDetail) -> dict[str, Any]:
        assert self._view.vintage
        frequency = detail.calendar.frequency
        return {
            "firstIds": self._manifest.first_ids,
            "diagnostics": list(self._manifest.diagnostics.items()),
            "cutoff": self._view.vintage.cutoff,
            "periodsShown": series_charts.periods_shown(frequency, self._view.vintage.steps),
            "periodsWatched": detail.periods_watched,
            "charts": {
                "forecast": series_charts.forecast_spec(frequency),
                "earlier": series_charts.earlier_spec(frequency),
                "errors": series_charts.error_spec(frequency),
                "contributions": series_charts.contribution_spec(),
            },
        }

    def _pages_version(self, log: DatasetLog) -> str:
        view = self._view
        arrivals = [view.stored.arrived_at, view.stored.facts.held_back] if view.stored else None
        return fingerprint(self._manifest.data_version, view.alerts, view.failed, arrivals, log, self.asked_for)

    def _write(self, file: str, template: str, **values: Any) -> None:
        folders.write(self._folder / file, render(template, **values))


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    return Manifest.model_validate_json(path.read_bytes()) if path.exists() else Manifest()
