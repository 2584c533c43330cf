"""In the child: training windows become a function's frames, and the frame that it returns becomes predictions."""

import inspect
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from batchfc.domain.batch import MEDIAN, tail_probabilities
from batchfc.domain.window import TrainingWindow
from batchfc.models.base import PROBABILITIES, Prediction
from batchfc.periods.calendar import Calendar
from batchfc.util.arrays import Floats, Ints

from .runner import ModelFailed, Program

KEYS = ["unique_id", "ds"]
FORECAST = "forecast"
NO_ROW = -1
SEVERAL_ROWS = -2
QUANTILE_COLUMN = re.compile(r"(?P<kind>q|lo_|hi_)(?P<percent>\d\d?(\.\d+)?)")


def try_function(program: Program) -> None:
    function, options = program.load()
    inspect.signature(function).bind("history", "future", **options)


def forecast(
    program: Program, calendar: Calendar, known: list[str], past: list[str], windows: Mapping[str, TrainingWindow]
) -> list[Prediction | ModelFailed]:
    """For each of the windows, which are by the series' id. `known` and `past` name the dataset's drivers."""
    if taken := {*KEYS, "y"} & {*known, *past}:
        raise ModelFailed(f"the driver {taken.pop()!r} has the name of one of a function's columns; rename it")
    function, options = program.load()
    future = _future(calendar, known, windows)
    returned = function(_history(calendar, [*known, *past], windows), future.copy(), **options)
    returned = _well_formed(returned, future)

    rows = _rows_for(future, returned)
    columns = {name: _numbers(returned, name, rows) for name in [FORECAST, *_quantile_columns(returned, known)]}
    mean = columns.pop(FORECAST)
    quantiles = _standard_quantiles(mean, columns)
    bounds = np.cumsum([0, *(window.steps for window in windows.values())]).tolist()
    outcomes: list[Prediction | ModelFailed] = []
    for begin, end in pairwise(bounds):
        fault = _fault_in_rows(calendar, future, rows, begin, end)
        outcomes.append(fault or _prediction(mean[begin:end], quantiles[:, begin:end]))
    return outcomes


def _history(calendar: Calendar, drivers: Sequence[str], windows: Mapping[str, TrainingWindow]) -> pd.DataFrame:
    """Each series from its first value on. Gaps are rows too, so that the periods are evenly spaced."""
    spans = [slice(int(np.argmax(~np.isnan(window.y))), len(window.y)) for window in windows.values()]
    return _frame(calendar, ["y", *drivers], windows, spans)


def _future(calendar: Calendar, drivers: Sequence[str], windows: Mapping[str, TrainingWindow]) -> pd.DataFrame:
    spans = [slice(len(window.y), len(window.y) + window.steps) for window in windows.values()]
    return _frame(calendar, drivers, windows, spans)


def _frame(
    calendar: Calendar, names: Sequence[str], windows: Mapping[str, TrainingWindow], spans: Sequence[slice]
) -> pd.DataFrame:
    """The ids, times and these columns of a span of each window. A total has NaN for a driver of its parts."""
    periods = []
    values: dict[str, list[Floats]] = {name: [] for name in names}
    for window, span in zip(windows.values(), spans, strict=True):
        periods.append(window.start + np.arange(span.start, span.stop))
        columns = window.known | window.past | {"y": window.y}
        for name in names:
            values[name].append(columns[name][span] if name in columns else np.full(len(periods[-1]), np.nan))
    ids = pd.Index(list(windows), dtype="str").repeat([len(of_series) for of_series in periods])
    keys = {"unique_id": ids, "ds": _times(calendar, np.concatenate(periods))}
    return pd.DataFrame(keys | {name: np.concatenate(parts) for name, parts in values.items()})


def _times(calendar: Calendar, periods: Ints) -> pd.DatetimeIndex:
    """As the exports date them. Parts of a day are instants where the zone is known, so no hour is there twice."""
    if not calendar.zoned:
        return pd.DatetimeIndex(calendar.dated(periods)).as_unit("us")
    instants = pd.DatetimeIndex(calendar.start(periods).astype("M8[s]"), tz="UTC")
    return instants.tz_convert(calendar.timezone or "UTC").as_unit("us")


def _well_formed(returned: Any, future: pd.DataFrame) -> pd.DataFrame:
    """With ids and times of the types that `future` has."""
    if not isinstance(returned, pd.DataFrame):
        raise ModelFailed(f"it returned {type(returned).__name__}, and must return a pandas DataFrame")
    returned = returned.reset_index([name for name in KEYS if name in returned.index.names and name not in returned])
    names = [str(name) for name in returned.columns]
    for name in (*KEYS, FORECAST):
        if names.count(name) != 1:
            raise ModelFailed(f"its frame must have one column {name!r}, and has {', '.join(names) or 'no columns'}")
    zone = future["ds"].dt.tz
    if pd.api.types.is_numeric_dtype(returned["ds"]):
        raise ModelFailed("its ds holds numbers, and must hold the timestamps of `future`")
    if zone and pd.api.types.is_datetime64_dtype(returned["ds"]):
        raise ModelFailed("its ds has lost the time zone that `future` has")
    times = pd.to_datetime(returned["ds"], utc=bool(zone))
    if zone:
        times = times.dt.tz_convert(zone)
    return returned.assign(unique_id=returned["unique_id"].astype("str"), ds=times)


def _rows_for(future: pd.DataFrame, returned: pd.DataFrame) -> Ints:
    """The position of the row that answers each of `future`'s, or NO_ROW or SEVERAL_ROWS. Other rows are ignored."""
    # Each pair of an id and a time gets a number, as building a MultiIndex would be half of a call for one series.
    wanted_ids, ids = future["unique_id"].factorize()
    wanted_times, times = future["ds"].factorize()
    given_ids = ids.get_indexer(returned["unique_id"])
    given_times = times.get_indexer(returned["ds"])
    asked = pd.Index(wanted_ids * len(times) + wanted_times).get_indexer(given_ids * len(times) + given_times)
    answers = np.flatnonzero((asked >= 0) & (given_ids >= 0) & (given_times >= 0))
    rows = np.full(len(future), NO_ROW)
    rows[asked[answers]] = answers
    rows[np.bincount(asked[answers], minlength=len(future)) > 1] = SEVERAL_ROWS
    return rows


def _fault_in_rows(calendar: Calendar, future: pd.DataFrame, rows: Ints, begin: int, end: int) -> ModelFailed | None:
    wrong = begin + np.flatnonzero(rows[begin:end] < 0)
    if not len(wrong):
        return None
    how_many = "no row" if rows[wrong[0]] == NO_ROW else "several rows"
    time = future["ds"].iloc[wrong[0]]
    return ModelFailed(f"it returned {how_many} for {time if calendar.frequency.sub_daily else time.date()}")


def _numbers(returned: pd.DataFrame, name: str, rows: Ints) -> Floats:
    """A column's values in these rows. NaN where there is no row."""
    column = returned[name].dropna().infer_objects()
    if len(column) and not pd.api.types.is_any_real_numeric_dtype(column):
        raise ModelFailed(f"its column {name!r} holds {column.dtype}, and must hold numbers")
    values = returned[name].to_numpy(float, na_value=np.nan)
    found = np.full(len(rows), np.nan)
    found[rows >= 0] = values[rows[rows >= 0]]
    return found


def _quantile_columns(returned: pd.DataFrame, drivers: Sequence[str]) -> list[str]:
    """A driver such as q4 is none, though a function may hand it back."""
    return [name for name in returned.columns if name not in drivers and 0 < _probability(str(name)) < 1]


def _probability(column: str) -> float:
    """0.9 for q90 and for hi_80. NaN for any other kind of name."""
    match = QUANTILE_COLUMN.fullmatch(column)
    if not match:
        return np.nan
    percent = float(match["percent"])
    low, high = tail_probabilities(percent)
    return {"q": percent / 100, "lo_": low, "hi_": high}[match["kind"]]


def _standard_quantiles(mean: Floats, columns: Mapping[str, Floats]) -> Floats:
    """Those at PROBABILITIES, by probability and row, on straight lines through the given ones against normal scores.

    The mean stands in for a median that is not given. With no other quantile, the result is NaN.
    """
    given = {MEDIAN: mean} | {_probability(name): values for name, values in columns.items()}
    if len(given) == 1:
        return np.full((len(PROBABILITIES), len(mean)), np.nan)
    score = NormalDist().inv_cdf
    scores = np.array([score(probability) for probability in sorted(given)])
    values = np.sort(list(given.values()), axis=0)
    values[:, np.isnan(values).any(axis=0)] = np.nan

    wanted = np.array([score(probability) for probability in PROBABILITIES])
    above = np.searchsorted(scores, wanted).clip(1, len(scores) - 1)
    below = above - 1
    share = (wanted - scores[below]) / (scores[above] - scores[below])
    return values[below] + share[:, None] * (values[above] - values[below])


def _prediction(mean: Floats, quantiles: Floats) -> Prediction:
    """Quantiles that are empty or all alike say nothing of the spread, which is then worked out as for no quantiles."""
    has_spread = (quantiles[-1] > quantiles[0]).any()
    return Prediction(mean, quantiles=quantiles if has_spread else None)
