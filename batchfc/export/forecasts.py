"""Forecasts as frames: step by step, or as totals over months, quarters or years."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pandas as pd

from batchfc.errors import UsageError
from batchfc.evaluation.over_time import OverTime, Total
from batchfc.periods.calendar import coarser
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
    if by:
        return _totals_frame(forecasts, by)
    parts = [_framed(part) for part in forecasts.parts if len(part.rows)]
    if not parts:
        return pd.DataFrame(columns=COLUMNS)
    steps = pd.concat(parts, ignore_index=True)
    return _labelled(forecasts, steps.assign(ds=forecasts.calendar.labels(steps.origin + steps.step)))


def with_dataset(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """With the dataset's name as its first column."""
    return frame.assign(dataset=name)[["dataset", *frame]]


def _framed(part: ModelRows) -> pd.DataFrame:
    # pandas takes several times as long over rows that only behave like tuples.
    frame = pd.DataFrame(list(map(tuple, part.rows)), columns=ROW_COLUMNS).assign(model=part.model)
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


def _totals_frame(forecasts: ForecastRows, by: str) -> pd.DataFrame:
    frequency = forecasts.calendar.frequency
    coarse = coarser(forecasts.calendar, by)
    if frequency.per_year < coarse.frequency.per_year:
        raise UsageError(
            f"{forecasts.dataset} is {frequency}, so it has no totals by {by}. Choose a dataset with --dataset."
        )
    frames = [frame for frame in _whole_totals(forecasts, by) if len(frame)]
    if not frames:
        if forecasts.vintages:
            message = "%s: the horizon does not reach the end of a %s, so there is no total. Raise `horizon`."
            log.warning(message, forecasts.dataset, by)
        return pd.DataFrame(columns=COLUMNS)
    totals = pd.concat(frames, ignore_index=True)
    totals["step"] = totals.groupby(PATH_COLUMNS).cumcount() + 1
    return _labelled(forecasts, totals.assign(ds=coarse.labels(totals.pop("period"))))


def _whole_totals(forecasts: ForecastRows, by: str) -> Iterator[pd.DataFrame]:
    """The total of a period that the horizon stops short of would pass for the whole, so it is left out."""
    ends = {key: forecasts.ends[name] for key, name in forecasts.names.items() if name in forecasts.ends}
    # The vintages of a small dataset all ask for the same series.
    read_actuals = lru_cache(maxsize=1)(forecasts.read_actuals)
    for vintage, batch, forecasters in forecasts.batches:
        over_time = OverTime(forecasts.calendar, by, forecasts.over_time, vintage.cutoff + vintage.steps, ends)
        actuals = read_actuals(tuple(batch.keys.tolist()))
        for model in forecasters:
            rows = [_total_row(total) for total in over_time.totals(batch, actuals, model) if total.whole]
            yield pd.DataFrame(rows).assign(vintage=vintage.id, model=model)


def _total_row(total: Total) -> dict[str, Any]:
    return {
        "key": total.key,
        "origin": total.origin,
        "period": total.period,
        "forecast": total.forecast,
        **total.bounds,
        "actual_so_far": total.actual,
        "gaps": total.gaps,
    }
