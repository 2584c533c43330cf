"""Writes the report: reads the views, has the models explain the series that get a page, and hands both to the site."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.explanation import Explanation
from batchfc.domain.summary import Summary
from batchfc.domain.window import TrainingWindow
from batchfc.errors import BatchfcError, UsageError
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.report.dataset_pages import DatasetPages
from batchfc.report.site import Site, index_path, new_site, series_path
from batchfc.store.database import Store, open_store
from batchfc.views import health, runs
from batchfc.views.current import CurrentForecast, PageChoice
from batchfc.views.dataset import content_version, dataset_detail, dataset_log
from batchfc.views.overview import DatasetView, overview
from batchfc.views.series import SeriesView, find_series, series_views


def report(config: Config, now: datetime, dataset: str | None = None, series: str | None = None) -> Path:
    """Renders the report again, and returns its first page. With a series, it adds that one's page and returns it."""
    afresh = config.chosen([dataset] if dataset else [])
    if series is not None and not dataset:
        raise UsageError("Say which dataset the series is in, with --dataset NAME.")
    with open_store(config) as store:
        store.require_data()
        try:
            if dataset and series is not None:
                return _add_series_page(store, config, now, dataset, series)
            return write_report(store, config, now, afresh=afresh)
        except OSError as error:
            raise BatchfcError(f"The report could not be written: {error}") from None


def _add_series_page(store: Store, config: Config, now: datetime, dataset: str, typed_name: str) -> Path:
    with store.reading() as connection:
        series = find_series(connection, dataset, typed_name)
    write_report(store, config, now, afresh=[dataset], asked_for={dataset: [series.key]})
    page = series_path(config.path(config.report.directory), dataset, series.name)
    if not page.exists():
        raise BatchfcError(f"{typed_name!r} has no current forecast, so it has no page. It may be retired.")
    return page


def write_report(
    store: Store,
    config: Config,
    now: datetime,
    summary: Summary | None = None,
    afresh: Collection[str] = (),
    asked_for: Mapping[str, Sequence[int]] | None = None,
) -> Path:
    """Writes the whole site from one snapshot of the store, and returns its first page.

    `summary` is of the run that calls it. The pages of the datasets in `afresh` are written even if nothing has
    changed. `asked_for` has, by dataset, series that get a page whatever the config's limits.
    """
    root = config.path(config.report.directory)
    names = list(config.datasets)
    asked_for = asked_for or {}
    observer = health.Observer(summary, lock_is_held=store.is_locked())
    with new_site(root) as site, store.reading() as connection:
        problems = health.problems(connection, config, names, now, observer)
        view = overview(connection, config, names, now, problems)
        for dataset in view.datasets:
            keys = asked_for.get(dataset.name, [])
            _write_dataset(site, connection, config, dataset, now, afresh=dataset.name in afresh, asked_for=keys)
        if summary:
            site.archive(view, summary)
            site.prune_archive(runs.last_expired_run(connection, config))
        site.write_overview(view, summary)
        site.write_runs(runs.recent_runs(connection, config), summary)
    return index_path(root)


def _write_dataset(
    site: Site,
    connection: Connection,
    config: Config,
    view: DatasetView,
    now: datetime,
    afresh: bool,
    asked_for: Sequence[int],
) -> None:
    log = dataset_log(connection, view, now)
    pages = site.pages_of(view, content_version(config, view, log))
    if pages.is_unchanged and not afresh:
        pages.take_over()
        return
    asked_for = [*pages.asked_for, *asked_for]
    if view.vintage is None:
        pages.begin({}, asked_for)
        pages.finish(log, detail=None)
        return
    current = CurrentForecast(connection, config, view, now)
    choice = current.choose_pages(asked_for)
    pages.begin(choice.names, asked_for)
    if choice.names:
        _write_series(pages, config, current, choice)
    pages.finish(log, dataset_detail(current))


def _write_series(pages: DatasetPages, config: Config, current: CurrentForecast, choice: PageChoice) -> None:
    """Each is explained just before its page is written, so that no more than one explanation is held."""
    diagnoser = Diagnoser(config, current.panel, current.vintage.cutoff)
    for series in series_views(current, list(choice.names)):
        explanation = _explain(diagnoser, series, with_diagnostics=series.forecast.key in choice.diagnosed)
        pages.write_series(series, explanation, current.scoring)


def _explain(diagnoser: Diagnoser, series: SeriesView, with_diagnostics: bool) -> Explanation:
    if series.fit is None or series.packed_window is None:
        return Explanation()
    window = TrainingWindow.unpack(series.packed_window)
    contributions = diagnoser.contributions(window, series.fit, series.statistical)
    diagnostics = diagnoser.of_models(window, series.fit) if with_diagnostics else None
    return Explanation(contributions, diagnostics)
