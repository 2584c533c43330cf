"""A dataset's data and its earlier forecasts, in the forms that stages compute with."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby

from sqlalchemy import Connection

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.panel import Driver, Panel
from batchfc.domain.series import PeriodSeries

from . import datasets, forecasts, series
from .codecs import batch_from_paths
from .datasets import StoredDataset
from .vintages import Vintage

Reading = Callable[[], AbstractContextManager[Connection]]
"""Lends a connection for one read, as `Store.reading` does."""


def on(connection: Connection) -> Reading:
    """For reads that all belong to one open transaction."""
    return lambda: nullcontext(connection)


def panel(reading: Reading, dataset: StoredDataset, drivers: Sequence[str] = ()) -> Panel:
    def read_values(keys: Sequence[int], since: int | None = None) -> dict[int, PeriodSeries]:
        with reading() as connection:
            return series.complete(connection, keys, since)

    def read_drivers(keys: Sequence[int]) -> dict[int, PeriodSeries]:
        with reading() as connection:
            return {key: values for key, (values, _) in series.as_read(connection, keys).items()}

    with reading() as connection:
        streams = {name: series.keys(connection, dataset.id, name) for name in drivers}
        return Panel(
            name=dataset.name,
            calendar=dataset.calendar,
            series=series.infos(connection, dataset.id),
            drivers={name: Driver(streams[name], dataset.facts.flags.get(name, False)) for name in drivers},
            adjustments=datasets.adjustments(connection, dataset.id),
            shortfalls=dataset.facts.shortfalls,
            read_values=read_values,
            read_drivers=read_drivers,
            is_percentage=dataset.facts.is_percentage,
        )


def batches(connection: Connection, vintages: Sequence[Vintage], keys: Sequence[int]) -> list[ForecastBatch]:
    """These series' forecasts in each of the vintages that still has them, oldest first."""
    by_id = {vintage.id: vintage for vintage in vintages if vintage.widths}
    rows = forecasts.paths(connection, list(by_id), keys)
    by_vintage = groupby(rows, key=lambda row: row.issue_id)
    return [batch_from_paths(by_id[vintage_id], list(paths)) for vintage_id, paths in by_vintage]
