"""The rows of the exported tables, but for the forecasts and the ledger. A row's fields are the table's columns."""

from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.fits import OK
from batchfc.domain.names import COMBINED
from batchfc.errors import UsageError
from batchfc.store import accuracy, alerts, datasets, files, forecasts, runs, series, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.store.tables import CHANGES, METRICS, PARTS_OF_REFIT
from batchfc.util.clock import system_clock
from batchfc.util.packing import to_json

OBSERVATION_COLUMNS = ("unique_id", "ds", "y")
ACCURACY_COLUMNS = ("unique_id", "model", "kind", "step", "n", *METRICS)
CHANGE_COLUMNS = ("unique_id", *CHANGES, "periods", *PARTS_OF_REFIT)


class FitRow(NamedTuple):
    unique_id: str
    model: str
    cutoff: str | None
    status: str
    details: str
    """JSON."""


class AlertRow(NamedTuple):
    unique_id: str | None
    rule: str
    kind: str
    severity: str
    ds: str | None
    opened_at: str | None
    resolved_at: str | None
    message: str
    size: float
    muted: bool


class Reject(NamedTuple):
    file: str
    row: int
    reason: str


class RunRow(NamedTuple):
    run_id: int
    started_at: str | None
    finished_at: str | None
    status: str
    command: str


def chosen_datasets(connection: Connection, config: Config, names: Collection[str]) -> list[StoredDataset]:
    """The named ones, which may have left the config, or else all of the config's."""
    stored = datasets.every(connection)
    for name in names:
        if name not in stored:
            raise UsageError(f"No dataset {name!r} is stored. The store has {', '.join(stored) or 'none'}.")
    wanted = names or config.datasets
    return [dataset for name, dataset in stored.items() if name in wanted]


def observation_columns(connection: Connection, dataset: StoredDataset) -> dict[str, Any]:
    """By column and not by row, as there may be millions."""
    infos = series.infos(connection, dataset.id)
    if not infos:
        return {}
    by_key = series.complete(connection, [info.key for info in infos])
    values = np.concatenate([by_key[info.key].values for info in infos])
    periods = np.concatenate([np.arange(info.first, info.last + 1) for info in infos])
    lengths = [info.last - info.first + 1 for info in infos]
    names = np.array([info.name for info in infos], dtype=object).repeat(lengths)
    known = ~np.isnan(values)
    return {"unique_id": names[known], "ds": dataset.calendar.labels(periods[known]), "y": values[known]}


def accuracy_rows(connection: Connection, dataset: StoredDataset) -> list[tuple[Any, ...]]:
    """Of ACCURACY_COLUMNS. The dataset's own have no id."""
    names = series.names(connection, dataset.id)
    rows = []
    # By position, as there may be millions, and a row is slow to give a column by name.
    for _, key, model, kind, step, *figures in accuracy.current(connection, dataset):
        rows.append((names.get(key), model, kind, step_label(step), *figures))
    return rows


def change_rows(connection: Connection, dataset: StoredDataset) -> list[tuple[Any, ...]]:
    """Of CHANGE_COLUMNS."""
    track = vintages.track(connection, dataset.id)
    if track is None:
        return []
    names = series.names(connection, dataset.id)
    figures_of = attrgetter(*CHANGES, "period_count", *PARTS_OF_REFIT)
    changes = forecasts.changes(connection, track.id)
    return sorted((names[key], *figures_of(change)) for key, change in changes.items())


def fit_rows(connection: Connection, dataset: StoredDataset) -> list[FitRow]:
    vintage = vintages.current(connection, vintages.track(connection, dataset.id))
    if vintage is None:
        return []
    names = series.names(connection, dataset.id)
    fits = forecasts.fits(connection, vintage.id)
    cutoffs = labels_of(dataset, [fit.origin for fit in fits.values()])
    rows = []
    for (key, fit), cutoff in zip(fits.items(), cutoffs, strict=True):
        for model, model_fit in fit.models.items():
            details = {name: value for name, value in (model_fit.state or {}).items() if not name.startswith("_")}
            if model_fit.reason:
                details["reason"] = model_fit.reason
            rows.append(FitRow(names[key], model, cutoff, model_fit.status, to_json(details)))
        shared = {"members": fit.members, "character": fit.kind, "effects": fit.effects}
        rows.append(FitRow(names[key], COMBINED, cutoff, OK, to_json(shared)))
    return rows


def alert_rows(connection: Connection, dataset: StoredDataset) -> list[AlertRow]:
    oldest_first = alerts.every(connection, dataset.id, system_clock())[::-1]
    labels = labels_of(dataset, [alert.period for alert in oldest_first])
    return [
        AlertRow(
            unique_id=alert.name,
            rule=alert.rule,
            kind=alert.kind,
            severity=alert.severity,
            ds=label,
            opened_at=iso_time(alert.opened_at),
            resolved_at=iso_time(alert.resolved_at),
            message=alert.message,
            size=alert.size,
            muted=bool(alert.muted),
        )
        for alert, label in zip(oldest_first, labels, strict=True)
    ]


def reject_rows(connection: Connection, dataset: StoredDataset) -> list[Reject]:
    return [Reject(row.file, row.row, row.reason) for row in files.rejected(connection, dataset.id)]


def run_rows(connection: Connection) -> list[RunRow]:
    return [
        RunRow(run.id, iso_time(run.started_at), iso_time(run.finished_at), run.status, run.command)
        for run in reversed(runs.newest(connection))
    ]


def step_label(step: int) -> str:
    return "all" if step == accuracy.ALL_STEPS else str(step)


def iso_time(instant: datetime | None) -> str | None:
    return instant.isoformat(timespec="seconds") if instant else None


def labels_of(dataset: StoredDataset, periods: Sequence[int | None]) -> list[str | None]:
    known = list({period for period in periods if period is not None})
    # A dataset that never loaded has no calendar, and no periods either.
    label_of = dict(zip(known, dataset.calendar.labels(known), strict=True)) if known else {}
    return [None if period is None else label_of[period] for period in periods]
