"""Writes the report: reads the views and hands them to the site. What has not changed is taken over from the last."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from batchfc.config import Config
from batchfc.domain.summary import Summary
from batchfc.errors import BatchfcError, UsageError
from batchfc.report.site import index_path, new_site, series_path
from batchfc.store.database import Store, open_store
from batchfc.views import health, runs
from batchfc.views.dataset_log import dataset_log, series_version
from batchfc.views.outputs import output_views
from batchfc.views.overview import overview

from .readers import Readers


class Request(NamedTuple):
    """For a series' diagnostics, whatever the config's limits."""

    dataset: str
    series: str


def report(config: Config, now: datetime, dataset: str | None = None, series: str | None = None) -> Path:
    """Renders the report again, and returns its first page; or adds a series' diagnostics, and returns that page."""
    afresh = config.chosen([dataset] if dataset else [])
    if series is not None and not dataset:
        raise UsageError("Say which dataset the series is in, with --dataset NAME.")
    with open_store(config) as store:
        store.require_data()
        try:
            if dataset and series is not None:
                return _add_diagnostics(store, config, now, dataset, series)
            return write_report(store, config, now, afresh=afresh)
        except OSError as error:
            raise BatchfcError(f"The report could not be written: {error}") from None


def _add_diagnostics(store: Store, config: Config, now: datetime, dataset: str, typed_name: str) -> Path:
    from batchfc.views.series import find_series

    with store.reading() as connection:
        name = find_series(connection, dataset, typed_name)
    write_report(store, config, now, request=Request(dataset, name))
    page = series_path(config.path(config.report.directory), dataset, name)
    if not page.exists():
        raise BatchfcError(f"{dataset} has no forecast yet, so its series have no pages.")
    return page


def write_report(
    store: Store,
    config: Config,
    now: datetime,
    summary: Summary | None = None,
    afresh: Collection[str] = (),
    request: Request | None = None,
    readers: Readers | None = None,
) -> Path:
    """Writes the whole site from one snapshot of the store, and returns its first page.

    `summary` and `readers` are of the run that calls it. The datasets in `afresh` are written even if unchanged.
    """
    root = config.path(config.report.directory)
    names = list(config.datasets)
    observer = health.Observer(summary, lock_is_held=store.is_locked())
    with new_site(root) as site, store.reading() as connection:
        problems = health.problems(connection, config, names, now, observer)
        view = overview(connection, config, names, now, problems)
        for dataset in view.datasets:
            pages = site.pages_of(dataset, series_version(config, dataset))
            if request and request.dataset == dataset.name:
                pages.ask_for(request.series)
            log = dataset_log(connection, dataset, now)
            if pages.is_unchanged(log) and dataset.name not in afresh:
                pages.take_over()
            else:
                # Only here, as a run without news need not wait for the series' views and the models' preprocessing.
                from .dataset_report import write_dataset

                write_dataset(pages, connection, now, log, dataset.name in afresh, readers or Readers(config))
        if summary:
            site.archive(view, summary)
            site.prune_archive(runs.last_expired_run(connection, config))
        site.write_overview(view, summary)
        site.write_runs(runs.recent_runs(connection, config, now, summary), output_views(connection, config))
    return index_path(root)
