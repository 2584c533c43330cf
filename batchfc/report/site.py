"""Writes the site into a new folder and then points `latest` at it, so that no reader sees half a report."""

import logging
import shutil
from collections.abc import Collection
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.fields import seconds
from batchfc.config.stages import REPORT, settings_version
from batchfc.domain.summary import Summary
from batchfc.errors import BatchfcError
from batchfc.store import runs, series
from batchfc.store.database import Store, open_store
from batchfc.util.isolation import ChildFailed
from batchfc.util.packing import fingerprint, from_json, to_json
from batchfc.views import health
from batchfc.views.hierarchy import DrillDown
from batchfc.views.overview import DatasetView, overview

from . import drawing, folders
from .dataset_page import data_quality, dataset_page
from .series_page import SeriesPages
from .single_file import self_contained
from .templates import FOLDER, render, slug

log = logging.getLogger(__name__)

RUNS_SHOWN = 100
MANIFEST = "pages.json"


def render_again(config: Config, now: datetime, dataset: str | None, name: str | None) -> Path:
    """With a series' name, its page is added, and is what is returned."""
    config.chosen([dataset] if dataset else [])
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            extra = {str(dataset): series.key_of(connection, str(dataset), name)} if name is not None else {}
            own = series.name_of(connection, *extra.values()) if extra else ""
        try:
            index = render_site(store, config, now, afresh=[dataset] if dataset else config.datasets, extra=extra)
        except OSError as error:
            raise BatchfcError(f"The report could not be written: {error}") from None
    page = index.parent / slug(str(dataset)) / f"{slug(own)}.html" if extra else index
    if not page.exists():
        raise BatchfcError(f"{name!r} has no current forecast, so it has no page. It may be retired.")
    return page


def render_site(
    store: Store,
    config: Config,
    now: datetime,
    summary: Summary | None = None,
    afresh: Collection[str] = (),
    extra: dict[str, int] | None = None,
) -> Path:
    """A dataset's pages are taken over from the last report unless what they show has changed."""
    root = config.path(config.report.directory)
    (root / "archive").mkdir(parents=True, exist_ok=True)
    observer = health.Observer(summary, lock_is_held=store.is_locked())
    with FileLock(root / ".lock"), store.reading() as connection:
        latest = root / folders.LATEST
        previous = latest.resolve()
        folder = folders.new_folder(root)
        names = list(config.datasets)
        view = overview(connection, config, names, now, health.problems(connection, config, names, now, observer))
        bundle, links = _write_assets(folder / "assets", previous / "assets"), {}
        for one in view.datasets:
            site = _DatasetSite(connection, config, one, now, folder / slug(one.name), bundle)
            links[one.name] = site.write(previous / slug(one.name), one.name in afresh, (extra or {}).get(one.name))
        if summary:
            expired = runs.last_older_than(connection, seconds(config.retention.reports))
            _archive(root / "archive", summary.run_id, self_contained(view, summary=summary), expired)
        history = [
            (run, Summary(**run.summary) if run.summary else None)
            for run in runs.newest_of(connection, names, RUNS_SHOWN)
        ]
        archived = {run.id for run, _ in history if (root / "archive" / f"run-{run.id}.html").exists()}
        _write(folder / "index.html", render("report/index.html", view=view, links=links, root="", summary=summary))
        _write(
            folder / "runs.html", render("report/runs.html", runs=history, archived=archived, root="", summary=summary)
        )
        folders.make_latest(folder)
    return latest / "index.html"


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def _write_assets(folder: Path, previous: Path) -> str:
    shutil.copytree(FOLDER / "assets", folder, copy_function=shutil.copyfile)
    folder.chmod(folder.parent.stat().st_mode)
    name = f"vega-{version('vl-convert-python')}.js"
    if (previous / name).exists():
        folders.link_or_copy(previous / name, folder / name)
    else:
        try:
            _write(folder / name, drawing.vega_bundle())
        except ChildFailed as error:
            log.warning("The report has no charts, as their renderer %s", error)
    return name


def _archive(folder: Path, run_id: int, html: str, last_expired: int) -> None:
    _write(folder / ".part", html)
    (folder / ".part").replace(folder / f"run-{run_id}.html")
    for old in folder.glob("run-*.html"):
        number = old.stem.removeprefix("run-")
        if number.isdecimal() and int(number) <= last_expired:
            old.unlink()


class _DatasetSite:
    def __init__(
        self, connection: Connection, config: Config, view: DatasetView, now: datetime, folder: Path, bundle: str
    ):
        self.connection, self.config, self.view, self.now, self.folder, self.bundle = (
            connection,
            config,
            view,
            now,
            folder,
            bundle,
        )

    def write(self, previous: Path, afresh: bool, extra: int | None) -> dict[int, str]:
        """The file of each series that has a page, by key."""
        view, quality = self.view, data_quality(self.connection, self.view, self.now)
        marks = (
            {stage: mark for stage, mark in view.stored.watermarks.items() if stage != "notify"} if view.stored else {}
        )
        shown = [
            marks,
            view.issue and [view.issue.id, view.issue.digest],
            view.alerts,
            view.failed,
            settings_version(self.config.datasets[view.name], REPORT),
            quality["replay_alerts"],
            quality["reject_count"],
        ]
        current = fingerprint(shown, settings_version(self.config.report, REPORT), self.bundle, version("batchfc"))
        manifest = from_json((previous / MANIFEST).read_bytes()) if (previous / MANIFEST).exists() else {}
        unchanged = manifest.get("version") == current
        if unchanged and not afresh:
            shutil.copytree(previous, self.folder, copy_function=folders.link_or_copy)
            return dict(manifest["links"])
        self.folder.mkdir()
        asked_for = [*(manifest["asked_for"] if unchanged else []), *([] if extra is None else [extra])]
        links, page = self._write_series(asked_for) if view.issue else ({}, None)
        shared = {"dataset": view, "links": {view.name: links}, "root": "../", "bundle": self.bundle}
        _write(self.folder / "index.html", render("report/dataset.html", page=page, **quality, **shared))
        _write(
            self.folder / MANIFEST, to_json({"version": current, "links": list(links.items()), "asked_for": asked_for})
        )
        return links

    def _write_series(self, asked_for: list[int]) -> tuple[dict[int, str], dict[str, object]]:
        pages, limits = SeriesPages(self.connection, self.config, self.view, self.now), self.config.report
        order, drill = pages.by_priority(), DrillDown(pages)
        keys = [key for key in dict.fromkeys([*order[: limits.series_pages], *asked_for]) if key in pages.sizes]
        links = {key: f"{slug(pages.listed[key].name)}.html" for key in keys}
        key_of = {one.name: key for key, one in pages.listed.items()}
        shared = {"dataset": self.view, "links": {self.view.name: links}, "root": "../", "bundle": self.bundle}
        shared |= {
            "noun": pages.calendar.frequency.noun,
            "window": pages.settings.window,
            "knew_drivers": bool(pages.settings.known_drivers),
        }
        for page in pages.full(keys, {*keys[: limits.working_pages], *asked_for}):
            parent = drill.parent.get(page.name)
            html = render(
                "report/series.html",
                page=page,
                drill=drill.of(page),
                parent=parent and (key_of.get(parent), parent),
                **shared,
            )
            _write(self.folder / links[page.key], html)
        return links, dataset_page(pages, order)
