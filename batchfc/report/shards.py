"""Writes a dataset's series into files that the browser loads one at a time, and the list of them all.

They are scripts, as a page that is opened from a file may load nothing else. Each shard holds a range of ids, so
series.html needs only the first id of each to find any series.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from batchfc.domain.names import BASELINE, PUBLISHED
from batchfc.domain.series import SeriesInfo
from batchfc.util.arrays import Floats
from batchfc.util.packing import to_json
from batchfc.views.current import CurrentForecast
from batchfc.views.names import period_labels
from batchfc.views.series import SeriesView

from . import folders, vega
from .chart_tables import periods_of
from .series_data import SeriesData

LISTING = "listing.js"
# A page shows one.
PERCENT_DECIMALS = 3


class Listed(NamedTuple):
    """A row of the list of series. A figure is None or NaN where there is none."""

    id: str
    label: str | None
    """None if it is the id."""
    alerts: int
    forecast: float | None
    """Over the horizon."""
    change: float | None
    wape: float
    naive_wape: float
    bias: float
    order: float | None
    is_new: bool
    """Whether it is a launch without any history."""


def in_shard_order(infos: Iterable[SeriesInfo]) -> list[int]:
    """Their keys, in the order in which JavaScript compares their names."""
    return [info.key for info in sorted(infos, key=lambda info: info.name.encode("utf-16-be"))]


def write_data(path: Path, name: str, value: Any) -> None:
    """As a script that leaves the value in `loaded`, under this name."""
    folders.write(path, f"loaded.{name} = {to_json(value)};\n")


def write_listing(folder: Path, rows: Sequence[Listed]) -> None:
    write_data(folder / LISTING, "listing", {"fields": Listed._fields, "rows": rows})


class ShardWriter:
    def __init__(self, current: CurrentForecast, folder: Path) -> None:
        self._dataset = current.view
        self._calendar = current.calendar
        self._cutoff = current.vintage.cutoff
        self._folder = folder
        self._data = SeriesData(current.view)

    def add(
        self, number: int, chunk: Sequence[SeriesView], contributions: Sequence[Mapping[str, Floats]]
    ) -> dict[int, Listed]:
        """Writes a shard, and returns its rows of the list, by key. `contributions` has an entry for each series."""
        records = self._data.of(chunk, contributions)
        shard = {"periods": self._periods(records), "series": records}
        write_data(self._folder / f"{number}.js", "shard", shard)
        return {series.forecast.key: self._listed_row(series) for series in chunk}

    def _periods(self, records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        """Each that the records speak of, with its place on the time axis and its names."""
        used: set[int] = {record["origin"] for record in records}
        for record in records:
            for pieces in record["tables"].values():
                used.update(*map(periods_of, pieces))
        periods = sorted(used)
        return {
            "period": periods,
            "t": vega.milliseconds(self._calendar, periods),
            "when": period_labels(self._calendar, periods),
            "ds": self._calendar.labels(periods),
        }

    def _listed_row(self, series: SeriesView) -> Listed:
        forecast = series.forecast
        kind = self._dataset.scored_kind
        over_horizon = None
        if forecast.columns:
            # A late series is also forecast for periods that are over.
            ahead = forecast.columns["forecast"][forecast.periods > self._cutoff]
            divisor = 1 if self._dataset.adds_up_over_time else max(len(ahead), 1)
            over_horizon = float(ahead.sum()) / divisor
        share = series.change.share if series.change else None
        scores = series.accuracy.overall
        return Listed(
            id=forecast.name,
            label=None if forecast.label == forecast.name else forecast.label,
            alerts=len(forecast.alerts),
            forecast=over_horizon,
            change=None if share is None else round(share, PERCENT_DECIMALS),
            wape=round(scores.value(PUBLISHED, kind, "wape"), PERCENT_DECIMALS),
            naive_wape=round(scores.value(BASELINE, kind, "wape"), PERCENT_DECIMALS),
            bias=round(scores.value(PUBLISHED, kind, "bias_pct"), PERCENT_DECIMALS),
            order=series.order.order.order if series.order else None,
            is_new=series.launch is not None and not series.launch.has_history,
        )
