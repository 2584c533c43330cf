"""Every table that can be exported, as a frame."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.names import COMBINED, PUBLISHED
from batchfc.errors import UsageError
from batchfc.periods.calendar import UNITS
from batchfc.views import comparison, external_rows, forecast_rows, ledger, orders, table_rows
from batchfc.views.forecast_rows import ALL_MODELS

from .external import external_frames
from .forecasts import COLUMNS, forecast_frame, with_dataset


class DatasetTable(NamedTuple):
    columns: Sequence[str]
    read: Callable[..., Any]
    """The view that gives one dataset's rows."""


DATASET_TABLES = {
    "observations": DatasetTable(table_rows.OBSERVATION_COLUMNS, table_rows.observation_columns),
    "accuracy": DatasetTable(table_rows.ACCURACY_COLUMNS, table_rows.accuracy_rows),
    "comparison": DatasetTable(comparison.Comparison._fields, comparison.comparison_rows),
    "gaps": DatasetTable(comparison.OutlookGap._fields, comparison.gap_rows),
    "fits": DatasetTable(table_rows.FitRow._fields, table_rows.fit_rows),
    "alerts": DatasetTable(table_rows.AlertRow._fields, table_rows.alert_rows),
    "changes": DatasetTable(table_rows.CHANGE_COLUMNS, table_rows.change_rows),
    "rejects": DatasetTable(table_rows.Reject._fields, table_rows.reject_rows),
    "revisions": DatasetTable(ledger.RevisionRow._fields, ledger.revision_rows),
    "loads": DatasetTable(ledger.LoadRow._fields, ledger.load_rows),
    "retractions": DatasetTable(ledger.RetractionRow._fields, ledger.retraction_rows),
    "orders": DatasetTable(orders.OrderRow._fields, orders.order_rows),
    "service_levels": DatasetTable(orders.ServiceRow._fields, orders.service_rows),
}
TABLES = ["forecasts", *DATASET_TABLES, "runs"]


def export(
    connection: Connection,
    config: Config,
    table: str,
    names: Sequence[str] = (),
    model: str = PUBLISHED,
    history: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """A table of the named datasets, which may have left the config, or of all that it has."""
    if table not in TABLES:
        raise UsageError(f"There is no table {table!r}. Choose from {', '.join(TABLES)}.")
    if table == "forecasts":
        return _forecasts(connection, config, names, model, history, by)
    if model != PUBLISHED or history or by:
        raise UsageError("--model, --history and --by apply only to `export forecasts`.")
    if table == "runs":
        return pd.DataFrame(table_rows.run_rows(connection), columns=list(table_rows.RunRow._fields))
    columns, read = DATASET_TABLES[table]
    frames = {
        dataset.name: pd.DataFrame(read(connection, dataset), columns=list(columns))
        for dataset in table_rows.chosen_datasets(connection, config, names)
    }
    return _stacked(frames, columns)


def _forecasts(
    connection: Connection, config: Config, names: Sequence[str], model: str, history: bool, by: str | None
) -> pd.DataFrame:
    if by is not None and by not in UNITS:
        raise UsageError(f"--by must be one of {', '.join(UNITS)}.")
    datasets = table_rows.chosen_datasets(connection, config, names)
    external = external_rows.external_models(connection, datasets)
    if model in external:
        return _stacked(external_frames(connection, datasets, model, history, by), COLUMNS)
    check_model(model, [*forecast_rows.stored_models(connection, datasets, history), *external])
    frames = {
        dataset.name: forecast_frame(forecast_rows.stored_rows(connection, dataset, model, history), by)
        for dataset in datasets
        if dataset.facts.calendar  # One that never loaded has none.
    }
    return _stacked(frames, COLUMNS)


def check_model(model: str, stored: Sequence[str]) -> None:
    known = [PUBLISHED, COMBINED, *stored]
    if stored and model not in (*known, ALL_MODELS):
        raise UsageError(f"There are no forecasts by {model!r}. Choose from {', '.join(known)} or all.")


def _stacked(by_dataset: Mapping[str, pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    filled = [with_dataset(frame, name) for name, frame in by_dataset.items() if len(frame)]
    if not filled:
        return pd.DataFrame(columns=["dataset", *columns])
    return pd.concat(filled, ignore_index=True)
