"""Reads other future drivers from a table, and gives the forecast under them."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from batchfc.config import Config, DriverSource
from batchfc.config.schema import Compute
from batchfc.domain.drivers import stream_names
from batchfc.domain.panel import Panel
from batchfc.domain.series import PeriodSeries
from batchfc.errors import SourceError, UsageError
from batchfc.export.forecasts import forecast_frame, with_dataset
from batchfc.forecasting import pipeline
from batchfc.forecasting.fit.workers import Workers
from batchfc.forecasting.inputs import Scenario
from batchfc.forecasting.plan import plan_run
from batchfc.forecasting.stored import StoredPast
from batchfc.ingest.parsing.body import Context
from batchfc.ingest.parsing.entries import Reading
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.sources.cells import Table
from batchfc.ingest.sources.containers import tables_in
from batchfc.ingest.sources.locations import Located, fetch
from batchfc.store import datasets, history, vintages
from batchfc.store.database import open_store
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import MAIN
from batchfc.store.vintages import Vintage
from batchfc.util.arrays import ratio
from batchfc.views.forecast_rows import unstored_rows

from .in_memory import for_publishing


def whatif(config: Config, name: str, drivers: Path | Table, now: datetime) -> pd.DataFrame:
    """The forecast under these drivers. Periods and series that the table does not mention keep their stored ones."""
    config.chosen([name])
    if not config.datasets[name].known_drivers:
        raise UsageError(f"{name} has no `known_drivers`, so there is nothing to vary.")
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            return with_dataset(_forecast(connection, config, name, drivers, now), name)


def _forecast(connection: Connection, config: Config, name: str, drivers: Path | Table, now: datetime) -> pd.DataFrame:
    dataset = datasets.find(connection, name)
    track = vintages.track(connection, dataset.id) if dataset else None
    current = vintages.current(connection, track)
    if not dataset or not track or not current:
        raise UsageError(f"{name} has no forecast yet. Run `batchfc run` first.")
    panel = history.panel(history.on(connection), dataset, config.datasets[name].all_drivers)
    try:
        reading = _read(config, dataset, drivers, now)
        scenario = _scenario(config, panel, reading, current)
    except SourceError as error:
        place = drivers if isinstance(drivers, Path) else "The drivers"
        raise SourceError(f"{place}: {error}.") from None

    past = StoredPast(history.on(connection), track, current.cutoff, last=current, fitted=current)
    plan = plan_run(for_publishing(config, name), panel, current.cutoff, past, refit=False).bare()
    with Workers(Compute(workers=1)) as workers:
        chunks = pipeline.forecast(plan, workers, scenario=scenario)
    batches = ((chunk.live, chunk.reasons) for chunk in chunks if chunk.live)
    return forecast_frame(unstored_rows(connection, dataset, current, batches))


def _read(config: Config, dataset: StoredDataset, drivers: Path | Table, now: datetime) -> Reading:
    source = DriverSource(source=str(drivers))
    known_drivers_only = config.datasets[dataset.name].model_copy(update={"drivers": []})
    groups = [[drivers]] if isinstance(drivers, Table) else tables_in(fetch(Located.at(drivers), source), source)
    context = Context(dataset.calendar, now, first_load=False, hints=dataset.facts.hints.get(MAIN, {}), accept=True)
    reading = read_table(groups, Request(dataset.name, known_drivers_only, source), context)
    if reading.rejects:
        row, reason = reading.rejects[0]
        raise SourceError(f"row {row}: {reason}")
    return reading


def _scenario(config: Config, panel: Panel, reading: Reading, current: Vintage) -> Scenario:
    """Each stream's mean in each period that is forecast, and NaN where the table has no value."""
    first = current.cutoff + 1
    steps = panel.calendar.period(reading.stamps) - first
    ahead = (steps >= 0) & (steps < current.steps)
    if not ahead.any():
        start, end = panel.calendar.labels([first, current.cutoff + current.steps])
        raise SourceError(f"it has no driver value from {start} to {end}, the periods that are forecast")
    _check_series(config, panel, reading)

    cells = (reading.stream[ahead], steps[ahead])
    totals = np.zeros((len(reading.streams), current.steps))
    counts = np.zeros_like(totals)
    np.add.at(totals, cells, reading.values[ahead])
    np.add.at(counts, cells, reading.counts[ahead])
    means = ratio(totals, counts)
    return {stream: PeriodSeries(first, values) for stream, values in zip(reading.streams, means, strict=True)}


def _check_series(config: Config, panel: Panel, reading: Reading) -> None:
    id_width = config.datasets[panel.name].id_width
    applicable = {stream for info in panel.series for stream in stream_names(info.name, id_width)}
    for _, name in reading.streams:
        if name not in applicable:
            raise SourceError(f"there is no series {name!r}")
