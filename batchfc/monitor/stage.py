"""The monitor stage: scores stored forecasts against the actuals as they now stand, and settles the alerts."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config, Dataset
from batchfc.config.fields import seconds
from batchfc.config.stages import MONITOR, settings_version
from batchfc.domain.alerts import LIMITS, MIN_WATCHED_PERIODS
from batchfc.domain.batch import without_superseded
from batchfc.domain.cutoffs import MAX_CHECKS, error_memory
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.domain.states import MonitorState, ValueAdded, fit_version
from batchfc.evaluation.one_step import OneStep
from batchfc.evaluation.scores import Scorer
from batchfc.evaluation.value_added import value_added
from batchfc.store import accuracy, alerts, datasets, forecasts, history, retention, runs, series, vintages
from batchfc.store.bulk import batches
from batchfc.store.database import Store
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track
from batchfc.util.packing import fingerprint

from . import data_rules, drift_alerts, quality
from .findings import Finding, settle


def monitor(store: Store, config: Config, name: str, now: datetime, replay_at: int | None = None) -> None:
    settings = config.datasets[name]
    with store.writing() as connection:
        dataset = datasets.get(connection, name)
        track = vintages.track(connection, dataset.id, LIVE if replay_at is None else BACKTEST)
        if track is None or dataset.facts.latest_cutoff is None:
            return
        facts = dataset.facts
        inputs = [
            facts.released,
            datasets.adjustments(connection, dataset.id).exclude,
            settings_version(settings, MONITOR),
            fit_version(config, name, facts.restated),
        ]
        seen = [track.current_issue_id, dataset.watermarks.get("forecast"), facts.silent_days, facts.newest]
        version = fingerprint(inputs, seen, settings_version(config, MONITOR))
        if replay_at is None and dataset.watermarks.get("monitor") == version:
            return
        edge = dataset.latest_cutoff if replay_at is None else replay_at
        oldest = _review(connection, dataset, settings, track, edge, now)
        retention.prune_track(connection, track, oldest)
        if old_run := runs.last_older_than(connection, seconds(config.retention.thin_forecasts_after)):
            retention.thin_forecasts(connection, track, old_run, config.retention.thin_to)
        if replay_at is not None:
            dataset.backtest_track_id, dataset.watermarks["replay"] = track.id, fingerprint(inputs)
        else:
            dataset.watermarks["monitor"] = version
            if dataset.watermarks.get("replay") != fingerprint(inputs):
                dataset.backtest_track_id = None
        vintages.save_track(connection, track)
        datasets.save(connection, dataset)


def _review(
    connection: Connection,
    dataset: StoredDataset,
    settings: Dataset,
    track: Track,
    edge: int,
    now: datetime,
) -> int:
    """Returns the oldest period whose forecasts are still needed."""
    calendar = dataset.calendar
    panel = history.panel(history.on(connection), dataset)
    state = track.monitor_state
    listed = [one._replace(last=min(one.last, edge)) for one in panel.series if one.first <= edge]
    checked_to, span = state.checked_to, max(settings.window, MIN_WATCHED_PERIODS)
    first = max(min(edge, edge if checked_to is None else checked_to + 1), edge - MAX_CHECKS) - span + 1
    standing = vintages.reaching(connection, track.id, first, edge)
    scorer = Scorer(edge, settings.window, first)
    drift, decay = (
        drift_alerts.DriftWatch(calendar, LIMITS[settings.sensitivity], first, edge),
        quality.QualityWatch(calendar, edge),
    )
    accuracy.clear(connection, track.id)
    overridden: dict[str, ValueAdded] = {}
    size = max(10, min(1000, 400_000 // max(sum(issue.steps for issue in standing), 1)))
    for chunk in batches([one for one in listed if one.last >= first], size):
        actuals = panel.actuals(chunk, first, edge)
        sheets = without_superseded(history.batches(connection, standing, list(actuals.row_of)))
        accuracy.add(connection, track.id, scorer.score(sheets, actuals))
        errors = OneStep(sheets, actuals)
        drift.look(errors)
        decay.look(errors)
        overridden |= value_added(sheets, actuals)
    accuracy.add(connection, track.id, scorer.dataset_rows())
    since = first if checked_to is None else min(checked_to + 1, edge)
    accuracy.save_history(connection, track.id, since, scorer.history_rows(since))
    if not accuracy.has_history(connection, track.id, BACKTEST, before=since):
        backtests = (row for row in scorer.history_rows(first) if row[0] < since and row[2] == BACKTEST)
        accuracy.add_history(connection, track.id, backtests)
    opened = {(alert.rule, alert.series_id) for alert in alerts.open_now(connection, dataset.id, track.kind)}
    found = drift.findings(opened, edge - 1 if checked_to is None else checked_to, dict(state.behind))
    lately = {f.key for f in [*drift.found, *drift.shocks] if (f.ended or edge) > edge - quality.RECENT}
    names, drifting = {one.key: one.name for one in listed}, {f.key for f in found if f.ended is None}
    began = edge if state.began is None else state.began
    # Until half the recent errors are the job's own, these rules would judge the backtests of a younger dataset.
    found += decay.findings(lately) if edge - began >= quality.RECENT // 2 else []
    found += data_rules.absences(calendar, settings, listed, edge, panel.ends)
    found += data_rules.jumps(calendar, edge, forecasts.changes(connection, track.id), names, drifting)
    found += data_rules.fitting(track.forecast_state, names, edge)
    if track.kind == LIVE:
        found += data_rules.silent_days(dataset)
        found += data_rules.left_behind(dataset, settings, series.infos(connection, dataset.id))
        found += data_rules.revisions(
            calendar, series.revised(connection, dataset.id, dataset.facts.released_in), names
        )
    rules = (*drift_alerts.RULES, *quality.RULES, *data_rules.ARRIVAL_RULES)
    settle(connection, dataset.id, rules, found, now, track.kind)
    behind = [(one.key, one.last) for one in listed if first <= one.last < edge]
    track.monitor_state = MonitorState(began=began, checked_to=edge, behind=behind, value_added=overridden)
    return edge - max(span, error_memory(calendar.frequency, settings.horizon, track.forecast_state.series))


def record_condition(store: Store, config: Config, name: str, failures: Sequence[Finding], now: datetime) -> None:
    """The rules that are checked on every run, changed data or not."""
    with store.writing() as connection:
        dataset = datasets.ensure(connection, name)
        findings = [*failures, *data_rules.condition(connection, dataset, config.datasets[name], now)]
        settle(connection, dataset.id, data_rules.EVERY_RUN_RULES, findings, now)
        dataset.last_run_at = now
        datasets.save(connection, dataset)
