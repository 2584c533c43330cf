"""The monitor stage: when anything has changed, reviews a dataset's forecasts and then prunes them."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.stages import MONITOR, settings_version
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.domain.states import fit_version
from batchfc.store import datasets, external, vintages
from batchfc.store.database import Store
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track
from batchfc.util.packing import fingerprint

from . import condition
from .decisions import decide
from .findings import Finding, settle

if TYPE_CHECKING:
    from .scoring import Share


def monitor(
    store: Store, config: Config, name: str, now: datetime, share: "Share", replay_at: int | None = None
) -> None:
    """Of the live track; or, given a cutoff to replay at, of the replay's."""
    with store.writing() as connection:
        dataset = datasets.get(connection, name)
        track = vintages.track(connection, dataset.id, LIVE if replay_at is None else BACKTEST)
        if track:
            decide(connection, dataset, config.datasets[name], track, now)
        if track is None or dataset.facts.latest_cutoff is None:
            return
        inputs = _inputs(connection, config, dataset)
        if replay_at is None:
            version = _live_version(connection, config, dataset, track, inputs)
            if dataset.watermarks.get("monitor") == version:
                return
            cutoff = dataset.latest_cutoff
            dataset.watermarks["monitor"] = version
            replay_is_out_of_date = dataset.watermarks.get("replay") != fingerprint(inputs)
            if replay_is_out_of_date:
                dataset.backtest_track_id = None
        else:
            cutoff = replay_at
            dataset.watermarks["replay"] = fingerprint(inputs)
            dataset.backtest_track_id = track.id

        # Only here, as a run without news need not wait for the detectors.
        from .pruning import prune
        from .review import Review

        track.monitor_state = Review(connection, dataset, config.datasets[name], track, cutoff).run(now, share)
        vintages.save_track(connection, track)
        datasets.save(connection, dataset)

        prune(connection, config, dataset, track, cutoff)


def _inputs(connection: Connection, config: Config, dataset: StoredDataset) -> list[object]:
    """The data and settings that accuracy depends on. A replay's holds for as long as these stay the same."""
    return [
        dataset.facts.released,
        datasets.adjustments(connection, dataset.id).exclude,
        settings_version(config.datasets[dataset.name], MONITOR),
        fit_version(config, dataset.name, dataset.facts.restated),
    ]


def _live_version(
    connection: Connection, config: Config, dataset: StoredDataset, track: Track, inputs: list[object]
) -> str:
    """Changes when the live track needs another review."""
    facts = dataset.facts
    seen = [track.current_issue_id, dataset.watermarks.get("forecast"), facts.silent_days, facts.newest]
    newest_external = external.newest_id(connection, dataset.id)
    return fingerprint(inputs, seen, newest_external, settings_version(config, MONITOR))


def record_condition(store: Store, config: Config, name: str, failures: Sequence[Finding], now: datetime) -> None:
    """Settles the alerts of this run's failures, and of the other rules that are checked on every run."""
    with store.writing() as connection:
        dataset = datasets.ensure(connection, name)
        findings = [*failures, *condition.findings(connection, dataset, config.datasets[name], now)]
        settle(connection, dataset.id, condition.RULES, findings, now)
        dataset.last_run_at = now
        datasets.save(connection, dataset)
