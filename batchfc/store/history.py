"""A dataset's data and its earlier forecasts, in the forms that stages compute with."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import groupby

from sqlalchemy import Connection

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.drivers import Driver, Earlier, as_issued
from batchfc.domain.panel import Panel
from batchfc.domain.series import PeriodSeries, SeriesInfo
from batchfc.domain.stock_outs import StockOuts

from . import datasets, earlier_drivers, forecasts, series
from .codecs import batch_from_paths
from .datasets import Facts, StoredDataset
from .vintages import Vintage

Reading = Callable[[], AbstractContextManager[Connection]]
"""Lends a connection for one read, as `Store.reading` does."""


def on(connection: Connection) -> Reading:
    """For reads that all belong to one open transaction."""
    return lambda: nullcontext(connection)


def panel(
    reading: Reading, dataset: StoredDataset, drivers: Sequence[str] = (), infos: Sequence[SeriesInfo] | None = None
) -> Panel:
    """Of all the dataset's series, or of `infos`."""

    def read_values(keys: Sequence[int], since: int | None = None) -> dict[int, PeriodSeries]:
        with reading() as connection:
            return series.complete(connection, keys, since)

    def read_drivers(keys: Sequence[int]) -> dict[int, PeriodSeries]:
        with reading() as connection:
            return {key: values for key, (values, _) in series.as_read(connection, keys).items()}

    def read_earlier(keys: Sequence[int], cutoff: int, last: int) -> dict[int, Earlier]:
        with reading() as connection:
            return earlier_drivers.seen_from(connection, keys, cutoff, last)

    def read_stock_outs(keys: Sequence[int]) -> dict[int, StockOuts]:
        with reading() as connection:
            return series.stock_outs(connection, keys)

    with reading() as connection:
        adjustments = datasets.adjustments(connection, dataset.id)
        return Panel(
            name=dataset.name,
            calendar=dataset.calendar,
            series=series.infos(connection, dataset.id) if infos is None else infos,
            drivers=described(drivers, dataset.facts, partial(series.keys, connection, dataset.id)),
            adjustments=adjustments,
            shortfalls=dataset.facts.shortfalls,
            read_values=read_values,
            read_drivers=read_drivers,
            read_earlier=read_earlier,
            read_stock_outs=read_stock_outs,
            launch_keys=series.keys(connection, dataset.id) if adjustments.launches else {},
            is_percentage=dataset.facts.is_percentage,
        )


def described(drivers: Sequence[str], facts: Facts, keys_of: Callable[[str], Mapping[str, int]]) -> dict[str, Driver]:
    """`keys_of` gives the keys of the streams that are stored under a name, by id."""
    return {
        name: Driver(
            streams=keys_of(name),
            issued_streams=keys_of(as_issued(name)),
            is_flag=facts.flags.get(name, False),
            first_issued=facts.first_issued.get(name),
            dated_from=facts.drivers_dated_from,
        )
        for name in drivers
    }


def batches(connection: Connection, vintages: Sequence[Vintage], keys: Sequence[int]) -> list[ForecastBatch]:
    """These series' forecasts in each of the vintages that still has them, oldest first."""
    by_id = {vintage.id: vintage for vintage in vintages if vintage.widths}
    rows = forecasts.paths(connection, list(by_id), keys)
    by_vintage = groupby(rows, key=lambda row: row.issue_id)
    return [batch_from_paths(by_id[vintage_id], list(paths)) for vintage_id, paths in by_vintage]
