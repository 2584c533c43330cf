"""The state of each dataset at a glance, for the first page and for mail."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.alerts import FAILURE, INFO, WARNING, main_cause
from batchfc.domain.names import BACKTEST, BASELINE, LIVE, PUBLISHED
from batchfc.store import accuracy, alerts, datasets, forecasts, series, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track, Vintage

from .health import Problem

MOVERS = 5


@dataclass
class AlertView:
    dataset: str
    key: int
    series: str | None
    rule: str
    severity: str
    message: str
    period: int | None
    opened_at: datetime
    resolved_at: datetime | None
    muted: bool

    @classmethod
    def of(cls, dataset: str, row: Any) -> "AlertView":
        return cls(
            dataset,
            row.series_id,
            row.name,
            row.rule,
            row.severity,
            row.message,
            row.period,
            row.opened_at,
            row.resolved_at,
            bool(row.muted),
        )

    @property
    def text(self) -> str:
        return f"{self.series}: {self.message}" if self.series else self.message


@dataclass
class Mover:
    key: int
    series: str
    total: float
    share: float | None
    periods: int
    cause: str


@dataclass
class Score:
    """The published forecast against seasonal naive, over all steps."""

    kind: str
    n: int
    wape: float | None
    naive_wape: float | None

    @property
    def gain(self) -> float | None:
        return 100 * (1 - self.wape / self.naive_wape) if self.wape is not None and self.naive_wape else None


@dataclass
class DatasetView:
    name: str
    frequency: str
    stored: StoredDataset | None = None
    track: Track | None = None
    """The live one; a replay's until there has been a run."""
    issue: Vintage | None = None
    series: int = 0
    alerts: list[AlertView] = field(default_factory=list)
    """Open and not muted, the weightiest first."""
    movers: list[Mover] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    failed: bool = False

    @property
    def warnings(self) -> int:
        return sum(alert.severity == WARNING for alert in self.alerts)

    @property
    def state(self) -> str:
        return "failed" if self.failed else "alerts" if self.warnings else "ok" if self.issue else "waiting"

    @property
    def edge(self) -> str | None:
        return (
            self.stored.calendar.name(self.stored.latest_cutoff)
            if self.stored and self.stored.facts.latest_cutoff is not None
            else None
        )


@dataclass
class Overview:
    datasets: list[DatasetView]
    now: datetime
    problems: list[Problem]

    @property
    def state(self) -> str:
        if self.problems:
            return "failed"
        return "alerts" if any(one.warnings for one in self.datasets) else "ok"

    @property
    def other_problems(self) -> list[str]:
        """Those that are no alert, such as unsent mail."""
        return [problem.text for problem in self.problems if not problem.is_alert]

    @property
    def notes(self) -> int:
        return sum(alert.severity == INFO for one in self.datasets for alert in one.alerts)

    @property
    def attention(self) -> list[AlertView]:
        """Datasets have different units, so their alerts take turns instead of being ranked together."""
        ranked = [(alert.severity != FAILURE, i, alert) for one in self.datasets for i, alert in enumerate(one.alerts)]
        return [alert for *_, alert in sorted(ranked, key=lambda item: item[:2]) if alert.severity != INFO]


def overview(
    connection: Connection, config: Config, names: Sequence[str], now: datetime, problems: list[Problem]
) -> Overview:
    stored = datasets.every(connection)
    views = [DatasetView(name, config.datasets[name].frequency, stored.get(name)) for name in names]
    for view in views:
        view.failed = any(problem.dataset == view.name for problem in problems)
        if view.stored:
            _fill(connection, view, view.stored, now)
    return Overview(views, now, problems)


def _fill(connection: Connection, view: DatasetView, dataset: StoredDataset, now: datetime) -> None:
    view.alerts = [AlertView.of(view.name, row) for row in alerts.unmuted(connection, dataset.id, now)]
    tracks = (vintages.track(connection, dataset.id, kind) for kind in (LIVE, BACKTEST))
    view.track = next((track for track in tracks if track and track.current_issue_id), None)
    view.issue = vintages.current(connection, view.track)
    if not view.track or dataset.facts.latest_cutoff is None:
        view.issue = None
        return
    view.series, names = view.track.forecast_state.series, series.names(connection, dataset.id)
    for row in forecasts.biggest_changes(connection, view.track.id, MOVERS):
        cause = main_cause(row).capitalize()
        share = 100 * row.total / row.earlier if row.earlier > 0 else None
        view.movers.append(Mover(row.series_id, names[row.series_id], row.total, share, row.period_count, cause))
    rows = {
        (row.kind, row.model): row
        for row in accuracy.current(connection, dataset, series_id=accuracy.WHOLE_DATASET, step=accuracy.ALL_STEPS)
    }
    for kind in (LIVE, BACKTEST):
        if (own := rows.get((kind, PUBLISHED))) and (naive := rows.get((kind, BASELINE))):
            view.scores.append(Score(kind, own.n, own.wape, naive.wape))
