"""Forecasts as frames: step by step, or summed over months, quarters or years."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from batchfc.errors import UsageError
from batchfc.evaluation import over_time
from batchfc.util.packing import from_json
from batchfc.views.forecast_rows import BOUND_COLUMNS, ROW_COLUMNS, ForecastRows, ModelRows
from batchfc.views.table_rows import iso_time

log = logging.getLogger(__name__)

COLUMNS = [
    "unique_id",
    "model",
    "kind",
    "cutoff",
    "ds",
    "step",
    "forecast",
    *BOUND_COLUMNS,
    "run_id",
    "issued_at",
    "override_reason",
]
PATH_COLUMNS = ["vintage", "key", "model", "origin"]
"""The steps of one forecast have these in common."""


def forecast_frame(forecasts: ForecastRows, by: str | None = None) -> pd.DataFrame:
    """A row for each step or, with `by`, for each whole month, quarter or year."""
    parts = [_framed(part) for part in forecasts.parts if len(part.rows)]
    if not parts:
        return pd.DataFrame(columns=COLUMNS)
    steps = pd.concat(parts, ignore_index=True)
    if by:
        return _summed(forecasts, steps, by)
    return _labelled(forecasts, steps.assign(ds=forecasts.calendar.labels(steps.origin + steps.step)))


def with_dataset(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """With the dataset's name as its first column."""
    return frame.assign(dataset=name)[["dataset", *frame]]


def _framed(part: ModelRows) -> pd.DataFrame:
    frame = pd.DataFrame(part.rows, columns=ROW_COLUMNS).assign(model=part.model)
    other_levels = frame.pop("other_levels")
    if other_levels.isna().all():
        return frame
    other_bounds: list[Any] = [from_json(text) if isinstance(text, str) else {} for text in other_levels]
    return frame.join(pd.DataFrame(other_bounds))


def _labelled(forecasts: ForecastRows, frame: pd.DataFrame) -> pd.DataFrame:
    """With names and dates in place of keys and periods, in the order of the export."""
    vintages = forecasts.vintages.values()
    frame = frame.assign(
        unique_id=frame.key.map(forecasts.names),
        kind=frame.vintage.map({vintage.id: vintage.kind for vintage in vintages}),
        cutoff=forecasts.calendar.labels(frame.origin),
        run_id=frame.vintage.map({vintage.id: vintage.run_id for vintage in vintages}),
        issued_at=frame.vintage.map({vintage.id: iso_time(vintage.issued_at) for vintage in vintages}),
    )
    frame = frame.sort_values(["unique_id", "model", "origin", "vintage", "step"], ignore_index=True)
    usual = [name for name in COLUMNS if name in frame]
    additional = [name for name in frame if name not in COLUMNS and name not in ROW_COLUMNS]
    return frame[usual + additional]


def _summed(forecasts: ForecastRows, steps: pd.DataFrame, by: str) -> pd.DataFrame:
    frequency = forecasts.calendar.frequency
    coarse = over_time.coarser(forecasts.calendar, by)
    if frequency.per_year < coarse.frequency.per_year:
        raise UsageError(
            f"{forecasts.dataset} is {frequency}, so it has no totals by {by}. Choose a dataset with --dataset."
        )
    bounds = [name for name in steps if name.startswith(("lo_", "hi_"))]
    columns = [*PATH_COLUMNS, "step", "ds", "forecast", *bounds, "actual_so_far", "gaps"]
    totals = pd.DataFrame(_total_rows(forecasts, steps, by, bounds), columns=columns)
    if not len(totals):
        message = "%s: the horizon does not reach the end of a %s, so there is no total. Raise `horizon`."
        log.warning(message, forecasts.dataset, by)
        return totals
    return _labelled(forecasts, totals.assign(ds=coarse.labels(np.asarray(totals.ds))))


def _total_rows(forecasts: ForecastRows, steps: pd.DataFrame, by: str, bounds: Sequence[str]) -> Iterator[list[Any]]:
    actuals = forecasts.read_actuals(steps.key.unique().tolist())
    for identity, path in steps.groupby(PATH_COLUMNS):
        vintage_id, key, _, origin = identity
        vintage = forecasts.vintages[vintage_id]
        last = vintage.cutoff + vintage.steps
        end = min(forecasts.ends.get(forecasts.names[key], last), last)
        values = path[["forecast", *bounds]].to_numpy(float)
        points, *limits = over_time.on_every_step(path.step.tolist(), values, end - origin)
        totals = over_time.totals(forecasts.calendar, by, actuals[key], origin, points, np.array(limits), end < last)
        # The sum of a period that the horizon stops short of would pass for the whole.
        whole = [total for total in totals if total.whole]
        for step, total in enumerate(whole, 1):
            yield [*identity, step, total.period, total.forecast, *total.bounds, total.actual, total.gaps]
