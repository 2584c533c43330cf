"""Reads other future drivers from a table, and gives the forecast under them."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from batchfc.config import Config, DriverSource
from batchfc.config.schema import Compute
from batchfc.domain.names import PUBLISHED
from batchfc.domain.panel import Panel
from batchfc.domain.series import PeriodSeries
from batchfc.errors import SourceError, UsageError
from batchfc.export.forecasts import labelled, sheet_frame
from batchfc.forecasting import pipeline
from batchfc.forecasting.fit.workers import Workers
from batchfc.forecasting.inputs import Scenario, stream_names
from batchfc.forecasting.plan import plan_run
from batchfc.forecasting.stored import StoredPast
from batchfc.ingest.parsing.body import Context
from batchfc.ingest.parsing.entries import Reading
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.sources.cells import Table
from batchfc.ingest.sources.containers import tables_in
from batchfc.ingest.sources.locations import Located, fetch
from batchfc.store import datasets, history, series, vintages
from batchfc.store.database import open_store
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import MAIN
from batchfc.util.arrays import ratio


def whatif(config: Config, name: str, drivers: Path | Table, now: datetime) -> pd.DataFrame:
    """Periods and series that the table does not mention keep their stored drivers."""
    config.chosen([name])
    if not config.datasets[name].known_drivers:
        raise UsageError(f"{name} has no `known_drivers`, so there is nothing to vary.")
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            dataset = datasets.find(connection, name)
            track = vintages.track(connection, dataset.id) if dataset else None
            current = vintages.current(connection, track)
            if not dataset or not track or not current:
                raise UsageError(f"{name} has no forecast yet. Run `batchfc run` first.")
            panel = history.panel(history.on(connection), dataset, config.datasets[name].all_drivers)
            try:
                scenario = _scenario(config, panel, _read(config, dataset, drivers, now), current)
            except SourceError as error:
                raise SourceError(f"{drivers if isinstance(drivers, Path) else 'The drivers'}: {error}.") from None
            past = StoredPast(history.on(connection), track, current.cutoff, last=current, fitted=current)
            plan = plan_run(config, panel, current.cutoff, past, refit=False)
            with Workers(Compute(workers=1)) as workers:
                chunks = pipeline.forecast(plan, workers, scenario=scenario)
            frames = [sheet_frame(chunk.live, current.id, PUBLISHED, chunk.reasons) for chunk in chunks if chunk.live]
            frame = labelled(
                pd.concat(frames), dataset.calendar, {current.id: current}, series.names(connection, dataset.id)
            )
    return frame.assign(dataset=name)[["dataset", *frame]]


def _read(config: Config, dataset: StoredDataset, drivers: Path | Table, now: datetime) -> Reading:
    settings, source = config.datasets[dataset.name], DriverSource(source=str(drivers))
    groups = [[drivers]] if isinstance(drivers, Table) else tables_in(fetch(Located.at(drivers), source), source)
    context = Context(dataset.calendar, now, first_load=False, hints=dataset.facts.hints.get(MAIN, {}), accept=True)
    reading = read_table(groups, Request(dataset.name, settings.model_copy(update={"drivers": []}), source), context)
    if reading.rejects:
        raise SourceError("row {}: {}".format(*reading.rejects[0]))
    return reading


def _scenario(config: Config, panel: Panel, reading: Reading, current: vintages.Vintage) -> Scenario:
    id_width = config.datasets[panel.name].id_width
    applicable = {stream for info in panel.series for stream in stream_names(info.name, id_width)}
    steps = panel.calendar.period(reading.stamps) - current.cutoff - 1
    ahead, shape = (steps >= 0) & (steps < current.steps), (len(reading.streams), current.steps)
    if not ahead.any():
        first, last = panel.calendar.labels([current.cutoff + 1, current.cutoff + current.steps])
        raise SourceError(f"it has no driver value from {first} to {last}, the periods that are forecast")
    totals, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(totals, (reading.stream[ahead], steps[ahead]), reading.values[ahead])
    np.add.at(counts, (reading.stream[ahead], steps[ahead]), reading.counts[ahead])
    for _, name in reading.streams:
        if name not in applicable:
            raise SourceError(f"there is no series {name!r}")
    means = ratio(totals, counts)
    return {
        stream: PeriodSeries(current.cutoff + 1, values) for stream, values in zip(reading.streams, means, strict=True)
    }
