"""Forecasts as frames: step by step, or summed over months, quarters or years."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import COMBINED, PUBLISHED
from batchfc.errors import UsageError
from batchfc.evaluation import over_time
from batchfc.periods.calendar import Calendar
from batchfc.store import forecasts, series, vintages
from batchfc.store.codecs import batch_from_paths, forecast_rows
from batchfc.store.datasets import StoredDataset
from batchfc.store.tables import BANDS
from batchfc.store.vintages import Vintage
from batchfc.util.packing import from_json

log = logging.getLogger(__name__)

COLUMNS = [
    "unique_id",
    "model",
    "kind",
    "cutoff",
    "ds",
    "step",
    "forecast",
    *BANDS,
    "run_id",
    "issued_at",
    "override_reason",
]
STORED = ["issue", "key", "step", "origin", "forecast", *BANDS, "other_levels", "override_reason"]


def issues_of(connection: Connection, dataset: StoredDataset, history: bool) -> list[Vintage]:
    tracks = [
        track for kind in (vintages.LIVE, vintages.BACKTEST) if (track := vintages.track(connection, dataset.id, kind))
    ]
    if history:
        return [issue for track in tracks for issue in vintages.standing(connection, track.id)]
    return [issue for track in tracks if track.kind == vintages.LIVE and (issue := vintages.current(connection, track))]


def forecast_table(
    connection: Connection, dataset: StoredDataset, model: str, history: bool, by: str | None
) -> pd.DataFrame:
    chosen = {issue.id: issue for issue in issues_of(connection, dataset, history)}
    frames = []
    if model in (PUBLISHED, "all"):
        frames.append(_framed(forecasts.published(connection, list(chosen)), PUBLISHED))
    if model != PUBLISHED:
        for issue_id, rows in groupby(forecasts.paths(connection, list(chosen)), key=lambda row: row.issue_id):
            sheet = batch_from_paths(chosen[issue_id], list(rows))
            frames += [
                sheet_frame(sheet, issue_id, name) for name in (*sheet.models, COMBINED) if model in (name, "all")
            ]
    frame = pd.concat([frame for frame in frames if len(frame)] or [_framed([], model)], ignore_index=True)
    if not len(frame):
        return pd.DataFrame(columns=COLUMNS)
    names = series.names(connection, dataset.id)
    if by:
        return _summed(connection, dataset, frame, by, chosen, names)
    return labelled(frame, dataset.calendar, chosen, names)


def sheet_frame(
    sheet: ForecastBatch, issue_id: int, model: str, reasons: Mapping[tuple[int, int], str] | None = None
) -> pd.DataFrame:
    return _framed(forecast_rows(sheet, issue_id, model, dict(reasons or {})), model)


def _framed(rows: Sequence[Any], model: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=STORED).assign(model=model)
    others = frame.pop("other_levels")
    if others.notna().any():
        frame = frame.join(pd.DataFrame([from_json(text) if isinstance(text, str) else {} for text in others]))
    return frame


def labelled(
    frame: pd.DataFrame, calendar: Calendar, chosen: Mapping[int, Vintage], names: Mapping[int, str]
) -> pd.DataFrame:
    frame = frame.assign(
        unique_id=frame.key.map(names),
        kind=frame.issue.map({key: issue.kind for key, issue in chosen.items()}),
        cutoff=calendar.labels(frame.origin),
        ds=frame.ds if "ds" in frame else calendar.labels(frame.origin + frame.step),
        run_id=frame.issue.map({key: issue.run_id for key, issue in chosen.items()}),
        issued_at=frame.issue.map(
            {key: issue.issued_at.isoformat(timespec="seconds") for key, issue in chosen.items()}
        ),
    ).sort_values(["unique_id", "model", "origin", "issue", "step"], ignore_index=True)
    return frame[
        [*(name for name in COLUMNS if name in frame), *(name for name in frame if name not in (*COLUMNS, *STORED))]
    ]


def _summed(
    connection: Connection,
    dataset: StoredDataset,
    frame: pd.DataFrame,
    by: str,
    chosen: Mapping[int, Vintage],
    names: Mapping[int, str],
) -> pd.DataFrame:
    calendar, coarse = dataset.calendar, over_time.coarser(dataset.calendar, by)
    if calendar.frequency.per_year < coarse.frequency.per_year:
        raise UsageError(
            f"{dataset.name} is {calendar.frequency}, so it has no totals by {by}. Choose a dataset with --dataset."
        )
    bands = [name for name in frame if name.startswith(("lo_", "hi_"))]
    actuals = series.complete(connection, frame.key.unique().tolist())

    def rows() -> Iterator[list[Any]]:
        for (issue, key, model, origin), own in frame.groupby(["issue", "key", "model", "origin"]):
            path, ends = own.forecast.to_numpy(), origin + len(own) < chosen[issue].cutoff + chosen[issue].steps
            sums = over_time.totals(calendar, by, actuals[key], origin, path, own[bands].to_numpy(float).T, ends)
            # The sum of a period that the horizon stops short of would pass for the whole.
            for step, total in enumerate((total for total in sums if total.whole), 1):
                yield [
                    issue,
                    key,
                    model,
                    origin,
                    step,
                    total.period,
                    total.forecast,
                    *total.bounds,
                    total.actual,
                    total.gaps,
                ]

    summed = pd.DataFrame(
        rows(), columns=["issue", "key", "model", "origin", "step", "ds", "forecast", *bands, "actual_so_far", "gaps"]
    )
    if not len(summed):
        log.warning(
            "%s: the horizon does not reach the end of a %s, so there is no total. Raise `horizon`.", dataset.name, by
        )
        return pd.DataFrame(columns=COLUMNS[:-1])
    return labelled(summed.assign(ds=coarse.labels(np.asarray(summed.ds))), calendar, chosen, names)
