"""Every table that can be exported, as a frame."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.names import COMBINED, PUBLISHED
from batchfc.errors import UsageError
from batchfc.evaluation.over_time import UNITS
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.contributions import contributions
from batchfc.ingest.ledger.versions import versions
from batchfc.store import accuracy, alerts, datasets, deliveries, files, forecasts, retractions, runs, series, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.store.tables import CHANGES, METRICS
from batchfc.util.clock import system_clock
from batchfc.util.packing import to_json

from .forecasts import COLUMNS, forecast_table, issues_of

Rows = Sequence[Sequence[Any]]


def _time(instant: datetime | None) -> str | None:
    return instant.isoformat(timespec="seconds") if instant else None


def _labels(dataset: StoredDataset, periods: Sequence[int | None]) -> list[str | None]:
    known = iter(dataset.calendar.labels([p for p in periods if p is not None]) if dataset.facts.calendar else [])
    return [None if period is None else next(known) for period in periods]


def _observations(connection: Connection, dataset: StoredDataset) -> Any:
    listed = series.infos(connection, dataset.id)
    if not listed:
        return []
    stretches = series.complete(connection, [one.key for one in listed])
    y = np.concatenate([stretches[one.key].values for one in listed])
    periods = np.concatenate([np.arange(one.first, one.last + 1) for one in listed])
    names = np.repeat(
        np.array([one.name for one in listed], dtype=object), [one.last - one.first + 1 for one in listed]
    )
    known = ~np.isnan(y)
    return {"unique_id": names[known], "ds": dataset.calendar.labels(periods[known]), "y": y[known]}


def _accuracy(connection: Connection, dataset: StoredDataset) -> Rows:
    names = series.names(connection, dataset.id)
    return [
        (names.get(r.series_id), r.model, r.kind, str(r.step or "all"), *r[5:])
        for r in accuracy.current(connection, dataset)
    ]


def _fits(connection: Connection, dataset: StoredDataset) -> Rows:
    names, rows = series.names(connection, dataset.id), []
    for issue in issues_of(connection, dataset, history=False):
        states = forecasts.fits(connection, issue.id)
        for (key, state), cutoff in zip(
            states.items(), _labels(dataset, [s.origin for s in states.values()]), strict=True
        ):
            for model, fit in state.models.items():
                details = (fit.state or {}) | ({"reason": fit.reason} if fit.reason else {})
                rows.append((names[key], model, cutoff, fit.status, to_json(details)))
            shared = {"members": state.members, "character": state.kind, "effects": state.effects}
            rows.append((names[key], COMBINED, cutoff, "ok", to_json(shared)))
    return rows


def _alerts(connection: Connection, dataset: StoredDataset) -> Rows:
    found = alerts.every(connection, dataset.id, system_clock())[::-1]
    return [
        (
            a.name,
            a.rule,
            a.kind,
            a.severity,
            ds,
            _time(a.opened_at),
            _time(a.resolved_at),
            a.message,
            a.size,
            bool(a.muted),
        )
        for a, ds in zip(found, _labels(dataset, [alert.period for alert in found]), strict=True)
    ]


def _changes(connection: Connection, dataset: StoredDataset) -> Rows:
    names, track = series.names(connection, dataset.id), vintages.track(connection, dataset.id)
    rows = forecasts.changes(connection, track.id).values() if track else []
    return sorted((names[row.series_id], *(getattr(row, name) for name in CHANGES), row.period_count) for row in rows)


def _stamp(dataset: StoredDataset, stamp: int) -> str:
    return str(np.datetime64(stamp, "s")) + "Z" * dataset.calendar.zoned


def _revisions(connection: Connection, dataset: StoredDataset) -> Rows:
    ledger = Ledger(connection, dataset)
    roles = list(dict.fromkeys(delivery.role for delivery in ledger.deliveries))
    by_id = {delivery.id: delivery for delivery in ledger.deliveries}
    started = {run.id: run.started_at for run in runs.newest(connection)}
    withdrawn = {one.series_id: one for one in ledger.withdrawn_series}
    rows = []
    for stamp, key, delivery_id, value, count in versions(ledger, contributions(ledger.standing, roles)).tolist():
        delivery = by_id[delivery_id]
        retraction_id = delivery.retraction_id
        if (whole := withdrawn.get(key)) and (whole.lapsed_at is None or delivery_id < whole.lapsed_at):
            retraction_id = whole.id
        what = (ledger.names.name(key), ledger.names.streams[key].driver, _stamp(dataset, stamp))
        learnt = (delivery.file, delivery.run_id, _time(started[delivery.run_id]))
        rows.append((*what, value if count else None, count, *learnt, retraction_id))
    return sorted(rows, key=lambda row: row[:3])


def _loads(connection: Connection, dataset: StoredDataset) -> Rows:
    own = deliveries.of_dataset(connection, dataset.id)
    rows = []
    last_run_of_chain: dict[int, int] = {}
    for one in own:
        span = (_stamp(dataset, one.first_stamp), _stamp(dataset, one.last_stamp)) if one.row_count else (None, None)
        rows.append((one.run_id, one.file, *span, one.row_count, last_run_of_chain.get(one.chain), one.retraction_id))
        last_run_of_chain[one.chain] = one.run_id
    return rows


def _retractions(connection: Connection, dataset: StoredDataset) -> Rows:
    return [
        (r.id, r.run_id, _time(r.started_at), r.what, r.row_count, r.undone_in)
        for r in retractions.every(connection, dataset.id)
    ]


BY_DATASET: dict[str, tuple[Callable[[Connection, StoredDataset], Any], str]] = {
    "observations": (_observations, "unique_id ds y"),
    "accuracy": (_accuracy, "unique_id model kind step n " + " ".join(METRICS)),
    "fits": (_fits, "unique_id model cutoff status details"),
    "alerts": (_alerts, "unique_id rule kind severity ds opened_at resolved_at message size muted"),
    "changes": (_changes, f"unique_id {' '.join(CHANGES)} periods"),
    "rejects": (lambda connection, dataset: files.rejected(connection, dataset.id), "file row reason"),
    "revisions": (_revisions, "unique_id driver stamp value rows file run_id learnt_at retraction_id"),
    "loads": (_loads, "run_id file first_stamp last_stamp rows corrects_run retraction_id"),
    "retractions": (_retractions, "retraction_id run_id retracted_at what rows undone_in"),
}
TABLES = ["forecasts", *BY_DATASET, "runs"]


def export(
    connection: Connection,
    config: Config,
    table: str,
    names: Sequence[str] = (),
    model: str = PUBLISHED,
    history: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """Of the named datasets, which may have left the config, or of all that it has."""
    if table not in TABLES:
        raise UsageError(f"There is no table {table!r}. Choose from {', '.join(TABLES)}.")
    if table != "forecasts" and (model != PUBLISHED or history or by):
        raise UsageError("--model, --history and --by apply only to `export forecasts`.")
    if by is not None and by not in UNITS:
        raise UsageError(f"--by must be one of {', '.join(UNITS)}.")
    if table == "runs":
        rows = [
            (r.id, _time(r.started_at), _time(r.finished_at), r.status, r.command)
            for r in runs.newest(connection)[::-1]
        ]
        return pd.DataFrame(rows, columns=["run_id", "started_at", "finished_at", "status", "command"])
    stored = datasets.every(connection)
    if unknown := [name for name in names if name not in stored]:
        raise UsageError(f"No dataset {unknown[0]!r} is stored. The store has {', '.join(stored) or 'none'}.")
    chosen = [dataset for name, dataset in stored.items() if name in (names or config.datasets)]
    if table == "forecasts":
        _check_model(connection, chosen, model, history)
        read, columns = partial(forecast_table, model=model, history=history, by=by), COLUMNS
        frames = {dataset.name: read(connection, dataset) for dataset in chosen}
    else:
        columns = BY_DATASET[table][1].split()
        frames = {
            dataset.name: pd.DataFrame(BY_DATASET[table][0](connection, dataset), columns=columns) for dataset in chosen
        }
    filled = [frame.assign(dataset=name)[["dataset", *frame]] for name, frame in frames.items() if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=["dataset", *columns])


def _check_model(connection: Connection, chosen: Sequence[StoredDataset], model: str, history: bool) -> None:
    known = sorted(
        {name for dataset in chosen for issue in issues_of(connection, dataset, history) for name in issue.models}
    )
    if known and model not in (*known, COMBINED, PUBLISHED, "all"):
        raise UsageError(
            f"There are no forecasts by {model!r}. Choose from {', '.join([PUBLISHED, COMBINED, *known])} or all."
        )
