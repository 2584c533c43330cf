"""batchfc from Python. It calls the same code as the commands."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from batchfc.commands.in_memory import forecast_in_memory
from batchfc.commands.status import Status, status
from batchfc.commands.whatif import whatif
from batchfc.config import Config
from batchfc.config.load import load, validate
from batchfc.domain.summary import Summary
from batchfc.export.tables import export
from batchfc.ingest.sources.arrow import arrow_table
from batchfc.ingest.sources.cells import Table, cell_texts
from batchfc.periods.frequency import FrequencyName
from batchfc.run import run
from batchfc.store.database import open_store
from batchfc.util.clock import system_clock

PERIOD_COLUMNS = ("ds", "cutoff")
INSTANT_COLUMNS = ("issued_at", "opened_at", "resolved_at", "started_at", "finished_at")


class Project:
    """A config and its store."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def run(
        self, datasets: Sequence[str] = (), *, force: bool = False, accept: bool = False, accept_clock: bool = False
    ) -> Summary:
        """As `batchfc run`. A dataset that fails does not raise: see the summary's `ok` and `datasets`."""
        names = [datasets] if isinstance(datasets, str) else datasets
        return run(self.config, names, force, accept, accept_clock=accept_clock)

    def status(self) -> Status:
        return status(self.config, system_clock())

    def export(self, table: str, dataset: str | None = None, **options: Any) -> pd.DataFrame:
        """Any table of `batchfc export`, with real timestamps."""
        names = [dataset] if dataset else []
        with open_store(self.config) as store:
            store.require_data()
            with store.reading() as connection:
                frame = export(connection, self.config, table, names, **options)
        return _with_timestamps(frame, self.config)

    def forecasts(
        self, dataset: str | None = None, *, model: str = "published", history: bool = False, by: str | None = None
    ) -> pd.DataFrame:
        return self.export("forecasts", dataset, model=model, history=history, by=by)

    def observations(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("observations", dataset)

    def accuracy(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("accuracy", dataset)

    def fits(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("fits", dataset)

    def alerts(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("alerts", dataset)

    def changes(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("changes", dataset)

    def rejects(self, dataset: str | None = None) -> pd.DataFrame:
        return self.export("rejects", dataset)

    def runs(self) -> pd.DataFrame:
        return self.export("runs")

    def whatif(self, dataset: str, drivers: pd.DataFrame) -> pd.DataFrame:
        """The forecast under other future drivers, as `batchfc whatif`."""
        return _with_timestamps(whatif(self.config, dataset, _table(drivers), system_clock()), self.config)


def open(config: str | Path = "config.toml") -> Project:
    return Project(load(config))


def forecast(
    frame: pd.DataFrame,
    *,
    frequency: FrequencyName,
    horizon: int,
    name: str = "data",
    model: str = "published",
    **settings: Any,
) -> pd.DataFrame:
    """Forecasts a frame as the first run on it would, and keeps nothing.

    `settings` are a dataset's keys, such as `id`, `time`, `value` or `models`. A row that cannot be used is an error.
    """
    table = _table(frame)
    dataset = _defaults(frame) | settings | {"source": "the frame", "frequency": frequency, "horizon": horizon}
    config = validate({"datasets": {name: dataset}}, Path.cwd(), "The call")
    forecasts = forecast_in_memory(config, name, table, model, system_clock())
    return _with_timestamps(forecasts, config).drop(columns="dataset")


def _defaults(frame: pd.DataFrame) -> dict[str, Any]:
    """The frame is the whole of the data, and its timestamps may name their zone."""
    defaults = {"load": "replace"}
    dtypes = [*frame.dtypes, frame.index.dtype]
    zones = [str(dtype.tz) for dtype in dtypes if isinstance(dtype, pd.DatetimeTZDtype)]
    if len(set(zones)) == 1 and "/" in zones[0]:
        defaults["timezone"] = zones[0]
    return defaults


def _table(frame: pd.DataFrame) -> Table:
    """An index that has a name, or holds times, becomes a column."""
    if any(frame.index.names):
        frame = frame.reset_index()
    elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.rename_axis("ds").reset_index()
    columns = [_arrow_column(values) for _, values in frame.items()]
    return arrow_table(pa.table(columns, names=[str(name) for name in frame]))


def _arrow_column(values: pd.Series) -> Any:
    if pd.api.types.infer_dtype(values) == "period":
        values = values.infer_objects()
    if values.dtype != object:
        # Arrow has no type for some columns, such as sparse ones and categories of mixed types.
        with suppress(pa.ArrowException, TypeError):
            return pa.array(values, from_pandas=True)
    return cell_texts(values.astype(object).where(values.notna(), None))


def _with_timestamps(frame: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Turns the columns that exports give as ISO text into timestamps."""
    for name in {*PERIOD_COLUMNS, *INSTANT_COLUMNS} & set(frame):
        has_offsets = bool(frame[name].astype(str).str.contains(r"[+-]\d\d:\d\d$").any())
        frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=has_offsets)
        if has_offsets and name in PERIOD_COLUMNS:
            frame[name] = frame[name].dt.tz_convert(_zone(frame, config))
    return frame


def _zone(frame: pd.DataFrame, config: Config) -> str:
    """That of the frame's datasets if they share one, and otherwise UTC."""
    zones = {config.datasets[name].timezone for name in frame.dataset.unique() if name in config.datasets}
    shared = zones.pop() if len(zones) == 1 else None
    return shared or "UTC"
