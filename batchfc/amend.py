"""What a person can tell the job: to withdraw a load or a series, or to keep quiet about something."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from batchfc.clock import Clock, system_clock
from batchfc.config import Config
from batchfc.errors import UsageError
from batchfc.ingest import cache
from batchfc.ingest.release import check_clock, release
from batchfc.job import Job, job
from batchfc.monitor.findings import RULES
from batchfc.progress import Progress, silent
from batchfc.run import refresh
from batchfc.store import alerts, datasets, issues, observations, series
from batchfc.store.database import open_store
from batchfc.summary import Summary


def retract(
    config: Config,
    run_id: int | None = None,
    dataset: str | None = None,
    name: str | None = None,
    clock: Clock = system_clock,
    progress: Progress = silent,
) -> Summary:
    """Withdraws what one run loaded, or one series, and brings the forecasts and the report into line."""
    if (run_id is None) == (name is None) or (name is not None and dataset is None):
        raise UsageError("Say what to retract: --run ID, or --dataset NAME --series ID.")
    chosen = config.chosen([dataset] if dataset else [])
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            stored = [one for one in datasets.every(connection).values() if one.name in chosen]
            key = None if name is None else series.key_of(connection, str(dataset), name)
            affected = [one.name for one in stored if key or observations.loads_with(connection, one.id, run_id=run_id)]
    if not affected:
        raise UsageError(f"Run {run_id} loaded nothing. `batchfc export loads` shows which runs did.")
    with job(config, "retract", clock) as this:
        for own in affected:
            with this.dataset(own, with_alerts=False) as outcome:
                outcome.withdrawn = _withdraw(this, own, run_id, key, f"series {name}" if key else f"run {run_id}")
                refresh(this, own, progress)
        this.render_report()
    return this.summary


def _withdraw(this: Job, name: str, run_id: int | None, key: int | None, what: str) -> int:
    settings = this.config.datasets[name]
    with this.store.writing() as connection:
        dataset = datasets.get(connection, name)
        retraction_id, count = observations.retract(connection, dataset.id, this.run_id, what, run_id, key)
        if not count:
            raise UsageError(f"{name}: nothing is left to retract of {what}. A total has no rows of its own.")
        if key is not None:
            series.withdraw_forecasts(connection, key, issues.newest_id(connection))
        for kind in (issues.LIVE, issues.BACKTEST) if run_id is not None else ():
            if track := issues.track(connection, dataset.id, kind):
                issues.withdraw_since(connection, track, int(run_id or 0), retraction_id)
        check_clock(dataset, this.clock())
        cache.rebuild(connection, dataset, settings.aggregate)
        release(connection, dataset, settings, this.run_id, this.clock())
        # Going back to earlier values is no revision to raise an alert about.
        series.save_revisions(connection, dataset.id, this.run_id, [])
        dataset.facts.released += 1
        datasets.save(connection, dataset)
    return count


def mute(config: Config, dataset: str | None, name: str | None, rule: str | None, until: date) -> None:
    """Through the end of that day. Muted alerts are still recorded, but are not mailed and need no attention."""
    mutable = [known for known, severity in RULES.items() if severity != alerts.FAILURE]
    if rule is not None and rule not in mutable:
        raise UsageError(f"{rule!r} is not a rule that can be muted. Choose from {', '.join(mutable)}.")
    if name is None and rule is None:
        raise UsageError("Say what to mute: --series ID, --rule RULE, or both.")
    chosen = config.chosen([dataset] if dataset else [])
    if name is not None and len(chosen) > 1:
        raise UsageError("Say which dataset the series is in, with --dataset NAME.")
    zone = ZoneInfo(config.schedule.timezone) if config.schedule.timezone else UTC
    end = datetime.combine(min(until, date(9000, 1, 1)) + timedelta(1), time(), zone)
    with open_store(config) as store:
        store.require_data()
        with store.writing() as connection:
            for own in chosen:
                key = alerts.WHOLE_DATASET if name is None else series.key_of(connection, own, name)
                alerts.mute(connection, datasets.ensure(connection, own).id, key, rule or alerts.EVERY_RULE, end)
