"""Writes a dataset's pages: reads its series, and has the models explain their forecasts."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.report.cards import dataset_card
from batchfc.report.dataset_html import add_diagnostics, write_pages
from batchfc.report.dataset_pages import DatasetPages
from batchfc.report.shards import Listed, ShardWriter, in_shard_order, write_listing
from batchfc.store.bulk import batches
from batchfc.util.arrays import Floats
from batchfc.views import accuracy
from batchfc.views.current import CurrentForecast
from batchfc.views.dataset import dataset_detail
from batchfc.views.dataset_log import DatasetLog
from batchfc.views.overview import DatasetView
from batchfc.views.series import SeriesView, in_chunks, read_fitted, series_views

from .readers import Readers

Shards = Mapping[int, Sequence[int]]
"""The keys of each shard's series, by its number."""


def write_dataset(
    pages: DatasetPages, connection: Connection, now: datetime, log: DatasetLog, afresh: bool, readers: Readers
) -> None:
    if pages.view.vintage is None:
        pages.begin_data()
        write_pages(pages, log, detail=None)
        return
    config = readers.config
    current = CurrentForecast(connection, pages.view, now)
    diagnoser = Diagnoser(config, current.panel, current.vintage.cutoff)
    if pages.data_is_unchanged() and not afresh:
        pages.take_over_data()
    else:
        _write_series(pages, current, diagnoser, readers)
    limit = min(config.report.working_pages, config.report.series_pages)
    _write_diagnostics(pages, current, diagnoser, limit)
    write_pages(pages, log, dataset_detail(current))


def _write_series(pages: DatasetPages, current: CurrentForecast, diagnoser: Diagnoser, readers: Readers) -> None:
    pages.begin_data()
    keys = in_shard_order(current.infos.values())
    shards = in_chunks(current, keys)
    # One job for each process, as a job first reads what all the series have in common.
    count = readers.count_for(len(keys))
    shares = [{number: shards[number] for number in range(first, len(shards), count)} for first in range(count)]
    jobs = [partial(_write_shards, current.view, current.now, diagnoser, pages.data_folder, share) for share in shares]
    listed: dict[int, Listed] = {}
    for of_share in readers.share(current.connection, jobs, len(keys)):
        listed |= of_share
    # The series without a forecast come last.
    write_listing(pages.data_folder, [listed[key] for key in dict.fromkeys([*current.by_priority, *keys])])
    pages.note_data([current.infos[shard[0]].name for shard in shards], dataset_card(current))


def _write_shards(
    view: DatasetView, now: datetime, diagnoser: Diagnoser, folder: Path, shards: Shards, connection: Connection
) -> dict[int, Listed]:
    """Returns their rows of the list of series, by key."""
    current = CurrentForecast(connection, view, now)
    writer = ShardWriter(current, folder)
    listed: dict[int, Listed] = {}
    for number, chunk in zip(shards, series_views(current, shards.values()), strict=True):
        listed |= writer.add(number, chunk, [_contributions(diagnoser, series) for series in chunk])
    return listed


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
            add_diagnostics(pages, current.infos[key].name, by_model, scores)
