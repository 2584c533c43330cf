"""Writes the site into a new folder and then points `latest` at it, so that no reader sees half a report."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from batchfc.domain.summary import Summary
from batchfc.util.isolation import ChildFailed
from batchfc.util.packing import fingerprint
from batchfc.views.outputs import OutputView
from batchfc.views.overview import DatasetView, Overview
from batchfc.views.runs import RunView

from . import drawing, folders
from .card import Card
from .dataset_pages import DatasetPages, asked_for_page
from .links import SiteLinks
from .single_file import self_contained
from .templates import FOLDER, render, slug, templates_version

log = logging.getLogger(__name__)

ARCHIVE = "archive"


class Site:
    """A report that is being written."""

    def __init__(self, root: Path) -> None:
        self._archive = root / ARCHIVE
        self._previous = (root / folders.LATEST).resolve()
        self.folder = folders.new_folder(root)
        self._bundle = _write_assets(self.folder / "assets", self._previous / "assets")
        self._datasets: dict[str, DatasetPages] = {}

    def pages_of(self, view: DatasetView, series_version: str) -> DatasetPages:
        pages_version = fingerprint(series_version, self._bundle, version("batchfc"), templates_version())
        name = slug(view.name)
        pages = DatasetPages(view, pages_version, self.folder / name, self._previous / name, self._bundle)
        self._datasets[view.name] = pages
        return pages

    def write_overview(self, view: Overview, summary: Summary | None) -> None:
        """After the datasets' pages, whose cards it shows."""
        shared = {"links": SiteLinks(view.datasets, root=""), "root": "", "bundle": self._bundle}
        html = render("report/index.html", view=view, cards=self._cards(), summary=summary, **shared)
        folders.write(self.folder / "index.html", html)

    def _cards(self) -> dict[str, Card]:
        return {name: pages.card for name, pages in self._datasets.items() if pages.card}

    def write_runs(self, runs: Sequence[RunView], outputs: Sequence[OutputView]) -> None:
        archived = {run.id for run in runs if self._archived(run.id).exists()}
        html = render("report/runs.html", runs=runs, outputs=outputs, archived=archived, root="")
        folders.write(self.folder / "runs.html", html)

    def archive(self, view: Overview, summary: Summary) -> None:
        """Keeps the overview as it stands after this run."""
        unfinished = self._archive / ".part"
        folders.write(unfinished, self_contained(view, self._cards(), summary=summary))
        unfinished.replace(self._archived(summary.run_id))

    def prune_archive(self, last_expired_run: int) -> None:
        for path in self._archive.glob("run-*.html"):
            number = path.stem.removeprefix("run-")
            if number.isdecimal() and int(number) <= last_expired_run:
                path.unlink()

    def _archived(self, run_id: int) -> Path:
        return self._archive / f"run-{run_id}.html"


@contextmanager
def new_site(root: Path) -> Iterator[Site]:
    """It becomes the latest if the block ends well. Its lock is the folder's, so a run may hold the database's."""
    (root / ARCHIVE).mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        site = Site(root)
        yield site
        folders.make_latest(site.folder)


def index_path(root: Path) -> Path:
    return root / folders.LATEST / "index.html"


def series_path(root: Path, dataset: str, name: str) -> Path:
    return root / folders.LATEST / slug(dataset) / asked_for_page(name)


def _write_assets(folder: Path, previous: Path) -> str:
    """Returns the name of the script that draws the charts."""
    shutil.copytree(FOLDER / "assets", folder, copy_function=shutil.copyfile)
    folder.chmod(folder.parent.stat().st_mode)
    name = drawing.bundle_name()
    if (previous / name).exists():
        folders.link_or_copy(previous / name, folder / name)
        return name
    try:
        (folder / name).write_bytes(drawing.vega_bundle())
    except ChildFailed as error:
        log.warning("The report has no charts, as their renderer %s", error)
    return name
