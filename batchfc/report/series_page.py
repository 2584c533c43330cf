"""What a series' page shows."""

import base64
import csv
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.alerts import LIMITS, MIN_WATCHED_PERIODS, amounts_by_cause
from batchfc.domain.batch import ForecastBatch, without_superseded
from batchfc.domain.fits import SeriesFit
from batchfc.domain.names import PUBLISHED
from batchfc.domain.series import PeriodSeries, SeriesInfo
from batchfc.domain.states import ValueAdded
from batchfc.domain.window import TrainingWindow
from batchfc.evaluation import over_time
from batchfc.evaluation.one_step import OneStep
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.periods.frequency import YEARLY
from batchfc.store import accuracy, alerts, forecasts, history, series, vintages
from batchfc.store.bulk import batches
from batchfc.store.tables import BANDS
from batchfc.util.arrays import window
from batchfc.util.packing import from_json
from batchfc.util.wording import spreadsheet_text
from batchfc.views.overview import AlertView, DatasetView

from . import charts
from .charts import Spec
from .diagnostic_charts import with_charts

MAX_HISTORY, MAX_EARLIER, MAX_ALERTS = 400, 8, 10


@dataclass
class SeriesPage:
    dataset: str
    key: int
    name: str
    cutoff: str
    last_actual: float
    steps: list[dict[str, Any]]
    chart: Spec
    download: str
    alerts: list[AlertView] = field(default_factory=list)
    outlook: list[dict[str, Any]] = field(default_factory=list)
    earlier_chart: Spec | None = None
    error_chart: Spec | None = None
    change: dict[str, Any] | None = None
    accuracy: dict[str, list[Any]] = field(default_factory=dict)
    state: SeriesFit | None = None
    contributions: dict[str, list[float]] = field(default_factory=dict)
    contribution_chart: Spec | None = None
    workings: dict[str, Any] | None = None
    value_added: ValueAdded | None = None
    has_exclusions: bool = False

    @property
    def still_chart(self) -> Spec:
        return charts.still(self.chart)


class SeriesPages:
    def __init__(self, connection: Connection, config: Config, view: DatasetView, now: datetime) -> None:
        assert view.stored and view.track and view.issue
        self.connection, self.config, self.view, self.now = connection, config, view, now
        self.dataset, self.track, self.issue = view.stored, view.track, view.issue
        self.settings, self.calendar = config.datasets[view.name], view.stored.calendar
        self.panel = history.panel(history.on(connection), self.dataset)
        self.listed = {one.key: one for one in self.panel.series}
        self.sizes = {key: row for key, row in forecasts.sizes(connection, self.issue.id).items() if key in self.listed}

    def by_priority(self) -> list[int]:
        """Those with alerts, the biggest movers, then the largest."""
        largest = sorted(self.sizes, key=lambda key: (-self.sizes[key].size, self.listed[key].name))
        leading = [*(alert.key for alert in self.view.alerts), *(mover.key for mover in self.view.movers)]
        return [key for key in dict.fromkeys([*leading, *largest]) if key in self.sizes]

    def brief(self, keys: Sequence[int]) -> list[SeriesPage]:
        """The chart and the numbers only."""
        stretches = series.complete(self.connection, keys)
        rows = groupby(forecasts.published(self.connection, [self.issue.id], keys), key=lambda row: row.series_id)
        pages = {key: self._page(self.listed[key], stretches[key], list(own)) for key, own in rows}
        return [pages[key] for key in keys if key in pages]

    def full(self, keys: Sequence[int], with_working: Collection[int]) -> Iterator[SeriesPage]:
        connection, edge = self.connection, self.issue.cutoff
        first, changes = (
            edge - max(self.settings.window, MIN_WATCHED_PERIODS) + 1,
            forecasts.changes(connection, self.track.id),
        )
        standing = vintages.reaching(connection, self.track.id, first, edge)
        workings = Diagnoser(self.config, self.panel, edge)
        for batch in batches(keys, 100):
            actuals = self.panel.actuals([self.listed[key] for key in batch], first, edge)
            sheets = without_superseded(history.batches(connection, standing, batch))
            errors, current = (
                OneStep(sheets, actuals),
                history.batches(connection, [self.issue], batch),
            )
            states, seen = (
                forecasts.fits(connection, self.issue.id, batch),
                forecasts.inputs_seen(connection, self.track.id, batch),
            )
            for page in self.brief(batch):
                key = page.key
                page.state, page.value_added = (
                    states.get(key),
                    self.track.monitor_state.value_added.get(page.name),
                )
                self._add_record(page, sheets, errors)
                for step, value in zip(
                    page.steps,
                    current[0].statistical[current[0].keys == key].ravel().tolist() if current else [],
                    strict=False,
                ):
                    step["statistical"] = value
                if change := changes.get(key):
                    parts = {label.capitalize(): amount for label, amount in amounts_by_cause(change).items()}
                    page.change = {
                        "total": change.total,
                        "earlier": change.earlier,
                        "periods": change.period_count,
                        "parts": parts,
                    }
                if key in seen and page.state:
                    self._add_contributions(page, workings, seen[key])
                    page.workings = (
                        with_charts(workings.of_models(TrainingWindow.unpack(seen[key]), page.state))
                        if key in with_working
                        else None
                    )
                yield page

    def _page(self, one: SeriesInfo, actuals: PeriodSeries, rows: Sequence[Any]) -> SeriesPage:
        calendar, origin, frequency = self.calendar, rows[0].origin, self.calendar.frequency
        first = min(max(one.first, origin - MAX_HISTORY + 1), origin)
        periods, y = np.arange(first, origin + len(rows) + 1), window(actuals.values, actuals.first, first, origin)
        table = np.array([(row.forecast, *(getattr(row, band) for band in BANDS)) for row in rows]).T
        gaps = np.isnan(np.r_[np.nan, y, np.nan])
        data = charts.timed(
            calendar,
            periods[: len(y)],
            y=y,
            age=(origin - periods[: len(y)]).tolist(),
            alone=(gaps[:-2] & gaps[2:]).tolist(),
        )
        # The forecast's line and bands start from the last actual, so that they join the history.
        data[-1] |= dict.fromkeys(("f", "lo80", "hi80", "lo95", "hi95"), data[-1]["y"])
        ahead, overridden = periods[len(y) :], [row.reason is not None for row in rows]
        columns = dict(zip(("f", "lo80", "hi80", "lo95", "hi95"), table, strict=True))
        data += charts.timed(calendar, ahead, age=(origin - ahead).tolist(), override=overridden, **columns)
        spans = [
            (max(low, first), min(high, origin))
            for low, high in self.panel.excluded.of(one.name)
            if high >= first and low <= origin
        ]
        edges = calendar.dated(np.array(spans, dtype=int).reshape(-1, 2) + np.array([0, 1])).astype(np.int64) * 1000
        half = int(0.5 * 365.25 * 86_400_000 / frequency.per_year)
        shaded = [
            {"t": t - half, "t2": t2 - half, "age": origin - span[1]}
            for (t, t2), span in zip(edges.tolist(), spans, strict=True)
        ]
        steps = [
            {"period": name, "ds": ds, "forecast": row.forecast, "reason": row.reason, "statistical": None}
            | {"bounds": {band: getattr(row, band) for band in BANDS} | from_json(row.other_levels or "{}")}
            for name, ds, row in zip(calendar.names(ahead), calendar.labels(ahead), rows, strict=True)
        ]
        chart = charts.forecast_chart(
            data,
            shaded,
            max(4 * len(rows), 3 * frequency.season, 168 * calendar.frequency.sub_daily, 20),
            frequency.noun,
        )
        page = SeriesPage(
            self.view.name, one.key, one.name, calendar.name(origin), y[-1], steps, chart, _download(one.name, steps)
        )
        page.alerts, page.has_exclusions = [alert for alert in self.view.alerts if alert.key == one.key], bool(shaded)
        if calendar.frequency is not YEARLY:
            ends, years = ahead[-1] < self.issue.cutoff + self.issue.steps, over_time.coarser(calendar, "year")
            sums = over_time.totals(calendar, "year", actuals, origin, table[0], table[1:], bool(ends))
            page.outlook = [self._outlook(total) | {"year": years.name(total.period)} for total in sums]
        return page

    def _outlook(self, total: over_time.Total) -> dict[str, Any]:
        """A year's sum of a price or a headcount means nothing, so those are averaged."""
        if self.settings.adds_up_over_time:
            return total._asdict() | {"how": "in total"}
        forecast, *bounds = (value / total.counted for value in (total.forecast, *total.bounds))
        return total._asdict() | {"how": "on average", "forecast": forecast, "bounds": bounds, "actual": None}

    def _add_record(self, page: SeriesPage, sheets: Sequence[ForecastBatch], errors: OneStep) -> None:
        calendar, actuals, key = self.calendar, errors.actuals, page.key
        row, periods = actuals.row_of[key], np.arange(actuals.first, actuals.last + 1)
        if (checked := np.isfinite(errors.error[row])).any():
            limit, error = (
                LIMITS[self.settings.sensitivity].miss * errors.scale[row, checked],
                errors.error[row, checked],
            )
            live, missed = errors.live[row, checked] > 0, np.abs(error) > limit
            flags = {
                "live": (live & ~missed).tolist(),
                "backtest": (~live & ~missed).tolist(),
                "missed": missed.tolist(),
            }
            page.error_chart = charts.error_chart(
                charts.timed(calendar, periods[checked], error=error, low=-limit, high=limit, **flags)
            )
        own = [sheet for sheet in sheets if sheet.steps >= min(self.issue.steps, 2) and key in sheet.keys]
        paths = []
        for sheet in own[:: -max(1, -(-len(own) // MAX_EARLIER))]:
            origin, path = int(sheet.origins[sheet.keys == key][0]), np.array(_line_of(sheet, key, PUBLISHED))
            targets = origin + np.arange(len(path) + 1)
            path = np.r_[window(actuals.values[row], actuals.first, origin, origin), path]
            shown = (targets >= actuals.first) & (targets <= actuals.last) & np.isfinite(path)
            labels = {
                "line": calendar.name(origin),
                "kind": "Live forecast" if sheet.kind == vintages.LIVE else "Backtest",
            }
            paths += [point | labels for point in charts.timed(calendar, targets[shown], f=path[shown])]
        if paths:
            page.earlier_chart = charts.earlier_chart(charts.timed(calendar, periods, y=actuals.values[row]), paths)
        for score in accuracy.current(self.connection, self.dataset, series_id=key, step=accuracy.ALL_STEPS):
            page.accuracy.setdefault(score.kind, []).append(score)
        recorded = alerts.every(
            self.connection, self.dataset.id, self.now, MAX_ALERTS, series_id=key, kind=self.track.kind
        )
        page.alerts += [AlertView.of(page.dataset, alert) for alert in recorded if alert.resolved_at or alert.muted]

    def _add_contributions(self, page: SeriesPage, workings: Diagnoser, seen: bytes) -> None:
        statistical = np.array(
            [step["forecast"] if step["statistical"] is None else step["statistical"] for step in page.steps]
        )
        assert page.state
        parts = workings.contributions(TrainingWindow.unpack(seen), page.state, statistical)
        parts = {
            name: values for name, values in parts.items() if np.abs(values).max() > 1e-4 * np.abs(statistical).max()
        }
        if parts:
            periods = page.state.origin + 1 + np.arange(len(statistical))
            page.contributions = {name: values.tolist() for name, values in parts.items()}
            page.contribution_chart = charts.lines_chart(
                charts.named_lines(self.calendar, periods, parts), "Adds to the forecast"
            )


def _line_of(sheet: ForecastBatch, key: int, name: str) -> list[float]:
    return sheet.point(name)[sheet.keys == key].ravel().tolist()


def _download(name: str, steps: Sequence[dict[str, Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["unique_id", "ds", "forecast", *steps[0]["bounds"], "override_reason"])
    for step in steps:
        writer.writerow(
            map(spreadsheet_text, [name, step["ds"], step["forecast"], *step["bounds"].values(), step["reason"]])
        )
    return "data:text/csv;charset=utf-8;base64," + base64.b64encode(out.getvalue().encode("utf-8-sig")).decode()
