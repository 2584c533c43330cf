"""Writes a dataset's part of the report: reads its series, and has the models explain their forecasts."""

from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.report.cards import dataset_card
from batchfc.report.dataset_pages import DatasetPages
from batchfc.report.shards import ShardWriter, in_shard_order
from batchfc.store.bulk import batches
from batchfc.util.arrays import Floats
from batchfc.views import accuracy
from batchfc.views.current import CurrentForecast
from batchfc.views.dataset import DatasetLog, dataset_detail
from batchfc.views.overview import DatasetView
from batchfc.views.series import SeriesView, read_fitted, series_views


def write_dataset(
    pages: DatasetPages,
    connection: Connection,
    config: Config,
    view: DatasetView,
    log: DatasetLog,
    now: datetime,
    afresh: bool,
) -> None:
    if view.vintage is None:
        pages.begin_data()
        pages.finish(log, detail=None)
        return
    current = CurrentForecast(connection, view, now)
    diagnoser = Diagnoser(config, current.panel, current.vintage.cutoff)
    if pages.data_is_unchanged() and not afresh:
        pages.take_over_data()
    else:
        _write_series(pages, current, diagnoser)
    limit = min(config.report.working_pages, config.report.series_pages)
    _write_diagnostics(pages, current, diagnoser, limit)
    pages.finish(log, dataset_detail(current))


def _write_series(pages: DatasetPages, current: CurrentForecast, diagnoser: Diagnoser) -> None:
    pages.begin_data()
    shards = ShardWriter(current, pages.data_folder)
    for chunk in series_views(current, in_shard_order(current.infos.values())):
        shards.add(chunk, [_contributions(diagnoser, series) for series in chunk])
    shards.write_listing(current.by_priority)
    pages.note_data(shards.first_ids, dataset_card(current))


def _contributions(diagnoser: Diagnoser, series: SeriesView) -> dict[str, Floats]:
    if series.fitted is None:
        return {}
    fit, packed_window = series.fitted
    if packed_window is None or not (fit.effects or fit.contributions):
        return {}
    return diagnoser.contributions(TrainingWindow.unpack(packed_window), fit, series.forecast.statistical)


def _write_diagnostics(pages: DatasetPages, current: CurrentForecast, diagnoser: Diagnoser, limit: int) -> None:
    """For the first `limit` series and those that were asked for, unless they have them already."""
    asked_for = set(pages.asked_for)
    wanted = {*current.by_priority[:limit], *(info.key for info in current.infos.values() if info.name in asked_for)}
    keys = sorted(key for key in wanted if not pages.has_diagnostics(current.infos[key].name))
    for some_keys in batches(keys):
        for key, (fit, packed_window) in read_fitted(current, some_keys).items():
            by_model = diagnoser.of_models(TrainingWindow.unpack(packed_window), fit) if packed_window else {}
            scores = accuracy.over_all_steps(current.connection, current.dataset, key)
            pages.add_diagnostics(current.infos[key].name, by_model, scores)
