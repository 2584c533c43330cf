"""batchfc from Python. It calls the same code as the commands."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from batchfc.commands.job import job
from batchfc.commands.status import Status, status
from batchfc.commands.whatif import whatif
from batchfc.config import Config
from batchfc.config.load import load, validate
from batchfc.domain.summary import Summary
from batchfc.errors import SourceError
from batchfc.export.tables import export
from batchfc.forecasting.stage import forecast as forecast_stage
from batchfc.ingest.sources.arrow import arrow_table
from batchfc.ingest.sources.cells import Table, cell_texts
from batchfc.ingest.stage import ingest
from batchfc.periods.frequency import FrequencyName
from batchfc.run import run
from batchfc.store.database import open_store
from batchfc.util.clock import system_clock
from batchfc.util.progress import silent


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
        with open_store(self.config) as store:
            store.require_data()
            with store.reading() as connection:
                return _with_timestamps(
                    export(connection, self.config, table, [dataset] if dataset else [], **options), self.config
                )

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
    zones = {str(kind.tz) for kind in (*frame.dtypes, frame.index.dtype) if isinstance(kind, pd.DatetimeTZDtype)}
    defaults = {"load": "replace"} | ({"timezone": zones.pop()} if len(zones) == 1 and "/" in min(zones) else {})
    dataset = defaults | settings | {"source": "the frame", "frequency": frequency, "horizon": horizon}
    with tempfile.TemporaryDirectory() as scratch:
        config = validate(
            {"database": {"url": f"sqlite:///{scratch}/scratch.db"}, "datasets": {name: dataset}},
            Path.cwd(),
            "The call",
        )
        with job(config, "run", [name], system_clock) as this:
            problems = ingest(this.store, config, name, this.run_id, this.clock(), table=table).problems
            rejects = Project(config).rejects()
            if problems or len(rejects):
                raise SourceError(
                    problems[0]
                    if problems
                    else f"{rejects.file[0]}, row {rejects.row[0]} (the header is 1): {rejects.reason[0]}."
                )
            forecast_stage(this.store, config, name, this.run_id, this.clock(), this.workers, silent)
        return Project(config).forecasts(model=model).drop(columns=["dataset", "kind", "run_id", "issued_at"])


def _table(frame: pd.DataFrame) -> Table:
    if any(frame.index.names):
        frame = frame.reset_index()
    elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.rename_axis("ds").reset_index()

    def column(values: pd.Series) -> Any:
        if pd.api.types.infer_dtype(values) == "period":
            values = values.infer_objects()
        if values.dtype != object:
            # Arrow has no type for some columns, such as sparse ones and categories of mixed types.
            with suppress(pa.ArrowException, TypeError):
                return pa.array(values, from_pandas=True)
        return cell_texts(values.astype(object).where(values.notna(), None))

    return arrow_table(pa.table([column(values) for _, values in frame.items()], names=[str(name) for name in frame]))


def _with_timestamps(frame: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Hourly periods are in their dataset's zone if there is just one, and otherwise in UTC."""
    for name in {"ds", "cutoff", "issued_at", "opened_at", "resolved_at", "started_at", "finished_at"} & set(frame):
        zoned = frame[name].astype(str).str.contains(r"[+-]\d\d:\d\d$").any()
        frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=bool(zoned))
        if zoned and name in ("ds", "cutoff"):
            zones = {config.datasets[own].timezone for own in frame.dataset.unique() if own in config.datasets}
            frame[name] = frame[name].dt.tz_convert((zones.pop() if len(zones) == 1 else None) or "UTC")
    return frame
