"""What a dataset's page shows."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.names import BACKTEST, BASELINE, LIVE, PUBLISHED
from batchfc.domain.states import ValueAdded
from batchfc.store import accuracy, alerts, files, forecasts, series, vintages
from batchfc.views.overview import AlertView, DatasetView

from . import charts
from .charts import Spec
from .series_page import SeriesPages

MAX_LISTED, MAX_ALERTS, MAX_REJECTS, MAX_HISTORY = 5000, 100, 20, 400
NAMES = {PUBLISHED: "Published", BASELINE: "Seasonal naive"}


def data_quality(connection: Connection, view: DatasetView, now: datetime) -> dict[str, Any]:
    """This much is there even when nothing could be forecast."""
    if not (dataset := view.stored):
        return {"rejects": [], "reject_count": 0, "past_alerts": [], "replay_alerts": []}
    recorded = {kind: alerts.every(connection, dataset.id, now, 3 * MAX_ALERTS, kind=kind) for kind in (LIVE, BACKTEST)}
    return {
        "rejects": files.rejected(connection, dataset.id, MAX_REJECTS),
        "reject_count": files.count_rejected(connection, dataset.id),
        "past_alerts": [AlertView.of(view.name, row) for row in recorded[LIVE] if row.resolved_at or row.muted][
            :MAX_ALERTS
        ],
        "replay_alerts": [AlertView.of(view.name, row) for row in recorded[BACKTEST]],
    }


def dataset_page(pages: SeriesPages, order: Sequence[int]) -> dict[str, Any]:
    connection, dataset, calendar, edge = pages.connection, pages.dataset, pages.calendar, pages.issue.cutoff
    scores = accuracy.current(connection, dataset, series_id=accuracy.WHOLE_DATASET)
    by_step = [row for model in NAMES for row in scores if row.step and row.model == model]
    parts = [one for one in pages.listed.values() if not one.is_total]
    retired = sorted((one for one in parts if one.key not in pages.sizes), key=lambda one: -one.last)
    revised = series.revised(connection, dataset.id, dataset.facts.released_in)
    kinds = [row.kind for row in scores if row.model == PUBLISHED and not row.step]
    return {
        "leaderboard": {kind: [row for row in scores if row.kind == kind and not row.step] for kind in kinds},
        "charts": _over_time(pages) | _by_step(by_step),
        "window": pages.settings.window,
        "noun": calendar.frequency.noun,
        "knew_drivers": bool(pages.settings.known_drivers),
        "listing": _listing(pages, order[:MAX_LISTED], kinds[0] if kinds else LIVE),
        "listed_kind": kinds[0] if kinds else LIVE,
        "late": sum(one.last < edge and one.key in pages.sizes for one in parts),
        "retired": [(one.name, calendar.name(one.last)) for one in retired[:MAX_ALERTS]],
        "retired_count": len(retired),
        "held_back": None if dataset.facts.held_back is None else calendar.name(dataset.facts.held_back),
        "revised": (sum(row.revised for row in revised), len(revised)),
        "value_added": _value_added(pages.track.monitor_state.value_added),
    }


def _label(row: Any) -> str:
    return f"{NAMES[row.model]}, {row.kind}"


def _lines(rows: Sequence[Any], metric: str) -> dict[str, Any]:
    return {
        "line": [_label(row) for row in rows],
        "value": np.array([getattr(row, metric) for row in rows], dtype=float),
    }


def _over_time(pages: SeriesPages) -> dict[str, Spec]:
    connection, since = pages.connection, pages.issue.cutoff - MAX_HISTORY
    live, replay = (vintages.track(connection, pages.dataset.id, kind) for kind in (LIVE, BACKTEST))
    sources = [(track, kind) for track, kind in ((live, LIVE), (replay or live, BACKTEST)) if track]
    rows = [
        row
        for model in NAMES
        for track, kind in sources
        for row in accuracy.history(connection, track.id, since, model=model, kind=kind, step=1)
    ]
    if not rows:
        return {}
    own = [row for row in rows if row.model == PUBLISHED]
    errors = charts.timed(pages.calendar, [row.period for row in rows], **_lines(rows, "wape"))
    biases = charts.timed(pages.calendar, [row.period for row in own], **_lines(own, "bias_pct"))
    return {
        "over_time": charts.lines_chart(errors, "WAPE, %"),
        "bias": charts.lines_chart(biases, "Bias, %", rules=[0]),
    }


def _by_step(rows: Sequence[Any]) -> dict[str, Spec]:
    if not rows:
        return {}
    axis, own = charts.number_axis("Steps ahead"), [row for row in rows if row.model == PUBLISHED]
    covered = [
        {"when": row.step, "line": f"{level}% interval, {row.kind}", "value": round(getattr(row, f"cover_{level}"), 1)}
        for level in (80, 95)
        for row in own
    ]
    return {
        "by_step": charts.lines_chart(
            charts.records(when=[row.step for row in rows], **_lines(rows, "wape")), "WAPE, %", axis
        ),
        "coverage": charts.lines_chart(covered, "Actuals inside, %", axis, zero=False, rules=[80, 95]),
    }


def _listing(pages: SeriesPages, keys: Sequence[int], kind: str) -> list[dict[str, Any]]:
    changes, counts = forecasts.changes(pages.connection, pages.track.id), dict.fromkeys(keys, 0)
    for alert in pages.view.alerts:
        counts[alert.key] = counts.get(alert.key, 0) + 1
    scores = {
        model: {
            row.series_id: row
            for row in accuracy.current(pages.connection, pages.dataset, model=model, step=0)
            if row.kind == kind
        }
        for model in NAMES
    }
    return [
        {
            "key": key,
            "name": pages.listed[key].name,
            "alerts": counts[key],
            "total": pages.sizes[key].total,
            "move": changes[key].total if key in changes else None,
            "wape": getattr(scores[PUBLISHED].get(key), "wape", None),
            "naive_wape": getattr(scores[BASELINE].get(key), "wape", None),
            "bias": getattr(scores[PUBLISHED].get(key), "bias_pct", None),
        }
        for key in keys
    ]


def _value_added(by_series: dict[str, ValueAdded]) -> list[tuple[str, ValueAdded]]:
    return sorted(by_series.items(), key=lambda item: -abs(item[1][1] - item[1][2]))[:MAX_ALERTS]
