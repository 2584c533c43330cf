"""A dataset's folder in the site: its pages, the data that they draw from, and a manifest of their sources."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from batchfc.util.packing import fingerprint
from batchfc.views.dataset_log import DatasetLog
from batchfc.views.overview import DatasetView

from . import folders
from .card import Card
from .templates import slug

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
    """Either `take_over` the last report's; or `take_over_data` or `begin_data`, and go on with `dataset_html`."""

    def __init__(self, view: DatasetView, data_version: str, folder: Path, previous: Path, bundle: str) -> None:
        """`data_version` is a fingerprint of all that the series' data depends on. `previous` is the last folder."""
        self.view = view
        self.folder = folder
        self._previous = previous
        self.bundle = bundle
        self._last = _read_manifest(previous)
        self.manifest = Manifest(data_version=data_version, asked_for=self._last.asked_for)
        self.data_folder = folder / DATA

    @property
    def card(self) -> Card | None:
        return self.manifest.card

    @property
    def asked_for(self) -> list[str]:
        return self.manifest.asked_for

    def ask_for(self, name: str) -> None:
        others = [other for other in self.asked_for if other != name]
        self.manifest.asked_for = [*others, name][-MAX_ASKED_FOR:]

    def data_is_unchanged(self) -> bool:
        return self._last.data_version == self.manifest.data_version

    def is_unchanged(self, log: DatasetLog) -> bool:
        return self._last.pages_version == self._pages_version(log)

    def take_over(self) -> None:
        shutil.copytree(self._previous, self.folder, copy_function=folders.link_or_copy)
        self.manifest = self._last

    def take_over_data(self) -> None:
        shutil.copytree(self._previous / DATA, self.data_folder, copy_function=folders.link_or_copy)
        self.manifest = self._last.model_copy(update={"asked_for": self.asked_for})

    def begin_data(self) -> None:
        self.data_folder.mkdir(parents=True)

    def note_data(self, first_ids: Sequence[str], card: Card | None) -> None:
        self.manifest.first_ids = list(first_ids)
        self.manifest.card = card

    def has_diagnostics(self, name: str) -> bool:
        return name in self.manifest.diagnostics

    def finish(self, log: DatasetLog) -> None:
        """Once its pages are written."""
        self.manifest.pages_version = self._pages_version(log)
        folders.write(self.folder / MANIFEST, self.manifest.model_dump_json())

    def _pages_version(self, log: DatasetLog) -> str:
        view = self.view
        arrivals = [view.stored.arrived_at, view.stored.facts.held_back] if view.stored else None
        return fingerprint(self.manifest.data_version, view.alerts, view.failed, arrivals, log, self.asked_for)


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    return Manifest.model_validate_json(path.read_bytes()) if path.exists() else Manifest()
