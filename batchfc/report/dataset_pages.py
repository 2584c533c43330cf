"""A dataset's folder in the site: its own page, its series' pages, and a manifest of what they were made from."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from batchfc.domain.explanation import Explanation
from batchfc.views.current import Scoring
from batchfc.views.dataset import DatasetDetail, DatasetLog
from batchfc.views.overview import DatasetView
from batchfc.views.series import SeriesView

from . import folders
from .dataset_charts import dataset_charts
from .series_page import series_page
from .templates import render, series_file

MANIFEST = "pages.json"


class Manifest(BaseModel):
    version: str
    links: list[tuple[int, str]]
    """The key and file of each series that has a page."""
    asked_for: list[int]
    """The series whose pages were made on request. They are kept for as long as the version is the same."""


class DatasetPages:
    """Either `take_over` the last report's; or `begin`, `write_series` for each series, and `finish`."""

    def __init__(self, view: DatasetView, version: str, folder: Path, previous: Path, bundle: str) -> None:
        """`version` is a fingerprint of all that the pages depend on, and `previous` the last report's folder."""
        self._view = view
        self._version = version
        self._folder = folder
        self._previous = previous
        self._bundle = bundle
        last = _read_manifest(previous)
        self.is_unchanged = last is not None and last.version == version
        self.links: dict[int, str] = {}
        self.asked_for: list[int] = []
        if last and self.is_unchanged:
            self.links = dict(last.links)
            self.asked_for = last.asked_for

    def take_over(self) -> None:
        shutil.copytree(self._previous, self._folder, copy_function=folders.link_or_copy)

    def begin(self, names: Mapping[int, str], asked_for: Sequence[int]) -> None:
        """`names` are of all the series that will have a page, as pages link to one another."""
        self._folder.mkdir()
        self.links = {key: series_file(name) for key, name in names.items()}
        self.asked_for = list(asked_for)

    def write_series(self, series: SeriesView, explanation: Explanation, scoring: Scoring) -> None:
        html = series_page(series, explanation, scoring=scoring, **self._shared())
        folders.write(self._folder / self.links[series.forecast.key], html)

    def finish(self, log: DatasetLog, detail: DatasetDetail | None) -> None:
        """Writes the dataset's own page. It has no `detail` before its first forecast."""
        charts = dataset_charts(detail) if detail else {}
        html = render("report/dataset.html", log=log, detail=detail, charts=charts, **self._shared())
        folders.write(self._folder / "index.html", html)
        manifest = Manifest(version=self._version, links=list(self.links.items()), asked_for=self.asked_for)
        folders.write(self._folder / MANIFEST, manifest.model_dump_json())

    def _shared(self) -> dict[str, Any]:
        return {"dataset": self._view, "links": {self._view.name: self.links}, "root": "../", "bundle": self._bundle}


def _read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    return Manifest.model_validate_json(path.read_bytes()) if path.exists() else None
