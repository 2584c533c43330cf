"""What every report reads of a dataset: what has gone wrong, and whether its series have changed."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.stages import DECIDE, MONITOR, PUBLISH, REPORT, settings_version
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.store import files
from batchfc.util.packing import fingerprint

from .alerts import AlertView, newest_alerts
from .overview import DatasetView
from .table_rows import Reject

MAX_ALERTS_READ = 300
MAX_PAST_ALERTS = 100
MAX_REJECTS = 20
UNSEEN_STAGES = ("sources", "load", "cache", "release", "notify")
"""Their watermarks can change while the series stay the same, as when a file goes missing or a day passes."""
SHOWN_STAGES = (PUBLISH, MONITOR, DECIDE, REPORT)
"""The pages show some of their settings, such as challengers and thresholds, as the config has them."""


@dataclass(frozen=True)
class DatasetLog:
    """What has gone wrong with a dataset. This much is there even when nothing could be forecast."""

    rejects: list[Reject] = field(default_factory=list)
    reject_count: int = 0
    past_alerts: list[AlertView] = field(default_factory=list)
    """Resolved or muted."""
    replay_alerts: list[AlertView] = field(default_factory=list)


def dataset_log(connection: Connection, view: DatasetView, now: datetime) -> DatasetLog:
    dataset = view.stored
    if dataset is None:
        return DatasetLog()
    live_alerts = newest_alerts(connection, dataset, now, MAX_ALERTS_READ, kind=LIVE)
    past_alerts = [alert for alert in live_alerts if alert.is_quiet]
    return DatasetLog(
        rejects=[Reject(row.file, row.row, row.reason) for row in files.rejected(connection, dataset.id, MAX_REJECTS)],
        reject_count=files.count_rejected(connection, dataset.id),
        past_alerts=past_alerts[:MAX_PAST_ALERTS],
        replay_alerts=newest_alerts(connection, dataset, now, MAX_ALERTS_READ, kind=BACKTEST),
    )


def series_version(config: Config, view: DatasetView) -> str:
    """A fingerprint that changes when what is shown of a dataset's series does. It takes no reading of them."""
    watermarks = view.stored.watermarks if view.stored else {}
    return fingerprint(
        {stage: watermark for stage, watermark in watermarks.items() if stage not in UNSEEN_STAGES},
        view.stored.facts.released if view.stored else None,
        [view.vintage.id, view.vintage.digest] if view.vintage else None,
        [alert for alert in view.alerts if alert.series is not None],
        [settings_version(view.settings, stage) for stage in SHOWN_STAGES],
        settings_version(config.report, REPORT),
    )
