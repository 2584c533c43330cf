"""Steps through history as if the job had run each period, on a track of its own."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.names import BACKTEST
from batchfc.domain.summary import Replayed, Summary
from batchfc.errors import BatchfcError, UsageError
from batchfc.forecasting.stage import forecast
from batchfc.ingest.stage import ingest
from batchfc.monitor.stage import monitor
from batchfc.periods.calendar import day_number
from batchfc.store import alerts, datasets, series, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.util.clock import Clock, system_clock
from batchfc.util.progress import Progress, silent

from .job import Job, job


def replay(
    config: Config,
    since: date,
    names: Sequence[str] = (),
    clock: Clock = system_clock,
    progress: Progress = silent,
    until: date | None = None,
    step: int = 1,
) -> Summary:
    """Forecasts and checks the periods from the one that holds `since`. It replaces any earlier replay.

    It ends with the period that holds `until`, or with the data. The job runs once in `step` periods, and at the end.
    """
    if until and until < since:
        raise UsageError("--to is before --from.")
    names = config.chosen(names)
    with job(config, "replay", names, clock) as this:
        for name in names:
            with this.dataset(name, with_alerts=False) as outcome, this.surviving(name):
                this.take_in(outcome, ingest(this.store, config, name, this.run_id, clock()))
                outcome.replayed = _step_through(this, name, since, until, step, progress)
        this.render_report()
    return this.summary


def _step_through(this: Job, name: str, since: date, until: date | None, step: int, progress: Progress) -> Replayed:
    with this.store.writing() as connection:
        dataset = datasets.get(connection, name)
        first_cutoff = _first_cutoff(connection, dataset, since)
        last_cutoff = _last_cutoff(dataset, first_cutoff, until)
        track = vintages.ensure_track(connection, dataset.id, BACKTEST)
        vintages.clear_track(connection, track)
    cutoffs = [*range(first_cutoff, last_cutoff, step), last_cutoff]
    with progress(f"{name}: replaying", len(cutoffs)) as advance:
        for cutoff in cutoffs:
            forecast(this.store, this.config, name, this.run_id, this.clock(), this.workers, silent, replay_at=cutoff)
            monitor(this.store, this.config, name, this.clock(), this.readers.share, replay_at=cutoff)
            advance(1)
    with this.store.writing() as connection:
        if last_cutoff < dataset.latest_cutoff:
            _mark_out_of_date(connection, name)
        raised = alerts.every(connection, dataset.id, this.clock(), kind=BACKTEST)
    return Replayed(periods=last_cutoff - first_cutoff, alerts=len(raised))


def _mark_out_of_date(connection: Connection, name: str) -> None:
    """The accuracy of a replay that stopped early must not pass for that of the last periods, once there is a run."""
    dataset = datasets.get(connection, name)
    dataset.watermarks.pop("replay", None)
    if vintages.track(connection, dataset.id):
        dataset.backtest_track_id = None
    datasets.save(connection, dataset)


def _first_cutoff(connection: Connection, dataset: StoredDataset, since: date) -> int:
    """The period before the one that holds `since`, or the first that has data."""
    if dataset.facts.latest_cutoff is None:
        raise BatchfcError("There is no data to replay.")
    earliest = min(info.first for info in series.infos(connection, dataset.id))
    first_checked = int(dataset.calendar.first_of_day(day_number(since)))
    cutoff = max(first_checked - 1, earliest)
    if cutoff >= dataset.latest_cutoff:
        last_name = dataset.calendar.name(dataset.latest_cutoff)
        raise BatchfcError(f"The data ends in {last_name}. Replay from an earlier date.")
    return cutoff


def _last_cutoff(dataset: StoredDataset, first_cutoff: int, until: date | None) -> int:
    if until is None:
        return dataset.latest_cutoff
    cutoff = int(dataset.calendar.last_of_day(day_number(until)))
    if cutoff <= first_cutoff:
        first_name = dataset.calendar.name(first_cutoff + 1)
        raise BatchfcError(f"The first period that can be replayed is {first_name}. Replay to a later date.")
    return min(cutoff, dataset.latest_cutoff)
